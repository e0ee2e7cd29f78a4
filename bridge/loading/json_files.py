"""JSON Lines and JSON. Every value keeps its own type, also where a column mixes them."""

import codecs
import io
import itertools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.json

from bridge.errors import InputError
from bridge.loading import limits
from bridge.loading.names import Names
from llm_eval.compressed import open_text, refuse_larger
from llm_eval.tabular import TOO_DEEP, json_values

Record = dict[str, Any]
_BLOCK = 8 << 20  # bytes read at a time


def records(path: Path) -> Iterator[tuple[int, Record]]:
    """The objects of a JSON Lines file, each with its line number."""
    for first, block in _blocks(path):
        yield from _parsed(block, first)


def read_json_lines(path: Path, names: Names) -> pd.DataFrame:
    """Rows are labelled by line."""
    refuse_larger(path, limits.MOST_BYTES)
    frames, fields = [], set[str]()
    for first, block in _blocks(path):
        frame = _uniform(block, first, names)
        frames.append(_inferred(_table(dict(_parsed(block, first))) if frame is None else frame, names))
        fields.update(frames[-1].columns)
        limits.refuse_above(len(fields), limits.MOST_FIELDS, "different fields")
    return _inferred(pd.concat(frames), names) if frames else pd.DataFrame()


def read_json(path: Path, names: Names) -> pd.DataFrame:
    """An array of objects, or objects one after another. Rows are labelled from 1."""
    rows = dict(enumerate(json_values(path), 1))
    for number, row in rows.items():
        if not isinstance(row, dict):
            raise InputError(f"record {number} is not a JSON object; the file must be an array of rows")
    if len(rows) == 1 and rows[1].keys() >= {"results", "configs"}:
        raise InputError("this is lm-eval's summary; give its folder, or a samples_*.jsonl file from --log_samples")
    if len(rows) == 1 and all(isinstance(value, list | dict) for value in rows[1].values()):
        raise InputError('this is one object, and an array of rows is needed; in pandas, write orient="records"')
    return _inferred(_table(rows), names)


def _blocks(path: Path) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, each with the number of its first."""
    first = 1
    with open_text(path, "latin-1") as file:  # the bytes as they are, but for CR and CRLF
        while start := file.read(_BLOCK):
            rest = file.readline(limits.LONGEST_RECORD)
            if len(rest) == limits.LONGEST_RECORD:
                raise InputError(f"a line is longer than the limit of {limits.LONGEST_RECORD >> 20} MiB")
            block = (start + rest).encode("latin-1").removeprefix(codecs.BOM_UTF8)
            yield first, block
            first += block.count(b"\n")
            limits.refuse_above(first - 1, limits.MOST_ROWS, "lines")


def _parsed(block: bytes, first: int) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(io.BytesIO(block), first):
        if not (text := line.decode().strip()):
            continue
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", TOO_DEEP)
            raise InputError(f"line {number} is not JSON ({reason}); each line must be one object") from error
        if not isinstance(record, dict):
            raise InputError(f"line {number} is not a JSON object; an array of rows belongs in a .json file")
        yield number, record


def _uniform(block: bytes, first: int, names: Names) -> pd.DataFrame | None:
    """A block whose lines are all flat and typed like its first ones, which Arrow parses several times as fast."""
    head = [record for _, record in itertools.islice(_parsed(block, first), 200)]
    if not head or any(isinstance(value, list | dict) for record in head for value in record.values()):
        return None
    try:
        schema = pa.schema(pa.array(head).type)
        # A label such as 2**53 + 1 would be rounded among floats.
        if any(field.type == pa.float64() and names.is_label(field.name) for field in schema):
            return None
        options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        table = pyarrow.json.read_json(pa.BufferReader(block), parse_options=options)
        table.validate(full=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    if len(table) != block.count(b"\n") + (not block.endswith(b"\n")):
        return None
    return table.to_pandas(integer_object_nulls=True).set_axis(pd.RangeIndex(first, first + len(table)))


def _table(rows: Mapping[int, Record]) -> pd.DataFrame:
    limits.refuse_above(len(set[str]().union(*rows.values())), limits.MOST_FIELDS, "different fields")
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)


def _inferred(frame: pd.DataFrame, names: Names) -> pd.DataFrame:
    """Inference would round a long integer label to a float, if another were missing."""
    untyped = [name for name in frame.columns if frame[name].dtype == object]
    safe = [name for name in untyped if not names.is_label(name) or pd.api.types.infer_dtype(frame[name]) == "string"]
    return frame.assign(**{name: _typed(frame[name]) for name in safe})


def _typed(column: pd.Series) -> pd.Series:
    if pd.api.types.infer_dtype(column) == "integer" and column.dropna().abs().max() > 2**53 and column.hasnans:
        return column
    return column.where(column.notna(), np.nan).infer_objects()
