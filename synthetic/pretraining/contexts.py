"""Risk against the context length M, after pretraining at the length N."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from synthetic.arrays import Floats
from synthetic.errors import SimulationError
from synthetic.pretraining.estimators import Fit, least_squares_risk
from synthetic.pretraining.linear import optimal_step, step_risk
from synthetic.pretraining.results import count, counts, estimated, exact
from synthetic.pretraining.settings import MAX_EXAMPLES, Regression, Training
from synthetic.pretraining.tasks import held_out
from synthetic.pretraining.trained import Predictor, train_models
from synthetic.progress import tracked
from synthetic.threads import one_thread

RIDGE, LEAST_SQUARES, LINEAR = "ridge", "least squares", "linear attention"


@one_thread()
def context_risks(
    settings: Regression,
    *,
    lengths: int | Iterable[int] | None = None,
    models: Mapping[str, Predictor] | None = None,
    train: Sequence[str] = (),
    training: Training | None = None,
    tasks: int = 2000,
    progress: bool = True,
) -> pd.DataFrame:
    """The risk, less sigma^2, of ridge, least squares, linear attention with Gamma*, and any other models.

    Ridge is the posterior mean, so a model's risk is ridge's exact one plus its mean squared distance from ridge.
    That is far less noisy than its distance from the truth.

    Parameters
    ----------
    lengths
        The context lengths M. By default they double from 1 to four times that of pretraining, and include it.
    models
        Your own methods by name: functions of x, y and the query, for a batch of tasks.
    train, training, progress
        Which of "softmax" and "transformer" to train now, and how; see `train`.
    tasks
        Random tasks for each length, the same for every method.

    Returns
    -------
    DataFrame
        A risk table: method, budget (the length of pretraining), n (M), risk, and its 90% interval, low and high,
        which has no width for a closed form. Least squares has an infinite risk within one of M = rank(H).

    Examples
    --------
    >>> table = context_risks(Regression(), lengths=16)
    >>> dict(zip(table["method"], table["risk"].round(2)))
    {'ridge': 0.24, 'least squares': 0.36, 'linear attention': 0.36}
    """
    models, tasks = models or {}, count("tasks", tasks, least=2, most=10_000_000)
    if taken := models.keys() & {RIDGE, LEAST_SQUARES, LINEAR, *train}:
        raise SimulationError(f"The name {min(taken)!r} is taken by a built-in method.")
    lengths = counts("lengths", doublings(settings) if lengths is None else lengths, most=MAX_EXAMPLES)
    models = {**train_models(train, settings, training, lengths[-1], progress=progress), **models}
    rows: dict[str, list[dict[str, object]]] = {}
    for length in tracked(lengths, "Lengths", visible=progress):
        for method, risk in _risks(settings, length, models, tasks).items():
            rows.setdefault(method, []).append({"method": method, "budget": settings.examples, "n": length, **risk})
    return pd.DataFrame([row for of_method in rows.values() for row in of_method])


def doublings(settings: Regression) -> list[int]:
    length = settings.examples
    shorter = [2**power for power in range((length - 1).bit_length())]
    return [*shorter, length, min(2 * length, MAX_EXAMPLES), min(4 * length, MAX_EXAMPLES)]


def _risks(
    settings: Regression, length: int, models: Mapping[str, Predictor], tasks: int
) -> dict[str, dict[str, float]]:
    draws: dict[str, list[Floats]] = {method: [] for method in (RIDGE, LEAST_SQUARES, LINEAR, *models)}
    for batch in held_out(settings, tasks, length):
        fit = Fit(settings, batch.x)
        least, best = fit.risk(settings.penalty), fit.predict(batch.y, batch.query, settings.penalty)
        draws[RIDGE].append(least)
        draws[LEAST_SQUARES].append(fit.risk(0))
        for method, model in models.items():
            predicted = np.asarray(model(batch.x, batch.y, batch.query))
            if predicted.shape != best.shape or not np.isfinite(predicted).all():
                raise SimulationError(f"{method} must give one finite number for each task, at length {length}.")
            draws[method].append(least + (predicted - best) ** 2)
    known = {
        LEAST_SQUARES: least_squares_risk(settings, length),
        LINEAR: step_risk(settings, optimal_step(settings), examples=length),
    }
    return {
        method: estimated(np.concatenate(parts)) if (risk := known.get(method)) is None else exact(risk)
        for method, parts in draws.items()
    }
