"""What reading had to decide, or found odd, in a table that it could still use."""

import warnings


class InputWarning(UserWarning):
    """The data can be used, and the message says something about it that bears on the results."""


def notify(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
