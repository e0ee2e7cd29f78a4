import numpy as np

from bridge.arrays import Floats, Ints
from bridge.measuring.cells import Cells


def mode_of(cells: Cells) -> str | None:
    return str(cells.rows["mode"].iloc[0]) if "mode" in cells.rows else None


def expected_tokens(cells: Cells, budgets: Ints) -> Floats:
    return np.interp(budgets, cells.budgets, cells.column_mean("tokens"))
