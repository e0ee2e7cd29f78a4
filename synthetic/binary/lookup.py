"""Algorithm 2's draws, as binary searches in running sums of the odds. The sums can serve many picks and chains."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from synthetic.arrays import Floats, Indices


def running_odds(output: Floats) -> Floats:
    """Running sums of the odds from 0 on, (dim + 1, row), as whole numbers, so that taking an entry out is exact.

    A clipped entry weighs 1. It is then next to never picked while a positive one is left, and uniformly after that.
    """
    running = np.empty((len(output) + 1, output.shape[1]))
    running[0], largest = 0, output.max(axis=0)
    full = 2.0 ** (52 - len(output).bit_length())  # the likeliest entry's weight, at which sums are still exact
    weights = np.multiply(output, full / np.where(largest > 1e-200, largest, np.inf), out=running[1:])
    np.ceil(weights.clip(1, full, out=weights), out=weights)
    for above, row in pairwise(weights):
        row += above
    return running


def pick(running: Floats, rows: Indices, sparsity: int, rng: np.random.Generator) -> Iterator[Indices]:
    """For each chain, `sparsity` different entries in turn, by the odds of its row of `running`."""
    dim, stride = len(running) - 1, running.shape[1]
    lows, highs = running[:-1].ravel(), running[1:].ravel()
    left, holes = running[-1].take(rows), list[tuple[Floats, Floats]]()
    for place in range(sparsity):
        target = drawn = np.floor(rng.random(len(rows)) * left)
        for start, width in reversed(holes):  # each hole is where an entry was cut out of the line before
            target = target + width * (target >= start)
        found = search(highs, rows, target, count=dim, stride=stride)
        yield found // stride
        if place + 1 < sparsity:
            low = lows.take(found)
            width = highs.take(found) - low
            holes.append((drawn - (target - low), width))
            left -= width


def search(running: Floats, start: Indices, targets: Floats, *, count: int, stride: int) -> Indices:
    """Binary searches, all at once: where the first of `count` sums from `start`, `stride` apart, exceeds a target."""
    found = start.copy()
    while count > 1:
        half = count // 2
        beyond = (running[(half - 1) * stride :].take(found, mode="wrap") <= targets).astype(np.intp)
        found += np.multiply(beyond, half * stride, out=beyond)
        count -= half
    return found
