"""What `.plot()` draws for each kind of result."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

import bridge
from bridge.reporting import figures, sheets
from bridge.reporting.charts import COLOURS, INK, Chart, Series
from bridge.reporting.sheets import Panel
from bridge.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BUDGETS = 5  # curves in one chart
LABEL_WIDTH = 42  # characters
LETTERS_AN_INCH = 11


def plot(result: Result | pd.DataFrame) -> "Figure":
    from matplotlib import pyplot

    # Going through pyplot turns a notebook's display on. Closing keeps the figure from showing there twice.
    figure = sheets.draw(list(_panels(result)), figure=pyplot.figure())
    if labels := _shared_labels(result):
        width = int(LETTERS_AN_INCH * figure.get_figwidth())
        words = "\n".join(textwrap.fill(label, width) for label in labels)
        figure.suptitle(words, x=0.02, ha="left", size=10, color=INK, parse_math=False)
        figure.set_figheight(figure.get_figheight() + 0.17 * len(words.splitlines()))
    pyplot.close(figure)
    return figure


def _shared_labels(result: Result | pd.DataFrame) -> list[str]:
    """The runs that the whole figure is about: a lone one, or the two of a comparison."""
    table = _main_table(result)
    if "difference" in table and "runs" in table.attrs:
        return [f"{place}: {run}" for place, run in zip(("First", "Second"), table.attrs["runs"], strict=True) if run]
    return [str(table["run"].iloc[0])] if "run" in table and table["run"].nunique() == 1 else []


def _panels(result: Result | pd.DataFrame) -> Iterator[Panel]:
    if isinstance(result, bridge.Plan):
        choices = dict(_runs(result.choice))
        plans = {run or "Cost frontier": (rows, choices[run]) for run, rows in _runs(result.frontier)}
        yield figures.frontiers(plans, result.unit)
        return
    for run, rows in _runs(_main_table(result)):
        for panel in _of_run(result, rows, run):
            yield replace(panel, title=f"{run}\n{panel.title}") if run else panel


def _main_table(result: Result | pd.DataFrame) -> pd.DataFrame:
    match result:
        case bridge.Forecast():
            return result.table.assign(forecast=True)
        case bridge.Plan():
            return result.frontier
        case bridge.Backtest():
            return result.cells
        case bridge.Diagnosis():
            return result.summary
        case bridge.Twin():
            return result.surface
        case pd.DataFrame():
            return result
    raise TypeError(f"There is no plot of a {type(result).__name__}.")


def _of_run(result: Result | pd.DataFrame, rows: pd.DataFrame, run: str) -> Iterator[Panel]:
    match result:
        case bridge.Backtest():
            trial = f"pilot == 0 and hidden == {rows['hidden'].iloc[-1]!r}"
            yield from figures.held_back(rows.query(trial), dict(_runs(result.seen))[run].query(trial))
        case bridge.Twin():
            yield from figures.twin_surfaces(rows)
            yield from figures.twin_gaps(dict(_runs(result.gaps))[run], rows)
        case bridge.Diagnosis():
            x, label = ("budget", "Budget, T") if rows["budget"].notna().all() else ("n", figures.N_LABEL)
            names = {"vote": "The vote wins", "pass": "Some sample is right", "misled": "A wrong answer leads"}
            series = [
                Series(rows.assign(value=rows[name]), "curve", colour, words)
                for colour, (name, words) in zip(COLOURS, names.items(), strict=False)
            ]
            yield Chart("Shares of the problems", x, label, series)
        case _ if "difference" in rows:
            yield from _surface("Second less first", rows.assign(value=rows["difference"]))
        case _:
            yield from _surface("Accuracy", rows)


def _surface(what: str, rows: pd.DataFrame) -> Iterator[Chart]:
    budgets = rows["budget"].dropna().unique()
    if rows["n"].nunique() > 1 or len(budgets) <= 1:
        shown = budgets[:: -max(1, -(-len(budgets) // MOST_BUDGETS))]
        curves = {f"T = {budget:,}": rows[rows["budget"] == budget] for budget in shown}
        yield figures.against_samples(f"{what} against samples", curves or {"": rows})
    if len(budgets) > 1:
        yield figures.against_budget(f"{what} against budget", rows)


def _runs(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each run's rows, under a label that fits a panel. A lone run's heads the figure instead."""
    if "run" not in table or table["run"].nunique() == 1:
        return [("", table)]
    return [(textwrap.fill(str(run), LABEL_WIDTH), rows) for run, rows in table.groupby("run", sort=False)]
