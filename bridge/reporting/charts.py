"""Draw a chart as SVG for a page. Titles and legends stay outside it, so no label ever reaches matplotlib."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bridge.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Mark = Literal["curve", "dashes", "dots", "stars", "rings"]
INK, GRID = "#57606a", "#e6e9ed"
_STYLES: dict[Mark, dict[str, Any]] = {
    "curve": {"marker": "o", "markersize": 4, "linewidth": 1.8},
    "dashes": {"linestyle": (0, (4, 3)), "linewidth": 1.4},
    "dots": {"marker": "o", "markersize": 5.5, "linewidth": 0.8, "zorder": 4},
    "stars": {"marker": "*", "markersize": 12, "markeredgewidth": 0, "linestyle": "none", "zorder": 5},
    "rings": {"marker": "o", "markersize": 5.5, "markerfacecolor": "white", "linewidth": 1, "zorder": 3},
}


@dataclass(frozen=True)
class Series:
    """Rows with `value` and the chart's x column. With `spread`, their `low` and `high` are drawn too."""

    rows: pd.DataFrame
    mark: Mark
    colour: str
    label: str = ""
    spread: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    x: str
    x_label: str
    series: Sequence[Series]
    limits: tuple[float, float]

    def figure(self) -> "Figure":
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5.4, 3.6))
        axes = figure.add_axes((0.115, 0.165, 0.845, 0.8))
        places = np.unique(np.concatenate([series.rows[self.x].to_numpy(float) for series in self.series]))
        _lay_out_x(axes, places)
        for series in reversed(self.series):  # the first lies on top
            _draw(axes, series, series.rows[self.x].to_numpy(float))
        axes.set_ylim(self.limits)
        axes.locator_params(axis="y", nbins=7, steps=[1, 2, 5, 10])
        axes.yaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6) + 0:g}%")
        axes.set_xlabel(self.x_label, color=INK, labelpad=9, parse_math=False)
        axes.grid(axis="y", color=GRID)
        axes.set_axisbelow(True)
        axes.tick_params(length=0, pad=7, colors=INK)
        axes.spines[:].set_visible(False)
        return figure

    def svg(self, name: str) -> str:
        """An element that takes its size and font from the page. `name` keeps its ids apart from other charts'."""
        import matplotlib.style

        buffer = io.StringIO()
        with matplotlib.style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": name}]):
            self.figure().savefig(buffer, format="svg", transparent=True)
        drawing = buffer.getvalue()
        drawing = drawing[drawing.index("<svg") :]
        unwanted = r'<metadata>.*?</metadata>|<style.*?</style>|(?<=<g) id="[^"]*"|font[a-z-]*: [^;"]*;? ?'
        drawing = re.sub(r' (width|height)="[\d.]+pt"', "", re.sub(unwanted, "", drawing, flags=re.DOTALL))
        return re.sub(r"\s+", " ", drawing).replace("<svg", '<svg stroke-linejoin="round"', 1)


def limits_of(series: Sequence[Series]) -> tuple[float, float]:
    """A range of accuracy that holds every series, for charts that stand side by side."""
    drawn = [one.rows[["value", "low", "high"] if one.spread else ["value"]].to_numpy(float).ravel() for one in series]
    values = np.concatenate(drawn)
    low, high = np.nanmin(values), np.nanmax(values)
    step = next((step for step in (0.02, 0.05, 0.1) if high - low <= 5 * step), 0.2)
    low, high = np.floor(low / step + 1e-9) * step, np.ceil(high / step - 1e-9) * step
    margin = 0.04 * max(high - low, 0.1)
    return low - margin, high + margin


def _draw(axes: "Axes", series: Series, x: Floats) -> None:
    value = series.rows["value"].to_numpy(float)
    if series.mark == "dashes" and len(x) == 1:
        axes.axhline(value[0], color=series.colour, **_STYLES["dashes"])
    else:
        axes.plot(x, value, color=series.colour, clip_on=False, **_STYLES[series.mark])
    if series.spread and series.mark == "curve" and len(x) > 1:
        axes.fill_between(x, series.rows["low"], series.rows["high"], color=series.colour, alpha=0.13, linewidth=0)
    elif series.spread:
        axes.vlines(x, series.rows["low"], series.rows["high"], color=series.colour, alpha=0.3, linewidth=4)


def _lay_out_x(axes: "Axes", places: Floats) -> None:
    """Use the scale that spreads the measured places more evenly, and label as many of them as fit."""

    def spaced(values: Floats) -> Floats:
        return np.interp(values, [values[0], values[-1]], [0, 1])

    position = spaced(places)
    if len(places) > 2 and places[0] > 0 and np.diff(spaced(np.log(places))).max() < np.diff(position).max():
        axes.set_xscale("log")
        position = spaced(np.log(places))
    labels = [f"{place / 1000:g}k" if place >= 1000 and place % 100 == 0 else f"{place:.0f}" for place in places]
    kept = [len(places) - 1]
    for index in reversed(range(len(places) - 1)):
        if position[kept[-1]] - position[index] >= 0.03 + 0.016 * (len(labels[index]) + len(labels[kept[-1]])):
            kept.append(index)
    axes.set_xticks(places[kept], [labels[index] for index in kept])
    axes.minorticks_off()
    axes.margins(x=0.04)
