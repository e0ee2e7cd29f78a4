"""Algorithm 2 by table look-up: the odds from every state are summed once, and each pick is a binary search."""

from functools import cache
from itertools import pairwise, permutations

import numpy as np

from synthetic.arrays import Floats, Indices
from synthetic.binary import markov
from synthetic.binary.settings import Binary
from synthetic.binary.tasks import Descent, Tasks

# The weight of the likeliest entry. A thousand of these still add up exactly in a float.
_FULL = 2.0**42


def hop(tasks: Tasks, settings: Binary, rng: np.random.Generator) -> Indices:
    """Take every step. Returns the sorted entries of each chain, (budget, sparsity, task x sample)."""
    states, place = markov.subsets(settings.dim, settings.sparsity), _places(settings.dim, settings.sparsity)
    running = _running_odds(Descent(tasks, settings.step_size).from_each(states))
    first = np.arange(len(tasks)).repeat(settings.n) * (states.shape[1] + 1)
    state, cuts = np.full(len(first), states.shape[1]), []
    for steps in np.diff((0, *settings.budgets)):
        for _ in range(steps):
            state = _pick(running, first + state, settings.sparsity, rng)
            if settings.sparsity > 1:
                state = place.take(state)
        cuts.append(states.take(state, axis=1))
    return np.array(cuts)


def search(running: Floats, start: Indices, targets: Floats, *, count: int, stride: int) -> Indices:
    """Binary searches, all at once: where the first of `count` sums from `start`, `stride` apart, exceeds a target."""
    found = start.copy()
    while count > 1:
        half = count // 2
        beyond = (running[(half - 1) * stride :].take(found, mode="wrap") <= targets).astype(np.intp)
        found += np.multiply(beyond, half * stride, out=beyond)
        count -= half
    return found


def _running_odds(output: Floats) -> Floats:
    """Running sums of the odds from 0 on, (dim + 1, row), as whole numbers, so that taking an entry out is exact.

    A clipped entry weighs 1. It is then next to never picked while a positive one is left, and uniformly after that.
    """
    running = np.empty((len(output) + 1, output.shape[1]))
    running[0], largest = 0, output.max(axis=0)
    weights = np.multiply(output, _FULL / np.where(largest > 1e-200, largest, np.inf), out=running[1:])
    np.ceil(weights.clip(1, _FULL, out=weights), out=weights)
    for above, row in pairwise(weights):
        row += above
    return running


def _pick(running: Floats, rows: Indices, sparsity: int, rng: np.random.Generator) -> Indices:
    """Pick without replacement. Returns the entries as the digits of a number in base dim."""
    dim, stride = len(running) - 1, running.shape[1]
    lows, highs = running[:-1].ravel(), running[1:].ravel()
    left, holes, digits = running[-1].take(rows), list[tuple[Floats, Floats]](), np.zeros_like(rows)
    for place in range(sparsity):
        target = drawn = np.floor(rng.random(len(rows)) * left)
        for start, width in reversed(holes):  # each hole is where an entry was cut out of the line before
            target = target + width * (target >= start)
        found = search(highs, rows, target, count=dim, stride=stride)
        digits = digits * dim + found // stride if place else found // stride
        if place + 1 < sparsity:
            low = lows.take(found)
            width = highs.take(found) - low
            holes.append((drawn - (target - low), width))
            left -= width
    return digits


@cache
def _places(dim: int, sparsity: int) -> Indices:
    """The position in `markov.subsets` of the set that each number's digits spell."""
    states, places = markov.subsets(dim, sparsity), np.zeros((dim,) * sparsity, dtype=np.intp)
    for order in permutations(states):
        places[order] = np.arange(states.shape[1])
    return places.ravel()
