"""Two ways to draw chains with the same distribution: step by step, or from budget to budget in one jump."""

from collections.abc import Iterator

import numpy as np

from synthetic.arrays import Floats, Indices
from synthetic.binary import markov
from synthetic.binary.decoding import decode
from synthetic.binary.settings import Binary
from synthetic.binary.tasks import Descent, Tasks, draw_tasks

# Numbers in an array that every step touches, so that it stays in the cache; and in one that is only looked up.
CHUNK = 1 << 18
STORED = 1 << 20


def batches(settings: Binary, cells: int) -> Iterator[Tasks]:
    """The tasks, in batches small enough for work that needs `cells` numbers for each."""
    stored = settings.dim * max(settings.examples, settings.dim)
    return draw_tasks(settings, max(1, min(CHUNK // cells, STORED // stored)))


def draw_chains(settings: Binary) -> tuple[Indices, Indices]:
    """The true entries, (sparsity, task), and the entries of every chain, (sparsity, task, budget, sample)."""
    rng = np.random.default_rng([settings.seed, 1])
    draw, cells = (jump, markov.cells(settings)) if _jumping_is_cheaper(settings) else (walk, settings.dim * settings.n)
    truths, answers = [], []
    for tasks in batches(settings, cells):
        truths.append(tasks.truth)
        cuts = draw(tasks, settings, rng).reshape(len(settings.budgets), settings.sparsity, len(tasks), settings.n)
        answers.append(cuts.transpose(1, 2, 0, 3))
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


def jump(tasks: Tasks, settings: Binary, rng: np.random.Generator) -> Indices:
    """Like `walk`, with one draw for each budget from a power of the transition matrix."""
    first, matrices = markov.transitions(tasks, settings)
    states = markov.subsets(settings.dim, settings.sparsity)
    task = np.arange(len(tasks)).repeat(settings.n)
    cuts = [_draw(markov.advance(first, matrices, settings.budgets[0] - 1), task, rng)]
    for steps in np.diff(settings.budgets):
        cuts.append(_draw(np.linalg.matrix_power(matrices, steps), task * states.shape[1] + cuts[-1], rng))
    return states[:, np.array(cuts)].swapaxes(0, 1)


def _draw(distributions: Floats, rows: Indices, rng: np.random.Generator) -> Indices:
    """One state from each of the given rows, by a binary search in all of them at once."""
    remaining = distributions.shape[-1]
    running, start = distributions.cumsum(axis=-1).ravel(), rows * remaining
    target = rng.random(len(rows)) * running[start + remaining - 1]
    found: Indices = start.copy()
    while remaining > 1:
        half = remaining // 2
        found += half * (running[found + (half - 1)] <= target)
        remaining -= half
    found -= start
    return found


def _jumping_is_cheaper(settings: Binary) -> bool:
    """Compare the work for each task, in passes over one number. A matrix product does about 100 in that time."""
    states = markov.widest(settings)
    if states > markov.MAX_STATES:
        return False
    products = 1.5 * np.log2(np.diff((0, *settings.budgets))).sum()
    jumping = 2 * markov.cells(settings) + len(settings.budgets) * states**2 + products * states**3 / 100
    return bool(jumping < settings.n * settings.budgets[-1] * settings.sparsity * settings.dim)
