"""Rules that problem files and sample tables share, for CSV and JSON. Faults are ValueErrors."""

import csv
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HEADER_WITHIN = 100  # lines
LONGEST_ROW = 16 << 20  # bytes
LARGEST_JSON = 2 << 30  # bytes
TOO_DEEP = "it is nested too deep, or a number is too long"
_TOTALS = r"(?i)^\s*(grand |sub-?)?totals?:?\s*$"


@dataclass(frozen=True)
class Header:
    line: int  # from 1
    separator: str
    names: list[str]


def standard_name(name: object) -> str:
    """The spelling by which a header is matched: "Prompt Tokens" is prompt_tokens."""
    return re.sub(r"[\s-]+", "_", str(name).strip().casefold())


def find_header(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> Header:
    """The first line whose standard names pass `is_header`. A title may stand above it."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(itertools.islice(iter(lambda: file.readline(csv.field_size_limit()), ""), HEADER_WITHIN))
    for (number, line), separator in itertools.product(enumerate(lines, 1), ",\t;|"):
        names = [name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
        if is_header(set(map(standard_name, names))):
            if not line.endswith("\n"):
                raise ValueError("the table has no rows")
            return Header(number, separator, names)
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise ValueError("the file is empty")
    raise ValueError(f"no header in the first {HEADER_WITHIN} lines names {wanted}; the file starts {first[:120]!r}")


def refuse_totals(labels: Any, place: Callable[[int], str]) -> None:
    """A spreadsheet's row of sums can pass for a problem called Total. A real one has several rows together.

    `labels` is a list, Series or Arrow array of text, and `place` names a position in it.
    """
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = pa.chunked_array([pa.array(labels)]) if isinstance(labels, list) else pa.chunked_array(labels)
    if not len(cells) or cells.null_count == len(cells):
        return
    distinct = cells.unique().cast(pa.large_string())
    totals = distinct.filter(pc.match_substring_regex(distinct, _TOTALS))
    if len(totals):
        found = np.r_[False, pc.is_in(cells.cast(pa.large_string()), totals).to_numpy(), False]
        if (alone := found[1:-1] & ~found[:-2] & ~found[2:]).any():
            raise ValueError(f"{place(int(alone.argmax()))} is a spreadsheet's row of totals; remove it")


def unclear_numbers(answers: Collection[str], separator: str, *, gold: bool) -> dict[str, str]:
    """Answers that a spreadsheet may have written for another number than a grader reads, each with the reason."""
    doubts = {r"\([\d.]+\)|[\d.]+-": "may be a spreadsheet's negative number. Write -7 or 7"} if gold else {}
    comma = "may have a decimal comma. Write 2.5, 2500 or the list '2, 5'"
    # Tabs say nothing of the locale, but a decimal point or LaTeX does.
    if separator == "\t" and gold and not any(re.search(r"\\|\.\d\d?$", answer) for answer in answers):
        doubts[r"-?\d[\d.\xa0\u202f ]*,(\d\d?|\d{4,})"] = comma
    if separator == ";":
        doubts[r"-?\d[\d.\xa0\u202f ]*,\d+"] = comma
        if not any(re.fullmatch(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))", answer.strip()) for answer in answers):
            doubts[r"-?[1-9]\d{0,2}(\.\d{3})+"] = "may have a point between thousands. Write 1250 or 1.2500"
    return {answer: why for answer in answers for doubt, why in doubts.items() if re.fullmatch(doubt, answer.strip())}


def json_values(path: Path, *, parse_float: Callable[[str], Any] | None = None) -> Iterator[Any]:
    """The items of one JSON array, or values one after another, on one line each or not."""
    if path.stat().st_size > LARGEST_JSON:
        raise ValueError(f"JSON is read whole, and the limit for that is {LARGEST_JSON >> 30} GiB")
    text = path.read_text(encoding="utf-8-sig")
    decoder, content, position = json.JSONDecoder(parse_float=parse_float), re.compile(r"\S"), 0
    while start := content.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno} is not JSON ({error.msg})") from error
        except (ValueError, RecursionError) as error:
            raise ValueError(f"this JSON cannot be read: {TOO_DEEP}") from error
        yield from value if isinstance(value, list) else [value]
