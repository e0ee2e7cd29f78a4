"""One figure: its panels, and the numbers behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from bridge.reporting.charts import Chart

SAMPLES, STEPS = "Samples N", "Reasoning steps T"


@dataclass(frozen=True)
class Sheet:
    """Written as NAME.png, NAME.svg and NAME.csv. The table's `panel` column says where each row is drawn."""

    name: str
    table: pd.DataFrame
    charts: Sequence[Chart]
    columns: int = 2

    @classmethod
    def of(cls, name: str, charts: Sequence[Chart], *, columns: int = 2) -> Self:
        """A sheet whose table is the rows of every series, as they are drawn."""
        parts = [
            series.rows.assign(panel=chart.title, series=", ".join(filter(None, [series.label, series.kind])))
            for chart in charts
            for series in chart.series
        ]
        table = pd.concat(parts, ignore_index=True).dropna(axis="columns", how="all")
        return cls(name, table[["panel", "series", *table.columns.drop(["panel", "series"])]], charts, columns)
