"""Where `n` reasoning paths of each task stand at each budget: (task, mode, path), in the tasks' eigenbases.

Each budget's draw has the distribution of the literal model's. Draws at two budgets need not be cuts of one path.
"""

from collections.abc import Iterator

import numpy as np

from synthetic.arrays import Floats
from synthetic.attention import bounded
from synthetic.continuous.noise import Noisy
from synthetic.continuous.settings import Continuous
from synthetic.continuous.tasks import Modes, geometric


def draw_paths(modes: Modes, settings: Continuous, rng: np.random.Generator) -> Iterator[Floats]:
    """One array for each budget, in order. Only the current one is held."""
    draw = _any_noise if callable(settings.noise) else {"constant": _constant, "linear": _linear}[settings.noise]
    return draw(modes, settings, rng)


def _constant(modes: Modes, settings: Continuous, rng: np.random.Generator) -> Iterator[Floats]:
    """The modes are independent Gaussians, so any budget takes one draw."""
    for budget in settings.budgets:
        mean = geometric(modes.rate, budget) * modes.drive
        spread = np.sqrt(settings.variance * geometric(modes.rate * (2 - modes.rate), budget))
        yield mean[..., None] + spread[..., None] * rng.standard_normal((*mean.shape, settings.n))


def _linear(modes: Modes, settings: Continuous, rng: np.random.Generator) -> Iterator[Floats]:
    """Drawing noise is most of the work, and the modes that no example spans need little of it.

    Nothing tells those modes apart, so only the path's length among them is followed, as one extra mode.
    The noise there is one normal along the path and a chi-squared across it, and the direction is uniform.
    """
    from synthetic.continuous.kernels import step_paths, stretches

    seen, unseen = modes.seen, settings.dim - modes.seen
    paths = np.zeros((len(modes.rate), settings.n, seen + bool(unseen)))
    for steps in np.diff((0, *settings.budgets)).tolist():
        for some in stretches(steps, paths.size):
            step_paths(paths, modes.rate, modes.drive, settings.variance, unseen, some, rng)
        direction = rng.standard_normal((*paths.shape[:2], unseen))
        direction /= np.linalg.norm(direction, axis=2, keepdims=True)
        yield np.concatenate([paths[..., :seen], paths[..., -1:] * direction], axis=2).mT


def _any_noise(modes: Modes, settings: Continuous, rng: np.random.Generator) -> Iterator[Floats]:
    """The user's function may tell coordinates apart, so these steps are taken in the original basis."""
    sampler = Noisy(settings.noise, settings.variance)
    kept, drive = (modes.basis * (1 - modes.rate[:, None])) @ modes.basis.mT, modes.drive[:, None] @ modes.basis.mT
    path = np.zeros((len(kept), settings.n, settings.dim))
    for done, budget in zip((0, *settings.budgets), settings.budgets, strict=False):
        for step in range(done + 1, budget + 1):
            path = bounded(sampler(path @ kept + drive, rng), step)
        yield (path @ modes.basis).mT
