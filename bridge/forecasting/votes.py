"""The vote beyond the samples taken: draw each problem's true answer shares from its posterior, and vote on those."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, softmax

from bridge.arrays import Floats, Ints
from bridge.forecasting.ballots import NAMED_RIVALS, Ballots
from bridge.forecasting.contract import Outlook
from bridge.forecasting.mixture import NEGLIGIBLE, Fit, Mixture
from bridge.forecasting.vote_kinds import ROUGHNESS, kinds
from bridge.measuring.cells import Cells
from bridge.measuring.majority import plurality

DRAWS, FEWEST_DRAWS = 12_000, 12  # For all the problems together, and more for each pattern.
UNSEEN_RIVALS = 4
ROUGH_ERROR = 0.4


@dataclass(frozen=True)
class Shares:
    """Answer distributions, one a column. The first answer is right, and the last is a dust of many small ones."""

    mass: NDArray[np.float32]  # Single precision is ample beside the draws' own noise, and three times as fast.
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
        pull = self.mass * np.exp(np.maximum(self.log_size * (power - 1).astype(np.float32), -50))
        return any_answer * pull[0] / pull.sum(axis=0)


def vote_outlook(cells: Cells, step: int, ns: Floats) -> Outlook:
    ballots, rng = Ballots.count(cells, step), np.random.default_rng(0)
    fits, support = _fit_roughness(ballots)
    likelihood = fits[0].mixture.likelihood
    priors = np.array([fit.mixture.shares(fit.mode) for fit in fits])  # (fit, kind)
    chances = priors @ likelihood.T  # (fit, pattern)
    posterior = likelihood * ((support[:, None] / chances).T @ priors)

    problems = ballots.copies.sum()
    draws = DRAWS * ballots.copies // problems + FEWEST_DRAWS
    pattern = np.repeat(np.arange(len(draws)), draws)
    kind = _draw_strata(posterior, draws, rng)
    shares = _draw_shares(ballots, pattern, kind, rng)
    weight = (ballots.copies / draws / problems)[pattern]
    in_fit = priors[:, kind] / chances[:, pattern]
    weight_in_fit = weight * in_fit / (support @ in_fit)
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
    # Problems that are all alike are a narrower peak than any kind, so their gain or loss in N is understated.
    change = ballots.copies @ (values - modelled[:, None]) / problems * (1 - own_part.mean(axis=0))
    variance += (1 - support[0]) * (ROUGH_ERROR * change) ** 2
    return Outlook(values[ballots.of_problem] + misfit[:, None] * own_part, variance)


def _fit_roughness(ballots: Ballots) -> tuple[list[Fit], Floats]:
    """Fits of growing roughness, for as long as they explain the samples better, and the support for each."""
    fits: list[Fit] = []
    likelihood = softmax(ballots.log_likelihood, axis=1) + NEGLIGIBLE
    for basis in kinds().bases:
        fits.append(Mixture(likelihood, ballots.copies, kinds().base, basis).fit())
        if fits[-1].log_evidence < fits[0].log_evidence:
            break
    return fits, softmax(
        [fit.log_evidence + np.log(prior) for fit, prior in zip(fits, ROUGHNESS.values(), strict=False)]
    )


def _draw_strata(chances: Floats, draws: Ints, rng: np.random.Generator) -> Ints:
    """`draws[i]` columns by the chances in row i, evenly spaced so that the draws add little noise."""
    row = np.repeat(np.arange(len(draws)), draws)
    quantile = (np.arange(len(row)) - (np.cumsum(draws) - draws)[row] + rng.uniform(0.01, 0.99, len(row))) / draws[row]
    edges = chances.cumsum(axis=1) + np.arange(len(draws))[:, None]
    return np.searchsorted(edges.ravel(), row + quantile) % chances.shape[1]


def _draw_shares(ballots: Ballots, pattern: Ints, kind: Ints, rng: np.random.Generator) -> Shares:
    splits = kinds().splits
    beta_law, split = np.divmod(kind, len(splits.strength))
    strength, discount = splits.strength[split], splits.discount[split]
    wrong, rivals = ballots.wrong[pattern], ballots.rivals[pattern].T
    right = rng.beta(kinds().right[beta_law] + ballots.right[pattern], kinds().wrong[beta_law] + wrong)

    # The named rivals, a tempting mistake not yet seen and the rest are Dirichlet. New rivals break off from the rest.
    named = np.minimum(ballots.distinct[pattern], NAMED_RIVALS)
    others = strength + named * discount + wrong - rivals.sum(axis=0)
    shapes = np.vstack(
        [
            np.where(rivals > 0, rivals - discount, 0),
            np.zeros(len(kind)),
            np.where(named > 0, others, np.maximum(others, 1)),
        ]
    )
    odds = softmax(ballots.log_temptations[pattern, split], axis=1)
    shapes[(odds.cumsum(axis=1)[:, :-1] < rng.random((len(kind), 1))).sum(axis=1), np.arange(len(kind))] += (
        splits.tempting[split]
    )
    *parts, rest = rng.gamma(np.maximum(shapes, 0)) + 1e-300
    for place in range(1, UNSEEN_RIVALS + 1):
        piece = rng.beta(1 - discount, np.maximum(others + place * discount, 1e-9))
        parts.append(rest * piece)
        rest = rest * (1 - piece)
    mistakes = np.array([*parts, rest])
    grain = (1 - discount) / (1 + np.maximum(others + UNSEEN_RIVALS * discount, -discount))
    mass = np.vstack([right, (1 - right) * mistakes / mistakes.sum(axis=0)])
    return Shares.of(mass, grain, _draw_answering(ballots, pattern, rng))


def _draw_answering(ballots: Ballots, pattern: Ints, rng: np.random.Generator) -> Floats:
    """Each problem's chance of answering at all, under the Beta law that suits the whole set best."""
    answered = ballots.right + ballots.wrong
    silent = ballots.total - answered
    a, b = (shape.reshape(-1, 1) for shape in np.meshgrid(*[np.geomspace(0.002, 50, 16)] * 2))
    best = ((betaln(a + answered, b + silent) - betaln(a, b)) @ ballots.copies).argmax()
    return rng.beta(a[best] + answered[pattern], b[best] + silent[pattern])
