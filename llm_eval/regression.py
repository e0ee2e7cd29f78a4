"""Noisy linear regression, written as a question: the in-context task of the theory, for a real model."""

import random
import re
from dataclasses import dataclass
from math import fsum
from operator import mul
from statistics import NormalDist

DEFAULT_TASKS = 200
MAX_TASKS = 100_000
DIMENSIONS = {"regression": 1, "regression-2d": 2, "regression-4d": 4}
LENGTHS = (1, 2, 4, 8, 16)

# Wide coefficients against the tolerance, so that answering 0 is seldom right.
PRIOR_SCALE, LABEL_NOISE, TOLERANCE = 5.0, 1.0, 0.5

Vector = tuple[float, ...]


@dataclass(frozen=True)
class RegressionTask:
    """The numbers of one problem, exactly as its question shows them.

    Attributes
    ----------
    x, y
        The examples: standard normal inputs, and a linear function of them plus noise.
    query
        The input to predict at.
    truth
        The function's value there, without noise.
    """

    x: tuple[Vector, ...]
    y: Vector
    query: Vector
    truth: float

    @property
    def question(self) -> str:
        rule = "a fixed multiple of its input" if len(self.query) == 1 else "a fixed weighted sum of its inputs"
        lines = [f"{_written(inputs)} => {output:.1f}" for inputs, output in zip(self.x, self.y, strict=True)]
        heading = f"Each output is {rule}, plus noise. Estimate the missing output."
        return "\n".join([heading, *lines, f"{_written(self.query)} => ?"])

    @property
    def gold(self) -> str:
        return f"{self.truth:.2f} within {TOLERANCE}"


def task_ids(name: str, count: int, seed: int) -> list[str]:
    return [f"{name}:{seed}:{index}" for index in range(count)]


def regression_task(problem: str) -> RegressionTask:
    """The task behind a problem's id, which alone fixes it.

    Examples
    --------
    >>> len(regression_task("regression:0:2").y)
    4
    """
    if not (parts := re.fullmatch(rf"({'|'.join(DIMENSIONS)}):-?\d+:(\d+)", problem)):
        raise ValueError(f"{problem!r} is not the id of a built-in regression problem")
    dim, examples = DIMENSIONS[parts[1]], LENGTHS[int(parts[2]) % len(LENGTHS)]
    uniform = random.Random(problem).random  # the one method whose stream Python promises to keep

    def normal(scale: float = 1.0) -> float:
        return NormalDist(sigma=scale).inv_cdf(uniform())

    weights = [normal(PRIOR_SCALE) for _ in range(dim)]
    query, *x = (tuple(_rounded(normal(), 1) for _ in range(dim)) for _ in range(1 + examples))
    truth, *clean = (fsum(map(mul, weights, inputs)) for inputs in (query, *x))
    y = tuple(_rounded(output + normal(LABEL_NOISE), 1) for output in clean)
    return RegressionTask(tuple(x), y, query, _rounded(truth, 2))


def _rounded(value: float, digits: int) -> float:
    return round(value, digits) + 0.0  # never -0.0


def _written(inputs: Vector) -> str:
    return ", ".join(f"{value:.1f}" for value in inputs)
