"""What each chart shows, from the tables of a result. The report and `.plot()` both draw these."""

from collections.abc import Mapping

import pandas as pd

import bridge
from bridge.reporting.charts import COLOURS, DARK, Chart, Mark, Series, limits_of
from bridge.reporting.maps import Map
from bridge.reporting.sheets import Panel
from bridge.reporting.wording import METHODS, unit

N_COLOURS = (COLOURS[0], COLOURS[2], COLOURS[3])  # from the largest N down
N_LABEL = "Samples, N"
GAP_LINES: tuple[tuple[str, Mark, str], ...] = (("lead", "curve", "measured"), ("fitted", "dashes", "fitted"))


def against_samples(title: str, curves: Mapping[str, pd.DataFrame], greedy: pd.DataFrame | None = None) -> Chart:
    """A curve for each label."""
    series = [
        one
        for place, (label, rows) in enumerate(curves.items())
        for one in _curve(rows, COLOURS[place % len(COLOURS)], label, spread=len(curves) <= 3)
    ]
    return Chart(title, "n", N_LABEL, [*series, *_baseline(greedy)])


def against_budget(title: str, rows: pd.DataFrame, greedy: pd.DataFrame | None = None) -> Chart:
    """Curves for the most samples that were measured, a middling number and the fewest."""
    counts = sorted((_measured(rows) if len(_measured(rows)) else rows)["n"].unique())
    series = [
        one
        for n, colour in _colours(counts[-1], counts[(len(counts) - 1) // 2], counts[0]).items()
        for one in _curve(rows[rows["n"] == n], colour, f"N = {n:,}", spread=n == counts[-1])
    ]
    return Chart(title, "budget", _t_label(rows), [*series, *_baseline(greedy)])


def held_back(cells: pd.DataFrame, seen: pd.DataFrame) -> list[Chart]:
    """For each method in one pilot of a backtest: what it saw, its forecasts, and what was measured there."""
    if pd.concat([cells, seen])["budget"].nunique() > 1:
        x, label = "budget", _t_label(seen)
        colours = _colours(cells["n"].max(), seen.groupby("budget")["n"].max().min(), 1)
        groups = [(cells[cells["n"] == n], seen[seen["n"] == n], hue, f"N = {n:,}") for n, hue in colours.items()]
    else:
        x, label = "n", N_LABEL
        groups = [(cells, seen, COLOURS[0], "")]

    panels: dict[str, list[Series]] = {method: [] for method in cells["method"].unique()}
    for method, panel in panels.items():
        for hidden, shown, colour, name in groups:
            forecast = hidden[hidden["method"] == method].sort_values(x)
            panel += [
                Series(shown, "dots", colour, name, kind="seen"),
                Series(forecast.assign(value=forecast["truth"]), "rings", colour, kind=f"{name} held back".strip()),
                Series(forecast, "stars", colour, spread=True, kind=f"{name} forecast".strip()),
            ]
    limits = limits_of([series for panel in panels.values() for series in panel])
    return [Chart(METHODS.get(method, method), x, label, panel, limits) for method, panel in panels.items()]


def frontiers(plans: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]], cost_unit: str) -> Chart:
    """For each label, a frontier and the choice on it."""
    series = []
    for place, (label, (frontier, choice)) in enumerate(plans.items()):
        colour = COLOURS[place % len(COLOURS)]
        series += [
            Series(
                _with_setting(choice),
                "stars",
                COLOURS[1] if len(plans) == 1 else colour,
                "The choice" * (len(plans) == 1),
            ),
            Series(_with_setting(frontier), "line", colour, label, spread=len(plans) <= 3),
        ]
    return Chart("The best accuracy at each cost", "cost", f"{cost_unit.capitalize()} a problem", series)


