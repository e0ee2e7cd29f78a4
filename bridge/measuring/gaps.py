"""The paper's gap: the right answer's chance less that of the likeliest wrong one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bridge.arrays import Ints
from bridge.measuring.cells import Cells


class Standings(NamedTuple):
    """The votes in the cells of one budget."""

    right: Ints  # Of each problem's largest right answer. A second right spelling does not add to the first.
    wrong: Ints  # Of every wrong answer, by problem and then from the largest down.
    problem: Ints  # Each wrong answer's, counted within the budget.

    def rivals(self, count: int) -> Ints:
        """(problem, count): the largest wrong answers."""
        place = np.arange(len(self.problem)) - np.searchsorted(self.problem, self.problem)
        rivals, named = np.zeros((len(self.right), count), np.int64), place < count
        rivals[self.problem[named], place[named]] = self.wrong[named]
        return rivals


def standings(cells: Cells, step: int) -> Standings:
    """An answer that the grader marked both ways is right if at least half of its verdicts say so."""
    span, answers = cells.at(step), cells.answers
    own = slice(*np.searchsorted(answers.cell, [span.start, span.stop]))
    problem, votes, is_right = answers.cell[own] - span.start, answers.votes[own], answers.credit[own] >= 0.5
    right = np.zeros(cells.problems[step], np.int64)
    np.maximum.at(right, problem[is_right], votes[is_right])
    problem, votes = problem[~is_right], votes[~is_right]
    return Standings(right, votes[np.lexsort((-votes, problem))], problem)


def gaps(cells: Cells) -> pd.DataFrame:
    """For each budget: the mean `gap`, the share of problems where it is positive (`ahead`), and their mean `lead`."""
    by_budget = (standings(cells, step) for step in range(len(cells.budgets)))
    gap = np.concatenate([votes.right - votes.rivals(1)[:, 0] for votes in by_budget]) / cells.total
    ahead = (gap > 0).astype(float)
    with np.errstate(invalid="ignore"):
        return pd.DataFrame({"gap": cells.mean(gap), "ahead": cells.mean(ahead), "lead": cells.mean(gap, ahead)})
