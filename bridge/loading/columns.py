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

LARGEST_COUNT = 10**15  # still exact as a float
_TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "correct"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "incorrect"], 0.0),
}
_NO_NUMBER = {"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # a thousand and more, or one and a bit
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
        codes = np.append(recode, -1)[codes]
    if required:
        refuse(column, codes < 0, f"is not allowed: every row needs its {column.name}")
    return categorical(codes, categories)


def categorical(codes: NDArray[Any], categories: Any) -> pd.Categorical:
    return cast(pd.Categorical, pd.Categorical.from_codes(codes, pd.Index(categories, dtype="str"), validate=False))


def flags(column: pd.Series, *, required: bool = False) -> pd.arrays.BooleanArray:
    """True, false or missing, from any usual spelling."""
    if pd.api.types.is_bool_dtype(column) and not (required and column.hasnans):
        return pd.arrays.BooleanArray(column.to_numpy(dtype=bool, na_value=False), column.isna().to_numpy())
    values = _parsed(column, _TRUTH.__getitem__, "is neither true nor false (write true/false, yes/no or 1/0)")
    if required:
        refuse(column, np.isnan(values), "is no verdict; if the request failed, leave the row out")
    return pd.arrays.BooleanArray(values == 1, np.isnan(values))


def numbers(column: pd.Series) -> NDArray[np.float64]:
    """Real numbers, NaN where missing. Text may have a decimal comma or a per cent sign."""
    if column.dtype == "str":
        with suppress(pa.ArrowInvalid):  # Scores are all distinct, so plain ones are worth parsing in bulk.
            return pa.array(column).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return _numeric(column, {".": "."}, "is not a plain number such as 0.25 or 1250")


def counts(column: pd.Series, *, whole: bool = True, required: bool = False) -> NDArray[np.float64]:
    """Numbers of things, NaN where missing. "1.000" is refused, unless another cell shows that the point is decimal."""
    values = _numeric(column, {",": ""}, "is not a plain count such as 1024")
    refuse(column, values < 0, "is negative")
    refuse(column, values > LARGEST_COUNT, f"is above the limit of {LARGEST_COUNT:.0e}")
    if whole and not pd.api.types.is_integer_dtype(column):
        refuse(column, np.floor(values) < values, "is not a whole number")
    if required:
        refuse(column, np.isnan(values), f"is not allowed: every row needs its {column.name}")
    return values


def nullable_integers(values: NDArray[np.float64]) -> pd.arrays.IntegerArray:
    missing = np.isnan(values)
    return pd.arrays.IntegerArray(np.where(missing, 0, values).astype(np.int64), missing)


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
        refuse(column, nested, "is not a single value; give each sample a row of its own")
        raise
    return codes, pd.Index(values)


def _numeric(column: pd.Series, marks: dict[str, str], reason: str) -> NDArray[np.float64]:
    if pd.api.types.is_any_real_numeric_dtype(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    cells = (str(value).strip() for value in distinct(column)[1].tolist())
    shown = {match[1]: "." for cell in cells if (match := _DECIMAL.fullmatch(cell)) and not _AMBIGUOUS.fullmatch(cell)}
    return _parsed(column, partial(_number, marks=marks | shown), reason)


def _parsed(column: pd.Series, parse: Callable[[str], float], reason: str) -> NDArray[np.float64]:
    codes, values = distinct(column)
    parsed = np.full(len(values) + 1, np.nan)
    unreadable = np.zeros(len(values) + 1, dtype=bool)
    for index, value in enumerate(values.tolist()):
        spelled = _spell(value).strip().casefold()
        try:
            parsed[index] = math.nan if spelled in _NO_NUMBER else parse(spelled)
        except (KeyError, ValueError):
            unreadable[index] = True
    if unreadable.any():
        refuse(column, unreadable[codes], reason)
    return parsed[codes]


def _spell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _number(spelled: str, *, marks: Mapping[str, str]) -> float:
    """`marks` says what the mark in "1,250" or "1.250" stands for in this column: a point, or nothing."""
    if ambiguous := _AMBIGUOUS.fullmatch(spelled):
        return float(spelled.replace(ambiguous[1], marks[ambiguous[1]]))
    if _GROUPED.fullmatch(spelled):
        return float(re.sub(r"[^\d.]", "", spelled))
    value = float(spelled.removesuffix("%").replace(",", ".").replace("\u2212", "-"))
    return value / 100 if spelled.endswith("%") else value
