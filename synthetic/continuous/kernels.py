"""Linear noise has no closed form, so its paths and their moments take every step, in compiled loops."""

from collections.abc import Iterator

import numpy as np

from synthetic.arrays import Floats
from synthetic.compiling import compiled


def stretches(steps: int, numbers: int) -> Iterator[int]:
    """Split steps on so many numbers into calls of a fraction of a second, since Ctrl-C has to wait for each."""
    longest = max(1, 2**24 // numbers)
    return (min(left, longest) for left in range(steps, 0, -longest))


@compiled
def step_paths(
    paths: Floats, rate: Floats, drive: Floats, variance: float, unseen: int, steps: int, rng: np.random.Generator
) -> None:
    """Move `paths`, (task, path, mode), in place. If there are `unseen` modes, the last holds the length among them."""
    tasks, count, modes = paths.shape
    noise = np.empty(modes)
    for task in range(tasks):
        for index in range(count):
            path = paths[task, index]
            for _ in range(steps):
                for mode in range(modes):
                    noise[mode] = rng.standard_normal()
                push = 0.0
                for mode in range(modes):
                    path[mode] += drive[task, mode] - rate[task, mode] * path[mode]
                    push += noise[mode] * path[mode]
                push *= variance
                for mode in range(modes):
                    path[mode] -= push * noise[mode]
                if unseen > 1:
                    path[-1] = np.sqrt(path[-1] ** 2 + push**2 * rng.chisquare(unseen - 1))


@compiled
def step_moments(
    gain: Floats,
    diagonal: Floats,
    between: Floats,
    kept: Floats,
    drive: Floats,
    power: Floats,
    variance: float,
    steps: int,
) -> None:
    """Move the first three in place, by the recursion in `moments._linear`. `power` is the drive's square, each way."""
    (ways, tasks, modes), seen = diagonal.shape, between.shape[1]
    lasting, mean = (1 - variance) ** 2 + variance**2, np.empty(modes)
    for task in range(tasks):
        for _ in range(steps):
            for mode in range(modes):
                gain[task, mode] = (1 - variance) * kept[task, mode] * gain[task, mode] + 1
                mean[mode] = gain[task, mode] * drive[task, mode]
            for way in range(ways):
                trace = 0.0
                for mode in range(modes):
                    carried = kept[task, mode] ** 2 * diagonal[way, task, mode]
                    fresh = gain[task, mode] ** 2 * power[way, task, mode]
                    diagonal[way, task, mode] = lasting * carried + variance**2 * fresh
                    trace += carried + fresh
                for mode in range(modes):
                    diagonal[way, task, mode] += variance**2 * trace
            for row in range(seen):
                for mode in range(row):
                    carried = lasting * kept[task, row] * kept[task, mode] * between[task, row, mode]
                    between[task, row, mode] = carried + mean[row] * mean[mode]
