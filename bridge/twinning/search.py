"""Find the simulator setting, and the length of a step, whose accuracies lie closest to measured ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.loading.simulated import Binary
from bridge.twinning.surfaces import surface

# A place holds the logarithms of examples, dim, step size and label noise. NUDGE lets the noise reach zero.
NUDGE = np.array([0, 0, 0, 0.05])
LOWEST, HIGHEST = np.log(np.add([(1, 2, 0.02, 0), (48, 64, 4, 6)], NUDGE))
# At a step size of 1 chains behave unlike any nearby, so that ridge gets scouts of its own, as does Figure 1.
_RIDGE = [(examples, dim, 1, noise) for examples in (1, 2, 4, 8) for dim in (2, 5, 10, 24) for noise in (0, 0.2)]
LANDMARKS = np.log(np.add([*_RIDGE, (4, 48, 0.25, 0.5)], NUDGE))
STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
MOST_WORK = 2048  # Steps times dim. Wide settings are slow to solve, so they are followed for fewer steps.
DELAYS = (0, 0.4, 0.7, 0.85, 0.95)  # As shares of the shortest budget.
DELAY_HANDICAP = 1.2  # The theory has no delay, so one must earn its place.
SCOUTS, STARTS, FINALISTS = 80, 5, 3
ALL, SMOOTH = slice(None), slice(2, None)  # Other examples or dim mean other tasks, and so a jump in the error.


@dataclass(frozen=True)
class Match:
    setting: Binary
    pace: float  # The length of one step, in the budgets' unit.
    delay: float  # What a reply spends before its first step begins.
    error: float  # Root mean square.

    def steps(self, lengths: Floats) -> Floats:
        return (lengths - self.delay) / self.pace


@dataclass(frozen=True)
class _Search:
    """Measured cells, and the number of tasks on which a setting is held against them."""

    lengths: Floats
    ns: Ints
    values: Floats
    metric: str
    tasks: int

    def match(self, place: Floats) -> Match:
        setting = _setting(place, self.tasks)
        counts, column = np.unique(self.ns, return_inverse=True)
        accuracy = surface(setting, tuple(counts.tolist()), self.metric)
        paces, delays = _clocks(np.unique(self.lengths), setting.budgets[-1])
        predicted = between_steps(accuracy, setting.budgets, (self.lengths - delays[:, None]) / paces[:, None], column)
        errors = np.sqrt(((predicted - self.values) ** 2).mean(axis=1))
        best = (errors * np.where(delays > 0, DELAY_HANDICAP, 1)).argmin()
        return Match(setting, float(paces[best]), float(delays[best]), float(errors[best]))

    def error(self, place: Floats) -> float:
        return self.match(place).error

    def ranked(self, places: Iterable[Floats]) -> list[Floats]:
        return sorted(places, key=self.error)

    def descend(self, start: Floats, free: slice, stride: float, trials: int) -> Floats:
        """The best place that a simplex finds, moving only along the `free` coordinates."""
        from scipy.optimize import Bounds, minimize

        def placed(moved: Floats) -> Floats:
            place = start.copy()
            place[free] = moved
            return place

        def error(moved: Floats, /) -> float:
            return self.error(placed(moved))

        inward = np.where(2 * start < LOWEST + HIGHEST, stride, -stride)[free]
        options: Any = {"initial_simplex": np.vstack([start[free], start[free] + np.diag(inward)]), "maxfev": trials}
        found = minimize(
            error,
            start[free],
            method="Nelder-Mead",
            bounds=Bounds(LOWEST[free], HIGHEST[free]),
            options=options,
        )
        return placed(found.x)


def closest(lengths: Floats, ns: Ints, values: Floats, metric: str) -> Match:
    """Scout the whole range with few tasks and small votes, descend from the best places, and finish with more."""
    rough, fine = (
        _Search(lengths[ns <= deepest], ns[ns <= deepest], values[ns <= deepest], metric, tasks)
        for tasks, deepest in ((96, 32), (400, 128))
    )
    scouts = np.vstack([LANDMARKS, np.random.default_rng(0).uniform(LOWEST, HIGHEST, (SCOUTS, len(LOWEST)))])
    starts = rough.ranked(scouts)[:STARTS]
    finalists = fine.ranked([*starts, *(rough.descend(start, ALL, 0.8, 40) for start in starts)])[:FINALISTS]
    return fine.match(fine.ranked(fine.descend(place, SMOOTH, 0.4, 16) for place in finalists)[0])


def between_steps(accuracy: Floats, steps: tuple[int, ...], at: Floats, column: Ints) -> Floats:
    """Interpolate a surface, (steps, N), at fractions of a step. Before its first step a chain has no answer."""
    padded = np.vstack([np.zeros(accuracy.shape[1]), accuracy])
    place = np.interp(at, (0, *steps), np.arange(len(padded)))
    below = np.minimum(place.astype(np.int64), len(steps) - 1)
    return padded[below, column] + (place - below) * (padded[below + 1, column] - padded[below, column])


def _clocks(lengths: Floats, most_steps: int) -> tuple[Floats, Floats]:
    """The pairs of a pace and a delay to try, none of which takes the longest budget past `most_steps`."""
    spread = np.geomspace(1, most_steps, 85)
    delays = np.repeat(np.multiply(DELAYS, lengths[0]), len(spread))
    paces = (lengths[-1] - delays) / np.tile(spread, len(DELAYS))
    # Accuracy has a kink at the first step, so paces that put a budget on a whole step are tried exactly.
    exact = np.outer(lengths, 1 / np.array(STEPS[:4])).ravel()
    exact = exact[exact * most_steps >= lengths[-1]]
    return np.r_[paces, exact], np.r_[delays, np.zeros(len(exact))]


def _setting(place: Floats, tasks: int) -> Binary:
    examples, dim, step_size, label_noise = (np.exp(place) - NUDGE).tolist()
    return Binary(
        examples=round(examples),
        dim=round(dim),
        step_size=round(step_size, 3),
        label_noise=abs(round(label_noise, 3)),
        budgets=tuple(steps for steps in STEPS if steps * round(dim) <= MOST_WORK),
        tasks=tasks,
    )
