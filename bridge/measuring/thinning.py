"""What an answer loses to its rivals in the vote of a random N-subset, exactly.

Keep each of a cell's M samples with a probability near N/M. The counts of its answers are then independent binomials,
and given that they add up to N they are those of a random N-subset. A discrete Fourier sum imposes that condition.
N enters only that sum, so values of N that lie close together share all the other work.
An answer with k votes wins outright where every rival has fewer, and gets 1/(t+1) where t rivals also have k.
That share is the integral of u^t over [0, 1], so it too factors over the rivals, under Gauss-Legendre quadrature.
Every factor is a probability, so nothing overflows, and a term is left out only where a bound puts it under TOLERANCE.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln, xlog1py, xlogy

from bridge.arrays import Bools, Floats, Ints
from bridge.measuring.contests import Contests, Rivals
from bridge.measuring.subsets import log_choose

Waves = NDArray[np.complex128]

TOLERANCE = 1e-12
_SPAN = 6  # Standard deviations of the kept count that one keeping probability serves. More would cost precision.
_TINY = 1e-300
_NODES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 1024])
# An m-node rule errs by at most this times the integrand's 2m-th derivative.
_LOG_RULE_ERROR = 4 * gammaln(_NODES + 1) - np.log(2 * _NODES + 1) - 3 * gammaln(2 * _NODES + 1)
_BLOCK = 1 << 15  # Terms multiplied at once, so that they stay in the processor's cache.


def neighbours(ns: Ints, total: int) -> Iterator[Ints]:
    """Runs of the ascending `ns`, from the largest down, that one keeping probability makes likely enough."""
    deviations = 2 * np.sqrt(total) * np.arcsin(np.sqrt(ns / total))
    end = len(ns)
    while end:
        start = int(np.searchsorted(deviations, deviations[end - 1] - _SPAN))
        yield ns[start:end]
        end = start


def losses(contests: Contests, ns: Ints) -> Floats:
    """(contest, N): the credit that each answer is expected to lose, over every count k that it may have."""
    total, sizes, own, rivals = contests.total, contests.sizes, contests.own, contests.rivals
    thinned, entries, found = _Thinned(sizes, total, ns), Rivals.of(contests), np.zeros((len(own), len(ns)))
    subsets = log_choose(total, ns)
    for k in range(1, min(ns[-1] // 2, sizes[own].max()) + 1):  # With more than n/2 votes, an answer cannot lose.
        thinned.advance()
        stake = thinned.at_k[own]
        threat = rivals @ thinned.reaches
        if threat.max() < thinned.negligible:
            break
        if not (threatened := stake * threat > thinned.negligible).any():
            continue
        place, size = np.unique(own[threatened], return_inverse=True)
        ways = log_choose(sizes[place, None], k) + log_choose(total - sizes[place, None], ns - k)
        lost = np.exp(ways - subsets)[size]
        unbeaten = np.exp(rivals @ np.log(thinned.fewer + thinned.at_k + _TINY))
        if (contested := threatened & (stake * unbeaten > thinned.negligible)).any():
            # Rivals too small to reach k only take up room, like the samples that gave no answer.
            close = entries.only(contested, thinned.reaches > thinned.negligible / total)
            lost[contested[threatened]] -= thinned.credit(own[contested], close)
        found[threatened] += lost * (2 * k <= ns)
    return found


class _Thinned:
    """The binomial counts of answers of every size, stepped through k = 1, 2, ..."""

    def __init__(self, sizes: Ints, total: int, ns: Ints) -> None:
        self.sizes, self.total, self.ns, self.k = sizes, total, ns, 0
        self.keep = float(np.sin(np.arcsin(np.sqrt(ns[[0, -1]] / total)).mean()) ** 2)
        sums = _binomial(total, np.arange(total + 1), self.keep)
        self.negligible = TOLERANCE * sums[ns].min()
        self.angles, spacing = _angles(sums > self.negligible, ns)
        self.weights = spacing[:, None] / sums[ns] * np.exp(-1j * np.outer(self.angles, ns))  # (angle, N)
        self.log_sample = np.log(1 - self.keep + self.keep * self._wave(1))  # Of the wave of one sample.
        self.at_k = _binomial(sizes, 0, self.keep)  # P(X = k)
        self.reaches = np.ones(len(sizes))  # At least P(X >= k)
        self.fewer = np.zeros(len(sizes))  # P(X < k)
        self.fewer_wave = np.zeros((len(sizes), len(self.angles)), complex)  # E[exp(i angle X); X < k]

    def advance(self) -> None:
        likely = self.at_k > self.negligible / self.total
        self.fewer += self.at_k
        self.fewer_wave[likely] += self.at_k[likely, None] * self._wave(self.k)
        self.k += 1
        self.at_k = _binomial(self.sizes, self.k, self.keep)
        self.reaches = _tail_bound(self.sizes, self.k, self.keep, self.at_k)

    def credit(self, own: Ints, rivals: Rivals) -> Floats:
        """(contest, N): the expected credit that each answer earns with exactly k votes."""
        stake, room = self.at_k[own], self.total - self.sizes[own] - rivals.sum(self.sizes, len(own))
        rooms, room_of = np.unique(room, return_inverse=True)
        # The samples that only take up room damp the wide angles.
        used = slice(np.count_nonzero(rooms[0] * self.log_sample.real > np.log(self.negligible)))
        wave = self._wave(self.k)[used]
        rest = np.exp(rooms[:, None] * self.log_sample[used]) * wave

        possible = np.minimum(rivals.sum(self.at_k > 0, len(own)), self.ns[-1] // self.k - 1)
        nodes = _nodes_needed(possible, rivals.sum(self.at_k, len(own)), stake / self.negligible)
        waves = np.empty((len(own), len(wave)), complex)
        for count in np.flatnonzero(np.bincount(nodes)):
            (u, weights), rows = _rule(count), nodes == count
            contest, size, times = rivals.only(rows)
            kind, kinds = pd.factorize(times.astype(np.int64) * len(self.sizes) + size)
            power, size = np.divmod(kinds, len(self.sizes))
            factors = self.fewer_wave[size, None, used] + self.at_k[size, None, None] * (u[:, None] * wave)
            factors[power > 1] **= power[power > 1, None, None]
            waves[rows] = _sum_products(rest[:, None] * weights[:, None], room_of[rows], factors, kind, contest)
        return stake[:, None] * (waves @ self.weights[used]).real

    def _wave(self, count: int) -> Waves:
        return np.exp(1j * count * self.angles)


def _sum_products(leads: Waves, lead_of: Ints, factors: Waves, factor_of: Ints, row_of: Ints) -> Waves:
    """For each row, its lead times every factor listed for it, summed over the nodes. `row_of` ascends."""
    length = np.bincount(row_of, minlength=len(lead_of))
    starts = np.cumsum(length) - length
    sums = np.empty((len(length), leads.shape[-1]), complex)
    for rows in np.array_split(np.argsort(-length), len(length) * leads[0].size // _BLOCK + 1):
        product, start, lengths = leads[lead_of[rows]], starts[rows], length[rows]
        for place, active in enumerate(np.searchsorted(-lengths, -np.arange(lengths.max(initial=0))).tolist()):
            product[:active] *= factors[factor_of[start[:active] + place]]
        sums[rows] = product.sum(axis=1)
    return sums


def _binomial(trials: Ints | int, successes: Ints | int, chance: float) -> Floats:
    failures = np.maximum(np.subtract(trials, successes), 0)
    return np.exp(log_choose(trials, successes) + xlogy(successes, chance) + xlog1py(failures, -chance))


def _tail_bound(trials: Ints, k: int, chance: float, at_k: Floats) -> Floats:
    """At least P(X >= k): past the mode, a binomial's terms fall faster than a geometric series."""
    ratio = np.maximum(trials - k, 0) * chance / ((k + 1) * max(1 - chance, TOLERANCE))
    return np.where(ratio < 1, np.minimum(at_k / np.maximum(1 - ratio, _TINY), 1), 1)


def _angles(possible: Bools, ns: Ints) -> tuple[Floats, Floats]:
    """The angles and weights of a Fourier sum that tells each N from every other possible total."""
    half = (np.abs(np.flatnonzero(possible)[[0, -1], None] - ns).max() + 1) // 2
    period = 2 * half + 1
    # The terms come in conjugate pairs, so half of the circle is enough.
    return 2 * np.pi * np.arange(half + 1) / period, np.r_[1, np.full(half, 2)] / period


def _nodes_needed(possible: Floats, expected: Floats, stake: Floats) -> Ints:
    """The smallest quadrature that is exact for the possible ties, or errs negligibly for the expected ones."""
    log_error = _LOG_RULE_ERROR + 2 * _NODES * np.log(expected + _TINY)[:, None]
    enough = (possible[:, None] < 2 * _NODES) | (log_error + np.log(stake)[:, None] < 0)
    enough[:, -1] = True
    return _NODES[enough.argmax(axis=1)]


@cache
def _rule(count: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2
