"""The vote beyond the samples taken: learn how common each kind of problem is, and vote on posterior draws."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from bridge.arrays import Floats, Ints
from bridge.forecasting.ballots import Ballots
from bridge.forecasting.contract import Outlook
from bridge.forecasting.mixture import NEGLIGIBLE, Fit, Mixture, recall
from bridge.forecasting.shares import draw_shares
from bridge.forecasting.vote_kinds import ROUGHNESS, kinds
from bridge.measuring.cells import Cells

DRAWS, FEWEST_DRAWS = 12_000, 12  # For all the problems together, and more for each pattern.
MOST_PATTERNS = 2000  # More would slow the fit, and hardly move it.
# Problems that are all alike are a narrower peak than any kind, so their change with N is understated by about this.
ROUGH_ERROR = 0.4


def vote_outlook(cells: Cells, step: int, ns: Floats) -> Outlook:
    ballots = Ballots.count(cells, step)
    posterior = recall(cells, "posteriors", ballots.key, lambda: _Posterior(ballots))
    means, variances = zip(*(posterior.vote(n) for n in ns), strict=True)
    values = np.column_stack(means)[ballots.of_problem]
    start = posterior.vote(ballots.total[posterior.pattern].astype(float))[0][ballots.of_problem]

    # Start from each problem's own vote, and hand over to the model as its samples become a small part of the N.
    own_part = np.minimum(cells.total[cells.at(step), None] / ns, 1)
    misfit = cells.plurality[cells.at(step)] - start
    change = ((values - start[:, None]) * (1 - own_part)).mean(axis=0)
    rough = 1 - posterior.support[0]
    return Outlook(values + misfit[:, None] * own_part, np.array(variances) + rough * (ROUGH_ERROR * change) ** 2)


class _Posterior:
    """Draws of a kind and of answer shares for every pattern, averaged over the fits by their support."""

    def __init__(self, ballots: Ballots) -> None:
        likelihood = softmax(ballots.log_likelihood, axis=1) + NEGLIGIBLE
        fits, self.support = _fit_roughness(likelihood, ballots.copies)
        priors = np.array([fit.mixture.shares(fit.mode) for fit in fits])  # (fit, kind)
        chances = priors @ likelihood.T  # (fit, pattern)

        rng, self.problems = np.random.default_rng(0), ballots.copies.sum()
        self.draws = DRAWS * ballots.copies // self.problems + FEWEST_DRAWS
        self.pattern = np.repeat(np.arange(len(self.draws)), self.draws)
        self.kind = _draw_strata(likelihood * ((self.support[:, None] / chances).T @ priors), self.draws, rng)
        self.shares = draw_shares(ballots, self.pattern, self.kind, rng)

        self.weight = (ballots.copies / self.draws / self.problems)[self.pattern]
        in_fit = priors[:, self.kind] / chances[:, self.pattern]
        self.weights_in_fit = self.weight * in_fit / (self.support @ in_fit)
        self.spreads = [fit.mixture.basis @ fit.spread for fit in fits]  # Of the kinds' log-shares.

    def vote(self, n: Floats | float) -> tuple[Floats, float]:
        """Each pattern's expected accuracy, and the variance of the mean over the problems."""
        vote = self.shares.vote(n)
        means = np.bincount(self.pattern, vote) / self.draws
        surprise = vote - means[self.pattern]
        variance = self.weight @ surprise**2 / self.problems
        for support, weights, spread in zip(self.support, self.weights_in_fit, self.spreads, strict=True):
            # Doubt about how common the kinds are moves every problem together. The delta method gives its size
            # within a fit, and the sum of the pulls is how far that fit lies from the average of the fits.
            pulls = np.bincount(self.kind, surprise * weights, len(spread))
            variance += support * (((pulls @ spread) ** 2).sum() + pulls.sum() ** 2)
        return means, float(variance)


def _fit_roughness(likelihood: Floats, copies: Ints) -> tuple[list[Fit], Floats]:
    """Fits of growing roughness, for as long as they beat the smooth one, and the support for each."""
    if len(copies) > MOST_PATTERNS:
        evenly = np.linspace(0, copies.sum() - 1, MOST_PATTERNS).astype(np.int64)
        chosen, copies = np.unique(np.searchsorted(copies.cumsum(), evenly, side="right"), return_counts=True)
        likelihood = likelihood[chosen]
    fits, log_support = [], []
    for basis, prior in zip(kinds().bases, ROUGHNESS.values(), strict=True):
        fits.append(Mixture(likelihood, copies, kinds().base, basis).fit())
        log_support.append(fits[-1].log_evidence + np.log(prior))
        if fits[-1].log_evidence < fits[0].log_evidence:
            break
    return fits, softmax(log_support)


def _draw_strata(chances: Floats, draws: Ints, rng: np.random.Generator) -> Ints:
    """`draws[i]` columns by the chances in row i, evenly spaced so that the draws add little noise."""
    row = np.repeat(np.arange(len(draws)), draws)
    quantile = (np.arange(len(row)) - (np.cumsum(draws) - draws)[row] + rng.uniform(0.01, 0.99, len(row))) / draws[row]
    edges = chances.cumsum(axis=1) + np.arange(len(draws))[:, None]
    return np.searchsorted(edges.ravel(), row + quantile) % chances.shape[1]
