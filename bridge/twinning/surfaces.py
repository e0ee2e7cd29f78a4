"""A simulator setting's Acc(steps, N), quickly enough to try hundreds of settings."""

from functools import lru_cache

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.loading.simulated import Binary, answer_chances

ROUNDS = 8  # Votes held on each task for each N, where the draws allow as many.
FEWEST_DRAWS = 32


@lru_cache(maxsize=512)
def surface(setting: Binary, ns: tuple[int, ...], metric: str) -> Floats:
    """The accuracy, (budget, N). Pass@N is exact, and so is a vote of one or two."""
    chances, right = answer_chances(setting)
    single = chances[np.arange(len(right)), :, right]
    if metric == "pass":
        return (1 - (1 - single[..., None]) ** np.array(ns)).mean(axis=0)
    drawn = _draw(chances, max(*ns, FEWEST_DRAWS))
    by_n = [single if n <= 2 else _vote(drawn, right, n, answers=chances.shape[-1]) for n in ns]
    return np.mean(by_n, axis=1).T


def _draw(chances: Floats, count: int) -> Ints:
    """Answers, (task, budget, draw). Every setting and budget gets the same luck, so that differences are smooth."""
    tasks, budgets, answers = chances.shape
    luck = np.random.default_rng(0).random((tasks, 1, count))
    order = luck.argsort().argsort()  # A search for keys in order is several times faster.
    rows = np.arange(tasks * budgets).reshape(tasks, budgets, 1)
    found = np.searchsorted((chances.cumsum(axis=-1).clip(max=1) + rows).ravel(), np.sort(luck) + rows)
    return np.take_along_axis(found - rows * answers, order, axis=-1).clip(0, answers - 1)


def _vote(drawn: Ints, right: Ints, n: int, answers: int) -> Floats:
    rounds = min(drawn.shape[-1] // n, ROUNDS)
    ballots = drawn[..., : rounds * n].reshape(-1, n)
    boxes = len(ballots)
    counts = np.bincount((ballots * boxes + np.arange(boxes)[:, None]).ravel(), minlength=answers * boxes)
    counts = counts.reshape(answers, *drawn.shape[:2], rounds)
    leaders = counts == counts.max(axis=0)
    return (leaders[right, np.arange(len(right))] / leaders.sum(axis=0)).mean(axis=-1)
