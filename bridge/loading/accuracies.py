"""The plain table of accuracies: one row for each (T, N), as a paper prints it."""

from typing import Any

import numpy as np
import pandas as pd

from bridge.errors import InputError
from bridge.loading import columns
from bridge.loading.names import ACCURACIES, with_standard_names
from llm_eval.tabular import standard_name


def is_accuracy_table(frame: pd.DataFrame) -> bool:
    """Whether the table holds an accuracy for each (T, N), and not single samples."""
    names = {ACCURACIES.get(name, name) for name in map(standard_name, getattr(frame, "columns", ()))}
    return {"n", "value"} <= names and "problem" not in names


def validate_accuracies(frame: pd.DataFrame) -> pd.DataFrame:
    """Check a table of (T, N, accuracy).

    Parameters
    ----------
    frame
        Columns `budget` (or `T`), `n` and `accuracy` (or `value`), and optionally `tokens` and `run`. Accuracies are
        shares from 0 to 1, or per cents: those with a "%" sign, or a whole column with nothing in (0, 1].

    Returns
    -------
    pandas.DataFrame
        `[run,] budget, n, value[, tokens]`, in the rows' order. `budget` is Int64, or float64 if any is fractional,
        and is missing throughout where the table has none.

    Raises
    ------
    InputError
        Naming the column, the row and the value at fault.
    """
    if not is_accuracy_table(frame):
        raise InputError("a table of accuracies has the columns budget, n and accuracy, and no 'problem' column")
    given = with_standard_names(frame, ACCURACIES)
    if len(given) == 0:
        raise InputError("the table has no rows")

    clean: dict[str, Any] = {}
    if "run" in given:
        clean["run"] = columns.text(given["run"], required=True, sort=False)
    budget = columns.counts(given["budget"]) if "budget" in given else np.full(len(given), np.nan)
    if not np.isnan(budget).all():
        columns.refuse(given["budget"], np.isnan(budget), "is not allowed where other rows have a budget")
    clean["budget"] = budget if (np.floor(budget) < budget).any() else pd.Series(budget).astype("Int64").array
    clean["n"] = columns.required_counts(given["n"])
    columns.refuse(given["n"], clean["n"] < 1, "is not a number of samples; the least is 1")

    accuracy = given["value"].rename("accuracy")
    value = columns.numbers(accuracy)
    if ((value > 1) | (value == 0)).all():
        value = value / 100
    columns.refuse(
        accuracy,
        ~((value >= 0) & (value <= 1)),
        "is not an accuracy; write all as shares (0.45) or all as per cents (45%)",
    )
    clean["value"] = value
    if "tokens" in given:
        clean["tokens"] = columns.counts(given["tokens"])

    table = pd.DataFrame(clean)
    repeated = table.filter(["run", "budget", "n"]).duplicated().to_numpy()
    columns.refuse(given["n"], repeated, "comes twice at one budget; label different runs in a 'run' column")
    return table
