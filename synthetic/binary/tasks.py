"""Random regression tasks, and the gradient step that the attention layer takes on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from synthetic.arrays import Floats, Indices
from synthetic.binary.settings import Binary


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


class Descent:
    """The step w - (eta/n) X'(Xw - y) for 0/1 vectors w, where it is a sum of a few stored columns.

    Chains run along the last axis here and in the decoder, since numpy is fastest along a long contiguous axis.
    """

    def __init__(self, tasks: Tasks, step_size: float) -> None:
        _, examples, self.dim = tasks.x.shape
        scaled = tasks.x.mT * (step_size / examples)
        self._from_zero: Floats = (scaled @ tasks.y[..., None])[..., 0].T.copy()
        self._columns: Floats = (np.eye(self.dim) - scaled @ tasks.x).transpose(1, 0, 2).reshape(self.dim, -1)

    def __call__(self, task: Indices, ones: Indices) -> Floats:
        """The output, (dim, chain), for chains of the given tasks whose w is 1 at `ones`, (any number, chain)."""
        output = self._from_zero.take(task, axis=1)
        for index in ones:
            output += self._columns.take(task * self.dim + index, axis=1)
        return output
