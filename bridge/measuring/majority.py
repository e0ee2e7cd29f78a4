"""The exact chance that the vote of a random N-subset is right.

Keep each of a cell's M samples with probability N/M. The counts of its answers are then independent binomials, and
given that they add up to N they are those of a random N-subset. A discrete Fourier sum imposes that condition.
An answer with k votes wins outright where every rival has fewer, and gets 1/(t+1) where t rivals also have k.
That share is the integral of u^t over [0, 1], so it too factors over the rivals, under Gauss-Legendre quadrature.
N enters only the last sum, so values of N that lie close together share one keeping probability, and the products.
Every factor is a probability, so nothing overflows, and a term is left out only where a bound puts it under TOLERANCE.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln, xlog1py, xlogy

from bridge.arrays import Bools, Floats, Ints
from bridge.measuring.cells import Cells
from bridge.measuring.subsets import hits, log_choose
from bridge.measuring.threads import one_thread

Waves = NDArray[np.complex128]

TOLERANCE = 1e-12
_SPAN = 6  # Standard deviations of the kept count that one keeping probability serves. More would cost precision.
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

    def only(self, rows: Ints) -> _Contests:
        rivals = self.rivals[rows]
        used = np.bincount(np.r_[rivals.indices, self.own[rows]], minlength=len(self.sizes)) > 0
        place = np.cumsum(used) - 1
        rivals = sparse.csr_array((rivals.data, place[rivals.indices], rivals.indptr), (len(rows), used.sum()))
        return _Contests(self.total, self.sizes[used], place[self.own[rows]], rivals)

    def hashes(self) -> NDArray[np.uint64]:
        """64 bits that tell contests apart, whichever cells they come from."""
        salt = np.random.default_rng(0).integers(2**64, size=(self.total + 1, 2), dtype=np.uint64)[self.sizes]
        return np.asarray(self.rivals.astype(np.uint64) @ salt[:, 0] + salt[self.own, 1])


def majority(cells: Cells, ns: Ints) -> Floats:
    """The accuracy of each cell's vote at each N; NaN where the cell has fewer than N samples."""
    answers = cells.answers
    size_of, sizes = pd.factorize(answers.votes, sort=True)
    census = sparse.csr_array((np.ones(len(size_of)), (answers.cell, size_of)), shape=(len(cells), len(sizes)))
    ns, column_of = np.unique(ns, return_inverse=True)
    accuracy = np.where(ns < cells.total[:, None], 0.0, np.nan)
    # Where several spellings are all judged correct, each stands alone, as it would in a vote without the key.
    candidates = np.flatnonzero(answers.credit)
    totals = cells.total[answers.cell[candidates]]
    for total in np.unique(totals[totals > ns.min(initial=totals.max(initial=0))]):
        own = candidates[totals == total]
        cell = answers.cell[own]
        itself = sparse.csr_array((np.ones(len(own)), (np.arange(len(own)), size_of[own])), (len(own), len(sizes)))
        possible = slice(np.count_nonzero(sizes <= total))
        contests = _Contests(int(total), sizes[possible], size_of[own], (census[cell] - itself)[:, possible])
        with one_thread():
            wins = _recalled(contests, ns[ns < total], cells.memo["votes"])
        np.add.at(accuracy[:, : wins.shape[1]], cell, answers.credit[own, None] * wins)
    accuracy = np.where(ns == cells.total[:, None], cells.plurality[:, None], accuracy)
    return np.where(accuracy < TOLERANCE, 0, accuracy).clip(max=1)[:, column_of]


def _recalled(contests: _Contests, ns: Ints, known: dict[Hashable, pd.Series]) -> Floats:
    """`_wins`, worked out once for each kind of contest. With few samples a cell, most are of a few kinds."""
    hashes, first, kind = np.unique(contests.hashes(), return_index=True, return_inverse=True)
    columns = []
    for near in _neighbours(ns, contests.total):
        earlier = [known.get((contests.total, n), pd.Series(index=hashes[:0], dtype=float)) for n in near]
        wins = np.column_stack([one.reindex(hashes) for one in earlier])
        if len(new := np.flatnonzero(np.isnan(wins).any(axis=1))):
            wins[new] = _wins(contests.only(first[new]), near)
            for n, one, column in zip(near, earlier, wins.T, strict=True):
                known[contests.total, n] = pd.concat([one[~one.index.isin(hashes)], pd.Series(column, hashes)])
        columns.append(wins)
    return np.hstack(columns[::-1])[kind]


def _neighbours(ns: Ints, total: int) -> Iterator[Ints]:
    """Runs of the ascending `ns`, from the largest down, that one keeping probability makes likely enough."""
    deviations = 2 * np.sqrt(total) * np.arcsin(np.sqrt(ns / total))
    end = len(ns)
    while end:
        start = int(np.searchsorted(deviations, deviations[end - 1] - _SPAN))
        yield ns[start:end]
        end = start


