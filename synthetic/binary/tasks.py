"""Random regression tasks, and the gradient step that the attention layer takes on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from synthetic.arrays import Floats, Indices
from synthetic.binary.settings import Binary

# Numbers in an array that every step touches, so that it stays in the cache; and in one that is only looked up.
CHUNK = 1 << 18
STORED = 1 << 20


@dataclass(frozen=True)
class Tasks:
    """A batch of tasks: `x` is (task, example, dim), `y` is (task, example), `truth` is (sparsity, task)."""

    x: Floats
    y: Floats
    truth: Indices

    def __len__(self) -> int:
        return len(self.x)


def draw_tasks(settings: Binary, batch: int) -> Iterator[Tasks]:
    """The tasks of a seed, `batch` at a time. Each takes one stretch of the stream, so the batches don't matter."""
    rng = np.random.default_rng([settings.seed, 0])
    examples, dim = settings.examples, settings.dim
    for start in range(0, settings.tasks, batch):
        normals = rng.standard_normal((min(batch, settings.tasks - start), dim + examples + examples * dim))
        ranks, noise, x = np.split(normals, [dim, dim + examples], axis=1)
        x = x.reshape(-1, examples, dim)
        truth = np.sort(ranks.argsort(axis=1)[:, : settings.sparsity], axis=1)
        y = np.take_along_axis(x, truth[:, None, :], axis=2).sum(axis=2) + settings.label_noise * noise
        yield Tasks(x, y, truth.T)


def batches(settings: Binary, cells: int) -> Iterator[Tasks]:
    """The tasks, in batches small enough for work that needs `cells` numbers for each."""
    stored = settings.dim * max(settings.examples, settings.dim)
    return draw_tasks(settings, max(1, min(CHUNK // cells, STORED // stored)))


class Descent:
    """The step w - (eta/n) X'(Xw - y) for 0/1 vectors w, where it is a sum of a few stored columns.

    Chains run along the last axis here and in the decoder, since numpy is fastest along a long contiguous axis.
    """

    def __init__(self, tasks: Tasks, step_size: float) -> None:
        _, examples, self.dim = tasks.x.shape
        scaled = tasks.x.mT * (step_size / examples)
        self._from_zero: Floats = (scaled @ tasks.y[..., None])[..., 0].T.copy()
        columns = np.empty((self.dim, len(tasks), self.dim))
        np.matmul(-scaled, tasks.x, out=columns.swapaxes(0, 1))
        np.einsum("iti->it", columns)[:] += 1
        self._columns: Floats = columns.reshape(self.dim, -1)

    def __call__(self, task: Indices, ones: Indices) -> Floats:
        """The output, (dim, chain), for chains of the given tasks whose w is 1 at `ones`, (any number, chain)."""
        output = self._from_zero.take(task, axis=1)
        for index in ones:
            output += self._columns.take(task * self.dim + index, axis=1)
        return output

    def from_each(self, states: Indices) -> Floats:
        """The output, (dim, task x state), from each of `states`, (sparsity, state), and last from w = 0."""
        columns = self._columns.reshape(self.dim, -1, self.dim)
        output = np.zeros((*columns.shape[:2], states.shape[1] + 1))
        for index in states:
            output[..., :-1] += columns if len(states) == 1 else columns.take(index, axis=2)
        output += self._from_zero[..., None]
        return output.reshape(self.dim, -1)
