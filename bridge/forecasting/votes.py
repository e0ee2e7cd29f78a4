"""The vote beyond the samples taken: draw each problem's true answer shares from its posterior, and vote on those."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, softmax

from bridge.arrays import Floats, Ints
from bridge.forecasting.ballots import NAMED_RIVALS, Ballots
from bridge.forecasting.contract import Outlook
from bridge.forecasting.mixture import Mixture
from bridge.forecasting.vote_kinds import ROUGHNESS, kinds
from bridge.measuring.cells import Cells
from bridge.measuring.majority import plurality

DRAWS, FEWEST_DRAWS = 12_000, 12  # For all the problems together, and more for each pattern.
UNSEEN_RIVALS = 4


@dataclass(frozen=True)
class Shares:
    """Answer distributions, one a column. The first answer is right, and the last is a dust of many small ones."""

    mass: Floats
    log_size: Floats  # The share of one answer, relative to the leader's.
    agreement: Floats  # The chance that two answers are the same.
    answering: Floats  # The chance that a sample answers at all.

    @classmethod
    def of(cls, mass: Floats, grain: Floats, answering: Floats) -> Shares:
        size = np.vstack([mass[:-1], mass[-1] * grain])
        return cls(mass, np.log(size / size.max(axis=0) + 1e-30), (mass * size).sum(axis=0), answering)

    def vote(self, n: Floats | float) -> Floats:
        """The chance that the vote of n is right, by Luce's rule: shares to a power that grows as the root of n.

        The rule is exact for one sample, two samples and unlimited samples. Its two constants are fitted to
        simulated multinomial votes, and the tests hold it to them.
        """
        any_answer = 1 - (1 - self.answering) ** n
        voters = n * self.answering / np.maximum(any_answer, 1e-12)
        power = np.sqrt(1 + 1.07 * np.maximum(voters - 2, 0) * self.agreement**0.57)
        pull = self.mass * np.exp((self.log_size * (power - 1)).astype(np.float32).clip(-80))
        return np.asarray(any_answer * pull[0] / pull.sum(axis=0))


def vote_outlook(cells: Cells, step: int, ns: Floats) -> Outlook:
    ballots, rng = Ballots.count(cells, step), np.random.default_rng(0)
    fits = [Mixture(ballots.likelihood, ballots.copies, kinds().base, basis).fit() for basis in kinds().bases]
    support = softmax([fit.log_evidence for fit in fits] + np.log(list(ROUGHNESS.values())))
    posteriors = np.array([fit.mixture.posterior(fit.mode) for fit in fits])
    posterior = np.tensordot(support, posteriors, axes=1)

    problems = ballots.copies.sum()
    draws = DRAWS * ballots.copies // problems + FEWEST_DRAWS
    pattern = np.repeat(np.arange(len(draws)), draws)
    kind = _draw_strata(posterior, draws, rng)
    shares = _draw_shares(ballots, pattern, kind, rng)
    weight = (ballots.copies / draws / problems)[pattern]
    weight_in_fit = weight * posteriors[:, pattern, kind] / posterior[pattern, kind]
    spreads = [fit.mixture.basis @ fit.spread for fit in fits]

    values, variance = np.empty((len(draws), len(ns))), np.empty(len(ns))
    for column, n in enumerate(ns):
        vote = shares.vote(n)
        values[:, column] = np.bincount(pattern, vote) / draws
        surprise = vote - values[pattern, column]
        # Doubt about the shares of the kinds moves every problem together; the delta method gives its size.
        pulls = [np.bincount(kind, surprise * row, posterior.shape[1]) for row in weight_in_fit]
        shared = [((pull @ spread) ** 2).sum() + pull.sum() ** 2 for pull, spread in zip(pulls, spreads, strict=True)]
        variance[column] = weight @ surprise**2 / problems + support @ shared

    # Start from each problem's own vote, and hand over to the model as its samples become a small part of the N.
    modelled = np.bincount(pattern, shares.vote(ballots.total[pattern].astype(float))) / draws
    misfit = plurality(cells)[cells.at(step)] - modelled[ballots.of_problem]
    own_part = np.minimum(cells.total[cells.at(step), None] / ns, 1)
    return Outlook(values[ballots.of_problem] + misfit[:, None] * own_part, variance)


def _draw_strata(chances: Floats, draws: Ints, rng: np.random.Generator) -> Ints:
    """`draws[i]` columns by the chances in row i, evenly spaced so that the draws add little noise."""
    row = np.repeat(np.arange(len(draws)), draws)
    quantile = (np.arange(len(row)) - (np.cumsum(draws) - draws)[row] + rng.uniform(0.01, 0.99, len(row))) / draws[row]
    edges = chances.cumsum(axis=1) + np.arange(len(draws))[:, None]
    return np.searchsorted(edges.ravel(), row + quantile) % chances.shape[1]


def _draw_shares(ballots: Ballots, pattern: Ints, kind: Ints, rng: np.random.Generator) -> Shares:
    beta_law, split_law = np.divmod(kind, len(kinds().strength))
    strength, discount = kinds().strength[split_law], kinds().discount[split_law]
    wrong, rivals = ballots.wrong[pattern], ballots.rivals[pattern].T
    right = rng.beta(kinds().right[beta_law] + ballots.right[pattern], kinds().wrong[beta_law] + wrong)

    # The named rivals and the rest are Dirichlet. New rivals then break off from the rest, as sticks.
    named = np.minimum(ballots.distinct[pattern], NAMED_RIVALS)
    others = np.where(named > 0, strength + named * discount + wrong - rivals.sum(axis=0), 1)
    *parts, rest = rng.gamma(np.vstack([np.where(rivals > 0, rivals - discount, 0), np.maximum(others, 0)])) + 1e-300
    # Where many answers went unnamed, the rest is mostly theirs, and breaks into pieces no larger than they are.
    crowd = np.where(named > 0, others, strength)
    for place in range(1, UNSEEN_RIVALS + 1):
        piece = rng.beta(1 - discount, np.maximum(crowd + place * discount, 1e-9))
        parts.append(rest * piece)
        rest = rest * (1 - piece)
    split = np.array([*parts, rest])
    grain = (1 - discount) / (1 + np.maximum(crowd + UNSEEN_RIVALS * discount, -discount))
    mass = np.vstack([right, (1 - right) * split / split.sum(axis=0)])
    return Shares.of(mass, grain, _draw_answering(ballots, pattern, rng))


def _draw_answering(ballots: Ballots, pattern: Ints, rng: np.random.Generator) -> Floats:
    """Each problem's chance of answering at all, under the Beta law that suits the whole set best."""
    answered = ballots.right + ballots.wrong
    silent = ballots.total - answered
    a, b = (shape.reshape(-1, 1) for shape in np.meshgrid(*[np.geomspace(0.002, 50, 16)] * 2))
    best = ((betaln(a + answered, b + silent) - betaln(a, b)) @ ballots.copies).argmax()
    return rng.beta(a[best] + answered[pattern], b[best] + silent[pattern])
