"""Commands that make samples, from a model or from the simulator."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from bridge.cli import options
from bridge.cli.printing import note

commands = Typer()
simulations = Typer(no_args_is_help=True, help="Simulate the paper's in-context regression.")
commands.add_typer(simulations, name="simulate")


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


@simulations.command()
def binary(
    out: Annotated[Path, Option(metavar="FILE", help="A new .parquet, .csv, .tsv or .jsonl file.")],
    examples: Annotated[int | None, Option(help="Examples in the prompt (the paper's n).")] = None,
    dim: Annotated[int | None, Option(help="The dimension d.")] = None,
    sparsity: Annotated[int | None, Option(help="Ones in the true coefficients (k).")] = None,
    step_size: Annotated[float | None, Option(help="The size of a gradient step.")] = None,
    label_noise: Annotated[float | None, Option(help="The labels' standard deviation.")] = None,
    budgets: Annotated[str | None, Option(metavar="T,T,...", help="Numbers of reasoning steps.")] = None,
    tasks: Annotated[int | None, Option(help="Random tasks, which stand for problems.")] = None,
    n: options.Samples = None,
    seed: Annotated[int | None, Option(help="Seeds the tasks and the samples.")] = None,
    greedy: Annotated[bool, Option("--greedy", help="Decode greedily, on the same tasks.")] = False,
) -> None:
    """Sparse binary coefficients, decoded by sampling (Algorithm 2).

    Example: `ttc simulate binary --examples 1 --dim 10 --step-size 1 --budgets 5,100 --n 64 --out sim.parquet`
    """
    import synthetic
    from bridge.loading import check_writable, write

    given = options.settings(
        examples=examples,
        dim=dim,
        sparsity=sparsity,
        step_size=step_size,
        label_noise=label_noise,
        budgets=budgets,
        tasks=tasks,
        n=n,
        seed=seed,
        greedy=greedy,
    )
    check_writable(out)
    table = synthetic.simulate(synthetic.Binary(**given))
    write(table, out)
    note(f"{len(table):,} samples are in {out}")
