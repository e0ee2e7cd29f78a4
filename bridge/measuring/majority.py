"""The exact chance that the vote of a random N-subset is right."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import sparse

from bridge.arrays import Floats, Ints
from bridge.measuring.cells import Cells
from bridge.measuring.contests import Contests, Rivals
from bridge.measuring.subsets import hits
from bridge.measuring.thinning import TOLERANCE, losses, neighbours
from bridge.measuring.threads import one_thread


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
    for total in np.unique(totals):
        if not len(fewer := ns[ns < total]):
            continue
        own = candidates[totals == total]
        cell = answers.cell[own]
        itself = sparse.csr_array((np.ones(len(own)), (np.arange(len(own)), size_of[own])), (len(own), len(sizes)))
        possible = slice(np.count_nonzero(sizes <= total))
        contests = Contests(int(total), sizes[possible], size_of[own], (census[cell] - itself)[:, possible])
        with one_thread():
            wins = _recalled(contests, fewer, cells.memo["votes"])
        np.add.at(accuracy[:, : len(fewer)], cell, answers.credit[own, None] * wins)
    accuracy = np.where(ns == cells.total[:, None], cells.plurality[:, None], accuracy)
    return np.where(accuracy < TOLERANCE, 0, accuracy).clip(max=1)[:, column_of]


def _recalled(contests: Contests, ns: Ints, known: dict[Hashable, pd.Series]) -> Floats:
    """`_wins`, worked out once for each kind of contest. With few samples a cell, most are of a few kinds."""
    hashes, first, kind = np.unique(contests.hashes(), return_index=True, return_inverse=True)
    columns = []
    for near in neighbours(ns, contests.total):
        earlier = [known.get((contests.total, n), pd.Series(index=hashes[:0], dtype=float)) for n in near]
        wins = np.column_stack([one.reindex(hashes) for one in earlier])
        if len(new := np.flatnonzero(np.isnan(wins).any(axis=1))):
            wins[new] = _wins(contests.only(first[new]), near)
            for n, one, column in zip(near, earlier, wins.T, strict=True):
                known[contests.total, n] = pd.concat([one[~one.index.isin(hashes)], pd.Series(column, hashes)])
        columns.append(wins)
    return np.hstack(columns[::-1])[kind]


def _wins(contests: Contests, ns: Ints) -> Floats:
    """(contest, N): each correct answer's expected credit, with those that cannot lose or cannot win settled first."""
    wins = hits(contests.sizes[:, None], np.asarray(contests.total), ns)[contests.own]
    # Chernoff's bound on the smaller of two answers drawing level, which also holds without replacement.
    roots, (row, size, times) = np.sqrt(contests.sizes / contests.total), Rivals.of(contests)
    lead = roots[contests.own[row]] - roots[size]
    upset = (1 - lead**2) ** ns[0]
    lost = np.bincount(row, (lead < 0) & (upset < TOLERANCE), len(wins)) > 0
    safe = np.bincount(row, times * np.where(lead > 0, upset, 1), len(wins)) < TOLERANCE
    wins[lost] = 0
    if len(close := np.flatnonzero(~lost & ~safe)):
        wins[close] -= losses(contests.only(close), ns)
    return wins
