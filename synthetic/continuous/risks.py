"""The risk table: simulated risks over (t, N), beside the exact ones."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from synthetic.arrays import Floats, Indices
from synthetic.continuous import moments
from synthetic.continuous.choosing import REWARDS, Reward, aggregate
from synthetic.continuous.paths import draw_paths
from synthetic.continuous.settings import Continuous
from synthetic.continuous.tasks import Modes, Task, draw_tasks
from synthetic.errors import SimulationError
from synthetic.intervals import mean_interval
from synthetic.progress import tracked
from synthetic.threads import one_thread

# Numbers in an array that every step touches, so that it stays in the cache.
CHUNK = 1 << 15


@one_thread()
def risks(settings: Continuous, *, reward: str | Reward = "oracle", progress: bool = False) -> pd.DataFrame:
    """The excess risk, half of |w - w*|^2 in the H-norm, of plain descent, the ensemble and the best of N.

    Parameters
    ----------
    settings
        N runs over 1, 2, 4, ... up to `settings.n`. Each risk is the expectation over all N-subsets of the n paths.
    reward
        What best-of-N maximises. "oracle" is nearness to the true coefficient, and "fit" to the prompt's labels.
        A function gets one task's coefficients, (path, dim), and the `Task`, and returns a score for each.
    progress
        Show a bar on standard error.

    Returns
    -------
    DataFrame
        `method` ("descent", "ensemble" or "best"), `budget`, `n`, the mean `risk` over tasks, and its 90% interval,
        `low` and `high`. `exact` is what `risk` estimates: its mean over all noise in the decoding, on these tasks.
        `expected` also averages over true coefficients and label noise, as the paper's theorems do, and is the sum
        of `bias`, `variance` and `fluctuation`. These five are missing for "best", and for a noise of your own.

    Raises
    ------
    SimulationError
        If descent diverges on some task, or the risk of a path does.

    Examples
    --------
    >>> table = risks(Continuous(noise="linear", budgets=(10, 50), tasks=4, n=8))
    >>> table.groupby("method", sort=False).size().to_dict()
    {'descent': 2, 'ensemble': 8, 'best': 8}
    """
    if not (callable(reward) or reward in REWARDS):
        raise SimulationError(f"reward must be {', '.join(REWARDS)} or a function, not {reward!r}.")
    scorer = reward if callable(reward) else REWARDS[reward]
    ns = np.unique(np.minimum(2 ** np.arange(settings.n.bit_length() + 1), settings.n))
    # SFC64 draws normals a fifth faster than the default generator, and they are most of the work.
    rng, tasks = np.random.Generator(np.random.SFC64([settings.seed, 1])), draw_tasks(settings)
    size = max(1, CHUNK // (settings.dim * max(settings.n, settings.examples)))
    starts = tracked(range(0, settings.tasks, size), "Tasks", visible=progress)
    batches = [_measure(list(islice(tasks, size)), settings, scorer, ns, rng) for _ in starts]
    descent, noisy, (ensemble, best) = (np.concatenate(parts, axis=1) for parts in zip(*batches, strict=True))

    none = np.zeros((2, *descent.shape[1:]))
    tables = [
        _rows("descent", descent[0, ..., None], np.concatenate([descent, none]), settings, ns[:1]),
        _rows("ensemble", ensemble, noisy, settings, ns),
        _rows("best", best, np.full_like(noisy, np.nan), settings, ns),
    ]
    return pd.concat(tables, ignore_index=True)


def _measure(
    tasks: Sequence[Task], settings: Continuous, reward: Reward, ns: Indices, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Descent's moments, (3, task, budget); the noisy paths', (5, task, budget); and risks, (2, task, budget, N)."""
    modes = Modes(tasks, settings)
    descent = np.dstack([moments.mean_path(modes, settings, budget) for budget in settings.budgets])
    noisy = np.full((5, *descent.shape[1:]), np.nan)
    if not callable(settings.noise):
        shrink = settings.variance if settings.noise == "linear" else 0
        noisy[:3] = np.dstack([moments.mean_path(modes, settings, t, shrink=shrink) for t in settings.budgets])
        noisy[3:] = np.dstack(list(moments.fluctuations(modes, settings)))
    measured = [aggregate(paths, modes, tasks, reward, ns) for paths in draw_paths(modes, settings, rng)]
    return descent, noisy, np.stack(measured, axis=2)


def _rows(method: str, measured: Floats, exact: Floats, settings: Continuous, ns: Indices) -> pd.DataFrame:
    risk, low, high = mean_interval(measured.reshape(settings.tasks, -1))
    n = np.tile(ns, len(settings.budgets))
    of_mean, bias, variance, as_drawn, averaged = exact.mean(axis=1).repeat(len(ns), axis=1)
    return pd.DataFrame(
        {
            "method": method,
            "budget": np.repeat(settings.budgets, len(ns)),
            "n": n,
            "risk": risk,
            "low": low.clip(min=0),
            "high": high,
            "exact": of_mean + as_drawn / n,
            "expected": bias + variance + averaged / n,
            "bias": bias,
            "variance": variance,
            "fluctuation": averaged / n,
        }
    )
