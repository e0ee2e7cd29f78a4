"""Everything that the report says about one run, as numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

import bridge
from bridge.errors import InputError
from bridge.reporting.runs import Run

METHODS = ("auto", "algorithm3")
REACH = 4  # forecasts go this many times past the samples drawn
Result = TypeVar("Result")


@dataclass(frozen=True)
class Findings:
    """Where a result could not be had, the reason stands in its place, as text."""

    run: Run
    metric: str  # what is forecast: the vote, or pass@N where there are no answers to vote on
    curves: dict[str, pd.DataFrame]
    greedy: pd.DataFrame | None
    backtest: bridge.Backtest | str
    forecasts: dict[str, bridge.Forecast | str]

    @property
    def measured(self) -> pd.DataFrame:
        return self.curves[self.metric]

    @property
    def problem_counts(self) -> set[int]:
        """More than one where the budgets, or the baseline's, were not all sampled on as many problems."""
        return {*self.measured["problems"], *([] if self.greedy is None else self.greedy["problems"])}


def investigate(run: Run, level: float) -> Findings:
    metrics = ["majority", "pass"] if "answer" in run.samples else ["pass"]
    curves = {metric: bridge.curves(run.samples, metric=metric, level=level) for metric in metrics}
    metric = metrics[0]
    n = REACH * int(curves[metric]["n"].max())
    hide = "corner" if curves[metric]["budget"].nunique() > 1 else "votes"
    return Findings(
        run,
        metric,
        curves,
        greedy=bridge.curves(run.greedy.samples, metric="pass", n=1, level=level) if run.greedy else None,
        backtest=_or_reason(bridge.backtest, run.samples, metric=metric, level=level, hide=hide, pilots=1),
        forecasts={
            method: _or_reason(bridge.forecast, run.samples, n=n, metric=metric, method=method, level=level)
            for method in METHODS
        },
    )


def _or_reason(compute: Callable[..., Result], samples: pd.DataFrame, **options: object) -> Result | str:
    try:
        return compute(samples, **options)
    except InputError as error:
        return str(error)
