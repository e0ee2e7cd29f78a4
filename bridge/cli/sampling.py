"""Commands that sample a model, and look after its runs."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from bridge.cli import options
from bridge.cli.failures import stopped_by_sigterm
from bridge.cli.printing import note, show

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
    score: Annotated[bool, Option("--score", help="Record each sample's mean log-probability as its score.")] = False,
    run: Annotated[str | None, Option(metavar="LABEL", help="The run's label in results.")] = None,
    server: options.Server = None,
    api: Annotated[str | None, Option(help="sglang, or openai (vLLM, llama.cpp, hosted APIs).")] = None,
    engine: Annotated[str | None, Option(help="Without a server: auto, sglang or transformers.")] = None,
    shard: Annotated[str | None, Option(metavar="I/K", help="Draw only the I-th of K shares of the samples.")] = None,
    token_cap: Annotated[
        int | None, Option(metavar="TOKENS", help="The most tokens the whole run may generate.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the most that this could cost, and stop.")] = False,
    assignments: options.Assignments = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Sample a model N times on each problem, at each budget, and print the run's health.

    Example: `ttc sample --model meta-llama/Llama-3.1-8B-Instruct --budgets 64,128 --n 8 --out runs/pilot`
    """
    import pandas as pd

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
        score=score,
        run=run,
        server=server,
        api=api,
        engine=engine,
    )
    settings = llm_eval.Sampling(**given)
    if dry_run:
        cost = llm_eval.dry_run(settings, out, shard=shard, token_cap=token_cap)
        show(pd.DataFrame([asdict(cost)]), as_json=as_json, caption="The most that the missing samples can cost")
        return
    with stopped_by_sigterm():
        report = llm_eval.collect(settings, out, shard=shard, token_cap=token_cap, progress=not quiet)
    show(report.table, as_json=as_json, notes=report.notes)
    note(f"{report.table['samples'].sum():,} samples{f' of shard {shard}' if shard else ''} are in {out}")


@commands.command()
def merge(
    sources: Annotated[list[Path], Argument(metavar="DIR...", help="The folders that the shards were sampled into.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new run folder.")],
    partial: Annotated[bool, Option("--partial", help="Go on though shards are missing or unfinished.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Copy the shards of a run into one run folder.

    Example: `ttc merge runs/node-1 runs/node-2 --out runs/whole`
    """
    import llm_eval

    count = llm_eval.merge(sources, out, partial=partial)
    if not quiet:
        note(f"{count:,} samples are in {out}")


@commands.command()
def health(path: options.Source, column: options.Columns = None, as_json: options.Json = False) -> None:
    """The shares of replies that were cut off, unanswered or copied, and the tokens used at each budget.

    Example: `ttc health runs/pilot`
    """
    import bridge
    import llm_eval

    report = llm_eval.health(path if llm_eval.is_run(path) else bridge.read(path, columns=options.column_names(column)))
    show(report.table, as_json=as_json, notes=report.notes)
