"""Rows of a user's problem file, under the column names that the common data sets use."""

import csv
import itertools
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from llm_eval.compressed import TEXT_MAY_BE_COMPRESSED, format_of, open_text, refuse_larger
from llm_eval.errors import SamplingError
from llm_eval.tabular import (
    ROW_OF_TOTALS,
    Header,
    ends_in_total,
    find_header,
    is_total,
    json_values,
    standard_name,
    unclear_numbers,
)

# In order of preference.
COLUMNS = {
    "question": ("question", "problem", "prompt", "input", "query"),
    "gold": ("gold", "final_answer", "expected_answer", "gt_answer", "ground_truth", "answer", "target", "solution"),
    "id": ("id", "problem_id", "question_id", "unique_id", "uid"),
}
LARGEST_FILE = 1 << 30  # bytes
MOST_PROBLEMS = 10**7
LONGEST_ANSWER = 12  # words
_MISSING = re.compile(r"nan|NaN|#?[nN]/[aA]|#[A-Z/0]+[!?]")

# Each row comes with its place in the file, for messages.
Rows = Iterator[tuple[str, Any]]


def read_rows(path: Path) -> list[tuple[str, Any]]:
    """The rows of a JSON Lines, JSON, CSV, TSV or Parquet file."""
    readers = {".jsonl": _json, ".ndjson": _json, ".json": _json, ".csv": _csv, ".tsv": _csv, ".parquet": _parquet}
    if format_of(path) not in readers:
        raise SamplingError(
            f"{path}: a problem file must end in one of {', '.join(readers)} ({TEXT_MAY_BE_COMPRESSED})."
        )
    try:
        refuse_larger(path, LARGEST_FILE)
        return list(readers[format_of(path)](path))
    except UnicodeDecodeError as error:
        raise SamplingError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, ValueError, csv.Error) as error:
        raise SamplingError(f"Cannot read {path}: {error}") from error


def fields(row: object) -> dict[str, str]:
    """A row's question, gold and id as text, and "" for an empty or absent id."""
    if not isinstance(row, Mapping):
        raise ValueError("expected an object with a question and an answer")
    columns = _columns(tuple(row))
    for role in ("question", "gold"):
        if role not in columns:
            raise ValueError(f"no {role} column among {list(row)}. Name one of them {' or '.join(COLUMNS[role])}")
    return {"id": ""} | {role: _text(row[name], name) for role, name in columns.items()}


def final_answer(solution: str) -> str:
    """A gold answer, which may be given as a worked solution that boxes it or ends in it."""
    from llm_eval.grading.extraction import last_box

    return last_box(solution) or re.split("####|[Aa]nswer is:?", solution)[-1].strip()


def is_prose(text: str) -> bool:
    """Whether this has too many words to be a final answer."""
    return len(re.findall(r"(?<![\\\w])[a-zA-Z]{2,}", text)) > LONGEST_ANSWER


@lru_cache(maxsize=16)  # The rows of a file nearly always have the same names.
def _columns(names: tuple[str, ...]) -> dict[str, str]:
    plain: dict[str, str] = {}
    for name in names:
        if standard_name(name) in plain and any(standard_name(name) in known for known in COLUMNS.values()):
            raise ValueError(f"two columns are called {name!r}. Keep one")
        plain[standard_name(name)] = name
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
    rows = json_values(path, parse_float=str)  # a float would round a long decimal
    return ((f"record {number}", row) for number, row in enumerate(rows, 1))


def _parquet(path: Path) -> Rows:
    from llm_eval.parquet import read_parquet

    rows = read_parquet(path, most_rows=MOST_PROBLEMS, most_bytes=LARGEST_FILE).to_pylist()
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _csv(path: Path) -> Rows:
    wanted = f"both a question ({', '.join(COLUMNS['question'])}) and an answer ({', '.join(COLUMNS['gold'])})"
    header = find_header(path, lambda names: {"question", "gold"} <= _columns(tuple(names)).keys(), wanted)
    rows = dict(_csv_rows(path, header))
    question, gold = (_columns(tuple(header.names))[role] for role in ("question", "gold"))
    if ends_in_total([row[header.names[0]] for row in rows.values()]):
        raise ValueError(f"{next(reversed(rows))} {ROW_OF_TOTALS}")
    unclear = unclear_numbers(header.separator, {row[gold] for row in rows.values()})["gold"]
    for place, row in rows.items():
        if is_total(row[question]):
            raise ValueError(f"{place} {ROW_OF_TOTALS}")
        if row[gold] in unclear:
            raise ValueError(f"{place}: {row[gold]!r} {unclear[row[gold]]}.")
        yield place, row


def _csv_rows(path: Path, header: Header) -> Rows:
    names, separator = header.names, header.separator
    width = max(index for index, name in enumerate(names, 1) if name)
    with open_text(path) as file:
        lines = itertools.islice(file, header.line, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        for cells in reader:
            place = f"line {header.line + reader.line_num}"
            if [cell.strip("\ufeff ") for cell in cells] == names or not "".join(cells).strip():
                continue
            if "".join(cells[width:]).strip():
                raise ValueError(f"{place} has more cells than the header. Put quotes around text with {separator!r}.")
            yield place, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
