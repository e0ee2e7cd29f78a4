"""samples.jsonl: one record a line, only ever added to, and readable whenever the writer or its machine dies."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from llm_eval.errors import SamplingError
from llm_eval.records import Cut, Piece

LOG = "samples.jsonl"
SYNC_SECONDS = 2.0
UNSYNCED_BYTES = 2**26  # More than is written between two syncs.

decode = msgspec.json.Decoder(Piece | Cut).decode
_encode = msgspec.json.Encoder().encode


def read_log(log: Path) -> Iterator[tuple[Piece | Cut, int, int]]:
    """Yield each record with the offsets of its start and end, as far as the log is whole.

    A killed writer leaves a last line without its newline. A power cut can also leave zeros in place of the latest
    blocks, and whole lines after them, which may continue a chain whose start is lost.
    """
    if not log.exists():
        return
    end = 0
    with log.open("rb", buffering=2**20) as lines:
        for number, line in enumerate(lines, 1):
            if line[-1] != 10:
                return
            start, end = end, end + len(line)
            try:
                record = decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                if line.isspace():
                    continue
                if b"\0\0" in line and log.stat().st_size - end < UNSYNCED_BYTES:
                    return
                raise SamplingError(
                    f"Line {number} of {log} is damaged. Restore the file, or delete that line and all after it."
                ) from None
            yield record, start, end


class LogWriter:
    """Hands each record to the system at once, which a killed process cannot undo, and syncs in the background."""

    def __init__(self, log: Path, intact: int) -> None:
        self._path, self._file = log, log.open("ab", buffering=0)
        self._failure: OSError | None = None
        self._closing = threading.Event()
        self._syncing = threading.Thread(target=self._keep_synced, daemon=True)
        if log.stat().st_size > intact:
            _set_aside(log, intact)
            self._file.truncate(intact)
        sync_folder(log.parent)
        self._syncing.start()

    def add(self, record: Piece | Cut) -> None:
        line = _encode(record) + b"\n"
        decode(line)  # Records are not checked when they are made, and one bad line would block the whole log.
        try:
            while line and not self._failure:  # Nothing may follow a torn line.
                line = line[self._file.write(line) :]
        except OSError as error:
            self._failure = error
        if self._failure:
            raise self._explained(self._failure)

    def close(self) -> None:
        self._closing.set()
        self._syncing.join()
        self._file.close()
        if self._failure:
            raise self._explained(self._failure)

    def _keep_synced(self) -> None:
        last = False
        while not last:
            last = self._closing.wait(SYNC_SECONDS)
            try:
                os.fsync(self._file.fileno())
            except OSError as error:  # A network file system reports a full disk only here.
                self._failure = error

    def _explained(self, error: OSError) -> SamplingError:
        return SamplingError(
            f"Cannot write to {self._path}: {error.strerror}. What was written before is safe. "
            "Make room, and rerun the same command to resume."
        )


@contextmanager
def durably(path: Path) -> Iterator[BinaryIO]:
    """Write a file so that, whatever happens, it is either as it was or whole."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def _set_aside(log: Path, intact: int) -> None:
    """Keep any whole lines beyond the damage, in a file of their own."""
    with log.open("rb") as tail:
        tail.seek(intact)
        if any(line.endswith(b"\n") and not line.isspace() for line in tail):
            with durably(log.with_name(f"damaged-{intact}-{tail.seek(0, os.SEEK_END)}.jsonl")) as aside:
                tail.seek(intact)
                shutil.copyfileobj(tail, aside)


def sync_folder(folder: Path) -> None:
    """A new name survives a power cut only once its folder is synced. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
