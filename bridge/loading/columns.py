"""Turn one column, as people write it, into its proper type. Text is parsed once for each distinct value."""

import math
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from bridge.errors import InputError

Rows = NDArray[np.intp] | slice
Parsed = tuple[NDArray[Any], Rows]  # values, and the index that spreads them over the rows

LARGEST_COUNT = 10**15  # still exact as a float
_TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "correct"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "incorrect"], 0.0),
}
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # a thousand and more, or one and a bit
_GROUPED = re.compile(r"[1-9]\d{0,2}([,\s'\u2019]\d{3})+(\.\d+)?")
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+")


def refuse(column: pd.Series, wrong: NDArray[np.bool_], reason: str) -> None:
    """Raise an error that names the first wrong cell, if there is one."""
    if not wrong.any():
        return
    first = int(wrong.argmax())
    [value] = column.iloc[first : first + 1].tolist()
    shown = "an empty cell" if pd.isna(value) is True else reprlib.repr(value)
    others = f" (and {wrong.sum() - 1:,} more)" if wrong.sum() > 1 else ""
    raise InputError(f"column {column.name!r}, row {column.index[first]}{others}: {shown} {reason}")


def text(column: pd.Series, *, required: bool = False, sort: bool = True, blank: Sequence[str] = ()) -> pd.Categorical:
    """Stripped text with no unused category, missing where empty or `blank`. The numbers 18 and 18.0 are both "18"."""
    codes, values = distinct(column)
    spelled = values if values.dtype == "str" else pd.Index([_spell(value) for value in values], dtype="str")
    stripped = spelled.str.strip()
    used = np.zeros(len(values) + 1, dtype=bool)
    used[codes] = True
    recode, categories = stripped.where(used[:-1] & ~stripped.isin(["", *blank])).factorize(sort=sort)
    if not np.array_equal(recode, np.arange(len(values))):
        codes = np.append(recode, -1).astype(codes.dtype)[codes]
    if required:
        refuse(column, codes < 0, f"is not allowed: every row needs its {column.name}")
    return categorical(codes, categories)


def categorical(codes: NDArray[Any], categories: Any) -> pd.Categorical:
    labels = pd.Index(categories, dtype="str")
    return cast(pd.Categorical, pd.Categorical.from_codes(_owned(codes), labels, validate=False))


def flags(column: pd.Series, *, required: bool = False) -> pd.arrays.BooleanArray:
    """True, false or missing, from any usual spelling."""
    if pd.api.types.is_bool_dtype(column) and not (required and column.hasnans):
        return pd.arrays.BooleanArray(_owned(column.to_numpy(bool, na_value=False)), _owned(column.isna()))
    values, rows = _parsed(column, _TRUTH.__getitem__, "is neither true nor false (write true/false, yes/no or 1/0)")
    missing = np.isnan(values)[rows]
    if required:
        refuse(column, missing, "is no verdict; if the request failed, leave the row out")
    return pd.arrays.BooleanArray((values == 1)[rows], missing)


def numbers(column: pd.Series) -> NDArray[np.float64]:
    """Real numbers, NaN where missing. Text may have a decimal comma or a per cent sign."""
    if column.dtype == "str":
        with suppress(pa.ArrowInvalid):  # Scores are all distinct, so plain ones are worth parsing in bulk.
            return _owned(pa.array(column).cast(pa.float64()), np.float64)
    values, rows = _numeric(column, {".": "."}, "is not a plain number such as 0.25 or 1250")
    return _owned(values[rows], np.float64)


def counts(column: pd.Series) -> NDArray[np.float64]:
    """Numbers of things, or their means, NaN where missing.

    "1.000" is refused, unless another cell shows that the point is decimal.
    """
    values, rows = _counts(column)
    return _owned(values[rows], np.float64)


def whole_counts(column: pd.Series) -> pd.arrays.IntegerArray:
    """As `counts`, where a fraction is a fault."""
    values, rows = _counts(column)
    if values.dtype.kind != "f":
        return pd.arrays.IntegerArray(_owned(values, np.int64), np.zeros(len(values), dtype=bool))
    _refuse_values(column, np.floor(values) < values, rows, "is not a whole number")
    missing = np.isnan(values)
    return pd.arrays.IntegerArray(np.where(missing, 0, values).astype(np.int64)[rows], missing[rows])


