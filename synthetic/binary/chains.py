"""Three ways to draw chains with the same distribution, of which the cheapest is used.

`walk` takes every step in NumPy, and serves greedy decoding. `hop` takes them in a compiled loop that remembers the
odds from the states it has seen. `jump` goes from budget to budget in one draw.
Each returns the sorted entries of every chain: (sparsity, task, budget, sample).
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from synthetic.arrays import Entries, Indices
from synthetic.binary import markov
from synthetic.binary.decoding import decode
from synthetic.binary.settings import Binary
from synthetic.binary.tasks import STORED, Descent, Tasks, batches

Way = Callable[[Tasks, Binary, np.random.Generator], Entries]

# Chains that take their steps together.
_TOGETHER = 256
# A batch is also kept to this many passes over its numbers, so that the bar moves and Ctrl-C is heard.
_PASSES = 1000


def draw_chains(settings: Binary, *, progress: bool = False) -> tuple[Indices, Entries]:
    """The true entries, (sparsity, task), and those of every chain."""
    rng = np.random.Generator(np.random.SFC64([settings.seed, 1]))
    work, draw, cells = min(_ways(settings), key=lambda way: way[0])
    some = batches(settings, max(cells, int(work) // _PASSES), progress=progress)
    truths, answers = zip(*((tasks.truth, draw(tasks, settings, rng)) for tasks in some), strict=True)
    return np.concatenate(truths, axis=1), np.concatenate(answers, axis=1)


def walk(tasks: Tasks, settings: Binary, rng: np.random.Generator) -> Entries:
    descent, task = Descent(tasks, settings.step_size), np.arange(len(tasks)).repeat(settings.n)
    ones, cuts = np.empty((0, len(task)), dtype=np.intp), []
    for steps in np.diff((0, *settings.budgets)):
        for _ in range(steps):
            ones = decode(descent(task, ones), settings.sparsity, rng, greedy=settings.greedy)
        cuts.append(np.sort(ones, axis=0).reshape(-1, len(tasks), settings.n))
    return np.stack(cuts, axis=2, dtype=np.int16)


def hop(tasks: Tasks, settings: Binary, rng: np.random.Generator) -> Entries:
    from synthetic.binary.kernels import step_through

    descent, budgets, parts = Descent(tasks, settings.step_size), np.array(settings.budgets), []
    first, slots = descent.from_zero.T.copy(), _slots(settings)
    # The rank of the entries a < b < ... among all states is C(a, 1) + C(b, 2) + ...
    codes = np.tile(np.arange(settings.dim + 1, dtype=np.uint64), (settings.sparsity, 1))
    for above, row in pairwise(codes):
        row[:] = above.cumsum() - above
    for done in range(0, settings.n, _TOGETHER):
        cuts = np.empty((settings.sparsity, len(tasks), len(budgets), min(_TOGETHER, settings.n - done)), np.int16)
        step_through(first, descent.columns, budgets, codes, slots, cuts, rng)
        parts.append(cuts)
    return np.concatenate(parts, axis=3)


def jump(tasks: Tasks, settings: Binary, rng: np.random.Generator) -> Entries:
    from synthetic.binary.kernels import leap

    first, matrices = markov.transitions(tasks, settings)
    state, cuts = np.zeros((len(tasks), settings.n), dtype=np.int16), list[Entries]()
    for steps in np.diff((1, *settings.budgets)).tolist():
        chances = np.linalg.matrix_power(matrices, steps) if cuts else markov.advance(first, matrices, steps)
        # Drawing is a good part of the work, and each 64 random bits serve two chains.
        bits = rng.bit_generator.random_raw((len(tasks), (settings.n + 1) // 2)).view(np.uint32)
        state = leap(np.ascontiguousarray(chances), state, bits)
        cuts.append(state)
    states = np.stack(cuts, axis=1)
    if settings.sparsity == 1:
        return states[None]
    return markov.subsets(settings.dim, settings.sparsity).astype(np.int16).take(states, axis=1)


def _slots(settings: Binary) -> int:
    """Rows of odds for `hop` to keep: a power of 2, and one for each state if there is room."""
    return 1 << min(math.comb(settings.dim, settings.sparsity), STORED // (4 * settings.dim)).bit_length()


def _ways(settings: Binary) -> Iterator[tuple[float, Way, int]]:
    """Each possible way, after its work for one task, and before the numbers that it needs for one.

    Work is counted in passes over one number. A matrix product does about 20 multiplications in that time.
    """
    dim, sparsity, budgets = settings.dim, settings.sparsity, len(settings.budgets)
    steps, states = settings.n * settings.budgets[-1], math.comb(dim, sparsity)
    if settings.greedy:
        yield steps * dim * 6 * sparsity, walk, dim
    else:
        fresh = states * math.ceil(settings.n / _TOGETHER) if states < _slots(settings) else steps
        yield fresh * dim * (sparsity + 3) + steps * sparsity * (math.log2(dim) + sparsity + 6), hop, settings.n
    if (widest := markov.widest(settings)) <= markov.MAX_STATES:
        products, cells = 1.5 * np.log2(np.diff((0, *settings.budgets))).sum(), markov.cells(settings)
        work = 10 * cells + budgets * (2 * widest**2 + settings.n * (4 + widest / 4)) + products * widest**3 / 20
        yield work, jump, max(cells, 4 * settings.n)
