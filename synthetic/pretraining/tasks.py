"""Random tasks. Each takes one stretch of its stream, so the size of a batch never changes a result."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from synthetic.arrays import Floats
from synthetic.pretraining.settings import Regression

_BATCH_NUMBERS = 2**19


class Purpose(IntEnum):
    """Keeps the streams of one seed apart, so that no model is tested on a task that it was trained on."""

    TESTING, SGD, TRAINING, DECODING = range(4)


@dataclass(frozen=True)
class Tasks:
    """A batch: `x` is (task, example, dim), `y` is (task, example), `query` and `truth`, beta, are (task, dim)."""

    x: Floats
    y: Floats
    query: Floats
    truth: Floats


def stream(settings: Regression, purpose: Purpose, *place: int) -> np.random.Generator:
    return np.random.default_rng([settings.seed, purpose, *place])


def draw_tasks(settings: Regression, count: int, examples: int, rng: np.random.Generator) -> Tasks:
    dim, root = settings.dim, np.sqrt(settings.eigenvalues)
    normals = rng.standard_normal((count, 2 * dim + examples * (dim + 1)))
    truth, query, noise, x = np.split(normals, [dim, 2 * dim, 2 * dim + examples], axis=1)
    x, truth = x.reshape(count, examples, dim) * root, truth * settings.signal
    return Tasks(x, np.vecdot(x, truth[:, None]) + settings.label_noise * noise, query * root, truth)


def held_out(settings: Regression, count: int, examples: int, *, room: int = 0) -> Iterator[Tasks]:
    """The tasks on which every method is tested at this length, in batches with `room` for more numbers a task."""
    rng = stream(settings, Purpose.TESTING, examples)
    batch = max(1, _BATCH_NUMBERS // (examples * (settings.dim + 32) + room))  # 32 for a network's activations
    for start in range(0, count, batch):
        yield draw_tasks(settings, min(batch, count - start), examples, rng)


def draw_summaries(settings: Regression, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """All that linear attention sees of fresh tasks: X'Y/N, the query and its label. The cost does not depend on N.

    Given beta, the labels are Gaussian with variance s^2 = beta'H beta + sigma^2. Given them too, X'Y is Gaussian,
    with mean |Y|^2 H beta / s^2 and covariance |Y|^2 (H - H beta beta'H / s^2).
    """
    root, noise = np.sqrt(settings.eigenvalues), settings.label_noise
    truth, spread, query = rng.standard_normal((3, count, settings.dim))  # in coordinates where H is the identity
    truth *= settings.signal * root
    deviation = np.sqrt(np.vecdot(truth, truth) + noise**2)
    length = np.sqrt(rng.chisquare(settings.examples, count))  # |Y| / s
    along = length - np.vecdot(truth, spread) / (deviation + noise)
    moment = (length / settings.examples)[:, None] * (along[:, None] * truth + deviation[:, None] * spread)
    return moment * root, query * root, np.vecdot(query, truth) + noise * rng.standard_normal(count)
