"""How far the default method has been validated, and what to sample when a question goes further."""

import numpy as np

from bridge.forecasting.contract import Question
from bridge.measuring.cells import NO_BUDGET, Cells

# The largest ratios of what is asked to what was sampled in the validation; docs/forecasts.md has the figures.
N_REACH = {"majority": 16, "pass": 32}
BUDGET_REACH = 4
FEWEST_SAMPLES, GOOD_SAMPLES, FEWEST_BUDGETS, FEWEST_PROBLEMS = 4, 8, 3, 20


def overreach(cells: Cells, question: Question) -> tuple[str, ...]:
    notes = []
    n, shortest, longest = int(question.ns[-1]), int(question.budgets[0]), int(question.budgets[-1])
    used = np.unique(np.searchsorted(cells.budgets, question.budgets).clip(max=len(cells.budgets) - 1))
    needed = min(n, max(-(-n // N_REACH[question.metric]), FEWEST_SAMPLES))
    thin = used[cells.depth[used] < needed]
    if len(thin) and not cells.greedy:
        where = "" if longest == NO_BUDGET else f" at budget {', '.join(map(str, cells.budgets[thin]))}"
        notes.append(
            f"N = {n:,} is further than {cells.depth[thin].min():,} samples a problem can show. "
            f"Take at least {needed:,} samples of every problem{where}."
        )

    if longest > BUDGET_REACH * cells.budgets[-1] > 0:
        notes.append(
            f"Budget {longest:,} is over {BUDGET_REACH} times the longest one sampled, {cells.budgets[-1]:,}. "
            f"Take {GOOD_SAMPLES} samples a problem at {longest:,}, or at least at {-(-longest // BUDGET_REACH):,}."
        )
    if longest > cells.budgets[-1] and len(cells.budgets) < FEWEST_BUDGETS:
        notes.append(
            f"With fewer than {FEWEST_BUDGETS} budgets the trend in T is mostly assumed. "
            f"Take {GOOD_SAMPLES} samples a problem at {longest:,}, or at two shorter budgets."
        )
    if shortest < cells.budgets[0]:
        notes.append(
            f"Budget {shortest:,} is below the shortest one sampled, {cells.budgets[0]:,}, so its value is a guess. "
            f"Take {GOOD_SAMPLES} samples a problem at {shortest:,}."
        )

    problems = len(np.unique(cells.problem))
    if cells.problems[used].min() < problems:
        notes.append(
            f"Some budgets have only {cells.problems[used].min():,} of the {problems:,} problems, and their forecasts "
            "are about those alone. Sample every problem at every budget."
        )
    if problems < FEWEST_PROBLEMS and (n > cells.depth[used].min() or longest > cells.budgets[-1]):
        notes.append(f"With {problems} problems the prior weighs heavily. Sample at least {FEWEST_PROBLEMS}.")
    return tuple(notes)
