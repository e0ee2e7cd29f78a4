"""pass@N beyond the samples taken: how many of the unsolved problems are rare successes, and how many are hopeless.

The log-odds of success are close to normal over problems, as in item response theory, with a free curvature on each
side of even odds and a small smooth deviation. Beside that, some share of the problems can never be solved.
"""

from functools import cache

import numpy as np
from scipy.special import log_expit, softmax

from bridge.arrays import Bools, Floats, Ints
from bridge.forecasting.contract import Outlook
from bridge.forecasting.mixture import Mixture, recall, smooth_basis
from bridge.measuring.cells import Cells

LOG_ODDS = np.linspace(-16, 10, 105)
# The share that is never solved, with its prior weight: wrong gold answers alone are a per cent or two of most sets.
HOPELESS = {0.0: 0.2, 0.01: 0.25, 0.025: 0.25, 0.06: 0.18, 0.15: 0.09, 0.3: 0.03, 0.5: 0.01, 0.75: 0.005, 0.97: 0.005}
HARD_CURVATURE, DEVIATION = 0.025, 0.4  # The prior standard deviations that shape the tail of rare successes.
DRAWN_PAIRS = 200


def pass_outlook(cells: Cells, step: int, ns: Floats) -> Outlook:
    """Each problem's pass@N, counting its own samples among the N."""
    seen = np.c_[cells.right, cells.total][cells.at(step)]
    patterns, pattern_of, copies = np.unique(seen, axis=0, return_inverse=True, return_counts=True)
    right, total = patterns.T
    log_likelihood = np.outer(right, log_expit(LOG_ODDS)) + np.outer(total - right, log_expit(-LOG_ODDS))
    likelihood = np.exp(log_likelihood - (right > 0)[:, None] * log_likelihood.max(axis=1, keepdims=True))
    key = np.c_[patterns, copies].tobytes()
    shares, weights = recall(cells, "populations", key, lambda: _draw_populations(likelihood, right == 0, copies))

    # The last kind is the hopeless one.
    likelihood = np.c_[likelihood, right == 0]
    # No data tells it from a chance so small that ten such pilots would not show one success.
    findable = LOG_ODDS + np.log(10 * copies @ total) > 0
    log_miss = np.r_[log_expit(-LOG_ODDS) * findable, 0]
    fit = shares @ likelihood.T + 1e-300
    posterior = likelihood * ((weights[:, None] / fit).T @ shares)
    passes = -np.expm1(np.outer(log_miss, ns))
    expected = shares * ((copies / fit) @ likelihood) @ passes / copies.sum()
    between = weights @ (expected - weights @ expected) ** 2
    within = copies @ (posterior @ passes**2 - (posterior @ passes) ** 2) / copies.sum() ** 2

    values = np.ones((len(patterns), len(ns)))
    for unsolved in np.flatnonzero(right == 0):
        values[unsolved] = posterior[unsolved] @ -np.expm1(np.outer(log_miss, np.maximum(ns - total[unsolved], 0)))
    return Outlook(values[pattern_of], between + np.maximum(within, 0))


def _draw_populations(likelihood: Floats, unsolved: Bools, copies: Ints) -> tuple[Floats, Floats]:
    """Weighted draws of the share of each kind, over every share of hopeless problems."""
    rng = np.random.default_rng(0)
    shares, weights, log_evidence = [], [], []
    for hopeless, prior in HOPELESS.items():
        blended = (1 - hopeless) * likelihood + hopeless * unsolved[:, None]
        fit = Mixture(blended, copies, np.zeros(len(LOG_ODDS)), _basis()).fit()
        solvable, weight = fit.draw_shares(DRAWN_PAIRS, rng)
        shares.append(np.c_[(1 - hopeless) * solvable, np.full(len(weight), hopeless)])
        weights.append(weight)
        log_evidence.append(fit.log_evidence + np.log(prior))
    return np.concatenate(shares), (softmax(log_evidence)[:, None] * weights).ravel()


@cache
def _basis() -> Floats:
    hard, easy = np.minimum(LOG_ODDS, 0), np.maximum(LOG_ODDS, 0)
    smooth = smooth_basis(LOG_ODDS, reach=3)
    return np.column_stack([0.7 * LOG_ODDS, HARD_CURVATURE * hard**2, 0.05 * easy**2, DEVIATION * smooth])
