"""Write a table, by the file's extension."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa

from bridge.errors import InputError
from bridge.loading.delimited import write_delimited
from bridge.loading.json_files import write_json
from llm_eval.paths import expanded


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
    ...     Path(folder, "answers.csv").read_text().split()
    ['answer', "'=1+1", '-7']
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


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".parquet": _write_parquet,
    ".csv": partial(write_delimited, separator=","),
    ".tsv": partial(write_delimited, separator="\t"),
    ".json": partial(write_json, lines=False),
    ".jsonl": partial(write_json, lines=True),
}
