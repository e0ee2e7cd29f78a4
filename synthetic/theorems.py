"""What the paper's theorems give at some settings."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Theorems:
    """A result has rows only where its conditions hold.

    Attributes
    ----------
    table : DataFrame
        The column `result` names the theorem.
    notes : tuple of str
        For each result that is left out somewhere, the condition that fails.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
