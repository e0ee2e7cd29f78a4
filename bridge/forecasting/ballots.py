"""What the samples of one budget say about each problem's vote, and how likely that is for each kind of problem."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np
from scipy.special import betaln, gammaln, logsumexp

from bridge.arrays import Floats, Ints
from bridge.forecasting.vote_kinds import kinds
from bridge.measuring.cells import Cells
from bridge.measuring.gaps import standings

NAMED_RIVALS = 6  # Wrong answers beyond these are too small to lead, and are kept only as a total.


@dataclass(frozen=True)
class Ballots:
    """The distinct patterns of counts among the problems."""

    total: Ints
    right: Ints
    wrong: Ints
    distinct: Ints  # The number of different wrong answers.
    rivals: Ints  # (pattern, NAMED_RIVALS): the largest wrong answers.
    repeats: Floats  # (pattern, split): the part of the log-likelihood that depends on every wrong answer's count.
    copies: Ints
    of_problem: Ints

    @classmethod
    def count(cls, cells: Cells, step: int) -> Ballots:
        standing = standings(cells, step)  # A second right spelling is in neither count, so it is taken for silence.
        right, votes, problem = standing
        rivals = standing.rivals(NAMED_RIVALS)
        wrong, distinct = (np.bincount(problem, weights, len(right)).astype(np.int64) for weights in (votes, None))

        counts = np.column_stack([cells.total[cells.at(step)], right, wrong, distinct, rivals])
        discounts, law = np.unique(kinds().splits.discount, return_inverse=True)
        repeats = np.zeros((len(right), len(discounts)))
        np.add.at(repeats, problem, gammaln(votes[:, None] - discounts) - gammaln(1 - discounts))
        _, first, of_problem, copies = np.unique(
            np.c_[counts, repeats[:, -1]], axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        total, right, wrong, distinct = counts[first, :4].T
        return cls(total, right, wrong, distinct, rivals[first], repeats[first][:, law], copies, of_problem)

    @cached_property
    def key(self) -> bytes:
        """The same for the same patterns and copies, whichever problems show them."""
        counts = np.c_[self.total, self.right, self.wrong, self.distinct, self.rivals, self.copies]
        return blake2b(counts.tobytes() + self.repeats.tobytes()).digest()

    @cached_property
    def log_temptations(self) -> Floats:
        """(pattern, split, rival): the log-odds that each named rival, or lastly an unseen one, is the tempter."""
        splits, votes = kinds().splits, np.arange(self.rivals.max() + 1)[:, None]
        lure, scatter = splits.tempting, np.abs(splits.strength) + 1e-300
        with np.errstate(invalid="ignore"):
            odds = np.where((votes > 0) & (lure > 0), -betaln(lure, votes) - np.log(scatter), -np.inf)
        return np.pad(odds[self.rivals].transpose(0, 2, 1), [(0, 0), (0, 0), (0, 1)])

    @cached_property
    def log_likelihood(self) -> Floats:
        """(pattern, kind): beta-binomial for the right answer, times Pitman's sampling formula for the wrong ones."""
        kind, splits, wrong = kinds(), kinds().splits, self.wrong[:, None]
        share = betaln(kind.right + self.right[:, None], kind.wrong + wrong) - betaln(kind.right, kind.wrong)
        another = splits.strength + np.arange(1, self.distinct.max() + 1)[:, None] * splits.discount
        novelty = np.cumsum(np.log(np.where(another > 1e-9, another, 1e-300)), axis=0)
        weight = splits.strength + splits.tempting
        split = np.r_[np.zeros((2, len(weight))), novelty][self.distinct] + self.repeats
        split += gammaln(weight + 1) - gammaln(weight + np.maximum(wrong, 1))
        lured = splits.tempting > 0
        split[:, lured] += (wrong > 0) * np.log(splits.strength[lured] / weight[lured])
        split[:, lured] += logsumexp(self.log_temptations[:, lured], axis=2)
        return (share[:, :, None] + split[:, None, :]).reshape(len(wrong), -1)
