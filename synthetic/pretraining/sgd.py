"""Pretrain linear attention by online SGD, one fresh task a step, and set the result beside the talk's bound."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from synthetic.arrays import Floats
from synthetic.errors import SimulationError
from synthetic.pretraining.linear import excess_risk, feature_spectrum, optimal_step
from synthetic.pretraining.results import count, counts, estimated
from synthetic.pretraining.settings import Regression
from synthetic.pretraining.tasks import Purpose, draw_summaries, stream
from synthetic.progress import tracked
from synthetic.threads import one_thread

MAX_TASKS = 10**9
_BLOCK = 2048
# A run has diverged once its risk is this many times that of answering 0, even if smaller steps later mend it.
_DIVERGED = 100


@one_thread()
def pretrain(settings: Regression, *, tasks: int, step_size: float | None = None, repeat: int = 0) -> Floats:
    """The step Gamma after SGD from 0 on `tasks` fresh tasks, at the fixed context length `settings.examples`.

    Parameters
    ----------
    tasks
        The number of steps T. The step size is halved after every T / log2(T) of them.
    step_size
        The first step's size, on half the squared error. The default is `safe_step_size`.
    repeat
        Which of the seed's independent runs to make.

    Raises
    ------
    SimulationError
        If SGD diverges.

    Examples
    --------
    >>> settings = Regression()
    >>> bool(abs(pretrain(settings, tasks=100_000) - optimal_step(settings)).max() < 0.05)
    True
    """
    from synthetic.pretraining.kernels import descend

    tasks, first = count("tasks", tasks, most=MAX_TASKS), _first_size(settings, step_size)
    rng = stream(settings, Purpose.SGD, tasks, count("repeat", repeat, least=0, most=MAX_TASKS))
    transposed, phase = np.zeros((settings.dim, settings.dim)), _phase(tasks)
    # A stable run can meet one task of huge size too, and then recovers.
    stable = first <= safe_step_size(settings)
    ceiling = math.inf if stable else _DIVERGED * (settings.signal_variance + settings.label_noise**2)
    for start in range(0, tasks, _BLOCK):
        sizes = first * 0.5 ** (np.arange(start, min(start + _BLOCK, tasks)) // phase)
        descend(transposed, *draw_summaries(settings, len(sizes), rng), sizes)
        with np.errstate(over="ignore", invalid="ignore"):
            risk = excess_risk(settings, transposed.T, settings.examples)
        if not risk < ceiling:
            raise _divergence(settings, first)
    return transposed.T.copy()


def pretraining_risks(
    settings: Regression,
    *,
    tasks: int | Iterable[int] = (10, 100, 1000, 10_000, 100_000),
    step_size: float | None = None,
    repeats: int = 16,
    progress: bool = True,
) -> pd.DataFrame:
    """The excess risk of pretraining, R(Gamma_T) - min R, against the number of tasks T, beside its bound.

    Each run's risk is exact, so the only noise is SGD's own. The options are those of `pretrain`.

    Returns
    -------
    DataFrame
        A risk table: method, budget (T), n (the context length), risk, and its 90% interval over the repeats, low and
        high. Then the talk's main result 1 without its unstated constant: bound = bias + variance, where variance is
        (psi^2 tr H + sigma^2) effective_dim / effective_tasks.

    Examples
    --------
    >>> table = pretraining_risks(Regression(), tasks=[100, 10_000])
    >>> bool(table["risk"][1] < table["risk"][0] / 10)
    True
    """
    first, repeats = _first_size(settings, step_size), count("repeats", repeats, least=2, most=100_000)
    rows = []
    for total in counts("tasks", tasks, most=MAX_TASKS):
        runs = tracked(range(repeats), f"SGD on {total:,} tasks", visible=progress)
        steps = (pretrain(settings, tasks=total, step_size=first, repeat=repeat) for repeat in runs)
        risks = np.array([excess_risk(settings, step, settings.examples) for step in steps])
        place = {"method": "SGD", "budget": total, "n": settings.examples}
        rows.append(place | estimated(risks) | _bound(settings, total, first))
    return pd.DataFrame(rows)


def safe_step_size(settings: Regression) -> float:
    """Half the step size at which SGD's second moment starts to diverge, as the features' fourth moments put it.

    That is exact for one dimension without noise, where the tails are heaviest, and an estimate elsewhere.
    """
    length, spectra = settings.examples, (settings.eigenvalues, feature_spectrum(settings, settings.examples))
    kurtosis = (length + 4) * (length + 6) / (length * (length + 2))  # of |Y|^2
    return 1 / (kurtosis * math.prod(float(values.sum() + 2 * values.max()) for values in spectra))


def _first_size(settings: Regression, step_size: float | None) -> float:
    if step_size is None:
        return safe_step_size(settings)
    if not step_size > 0:
        raise SimulationError(f"The step size must be positive, not {step_size}.")
    if step_size * _curvatures(settings).sum() >= 2:  # A task of average size then ends worse fitted than it began.
        raise _divergence(settings, step_size)
    return step_size


def _divergence(settings: Regression, size: float) -> SimulationError:
    return SimulationError(f"SGD diverges at the step size {size:g}. The default is {safe_step_size(settings):.3g}.")


def _phase(tasks: int) -> int:
    """T_eff = T / log2(T), for which each step size lasts."""
    return math.ceil(tasks / max(math.log2(tasks), 1))


def _curvatures(settings: Regression) -> Floats:
    """The risk is a quadratic in Gamma, with the curvature lambda_i lambda~_j along the entry (i, j)."""
    return np.outer(settings.eigenvalues, feature_spectrum(settings, settings.examples))


def _bound(settings: Regression, tasks: int, first: float) -> dict[str, float]:
    curvatures, phase = _curvatures(settings), _phase(tasks)
    remaining = optimal_step(settings).diagonal()
    for halvings, start in enumerate(range(0, tasks, phase)):
        remaining = remaining * (1 - first / 2**halvings * curvatures.diagonal()) ** min(phase, tasks - start)
    bias = float((curvatures.diagonal() * remaining**2).sum())
    effective_dim = float(np.minimum(1, (first * phase * curvatures) ** 2).sum())
    variance = (settings.signal_variance + settings.label_noise**2) * effective_dim / phase
    terms = {"bias": bias, "variance": variance, "effective_dim": effective_dim, "effective_tasks": phase}
    return {"bound": bias + variance} | terms
