"""The `ttc` command. Each command parses, calls one library function, and prints.

Commands import the library inside their bodies, so that ``ttc --help`` is quick.
"""

from typing import Annotated

import typer

from bridge.cli import analysis, figures, planning, pretraining, sampling, simulating, studies, tables
from bridge.cli.failures import ExplainingGroup

app = typer.Typer(
    name="ttc",
    cls=ExplainingGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
simulations = typer.Typer(
    no_args_is_help=True,
    help="Simulate in-context regression: the paper's two cases, and the talk's pretraining.\n\n"
    "Example: `ttc simulate binary --budgets 5,20 --out sim.parquet`",
)
simulations.add_typer(simulating.commands)
simulations.add_typer(pretraining.commands)
for module in (studies, analysis, planning, sampling, tables, figures):
    app.add_typer(module.commands)
app.add_typer(simulations, name="simulate")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"ttc {version('ttc-bridge')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """What accuracy will T thinking tokens and N samples buy, and what is the cheapest way to get it?

    Try it on the samples that ship with it: `ttc report example`, then `ttc forecast example --n 256`.
    """


def main() -> None:
    app(prog_name="ttc")
