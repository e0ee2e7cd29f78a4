"""CSV and its relatives, as people and spreadsheets save them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bridge.errors import InputError
from bridge.loading.columns import refuse
from bridge.loading.names import ACCURACIES, REPLIES, Names
from llm_eval.tabular import LONGEST_ROW, Header, find_header, refuse_totals, standard_name, unclear_numbers

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Plain numbers are harmless.
_FORMULA = r"'*\s*[=+\-@]"
_NUMBER = r"-?[0-9]+(\.[0-9]+)?"
# A column that passes through takes one of these types only if no cell loses anything by it, as 007 would.
_LOSSLESS = {
    pa.int64(): r"^(0|-?[1-9]\d{0,17})$",
    pa.float64(): r"^-?(inf|(0|[1-9]\d{0,14}|(0|[1-9]\d*)\.\d+)(e[-+]\d\d\d?)?)$",
    pa.bool_(): r"^(?i:true|false)$",
}


def read_delimited(path: Path, names: Names) -> pd.DataFrame:
    """Known columns come as text. Rows are labelled as a spreadsheet numbers them."""
    wanted = "'problem' and its samples' columns, or 'n' and 'accuracy' (for other names, see --column)"
    header = find_header(path, lambda cells: _is_header(cells, names), wanted)
    table = _cells(path, header, names)
    if any(pc.any(pc.match_substring(_values(column), "\n")).as_py() for column in table.columns):
        _refuse_open_quote(path, header)
    frame: pd.DataFrame = table.select([index for index, name in enumerate(header.names) if name]).to_pandas()
    frame.index += header.line + 1
    frame = _without_fillers(frame, names)
    judged = any(names.meanings(name) & {"correct", "c"} for name in frame.columns)
    for index, (name, cells) in enumerate(frame.items()):
        meanings = names.meanings(name)
        if "problem" in meanings or (index == 0 and meanings.isdisjoint({"answer", "gold", "text"})):
            refuse_totals(pa.array(cells), lambda position: f"row {frame.index[position]}")
        if not judged and meanings & {"answer", "gold"}:
            for number, why in unclear_numbers(cells.cat.categories, header.separator, gold="gold" in meanings).items():
                refuse(cells, cells.eq(number).to_numpy(), why)
        cells = _unquoted(cells)
        frame.isetitem(index, (cells if meanings or standard_name(name) in REPLIES else _typed(cells)).array)
    return frame.set_axis(_unquoted(frame.columns.to_series()), axis="columns")


def write_delimited(frame: pd.DataFrame, path: Path, separator: str) -> None:
    """Write text in which no cell is a formula. Reading it takes the added apostrophes off again."""
    safe = frame.set_axis(_quoted(frame.columns.to_series()), axis="columns")
    for index, (_, cells) in enumerate(frame.items()):
        if cells.dtype == "category" and cells.cat.categories.dtype == "str":
            safe.isetitem(index, cells.cat.rename_categories(_quoted(cells.cat.categories.to_series()).tolist()).array)
        elif not pd.api.types.is_numeric_dtype(cells):
            safe.isetitem(index, _quoted(cells).array)
    safe.to_csv(path, sep=separator, index=False, lineterminator="\r\n", compression=None)


def _is_header(cells: set[str], names: Names) -> bool:
    known = {meaning for cell in cells for meaning in names.meanings(cell)}
    return ("problem" in known and len(known) > 1) or {"n", "value"} <= {ACCURACIES.get(name) for name in known}


def _cells(path: Path, header: Header, names: Names) -> pa.Table:
    """Every cell as text. Columns that hold few values store each once."""
    few = {name for name in header.names if names.meanings(name) - {"text", "score"}}
    return pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=header.line, column_names=header.names, block_size=LONGEST_ROW),
        pyarrow.csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: "error" if row.text.strip(f'{header.separator} \t"') else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            column_types={
                name: pa.dictionary(pa.int32(), pa.string()) if name in few else pa.large_string()
                for name in header.names
            },
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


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
    rows = path.read_text(encoding="latin-1").split("\n", header.line)[-1]  # a byte a character; only ASCII matters
    inside = rf"[^{header.separator}\n]"
    for cell in re.finditer(rf'"(?<!{inside}")(?:[^"]++|"")*+(" *+(?!{inside}))?', rows):
        if not cell[1] and "\n" in cell[0]:
            line = header.line + 1 + rows.count("\n", 0, cell.start())
            raise InputError(f'line {line} opens a quote (") that is never closed')
