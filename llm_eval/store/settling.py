"""Which samples of an unfinished run can be used without favouring short replies.

Chains start in a fixed order, and short ones finish first. So what has finished is too short on average. So is each
problem's unbroken run of indices, which always stops just before a long reply. Stopping all problems at the first
unfinished chain of the whole run loses one long reply in all. But the chains just before that one are known to have
been quick, so a margin of them is left out too. Those further back had the time to finish, whatever their length.
"""

from collections import deque
from collections.abc import Iterable
from itertools import groupby

from llm_eval.store.grids import Grid
from llm_eval.store.ledger import SampleSet

MARGIN = 32  # In turns, since the lengths of one problem's replies go together.


def settled(grids: Iterable[Grid], present: SampleSet) -> SampleSet:
    """The samples of every finished grid, and of the others those well before the first gap."""
    kept, unfinished = SampleSet(), []
    for grid in grids:
        if present.count_missing(grid):
            unfinished.append(grid)
        else:
            kept.add_grid(grid)
    for grid in unfinished:
        _keep_start(grid, present, kept)
    return kept


def _keep_start(grid: Grid, present: SampleSet, kept: SampleSet) -> None:
    waiting: deque[list[tuple[str, int, int]]] = deque()

    def keep_all_but(turns: int) -> None:
        while len(waiting) > turns:
            for sample in waiting.popleft():
                kept.add(*sample)

    for _, chains in groupby(grid.chains(), lambda chain: grid.turn_of(chain[0])):
        samples = [(name.problem, budget, name.sample) for name, budgets in chains for budget in budgets]
        if not all(present.has(*sample) for sample in samples):  # A chain counts at all its budgets or at none.
            return
        if new := [sample for sample in samples if not kept.has(*sample)]:  # What earlier calls drew is no margin.
            waiting.append(new)
            keep_all_but(MARGIN)
    keep_all_but(0)  # A token cap ended the grid here, and let every chain finish that had started.
