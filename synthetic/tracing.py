"""One path of the literal model, to watch it reason."""

import numpy as np
import pandas as pd

from synthetic import binary, continuous
from synthetic.attention import Layer, Sampler, decode
from synthetic.binary.tasks import draw_tasks as draw_binary_tasks
from synthetic.continuous.tasks import Modes
from synthetic.errors import SimulationError
from synthetic.threads import one_thread

MAX_STEPS = 5000


@one_thread()
def trace(settings: binary.Binary | continuous.Continuous) -> pd.DataFrame:
    """Decode the first task of either case through the attention layer, with that case's sampler.

    Returns
    -------
    DataFrame
        A row for each budget: `budget`, the excess `risk`, and the coefficient, `w0`, `w1`, ...

    Examples
    --------
    >>> trace(binary.Binary(examples=200, dim=3, step_size=1, budgets=(1,), greedy=True))["risk"].tolist()
    [0.0]
    """
    if settings.budgets[-1] > MAX_STEPS:
        raise SimulationError(f"The literal model attends to every earlier step, so it takes {MAX_STEPS:,} at most.")
    sampler: Sampler
    if isinstance(settings, binary.Binary):
        tasks, sampler = next(draw_binary_tasks(settings, 1)), binary.Sparse(settings.sparsity, settings.greedy)
        task = continuous.Task(tasks.x[0], tasks.y[0], np.isin(np.arange(settings.dim), tasks.truth).astype(float))
        weights = np.ones(settings.dim)
    else:
        task, sampler = next(continuous.draw_tasks(settings)), continuous.Noisy(settings.noise, settings.variance)
        weights = settings.eigenvalues
        Modes([task], settings)  # refuses settings that diverge
    layer, rng = Layer.descent(settings.dim, settings.step_size), np.random.default_rng([settings.seed, 1])
    path = decode(layer, task.x, task.y, steps=settings.budgets[-1], sampler=sampler, rng=rng)[list(settings.budgets)]
    risks = pd.DataFrame({"budget": settings.budgets, "risk": (path - task.truth) ** 2 @ weights / 2})
    return risks.join(pd.DataFrame(path).add_prefix("w"))
