"""Which charts and comparisons each section of the report has."""

from collections.abc import Sequence
from typing import Any

from bridge.measuring.comparison import comparison_of
from bridge.reporting import figures
from bridge.reporting.charts import Chart
from bridge.reporting.findings import Findings, at_budget, or_reason
from bridge.reporting.sheets import Panel
from bridge.reporting.wording import METRICS


def curves(found: Findings) -> list[Chart]:
    """Accuracy against N at one budget, and against T for several N: the paper's Figure 1."""
    budget, greedy = found.budget, found.greedy
    tables = found.curves | {found.metric: found.surface}
    in_n = figures.against_samples(
        f"Accuracy against samples{_at(budget)}",
        {METRICS[metric]: at_budget(rows, budget) for metric, rows in tables.items()},
        None if greedy is None else at_budget(greedy, budget),
    )
    if found.measured["budget"].nunique() <= 1:
        return [in_n]
    voted = found.measured["n"].max() > 1
    title = f"{METRICS[found.metric] if voted else 'Accuracy'} against budget"
    in_t = figures.against_budget(title, found.surface, None if greedy is None else greedy.dropna(subset="budget"))
    return [in_n, in_t] if voted else [in_t]


def costs(found: Findings) -> list[Panel]:
    plan = None if isinstance(found.plan, str) else found.plan
    panels: list[Panel] = [figures.accuracy_map(found.surface, plan)] if found.surface["budget"].nunique() > 1 else []
    if plan:
        panels.append(figures.frontiers({"Cost frontier": (plan.frontier, plan.choice)}, found.cost_unit))
    return panels


def side_by_side(findings: Sequence[Findings]) -> list[Chart]:
    """Runs go by their numbers, since labels are too long for a legend."""
    named = {f"Run {number}": found for number, found in enumerate(findings, start=1)}
    rows = {
        f"{name}, {METRICS[one.metric].lower()}{_at(one.budget)}": at_budget(one.surface, one.budget)
        for name, one in named.items()
    }
    charts = [figures.against_samples("Accuracy against samples", rows)]
    plans = {name: found.plan for name, found in named.items() if not isinstance(found.plan, str)}
    if len(units := {named[name].cost_unit for name in plans}) == 1:
        charts.append(figures.frontiers({name: (one.frontier, one.choice) for name, one in plans.items()}, units.pop()))
    return charts


def numbered(findings: Sequence[Findings]) -> list[str]:
    """What those numbers stand for, in a chart that leaves the page."""
    return [f"Run {number}: {found.run.label}" for number, found in enumerate(findings, start=1)]


def paired(first: Findings, other: Findings) -> dict[Any, Any] | str:
    """The difference on shared problems, at the longest shared budget with the most samples."""
    metric = first.metric if first.metric == other.metric else "pass"
    table = or_reason(comparison_of, (first.cells, other.cells), metric, None, first.level)
    return table if isinstance(table, str) else table.to_dict("records")[-1] | {"metric": metric}


def _at(budget: int | None) -> str:
    return "" if budget is None else f", at T = {budget:,}"
