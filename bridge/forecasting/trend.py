"""Accuracy beyond the longest budget: carry on the measured trend, for as long as chains are still thinking.

On the probit scale, accuracy rises in a straight line with effort. Effort is log budget, with each stretch weighted by
the share of chains still going, so it stops when they have all finished. The slope comes from the pilot itself.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bridge.arrays import Floats
from bridge.forecasting.lengths import Survival
from bridge.measuring.cells import Cells
from bridge.measuring.curves import METRICS

# Where accuracies of 0 and 1 sit on the probit scale. Zero can still take off, and the last errors are slow to go.
FLOOR, TOP = 0.02, 0.998
LATE_DISCOUNT = 1.5  # Effort is this power of the share still going: the last chains to finish are mostly lost.
SOLVED_WEIGHT = 0.5  # A solved problem's chains count this much, as it has little left to gain.
MANY_VOTES_BOOST = 1.2  # The slope of a large N, over that of the N = 1 and 4 that it is measured on.
FADING = 0.5  # Where finishing is unknown, effort beyond the pilot falls as this power of the budget.
PROBLEM_NOISE = 0.8  # One problem's part in the noise of a level.
USUAL_SLOPE, SLOPE_SPREAD = 0.3, 0.4  # The prior, which matters only for a pilot of one budget or few problems.
# The error of the gain: a log-normal factor, and a slope that no pilot rules out. Capped runs gain in bursts.
GAIN_ERROR, CAPPED_GAIN_ERROR, SLOPE_ERROR = 0.4, 0.9, 0.1


@dataclass(frozen=True)
class Trend:
    log_longest: float
    pace: Callable[[Floats], Floats]  # Effort for each unit of log budget.
    slope: float
    slope_error: float
    gain_error: float

    @classmethod
    def fit(cls, cells: Cells, metric: str) -> Trend:
        """Fit budgets that all have the same problems."""
        accuracy = METRICS[metric](cells, np.array([1, min(4, cells.depth.min())]))
        levels = np.mean([to_probit(cells.mean(column)) for column in accuracy.T], axis=0)[cells.budgets > 0]
        log_budgets = np.log(cells.budgets[cells.budgets > 0])
        pace = _pace(cells, accuracy[:, -1], log_budgets[-1])

        effort, precision, measured = _effort(pace, log_budgets[-1], log_budgets), 0.0, 0.0
        if np.ptp(effort) > 1e-6:
            # Recent budgets count most, and crowded ones share their weight.
            weights = np.exp(log_budgets - log_budgets[-1]) * np.gradient(log_budgets)
            centred = effort - np.average(effort, weights=weights)
            influence = weights * centred / (weights @ centred**2)
            measured = influence @ levels
            precision = cells.problems[-1] / (PROBLEM_NOISE**2 * influence @ influence)
        total = precision + SLOPE_SPREAD**-2
        slope = (precision * measured + USUAL_SLOPE * SLOPE_SPREAD**-2) / total
        gain_error = CAPPED_GAIN_ERROR if cells.mode == "capped" else GAIN_ERROR
        return cls(log_budgets[-1], pace, slope, np.sqrt(1 / total + SLOPE_ERROR**2), gain_error)

    def carry(self, accuracy: Floats, ns: Floats, budget: int, deviations: float = 0) -> Floats:
        """Move accuracies at the longest budget on to this one, with the slope so many standard errors off."""
        effort = _effort(self.pace, self.log_longest, np.log([budget]))
        boost = 1 + (MANY_VOTES_BOOST - 1) * (1 - ns**-0.5)
        scaled = self.slope * np.expm1(np.sign(self.slope) * deviations * self.gain_error)
        gain = (self.slope + np.sign(deviations) * np.hypot(scaled, deviations * self.slope_error)) * boost * effort
        return ((ndtr(to_probit(accuracy) + gain) - FLOOR) / (TOP - FLOOR)).clip(0, 1)


def to_probit(accuracy: Floats) -> Floats:
    return ndtri(FLOOR + (TOP - FLOOR) * accuracy)


def _pace(cells: Cells, accuracy: Floats, log_longest: float) -> Callable[[Floats], Floats]:
    if (unfinished := cells.unfinished) is None:
        return lambda log_budget: np.exp(-FADING * np.maximum(log_budget - log_longest, 0))
    last, solved = cells.at(len(cells.budgets) - 1), np.zeros(len(cells.names))
    solved[cells.problem[last]] = accuracy[last]
    going = Survival.fit(cells.budgets, cells.mean(unfinished, 1 - (1 - SOLVED_WEIGHT) * solved[cells.problem]))
    return lambda log_budget: going(log_budget) ** LATE_DISCOUNT


def _effort(pace: Callable[[Floats], Floats], start: float, ends: Floats) -> Floats:
    path = np.linspace(start, ends, 200)
    return np.asarray(np.trapezoid(pace(path), path, axis=0))
