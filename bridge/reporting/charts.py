"""Line charts of accuracies and risks. Titles and legends are left to the page or sheet that holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from bridge.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

Mark = Literal["curve", "line", "dashes", "points", "dots", "stars", "rings", "boxes"]
Scale = Literal["share", "linear", "log"]
INK, GRID, DARK = "#57606a", "#e6e9ed", "#24292f"
# Okabe and Ito's palette for colour-blind readers, without the yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", DARK)
STYLES: dict[Mark, dict[str, Any]] = {
    "curve": {"marker": "o", "markersize": 4, "linewidth": 1.8},
    "line": {"linewidth": 1.8},
    "dashes": {"linestyle": (0, (4, 3)), "linewidth": 1.4},
    "points": {"marker": "o", "markersize": 5, "markeredgewidth": 0, "linestyle": "none", "zorder": 4},
    "dots": {"marker": "o", "markersize": 5.5, "linewidth": 0.8, "zorder": 4},
    "stars": {"marker": "*", "markersize": 12, "markeredgewidth": 0, "linestyle": "none", "zorder": 5},
    "rings": {"marker": "o", "markersize": 5.5, "markerfacecolor": "white", "linewidth": 1, "zorder": 3},
    "boxes": {"marker": "s", "markersize": 8, "markerfacecolor": "none", "linestyle": "none"},
}
MOST_TICKS = 16  # With more places than this, round numbers label the axis better than the places themselves.


class Tip(NamedTuple):
    """What to say of the point (x, y) when it is hovered over."""

    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Series:
    """Rows with `value` and the chart's x column. With `spread`, their `low` and `high` are drawn too.

    A series without a `label` stays out of the legend, and `kind` then names it on hover.
    So does a column `about`, for each row. A single row drawn as "dashes" is a level line across the chart.
    """

    rows: pd.DataFrame
    mark: Mark
    colour: str
    label: str = ""
    spread: bool = False
    kind: str = ""


@dataclass(frozen=True)
class Chart:
    """Series against their column `x`, on a log axis if that spreads them more evenly.

    `scale` is that of the values: "share" for per cents, and "linear" or "log" for risks and other numbers.
    """

    title: str
    x: str
    x_label: str
    series: Sequence[Series]
    limits: tuple[float, float] | None = None
    y_label: str = ""
    scale: Scale = "share"

    def draw(self, axes: "Axes") -> None:
        _lay_out_x(axes, np.unique(np.concatenate([series.rows[self.x].to_numpy(float) for series in self.series])))
        for series in reversed(self.series):  # the first lies on top
            _draw(axes, series, series.rows[self.x].to_numpy(float))
        if self.scale == "log":
            axes.set_yscale("log")
        else:
            axes.locator_params(axis="y", nbins=7, steps=[1, 2, 5, 10])
        if self.scale == "share":
            axes.yaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6) + 0:g}%")
        if limits := self.limits or (limits_of(self.series) if self.scale == "share" else None):
            axes.set_ylim(limits)
        if self.scale == "log":
            _label_log(axes.yaxis, *axes.get_ylim())
        axes.grid(axis="y", color=GRID)
        dress(axes, self.x_label, self.y_label)

    def tips(self) -> Iterator[Tip]:
        form = ".1%" if self.scale == "share" else ".4g"
        for series in self.series:
            name = ", ".join(filter(None, [series.label, series.kind]))
            for row in series.rows.dropna(subset="value").to_dict("records"):
                ranged = pd.notna(row.get("low")) and series.spread
                value = f"{row['value']:{form}}" + (f" ({row['low']:{form}} to {row['high']:{form}})" if ranged else "")
                place = f"{self.x_label}: {row[self.x]:,.{0 if row[self.x] >= 1000 or row[self.x] % 1 == 0 else 2}f}"
                yield Tip(row[self.x], row["value"], "\n".join(filter(None, [value, name, row.get("about"), place])))


def limits_of(series: Sequence[Series]) -> tuple[float, float]:
    """A range of accuracy that holds every series, for charts that stand side by side."""
    drawn = [one.rows[["value", "low", "high"] if one.spread else ["value"]].to_numpy(float).ravel() for one in series]
    values = np.concatenate(drawn)
    low, high = np.nanmin(values), np.nanmax(values)
    step = next((step for step in (0.02, 0.05, 0.1) if high - low <= 5 * step), 0.2)
    low, high = np.floor(low / step + 1e-9) * step, np.ceil(high / step - 1e-9) * step
    margin = 0.04 * max(high - low, 0.1)
    return low - margin, high + margin


def dress(axes: "Axes", x_label: str, y_label: str) -> None:
    axes.set_xlabel(x_label, color=INK, labelpad=9, parse_math=False)
    axes.set_ylabel(y_label, color=INK, labelpad=7, parse_math=False)
    axes.set_axisbelow(True)
    axes.tick_params(which="both", length=0, pad=7, colors=INK)
    axes.spines[:].set_visible(False)


def short(number: float) -> str:
    """A tick's label, such as 0.25, 512 or 16k."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= number < 1000 * size and round(number) % (size / 10) == 0:
            return f"{number / size:g}{suffix}"
    return f"{number:.0f}" if 1000 <= number < 1e6 else f"{number:.3g}"


