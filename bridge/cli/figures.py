"""The command that draws the papers' figures."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from bridge.cli import options
from bridge.cli.printing import note

commands = Typer()


@commands.command()
def figures(
    out: Annotated[Path, Option(metavar="DIR", help="Where they go. Only this command's own files are replaced.")],
    trained: Annotated[
        bool, Option("--trained", help="Also train attention models for the talk's curves (the local extra).")
    ] = False,
    seed: Annotated[int, Option(min=0, help="Seeds every task and sample.")] = 0,
    quiet: options.Quiet = False,
) -> None:
    """Draw the synthetic half of Figure 1, Figure 2 and the talk's risk curves: PNG, SVG and the data as CSV.

    Example: `ttc figures --out figures`
    """
    from bridge.studies.figures import figures as draw

    note(f"{len(draw(out, trained=trained, seed=seed, progress=not quiet))} files are in {out}")
