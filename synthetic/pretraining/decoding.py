"""Decode with a trained layer in place of the paper's constructed one, through the same literal loop."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

from synthetic.arrays import Floats
from synthetic.attention import Layer, Sampler, decode
from synthetic.continuous import Noisy
from synthetic.errors import SimulationError
from synthetic.pretraining.results import count, counts, estimated
from synthetic.pretraining.settings import Regression, Training
from synthetic.pretraining.tasks import Purpose, held_out, stream
from synthetic.pretraining.trained import descent_step_size, train_layer
from synthetic.threads import one_thread

# Every step attends to all the tokens before it, so the literal loop's time is quadratic.
MAX_STEPS = 1024
MAX_NUMBERS = 50_000_000
_DIVERGED = 1e30  # far past any coefficient that the settings allow, and small enough to square


@one_thread()
def decoding_risks(
    settings: Regression,
    training: Training | None = None,
    *,
    budgets: int | Iterable[int] = (1, 2, 4, 8, 16, 32, 64),
    step_size: float | None = None,
    sampler: Sampler | None = None,
    n: int = 1,
    tasks: int = 200,
    progress: bool = True,
) -> pd.DataFrame:
    """Train the layer (3.2) with `train_layer`, and decode new tasks with it and with the paper's weights.

    Parameters
    ----------
    budgets
        The numbers of reasoning steps.
    sampler, n
        What `attention.decode` samples with, such as `continuous.Noisy`, and how many paths are averaged.
        Both layers get the same random numbers.

    Returns
    -------
    DataFrame
        A risk table: method ("constructed" or "trained"), budget, n, risk, which is (w - beta)'H(w - beta), and its
        90% interval, low and high. `distance` is the same measure between w and the constructed layer's w.

    Examples
    --------
    >>> table = decoding_risks(Regression(dim=2), Training(steps=400), budgets=8, progress=False)
    >>> bool(table["distance"].max() < 1e-4)
    True
    """
    steps, n = counts("budgets", budgets, most=MAX_STEPS), count("n", n, most=10_000)
    tasks = count("tasks", tasks, least=2, most=MAX_NUMBERS // 10 // len(steps))
    if (room := n * (2 * settings.dim + 2) * (settings.examples + steps[-1])) > MAX_NUMBERS:
        raise SimulationError(f"{n:,} paths of {steps[-1]:,} steps need too much memory. Lower n or the budgets.")
    # Each step of linear noise multiplies the second moment by 1 - 2 variance + (dim + 2) variance^2.
    if isinstance(sampler, Noisy) and sampler.noise == "linear" and sampler.variance > (most := 2 / (settings.dim + 2)):
        raise SimulationError(f"Linear noise by itself diverges at a variance above 2 / (dim + 2), here {most:.3g}.")
    step_size = descent_step_size(settings, step_size)
    layers = {
        "constructed": Layer.descent(settings.dim, step_size),
        "trained": train_layer(settings, training, step_size=step_size, progress=progress),
    }
    risks: dict[str, list[Floats]] = {method: [] for method in layers}
    distances = {method: np.zeros(len(steps)) for method in layers}
    for index, batch in enumerate(held_out(settings, tasks, settings.examples, room=room)):
        x, y = (np.broadcast_to(array, (n, *array.shape)) for array in (batch.x, batch.y))
        answers = {}
        for method, layer in layers.items():
            rng = stream(settings, Purpose.DECODING, index)
            paths = _paths(method, partial(decode, layer, x, y, steps=steps[-1], sampler=sampler, rng=rng))
            answers[method] = paths[:, :, steps].mean(axis=0)
            risks[method].append((answers[method] - batch.truth[:, None]) ** 2 @ settings.eigenvalues)
            distances[method] += ((answers[method] - answers["constructed"]) ** 2 @ settings.eigenvalues).sum(axis=0)
    return pd.DataFrame(
        {"method": method, "budget": budget, "n": n, **estimated(of_tasks), "distance": distance / tasks}
        for method in layers
        for budget, of_tasks, distance in zip(steps, np.concatenate(risks[method]).T, distances[method], strict=True)
    )


def _paths(method: str, draw: Callable[[], Floats]) -> Floats:
    advice = " Train for more steps, or decode for fewer."
    try:
        paths = draw()
        if np.abs(paths).max() > _DIVERGED:
            raise SimulationError("Its coefficient grows without bound.")
    except SimulationError as error:
        raise SimulationError(f"The {method} layer failed. {error}{advice if method == 'trained' else ''}") from error
    return paths
