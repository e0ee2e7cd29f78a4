"""Correct answers against their rivals. A vote depends on the answers' sizes alone, so that is all they keep."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bridge.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Contests:
    """Correct answers from cells of one size, each against the other answers of its cell."""

    total: int
    sizes: Ints  # Every number of samples that some answer has, ascending.
    own: Ints  # Each correct answer's place in `sizes`.
    rivals: sparse.csr_array  # [i, j]: how many rivals of answer i have sizes[j] samples.

    def only(self, rows: Ints) -> Contests:
        rivals = self.rivals[rows]
        used = np.bincount(np.r_[rivals.indices, self.own[rows]], minlength=len(self.sizes)) > 0
        place = np.cumsum(used) - 1
        rivals = sparse.csr_array((rivals.data, place[rivals.indices], rivals.indptr), (len(rows), used.sum()))
        return Contests(self.total, self.sizes[used], place[self.own[rows]], rivals)

    def hashes(self) -> NDArray[np.uint64]:
        """64 bits that tell contests apart, whichever cells they come from."""
        salt = np.random.default_rng(0).integers(2**64, size=(self.total + 1, 2), dtype=np.uint64)[self.sizes]
        return np.asarray(self.rivals.astype(np.uint64) @ salt[:, 0] + salt[self.own, 1])


class Rivals(NamedTuple):
    """The entries of `Contests.rivals`, in order. Slicing these is far quicker than slicing the matrix."""

    contest: Ints
    size: Ints
    times: Floats

    @classmethod
    def of(cls, contests: Contests) -> Rivals:
        matrix = contests.rivals.tocoo()
        return cls(matrix.row.astype(np.int64), matrix.col.astype(np.int64), matrix.data)

    def only(self, contests: Bools, sizes: Bools | None = None) -> Rivals:
        """The rivals of some contests, which are numbered afresh."""
        kept = np.flatnonzero(contests[self.contest] if sizes is None else contests[self.contest] & sizes[self.size])
        return Rivals((np.cumsum(contests) - 1)[self.contest[kept]], self.size[kept], self.times[kept])

    def sum(self, by_size: Floats | Ints | Bools, contests: int) -> Floats:
        return np.asarray(np.bincount(self.contest, self.times * by_size[self.size], contests), float)
