"""Intervals about other problems like these: each problem is one draw."""

import numpy as np
from scipy.special import stdtrit

from bridge.arrays import Bools, Floats


def mean_interval(values: Floats, level: float) -> tuple[Floats, Floats, Floats]:
    """The mean of each column of accuracies in [0, 1], with its Wilson interval.

    Accuracies between 0 and 1 vary less than verdicts do, so they count as more trials (Korn and Graubard 1998).
    One more problem of the widest spread is assumed, so that problems which all agree still leave doubt.
    """
    problems, mean = len(values), values.mean(axis=0)
    widest = mean * (1 - mean)
    dispersion = np.divide(values.var(axis=0), widest, out=np.ones_like(mean), where=widest > 1e-12)
    dispersion = (problems * dispersion + 1) / (problems + 1)
    pull = stdtrit(problems, (1 + level) / 2) ** 2 * dispersion / problems
    centre, half = mean + pull / 2, np.sqrt(pull * widest + pull**2 / 4)
    return mean, ((centre - half) / (1 + pull)).clip(0, mean), ((centre + half) / (1 + pull)).clip(mean, 1)


def difference_interval(differences: Floats, level: float) -> tuple[Floats, Floats, Floats]:
    """The mean of each column of paired differences in [-1, 1], with its t interval.

    Half a problem won and half a problem lost outright are added to the spread, after Agresti and Min (2005):
    without them, runs that happen to agree on every problem would be certain to be equal.
    """
    problems, mean = len(differences), differences.mean(axis=0)
    variance = (problems * differences.var(axis=0) + 1 + mean**2) / problems
    half = stdtrit(problems, (1 + level) / 2) * np.sqrt(variance / problems)
    return mean, np.maximum(mean - half, -1), np.minimum(mean + half, 1)


def leeway(values: Floats, unknown: Bools) -> tuple[Floats, Floats]:
    """How far each column's mean accuracy would fall if the unknown values were 0, and rise if they were 1."""
    return (unknown * values).mean(axis=0), (unknown * (1 - values)).mean(axis=0)
