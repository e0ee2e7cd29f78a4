"""The interval that every measured mean gets. It is about other tasks like these."""

import numpy as np

from synthetic.arrays import Floats

LEVEL = 0.9


def mean_interval(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean over tasks (the first axis, of two or more), and the ends of its 90% t interval."""
    from scipy.special import stdtrit

    tasks, mean = len(values), values.mean(axis=0)
    half = stdtrit(tasks - 1, (1 + LEVEL) / 2) * values.std(axis=0, ddof=1) / np.sqrt(tasks)
    return mean, mean - half, mean + half
