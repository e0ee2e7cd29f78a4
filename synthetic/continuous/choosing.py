"""The risk of an ensemble and of the best of N, as expectations over all N-subsets of the paths drawn."""

from collections.abc import Callable, Sequence

import numpy as np

from synthetic.arrays import Floats, Indices
from synthetic.continuous.tasks import Modes, Task
from synthetic.errors import SimulationError

Reward = Callable[[Floats, Task], Floats]
"""Scores a task's coefficients, (path, dim), with one number each. Higher is better."""

REWARDS: dict[str, Reward] = {
    "oracle": lambda paths, task: -((paths - task.truth) ** 2).sum(axis=1),
    "fit": lambda paths, task: -((paths @ task.x.T - task.y) ** 2).sum(axis=1),
}


def aggregate(paths: Floats, modes: Modes, tasks: Sequence[Task], reward: Reward, ns: Indices) -> Floats:
    """The risks of the ensemble and of the best, (2, task, N), from paths, (task, mode, path)."""
    drawn, errors = paths.shape[2], paths - modes.truth[..., None]
    each, pooled = modes.risk(errors), modes.risk(errors.mean(axis=2, keepdims=True))
    # The variance of a mean, when sampling without replacement.
    ensemble = pooled + (each.mean(axis=1, keepdims=True) - pooled) * (drawn - ns) / (ns * max(drawn - 1, 1))
    scores = np.array([_scored(reward, *pair) for pair in zip((modes.basis @ paths).mT, tasks, strict=True)])
    ranked = np.take_along_axis(each, np.argsort(-scores, axis=1, kind="stable"), axis=1)
    return np.array([ensemble, ranked @ _chance_of_leading(drawn, ns)])


def _chance_of_leading(drawn: int, ns: Indices) -> Floats:
    """The chance that each rank is the highest in a random N-subset: (rank, N)."""
    rank = np.arange(1, drawn)[:, None]
    return np.vstack([ns / drawn, np.maximum(drawn - rank - ns + 1, 0) / (drawn - rank)]).cumprod(axis=0)


def _scored(reward: Reward, paths: Floats, task: Task) -> Floats:
    scores = np.asarray(reward(paths, task), dtype=float)
    if scores.shape != (len(paths),) or np.isnan(scores).any():
        raise SimulationError(
            f"The reward must give one number, not NaN, for each of the {len(paths):,} rows that it is given. "
            f"It gave the shape {scores.shape}, with {np.isnan(scores).sum():,} NaNs."
        )
    return scores
