"""Results from outside the sample table, which a study adds to its report."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bridge.reporting.charts import Chart


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A heading, a paragraph of plain text, charts, and a small table that is shown as it is."""

    title: str
    text: str
    charts: Sequence[Chart] = ()
    table: pd.DataFrame | None = None
