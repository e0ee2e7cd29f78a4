"""CSV and its relatives, as people and spreadsheets save them."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bridge.errors import InputError
from bridge.loading import limits
from bridge.loading.columns import AMBIGUOUS, distinct, refuse
from bridge.loading.names import ACCURACIES, REPLIES, Names
from llm_eval.compressed import open_bytes, open_text, refuse_larger
from llm_eval.tabular import (
    LONGEST_ROW,
    ROW_OF_TOTALS,
    Header,
    ends_in_total,
    find_header,
    is_total,
    standard_name,
    unclear_numbers,
)

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Plain numbers are harmless.
_FORMULA = r"'*\s*[=+\-@]"
_NUMBER = r"-?[0-9]+(\.[0-9]+)?"
# A column that passes through takes one of these types only if no cell loses anything by it, as 007 would.
_LOSSLESS = {
    pa.int64(): r"^(0|-?[1-9]\d{0,17})$",
    pa.float64(): r"^-?(inf|(0|[1-9]\d{0,14}|(0|[1-9]\d*)\.\d+)(e[-+]\d{1,3})?)$",
    pa.bool_(): r"^(?i:true|false)$",
}


def read_delimited(path: Path, names: Names) -> pd.DataFrame:
    """Known columns come as text. Rows are labelled as a spreadsheet numbers them."""
    refuse_larger(path, limits.MOST_BYTES)
    problem = names.given.get("problem") or "problem"
    wanted = f"{problem!r} and its samples' columns, or 'n' and 'accuracy' (for other names, see --column)"
    header = find_header(path, lambda cells: _is_header(cells, names), wanted)
    table = _cells(path, header, names)
    if any(pc.any(pc.match_substring(_values(column), "\n")).as_py() for column in table.columns):
        _refuse_open_quote(path, header)
    frame: pd.DataFrame = table.select([index for index, name in enumerate(header.names) if name]).to_pandas()
    frame.index += header.line + 1
    frame = _without_fillers(frame, names)
    meant = {meaning: cells for name, cells in frame.items() for meaning in names.meanings(name)}
    _refuse_totals(frame, meant, names)
    if "gold" in meant and meant.keys().isdisjoint({"correct", "c"}):
        _refuse_unclear_numbers(meant, header.separator)
    for index, (name, cells) in enumerate(frame.items()):
        cells = _unquoted(cells)
        frame.isetitem(
            index, (cells if names.meanings(name) or standard_name(name) in REPLIES else _typed(cells)).array
        )
    return frame.set_axis(_unquoted(frame.columns.to_series()), axis="columns")


def write_delimited(frame: pd.DataFrame, path: Path, separator: str) -> None:
    """Write text in which no cell is a formula. Reading it takes the added apostrophes off again."""
    table = pa.table([_written(cells) for _, cells in frame.items()], _quoted(frame.columns.to_series()).tolist())
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(delimiter=separator, batch_size=1 << 14))


def _is_header(cells: set[str], names: Names) -> bool:
    known = {meaning for cell in cells for meaning in names.meanings(cell)}
    return ("problem" in known and len(known) > 1) or {"n", "value"} <= {ACCURACIES.get(name) for name in known}


def _cells(path: Path, header: Header, names: Names) -> pa.Table:
    """Every cell as text. Columns that hold few values store each once."""
    few = {name for name in header.names if names.meanings(name) - {"text", "score"}}
    types = {
        name: pa.dictionary(pa.int32(), pa.string()) if name in few else pa.large_string() for name in header.names
    }
    ragged: list[pyarrow.csv.InvalidRow] = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f'{header.separator} \t"'):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        with open_bytes(path) as stream:
            return pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(skip_rows=header.line, column_names=header.names, block_size=LONGEST_ROW),
                pyarrow.csv.ParseOptions(
                    delimiter=header.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=skip_if_blank,
                ),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
            )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        found, expected = ragged[0].actual_columns, ragged[0].expected_columns
        remedy = (
            f"Name every column, and put quotes around text with {header.separator!r}"
            if found > expected
            else "The file may be cut short, or text with a line break may lack its quotes"
        )
        raise InputError(
            f"the header has {expected} cells, and this row has {found}: {ragged[0].text[:120]!r}. {remedy}"
        ) from error


def _refuse_totals(frame: pd.DataFrame, meant: Mapping[str, pd.Series], names: Names) -> None:
    """Among samples only the last row is suspect, since other sums fail as verdicts. Among counts any would pass."""
    for index, (name, cells) in enumerate(frame.items()):
        meanings = names.meanings(name)
        labels_rows = "problem" in meanings or (index == 0 and meanings.isdisjoint({"answer", "gold", "text"}))
        if labels_rows and ends_in_total(cells.tail(2).tolist()):
            raise InputError(f"row {frame.index[-1]} {ROW_OF_TOTALS}")
    if meant.keys() >= {"problem", "n", "c"} and meant.keys().isdisjoint({"correct", "answer"}):
        totals = meant["problem"].isin(list(filter(is_total, meant["problem"].cat.categories)))
        if totals.any():
            raise InputError(f"row {totals.idxmax()} {ROW_OF_TOTALS}")


def _refuse_unclear_numbers(meant: Mapping[str, pd.Series], separator: str) -> None:
    answers = meant["answer"].cat.categories.tolist() if "answer" in meant else []
    scores = meant["score"].head(1000).dropna().tolist() if "score" in meant else []
    for name, unclear in unclear_numbers(separator, meant["gold"].cat.categories.tolist(), answers, scores).items():
        for number, why in unclear.items():
            refuse(meant[name], meant[name].eq(number).to_numpy(), why)


def _without_fillers(frame: pd.DataFrame, names: Names) -> pd.DataFrame:
    """Without empty rows, and the repeats of the header in files that were joined with `cat`."""
    empty, repeat = np.ones((2, len(frame)), dtype=bool)
    for name, cells in frame.items():
        if empty.any():
            empty &= cells.isna().to_numpy()
        if repeat.any() and names.meanings(name):
            repeat &= cells.isin([name, f"\ufeff{name}"]).to_numpy()
    return frame[~(empty | repeat)] if empty.any() or repeat.any() else frame


def _values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        return pa.chunked_array([chunk.dictionary for chunk in column.chunks], pa.string())
    return column


def _typed(cells: pd.Series) -> pd.Series:
    values = pa.array(cells)
    for dtype, pattern in _LOSSLESS.items():
        if all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in (values[:99], values)):
            return values.cast(dtype).to_pandas() if values.null_count < len(values) else cells
    return cells


def _written(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind not in "biuf":
        codes, values = distinct(cells if cells.dtype == "category" else cells.astype("str"))
        labels = values.to_series()
        written = _written(labels) if labels.dtype.kind in "biuf" else pa.array(_quoted(labels))
        return written.take(pa.array(codes, mask=codes < 0))
    if cells.dtype.kind == "f":
        # With no other decimal in its column, 314.125 could be read as 314,125. So it is written 314.1250.
        fractions = cells[cells > np.floor(cells)].head(1000).astype("str")
        if len(fractions) and fractions.str.fullmatch(AMBIGUOUS.pattern).all():
            spelled = cells.astype("str")
            return pa.array(spelled.mask(spelled.str.fullmatch(AMBIGUOUS.pattern), spelled + "0"))
    return pa.array(cells)


def _quoted(column: pd.Series) -> pd.Series:
    cells = column.astype("str")
    return cells.mask(cells.str.match(_FORMULA) & ~cells.str.fullmatch(_NUMBER), "'" + cells)


def _unquoted(cells: pd.Series) -> pd.Series:
    values = cells.cat.categories if cells.dtype == "category" else cells
    if not len(values) or not values.str.startswith("'").any():
        return cells
    cells = cells.astype("str")
    return cells.mask(cells.str.match(f"'{_FORMULA}"), cells.str[1:])


def _refuse_open_quote(path: Path, header: Header) -> None:
    """Arrow lets a quote that is left open take in whole rows, up to the next quote or the end of the file."""
    with open_text(path, "latin-1") as file:  # a byte a character; only ASCII matters
        rows = file.read().split("\n", header.line)[-1]
    inside = rf"[^{header.separator}\n]"
    for cell in re.finditer(rf'"(?<!{inside}")(?:[^"]++|"")*+(" *+(?!{inside}))?', rows):
        if not cell[1] and "\n" in cell[0]:
            line = header.line + 1 + rows.count("\n", 0, cell.start())
            raise InputError(f'line {line} opens a quote (") that is never closed')
