"""Everything that the report says about one run, as numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd

import bridge
from bridge import arguments
from bridge.arrays import Ints
from bridge.errors import InputError
from bridge.forecasting.backtest import papers_backtest
from bridge.forecasting.forecast import forecast_of
from bridge.forecasting.reach import FEWEST_SAMPLES, N_REACH
from bridge.loading.runs import health
from bridge.measuring.cells import Cells
from bridge.measuring.curves import curves_of, short_notes
from bridge.planning.offers import stretches
from bridge.planning.plan import Order, plan_of
from bridge.reporting.runs import Run
from bridge.reporting.stubborn import Stubborn, stubborn
from bridge.twinning.twin import twin_of

REACH = (2, 4)  # Forecasts go to these multiples of the samples drawn.
NEARLY_BEST = 0.01  # Without a goal, the answer is the cheapest setting this close to the best.
Asked = ParamSpec("Asked")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Goal:
    """What the reader wants, as in `plan`."""

    tokens: float | None = None
    accuracy: float | None = None

    def __post_init__(self) -> None:
        if self.tokens is not None:
            arguments.number("tokens", self.tokens)
        if self.accuracy is not None:
            arguments.share("accuracy", self.accuracy, up_to_one=True)


@dataclass(frozen=True)
class Findings:
    """Each is worked out when it is first asked for. Where one cannot be had, the reason stands in its place."""

    run: Run
    level: float
    goal: Goal = Goal()

    @property
    def cells(self) -> Cells:
        return self.run.cells

    @property
    def metric(self) -> str:
        """What is forecast: the vote, or pass@N where there are no answers to vote on."""
        return "majority" if "answer" in self.run.samples else "pass"

    @cached_property
    def curves(self) -> dict[str, pd.DataFrame]:
        metrics = dict.fromkeys([self.metric, "pass"])
        return {metric: curves_of(self.cells, metric, level=self.level) for metric in metrics}

    @property
    def measured(self) -> pd.DataFrame:
        return self.curves[self.metric]

    @property
    def shortfall(self) -> list[str]:
        """What to say of the problems that have too few samples for the curves, if there are any."""
        return short_notes(self.measured)

    @property
    def budget(self) -> int | None:
        """The budget that stands for the run: the longest of those that have the most samples."""
        budget = self.measured.loc[self.measured["n"] == self.measured["n"].max(), "budget"].max()
        return None if pd.isna(budget) else int(budget)

    @cached_property
    def greedy(self) -> pd.DataFrame | None:
        if self.run.greedy is None:
            return None
        return curves_of(self.run.greedy.cells, "pass", np.array([1]), self.level)

    @property
    def problem_counts(self) -> set[int]:
        """More than one where the budgets, or the baseline's, were not all sampled on as many problems."""
        return {*self.measured["problems"], *([] if self.greedy is None else self.greedy["problems"])}

    @property
    def usual_n(self) -> int:
        """The samples that most problems have, so that a few failed requests do not cap the answer."""
        return 1 if self.run.is_greedy else int(self.cells.usual_depth.max())

    @property
    def furthest_n(self) -> int:
        """From a very few samples, a forecast for more would be little but its prior."""
        return self.usual_n if self.usual_n < FEWEST_SAMPLES else min(REACH[-1] * self.usual_n, arguments.LARGEST_N)

    @property
    def most_n(self) -> int:
        """The most samples that the plan considers. For a goal, that is as far as forecasts have been validated."""
        if self.goal == Goal() or self.usual_n < FEWEST_SAMPLES:
            return self.furthest_n
        return max(self.furthest_n, min(N_REACH[self.metric] * self.usual_n, 1024))

    @property
    def furthest_budget(self) -> int:
        """The longest budget that the plan considers, or 0 where it has no choice of budgets."""
        return int(stretches(self.cells.comparable).max(initial=0))

    @cached_property
    def plan(self) -> bridge.Plan | str:
        limits = {} if self.goal.tokens is None else {"cost": self.goal.tokens}
        within = NEARLY_BEST if self.goal == Goal() else None
        order = Order(limits, self.goal.accuracy, within, self.most_n, self.metric, self.level)
        return or_reason(plan_of, self.cells, order)

    @property
    def cost_unit(self) -> str:
        """What the plan's costs count. A simulation's `tokens` are steps."""
        unit = "tokens" if isinstance(self.plan, str) else self.plan.unit
        return "steps" if self.run.simulated and unit == "tokens" else unit

    @cached_property
    def forecasts(self) -> dict[str, bridge.Forecast | str]:
        """The default method over the whole map, and the paper's for the most samples."""
        depth, budgets = self.cells.reach.max(), self.cells.budgets
        ns = np.r_[arguments.doublings(self.usual_n), np.minimum(np.multiply(REACH, self.usual_n), self.furthest_n)]
        ns = np.r_[self.measured["n"], ns[ns > depth]]
        if not isinstance(self.plan, str):
            beyond = arguments.doublings(self.plan.frontier["n"].max())
            ns = np.r_[ns, beyond[beyond > self.furthest_n]]
        stretched = np.union1d(budgets, stretches(self.cells)) if len(budgets) > 1 else None
        asked: dict[str, tuple[Ints, Ints | None]] = {"auto": (np.unique(ns), stretched)}
        if self.furthest_n > depth:
            asked["algorithm3"] = np.array([self.furthest_n]), None
        return {
            method: or_reason(forecast_of, self.cells, n, budget, self.metric, method, self.level)
            for method, (n, budget) in asked.items()
        }

    @cached_property
    def surface(self) -> pd.DataFrame:
        """What was measured, and in the cells beyond it, marked as `forecast`, what is expected."""
        auto = self.forecasts["auto"]
        tables = [self.measured.assign(forecast=False)]
        tables += [] if isinstance(auto, str) else [auto.table.assign(forecast=True)]
        return pd.concat(tables).drop_duplicates(["budget", "n"]).sort_values(["budget", "n"], ignore_index=True)

    @cached_property
    def backtest(self) -> bridge.Backtest | str:
        return or_reason(papers_backtest, self.cells, self.metric, self.level)

    @cached_property
    def twin(self) -> bridge.Twin | str:
        return or_reason(twin_of, self.cells, None if isinstance(self.backtest, str) else self.backtest)

    @cached_property
    def health(self) -> tuple[pd.DataFrame, tuple[str, ...]]:
        found = health(self.run.folder or self.run.samples)
        return found.table, tuple(dict.fromkeys([*self.run.notices, *found.notes]))

    @cached_property
    def stubborn(self) -> Stubborn | None:
        return stubborn(self.run, self.budget) if self.metric == "majority" and self.furthest_n > 1 else None

    @cached_property
    def by_budget(self) -> list[dict[str, Any]]:
        """For each budget, the row of each curve at N = 1 and at the largest N, and each method's forecast."""

        def last(rows: pd.DataFrame | None, budget: int | None) -> dict[Any, Any] | None:
            return None if rows is None else next(reversed(at_budget(rows, budget).to_dict("records")), None)

        tables = {"one": self.measured[self.measured["n"] == 1], "greedy": self.greedy, **self.curves}
        for method, result in self.forecasts.items():
            if not isinstance(result, str) and self.furthest_n > self.cells.reach.max():
                tables[method] = result.table[result.table["n"] == self.furthest_n]
        budgets = [row["budget"] for row in self.measured.drop_duplicates("budget").to_dict("records")]
        return [{"budget": budget, **{name: last(rows, budget) for name, rows in tables.items()}} for budget in budgets]


def at_budget(rows: pd.DataFrame, budget: int | None) -> pd.DataFrame:
    return rows[rows["budget"].isna() if budget is None else rows["budget"].isin([budget])]


def or_reason(compute: Callable[Asked, Answer], *values: Asked.args, **options: Asked.kwargs) -> Answer | str:
    try:
        return compute(*values, **options)
    except InputError as error:
        return str(error)
