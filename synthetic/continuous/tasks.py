"""Random regression tasks, and the basis in which descent treats each coordinate apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from synthetic.arrays import Floats
from synthetic.continuous.settings import Continuous
from synthetic.errors import SimulationError


@dataclass(frozen=True)
class Task:
    """The examples `x`, (example, dim), their labels `y`, and the true coefficient."""

    x: Floats
    y: Floats
    truth: Floats


def draw_tasks(settings: Continuous) -> Iterator[Task]:
    """The tasks of a seed. More tasks extend fewer.

    Examples
    --------
    >>> next(draw_tasks(Continuous())).x.shape
    (36, 72)
    """
    rng, scales = np.random.default_rng([settings.seed, 0]), np.sqrt(settings.eigenvalues)
    for _ in range(settings.tasks):
        x = scales * rng.standard_normal((settings.examples, settings.dim))
        truth = settings.signal * rng.standard_normal(settings.dim)
        yield Task(x, x @ truth + settings.label_noise * rng.standard_normal(settings.examples), truth)


class Modes:
    """A batch of tasks in the eigenbasis of X'X, where a step of descent is w <- (1 - rate) w + drive.

    Attributes
    ----------
    basis : (task, dim, mode)
    rate, drive, truth : (task, mode)
    covariance : (task, mode, mode)
        H in that basis.
    seen : int
        The examples span only the first `seen` modes. The others have no rate and no drive.
    """

    def __init__(self, tasks: Sequence[Task], settings: Continuous) -> None:
        x, y = np.stack([task.x for task in tasks]), np.stack([task.y for task in tasks])
        self.seen, step = min(settings.examples, settings.dim), settings.step_size / settings.examples
        left, singular, right = np.linalg.svd(x, full_matrices=settings.examples < settings.dim)
        self.basis: Floats = right.mT
        self.rate, self.drive = np.zeros((2, len(tasks), settings.dim))
        self.rate[:, : self.seen] = step * singular**2
        self.drive[:, : self.seen] = step * singular * (y[:, None] @ left)[:, 0]
        self.truth: Floats = (right @ np.stack([task.truth for task in tasks])[..., None])[..., 0]
        self.covariance: Floats = (right * settings.eigenvalues) @ self.basis
        _refuse_divergence(self.rate, settings)

    def risk(self, error: Floats) -> Floats:
        """Half the squared H-norm of errors, (task, mode, any number): (task, that number)."""
        return (error * (self.covariance @ error)).sum(axis=1) / 2


def geometric(rate: Floats, steps: int) -> Floats:
    """The sum of (1 - rate)^k for k below `steps`, without cancellation where the rate is tiny."""
    with np.errstate(divide="ignore", invalid="ignore"):
        lost = np.where(rate < 1, -np.expm1(steps * np.log1p(-rate)), 1 - (1 - rate) ** steps)
        return np.where(rate == 0, steps, lost / rate)


def _refuse_divergence(rate: Floats, settings: Continuous) -> None:
    if rate.max() >= 2:
        raise SimulationError(
            f"Descent diverges: step_size is {settings.step_size:g}, and one of the tasks needs it below "
            f"{2 * settings.step_size / rate.max():.3g}. Others may need less still."
        )
    if settings.noise != "linear" or not (variance := settings.variance):
        return
    # The diagonal of the second moment follows a linear map: a diagonal one, plus one of rank one (see moments.py).
    kept = (1 - rate) ** 2
    slack = rate * (2 - rate) + 2 * variance * (1 - variance) * kept
    if slack.min() <= 0 or (variance**2 * kept / slack).sum(axis=1).max() >= 1:
        raise SimulationError(
            f"With linear noise of variance {variance:g}, the risk of a path grows without bound. Any noise_variance "
            f"below 2 / (dim + 2) = {2 / (settings.dim + 2):.3g} is safe, and the theory covers up to 1 / (dim + 1)."
        )
