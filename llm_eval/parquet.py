"""Parquet, within limits. A file of a few kilobytes can unpack to terabytes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

_LARGEST_DICTIONARY = 1 << 30  # bytes; Arrow's hold 2 GiB


def read_parquet(
    path: Path, *, most_rows: int, most_bytes: int, is_label: Callable[[str], bool] = lambda name: False
) -> pa.Table:
    """The file's table, in which the text columns that pass `is_label` are dictionaries. Faults are ValueErrors."""
    metadata = pyarrow.parquet.read_metadata(path)
    if metadata.num_rows > most_rows:
        raise ValueError(f"it has {metadata.num_rows:,} rows, and the limit is {most_rows:,}")
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    _refuse_above(sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks), most_bytes)

    # Text that is stored once for many rows stays so, until its unpacked size is known.
    large = {chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size > _LARGEST_DICTIONARY}
    texts = list({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"} - large)
    schema = metadata.schema.to_arrow_schema()
    with pyarrow.parquet.ParquetFile(path, read_dictionary=texts) as file:
        parts = [file.read_row_group(index) for index in range(metadata.num_row_groups)]
    table = pa.concat_tables(parts) if parts else schema.empty_table()
    unpacked = [
        index
        for index, field in enumerate(schema)
        if pa.types.is_nested(field.type) or not (is_label(field.name) or pa.types.is_dictionary(field.type))
    ]
    _refuse_above(sum(_size(chunk) for index in unpacked for chunk in table.column(index).chunks), most_bytes)
    for index in unpacked:
        field = schema.field(index)
        field = field.with_type(pa.large_string()) if field.type == pa.string() else field
        table = table.set_column(index, field, table.column(index).cast(field.type))
    return table


def _size(array: Any) -> int:
    """Bytes once every dictionary is spelled out."""
    if isinstance(array, pa.DictionaryArray) and not pa.types.is_primitive(array.dictionary.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_size, array.flatten()))
    return _size(array.values) if pa.types.is_nested(array.type) else array.nbytes


def _refuse_above(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise ValueError(f"it unpacks to {size / 2**30:,.1f} GiB, and the limit is {most_bytes / 2**30:g} GiB")
