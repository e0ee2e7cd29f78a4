"""Maps of a value over budgets and numbers of samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.reporting.charts import DARK, STYLES, Series, Tip, dress, label_x, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NUMBERED = 14  # More columns than this leave no room for a number in each cell.


@dataclass(frozen=True)
class Map:
    """A cell for each row of `budget`, `n` and `value`, faded where `forecast` is true.

    `limits` are the ends of the colour scale, and a negative lower one makes the values differences.
    Each of `series` is a path through its rows' `budget` and `n`. A column `about` is added to what hovering shows.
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
        axes.bar(x, 0.92, width=0.95, bottom=y - 0.46, color=shades, linewidth=0)
        if guessed.any():
            stripes = {"fill": False, "hatch": "///", "edgecolor": (1, 1, 1, 0.45), "linewidth": 0}
            axes.bar(x[guessed], 0.92, width=0.95, bottom=y[guessed] - 0.46, **stripes)  # type: ignore[arg-type]
        if len(budgets) <= MOST_NUMBERED:
            for place, height, value, shade in zip(x, y, values, shades, strict=True):
                number = f"{round(100 * value):+d}" if self._signed else f"{100 * value:.0f}"
                ink = "white" if shade[:3] @ (0.3, 0.59, 0.11) < 0.55 else DARK
                axes.text(
                    place,
                    height,
                    number.replace("+0", "0"),
                    ha="center",
                    va="center_baseline",
                    size=8,
                    color=ink,
                    zorder=7,
                )
        for series in self.series:
            axes.plot(*self._places(series.rows), color=series.colour, **STYLES[series.mark] | {"zorder": 6})
        columns = np.arange(len(budgets), dtype=float)
        label_x(axes, columns, 1.3 * columns / len(budgets), [short(budget) for budget in budgets])
        axes.set_yticks(range(len(ns)), [short(n) for n in ns])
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

    def _guessed(self) -> "np.ndarray[tuple[int], np.dtype[np.bool_]]":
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