def accuracy_map(surface: pd.DataFrame, plan: "bridge.Plan | None") -> Map:
    about = [
        f"{'forecast' if row['forecast'] else 'measured'}, {row['low']:.1%} to {row['high']:.1%}"
        for row in surface.to_dict("records")
    ]
    paths = (
        [
            Series(plan.choice, "stars", COLOURS[1], "The choice"),
            Series(plan.frontier, "boxes", COLOURS[4], "Cost frontier"),
        ]
        if plan
        else []
    )
    limits = float(surface["value"].min()), float(surface["value"].max())
    return Map("Accuracy, per cent", _t_label(surface), surface.assign(about=about), limits, paths)


def twin_surfaces(surface: pd.DataFrame) -> list[Panel]:
    """The run's surface, the twin's, and their difference. Hatching marks what the fit did not see."""
    if surface["budget"].nunique() <= 1:
        twin = surface.assign(value=surface["twin"])
        series = [
            Series(surface[~surface["held_back"]], "dots", COLOURS[0], "Model, seen"),
            Series(surface[surface["held_back"]], "rings", COLOURS[0], "Model, held back"),
            Series(twin, "line", COLOURS[1], "Twin"),
        ]
        return [Chart("The model and its twin", "n", N_LABEL, [one for one in series if len(one.rows)])]
    cells = surface.assign(
        forecast=surface["held_back"], about=surface["held_back"].map({True: "held back", False: "seen"})
    )
    both = surface[["value", "twin"]].to_numpy()
    limits, widest = (float(both.min()), float(both.max())), max(float(surface["difference"].abs().max()), 0.1)
    label = _t_label(surface)
    return [
        Map("The model, per cent", label, cells, limits),
        Map("Its twin, per cent", label, cells.assign(value=surface["twin"]), limits),
        Map("Twin less model, points", label, cells.assign(value=surface["difference"]), (-widest, widest)),
    ]


def twin_gaps(gaps: pd.DataFrame, surface: pd.DataFrame) -> list[Chart]:
    if gaps["budget"].nunique() <= 1 or "lead" not in gaps:
        return []
    series = [
        Series(rows.assign(value=rows[column]), mark, colour, f"{str(side).capitalize()}, {name}")
        for colour, (side, rows) in zip(COLOURS, gaps.groupby("side", sort=False), strict=False)
        for column, mark, name in GAP_LINES
        if rows[column].notna().any()
    ]
    return [Chart("The gap Δ, where the right answer leads", "budget", _t_label(surface), series)] if series else []


def _curve(rows: pd.DataFrame, colour: str, label: str, *, spread: bool) -> list[Series]:
    """A line through what was measured, and stars for the rows that are marked as `forecast`."""
    measured = _measured(rows)
    forecast = rows.drop(measured.index)
    series = [
        Series(measured, "curve", colour, label, spread, kind="measured"),
        Series(
            forecast,
            "stars",
            colour,
            "" if len(measured) else label,
            spread,
            kind=f"{label * bool(len(measured))} forecast".strip(),
        ),
    ]
    return [one for one in series if len(one.rows)]


def _measured(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows["forecast"]] if "forecast" in rows else rows


def _baseline(greedy: pd.DataFrame | None) -> list[Series]:
    return [] if greedy is None or greedy.empty else [Series(greedy, "dashes", DARK, "Greedy")]


def _with_setting(offers: pd.DataFrame) -> pd.DataFrame:
    budgets = ["" if pd.isna(budget) else f"T = {budget:,}, " for budget in offers["budget"]]
    return offers.assign(about=[f"{budget}N = {n:,}" for budget, n in zip(budgets, offers["n"], strict=True)])


def _colours(largest: int, middle: int, fewest: int) -> dict[int, str]:
    """Some of the three may be the same."""
    return {largest: N_COLOURS[0], middle: N_COLOURS[1], fewest: N_COLOURS[2]} | {largest: N_COLOURS[0]}


def _t_label(rows: pd.DataFrame) -> str:
    return f"Budget, T ({unit(rows['mode'].iloc[0] if 'mode' in rows else None)})"
