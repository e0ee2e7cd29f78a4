"""Commands that simulate the paper's two cases."""

import math
import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Context, Option, Typer

from bridge.cli import options
from bridge.cli.printing import note, show
from bridge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from pydantic import BaseModel

    from synthetic.theorems import Theorems

commands = Typer()

Settings = TypeVar("Settings", bound="BaseModel")


def _writable(out: Path | None) -> Path | None:
    """A file that cannot be written is refused before the work."""
    from bridge.loading import check_writable

    if out:
        check_writable(out)
    return out


Out = Annotated[
    Path | None,
    Option(metavar="FILE", callback=_writable, help="Write the table to a new .parquet, .csv, .tsv, .json or .jsonl."),
]
Examples = Annotated[int | None, Option(help="Examples in the prompt (the paper's n).")]
Dim = Annotated[int | None, Option(help="The dimension d.")]
StepSize = Annotated[float | None, Option(help="The size of a gradient step.")]
LabelNoise = Annotated[float | None, Option(help="The standard deviation of the labels' noise.")]
Steps = Annotated[str | None, Option(metavar="T,T,...", help="Numbers of reasoning steps.")]
Tasks = Annotated[int | None, Option(help="Random tasks, which stand for problems.")]
Seed = Annotated[int | None, Option(help="Seeds the tasks and the samples.")]


@commands.command()
def binary(
    context: Context,
    table: Annotated[
        Literal["samples", "exact", "gaps", "bounds", "fits", "trace"],
        Option(
            help="The sampled answers; the exact chance of each; the truth's lead on its rival; section 5's bounds "
            "beside measured values; appendix A's curves; or one path through the literal attention layer."
        ),
    ] = "samples",
    out: Out = None,
    examples: Examples = None,
    dim: Dim = None,
    sparsity: Annotated[int | None, Option(help="Ones in the true coefficients (k).")] = None,
    step_size: StepSize = None,
    label_noise: LabelNoise = None,
    budgets: Steps = None,
    tasks: Tasks = None,
    n: options.Samples = None,
    seed: Seed = None,
    greedy: Annotated[bool, Option("--greedy", help="Decode greedily, on the same tasks.")] = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Sparse binary coefficients, decoded by sampling (Algorithm 2). Defaults are those of the paper's Figure 1.

    Example: `ttc simulate binary --examples 1 --dim 10 --step-size 1 --budgets 5,100 --n 64 --out sim.parquet`
    """
    import bridge
    import synthetic

    if table in ("samples", "exact", "gaps") and not (out or as_json):
        raise InputError("this table has rows for every task, so name a file with --out, or ask for --json")
    settings = settings_from(context.params, synthetic.Binary)
    if table == "trace":
        result = synthetic.trace(settings)
    elif table == "fits":
        result = bridge.AppendixA.fit(bridge.curves(synthetic.simulate(settings, progress=not quiet))).table
    else:
        result = getattr(synthetic, "simulate" if table == "samples" else table)(settings, progress=not quiet)
    deliver(result, out, as_json, rows="samples" if table == "samples" else "rows")


@commands.command()
def continuous(
    context: Context,
    table: Annotated[
        Literal["risks", "rates", "trace"],
        Option(help="Simulated and exact risks; the theorems' rates; or one path through the literal attention layer."),
    ] = "risks",
    out: Out = None,
    examples: Examples = None,
    dim: Dim = None,
    spectrum: Annotated[
        str | None, Option(help="H's eigenvalues: identity, power:A, exponential:B, uniform:S, or d numbers.")
    ] = None,
    signal: Annotated[float | None, Option(help="The true coefficients' standard deviation (omega).")] = None,
    step_size: StepSize = None,
    label_noise: LabelNoise = None,
    noise: Annotated[str, Option(help="constant, linear, or MODULE:FUNCTION of (xi, w).")] = "constant",
    noise_variance: Annotated[
        float | None, Option(help="Sigma squared. Default: 1/(d+1) for linear noise, else 4 x the step squared.")
    ] = None,
    reward: Annotated[str, Option(help="For best-of-N: oracle, fit, or MODULE:FUNCTION of (paths, task).")] = "oracle",
    budgets: Steps = None,
    tasks: Tasks = None,
    n: options.Samples = None,
    seed: Seed = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Gaussian coefficients and noisy descent (Algorithm 1): the risk of descent, the ensemble and best-of-N.

    Example: `ttc simulate continuous --noise linear --spectrum power:2 --step-size 0.5 --budgets 100,1000 --n 8`
    """
    import synthetic

    settings = settings_from(context.params | {"noise": _function(noise)}, synthetic.Continuous)
    if table == "risks":
        deliver(synthetic.risks(settings, reward=_function(reward), progress=not quiet), out, as_json)
    else:
        deliver(getattr(synthetic, table)(settings), out, as_json)


def settings_from(given: dict[str, Any], model: type[Settings]) -> Settings:
    """The model, from the options that have its fields' names."""
    return model(**options.settings(**{name: given[name] for name in model.model_fields}))


def deliver(
    result: "pd.DataFrame | Theorems", out: Path | None, as_json: bool, *, caption: str = "", rows: str = "rows"
) -> None:
    from bridge.loading import write
    from synthetic.theorems import Theorems

    table, notes = (result.table, list(result.notes)) if isinstance(result, Theorems) else (result, [])
    if out:
        write(table, out)
        note(f"{len(table):,} {rows} are in {out}")
    if as_json or not out:
        show(table, as_json=as_json, caption=caption)
        if (table.select_dtypes(float) == math.inf).any(axis=None):
            notes.append("A missing value is infinite.")
    for message in notes:
        note(f"Note: {message}")


def _function(name: str) -> Any:
    """The function that MODULE:FUNCTION names, from this folder or an installed package. Other text stays as it is."""
    if ":" not in name:
        return name
    sys.path.append(str(Path.cwd()))
    try:
        function = pkgutil.resolve_name(name)
    except Exception as error:  # The user's code may raise anything.
        raise InputError(f"cannot load {name}: {error}") from error

    def explained(*arguments: object) -> object:
        try:
            return function(*arguments)
        except Exception as error:
            raise InputError(f"{name} failed with {type(error).__name__}: {error}") from error

    return explained
