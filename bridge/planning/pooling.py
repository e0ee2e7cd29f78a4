"""Taking the luck out of a surface before its best cell is picked.

The largest of many noisy forecasts tends to be a lucky one. So each is drawn towards the line through its neighbours,
by James and Stein's rule: fully where the bumps are no larger than the noise, and hardly at all where they are real.
"""

from dataclasses import replace

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.forecasting.contract import Surface

BUDGET_WIDTH, N_WIDTH = 0.5, 0.7  # How far neighbours count, in log budget and in log N.
OWN_NOISE = 0.3  # The share of a cell's variance that its neighbours, made from the same problems, do not have.


def pool(surface: Surface, budgets: Ints, ns: Ints, deviations: float) -> Surface:
    """The surface with its bumps shrunk, given how many standard deviations each side of its intervals spans."""
    value, noise = surface.value.copy(), OWN_NOISE * ((surface.high - surface.low) / (2 * deviations)) ** 2
    rows, columns = budgets > 0, ns > 2  # That two votes are no better than one is a real bend.
    value[rows] = _shrink(value[rows], noise[rows], np.log(budgets[rows]), BUDGET_WIDTH)
    value[:, columns] = _shrink(value[:, columns].T, noise[:, columns].T, np.log(ns[columns]), N_WIDTH).T
    low, value, high = (np.array([surface.low, surface.value, surface.high]) + value - surface.value).clip(0, 1)
    return replace(surface, value=value, low=low, high=high)


def _shrink(values: Floats, noise: Floats, positions: Floats, width: float) -> Floats:
    """Draw each column towards its local linear regression on the positions."""
    if len(positions) < 3:
        return values
    offsets = positions - positions[:, None]
    weights = np.exp(-((offsets / width) ** 2) / 2) * np.gradient(positions)
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * offsets).sum(axis=1, keepdims=True)
    spread = (weights * (offsets - centre) ** 2).sum(axis=1, keepdims=True) + 1e-12
    bumps = values - (weights * (1 - centre * (offsets - centre) / spread)) @ values
    return values - bumps * np.minimum(noise.mean(axis=0) / ((bumps**2).mean(axis=0) + 1e-30), 1)
