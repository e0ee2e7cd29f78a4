"""Train a model. PyTorch loads only once the request has been checked."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec

import numpy as np

from synthetic.arrays import Floats
from synthetic.attention import Layer
from synthetic.errors import SimulationError
from synthetic.pretraining.results import count
from synthetic.pretraining.settings import Regression, Training
from synthetic.pretraining.tasks import held_out
from synthetic.threads import one_thread

Predictor = Callable[[Floats, Floats, Floats], Floats]
"""Predicts a label, (task,), from x, (task, example, dim), y, (task, example), and the query, (task, dim)."""

MODELS = ("softmax", "transformer")
MAX_TRAINED_EXAMPLES, LONGEST_CONTEXT = 256, 1024  # attention's cost is quadratic
MAX_BATCH_NUMBERS = 50_000_000


def train(model: str, settings: Regression, training: Training | None = None, *, progress: bool = True) -> Predictor:
    """Pretrain a network on fresh tasks, at every context length from 1 to `settings.examples`.

    Parameters
    ----------
    model
        "softmax" for the talk's single attention layer, or "transformer" for two blocks of width 32 with four heads.
    progress
        Whether to show a bar on standard error.

    Returns
    -------
    callable
        A function of (x, y, query), as `context_risks` takes.

    Raises
    ------
    SimulationError
        If PyTorch or the device is missing, the job is too large, or training diverges.

    Examples
    --------
    >>> predict = train("softmax", Regression(dim=2), Training(steps=20), progress=False)
    >>> predict(np.ones((3, 5, 2)), np.ones((3, 5)), np.ones((3, 2))).shape
    (3,)
    """
    training = training or Training()
    _check_models([model])
    _check_job(settings, training, settings.examples)
    from synthetic.pretraining import networks
    from synthetic.pretraining.training import fit

    build: type[networks.Regressor] = networks.SoftmaxAttention if model == "softmax" else networks.Transformer
    return fit(build, settings, training, label=model, progress=progress).predict


def train_models(
    models: Sequence[str], settings: Regression, training: Training | None, longest: int, *, progress: bool
) -> dict[str, Predictor]:
    """Several of `train`'s models, for contexts up to `longest`. All is checked before the first is trained."""
    models = [models] if isinstance(models, str) else models
    _check_models(models)
    if models and longest > LONGEST_CONTEXT:
        raise SimulationError(f"A trained model is tested on at most {LONGEST_CONTEXT:,} examples, not {longest:,}.")
    return {model: train(model, settings, training, progress=progress) for model in dict.fromkeys(models)}


def train_layer(
    settings: Regression,
    training: Training | None = None,
    *,
    step_size: float | None = None,
    steps: int = 8,
    progress: bool = True,
) -> Layer:
    """Train the paper's layer (3.2), from random weights, to put out the next step of gradient descent.

    Parameters
    ----------
    step_size
        That of the descent which it learns from. The default is `descent_step_size`.
    steps
        The length of the paths that it sees. It can then decode for longer.

    Returns
    -------
    Layer
        For `attention.decode`, in place of ``Layer.descent``.

    Examples
    --------
    >>> train_layer(Regression(dim=1), Training(steps=20), progress=False).value.shape
    (4, 4)
    """
    training, steps = training or Training(), count("steps", steps, most=MAX_TRAINED_EXAMPLES)
    _check_job(settings, training, settings.examples + steps)
    step_size = descent_step_size(settings, step_size)
    from synthetic.pretraining.networks import Reasoner
    from synthetic.pretraining.training import fit

    build = partial(Reasoner, step_size=step_size, steps=steps)
    return fit(build, settings, training, label="layer", progress=progress).layer()


@one_thread()
def descent_step_size(settings: Regression, asked: float | None = None) -> float:
    """Check that descent converges with this step, on 200 tasks. By default it is 1 over their largest curvature."""
    largest = max(np.linalg.matrix_norm(batch.x, ord=2).max() for batch in held_out(settings, 200, settings.examples))
    safe = settings.examples / float(largest) ** 2
    if asked is not None and not 0 < asked < 2 * safe:
        raise SimulationError(f"Descent needs a step size above 0, and on these tasks diverges past {2 * safe:.3g}.")
    return asked or safe


def _check_models(models: Sequence[str]) -> None:
    if unknown := [model for model in models if model not in MODELS]:
        raise SimulationError(f"The models that can be trained are {' and '.join(MODELS)}, not {unknown[0]!r}.")


def _check_job(settings: Regression, training: Training, tokens: int) -> None:
    if settings.examples > MAX_TRAINED_EXAMPLES:
        raise SimulationError(f"Training takes at most {MAX_TRAINED_EXAMPLES} examples, not {settings.examples:,}.")
    if training.batch * tokens * (tokens + settings.dim + 100) > MAX_BATCH_NUMBERS:
        raise SimulationError(f"A batch of {training.batch:,} such tasks needs too much memory. Lower the batch.")
    if find_spec("torch") is None:
        raise SimulationError('Training needs PyTorch. In a clone of ttc-bridge, run: pip install ".[local]"')
