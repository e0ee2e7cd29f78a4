"""Maps of a value over budgets and numbers of samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bridge.arrays import Bools, Floats
from bridge.reporting.charts import DARK, STYLES, Series, Tip, dress, label_x, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NUMBERED = 14  # More columns or rows than this leave no room for a number in each cell.
MOST_ROOMY = 9  # Up to this many, numbers are as large as the labels, and a narrow page still shows them.
_RIMMED: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": 0.7, "markersize": 14}


@dataclass(frozen=True)
class Map:
    """A cell for each row of `budget`, `n` and `value`, hatched where `forecast` is true.

    `limits` are the ends of the colour scale, and a negative lower one makes the values differences.
    Each of `series` marks its rows' `budget` and `n`. A column `about` is added to what hovering shows.
    """

    title: str
    x_label: str
    cells: pd.DataFrame
    limits: tuple[float, float]
    series: Sequence[Series] = ()

    def draw(self, axes: "Axes") -> None:
        from matplotlib import colormaps
        from matplotlib.colors import Normalize

        budgets, ns = self._along("budget"), self._along("n")
        x, y = self._places(self.cells)
        values, guessed = self.cells["value"].to_numpy(float), self._guessed()
        shades = colormaps["PuOr" if self._signed else "Blues"](Normalize(*self.limits)(values) * 0.84 + 0.08)
        _tile(axes, x, y, facecolors=shades, linewidths=0)
        stripes = (1, 1, 1, 0.35)
        _tile(axes, x[guessed], y[guessed], facecolors="none", edgecolors=stripes, linewidths=0, hatch="///")
        if (most := max(len(budgets), len(ns))) <= MOST_NUMBERED:
            size = 10 if most <= MOST_ROOMY else 8
            for place, height, value, shade in zip(x, y, values, shades, strict=True):
                points = round(100 * value)
                number = f"{points:+d}" if self._signed and points else str(points)
                ink = "white" if shade[:3] @ (0.3, 0.59, 0.11) < 0.55 else DARK
                axes.text(place, height, number, ha="center", va="center_baseline", size=size, color=ink)
        for series in self.series:
            across, up = self._places(series.rows)
            if series.mark == "boxes":
                across, up = np.unique(np.round([across, up]), axis=1)
                _tile(axes, across, up, facecolors="none", edgecolors=series.colour, linewidths=1.6, clip_on=False)
            else:  # On the cell's edge, clear of its number.
                axes.plot(across + 0.36, up, color=series.colour, clip_on=False, **STYLES[series.mark] | _RIMMED)
        columns = np.arange(len(budgets), dtype=float)
        label_x(axes, columns, 1.15 * columns / len(budgets), [short(budget) for budget in budgets])
        rows = np.arange(len(ns))[:: -(1 + len(ns) // MOST_NUMBERED)]
        axes.set_yticks(rows, [short(n) for n in ns[rows]])
        axes.set(xlim=(-0.5, len(budgets) - 0.5), ylim=(-0.5, len(ns) - 0.5))
        dress(axes, self.x_label, "Samples, N")

    def tips(self) -> Iterator[Tip]:
        for x, y, row in zip(*self._places(self.cells), self.cells.to_dict("records"), strict=True):
            value = f"{100 * row['value']:+.1f} points" if self._signed else f"{row['value']:.1%}"
            lines = value, f"T = {row['budget']:,.0f}, N = {row['n']:,}", row.get("about", "")
            yield Tip(x, y, "\n".join(filter(None, lines)))

    @property
    def _signed(self) -> bool:
        return self.limits[0] < 0

    def _guessed(self) -> Bools:
        return np.asarray(self.cells.get("forecast", np.zeros(len(self.cells))), bool)

    def _along(self, column: str) -> Floats:
        return np.unique(self.cells[column].to_numpy(float))

    def _places(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        """Where rows lie, in cells from the lower left. One that falls between cells is placed by its logarithm."""
        x, y = (
            np.interp(np.log1p(rows[column].to_numpy(float)), np.log1p(along), np.arange(len(along)))
            for column in ("budget", "n")
            for along in [self._along(column)]
        )
        return x, y


def _tile(axes: "Axes", x: Floats, y: Floats, **style: Any) -> None:
    from matplotlib.collections import PolyCollection

    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (0.475, 0.46)
    axes.add_collection(PolyCollection(list(np.c_[x, y][:, None] + corners), **style))
