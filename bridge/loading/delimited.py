"""CSV and its relatives, as people and spreadsheets save them."""

import csv
import itertools
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bridge.errors import InputError
from bridge.loading import accuracies, samples
from bridge.loading.columns import standard_name

HEADER_WITHIN = 100  # lines
LONGEST_ROW = 16 << 20  # bytes
_KNOWN = {*samples.COLUMNS, *accuracies.NAMES}
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Plain numbers are harmless.
_FORMULA = r"'*\s*[=+\-@]"
_NUMBER = r"[-+]?\d+(\.\d+)?"


def read_delimited(path: Path) -> pd.DataFrame:
    """Known columns come as text. Rows are labelled as a spreadsheet numbers them."""
    skip, separator, header = _find_header(path)
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=skip + 1, column_names=header, block_size=LONGEST_ROW),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: "error" if row.text.strip(f'{separator} \t"') else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            column_types={name: pa.string() for name in header if standard_name(name) in _KNOWN},
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    texts = (column for column in table.columns if column.type == pa.string())
    if any(pc.any(pc.match_substring(column, "\n")).as_py() for column in texts):
        _refuse_open_quote(path, skip + 1, separator)
    frame: pd.DataFrame = table.select([index for index, name in enumerate(header) if name]).to_pandas()
    frame.index += skip + 2
    for index, (_, cells) in enumerate(frame.items()):
        if cells.dtype == "str" and cells.str.startswith("'").any():
            frame.isetitem(index, cells.mask(cells.str.match(f"'{_FORMULA}"), cells.str[1:]).array)
    # Files that were joined with `cat` repeat their header.
    known = [index for index, name in enumerate(frame.columns) if standard_name(name) in _KNOWN]
    repeats = frame.iloc[:, known].eq(frame.columns[known], axis="columns").all(axis="columns")
    frame = frame[~repeats].dropna(how="all")
    _refuse_totals(frame.iloc[:, 0])
    return frame


def to_delimited(frame: pd.DataFrame, separator: str) -> str:
    """The table as text in which no cell is a formula. Reading it takes the added apostrophes off again."""
    safe = frame.rename(columns=dict(zip(frame.columns, _quoted(frame.columns.to_series()), strict=True)))
    for index, (_, cells) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(cells):
            safe.isetitem(index, _quoted(cells).array)
    return safe.to_csv(sep=separator, index=False, lineterminator="\r\n")


def _quoted(column: pd.Series) -> pd.Series:
    cells = column.astype("str")
    return cells.mask(cells.str.match(_FORMULA) & ~cells.str.fullmatch(_NUMBER), "'" + cells)


def _refuse_open_quote(path: Path, skip: int, separator: str) -> None:
    """Arrow lets a quote that is left open take in whole rows, up to the next quote or the end of the file."""
    rows = path.read_text(encoding="utf-8-sig").split("\n", skip)[-1]
    inside = rf"[^{separator}\n]"
    for cell in re.finditer(rf'"(?<!{inside}")(?:[^"]++|"")*+(" *+(?!{inside}))?', rows):
        if not cell[1] and "\n" in cell[0]:
            line = skip + 1 + rows.count("\n", 0, cell.start())
            raise InputError(f'line {line} opens a quote (") that is never closed')


def _refuse_totals(first_column: pd.Series) -> None:
    """A spreadsheet's last row of sums can pass for a sample of a problem called Total."""
    *before, last = [None, *first_column.tail(2)]
    if re.fullmatch("(?i)(grand )?totals?:?", str(last).strip()) and last not in before:
        raise InputError(f"row {first_column.index[-1]} is a row of totals; remove it")


def _find_header(path: Path) -> tuple[int, str, list[str]]:
    """The lines above the header, the separator, and the names: of the first line that names two known columns."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(itertools.islice(iter(lambda: file.readline(LONGEST_ROW), ""), HEADER_WITHIN))
    for (skip, line), separator in itertools.product(enumerate(lines), ",\t;|"):
        if len(line) < csv.field_size_limit():
            header = [name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
            if len(_KNOWN.intersection(map(standard_name, header))) >= 2:
                if not line.endswith("\n"):
                    raise InputError("the table has no rows")
                return skip, separator, header
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise InputError("the file is empty")
    raise InputError(
        f"no header in the first {HEADER_WITHIN} lines names the columns 'problem' and 'correct' (or 'answer' and "
        f"'gold'); the file starts with {first[:120]!r}"
    )
