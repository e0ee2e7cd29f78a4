"""The members of a ZIP archive, within limits. `zipfile` lacks zstd before Python 3.14, so Arrow unpacks that."""

import copy
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from bridge.errors import InputError
from bridge.loading import limits

_ZSTD = 93


def members(path: Path, pattern: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of each member whose name matches. Of two with one name, the later is the newer."""
    try:
        with zipfile.ZipFile(path) as archive:
            wanted = {info.filename: info for info in archive.infolist() if re.fullmatch(pattern, info.filename)}
            sizes = [info.file_size for info in wanted.values()]
            limits.refuse_above(max(sizes, default=0), limits.LONGEST_RECORD, "unpacked bytes in one sample")
            limits.refuse_above(sum(sizes), limits.MOST_BYTES, "unpacked bytes")
            for name in sorted(wanted):
                yield name, _content(archive, wanted[name])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"this is not a whole ZIP archive, as a .eval log is ({error})") from error


def _content(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    """No more is unpacked than the member declares, whatever it holds."""
    if info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(info) as member:
            return member.read(info.file_size)
    if info.compress_type != _ZSTD:
        raise zipfile.BadZipFile(f"{info.filename} is packed by a method that Inspect does not use")
    packed = copy.copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC  # It is that of the unpacked bytes.
    try:
        content = pa.input_stream(pa.py_buffer(archive.read(packed)), compression="zstd").read(info.file_size)
    except OSError as error:
        raise zipfile.BadZipFile(f"{info.filename} is damaged") from error
    if zlib.crc32(content) != info.CRC:
        raise zipfile.BadZipFile(f"{info.filename} is damaged")
    return content
