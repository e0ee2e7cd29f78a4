"""What each of the report's charts shows: the paper's Figure 1 (measured) and Figure 3 (forecast)."""

import pandas as pd

from bridge import Backtest
from bridge.reporting.charts import Chart, Series, limits_of
from bridge.reporting.findings import Findings
from bridge.reporting.wording import METHODS, METRICS, unit

# From Okabe and Ito's palette for colour-blind readers.
METRIC_COLOURS = {"majority": "#0072b2", "pass": "#d55e00"}
N_COLOURS = ("#0072b2", "#009e73", "#cc79a7")  # from the largest N down
GREEDY_COLOUR = "#24292f"
N_LABEL = "Samples, N"


def measured(found: Findings) -> list[Chart]:
    """Accuracy against N at the longest budget, and against T for several N."""
    charts = [_against_budget(found)] if found.measured["budget"].nunique() > 1 else []
    return [_against_samples(found), *charts] if found.measured["n"].max() > 1 or not charts else charts


def held_back(found: Findings, backtest: Backtest) -> list[Chart]:
    """For each method: the cells that it saw, its forecasts of the hidden ones, and what was measured there."""
    cells, seen = backtest.cells, backtest.seen
    if found.measured["budget"].nunique() > 1:
        x, label = "budget", _t_label(found)
        colours = _colours([cells["n"].max(), seen.groupby("budget")["n"].max().min(), 1])
        groups = [(cells[cells["n"] == n], seen[seen["n"] == n], hue, f"N = {n:,}") for n, hue in colours.items()]
    else:
        x, label = "n", N_LABEL
        groups = [(cells, seen, METRIC_COLOURS[found.metric], "")]

    panels: dict[str, list[Series]] = {method: [] for method in cells["method"].unique()}
    for method, panel in panels.items():
        for hidden, shown, colour, name in groups:
            forecast = hidden[hidden["method"] == method].sort_values(x)
            panel += [
                Series(shown, "dots", colour, name),
                Series(forecast.assign(value=forecast["truth"]), "rings", colour),
                Series(forecast, "stars", colour, spread=True),
            ]
    limits = limits_of([series for panel in panels.values() for series in panel])
    return [Chart(METHODS.get(method, method), x, label, panel, limits) for method, panel in panels.items()]


def headline_budget(curves: pd.DataFrame) -> int | None:
    """The longest of the budgets that have the most samples."""
    budget = curves.loc[curves["n"] == curves["n"].max(), "budget"].max()
    return None if pd.isna(budget) else int(budget)


def at_budget(rows: pd.DataFrame, budget: int | None) -> pd.DataFrame:
    return rows[rows["budget"].isna() if budget is None else rows["budget"].isin([budget])]


def _against_samples(found: Findings) -> Chart:
    budget = headline_budget(found.measured)
    series = [
        Series(at_budget(rows, budget), "curve", METRIC_COLOURS[metric], METRICS[metric], spread=True)
        for metric, rows in found.curves.items()
    ]
    if found.greedy is not None and len(greedy := at_budget(found.greedy, budget)):
        series.append(Series(greedy, "dashes", GREEDY_COLOUR, "Greedy"))
    title = "Accuracy against samples" + ("" if budget is None else f", at T = {budget:,}")
    return Chart(title, "n", N_LABEL, series, limits_of(series))


def _against_budget(found: Findings) -> Chart:
    rows, counts = found.measured, sorted(found.measured["n"].unique())
    series = [
        Series(rows[rows["n"] == n], "curve", colour, f"N = {n:,}", spread=n == counts[-1])
        for n, colour in _colours([counts[-1], counts[(len(counts) - 1) // 2], 1]).items()
    ]
    if found.greedy is not None and found.greedy["budget"].notna().all():
        series.append(Series(found.greedy, "dashes" if len(found.greedy) > 1 else "dots", GREEDY_COLOUR, "Greedy"))
    title = f"{METRICS[found.metric]} against budget" if counts[-1] > 1 else "Accuracy against budget"
    return Chart(title, "budget", _t_label(found), series, limits_of(series))


def _colours(counts: list[int]) -> dict[int, str]:
    """For the largest N, a middle one and 1, some of which may be the same."""
    largest, middle, one = map(int, counts)
    return {largest: N_COLOURS[0], middle: N_COLOURS[1], one: N_COLOURS[2]} | {largest: N_COLOURS[0]}


def _t_label(found: Findings) -> str:
    return f"Budget, T ({unit(found.run.mode)})"
