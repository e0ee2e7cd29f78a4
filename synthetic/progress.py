"""The progress bar of every long job."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def tracked(items: Iterable[Item], label: str, *, visible: bool, total: int | None = None) -> Iterable[Item]:
    """The items, counted on a bar on standard error, if that is a terminal or a notebook."""
    if not visible:
        return items
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    return track(items, label, total, console=console, transient=True, disable=not watched)
