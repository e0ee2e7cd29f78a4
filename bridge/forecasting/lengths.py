"""How long the reasoning runs: the chains still going at each budget, and the tokens that a budget will use."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bridge.arrays import Floats, Ints
from bridge.measuring.cells import Cells

CHAIN_MODES = ("capped", "forced", "steps")
# One over the standard deviation of log length, in the recorded chains, and how firmly it is held.
USUAL_STEEPNESS, STEEPNESS_WEIGHT = 1.3, 0.05


@dataclass(frozen=True)
class Survival:
    """The share of chains still going at a budget: as measured, and log-normal beyond the longest budget."""

    log_budgets: Floats
    probits: Floats  # Of the share finished.
    steepness: float

    @classmethod
    def fit(cls, budgets: Ints, unfinished: Floats) -> Survival:
        log_budgets, finished = np.log(budgets[budgets > 0]), (1 - unfinished[budgets > 0]).clip(1e-3, 1 - 1e-6)
        probits, back = ndtri(finished), log_budgets - log_budgets[-1]
        # Probit regression through the last point, which trusts recent budgets and middling shares most.
        weights = np.exp(back / 0.7 - probits**2) / (finished * (1 - finished))
        rise = (weights * back * (probits - probits[-1])).sum() + STEEPNESS_WEIGHT * USUAL_STEEPNESS
        return cls(log_budgets, probits, max(rise / ((weights * back**2).sum() + STEEPNESS_WEIGHT), 0))

    def __call__(self, log_budget: Floats) -> Floats:
        beyond = np.maximum(log_budget - self.log_budgets[-1], 0)
        return ndtr(-np.interp(log_budget, self.log_budgets, self.probits) - self.steepness * beyond)


def expected_tokens(cells: Cells, budgets: Ints) -> Floats:
    """The mean tokens that one sample generates at each budget; NaN where the table has no counts."""
    if not (sampled := np.isin(budgets, cells.budgets)).all() and cells.comparable is not cells:
        return np.where(sampled, _tokens(cells, budgets), _tokens(cells.comparable, budgets))
    return _tokens(cells, budgets)


def _tokens(cells: Cells, budgets: Ints) -> Floats:
    measured, shortest, longest = cells.column_mean("tokens"), cells.budgets[0], cells.budgets[-1]
    tokens = np.interp(budgets, cells.budgets, measured)
    below, above = budgets < shortest, budgets > longest
    if longest <= 0 or np.isnan(measured).all() or not (below | above).any():
        return np.where(above, np.nan, tokens)

    if (unfinished := cells.unfinished) is None:
        tokens[below] *= (budgets[below] / shortest) ** _elasticity(cells.budgets[:2], measured[:2])
        tokens[above] *= (budgets[above] / longest) ** _elasticity(cells.budgets[-2:], measured[-2:])
        return tokens

    # A sample is its chain up to the cut and, if the chain was still going there, a forced answer.
    cut_at = cells.budgets[cells.step[cells.of_row]]
    chain = np.minimum(cells.rows["tokens"].to_numpy(), cut_at)
    forced = np.nanmean(cells.rows["tokens"].to_numpy() - chain) / max(unfinished[cells.of_row].mean(), 1e-9)
    for place in np.flatnonzero(below):
        first = pd.Series(chain[cut_at == shortest])
        tokens[place] = (first.clip(upper=budgets[place]) + forced * (first > budgets[place])).mean()
    path = np.geomspace(longest, budgets[above], 200)
    going = Survival.fit(cells.budgets, cells.mean(unfinished))(np.log(path))
    tokens[above] += np.trapezoid(going, path, axis=0) - forced * (going[0] - going[-1])
    return np.maximum(tokens, 0)


def _elasticity(budgets: Ints, tokens: Floats) -> float:
    """The power of the budget that the tokens follow between two budgets; 1 where there are not two."""
    if len(budgets) < 2 or not (np.r_[budgets, tokens] > 0).all():
        return 1
    return float(np.clip(np.log(tokens[1] / tokens[0]) / np.log(budgets[1] / budgets[0]), 0, 1))
