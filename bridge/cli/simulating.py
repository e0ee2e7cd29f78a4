"""Commands that simulate the paper's two cases."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from bridge.cli import options
from bridge.cli.printing import note

commands = Typer()


@commands.command()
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
