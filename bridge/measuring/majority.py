"""The exact chance that the vote of a random N-subset is right.

Keep each of a cell's M samples with probability N/M. The counts of its answers are then independent binomials, and
given that they add up to N they are those of a random N-subset. A discrete Fourier sum imposes that condition.
An answer with k votes wins outright where every rival has fewer, and gets 1/(t+1) where t rivals also have k.
That share is the integral of u^t over [0, 1], so it too factors over the rivals, under Gauss-Legendre quadrature.
Every factor is a probability, so nothing overflows, and a term is left out only where a bound puts it under TOLERANCE.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln, xlog1py, xlogy

from bridge.arrays import Bools, Floats, Ints
from bridge.measuring.cells import Cells
from bridge.measuring.subsets import hits, log_choose

Waves = NDArray[np.complex128]

TOLERANCE = 1e-12
_TINY = 1e-300
_NODES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 1024])
# An m-node rule errs by at most this times the integrand's 2m-th derivative.
_LOG_RULE_ERROR = 4 * gammaln(_NODES + 1) - np.log(2 * _NODES + 1) - 3 * gammaln(2 * _NODES + 1)
_BLOCK = 1 << 15  # Terms multiplied at once, so that they stay in the processor's cache.


@dataclass(frozen=True)
class _Contests:
    """Correct answers from cells of one size, each against the other answers of its cell."""

    total: int
    sizes: Ints  # Every number of samples that some answer has, ascending.
    own: Ints  # Each correct answer's place in `sizes`.
    rivals: sparse.csr_array  # [i, j]: how many rivals of answer i have sizes[j] samples.


def majority(cells: Cells, ns: Ints) -> Floats:
    """The accuracy of each cell's vote at each N; NaN where the cell has fewer than N samples."""
    answers = cells.answers
    sizes, size_of = np.unique(answers.votes, return_inverse=True)
    census = sparse.csr_array((np.ones(len(size_of)), (answers.cell, size_of)), shape=(len(cells), len(sizes)))
    accuracy = np.where(ns <= cells.total[:, None], 0.0, np.nan)
    # Where several spellings are all judged correct, each stands alone, as it would in a vote without the key.
    candidates = np.flatnonzero(answers.credit)
    totals = cells.total[answers.cell[candidates]]
    for total in np.unique(totals):
        own = candidates[totals == total]
        cell = answers.cell[own]
        itself = sparse.csr_array((np.ones(len(own)), (np.arange(len(own)), size_of[own])), (len(own), len(sizes)))
        possible = slice(np.count_nonzero(sizes <= total))
        rivals = (census[cell] - itself)[:, possible]
        first, alike = _alike(size_of[own], rivals)
        contests = _Contests(int(total), sizes[possible], size_of[own][first], rivals[first])
        for column in np.flatnonzero(ns <= total):
            np.add.at(accuracy[:, column], cell, answers.credit[own] * _wins(contests, int(ns[column]))[alike])
    return np.where(accuracy < TOLERANCE, 0, accuracy).clip(max=1)


def _alike(own: Ints, rivals: sparse.csr_array) -> tuple[Ints, Ints]:
    """One contest of each kind, and every contest's kind, by a 64-bit hash. With few samples a cell, most repeat."""
    salt = np.random.default_rng(0).integers(2**64, size=rivals.shape[1] + 1, dtype=np.uint64) | np.uint64(1)
    hashes = rivals.astype(np.uint64) @ salt[1:] + own.astype(np.uint64) * salt[0]
    _, first, kind = np.unique(hashes, return_index=True, return_inverse=True)
    return first, kind


