"""The kinds of problem that a vote can face, and what is believed of them before any sample is seen.

A kind has a narrow Beta law for the right answer's share, and a Pitman-Yor law for how the rest splits among wrong
answers. Both are conjugate, so a problem's posterior is exact however many samples or answers it has.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logit

from bridge.arrays import Floats
from bridge.forecasting.mixture import closeness, leading_basis

LOG_ODDS = np.r_[-7, -4.5, np.linspace(-3, 3, 9), 4.5, 7]
# The chance that two wrong answers agree: from one stubborn mistake to answers that hardly ever repeat.
AGREEMENT = np.array([0.97, 0.85, 0.65, 0.45, 0.25, 0.12, 0.05, 0.015])
FEW_OPTIONS, OPEN, LONG_TAIL = range(3)
# How rough the shares of the kinds may be, with its prior weight. Real sets are smooth; a simulator's need not be.
ROUGHNESS = {0.0: 0.85, 3.0: 0.13, 12.0: 0.02}


@dataclass(frozen=True)
class Kinds:
    """Kind `i * len(strength) + j` has the i-th Beta law and the j-th Pitman-Yor law."""

    right: Floats
    wrong: Floats
    strength: Floats
    discount: Floats
    base: Floats
    bases: tuple[Floats, ...]  # One for each roughness.


@cache
def kinds() -> Kinds:
    sharpness = np.where(np.abs(LOG_ODDS) > 3, 1.5, 6)  # Each Beta law reaches its neighbours on the grid.
    agreement, family = np.tile(AGREEMENT, 3), np.repeat([FEW_OPTIONS, OPEN, LONG_TAIL], len(AGREEMENT))
    # A negative discount allows a finite number of options, as multiple choice does.
    options = np.maximum(np.ceil(1.3 / agreement), np.where(agreement > 0.7, 2, 3))
    discount = np.choose(family, [(agreement - 1) / (options * agreement - 1), 0, 0.5])
    strength = np.where(family == FEW_OPTIONS, -options * discount, (1 - discount) / agreement - 1)

    ease = np.repeat(LOG_ODDS.clip(-5, 5), len(family))
    accord, family = np.tile(logit(agreement), len(LOG_ODDS)), np.tile(family, len(LOG_ODDS))
    # Rounded from fits to whole recorded pools: many problems are always or never solved, and mistakes have long tails.
    base = 0.7 * (np.abs(ease) > 3) + 1.5 * (np.abs(ease) == 5) - 0.04 * ease**2
    base += 0.05 * ease * accord - 0.3 * accord**2 + (family == LONG_TAIL)

    trends = np.column_stack([0.2 * ease, 0.05 * ease**2, 0.35 * accord, 0.07 * accord**2, ease == 5, ease == -5])
    by_ease, by_accord, by_family = closeness(ease, 2.5), closeness(accord, 2), family[:, None] == family
    smooth = trends @ trends.T + 0.16 * by_ease + by_accord + 0.09 * by_ease * by_accord + 2.25 * by_family
    bumps = closeness(ease, 1.2) * (1 + by_accord)
    bases = tuple(leading_basis((1 + rough) * smooth + rough**2 * bumps, share=0.002) for rough in ROUGHNESS)
    return Kinds(
        sharpness * (1 + np.exp(LOG_ODDS)), sharpness * (1 + np.exp(-LOG_ODDS)), strength, discount, base, bases
    )
