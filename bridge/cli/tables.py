"""The option that names a table's columns, and the command that converts a table."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import bridge
from bridge.cli.options import Quiet, Source
from bridge.cli.printing import note
from bridge.errors import InputError

commands = Typer()
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="OURS=YOURS", help="A column with another name, such as problem=qid. Repeatable."),
]


def column_names(assignments: list[str] | None) -> dict[str, str]:
    """The `columns` of `bridge.read`, from each OURS=YOURS."""
    names: dict[str, str] = {}
    for assignment in assignments or ():
        ours, equals, yours = (part.strip() for part in assignment.partition("="))
        if not (ours and equals):
            raise InputError(f"--column takes OURS=YOURS, such as --column problem=qid; got {assignment!r}")
        if names.setdefault(ours, yours) != yours:
            raise InputError(f"--column names {ours!r} twice: as {names[ours]!r} and as {yours!r}")
    return names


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
