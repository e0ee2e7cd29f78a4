"""Errors that sampling raises on purpose."""


class SamplingError(Exception):
    """Sampling cannot go on. The message names the cause, and is fit to show to the user."""


class IncompleteRunError(SamplingError):
    """Some samples could not be drawn. The others are on disk, and the same call asks only for those missing."""


def printable(text: str) -> str:
    """Make a short line, free of terminal controls, of what a server or a library said."""
    return " ".join("".join(char if char.isprintable() else " " for char in text[:400]).split())
