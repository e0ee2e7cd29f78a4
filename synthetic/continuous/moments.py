"""Exact risks, from the mean and the covariance of a path.

The mean of N paths has the risk of the mean path, plus 1/N of one path's fluctuation about it.
"""

from collections.abc import Iterator

import numpy as np

from synthetic.arrays import Floats
from synthetic.continuous.settings import Continuous
from synthetic.continuous.tasks import Modes, geometric


def mean_path(modes: Modes, settings: Continuous, budget: int, *, shrink: float = 0) -> Floats:
    """The mean path's risk, bias and variance: (3, task). Linear noise shrinks it by its variance at each step.

    The risk is for the task as drawn. Bias and variance average over its true coefficient and its label noise.
    """
    gain = (1 - shrink) * geometric(shrink + (1 - shrink) * modes.rate, budget)
    weight = np.linalg.diagonal(modes.covariance) / 2
    risk = modes.risk((gain * modes.drive - modes.truth)[..., None])[:, 0]
    bias = settings.signal**2 * np.vecdot(weight, (1 - gain * modes.rate) ** 2)
    return np.array([risk, bias, np.vecdot(weight, gain**2 * _from_label_noise(modes, settings))])


def fluctuations(modes: Modes, settings: Continuous) -> Iterator[Floats]:
    """One path's fluctuation at each budget, (2, task): for the task as drawn, and averaged like bias and variance."""
    return _linear(modes, settings) if settings.noise == "linear" else _constant(modes, settings)


def _constant(modes: Modes, settings: Continuous) -> Iterator[Floats]:
    for budget in settings.budgets:
        variances = settings.variance * geometric(modes.rate * (2 - modes.rate), budget)
        yield np.tile(np.vecdot(np.linalg.diagonal(modes.covariance), variances) / 2, (2, 1))


def _linear(modes: Modes, settings: Continuous) -> Iterator[Floats]:
    """With v the noise's variance, a = 1 - rate, and g the mean after the gradient step, the covariance follows

        C <- (1 - v)^2 aCa + v^2 (G + tr(G) I),  where G = aCa + gg'.

    Its diagonal is closed, and is all that is left on average, since the drives of two modes are uncorrelated.
    The entries between seen modes are followed apart: those below the diagonal, in units of v^2.
    """
    from synthetic.continuous.kernels import step_moments, stretches

    variance, seen, kept = settings.variance, modes.seen, 1 - modes.rate
    power = np.array([modes.drive**2, (settings.signal * modes.rate) ** 2 + _from_label_noise(modes, settings)])
    gain, diagonal, between = np.zeros_like(kept), np.zeros_like(power), np.zeros((len(kept), seen, seen))
    for steps in np.diff((0, *settings.budgets)).tolist():
        for some in stretches(steps, between.size + diagonal.size):
            step_moments(gain, diagonal, between, kept, modes.drive, power, variance, some)
        total = np.vecdot(np.linalg.diagonal(modes.covariance), diagonal)
        total[0] += 2 * variance**2 * (modes.covariance[:, :seen, :seen] * between).sum(axis=(1, 2))
        yield total / 2


def _from_label_noise(modes: Modes, settings: Continuous) -> Floats:
    """The variance that label noise gives each mode's drive."""
    return settings.label_noise**2 * settings.step_size / settings.examples * modes.rate
