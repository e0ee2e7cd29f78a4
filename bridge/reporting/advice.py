"""The answer that a report opens with: the plan, weighed against greedy decoding and set beside what was measured."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import bridge
from bridge.planning.offers import Shop
from bridge.reporting.findings import NEARLY_BEST, Findings, at_budget, or_reason

Row = dict[Any, Any]


@dataclass(frozen=True)
class Advice:
    choice: Row  # the plan's
    greedy: Row | None  # the baseline at one budget, where that serves the goal better than the choice
    nearest: Row  # the measured cell that is closest to the choice
    one: Row  # one sample, at that cell's budget
    missed: bool  # whether neither reaches the accuracy that was asked for


def advise(found: Findings, plan: bridge.Plan) -> Advice:
    """Of the choice and the baseline's budgets, take the cheapest that reaches the goal, or else is nearly the best."""
    choice = plan.choice.to_dict("records")[0]
    options = [choice, *_greedy_offers(found, plan.unit)]
    best = max(plan.frontier["value"].max(), *(option["value"] for option in options))
    wanted = None if found.goal.accuracy is None else found.goal.accuracy - 1e-12  # An exact tie reaches it.
    missed = wanted is not None and all(option["value"] < wanted for option in options)
    enough = best - NEARLY_BEST if wanted is None or missed else wanted
    winner = min((one for one in options if one["value"] >= enough), key=lambda one: (one["cost"], -one["value"]))

    budgets = found.cells.comparable.budgets
    budget = None if choice["budget"] is None else int(budgets[budgets <= choice["budget"]].max())
    cells = at_budget(found.measured, budget).to_dict("records")
    nearest = min(cells, key=lambda cell: abs(np.log(cell["n"] / choice["n"])))
    return Advice(choice, None if winner is choice else winner, nearest, cells[0], missed)


def _greedy_offers(found: Findings, unit: str) -> list[Row]:
    """The baseline's affordable budgets, if it is priced as the plan is."""
    if found.run.greedy is None or found.greedy is None:
        return []
    shop = or_reason(Shop.open, found.run.greedy.cells, None, None)
    if isinstance(shop, str) or shop.unit != unit:
        return []
    rows = found.greedy.assign(cost=shop.costs["cost"][: len(found.greedy)])
    whole = rows["problems"] == rows["problems"].max()
    return rows[whole & (rows["cost"] <= (found.goal.tokens or np.inf))].to_dict("records")
