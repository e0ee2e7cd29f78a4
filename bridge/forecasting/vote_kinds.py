"""The kinds of problem that a vote can face, and what is believed of them before any sample is seen.

A kind has a narrow Beta law for the right answer's share, and a law for how the rest splits among wrong answers.
Both are conjugate, so a problem's posterior needs no sampler, however many samples or answers it has.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logit

from bridge.arrays import Floats
from bridge.forecasting.mixture import smooth_basis

LOG_ODDS = np.r_[-7, -4.5, np.linspace(-3, 3, 17), 4.5, 7]
# How rough the shares of the kinds may be, with its prior weight. Real sets are smooth; a simulator's need not be.
ROUGHNESS = {0.0: 0.9, 2.0: 0.08, 8.0: 0.02}
# The base log-shares, rounded from fits to whole recorded pools: many problems are always or never solved, wrong
# answers agree about half of the time, and mistakes have long tails.
EXTREME_BONUS, AGREEMENT_CURVATURE, LONG_TAIL_BONUS = 1.5, 0.3, 1.0


@dataclass(frozen=True)
class Splits:
    """Pitman-Yor laws for the wrong answers' shares. Some also have a fixed weight on one tempting mistake."""

    strength: Floats
    discount: Floats
    tempting: Floats
    family: Floats  # (law, family) indicators.

    @property
    def agreement(self) -> Floats:
        """The chance that two wrong answers are the same."""
        total = self.strength + self.tempting
        return np.where(self.tempting > 0, self.tempting**2 / total + 1, 1 - self.discount) / (total + 1)


@dataclass(frozen=True)
class Kinds:
    """Kind `i * len(splits.strength) + j` has the i-th Beta law, of shapes `right` and `wrong`, and the j-th split."""

    right: Floats
    wrong: Floats
    splits: Splits
    base: Floats
    bases: tuple[Floats, ...]  # One for each roughness.


def _splits() -> Splits:
    agreement = np.array([0.97, 0.85, 0.65, 0.45, 0.25, 0.12, 0.05, 0.015])
    # A negative discount allows a finite number of options, as multiple choice does.
    options = np.maximum(np.ceil(1.3 / agreement), np.where(agreement > 0.7, 2, 3))
    uneven = (agreement - 1) / (options * agreement - 1)
    equals, lure = np.array([1, 2, 3, 4, 6, 10, 20, 50]), np.array([0.92, 0.82, 0.72, 0.62, 0.52, 0.42, 0.3])
    families = [
        np.broadcast_arrays(0.5 / agreement - 1, 0.5, 0),  # A long tail of mistakes.
        np.broadcast_arrays(1 / agreement - 1, 0, 0),  # Open answers.
        np.broadcast_arrays(-options * uneven, uneven, 0),  # A few options, some more tempting than others.
        np.broadcast_arrays(30 * equals, -30, 0),  # Options that are all alike.
        np.broadcast_arrays(40 * (1 - lure), 0, 40 * lure),  # One tempting mistake among scattered ones.
    ]
    strength, discount, tempting = np.concatenate(families, axis=1)
    return Splits(strength, discount, tempting, np.eye(len(families)).repeat([len(f[0]) for f in families], axis=0))


@cache
def kinds() -> Kinds:
    splits = _splits()
    eases, accords = LOG_ODDS.clip(-5, 5), logit(splits.agreement.clip(max=0.98))
    row, column = np.divmod(np.arange(len(eases) * len(accords)), len(accords))
    ease, accord, family = eases[row], accords[column], splits.family[column]

    base = np.log(np.gradient(LOG_ODDS).clip(max=1.5))[row] + EXTREME_BONUS * (np.abs(ease) == 5) - 0.04 * ease**2
    base += 0.05 * ease * accord - AGREEMENT_CURVATURE * accord**2 + family @ [LONG_TAIL_BONUS, 0, 0, -1, -1]

    by_ease, by_accord = smooth_basis(eases, reach=2.5), smooth_basis(accords, reach=2)
    trends = [0.2 * ease, 0.05 * ease**2, 0.35 * accord, 0.07 * accord**2, ease == 5, ease == -5, 1.5 * family]
    smooth = np.column_stack([*trends, 0.4 * by_ease[row], by_accord[column], 0.3 * np.kron(by_ease, by_accord)])
    pairings = np.kron(by_ease, np.c_[by_accord, splits.family])
    bumps = np.column_stack([smooth_basis(eases, reach=0.6)[row], np.eye(len(accords))[column], pairings])
    bases = tuple(_compress(np.c_[np.sqrt(1 + rough) * smooth, rough * bumps]) for rough in ROUGHNESS)
    sharpness = np.where(np.abs(LOG_ODDS) > 3, 1.5, 24)  # Each Beta law reaches its neighbours on the grid.
    return Kinds(sharpness * (1 + np.exp(LOG_ODDS)), sharpness * (1 + np.exp(-LOG_ODDS)), splits, base, bases)


def _compress(basis: Floats) -> Floats:
    """The same prior in fewer columns: without the directions that hardly move the shares."""
    centred = basis - basis.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return centred @ axes[:, variances > 0.002 * variances.max()]
