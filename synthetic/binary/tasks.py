"""Random regression tasks, and the gradient step that the attention layer takes on them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from synthetic.arrays import Floats, Indices
from synthetic.binary.settings import Binary
from synthetic.progress import tracked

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


def batches(settings: Binary, cells: int, *, progress: bool = False) -> Iterable[Tasks]:
    """The tasks, in batches small enough for work that needs `cells` numbers for each."""
    stored = settings.dim * max(settings.examples, settings.dim)
    size = max(1, min(CHUNK // cells, STORED // stored))
    return tracked(draw_tasks(settings, size), "Tasks", visible=progress, total=math.ceil(settings.tasks / size))


class Descent:
    """The step w - (eta/n) X'(Xw - y) for 0/1 vectors w, where it is a sum of a few stored columns.

    `from_zero` is (dim, task), and `columns`, I - (eta/n) X'X, is (dim, task, dim) and symmetric.
    Chains run along the last axis here and in the decoder, since numpy is fastest along a long contiguous axis.
    """

    def __init__(self, tasks: Tasks, step_size: float) -> None:
        _, examples, self.dim = tasks.x.shape
        scaled = tasks.x.mT * (step_size / examples)
        self.from_zero: Floats = (scaled @ tasks.y[..., None])[..., 0].T.copy()
        self.columns: Floats = np.empty((self.dim, len(tasks), self.dim))
        np.matmul(-scaled, tasks.x, out=self.columns.swapaxes(0, 1))
        np.einsum("iti->it", self.columns)[:] += 1

    def __call__(self, task: Indices, ones: Indices) -> Floats:
        """The output, (dim, chain), for chains of the given tasks whose w is 1 at `ones`, (any number, chain)."""
        output = self.from_zero.take(task, axis=1)
        for index in ones:
            output += self.columns[:, task, index]
        return output

    def from_each(self, states: Indices) -> Floats:
        """The output, (dim, task x state), from each of `states`, (sparsity, state), and last from w = 0."""
        output = np.zeros((*self.columns.shape[:2], states.shape[1] + 1))
        for index in states:
            output[..., :-1] += self.columns if len(states) == 1 else self.columns.take(index, axis=2)
        output += self.from_zero[..., None]
        return output.reshape(self.dim, -1)
