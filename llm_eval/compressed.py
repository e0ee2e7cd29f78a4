"""Text files that may be compressed, which their name says. Faults are ValueErrors."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
TEXT_MAY_BE_COMPRESSED = f"text may add {', '.join(CODECS)}"
_ARCHIVES = (".parquet", ".pq", ".eval")  # compressed within, and read out of order


def plain_name(path: Path) -> Path:
    """The name that the file would have uncompressed."""
    inner = Path(path.stem)
    return inner if path.suffix.lower() in CODECS and inner.suffix.lower() not in _ARCHIVES else Path(path.name)


def format_of(path: Path) -> str:
    """The extension that says how to read the file: ".csv" for "a.CSV.gz"."""
    return plain_name(path).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """An Arrow stream of the uncompressed bytes."""
    import pyarrow as pa

    codec = CODECS.get(path.suffix.lower())
    with pa.input_stream(path, compression=codec) as stream:
        try:
            yield stream
        except OSError as error:
            if codec is None:
                raise
            raise ValueError(f"this is not a whole {codec} file, as its name says ({error})") from error


@contextmanager
def open_text(path: Path, encoding: str = "utf-8-sig") -> Iterator[io.TextIOWrapper]:
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, encoding)


def refuse_larger(path: Path, most_bytes: int) -> None:
    """Check the size of what the file holds, before any memory is spent on it."""
    size = path.stat().st_size
    if path.suffix.lower() in CODECS:  # The size that such a file declares may be absent or false.
        size, block = 0, bytearray(1 << 20)
        with open_bytes(path) as stream:
            while size <= most_bytes and (count := stream.readinto(block)):
                size += count
    if size > most_bytes:
        raise ValueError(f"it holds more than the limit of {most_bytes / 2**30:g} GiB for such a file")
