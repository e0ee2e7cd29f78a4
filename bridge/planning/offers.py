"""The settings on offer for one run, each with its forecast and its cost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bridge import arguments
from bridge.arrays import Floats, Ints
from bridge.errors import InputError
from bridge.forecasting.auto import auto
from bridge.forecasting.contract import Question, deviations_for
from bridge.forecasting.forecast import asked_budgets, tabulate
from bridge.forecasting.lengths import expected_tokens
from bridge.measuring.cells import Cells
from bridge.planning.pooling import pool

STRETCHES = (1.5, 2)  # Unsampled budgets on offer, as multiples of the longest one sampled.
WORTH_BUYING = 0.001  # A costlier setting must gain at least this much accuracy.


@dataclass(frozen=True)
class Prices:
    """Money for a million tokens."""

    prompt: float
    generated: float

    def __post_init__(self) -> None:
        for name, price in (("prompt price", self.prompt), ("generated price", self.generated)):
            arguments.number(name, price)


@dataclass(frozen=True)
class Shop:
    """What one sample costs at each budget on offer."""

    budgets: Ints
    generated: Floats
    unit: str
    stretched: Ints  # Budgets that were neither sampled nor asked for.
    costs: dict[str, Floats]  # "cost", in `unit`, and "money" where there are prices.

    @classmethod
    def open(cls, cells: Cells, budget: arguments.Several | None, prices: Prices | None) -> Shop:
        stretched = stretches(cells) if budget is None else np.empty(0, np.int64)
        budgets = np.union1d(asked_budgets(cells, budget), stretched)
        generated = expected_tokens(cells, budgets)
        if np.isnan(generated).all() and prices is None:
            return cls(budgets, generated, "samples", stretched, {"cost": np.ones(len(budgets))})
        if np.isnan(generated).any():
            raise InputError("Costs in tokens or money need a `tokens` column with counts at every budget.")
        prompt = np.interp(budgets, cells.budgets, np.nan_to_num(cells.column_mean("prompt_tokens")))
        costs = {"cost": prompt + generated}
        if prices is not None:
            costs["money"] = (prices.prompt * prompt + prices.generated * generated) / 1e6
        return cls(budgets, generated, "tokens", stretched, costs)

    def offers(self, cells: Cells, metric: str, level: float, max_n: int, limits: dict[str, float]) -> pd.DataFrame:
        """Every N to 16 and steps of a tenth beyond, with the most samples that the limits buy at each budget."""
        ladder = np.round(16 * 1.1 ** np.arange(120))
        with np.errstate(divide="ignore", invalid="ignore"):
            bought = [np.floor(limit / self.costs[name]) for name, limit in limits.items()]
        ns = np.concatenate([np.arange(1, 16), ladder, arguments.doublings(max_n), *bought])
        ns = np.unique(ns[(ns >= 1) & (ns <= max_n)]).astype(np.int64)
        surface = auto(cells, Question(self.budgets, ns, metric, level))
        table = tabulate(pool(surface, self.budgets, ns, deviations_for(level)), self.budgets, ns, self.generated)
        costs = {name: np.outer(cost, ns).ravel() for name, cost in self.costs.items()}
        # A budget that nobody has sampled must promise a gain over the longest one that somebody has.
        value, untried = surface.value, np.isin(self.budgets, self.stretched)
        idle = untried[:, None] & (value < value[~untried][-1] + WORTH_BUYING)
        return table.drop(columns="ceiling").assign(**costs)[~idle.ravel()]


def stretches(cells: Cells) -> Ints:
    """The longer budgets that are worth a forecast. One budget alone shows no trend to follow."""
    return np.ceil(np.multiply(STRETCHES if len(cells.budgets) > 1 else (), cells.budgets[-1])).astype(np.int64)


def frontier(offers: pd.DataFrame) -> pd.DataFrame:
    """The offers that are worth buying over every cheaper one, from the cheapest up."""
    ranked = by_cost(offers)
    kept, best = [], -np.inf
    for place, value in enumerate(ranked["value"]):
        if value >= best + WORTH_BUYING:
            kept.append(place)
            best = value
    return ranked.iloc[kept].reset_index(drop=True)


def by_cost(offers: pd.DataFrame) -> pd.DataFrame:
    return offers.sort_values(["money" if "money" in offers else "cost", "value"], ascending=[True, False])


def chance_of_reaching(offers: pd.DataFrame, accuracy: float, level: float) -> Floats:
    """The chance of at least this accuracy, taking each side of a forecast as half of a normal law."""
    value, low, high = offers[["value", "low", "high"]].to_numpy(float).T
    spread = np.where(value > accuracy, value - low, high - value)
    # An interval that was cut off at 0 or 1 understates its side.
    cut = np.where(value > accuracy, low <= 0, high >= 1)
    spread = np.where(cut, np.maximum(value - low, high - value), spread) / deviations_for(level)
    return ndtr((value - accuracy + 1e-12) / np.maximum(spread, 1e-15))
