"""Rules that problem files and sample tables share, for CSV and JSON. Faults are ValueErrors."""

import csv
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llm_eval.compressed import open_text, refuse_larger

HEADER_WITHIN = 100  # lines
LONGEST_ROW = 16 << 20  # bytes
LARGEST_JSON = 2 << 30  # bytes; it is read whole
ROW_OF_TOTALS = "is a spreadsheet's row of totals; remove it"
TOO_DEEP = "it is nested too deep, or a number is too long"
_TOTALS = re.compile(r"(?i)\s*(grand |sub-?)?totals?:?\s*")
_DECIMAL_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")  # which cannot stand between thousands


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
    with open_text(path) as file:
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


def is_total(label: object) -> bool:
    return _TOTALS.fullmatch(str(label)) is not None


def ends_in_total(labels: Sequence[object]) -> bool:
    """Whether the last row is a spreadsheet's sums. A real problem called Total has several rows together."""
    *before, last = [None, *labels[-2:]]
    return is_total(last) and last not in before


def unclear_numbers(
    separator: str, golds: Collection[str], answers: Collection[str] = (), scores: Collection[str] = ()
) -> dict[str, dict[str, str]]:
    """Under "gold" and "answer", the cells that may stand for another number than a grader reads, with the reason.

    A spreadsheet writes all its numbers one way, so a minus sign or a decimal point elsewhere settles the doubt.
    """

    def matching(pattern: str | re.Pattern[str], *columns: Collection[str]) -> list[str]:
        return [cell for cells in columns for cell in cells if re.fullmatch(pattern, cell.strip())]

    doubts: dict[str, str] = {}
    comma = "may have a decimal comma. Write 2.5, 2500 or the list '2, 5'"
    if separator == ";" and not matching(_DECIMAL_POINT, golds, scores):
        doubts[r"-?\d[\d.\xa0\u202f ]*,\d+"] = comma
        if not matching(_DECIMAL_POINT, answers):
            doubts[r"-?[1-9]\d{0,2}(\.\d{3})+"] = "may have a point between thousands. Write 1250 or 1.2500"
    unclear = {"answer": {cell: why for doubt, why in doubts.items() for cell in matching(doubt, answers)}}
    # Tabs say nothing of the locale, but LaTeX does.
    if separator == "\t" and not (matching(_DECIMAL_POINT, golds, scores) or matching(r".*\\.*", golds)):
        doubts[r"-?\d[\d.\xa0\u202f ]*,(\d\d?|\d{4,})"] = comma
    are_choices = len(matching(r"\([1-5]\)", golds)) == len(golds)
    if not (are_choices or matching(r"-[\d.]+", golds)):
        doubts[r"\([\d.]+\)|[\d.]+-"] = "may be a spreadsheet's negative number. Write -7 or 7"
    return unclear | {"gold": {cell: why for doubt, why in doubts.items() for cell in matching(doubt, golds)}}


def json_values(path: Path, *, parse_float: Callable[[str], Any] | None = None) -> Iterator[Any]:
    """The items of one JSON array, or values one after another, on one line each or not."""
    refuse_larger(path, LARGEST_JSON)
    with open_text(path) as file:
        text = file.read()
    decoder, content, position = json.JSONDecoder(parse_float=parse_float), re.compile(r"\S"), 0
    while start := content.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno} is not JSON ({error.msg})") from error
        except (ValueError, RecursionError) as error:
            raise ValueError(f"this JSON cannot be read: {TOO_DEEP}") from error
        yield from value if isinstance(value, list) else [value]
