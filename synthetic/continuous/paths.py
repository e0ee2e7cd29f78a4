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

    Nothing tells those modes apart, so only the path's length among them is followed, in one extra row.
    The noise there is one normal along the path and a chi-squared across it, and the direction is uniform.
    """
    seen, unseen = modes.seen, settings.dim - modes.seen
    shape = (len(modes.rate), seen + bool(unseen), settings.n)
    kept, drive = (part[:, : shape[1], None].repeat(settings.n, axis=2) for part in (1 - modes.rate, modes.drive))
    path, noise = np.zeros((2, *shape))
    for steps in np.diff((0, *settings.budgets)):
        for _ in range(steps):
            path *= kept
            path += drive
            push = settings.variance * np.einsum("tmp,tmp->tp", rng.standard_normal(out=noise), path)
            noise *= push[:, None]
            path -= noise
            if unseen > 1:
                path[:, seen] = np.sqrt(path[:, seen] ** 2 + push**2 * rng.chisquare(unseen - 1, push.shape))
        direction = rng.standard_normal((len(path), unseen, settings.n))
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        yield np.concatenate([path[:, :seen], path[:, -1:] * direction], axis=1)


def _any_noise(modes: Modes, settings: Continuous, rng: np.random.Generator) -> Iterator[Floats]:
    """The user's function may tell coordinates apart, so these steps are taken in the original basis."""
    sampler = Noisy(settings.noise, settings.variance)
    kept, drive = (modes.basis * (1 - modes.rate[:, None])) @ modes.basis.mT, modes.drive[:, None] @ modes.basis.mT
    path = np.zeros((len(kept), settings.n, settings.dim))
    for done, budget in zip((0, *settings.budgets), settings.budgets, strict=False):
        for step in range(done + 1, budget + 1):
            path = bounded(sampler(path @ kept + drive, rng), step)
        yield (path @ modes.basis).mT