def label_x(axes: "Axes", places: Floats, position: Floats, labels: Sequence[str]) -> None:
    """Label as many places as fit. `position` runs from 0 to 1 along the axis."""
    kept = [len(places) - 1]
    for index in reversed(range(len(places) - 1)):
        if position[kept[-1]] - position[index] >= 0.02 + 0.0145 * (len(labels[index]) + len(labels[kept[-1]])):
            kept.append(index)
    axes.set_xticks(places[kept], [labels[index] for index in kept])


def _draw(axes: "Axes", series: Series, x: Floats) -> None:
    value = series.rows["value"].to_numpy(float)
    if series.mark == "dashes" and len(x) == 1:
        axes.axhline(value[0], color=series.colour, **STYLES["dashes"])
    else:
        axes.plot(x, value, color=series.colour, **STYLES[series.mark])
    if series.spread and series.mark in ("curve", "line", "dashes") and len(x) > 1:
        axes.fill_between(x, series.rows["low"], series.rows["high"], color=series.colour, alpha=0.13, linewidth=0)
    elif series.spread:
        axes.vlines(x, series.rows["low"], series.rows["high"], color=series.colour, alpha=0.3, linewidth=4)


def _lay_out_x(axes: "Axes", places: Floats) -> None:
    def spaced(values: Floats) -> Floats:
        return np.interp(values, [values[0], values[-1]], [0, 1])

    many, position = len(places) > MOST_TICKS, spaced(places)
    if len(places) > 2 and places[0] > 0:
        logarithmic = spaced(np.log(places))
        if np.median(position) < 0.25 if many else np.diff(logarithmic).max() < np.diff(position).max():
            axes.set_xscale("log")
            position = logarithmic
    if not many:
        label_x(axes, places, position, [short(place) for place in places])
    elif axes.get_xscale() == "log":
        _label_log(axes.xaxis, places[0], places[-1])
    else:
        axes.xaxis.set_major_formatter(lambda place, _: short(place))
        axes.locator_params(axis="x", nbins=7, steps=[1, 2, 5, 10])
    axes.minorticks_off()
    axes.margins(x=0.04)


def _label_log(axis: "Axis", low: float, high: float) -> None:
    """Plain numbers, and more than the powers of ten where the range is narrow."""
    from matplotlib.ticker import LogLocator, NullLocator

    decades = np.log10(high / low)
    axis.set_major_locator(LogLocator(subs=(1,) if decades > 2.5 else (1, 2, 5) if decades > 0.8 else "all"))
    axis.set_major_formatter(lambda value, _: short(value))
    axis.set_minor_locator(NullLocator())
