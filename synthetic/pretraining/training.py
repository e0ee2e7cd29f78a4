"""The one training loop, on a CPU or any other device of PyTorch. Importing this module needs the `local` extra."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from synthetic.arrays import Floats
from synthetic.errors import SimulationError
from synthetic.pretraining.settings import Regression, Training
from synthetic.pretraining.tasks import Purpose, stream
from synthetic.progress import tracked

WARM_UP = 0.05
# A finite model has diverged too, if its loss on this many tasks is this many times that of doing nothing.
_CHECKED_TASKS, _DIVERGED = 128, 4


class Network(nn.Module):
    """A model that knows its own lessons."""

    def __init__(self, settings: Regression) -> None:
        super().__init__()
        self.settings = settings

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        """The mean squared error on `batch` fresh tasks, on a scale where doing nothing has about 1."""
        raise NotImplementedError

    def tensor(self, array: Floats) -> Tensor:
        return torch.from_numpy(array).to(next(self.parameters()))


Model = TypeVar("Model", bound=Network)


def fit(
    build: Callable[[Regression], Model], settings: Regression, training: Training, *, label: str, progress: bool
) -> Model:
    """Build a model with seeded random weights, and train it. Nothing of a step outlives it."""
    device, rng = _device(training.device), stream(settings, Purpose.TRAINING)
    with torch.random.fork_rng(devices=[]):  # Weights start on the CPU, so every device starts from the same ones.
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        model = build(settings).to(device)
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), fused=True)
    diverged = SimulationError(f"Training diverged at the learning rate {training.learning_rate:g}. Lower it.")
    steps = tracked(range(training.steps), f"Training: {label}", visible=progress)
    with one_torch_thread(), torch.enable_grad():
        for step in steps:
            optimizer.param_groups[0]["lr"] = training.learning_rate * _schedule((step + 0.5) / training.steps)
            optimizer.zero_grad()
            torch.autograd.backward(model.loss(training.batch, rng))
            if not nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite():
                raise diverged
            optimizer.step()
        model.requires_grad_(False)
        if not model.loss(_CHECKED_TASKS, rng) < _DIVERGED:
            raise diverged
    return model


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Threads change the order of sums, and so the result of a seed. Models this small gain little from them."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _schedule(done: float) -> float:
    return min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)


def _device(name: str) -> torch.device:
    try:
        torch.ones(1, device=name).item()
    except Exception as error:  # each backend of PyTorch has an error of its own for being absent
        raise SimulationError(f"PyTorch cannot use the device {name!r}: {str(error).splitlines()[0]}") from error
    return torch.device(name)
