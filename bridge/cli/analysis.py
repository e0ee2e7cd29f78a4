"""Commands that read samples and print a table."""

from typing import Annotated

from typer import Option, Typer

import bridge
from bridge.cli.options import Json, Level, Metric, Source, integers
from bridge.cli.printing import show

commands = Typer()


@commands.command()
def curves(
    path: Source,
    metric: Metric = "majority",
    n: Annotated[str | None, Option("--n", metavar="N,N,...", help="By default powers of two, and all.")] = None,
    level: Level = 0.9,
    as_json: Json = False,
) -> None:
    """Measure accuracy at each budget and number of samples.

    Example: `ttc curves runs/pilot --metric pass --n 1,8`
    """
    counts = None if n is None else integers(n, "--n")
    table = bridge.curves(bridge.read(path), metric=metric, n=counts, level=level)
    caption = f"Accuracy ({metric}), with {100 * level:g}% intervals for other problems like these"
    show(table, as_json=as_json, caption=caption)


@commands.command()
def forecast(
    path: Source,
    n: Annotated[str, Option("--n", metavar="N,N,...", help="The numbers of samples to forecast for.")] = "64",
    budget: Annotated[str | None, Option(metavar="T,T,...", help="By default, those measured.")] = None,
    metric: Metric = "majority",
    method: Annotated[str, Option(help="auto, algorithm3 (the paper's) or no-gain.")] = "auto",
    level: Level = 0.9,
    as_json: Json = False,
) -> None:
    """Forecast accuracy at more samples or longer budgets than were measured.

    Example: `ttc forecast runs/pilot --n 256 --budget 8192`
    """
    counts = integers(n, "--n")
    budgets = None if budget is None else integers(budget, "--budget")
    result = bridge.forecast(bridge.read(path), n=counts, budget=budgets, metric=metric, method=method, level=level)
    caption = f"Forecast accuracy ({metric}) by {result.method}, with {100 * level:g}% intervals for these problems"
    show(result.table, as_json=as_json, caption=caption, notes=result.notes)


@commands.command()
def backtest(
    path: Source,
    metric: Metric = "majority",
    level: Level = 0.9,
    hide: Annotated[
        str | None, Option(help="votes (most samples), length (the long budgets) or corner (most samples of those).")
    ] = None,
    cells: Annotated[bool, Option("--cells", help="Print every hidden cell, in place of the summary.")] = False,
    as_json: Json = False,
) -> None:
    """Hide the costly samples, forecast them from the rest, and score each method.

    Example: `ttc backtest runs/pilot --cells`
    """
    result = bridge.backtest(bridge.read(path), metric=metric, level=level, hide=hide)
    caption = f"Forecasts of hidden cells ({metric}), with {100 * level:g}% intervals"
    show(result.cells if cells else result.summary, as_json=as_json, caption=caption, notes=result.notes)
