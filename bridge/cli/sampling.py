"""Commands that sample a model."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from bridge.cli import options
from bridge.cli.printing import note

commands = Typer()


@commands.command()
def sample(
    model: Annotated[str, Option(help="A Hugging Face id, or a folder.")],
    out: Annotated[Path, Option(metavar="DIR", help="The run folder. An existing run is resumed or topped up.")],
    problems: options.Problems = None,
    limit: options.Limit = None,
    mode: options.Mode = None,
    budgets: options.Budgets = None,
    n: options.Samples = None,
    temperature: Annotated[float | None, Option(help="1 by default; 0 is the greedy baseline.")] = None,
    seed: Annotated[int | None, Option(help="Seeds the samples and the choice of problems.")] = None,
    template: Annotated[str | None, Option(metavar="NAME|FILE", help="The prompt template.")] = None,
    run: Annotated[str | None, Option(metavar="LABEL", help="The run's label in results.")] = None,
    server: options.Server = None,
    api: Annotated[str | None, Option(help="The server's protocol: sglang.")] = None,
    engine: Annotated[str | None, Option(help="Without a server: auto, sglang or transformers.")] = None,
    assignments: options.Assignments = None,
    quiet: options.Quiet = False,
) -> None:
    """Sample a model N times on each problem, at each budget.

    Example: `ttc sample --model meta-llama/Llama-3.1-8B-Instruct --budgets 64,128 --n 8 --out runs/pilot`
    """
    import llm_eval

    given = options.settings(
        assignments,
        model=model,
        problems=problems,
        limit=limit,
        mode=mode,
        budgets=budgets,
        n=n,
        temperature=temperature,
        seed=seed,
        template=template,
        run=run,
        server=server,
        api=api,
        engine=engine,
    )
    table = llm_eval.sample(llm_eval.Sampling(**given), out, progress=not quiet)
    note(f"{len(table):,} samples are in {out}")
