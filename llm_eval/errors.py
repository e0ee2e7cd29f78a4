"""Errors that sampling raises on purpose."""

from collections.abc import Iterable


class SamplingError(Exception):
    """Sampling cannot go on. The message names the cause, and is fit to show to the user."""


class IncompleteRunError(SamplingError):
    """Some samples could not be drawn. The others are on disk, and the same call asks only for those missing."""

    def __init__(self, message: str, *, refused: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.refused = frozenset(refused)  # Problems whose prompt the server will not take, whatever the reply.


def printable(text: str) -> str:
    """Make a short line, free of terminal controls, of what a server or a library said."""
    return " ".join("".join(char if char.isprintable() else " " for char in text[:400]).split())