def _wins(contests: _Contests, ns: Ints) -> Floats:
    """(contest, N): each correct answer's expected credit, with those that cannot lose or cannot win settled first."""
    wins = hits(contests.sizes[:, None], np.asarray(contests.total), ns)[contests.own]
    # Chernoff's bound on the smaller of two answers drawing level, which also holds without replacement.
    roots, rivals = np.sqrt(contests.sizes / contests.total), contests.rivals
    row = np.repeat(np.arange(len(wins)), np.diff(rivals.indptr))
    lead = roots[contests.own[row]] - roots[rivals.indices]
    upset = (1 - lead**2) ** ns[0]
    lost = np.bincount(row, (lead < 0) & (upset < TOLERANCE), len(wins)) > 0
    safe = np.bincount(row, rivals.data * np.where(lead > 0, upset, 1), len(wins)) < TOLERANCE
    wins[lost] = 0
    if len(close := np.flatnonzero(~lost & ~safe)):
        wins[close] -= _losses(contests.only(close), ns)
    return wins


def _losses(contests: _Contests, ns: Ints) -> Floats:
    """The credit that each answer is expected to lose to its rivals, over every count k that it may have."""
    total, sizes, own, rivals = contests.total, contests.sizes, contests.own, contests.rivals
    thinned, losses = _Thinned(sizes, total, ns), np.zeros((len(own), len(ns)))
    subsets = log_choose(total, ns)
    for k in range(1, min(ns[-1] // 2, sizes[own].max()) + 1):  # With more than n/2 votes, an answer cannot lose.
        thinned.advance()
        stake = thinned.at_k[own]
        threat = rivals @ thinned.reaches
        if threat.max() < thinned.negligible:
            break
        threatened = np.flatnonzero(stake * threat > thinned.negligible)
        if not len(threatened):
            continue
        lost = np.exp(log_choose(sizes[:, None], k) + log_choose(total - sizes[:, None], ns - k) - subsets)
        lost = lost[own[threatened]]
        unbeaten = np.exp(rivals @ np.log(thinned.fewer + thinned.at_k + _TINY))
        if (contested := (stake * unbeaten)[threatened] > thinned.negligible).any():
            lost[contested] -= thinned.credit(own[threatened[contested]], rivals[threatened[contested]])
        losses[threatened] += lost * (2 * k <= ns)
    return losses


class _Thinned:
    """The binomial counts of answers of every size, stepped through k = 1, 2, ..."""

    def __init__(self, sizes: Ints, total: int, ns: Ints) -> None:
        self.sizes, self.total, self.ns, self.k = sizes, total, ns, 0
        self.keep = float(np.sin(np.arcsin(np.sqrt(ns[[0, -1]] / total)).mean()) ** 2)
        sums = _binomial(total, np.arange(total + 1), self.keep)
        self.negligible = TOLERANCE * sums[ns].min()
        self.angles, spacing = _angles(sums > self.negligible, ns)
        self.weights = spacing[:, None] / sums[ns] * np.exp(-1j * np.outer(self.angles, ns))  # (angle, N)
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
        """(contest, N): the expected credit that each answer earns with exactly k votes."""
        # Rivals too small to reach k only take up room, like the samples that gave no answer.
        close = np.flatnonzero(
            np.bincount(rivals.indices, minlength=len(self.sizes)) * (self.reaches > self.negligible / self.total)
        )
        rivals, stake = rivals[:, close], self.at_k[own]
        rooms, room_of = np.unique(self.total - self.sizes[own] - rivals @ self.sizes[close], return_inverse=True)
        wave = self._wave(self.k)
        rest = np.exp(np.outer(rooms, np.log(1 - self.keep + self.keep * self._wave(1)))) * wave

        waves = np.empty((len(own), len(self.angles)), complex)
        nodes = _nodes_needed(rivals, self.at_k[close], stake / self.negligible, most_ties=self.ns[-1] // self.k - 1)
        for count in np.flatnonzero(np.bincount(nodes)):
            rows = np.flatnonzero(nodes == count)
            u, weights = _rule(count)
            factors = self.fewer_wave[close, None] + self.at_k[close, None, None] * np.outer(u, wave)
            waves[rows] = _sum_products(rest[:, None] * weights[:, None], room_of[rows], factors, rivals[rows])
        return stake[:, None] * (waves @ self.weights).real

    def _wave(self, count: int) -> Waves:
        return np.exp(1j * count * self.angles)


def _sum_products(leads: Waves, lead_of: Ints, factors: Waves, powers: sparse.csr_array) -> Waves:
    """For each row i, the sum of the rows of leads[lead_of[i]] * prod_j factors[j] ** powers[i, j]."""
    kinds, kind_of = np.unique(powers.data.astype(np.int64) * len(factors) + powers.indices, return_inverse=True)
    power, factor = np.divmod(kinds, len(factors))
    table = factors[factor]
    table[power > 1] **= power[power > 1, None, None]
    length = np.diff(powers.indptr)
    sums = np.empty((len(length), leads.shape[-1]), complex)
    for rows in np.array_split(np.argsort(-length), len(length) * leads[0].size // _BLOCK + 1):
        product, start = leads[lead_of[rows]], powers.indptr[rows]
        for place in range(length[rows].max(initial=0)):
            active = np.count_nonzero(length[rows] > place)
            product[:active] *= table[kind_of[start[:active] + place]]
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
