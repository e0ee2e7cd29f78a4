"""Commands that write a report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from bridge.cli import options
from bridge.cli.failures import stopped_by_sigterm
from bridge.cli.printing import note, working

commands = Typer()


@commands.command()
def study(
    out: Annotated[Path, Option(metavar="DIR", help="Where the samples and report.html go. Rerun to resume.")],
    config: Annotated[
        str,
        Argument(
            metavar="[PRESET|FILE.toml]",
            help="demo, gsm8k-samples, gsm8k-lengths, math-lengths, regression, or a file.",
        ),
    ] = "demo",
    model: Annotated[str | None, Option(help="A Hugging Face id, or a folder.")] = None,
    server: options.Server = None,
    problems: options.Problems = None,
    limit: options.Limit = None,
    mode: options.Mode = None,
    budgets: options.Budgets = None,
    n: options.Samples = None,
    assignments: options.Assignments = None,
    quiet: options.Quiet = False,
) -> None:
    """Sample, simulate, fit, forecast and report, from one config.

    Example: `ttc study gsm8k-lengths --limit 100 --set simulation.tasks=500 --out runs/gsm8k`
    """
    from bridge import studies

    overrides = options.settings(
        assignments, model=model, server=server, problems=problems, limit=limit, mode=mode, budgets=budgets, n=n
    )
    with stopped_by_sigterm():
        page = studies.study(config, out=out, overrides=overrides, progress=not quiet)
    note(f"The report is {page}")


@commands.command()
def report(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Run folders, tables or logs, or `example`.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="An earlier report is replaced.")] = Path("report.html"),
    tokens: Annotated[float | None, Option(help="Open with the best setting for this many tokens a problem.")] = None,
    accuracy: Annotated[float | None, Option(help="Open with the cheapest setting that reaches this accuracy.")] = None,
    title: Annotated[str | None, Option(help="The report's heading.")] = None,
    twin: Annotated[bool, Option(help="Fit a synthetic twin, which takes a few seconds a run.")] = True,
    level: options.Level = 0.9,
    column: options.Columns = None,
    quiet: options.Quiet = False,
) -> None:
    """Write one HTML file that says what to run, and shows why.

    Example: `ttc report runs/pilot runs/greedy --tokens 20000 --out report.html`
    """
    from bridge import reporting

    with working("Measuring, forecasting and drawing", visible=not quiet):
        page = reporting.report(
            *paths,
            out=out,
            tokens=tokens,
            accuracy=accuracy,
            title=title,
            twin=twin,
            level=level,
            columns=options.column_names(column),
        )
    note(f"The report is {page}")
