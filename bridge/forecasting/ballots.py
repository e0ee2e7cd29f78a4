"""What the samples of one budget say about each problem's vote, and how likely that is for each kind of problem."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, gammaln

from bridge.arrays import Floats, Ints
from bridge.forecasting.vote_kinds import kinds
from bridge.measuring.cells import Cells

NAMED_RIVALS = 6  # Wrong answers beyond these are too small to lead, and are kept only as a total.


@dataclass(frozen=True)
class Ballots:
    """The distinct patterns of counts among the problems."""

    total: Ints
    right: Ints
    wrong: Ints
    distinct: Ints  # The number of different wrong answers.
    rivals: Ints  # (pattern, NAMED_RIVALS): the largest wrong answers.
    likelihood: Floats  # (pattern, kind)
    copies: Ints
    of_problem: Ints

    @classmethod
    def count(cls, cells: Cells, step: int) -> Ballots:
        span, answers, kind = cells.at(step), cells.answers, kinds()
        own = slice(*np.searchsorted(answers.cell, [span.start, span.stop]))
        problem, votes, is_right = answers.cell[own] - span.start, answers.votes[own], answers.credit[own] >= 0.5
        # A second right spelling neither adds to the first nor beats it with a wrong answer, so it counts as silence.
        right = np.zeros(cells.problems[step], np.int64)
        np.maximum.at(right, problem[is_right], votes[is_right])

        order = np.lexsort((-votes[~is_right], problem[~is_right]))
        problem, votes = problem[~is_right][order], votes[~is_right][order]
        place = np.arange(len(problem)) - np.searchsorted(problem, problem)
        rivals = np.zeros((len(right), NAMED_RIVALS), np.int64)
        named = place < NAMED_RIVALS
        rivals[problem[named], place[named]] = votes[named]
        wrong, distinct = (np.bincount(problem, weights, len(right)).astype(np.int64) for weights in (votes, None))

        counts = np.column_stack([cells.total[span], right, wrong, distinct, rivals])
        repeats = np.column_stack(
            [np.bincount(problem, gammaln(votes - d) - gammaln(1 - d), len(right)) for d in kind.discount]
        )
        _, first, of_problem, copies = np.unique(
            np.c_[counts, repeats[:, -1]], axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        total, right, wrong, distinct = counts[first, :4].T
        likelihood = _likelihood(right, wrong, distinct, repeats[first])
        return cls(total, right, wrong, distinct, rivals[first], likelihood, copies, of_problem)


def _likelihood(right: Ints, wrong: Ints, distinct: Ints, repeats: Floats) -> Floats:
    """Beta-binomial for the right answer, times Pitman's sampling formula for the split of the wrong ones."""
    kind = kinds()
    share = betaln(kind.right + right[:, None], kind.wrong + wrong[:, None]) - betaln(kind.right, kind.wrong)
    another = kind.strength + np.arange(1, distinct.max() + 1)[:, None] * kind.discount
    novelty = np.cumsum(np.log(np.where(another > 1e-9, another, 1e-300)), axis=0)
    split = np.r_[np.zeros((2, len(kind.strength))), novelty][distinct] + repeats
    split -= gammaln(kind.strength + np.maximum(wrong, 1)[:, None]) - gammaln(kind.strength + 1)
    log_likelihood = (share[:, :, None] + split[:, None, :]).reshape(len(right), -1)
    return np.asarray(np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True)))
