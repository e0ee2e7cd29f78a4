"""Least squares and Bayes-optimal ridge: their predictions, and their exact risks given the examples' inputs."""

import math

import numpy as np

from synthetic.arrays import Floats
from synthetic.pretraining.settings import Regression


class Fit:
    """One decomposition of `x`, (task, example, dim), from which every penalty's answers follow.

    A penalty of 0 is least squares, with the least norm where the examples leave the coefficient open.
    """

    def __init__(self, settings: Regression, x: Floats) -> None:
        self._settings = settings
        self._left, self._singular, self._right = np.linalg.svd(x, full_matrices=False)
        self._seen = self._singular > self._singular[:, :1] * max(x.shape[1:]) * np.finfo(float).eps

    def predict(self, y: Floats, query: Floats, penalty: float) -> Floats:
        projected = np.vecdot(self._left.mT, y[:, None])
        return np.vecdot(self._gain(penalty) * projected, np.vecdot(self._right, query[:, None]))

    def risk(self, penalty: float, query: Floats | None = None) -> Floats:
        """The mean squared error over beta and the labels' noise: at `query`, or else over queries too."""
        settings, gain = self._settings, self._gain(penalty)
        if query is None:
            weights, total = np.vecdot(self._right**2, settings.eigenvalues), settings.eigenvalues.sum()
        else:
            weights, total = np.vecdot(self._right, query[:, None]) ** 2, np.vecdot(query, query)
        missed = np.divide(penalty, self._singular**2 + penalty, out=np.ones_like(gain), where=self._seen)
        errors = (settings.signal * missed) ** 2 + (settings.label_noise * gain) ** 2
        unseen = np.maximum(total - weights.sum(axis=1), 0) if gain.shape[1] < settings.dim else 0.0
        return np.vecdot(weights, errors) + settings.signal**2 * unseen

    def _gain(self, penalty: float) -> Floats:
        singular = self._singular
        return np.divide(singular, singular**2 + penalty, out=np.zeros_like(singular), where=self._seen)


def least_squares_risk(settings: Regression, examples: int) -> float | None:
    """The risk in closed form, where it has one. With label noise it is infinite within one of M = rank(H).

    A simulation would give a finite and meaningless number there, and converges slowly nearby.
    """
    eigenvalues = settings.eigenvalues[settings.eigenvalues > 0]
    rank, noise = len(eigenvalues), settings.label_noise**2
    gap = abs(examples - rank)
    if noise and gap <= 1:
        return math.inf
    if examples < rank and np.ptp(eigenvalues):
        return None
    unseen = settings.signal_variance * max(rank - examples, 0) / rank
    return unseen + (noise * min(examples, rank) / (gap - 1) if noise else 0)
