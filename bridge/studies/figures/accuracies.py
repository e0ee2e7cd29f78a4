"""Panels of the binary case. Its samples are measured and fitted by the code that serves a real model's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bridge.forecasting.appendix import AppendixA
from bridge.measuring.curves import curves
from bridge.reporting.charts import COLOURS, DARK, Chart, Series
from bridge.studies.figures.sheet import SAMPLES, STEPS
from synthetic import Binary, bounds, simulate

ACCURACY = "Accuracy"
_SIDES = {"at least": "lower bound", "at most": "upper bound"}
_KEPT = ["budget", "n", "value", "low", "high"]


@dataclass(frozen=True)
class Measured:
    """The accuracy of the vote and of greedy decoding, on the same tasks."""

    settings: Binary
    vote: pd.DataFrame
    greedy: pd.DataFrame

    @classmethod
    def of(cls, settings: Binary, ns: tuple[int, ...] | None = None) -> Self:
        vote, greedy = curves(simulate(settings), n=ns), curves(simulate(settings.but(greedy=True)))
        return cls(settings, vote[_KEPT], greedy[_KEPT])

    def against_budget(self, title: str) -> Chart:
        shown = self._by("n", (1, 4, 16, 64, 256))
        series = [Series(rows, "curve", colour, f"N = {n}", spread=True) for n, rows, colour in shown]
        return Chart(title, "budget", STEPS, [*series, Series(self.greedy, "dashes", DARK, "Greedy")], y_label=ACCURACY)

    def against_n(self, title: str) -> Chart:
        last = self.settings.budgets[-1]
        passes = curves(simulate(self.settings.but(budgets=(last,))), metric="pass")[_KEPT]
        series = [
            Series(self.vote[self.vote["budget"] == last], "curve", COLOURS[0], "Majority vote", spread=True),
            Series(passes, "curve", COLOURS[1], "Best-of-N (oracle)", spread=True),
            Series(self.greedy.tail(1), "dashes", DARK, "Greedy"),
        ]
        return Chart(title, "n", SAMPLES, series, y_label=ACCURACY)

    def fits_in_n(self, title: str) -> Chart:
        fit, ns, series = AppendixA.fit(self.vote), np.geomspace(1, self.settings.n, 57), []
        for budget, rows, colour in self._by("budget", (1, 2, 4, 20)):
            line = pd.DataFrame({"budget": budget, "n": ns, "value": fit.in_n(budget, ns)})
            series += _fitted(rows, line, colour, f"T = {budget}")
        return Chart(title, "n", SAMPLES, series, y_label=ACCURACY)

    def fits_in_budget(self, title: str) -> Chart:
        fit, budgets, series = AppendixA.fit(self.vote), np.linspace(1, self.settings.budgets[-1], 77), []
        for n, rows, colour in self._by("n", (1, 3, 9, 65)):
            line = pd.DataFrame({"budget": budgets, "n": n, "value": fit.in_budget(budgets, n)})
            series += _fitted(rows, line, colour, f"N = {n}")
        return Chart(title, "budget", STEPS, series, y_label=ACCURACY)

    def _by(self, column: str, values: tuple[int, ...]) -> list[tuple[int, pd.DataFrame, str]]:
        return [(at, self.vote[self.vote[column] == at], colour) for at, colour in zip(values, COLOURS, strict=False)]


def with_bounds(title: str, settings: Binary, result: str, *quantities: str) -> Chart:
    table, series = bounds(settings).table, []
    for quantity, colour in zip(quantities, COLOURS, strict=False):
        rows = table[(table["result"] == result) & (table["quantity"] == quantity)]
        name, bound = quantity.capitalize(), rows.drop(columns=["low", "high"]).assign(value=rows["bound"])
        series.append(Series(rows, "points", colour, name, spread=True))
        series.append(Series(bound, "dashes", colour, f"{name}: {_SIDES[rows['side'].iloc[0]]}"))
    return Chart(title, "budget", STEPS, series, y_label="Mean over the tasks covered")


def _fitted(rows: pd.DataFrame, line: pd.DataFrame, colour: str, label: str) -> list[Series]:
    return [Series(rows, "points", colour, label), Series(line, "line", colour, kind=f"{label}, fitted")]
