"""A budget with few samples borrows from one where the same chains, and many more, were also cut."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.forecasting.contract import Outlook
from bridge.forecasting.lengths import CHAIN_MODES
from bridge.forecasting.votes import vote_outlook
from bridge.measuring.cells import Cells


def borrow(own: Outlook, cells: Cells, step: int, ns: Floats, outlook_at: Callable[[int], Outlook]) -> Outlook:
    """Correct the outlook of the vote at `step` by the nearest budget that has at least twice the samples."""
    richer = np.flatnonzero(cells.usual_depth >= 2 * cells.usual_depth[step])
    if cells.mode not in CHAIN_MODES or not len(richer):
        return own
    lender = int(richer[np.abs(richer - step).argmin()])
    rows, row_step = cells.rows[["problem", "budget", "sample", "answer", "correct"]], cells.step[cells.of_row]
    pairs = rows[row_step == lender].merge(rows[row_step == step], on=["problem", "sample"], suffixes=("", "_here"))
    if pairs.empty:
        return own

    paired, rich = Cells(pairs, cells.memo), outlook_at(lender)
    here, there = (np.searchsorted(cells.problem[cells.at(at)], paired.problem) for at in (step, lender))
    same = pairs["answer"].cat.codes == pairs["answer_here"].cat.codes
    unchanged = (np.bincount(paired.of_row, same) / paired.total)[:, None]
    # Where chains keep their answers, whatever the few missed at the lender's budget they also miss here.
    values = own.values[here] + unchanged * (rich.values[there] - vote_outlook(paired, 0, ns).values)
    # Where they move on to better answers, a vote that was already won mostly stays won.
    secured = (1 - unchanged) * rich.values[there] * (_staying_power(pairs) if lender < step else 0)
    values += secured * (1 - values)

    borrowed = np.zeros_like(own.values)
    borrowed[here] = values - own.values[here]
    beyond = np.maximum(1 - cells.total[cells.at(step), None] / ns, 0)
    lent = ((unchanged + secured) * beyond[here]).sum(axis=0).clip(0) / len(own.values)
    return Outlook(own.values + beyond * borrowed, np.maximum(1 - lent, 0) * own.variance + lent * rich.variance)


def _staying_power(pairs: pd.DataFrame) -> float:
    """How often a right answer is kept: in full once thinking has doubled the right answers, and 0 if it added none."""
    before, after = pairs["correct"], pairs["correct_here"]
    growth = np.clip(2 * (1 - before.sum() / max(after.sum(), 1)), 0, 1)
    return float(growth * (before & after).sum() / (before.sum() + 1))
