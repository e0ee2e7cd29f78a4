"""Commands that simulate the talk's pretraining, and train models."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option, Typer

from bridge.cli import options
from bridge.cli.printing import note, show
from bridge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from synthetic.pretraining import Regression, Training

commands = Typer()

_TASKS, _TRAINING = "The tasks", "Training (needs PyTorch)"
Dim = Annotated[int | None, Option(help="The dimension d; 4 by default.", rich_help_panel=_TASKS)]
Examples = Annotated[int | None, Option(help="The context length N of pretraining; 16.", rich_help_panel=_TASKS)]
Spectrum = Annotated[
    str | None, Option(help="Of H: identity, power:A, exponential:B, uniform:S, or numbers.", rich_help_panel=_TASKS)
]
Signal = Annotated[float | None, Option(help="The coefficients' standard deviation; 0.5.", rich_help_panel=_TASKS)]
Noise = Annotated[float | None, Option(help="The label noise's standard deviation; 1.", rich_help_panel=_TASKS)]
Seed = Annotated[int | None, Option(help="Seeds everything that is drawn.", rich_help_panel=_TASKS)]
Models = Annotated[
    str, Option("--train", metavar="MODELS", help="softmax,transformer or one.", rich_help_panel=_TRAINING)
]
Steps = Annotated[int | None, Option(help="Updates of Adam; 2000 by default.", rich_help_panel=_TRAINING)]
Batch = Annotated[int | None, Option(help="Tasks in an update; 64.", rich_help_panel=_TRAINING)]
Rate = Annotated[float | None, Option(help="Adam's peak rate; 0.01.", rich_help_panel=_TRAINING)]
Device = Annotated[str | None, Option(help="cpu, or a GPU such as cuda.", rich_help_panel=_TRAINING)]
Tests = Annotated[int | None, Option(help="Random tasks to test on.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Also write the table, to a new file.")]


@commands.command()
def pretraining(
    context: Context,
    tasks: Annotated[str | None, Option(metavar="T,T,...", help="Numbers of pretraining tasks.")] = None,
    step_size: Annotated[float | None, Option(help="SGD's first step. By default one that is stable.")] = None,
    repeats: Annotated[int | None, Option(help="Runs to average; 16 by default.")] = None,
    dim: Dim = None,
    examples: Examples = None,
    spectrum: Spectrum = None,
    signal: Signal = None,
    label_noise: Noise = None,
    seed: Seed = None,
    out: Out = None,
    as_json: options.Json = False,
) -> None:
    """Pretrain linear attention by SGD: its excess risk against the number of tasks, beside the talk's bound.

    Example: `ttc simulate pretraining --dim 20 --spectrum power:2 --tasks 100,1000,10000`
    """
    from synthetic.pretraining import pretraining_risks

    asked = options.settings(tasks=options.integers(tasks, "--tasks"), step_size=step_size, repeats=repeats)
    measure = partial(pretraining_risks, _regression(context), **asked)
    _present(measure, out, as_json, "Risk above that of the best step, after `budget` tasks of `n` examples")


@commands.command("context")
def context_lengths(
    context: Context,
    lengths: Annotated[
        str | None, Option(metavar="M,M,...", help="Context lengths. By default 1, 2, 4, ... 4N.")
    ] = None,
    tasks: Tests = None,
    dim: Dim = None,
    examples: Examples = None,
    spectrum: Spectrum = None,
    signal: Signal = None,
    label_noise: Noise = None,
    seed: Seed = None,
    train: Models = "",
    steps: Steps = None,
    batch: Batch = None,
    learning_rate: Rate = None,
    device: Device = None,
    out: Out = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Risk against the context length: ridge, least squares, linear attention, and models trained now.

    Example: `ttc simulate context --examples 16 --train softmax,transformer`
    """
    from synthetic.pretraining import context_risks

    asked = options.settings(lengths=options.integers(lengths, "--lengths"), tasks=tasks)
    measure = partial(context_risks, _regression(context), **_trained(context), **asked)
    _present(measure, out, as_json, "Risk above the label noise with `n` examples, after pretraining at `budget`")


@commands.command()
def levels(
    context: Context,
    factor: Annotated[float | None, Option(help="Optimal means within this factor of ridge; 2 by default.")] = None,
    tasks: Tests = None,
    dim: Dim = None,
    examples: Examples = None,
    spectrum: Spectrum = None,
    signal: Signal = None,
    label_noise: Noise = None,
    seed: Seed = None,
    train: Models = "",
    steps: Steps = None,
    batch: Batch = None,
    learning_rate: Rate = None,
    device: Device = None,
    out: Out = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Place each method on the talk's four levels of in-context learning.

    Example: `ttc simulate levels --train transformer`
    """
    from synthetic import pretraining

    asked = options.settings(factor=factor, tasks=tasks)
    measure = partial(pretraining.levels, _regression(context), **_trained(context), **asked)
    _present(measure, out, as_json, "Risk at length N, its ratio to that at N / 2, and its worst ratios to ridge's")


@commands.command()
def layer(
    context: Context,
    budgets: Annotated[str | None, Option(metavar="T,T,...", help="Numbers of reasoning steps.")] = None,
    step_size: Annotated[float | None, Option(help="Of the descent to learn. By default one that is stable.")] = None,
    noise: Annotated[str, Option(help="What Algorithm 1 adds at each step: constant or linear.")] = "constant",
    noise_variance: Annotated[float, Option(help="That noise's variance.")] = 0.0,
    n: Annotated[int | None, Option("--n", help="Paths to average for each task.")] = None,
    tasks: Tests = None,
    dim: Dim = None,
    examples: Examples = None,
    spectrum: Spectrum = None,
    signal: Signal = None,
    label_noise: Noise = None,
    seed: Seed = None,
    steps: Steps = None,
    batch: Batch = None,
    learning_rate: Rate = None,
    device: Device = None,
    out: Out = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train the paper's layer on descent's steps, from random weights, and decode with it beside the constructed one.

    Example: `ttc simulate layer --budgets 1,8,64 --noise linear --noise-variance 0.05 --n 8`
    """
    from synthetic.continuous import Noisy
    from synthetic.pretraining import decoding_risks

    asked = options.settings(budgets=budgets, step_size=step_size, n=n, tasks=tasks, progress=not quiet)
    sampler = Noisy(**options.settings(noise=noise, variance=noise_variance))
    measure = partial(decoding_risks, _regression(context), _training(context), sampler=sampler, **asked)
    _present(measure, out, as_json, "Risk above the label noise after `budget` steps, averaging `n` paths")


def _regression(context: Context) -> "Regression":
    from synthetic.pretraining import Regression

    return Regression(**options.settings(**{name: context.params[name] for name in Regression.model_fields}))


def _training(context: Context) -> "Training":
    from synthetic.pretraining import Training

    return Training(**options.settings(**{name: context.params[name] for name in Training.model_fields}))


def _trained(context: Context) -> dict[str, Any]:
    names, training = context.params["train"].replace(",", " ").split(), _training(context)
    if training.model_fields_set and not names:
        raise InputError("the options of training need a model to train, such as --train transformer")
    return {"train": names, "training": training, "progress": not context.params["quiet"]}


def _present(measure: Callable[[], "pd.DataFrame"], out: Path | None, as_json: bool, caption: str) -> None:
    from bridge.loading import check_writable, write

    if out:
        check_writable(out)
    table = measure()
    if out:
        write(table, out)
        note(f"The table is in {out}")
    infinite = table.isin([math.inf]).any(axis=None)
    show(table, as_json=as_json, caption=caption, notes=["A missing value is infinite."] if infinite else [])
