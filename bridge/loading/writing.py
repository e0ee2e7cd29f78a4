"""Write a table, by the file's extension."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from bridge.errors import InputError
from bridge.loading.delimited import write_delimited
from llm_eval.paths import expanded

_BATCH = 20_000  # rows of JSON written at a time


def write(frame: pd.DataFrame, path: str | Path) -> None:
    """Write any table to a new file.

    Parameters
    ----------
    frame
        Samples, or a result. Its index is not written.
    path
        Ends in .parquet, .csv, .tsv, .json or .jsonl. In CSV and TSV, text that a spreadsheet would run as a formula
        gets a leading apostrophe, which `read` removes.

    Raises
    ------
    InputError
        If the file exists, or its extension is not one of those.

    Examples
    --------
    >>> with TemporaryDirectory() as folder:
    ...     write(pd.DataFrame({"answer": ["=1+1", "-7"]}), f"{folder}/answers.csv")
    ...     print(Path(folder, "answers.csv").read_text(), end="")
    "answer"
    "'=1+1"
    "-7"
    """
    path = check_writable(path)
    if frame.columns.has_duplicates:
        raise InputError(f"{path}: two columns are called {frame.columns[frame.columns.duplicated()][0]!r}")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Half a table would later read as a whole one, so the file gets its name only once it is complete.
    with TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        try:
            _WRITERS[path.suffix.lower()](frame, draft)
        except (UnicodeError, pa.ArrowException) as error:
            raise InputError(f"{path}: this table cannot be written ({error})") from error
        path.touch(exist_ok=False)
        draft.replace(path)


def check_writable(path: str | Path) -> Path:
    """Refuse a path that `write` would refuse, before the work of making the table."""
    path = expanded(path)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: the name must end in one of {', '.join(_WRITERS)}")
    if path.exists():
        raise InputError(f"{path} exists, and a table is never overwritten; choose another name or remove it")
    return path


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """A Parquet column has one type, so one that mixes several, as JSON may, is written as text."""
    untyped = [name for name, column in frame.items() if column.dtype == object and not _has_one_type(column)]
    frame.astype(dict.fromkeys(untyped, "str")).to_parquet(path, index=False)


def _has_one_type(column: pd.Series) -> bool:
    try:
        return "struct<>" not in str(pa.array(column).type)
    except (pa.ArrowException, OverflowError):
        return False


def _write_json(frame: pd.DataFrame, path: Path, *, lines: bool) -> None:
    """One object a line, alone or in an array. pandas' own writer would round the numbers."""
    keys, encoder = list(map(str, frame.columns)), msgspec.json.Encoder()
    opening, between, closing = (b"", b"\n", b"\n") if lines else (b"[", b",\n", b"]\n")
    with path.open("wb") as file:
        file.write(opening)
        for start in range(0, len(frame), _BATCH):
            cells = [_json_cells(column) for _, column in frame.iloc[start : start + _BATCH].items()]
            rows = (encoder.encode(dict(zip(keys, row, strict=True))) for row in zip(*cells, strict=True))
            file.write((between if start else b"") + between.join(rows))
        file.write(closing)


def _json_cells(column: pd.Series) -> list[Any]:
    """As `_plain` gives them, which a column of text or finite numbers need not ask cell by cell."""
    dtype = column.cat.categories.dtype if column.dtype == "category" else column.dtype
    is_plain = dtype == "str" or (column.dtype.kind in "biuf" and not column.isin([-np.inf, np.inf]).any())
    cells = column.astype(object).where(column.notna(), None).tolist()
    return cells if is_plain else list(map(_plain, cells))


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity. The first is null, and the second the text "inf", which reads as a number."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return None if value is None or value is pd.NA or value is pd.NaT else str(value)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".parquet": _write_parquet,
    ".csv": partial(write_delimited, separator=","),
    ".tsv": partial(write_delimited, separator="\t"),
    ".json": partial(_write_json, lines=False),
    ".jsonl": partial(_write_json, lines=True),
}
