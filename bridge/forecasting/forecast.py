"""The one entry point to every forecasting method."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge import arguments
from bridge.arrays import Floats, Ints
from bridge.errors import InputError
from bridge.forecasting.auto import auto
from bridge.forecasting.baselines import Points, algorithm3, algorithm3_on_points, no_gain
from bridge.forecasting.contract import Method, Question, Surface
from bridge.forecasting.lengths import expected_tokens
from bridge.loading import is_accuracy_table, validate, validate_accuracies
from bridge.measuring.cells import NO_BUDGET, Cells, budget_column, for_each_run
from bridge.measuring.curves import METRICS
from bridge.results import Result, stack_results

METHODS: dict[str, Method] = {"auto": auto, "algorithm3": algorithm3, "no-gain": no_gain}
MOST_CELLS = 100_000


@dataclass(frozen=True)
class Forecast(Result):
    """What `forecast` expects.

    Attributes
    ----------
    table
        `[run,] budget, n, value, low, high`; `tokens`, the mean that one sample generates at that budget; and
        `ceiling`, the accuracy as N grows without limit.
    notes
        Where the question reaches further than the data supports, and which samples would fix that.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
    method: str


def forecast(
    samples: pd.DataFrame,
    n: arguments.Several = 64,
    budget: arguments.Several | None = None,
    metric: str = "majority",
    method: str = "auto",
    level: float = 0.9,
) -> Forecast:
    """Forecast the accuracy of N samples at budget T, on these same problems.

    Parameters
    ----------
    samples
        A sample table. Algorithm 3 also takes a plain table of `budget`, `n` and `accuracy`.
    n, budget
        One value or several; every pair gets a row. The default budgets are those measured.
    metric
        As in `curves`. "auto" forecasts "majority" and "pass".
    method
        "auto", "algorithm3" (the paper's) or "no-gain". docs/forecasts.md compares them.
    level
        The probability of the interval, which is about these same problems with unlimited samples.

    Examples
    --------
    >>> pilot = pd.DataFrame({"problem": [*"aaaabbbb"], "answer": [*"77797897"], "gold": "7"})
    >>> forecast(pilot, n=[1, 64]).table.value.is_monotonic_increasing
    True
    """
    arguments.choice("method", method, METHODS)
    arguments.choice("metric", metric, METRICS)
    ns, level = arguments.sample_counts(n), arguments.share("level", level)
    if not is_accuracy_table(samples):
        runs = for_each_run(validate(samples), lambda rows: forecast_of(Cells(rows), ns, budget, metric, method, level))
    elif method == "algorithm3":
        runs = for_each_run(validate_accuracies(samples), lambda rows: _from_accuracies(rows, budget, ns, level))
    else:
        raise InputError(
            f"The method {method!r} needs single samples, and this table has only accuracies. Use 'algorithm3' on it."
        )
    return stack_results(runs)


def asked_budgets(cells: Cells, budget: arguments.Several | None) -> Ints:
    if budget is None:
        return cells.budgets
    if cells.budgets[0] == NO_BUDGET:
        raise InputError("These samples have no `budget` column, so they say nothing about other budgets.")
    return arguments.budgets(budget)


def forecast_of(
    cells: Cells, ns: Ints, budget: arguments.Several | None, metric: str, method: str, level: float
) -> Forecast:
    """`forecast` for one run that is already checked. `ns` ascend."""
    budgets = asked_budgets(cells, budget)
    _require_few(len(budgets) * len(ns))
    surface = METHODS[method](cells, Question(budgets, ns, metric, level))
    table = cells.with_mode(tabulate(surface, budgets, ns, expected_tokens(cells, budgets)))
    return Forecast(table, surface.notes, method)


def _from_accuracies(rows: pd.DataFrame, budget: arguments.Several | None, ns: Ints, level: float) -> Forecast:
    measured, counts, values = rows[["budget", "n", "value"]].to_numpy(float, na_value=NO_BUDGET).T
    budgets = np.unique(measured)
    if budget is not None:
        budgets = arguments.numbers("budget", budget, least=0, most=arguments.LARGEST_BUDGET)
    _require_few(len(budgets) * len(ns))
    points = Points(measured, counts, values, redrawn=np.empty((0, len(rows))))
    surface = algorithm3_on_points(points, budgets, ns, level)
    note = "A table of accuracies does not show its own noise, so there is no interval."
    return Forecast(tabulate(surface, budgets, ns, np.full(len(budgets), np.nan)), (*surface.notes, note), "algorithm3")


def _require_few(cells: int) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"A forecast has at most {MOST_CELLS:,} cells, and this one asks for {cells:,}.")


def tabulate(surface: Surface, budgets: Ints | Floats, ns: Ints, tokens: Floats) -> pd.DataFrame:
    by_row = budgets.repeat(len(ns))
    return pd.DataFrame(
        {
            "budget": by_row if (by_row % 1).any() else budget_column(by_row.astype(np.int64)),
            "n": np.tile(ns, len(budgets)),
            "value": surface.value.ravel(),
            "low": surface.low.ravel(),
            "high": surface.high.ravel(),
            "tokens": tokens.repeat(len(ns)),
            "ceiling": surface.ceiling.repeat(len(ns)),
        }
    )
