"""Commands that read samples and print a table."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import bridge
from bridge.cli.options import Columns, Json, Level, Metric, Quiet, Source, column_names, integers
from bridge.cli.printing import show, show_line, working

commands = Typer()
Counts = Annotated[str | None, Option("--n", metavar="N,N,...", help="By default powers of two, and all.")]


@commands.command()
def curves(
    path: Source,
    metric: Metric = "majority",
    n: Counts = None,
    level: Level = 0.9,
    column: Columns = None,
    as_json: Json = False,
) -> None:
    """Measure accuracy at each budget and number of samples.

    Example: `ttc curves runs/pilot --metric pass --n 1,8`
    """
    table = bridge.curves(
        bridge.read(path, columns=column_names(column)), metric=metric, n=integers(n, "--n"), level=level
    )
    caption = f"Accuracy ({metric}), with {100 * level:g}% intervals for other problems like these"
    show(table, as_json=as_json, caption=caption)


@commands.command()
def forecast(
    path: Source,
    n: Annotated[str, Option("--n", metavar="N,N,...", help="The numbers of samples to forecast for.")] = "64",
    budget: Annotated[
        str | None, Option("--budget", "--budgets", metavar="T,T,...", help="By default, those measured.")
    ] = None,
    metric: Metric = "majority",
    method: Annotated[str, Option(help="auto, algorithm3 (the paper's) or no-gain.")] = "auto",
    level: Level = 0.9,
    column: Columns = None,
    as_json: Json = False,
) -> None:
    """Forecast accuracy at more samples or longer budgets than were measured.

    Example: `ttc forecast runs/pilot --n 256 --budget 8192`
    """
    counts, budgets = integers(n, "--n"), integers(budget, "--budget")
    result = bridge.forecast(
        bridge.read(path, columns=column_names(column)),
        n=counts,
        budget=budgets,
        metric=metric,
        method=method,
        level=level,
    )
    caption = f"Forecast accuracy ({metric}) by {result.method}, with {100 * level:g}% intervals for these problems"
    show(result.table, as_json=as_json, caption=caption, notes=result.notes)


@commands.command()
def backtest(
    path: Source,
    metric: Metric = "majority",
    level: Level = 0.9,
    hide: Annotated[
        str | None, Option(help="Only votes (most samples), length (long budgets) or corner (most of those).")
    ] = None,
    cells: Annotated[bool, Option("--cells", help="Print every hidden cell, in place of the summary.")] = False,
    column: Columns = None,
    as_json: Json = False,
) -> None:
    """Hide the costly samples, forecast them from the rest, and score each method.

    Example: `ttc backtest runs/pilot --cells`
    """
    result = bridge.backtest(bridge.read(path, columns=column_names(column)), metric=metric, level=level, hide=hide)
    caption = f"Forecasts of hidden cells ({metric}), with {100 * level:g}% intervals"
    show(result.cells if cells else result.summary, as_json=as_json, caption=caption, notes=result.notes)


@commands.command()
def compare(
    first: Source,
    second: Annotated[Path | None, Argument(metavar="[PATH]", help="The other run, unless PATH holds both.")] = None,
    metric: Metric = "majority",
    n: Counts = None,
    level: Level = 0.9,
    column: Columns = None,
    as_json: Json = False,
) -> None:
    """Compare two runs, problem by problem.

    Example: `ttc compare runs/greedy runs/sampled`
    """
    tables = [bridge.read(path, columns=column_names(column)) for path in (first, second) if path is not None]
    table = bridge.compare(*tables, metric=metric, n=integers(n, "--n"), level=level)
    caption = f"Accuracy ({metric}): the second less the first, with {100 * level:g}% intervals for other problems"
    labels = [
        f"The {place} is {run}" for place, run in zip(("first", "second"), table.attrs["runs"], strict=True) if run
    ]
    show(table, as_json=as_json, caption=caption, notes=labels)


@commands.command()
def diagnose(
    path: Source,
    problems: Annotated[bool, Option("--problems", help="List the lost problems, in place of the summary.")] = False,
    column: Columns = None,
    as_json: Json = False,
) -> None:
    """Show why the vote's curve flattens.

    Example: `ttc diagnose runs/pilot --problems`
    """
    result = bridge.diagnose(bridge.read(path, columns=column_names(column)))
    caption = "Misled: the most common answer is wrong. Gap: what a perfect verifier would add to the vote."
    if problems:
        caption = "Problems that the vote of all their samples does not win"
    show(result.problems if problems else result.summary, as_json=as_json, caption=caption, notes=result.notes)


@commands.command()
def twin(
    path: Source,
    table: Annotated[
        Literal["setting", "checks", "laws", "surface", "gaps"] | None,
        Option(help="Print one table. The default is the first three, and with --json the first."),
    ] = None,
    column: Columns = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find the simulation that behaves most like a run, and say where the theory fails.

    Example: `ttc twin runs/pilot --table surface`
    """
    samples = bridge.read(path, columns=column_names(column))
    with working("Searching the simulator's settings", visible=not quiet):
        result = bridge.twin(samples)
    if table or as_json:
        show(getattr(result, table or "setting"), as_json=as_json, notes=result.notes)
        return
    show(result.setting.drop(columns="command"), caption="The twin, and its mean errors on the pilot and beyond it")
    show(result.checks, caption="\nThe run beside its twin")
    show(result.laws, caption="\nAlgorithm 3's gap, gamma - kappa exp(-mu T)", notes=result.notes)
    for command in result.setting["command"].unique():
        show_line("To simulate it:", command)
