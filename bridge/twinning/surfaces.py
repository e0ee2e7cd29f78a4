"""A simulator setting's Acc(steps, N), quickly enough to try hundreds of settings.

The search needs only a smooth, rough surface, so votes are drawn here. What a twin reports is the exact vote.
"""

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
    by_n = [single.T if n <= 2 else _vote(drawn, right, n, answers=chances.shape[-1]) for n in ns]
    return np.mean(by_n, axis=2).T


def _draw(chances: Floats, count: int) -> Ints:
    """Answers, (draw, budget, task). Every setting and budget gets the same luck, so that differences are smooth."""
    tasks, budgets, _ = chances.shape
    luck = np.tile(np.random.default_rng(0).random((tasks, count)).T, budgets)
    drawn = np.zeros(luck.shape, np.uint8)  # The search has at most 64 answers.
    for edge in chances.T.cumsum(axis=0)[:-1]:
        drawn += (edge.ravel() < luck).view(np.uint8)
    return drawn.reshape(count, budgets, tasks).astype(np.int64)


def _vote(drawn: Ints, right: Ints, n: int, answers: int) -> Floats:
    """(budget, task): the mean credit of a few rounds of votes."""
    rounds = min(len(drawn) // n, ROUNDS)
    ballots = drawn[: rounds * n].reshape(rounds, n, -1)
    boxes = np.arange(ballots[:, 0].size).reshape(rounds, 1, -1)
    counts = np.bincount((ballots * boxes.size + boxes).ravel(), minlength=answers * boxes.size).reshape(answers, -1)
    leaders = counts == counts.max(axis=0)
    credit = leaders[np.resize(right, boxes.size), boxes.ravel()] / leaders.sum(axis=0, dtype=np.uint8)
    return credit.reshape(rounds, *drawn.shape[1:]).mean(axis=0)
