"""The command that converts a table."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import bridge
from bridge.cli.options import Columns, Quiet, Source, column_names
from bridge.cli.printing import note

commands = Typer()


@commands.command()
def export(
    path: Source,
    out: Annotated[Path, Option(metavar="FILE", help="A new .csv, .tsv, .parquet, .json or .jsonl file.")],
    column: Columns = None,
    text: Annotated[bool, Option("--text", help="Add a run folder's whole replies.")] = False,
    held_back: Annotated[bool, Option("--held-back", help="Add what an interrupted run holds back.")] = False,
    quiet: Quiet = False,
) -> None:
    """Write a run, a log or a table as one plain table, checked and graded.

    Example: `ttc export logs/gsm8k.eval --out samples.csv`
    """
    from bridge.loading import check_writable

    check_writable(out)
    table = bridge.read(path, columns=column_names(column), text=text, held_back=held_back)
    bridge.write(table, out)
    if not quiet:
        note(f"Wrote {len(table):,} rows to {out}")
