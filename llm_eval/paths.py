"""Paths as users type them."""

import os.path
from pathlib import Path


def expanded(path: str | Path) -> Path:
    """Read "~" as a shell does. `Path.expanduser` would raise on a name such as "~runs", where a shell keeps it."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
