"""Which samples to take next: a few at the budget that matters tell more than many at a shorter one."""

from bridge.forecasting.reach import GOOD_SAMPLES, samples_needed
from bridge.measuring.cells import NO_BUDGET, Cells

MOSTLY = 0.8


def still_thinking(cells: Cells) -> float:
    """The share of chains that the longest budget cut short; 0 where that is unknown."""
    return 0 if cells.unfinished is None else float(cells.mean(cells.unfinished)[-1])


def next_pilot(cells: Cells, budget: int, n: int, metric: str) -> tuple[list[int], int]:
    """The budgets and the samples a problem that would best test the choice of (budget, n)."""
    longest, depth = int(cells.budgets[-1]), int(cells.reach[cells.budgets == budget].max(initial=0))
    samples = max(GOOD_SAMPLES, samples_needed(n, metric), 2 * depth)
    if budget == NO_BUDGET:
        return [], 1 if cells.greedy else samples
    settled = cells.greedy or depth >= 4 * max(n, GOOD_SAMPLES)
    if depth and (settled or still_thinking(cells) > MOSTLY):
        # What is left to learn is whether thinking longer would beat the choice.
        budget, samples = 2 * max(longest, 1), GOOD_SAMPLES
    # The same chains are also cut at the budget below, which is the nearest rival.
    below = cells.budgets[(cells.budgets > 0) & (cells.budgets < budget)][-1:].tolist()
    return [*below, budget], 1 if cells.greedy else samples
