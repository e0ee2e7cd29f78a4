"""One figure: its panels, and the numbers behind them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bridge.reporting.charts import Chart


@dataclass(frozen=True)
class Sheet:
    """Written as NAME.png, NAME.svg and NAME.csv. The table's `panel` column says where each row is drawn."""

    name: str
    table: pd.DataFrame
    charts: Sequence[Chart]
