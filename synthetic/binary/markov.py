"""Reasoning as a Markov chain on the C(dim, sparsity) possible answers, where those are few."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import combinations

import numpy as np

from synthetic.arrays import Floats, Indices
from synthetic.binary.decoding import odds
from synthetic.binary.settings import Binary
from synthetic.binary.tasks import Descent, Tasks, batches
from synthetic.errors import SimulationError

MAX_STATES = 1000


def widest(settings: Binary) -> int:
    """The most sets of entries at any stage of picking: C(dim, sparsity), unless sparsity is over half of dim."""
    return math.comb(settings.dim, min(settings.sparsity, settings.dim // 2))


def require_few_states(settings: Binary) -> None:
    if widest(settings) > MAX_STATES:
        raise SimulationError(
            f"Picking {settings.sparsity} of {settings.dim} entries passes through more than "
            f"{MAX_STATES:,} states, which is too many for exact results. Lower dim or sparsity."
        )


def cells(settings: Binary) -> int:
    """The size of the largest array that `transitions` needs for each task."""
    partial = math.comb(settings.dim, min(settings.sparsity - 1, settings.dim // 2))
    return (math.comb(settings.dim, settings.sparsity) + 1) * partial * settings.dim


@cache
def subsets(dim: int, size: int) -> Indices:
    """All sets of `size` entries: (size, set)."""
    return np.array(list(combinations(range(dim), size)), dtype=np.intp).T


def distributions(settings: Binary, *, progress: bool = False) -> Iterator[tuple[Indices, Floats]]:
    """For each batch of tasks, the true state, (task,), and the chance of every state, (task, budget, state)."""
    for tasks in batches(settings, cells(settings), progress=progress):
        distribution, matrices = transitions(tasks, settings)
        cuts = []
        for steps in np.diff((1, *settings.budgets)).tolist():
            distribution = advance(distribution, matrices, steps)
            cuts.append(distribution)
        yield true_state(tasks, settings), np.concatenate(cuts, axis=1)


def true_state(tasks: Tasks, settings: Binary) -> Indices:
    return (tasks.truth[:, :, None] == subsets(settings.dim, settings.sparsity)[:, None]).all(axis=0).argmax(axis=1)


def transitions(tasks: Tasks, settings: Binary) -> tuple[Floats, Floats]:
    """The distribution after the first step, (task, 1, state), and the transition matrices, (task, state, state)."""
    output = Descent(tasks, settings.step_size).from_each(subsets(settings.dim, settings.sparsity))
    chances = _next_state(output, settings)
    chances = chances.reshape(len(tasks), -1, chances.shape[-1])
    return chances[:, -1:], chances[:, :-1]


def advance(distribution: Floats, matrices: Floats, steps: int) -> Floats:
    """The distribution `steps` steps later."""
    if steps > matrices.shape[-1]:
        matrices, steps = np.linalg.matrix_power(matrices, steps), 1
    for _ in range(steps):
        distribution = distribution @ matrices
    return distribution


def _next_state(output: Floats, settings: Binary) -> Floats:
    """The chance of each state, (chain, state). A set is reached by picking any one of its entries last."""
    dim, chains = output.shape
    reached = np.ones((1, chains))
    for size in range(settings.sparsity):
        taken = subsets(dim, size)
        weights = odds(np.tile(output, len(reached)), taken.repeat(chains, axis=1), greedy=settings.greedy)
        weights = weights.reshape(dim, -1, chains)
        weights *= reached / weights.sum(axis=0)
        reached = weights[subsets(dim, size + 1), _without_each(dim, size + 1)].sum(axis=0)
    return np.ascontiguousarray(reached.T)


@cache
def _without_each(dim: int, size: int) -> Indices:
    """For each entry of each set in `subsets(dim, size)`, the position of the rest among the sets one smaller."""
    position = {rest: index for index, rest in enumerate(combinations(range(dim), size - 1))}
    sets = list(combinations(range(dim), size))
    return np.array([[position[full[:place] + full[place + 1 :]] for full in sets] for place in range(size)])
