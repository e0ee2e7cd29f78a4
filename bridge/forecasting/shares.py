"""Draws of each problem's true answer shares, and the vote that they would give."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, softmax

from bridge.arrays import Floats, Ints
from bridge.forecasting.ballots import NAMED_RIVALS, Ballots
from bridge.forecasting.vote_kinds import kinds

UNSEEN_RIVALS = 4  # New wrong answers drawn one by one; any after them are dust.


@dataclass(frozen=True)
class Shares:
    """Answer distributions, one a column. The first answer is right, and the last is a dust of many small ones."""

    mass: NDArray[np.float32]  # Single precision is ample beside the draws' own noise, and quicker.
    log_size: NDArray[np.float32]  # The share of one answer, relative to the leader's.
    decisiveness: Floats  # How fast votes find the leader, from the chance that two answers are the same.
    answering: Floats  # The chance that a sample answers at all.

    @classmethod
    def of(cls, mass: Floats, grain: Floats, answering: Floats) -> Shares:
        size = np.vstack([mass[:-1], mass[-1] * grain])
        log_size = np.log(size / size.max(axis=0) + 1e-12).astype(np.float32)
        return cls((mass + 1e-12).astype(np.float32), log_size, 1.07 * (mass * size).sum(axis=0) ** 0.57, answering)

    def vote(self, n: Floats | float) -> Floats:
        """The chance that the vote of n is right, by Luce's rule: shares to a power that grows as the root of n.

        The rule is exact for one sample, two samples and unlimited samples. The two constants of `decisiveness` are
        fitted to simulated multinomial votes, and the tests hold it to them.
        """
        any_answer = 1 - (1 - self.answering) ** n
        voters = n * self.answering / np.maximum(any_answer, 1e-12)
        power = np.sqrt(1 + np.maximum(voters - 2, 0) * self.decisiveness)
        pull = self.log_size * (power - 1).astype(np.float32)
        np.exp(np.maximum(pull, -50, out=pull), out=pull)  # In place, as a plan asks this of dozens of N.
        pull *= self.mass
        return any_answer * pull[0] / pull.sum(axis=0)


def draw_shares(ballots: Ballots, pattern: Ints, kind: Ints, rng: np.random.Generator) -> Shares:
    """One draw from the posterior for each pair of a pattern and a kind."""
    beta_law, split = np.divmod(kind, len(kinds().splits.strength))
    right = rng.beta(kinds().right[beta_law] + ballots.right[pattern], kinds().wrong[beta_law] + ballots.wrong[pattern])
    mistakes, grain = _draw_mistakes(ballots, pattern, split, rng)
    return Shares.of(np.vstack([right, (1 - right) * mistakes]), grain, _draw_answering(ballots, pattern, rng))


def _draw_mistakes(ballots: Ballots, pattern: Ints, split: Ints, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """How the wrong answers share their part, and the size of one grain of the dust as a share of it."""
    splits, rivals = kinds().splits, ballots.rivals[pattern].T
    discount, named = splits.discount[split], np.minimum(ballots.distinct[pattern], NAMED_RIVALS)
    others = splits.strength[split] + named * discount + ballots.wrong[pattern] - rivals.sum(axis=0)

    # The named rivals, a tempting mistake not yet seen, and the rest are Dirichlet.
    rest = np.where(named > 0, np.maximum(others, 0), np.maximum(others, 1))
    shapes = np.vstack([np.where(rivals > 0, rivals - discount, 0), np.zeros(len(split)), rest])
    below = softmax(ballots.log_temptations[pattern, split], axis=1).cumsum(axis=1)[:, :-1]
    tempter = (below < rng.random((len(split), 1))).sum(axis=1)
    shapes[tempter, np.arange(len(split))] += splits.tempting[split]
    *parts, rest = rng.gamma(shapes) + 1e-300

    # New rivals break off from the rest, as sticks.
    for place in range(1, UNSEEN_RIVALS + 1):
        piece = rng.beta(1 - discount, np.maximum(others + place * discount, 1e-9))
        parts.append(rest * piece)
        rest = rest * (1 - piece)
    mistakes = np.array([*parts, rest])
    grain = (1 - discount) / (1 + np.maximum(others + UNSEEN_RIVALS * discount, -discount))
    return mistakes / mistakes.sum(axis=0), grain


def _draw_answering(ballots: Ballots, pattern: Ints, rng: np.random.Generator) -> Floats:
    """Each problem's chance of answering at all, under the Beta law that suits the whole set best."""
    answered = ballots.right + ballots.wrong
    silent = ballots.total - answered
    a, b = (shape.reshape(-1, 1) for shape in np.meshgrid(*[np.geomspace(0.002, 50, 16)] * 2))
    _, first, alike = np.unique(ballots.total * (silent.max() + 1) + silent, return_index=True, return_inverse=True)
    evidence = betaln(a + answered[first], b + silent[first]) - betaln(a, b)
    best = (evidence @ np.bincount(alike, ballots.copies)).argmax()
    return rng.beta(a[best] + answered[pattern], b[best] + silent[pattern])
