"""Errors that sampling raises on purpose."""

from collections.abc import Iterable, Sequence


class SamplingError(Exception):
    """Sampling cannot go on. The message names the cause, and is fit to show to the user."""


class IncompleteRunError(SamplingError):
    """Some samples could not be drawn. The others are on disk, and the same call asks only for those missing."""

    def __init__(
        self, message: str, *, refused: Iterable[str] = (), failed: Iterable[str] = (), tried: bool = False
    ) -> None:
        super().__init__(message)
        self.refused = frozenset(refused)  # Problems whose prompt the server will not take, whatever the reply.
        self.failed = frozenset(failed)  # Problems with a request that timed out or went wrong.
        self.tried = tried  # Every chain was started, and none is still running.


def listed(items: Sequence[object], most: int = 20) -> str:
    return ", ".join(map(str, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def printable(text: str) -> str:
    """Make a short line, free of terminal controls, of what a server or a library said."""
    return " ".join("".join(char if char.isprintable() else " " for char in text[:400]).split())
