"""Which samples of an unfinished run can be used without favouring short replies.

Chains start in a fixed order, and short ones finish first. So what has finished is too short on average. So is each
problem's unbroken run of indices, which always stops just before a long reply. Stopping all problems at the first
unfinished chain of the whole run loses one long reply in all. But the chains just before that one are known to have
been quick, so a margin of them is left out too. Those further back had the time to finish, whatever their length.

A call that tried every chain has no such ragged end. Its gaps are failures, which may never be filled, and whatever
they hide, they move an accuracy by no more than their share. So a few of them hold nothing back.
"""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from llm_eval.store.grids import Grid
from llm_eval.store.ledger import SampleSet

MARGIN = 32  # In turns, since the lengths of one problem's replies go together.
FEW = 0.05  # The share of a budget's samples that may have failed.


@dataclass
class Settled:
    """The samples that can be used, and the reasons why they are not all that were asked for."""

    kept: SampleSet = field(default_factory=SampleSet)
    failed: SampleSet = field(default_factory=SampleSet)  # The gaps among them.
    failed_share: float = 0.0  # At the budget that has the most.
    holding: list[Grid] = field(default_factory=list)  # The calls that have samples held back.


def settled(grids: Iterable[Grid], present: SampleSet, inherited: Iterable[tuple[str, int, int]] = ()) -> Settled:
    """Keep every grid that is whole or had few failures, and of the others the samples well before the first gap."""
    result, unfinished = Settled(), []
    for sample in inherited:
        result.kept.add(*sample)
    for grid in grids:
        if not present.count_missing(grid):
            result.kept.add_grid(grid)
        elif not (grid.tried and _keep_despite_failures(grid, present, result)):
            unfinished.append(grid)
    for grid in unfinished:
        _keep_start(grid, present, result.kept)
    result.holding = [grid for grid in unfinished if result.kept.count_missing(grid) > present.count_missing(grid)]
    return result


def _keep_despite_failures(grid: Grid, present: SampleSet, result: Settled) -> bool:
    asked = Counter(sample[:2] for sample in grid.samples())
    gaps = Counter(sample[:2] for sample in grid.samples() if not present.has(*sample))
    sizes: Counter[int] = Counter()
    failed: Counter[int] = Counter()
    doubtful: Counter[int] = Counter()
    absent: dict[int, int] = {}
    for (problem, budget), count in asked.items():
        lacking = gaps[problem, budget]
        sizes[budget] += count
        failed[budget] += lacking
        # A problem without samples is left out by name, which is fair if its prompt was refused, or if it is alone.
        if lacking < count:
            doubtful[budget] += lacking
        elif problem not in grid.refused:
            doubtful[budget] += absent.get(budget, 0)
            absent[budget] = count
    if any(count > max(1, FEW * sizes[budget]) for budget, count in doubtful.items()):
        return False
    for sample in grid.samples():
        (result.kept if present.has(*sample) else result.failed).add(*sample)
    result.failed_share = max([result.failed_share, *(failed[budget] / sizes[budget] for budget in sizes)])
    return True


def _keep_start(grid: Grid, present: SampleSet, kept: SampleSet) -> None:
    waiting: deque[list[tuple[str, int, int]]] = deque()
    for _, chains in groupby(grid.chains(), lambda chain: grid.turn_of(chain[0])):
        samples = [(name.problem, budget, name.sample) for name, budgets in chains for budget in budgets]
        if not all(present.has(*sample) for sample in samples):  # A chain counts at all its budgets or at none.
            return
        if new := [sample for sample in samples if not kept.has(*sample)]:  # What earlier calls drew is no margin.
            waiting.append(new)
        if len(waiting) > MARGIN:
            for sample in waiting.popleft():
                kept.add(*sample)
