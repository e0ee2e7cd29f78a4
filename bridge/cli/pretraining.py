"""Commands that simulate the talk's pretraining, and train models."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Option, Typer

from bridge.cli import options
from bridge.cli.simulating import Out, Steps, deliver, settings_from
from bridge.errors import InputError

commands = Typer()

Command = Callable[..., None]


def _panel(title: str, **described: tuple[type, str]) -> list[Parameter]:
    """Options that several commands share, under one title in their help."""
    return [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, Option(help=text, rich_help_panel=title)],
        )
        for name, (kind, text) in described.items()
    ]


def _taking(*panels: list[Parameter]) -> Callable[[Command], Command]:
    """Give a command these options, which arrive in its `**shared`."""

    def extended(command: Command) -> Command:
        *own, _ = signature(command).parameters.values()
        command.__dict__["__signature__"] = Signature([*own, *(option for panel in panels for option in panel)])
        return command

    return extended


_TASKS = _panel(
    "The tasks",
    dim=(int, "The dimension d; 4 by default."),
    examples=(int, "The context length N of pretraining; 16."),
    spectrum=(str, "Of H: identity, power:A, exponential:B, uniform:S, or numbers."),
    signal=(float, "The coefficients' standard deviation; 0.5."),
    label_noise=(float, "The label noise's standard deviation; 1."),
    seed=(int, "Seeds everything that is drawn."),
)
_TRAINING = _panel(
    "Training (needs PyTorch)",
    steps=(int, "Updates of Adam; 2000 by default."),
    batch=(int, "Tasks in an update; 64."),
    learning_rate=(float, "Adam's peak rate; 0.01."),
    device=(str, "cpu, or a GPU such as cuda."),
)
Models = Annotated[str, Option(metavar="MODELS", help="Also train these: softmax, transformer, or both with a comma.")]
Tests = Annotated[int | None, Option(help="Random tasks to test on.")]


@commands.command()
@_taking(_TASKS)
def pretraining(
    tasks: Annotated[str | None, Option(metavar="T,T,...", help="Numbers of pretraining tasks.")] = None,
    step_size: Annotated[float | None, Option(help="SGD's first step. By default one that is stable.")] = None,
    repeats: Annotated[int | None, Option(help="Runs to average; 16 by default.")] = None,
    out: Out = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    **shared: Any,
) -> None:
    """Pretrain linear attention by SGD: its excess risk against the number of tasks, beside the talk's bound.

    Example: `ttc simulate pretraining --dim 20 --spectrum power:2 --tasks 100,1000,10000`
    """
    from synthetic.pretraining import Regression, pretraining_risks

    asked = options.settings(tasks=options.integers(tasks, "--tasks"), step_size=step_size, repeats=repeats)
    table = pretraining_risks(settings_from(shared, Regression), progress=not quiet, **asked)
    deliver(table, out, as_json, caption="Risk above that of the best step, after `budget` tasks of `n` examples")


@commands.command()
@_taking(_TASKS, _TRAINING)
def context(
    lengths: Annotated[
        str | None, Option(metavar="M,M,...", help="Context lengths. By default 1, 2, 4, ... 4N.")
    ] = None,
    tasks: Tests = None,
    train: Models = "",
    out: Out = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    **shared: Any,
) -> None:
    """Risk against the context length: ridge, least squares, linear attention, and models trained now.

    Example: `ttc simulate context --examples 16 --train softmax,transformer`
    """
    from synthetic.pretraining import Regression, context_risks

    asked = options.settings(lengths=options.integers(lengths, "--lengths"), tasks=tasks, progress=not quiet)
    table = context_risks(settings_from(shared, Regression), **_trained(train, shared), **asked)
    deliver(table, out, as_json, caption="Risk above the label noise with `n` examples, after pretraining at `budget`")


@commands.command()
@_taking(_TASKS, _TRAINING)
def levels(
    factor: Annotated[float | None, Option(help="Optimal means within this factor of ridge; 2 by default.")] = None,
    tasks: Tests = None,
    train: Models = "",
    out: Out = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    **shared: Any,
) -> None:
    """Place each method on the talk's four levels of in-context learning.

    Example: `ttc simulate levels --train transformer`
    """
    from synthetic import pretraining

    asked = options.settings(factor=factor, tasks=tasks, progress=not quiet)
    table = pretraining.levels(settings_from(shared, pretraining.Regression), **_trained(train, shared), **asked)
    deliver(
        table, out, as_json, caption="Risk at length N, its ratio to that at N / 2, and its worst ratios to ridge's"
    )


@commands.command()
@_taking(_TASKS, _TRAINING)
def layer(
    budgets: Steps = None,
    step_size: Annotated[float | None, Option(help="Of the descent to learn. By default one that is stable.")] = None,
    noise: Annotated[str, Option(help="What Algorithm 1 adds at each step: constant or linear.")] = "constant",
    noise_variance: Annotated[float, Option(help="That noise's variance.")] = 0.0,
    n: Annotated[int | None, Option("--n", help="Paths to average for each task.")] = None,
    tasks: Tests = None,
    out: Out = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    **shared: Any,
) -> None:
    """Train the paper's layer on descent's steps, from random weights, and decode with it beside the constructed one.

    Example: `ttc simulate layer --budgets 1,8,64 --noise linear --noise-variance 0.05 --n 8`
    """
    from synthetic.continuous import Noisy
    from synthetic.pretraining import Regression, Training, decoding_risks

    asked = options.settings(budgets=budgets, step_size=step_size, n=n, tasks=tasks, progress=not quiet)
    sampler = Noisy(**options.settings(noise=noise, variance=noise_variance))
    table = decoding_risks(settings_from(shared, Regression), settings_from(shared, Training), sampler=sampler, **asked)
    deliver(table, out, as_json, caption="Risk above the label noise after `budget` steps, averaging `n` paths")


def _trained(train: str, shared: dict[str, Any]) -> dict[str, Any]:
    from synthetic.pretraining import Training

    names, training = train.replace(",", " ").split(), settings_from(shared, Training)
    if training.model_fields_set and not names:
        raise InputError("the options of training need a model to train, such as --train transformer")
    return {"train": names, "training": training}
