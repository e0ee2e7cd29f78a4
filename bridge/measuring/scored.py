"""Choosing among N samples by their `score`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import comb

from bridge.arrays import Bools, Floats, Ints
from bridge.errors import InputError
from bridge.measuring.cells import Cells
from bridge.measuring.subsets import all_subsets, hits

# Subsets drawn for all the problems of a budget together: the standard error of their mean is at most 0.1 point.
WEIGHTED_DRAWS = 250_000
_MOST_SUBSETS, _FEWEST_SUBSETS = 20_000, 128
_BLOCK = 1 << 20


def best(cells: Cells, ns: Ints) -> Floats:
    """The exact chance that the highest score among N samples is a correct one's. Equal scores share the credit."""
    rank, _ = pd.factorize(-np.nan_to_num(_scores(cells), nan=-np.inf), sort=True)
    tier, keys = pd.factorize(cells.of_row * (rank.max() + 1) + rank, sort=True)
    cell, size = keys // (rank.max() + 1), np.bincount(tier)
    credit = np.bincount(tier, cells.rows["correct"].to_numpy()) / size
    down_to = np.cumsum(size) - (np.cumsum(cells.total) - cells.total)[cell]

    accuracy = np.empty((len(cells), len(ns)))
    for total in np.unique(cells.total):
        tiers, alike = np.flatnonzero((cells.total[cell] == total) & (credit > 0)), cells.total == total
        for column, n in enumerate(ns):
            reached = hits(np.arange(total + 1), total, n)
            wins = credit[tiers] * (reached[down_to[tiers]] - reached[(down_to - size)[tiers]])
            accuracy[alike, column] = np.bincount(cell[tiers], wins, len(cells))[alike] if n <= total else np.nan
    return accuracy.clip(0, 1)


def weighted(cells: Cells, ns: Ints) -> Floats:
    """The chance that the answer with the largest sum of scores among N samples is correct.

    The sum over subsets is a knapsack count, so it is exact only where they are few enough to list. Elsewhere it is
    the mean over seeded random subsets.
    """
    answers, scores = cells.answers, _scores(cells)
    voters = answers.of_row >= 0
    if (scores[voters] < 0).any():
        raise InputError(
            f"`weighted` adds scores up, so with a negative one ({scores[voters].min():g}) an answer would lose by "
            "being repeated. Map rewards to probabilities first, as with scipy.special.expit, or use `best`."
        )
    order = np.lexsort((scores, answers.of_row, cells.of_row))
    draws = int(np.clip(WEIGHTED_DRAWS // cells.problems.min(), _FEWEST_SUBSETS, _MOST_SUBSETS))
    accuracy = np.where(ns <= cells.total[:, None], 0.0, np.nan)
    for total in np.unique(cells.total):
        alike = cells.total == total
        # Cells share the subsets, so each seats its samples in an order of its own.
        seats = np.random.default_rng(total).permuted(order[alike[cells.of_row[order]]].reshape(-1, total), axis=1)
        for column in np.flatnonzero(ns <= total):
            for subsets, share in _subsets(int(total), int(ns[column]), draws):
                for rows in np.array_split(seats, min(len(seats), seats.size * subsets.shape[1] // _BLOCK // 8 + 1)):
                    cell, credit = _weighted_votes(cells, rows, scores, subsets)
                    accuracy[cell, column] += share * credit
    return accuracy.clip(0, 1)


def _subsets(total: int, n: int, draws: int) -> Iterator[tuple[Bools, float]]:
    """Blocks of (sample, subset) memberships, each with its share of all the subsets."""
    if comb(total, n) <= draws:
        yield all_subsets(total, n).T, 1.0
        return
    rng = np.random.default_rng([total, n])
    for block in np.array_split(np.arange(draws), total * draws // _BLOCK + 1):
        yield rng.permuted(np.tile(np.arange(total) < n, (len(block), 1)), axis=1).T, len(block) / draws


def _weighted_votes(cells: Cells, rows: Ints, scores: Floats, subsets: Bools) -> tuple[Ints, Floats]:
    """The cells among `rows` (cell, seat) that have any answer, and their mean credit over the subsets."""
    answer = cells.answers.of_row[rows]
    voters = answer >= 0
    present, answer_of = np.unique(answer[voters], return_inverse=True)
    places, shape = (answer_of, voters.nonzero()[1]), (len(present), rows.shape[1])
    sums = sparse.csr_array((scores[rows][voters], places), shape) @ subsets
    drawn = sparse.csr_array((voters[voters], places), shape) @ subsets
    cell, starts, cell_of = np.unique(cells.answers.cell[present], return_index=True, return_inverse=True)
    # Sums that differ only by rounding, as 0.1 + 0.2 and 0.3 do, are a tie.
    leads = drawn & (sums >= np.maximum.reduceat(sums, starts)[cell_of] * (1 - 1e-12))
    credit = np.add.reduceat(leads * cells.answers.credit[present, None], starts)
    return cell, (credit / np.maximum(np.add.reduceat(leads, starts), 1)).mean(axis=1)


def _scores(cells: Cells) -> Floats:
    """The scores. Only a sample without an answer may lack one."""
    if "score" not in cells.rows:
        raise InputError("`best` and `weighted` need a `score` column: a reward or a confidence for each sample.")
    scores: Floats = cells.rows["score"].to_numpy(np.float64)
    unscored = ~np.isfinite(scores)
    if "answer" in cells.rows:
        unscored &= cells.rows["answer"].notna().to_numpy()
    if unscored.any():
        where = cells.describe(cells.of_row[unscored.argmax()])
        raise InputError(f"{unscored.sum():,} samples have no finite `score`, the first in {where}.")
    return scores