def required_counts(column: pd.Series) -> NDArray[np.int64]:
    """As `whole_counts`, where an empty cell is a fault too."""
    values = whole_counts(column)
    refuse(column, values.isna(), f"is not allowed: every row needs its {column.name}")
    return values.to_numpy(np.int64)


def combined(*parts: NDArray[Any]) -> NDArray[np.int64]:
    """One integer for each combination of non-negative integers."""
    sizes = [int(part.max()) + 1 for part in parts]
    if math.prod(sizes) >= 2**63:
        return np.unique(np.column_stack(parts), axis=0, return_inverse=True)[1]
    key = parts[0].astype(np.int64)
    for part, size in zip(parts[1:], sizes[1:], strict=True):
        if size > 1:
            key *= size
            key += part
    return key


def distinct(column: pd.Series) -> tuple[NDArray[np.intp], "pd.Index[Any]"]:
    """Codes into the distinct values, -1 where missing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories
    if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed"):
        column = column.map(lambda value: str(value) if isinstance(value, bool) else value)  # or True would be 1
    try:
        codes, values = column.factorize()
    except (TypeError, NotImplementedError):
        nested = np.array([not pd.api.types.is_scalar(value) for value in column])
        refuse(column, nested, "is not a single value; a cell must hold one text or number")
        raise
    return codes, pd.Index(values)


def _owned(values: Any, dtype: type | None = None) -> NDArray[Any]:
    """An array that shares no memory with the caller's table, copied only if it has to be."""
    return np.require(values, dtype, ["OWNDATA", "WRITEABLE", "ENSUREARRAY"])


def _counts(column: pd.Series) -> Parsed:
    values, rows = _numeric(column, {",": ""}, "is not a plain count such as 1024")
    _refuse_values(column, values < 0, rows, "is negative")
    _refuse_values(column, values > LARGEST_COUNT, rows, f"is above the limit of {LARGEST_COUNT:.0e}")
    return values, rows


def _refuse_values(column: pd.Series, wrong: NDArray[np.bool_], rows: Rows, reason: str) -> None:
    if wrong.any():
        refuse(column, wrong[rows], reason)


def _numeric(column: pd.Series, marks: dict[str, str], reason: str) -> Parsed:
    if pd.api.types.is_integer_dtype(column) and not column.hasnans:
        return column.to_numpy(), slice(None)
    if pd.api.types.is_any_real_numeric_dtype(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan), slice(None)
    cells = (str(value).strip() for value in distinct(column)[1].tolist())
    shown = {match[1]: "." for cell in cells if (match := _DECIMAL.fullmatch(cell)) and not AMBIGUOUS.fullmatch(cell)}
    return _parsed(column, partial(_number, marks=marks | shown), reason)


def _parsed(column: pd.Series, parse: Callable[[str], float], reason: str) -> Parsed:
    codes, values = distinct(column)
    parsed = np.full(len(values) + 1, np.nan)
    unreadable = np.zeros(len(values) + 1, dtype=bool)
    for index, value in enumerate(values.tolist()):
        spelled = _spell(value).strip().casefold()
        try:
            parsed[index] = math.nan if spelled in MISSING else parse(spelled)
        except (KeyError, ValueError):
            unreadable[index] = True
    _refuse_values(column, unreadable, codes, reason)
    return parsed, codes


def _spell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _number(spelled: str, *, marks: Mapping[str, str]) -> float:
    """`marks` says what the mark in "1,250" or "1.250" stands for in this column: a point, or nothing."""
    if ambiguous := AMBIGUOUS.fullmatch(spelled):
        return float(spelled.replace(ambiguous[1], marks[ambiguous[1]]))
    if _GROUPED.fullmatch(spelled):
        return float(re.sub(r"[^\d.]", "", spelled))
    value = float(spelled.removesuffix("%").replace(",", ".").replace("\u2212", "-"))
    return value / 100 if spelled.endswith("%") else value
