"""Empirical Bayes over kinds of problem, after Efron's g-modelling (Biometrika 2016).

Each problem is one of a fixed list of kinds. The log-shares of the kinds are `base + basis @ theta`, with a standard
normal prior on theta: a few problems leave the shares near the base, and many move them wherever the basis allows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bridge.arrays import Floats, Ints
from bridge.measuring.cells import Cells, Done

KEPT_FITS = 32  # Each takes megabytes.
NEGLIGIBLE = 1e-100  # A floor for chances: far smaller numbers make the processor crawl.


@dataclass(frozen=True)
class Mixture:
    likelihood: Floats  # (pattern, kind): the chance of what was seen, up to a factor for each pattern.
    copies: Ints  # How many problems show each pattern.
    base: Floats
    basis: Floats

    def shares(self, theta: Floats) -> Floats:
        return softmax(self.base + theta @ self.basis.T, axis=-1) + NEGLIGIBLE

    def log_density(self, theta: Floats) -> Floats:
        fit = np.log(self.shares(theta) @ self.likelihood.T) @ self.copies
        return fit - (theta**2).sum(axis=-1) / 2

    def fit(self) -> Fit:
        """Newton's method, and Laplace's approximation at the mode."""
        theta = np.zeros(self.basis.shape[1])
        for _ in range(100):
            shares = self.shares(theta)
            chances, centred = self.likelihood @ shares, self.basis - shares @ self.basis
            scores = self.likelihood @ (shares[:, None] * centred) / chances[:, None]
            unexplained = shares * (self.copies.sum() - (self.copies / chances) @ self.likelihood)
            curvature, axes = np.linalg.eigh((scores.T * self.copies) @ scores + (centred.T * unexplained) @ centred)
            curvature = np.maximum(curvature, 0) + 1  # A mixture's likelihood is not concave everywhere.
            gradient = self.copies @ scores - theta
            step = axes @ (gradient @ axes / curvature)
            if gradient @ step < 0.05:
                break
            trials = theta + np.outer(0.5 ** np.arange(12), step)
            theta = trials[self.log_density(trials).argmax()]
        log_evidence = float(self.log_density(theta) - np.log(curvature).sum() / 2)
        return Fit(self, theta, axes / np.sqrt(curvature), log_evidence)


@dataclass(frozen=True)
class Fit:
    mixture: Mixture
    mode: Floats
    spread: Floats  # Its product with its transpose is theta's covariance.
    log_evidence: float

    def draw_shares(self, pairs: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Shares of the kinds from the posterior, with importance weights, truncated as in Ionides (2008)."""
        normal = rng.standard_normal((pairs, len(self.mode)))
        normal = np.r_[normal, -normal]
        theta = self.mode + normal @ self.spread.T
        weights = softmax(self.mixture.log_density(theta) + (normal**2).sum(axis=1) / 2)
        weights = np.minimum(weights, len(weights) ** -0.5)
        return self.mixture.shares(theta), weights / weights.sum()


def recall(cells: Cells, kind: str, key: bytes, fit: Callable[[], Done]) -> Done:
    """The fit to the counts that `key` stands for, which an earlier question about this run may have made."""
    kept = cells.memo[kind]
    found = kept.get(key) or fit()
    if len(kept) < KEPT_FITS:
        kept[key] = found
    return found


def smooth_basis(positions: Floats, reach: float) -> Floats:
    """The leading directions of a smooth random function of unit size, at these positions."""
    variances, axes = np.linalg.eigh(np.exp(-(((positions[:, None] - positions) / reach) ** 2) / 2))
    kept = variances > 0.02 * variances.max()
    return axes[:, kept] * np.sqrt(variances[kept])
