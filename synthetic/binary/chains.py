"""Three ways to draw chains with the same distribution, of which the cheapest is used.

`walk` computes each step's odds, `hop` looks them up, and `jump` goes from budget to budget in one draw.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, reduce
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from synthetic.arrays import Floats, Indices
from synthetic.binary import markov
from synthetic.binary.decoding import decode
from synthetic.binary.lookup import pick, running_odds, search
from synthetic.binary.settings import Binary
from synthetic.binary.tasks import CHUNK, STORED, Descent, Tasks, batches


def draw_chains(settings: Binary) -> tuple[Indices, NDArray[np.int16]]:
    """The true entries, (sparsity, task), and the entries of every chain, (sparsity, task, budget, sample)."""
    rng = np.random.default_rng([settings.seed, 1])
    _, draw, cells = min(_ways(settings), key=lambda way: way[0])
    truths, answers = [], []
    for tasks in batches(settings, cells):
        truths.append(tasks.truth)
        cuts = draw(tasks, settings, rng).reshape(len(settings.budgets), settings.sparsity, len(tasks), settings.n)
        answers.append(cuts.transpose(1, 2, 0, 3).astype(np.int16, order="C"))
    return np.concatenate(truths, axis=1), np.concatenate(answers, axis=1)


def walk(tasks: Tasks, settings: Binary, rng: np.random.Generator) -> Indices:
    """Take every step. Returns the sorted entries of each chain, (budget, sparsity, task x sample)."""
    descent = Descent(tasks, settings.step_size)
    every = np.arange(len(tasks)).repeat(settings.n)
    parts = []
    for task in np.array_split(every, 1 + len(every) * settings.dim // (2 * CHUNK)):
        ones, cuts = np.empty((0, len(task)), dtype=np.intp), []
        for steps in np.diff((0, *settings.budgets)):
            for _ in range(steps):
                ones = decode(descent(task, ones), settings.sparsity, rng, greedy=settings.greedy)
            cuts.append(np.sort(ones, axis=0))
        parts.append(cuts)
    return np.concatenate(parts, axis=2)


def hop(tasks: Tasks, settings: Binary, rng: np.random.Generator) -> Indices:
    """Like `walk`, with the odds from every state summed once, beforehand."""
    states, places = markov.subsets(settings.dim, settings.sparsity), _places(settings.dim, settings.sparsity)
    running = running_odds(Descent(tasks, settings.step_size).from_each(states))
    first = np.arange(len(tasks)).repeat(settings.n) * (states.shape[1] + 1)
    state, cuts = np.full(len(first), states.shape[1]), []
    for steps in np.diff((0, *settings.budgets)):
        for _ in range(steps):
            entries = pick(running, first + state, settings.sparsity, rng)
            state = places.take(reduce(lambda number, digit: number * settings.dim + digit, entries))
        cuts.append(states.take(state, axis=1))
    return np.array(cuts)


def jump(tasks: Tasks, settings: Binary, rng: np.random.Generator) -> Indices:
    """Like `walk`, with one draw for each budget from a power of the transition matrix."""
    first, matrices = markov.transitions(tasks, settings)
    states = markov.subsets(settings.dim, settings.sparsity)
    task = np.arange(len(tasks)).repeat(settings.n)
    cuts = [_draw(markov.advance(first, matrices, settings.budgets[0] - 1), task, rng)]
    for steps in np.diff(settings.budgets):
        cuts.append(_draw(np.linalg.matrix_power(matrices, steps), task * states.shape[1] + cuts[-1], rng))
    return states.take(cuts, axis=1).swapaxes(0, 1)


def _draw(distributions: Floats, rows: Indices, rng: np.random.Generator) -> Indices:
    """One state from each of the given rows."""
    count = distributions.shape[-1]
    running, start = distributions.cumsum(axis=-1), rows * count
    running = running / running[..., -1:]
    return search(running.ravel(), start, rng.random(len(rows)), count=count, stride=1) - start


@cache
def _places(dim: int, sparsity: int) -> Indices:
    """The position in `markov.subsets` of the set that each number's digits spell, in base dim."""
    states, places = markov.subsets(dim, sparsity), np.zeros((dim,) * sparsity, dtype=np.intp)
    for order in permutations(states):
        places[order] = np.arange(states.shape[1])
    return places.ravel()


def _ways(settings: Binary) -> Iterator[tuple[float, Callable[..., Indices], int]]:
    """Each possible way, after its work for one task, and before the numbers that it needs for one.

    Work is counted in passes over one number. A matrix product does about 20 multiplications in that time.
    """
    dim, sparsity = settings.dim, settings.sparsity
    steps = settings.n * settings.budgets[-1]
    picking = steps * sparsity * (3 * math.log2(dim) + 8)
    yield steps * dim * (sparsity + 3) + picking, walk, dim * settings.n
    if not settings.greedy and dim ** (sparsity + 1) <= STORED:
        table = math.comb(dim, sparsity) * dim
        yield 5 * table + picking, hop, max(table // 3, 32 * settings.n)
    if (states := markov.widest(settings)) <= markov.MAX_STATES:
        products, cells = 1.5 * np.log2(np.diff((0, *settings.budgets))).sum(), markov.cells(settings)
        work = 10 * cells + 4 * len(settings.budgets) * states**2 + products * states**3 / 20
        yield work, jump, max(cells, 16 * settings.n)
