"""Results go to standard output, and everything else to standard error."""

import json
import math
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    import pandas as pd

# Columns printed as per cents.
SHARES = {
    *("value", "low", "high", "truth", "ceiling", "unfinished", "coverage", "error", "width", "probability"),
    *("first", "second", "difference", "vote", "pass", "gap", "misled", "tied", "unanswered", "wrong", "right"),
    *("bound", "chance", "rival", "truncated", "duplicated", "used"),
    *("model", "twin", "fit_error", "ahead", "lead", "fitted"),
}


def plain(text: object, *, keep: str = "") -> str:
    """Spell out control characters, so that a label cannot steer the terminal."""
    return "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in str(text))


def note(message: str) -> None:
    typer.echo(plain(message, keep="\n"), err=True)


def working(message: str, *, visible: bool = True) -> AbstractContextManager[object]:
    """A spinner on standard error, if that is a terminal."""
    from rich.console import Console

    return Console(stderr=True).status(message) if visible and sys.stderr.isatty() else nullcontext()


def show(table: "pd.DataFrame", *, as_json: bool = False, caption: str = "", notes: Iterable[str] = ()) -> None:
    """Print a result as JSON, or as one aligned table for each run. A long line wraps, and is never cut."""
    if as_json:
        rows = [{name: _finite(value) for name, value in row.items()} for row in table.to_dict("records")]
        typer.echo("[" + ",\n ".join(json.dumps(row, allow_nan=False) for row in rows) + "]")
    else:
        blocks = [plain(caption, keep="\n")] if caption else []
        if "run" in table:
            for run, rows_of_run in table.groupby("run", sort=False):
                blocks.append(f"{typer.style(plain(run), bold=True)}\n{_aligned(rows_of_run.drop(columns='run'))}")
        else:
            blocks.append(_aligned(table))
        typer.echo("\n\n".join(blocks))
    for message in notes:
        note(f"Note: {message}")


def show_line(caption: str, line: str) -> None:
    typer.echo(f"\n{caption}\n  {plain(line)}")


def _aligned(table: "pd.DataFrame") -> str:
    from rich.cells import cell_len

    if table.empty:
        return "(none)"
    columns, shares = [], SHARES - {"low", "high", "bound"} if "risk" in table else SHARES
    for name, values in table.dropna(axis="columns", how="all").to_dict("list").items():
        cells = [plain(name), *(_cell(str(name), _finite(value), name in shares) for value in values)]
        width = max(map(cell_len, cells))
        left = isinstance(values[0], str)
        columns.append([(c + pad if left else pad + c) for c in cells for pad in [" " * (width - cell_len(c))]])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _cell(name: str, value: Any, is_share: bool) -> str:
    if value is None:
        return "-"
    if isinstance(value, str | bool):
        return plain(value)
    if is_share:
        return f"{value:.1%}"
    if name.endswith("tokens") and isinstance(value, float):
        return f"{value:.1f}"
    return f"{value:.0f}" if isinstance(value, int) or 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
