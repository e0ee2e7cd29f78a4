"""Read and write tables, by the file's extension."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa

import llm_eval
from bridge.errors import InputError
from bridge.loading.accuracies import is_accuracy_table, validate_accuracies
from bridge.loading.columns import standard_name
from bridge.loading.delimited import read_delimited, to_delimited
from bridge.loading.samples import TEXT, validate
from llm_eval.paths import expanded


def read(path: str | Path, *, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read a table file or a run folder.

    Parameters
    ----------
    path
        A Parquet, CSV, TSV or JSON Lines file, or a folder that ``ttc sample`` wrote.

    Returns
    -------
    pandas.DataFrame
        The sample table, as `validate` returns it. A file of (T, N, accuracy) comes back as `validate_accuracies`
        returns it.

    Raises
    ------
    InputError
        Naming the file and what is wrong with it.
    """
    path = expanded(path)
    try:
        frame = _read_run(path) if path.is_dir() else _read_file(path)
        frame = frame.rename(columns={yours: ours for ours, yours in (columns or {}).items()})
        return validate_accuracies(frame) if is_accuracy_table(frame) else validate(frame)
    except UnicodeError as error:
        raise InputError(f"{path}: this is not valid UTF-8 text ({error})") from error
    except (InputError, pa.ArrowException) as error:
        raise InputError(f"{path}: {error}") from error


def write(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table to a new Parquet, CSV, TSV or JSON Lines file.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe, which `read` removes.

    Raises
    ------
    InputError
        If the file exists, or its extension is not one of those.
    """
    path = check_writable(path)
    content = _WRITERS[path.suffix.lower()](frame)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        try:
            file.write(content)
            file.flush()
        except BaseException:
            path.unlink()  # half a table would later read as a whole one
            raise


def check_writable(path: str | Path) -> Path:
    """Refuse a path that `write` would refuse, before the work of making the table."""
    path = expanded(path)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: the name must end in one of {', '.join(_WRITERS)}")
    if path.exists():
        raise InputError(f"{path} exists, and a table is never overwritten; choose another name or remove it")
    return path


def _read_run(folder: Path) -> pd.DataFrame:
    if not llm_eval.is_run(folder):
        inside = [entry for entry in sorted(folder.iterdir()) if entry.suffix in _READERS or llm_eval.is_run(entry)]
        hint = f"; name one of {', '.join(str(entry) for entry in inside[:6])}" if inside else ""
        raise InputError(f"this folder is not a run that `ttc sample` wrote{hint}")
    return llm_eval.read_run(folder)


def _read_file(path: Path) -> pd.DataFrame:
    if not path.exists():
        raise InputError("no such file or folder")
    if path.suffix.lower() not in _READERS:
        raise InputError(f"the name must end in one of {', '.join(_READERS)}")
    return _READERS[path.suffix.lower()](path)


def _read_parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    return frame.reset_index(drop=not any(frame.index.names))


def _read_json_lines(path: Path) -> pd.DataFrame:
    """Rows are labelled by line. The standard parser keeps each value's own type, where a column mixes them."""
    rows = {}
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, start=1):
            if not line.strip():
                continue
            try:
                rows[number] = json.loads(line)
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", "too deep or too long a value")
                raise InputError(f"line {number} is not JSON ({reason}); each line must be one object") from error
            if not isinstance(rows[number], dict):
                raise InputError(f"line {number} is not a JSON object; each line must be one sample")
    frame = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
    # Inference would round a long integer answer to a float, if another answer were missing.
    others = [name for name in frame.columns if standard_name(name) not in TEXT]
    frame[others] = frame[others].infer_objects()
    return frame


_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_delimited),
    **dict.fromkeys([".jsonl", ".ndjson"], _read_json_lines),
}
_WRITERS: dict[str, Callable[[pd.DataFrame], bytes]] = {
    ".parquet": lambda frame: frame.to_parquet(index=False),
    ".csv": lambda frame: to_delimited(frame, ",").encode(),
    ".tsv": lambda frame: to_delimited(frame, "\t").encode(),
    ".jsonl": lambda frame: frame.to_json(orient="records", lines=True, double_precision=15).encode(),
}
