"""How far the default method has been validated, and what to sample when a question goes further."""

from collections.abc import Iterator

import numpy as np

from bridge.arrays import Ints
from bridge.forecasting.contract import Question
from bridge.measuring.cells import NO_BUDGET, Cells

# The largest ratios of what is asked to what was sampled in the validation; docs/forecasts.md has the figures.
N_REACH = {"majority": 16, "pass": 32}
BUDGET_REACH = 4
FEWEST_SAMPLES, GOOD_SAMPLES, FEWEST_BUDGETS, FEWEST_PROBLEMS = 4, 8, 3, 20


def samples_needed(n: int, metric: str) -> int:
    """The fewest samples a problem from which N has been forecast in the validation."""
    return min(n, max(-(-n // N_REACH[metric]), FEWEST_SAMPLES))


def overreach(cells: Cells, question: Question) -> tuple[str, ...]:
    basis = cells if np.isin(question.budgets, cells.budgets).all() else cells.comparable
    notes = [*_in_n(basis, question), *_in_t(basis, question)]
    problems = len(np.unique(cells.problem))
    if cells.problems.min() < problems:
        notes.append(
            f"Budget {_listed(cells.budgets[cells.problems < problems])} lacks some of the {problems:,} problems. "
            "A forecast at such a budget is about those that it has. Sample every problem at every budget."
        )
    if problems < FEWEST_PROBLEMS and (question.ns[-1] > basis.reach.min() or question.budgets[-1] > basis.budgets[-1]):
        notes.append(f"With so few problems the prior weighs heavily. Sample at least {FEWEST_PROBLEMS}.")
    return tuple(notes)


def _in_n(cells: Cells, question: Question) -> Iterator[str]:
    used = np.unique(np.searchsorted(cells.budgets, question.budgets).clip(max=len(cells.budgets) - 1))
    needed = samples_needed(int(question.ns[-1]), question.metric)
    thin = used[cells.reach[used] < needed]
    if len(thin) and not cells.greedy:
        where = "" if cells.budgets[0] == NO_BUDGET else f" at budget {_listed(cells.budgets[thin])}"
        yield (
            f"N = {question.ns[-1]:,} is too far a reach from N = {cells.reach[thin].min():,}. "
            f"Take at least {needed:,} samples of every problem{where}."
        )


def _in_t(cells: Cells, question: Question) -> Iterator[str]:
    shortest, longest = int(question.budgets[0]), int(question.budgets[-1])
    take = "Take a sample of each problem" if cells.greedy else f"Take {GOOD_SAMPLES} samples a problem"
    if longest > BUDGET_REACH * cells.budgets[-1] > 0:
        yield (
            f"Budget {longest:,} is over {BUDGET_REACH} times the longest one sampled, {cells.budgets[-1]:,}. "
            f"{take} at {longest:,}, or at least at {-(-longest // BUDGET_REACH):,}."
        )
    if longest > cells.budgets[-1] and len(cells.budgets) < FEWEST_BUDGETS:
        yield (
            f"With fewer than {FEWEST_BUDGETS} budgets the trend in T is mostly assumed. "
            f"{take} at {longest:,}, or at two shorter budgets."
        )
    if shortest < cells.budgets[0]:
        yield (
            f"Budget {shortest:,} is below the shortest one sampled, {cells.budgets[0]:,}, so its value is a guess. "
            f"{take} at {shortest:,}."
        )


def _listed(budgets: Ints) -> str:
    return ", ".join(map(str, budgets))