def _wins(contests: _Contests, n: int) -> Floats:
    """Each correct answer's expected credit: the chance that it is drawn, less what it loses at each count k."""
    total, sizes, own, rivals = contests.total, contests.sizes, contests.own, contests.rivals
    thinned = _Thinned(sizes, total, n)
    wins = hits(sizes[own], np.asarray(total), n)
    for k in range(1, min(n // 2, sizes[own].max()) + 1):  # With more than n/2 votes, an answer cannot lose.
        thinned.advance()
        stake = thinned.at_k[own]
        threat = rivals @ thinned.reaches
        if threat.max() < thinned.negligible:
            break
        threatened = stake * threat > thinned.negligible
        if not threatened.any():
            continue
        exactly_k = np.exp(log_choose(sizes, k) + log_choose(total - sizes, n - k) - log_choose(total, n))
        unbeaten = np.exp(rivals @ np.log(thinned.fewer + thinned.at_k + _TINY))
        contested = threatened & (stake * unbeaten > thinned.negligible)
        wins -= threatened * exactly_k[own]
        if contested.any():
            wins[contested] += thinned.credit(own[contested], rivals[np.flatnonzero(contested)])
    return wins


class _Thinned:
    """The binomial counts of answers of every size, stepped through k = 1, 2, ..."""

    def __init__(self, sizes: Ints, total: int, n: int) -> None:
        self.sizes, self.total, self.n, self.k = sizes, total, n, 0
        self.keep = n / total
        sums = _binomial(total, np.arange(total + 1), self.keep)
        self.negligible = TOLERANCE * sums[n]
        self.angles, spacing = _angles(sums > self.negligible, n)
        self.weights = spacing / sums[n]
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

    def credit(self, own: Ints, rivals: sparse.csr_array) -> Floats:
        """The expected credit that each answer earns with exactly k votes."""
        # Rivals too small to reach k only take up room, like the samples that gave no answer.
        close = np.unique(rivals.indices[self.reaches[rivals.indices] > self.negligible / self.total])
        rivals, stake = rivals[:, close], self.at_k[own]
        rooms, room_of = np.unique(self.total - self.sizes[own] - rivals @ self.sizes[close], return_inverse=True)
        one_sample = 1 - self.keep + self.keep * self._wave(1)
        rest = np.exp(np.outer(rooms, np.log(one_sample))) * self._wave(self.k - self.n) * self.weights

        credit = np.empty(len(own))
        nodes = _nodes_needed(rivals, self.at_k[close], stake / self.negligible, most_ties=self.n // self.k - 1)
        for count in np.unique(nodes):
            rows = np.flatnonzero(nodes == count)
            u, weights = _rule(count)
            factors = self.fewer_wave[close, None] + self.at_k[close, None, None] * np.outer(u, self._wave(self.k))
            credit[rows] = _sum_products(rest[:, None] * weights[:, None], room_of[rows], factors, rivals[rows])
        return stake * credit

    def _wave(self, count: int) -> Waves:
        return np.exp(1j * count * self.angles)


def _sum_products(leads: Waves, lead_of: Ints, factors: Waves, powers: sparse.csr_array) -> Floats:
    """For each row i, the sum of the entries of leads[lead_of[i]] * prod_j factors[j] ** powers[i, j]."""
    kinds, kind_of = np.unique(powers.data.astype(np.int64) * len(factors) + powers.indices, return_inverse=True)
    power, factor = np.divmod(kinds, len(factors))
    table = factors[factor]
    table[power > 1] **= power[power > 1, None, None]
    length = np.diff(powers.indptr)
    sums = np.empty(len(length))
    for rows in np.array_split(np.argsort(-length), len(length) * leads[0].size // _BLOCK + 1):
        product, start = leads[lead_of[rows]], powers.indptr[rows]
        for place in range(length[rows].max(initial=0)):
            active = np.count_nonzero(length[rows] > place)
            product[:active] *= table[kind_of[start[:active] + place]]
        sums[rows] = product.sum(axis=(1, 2)).real
    return sums


def _binomial(trials: Ints | int, successes: Ints | int, chance: float) -> Floats:
    failures = np.maximum(np.subtract(trials, successes), 0)
    return np.exp(log_choose(trials, successes) + xlogy(successes, chance) + xlog1py(failures, -chance))


def _tail_bound(trials: Ints, k: int, chance: float, at_k: Floats) -> Floats:
    """At least P(X >= k): past the mode, a binomial's terms fall faster than a geometric series."""
    ratio = np.maximum(trials - k, 0) * chance / ((k + 1) * max(1 - chance, TOLERANCE))
    return np.where(ratio < 1, np.minimum(at_k / np.maximum(1 - ratio, _TINY), 1), 1)


def _angles(possible: Bools, n: int) -> tuple[Floats, Floats]:
    """The angles and weights of a Fourier sum that tells n from every other possible total."""
    half = (np.abs(np.flatnonzero(possible) - n).max() + 1) // 2
    period = 2 * half + 1
    # The terms come in conjugate pairs, so half of the circle is enough.
    return 2 * np.pi * np.arange(half + 1) / period, np.r_[1, np.full(half, 2)] / period


def _nodes_needed(rivals: sparse.csr_array, at_k: Floats, stake: Floats, most_ties: int) -> Ints:
    """The smallest quadrature that is exact for the possible ties, or errs negligibly for the expected ones."""
    possible = np.minimum(rivals @ (at_k > 0), most_ties)
    log_error = _LOG_RULE_ERROR + 2 * _NODES * np.log(rivals @ at_k + _TINY)[:, None]
    enough = (possible[:, None] < 2 * _NODES) | (log_error + np.log(stake)[:, None] < 0)
    enough[:, -1] = True
    return _NODES[enough.argmax(axis=1)]


@cache
def _rule(count: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2
