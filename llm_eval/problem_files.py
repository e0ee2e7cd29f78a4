"""Rows of a user's problem file, under the column names that the common data sets use."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from llm_eval.errors import SamplingError

# In order of preference.
COLUMNS = {
    "question": ("question", "problem", "prompt", "input", "query"),
    "gold": ("gold", "final_answer", "expected_answer", "gt_answer", "ground_truth", "answer", "target", "solution"),
    "id": ("id", "problem_id", "question_id", "unique_id", "uid"),
}
MAX_TITLE_ROWS = 20
_MISSING = re.compile(r"nan|NaN|#?[nN]/[aA]|#[A-Z/0]+[!?]")

# Each row comes with its place in the file, for messages.
Rows = Iterator[tuple[str, Any]]


def read_rows(path: Path) -> list[tuple[str, Any]]:
    """The rows of a JSON Lines, JSON, CSV, TSV or Parquet file."""
    readers = {".jsonl": _json, ".ndjson": _json, ".json": _json, ".csv": _csv, ".tsv": _csv, ".parquet": _parquet}
    if path.suffix.lower() not in readers:
        raise SamplingError(f"{path}: a problem file must end in one of {', '.join(readers)}.")
    try:
        return list(readers[path.suffix.lower()](path))
    except UnicodeDecodeError as error:
        raise SamplingError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, ValueError, RecursionError, csv.Error) as error:
        raise SamplingError(f"Cannot read {path}: {error}") from error


def fields(row: object) -> dict[str, str]:
    """A row's question, gold and id as text, and "" for an empty or absent id."""
    if not isinstance(row, Mapping):
        raise ValueError("expected an object with a question and an answer")
    columns = _columns(row)
    for role in ("question", "gold"):
        if role not in columns:
            raise ValueError(f"no {role} column among {list(row)}. Name one of them {' or '.join(COLUMNS[role])}")
    return {"id": ""} | {role: _text(row[name], name) for role, name in columns.items()}


def _columns(names: Iterable[str]) -> dict[str, str]:
    plain = {re.sub(r"[\s-]+", "_", name.strip().lower()): name for name in names}
    return {role: plain[name] for role, known in COLUMNS.items() for name in reversed(known) if name in plain}


def _text(value: object, column: str) -> str:
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"{column!r} must be text or a number, not {type(value).__name__}")
    text = str(value).replace("\r\n", "\n").strip()
    if re.search(r"[\ud800-\udfff]", text):  # JSON can write half of an emoji, and UTF-8 cannot store it.
        raise ValueError(f"{column!r} holds half of a character")
    return "" if value is None or _MISSING.fullmatch(text) else text


def _json(path: Path) -> Rows:
    """One array of rows, or rows one after another, on one line each or not."""
    text = path.read_text(encoding="utf-8-sig")
    decoder, content = json.JSONDecoder(parse_float=str), re.compile(r"\S")  # a float would round a long decimal
    rows, position = [], 0
    while start := content.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        rows += value if isinstance(value, list) else [value]
    return ((f"record {number}", row) for number, row in enumerate(rows, 1))


def _parquet(path: Path) -> Rows:
    import pyarrow.parquet

    rows = pyarrow.parquet.read_table(path).to_pylist()
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _csv(path: Path) -> Rows:
    text = path.read_text(encoding="utf-8-sig")
    start, separator, header = _header(text)
    reader = csv.reader(io.StringIO(text).readlines()[start:], delimiter=separator, skipinitialspace=True, strict=True)
    question, gold = (_columns(header)[role] for role in ("question", "gold"))
    width = max(index for index, name in enumerate(header, 1) if name.strip())
    for cells in reader:
        place = f"line {start + reader.line_num}"
        if cells == header or not "".join(cells).strip():
            continue
        if "".join(cells[width:]).strip():
            raise ValueError(f"{place} has more cells than the header. Put quotes around text with {separator!r}.")
        row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        if separator == ";" and re.fullmatch(r"-?[\d.]+,\d+", row[gold].strip()):
            raise ValueError(f"{place}: {row[gold]!r} may have a decimal comma. Write 2.5, 2500 or the list '2, 5'.")
        if re.fullmatch(r"\([\d.]+\)|[\d.]+-", row[gold].strip()):
            raise ValueError(f"{place}: {row[gold]!r} may be a spreadsheet's negative number. Write -7 or 7.")
        if re.fullmatch("(?i)(grand )?totals?:?", row[question].strip()):
            raise ValueError(f"{place} is a spreadsheet's row of totals. Remove it.")
        yield place, row


def _header(text: str) -> tuple[int, str, list[str]]:
    """The number of lines up to the header, its separator and its names. A title may stand above it."""
    for number, line in enumerate(text.split("\n", MAX_TITLE_ROWS + 1)[: MAX_TITLE_ROWS + 1], 1):
        for separator in ",;\t|":
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if {"question", "gold"} <= _columns(names).keys():
                return number, separator, names
    raise ValueError(
        f"no header names both a question ({', '.join(COLUMNS['question'])}) "
        f"and an answer ({', '.join(COLUMNS['gold'])})."
    )
