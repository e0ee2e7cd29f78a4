"""The paper's transformer, literally: the prompt (3.1), the layer (3.2) and the decoding loop (Definition 3.1).

It is the reference that both cases' fast paths are tested against. Every array may have leading batch axes.
A token is a column of 2 dim + 2 numbers: a covariate, its label, a coefficient, and a flag that marks a thought.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from synthetic.arrays import Floats
from synthetic.errors import SimulationError

Sampler = Callable[[Floats, np.random.Generator], Floats]
"""Draws the next coefficient, (..., dim), given the one that the layer put out."""


def rows(dim: int) -> tuple[slice, int, slice, int]:
    """Where a token keeps its covariate, label, coefficient and flag."""
    return slice(0, dim), dim, slice(dim + 1, 2 * dim + 1), 2 * dim + 1


def prompt(x: Floats, y: Floats, path: Floats | None = None) -> Floats:
    """The matrix (3.1) for examples `x`, (..., example, dim), and labels `y`, (..., example).

    After the examples comes a token for each coefficient in `path`, (..., step, dim). By default that is w = 0 alone.

    Examples
    --------
    >>> prompt(np.array([[2.0]]), np.array([6.0])).tolist()
    [[2.0, 0.0], [6.0, 0.0], [0.0, 0.0], [0.0, 1.0]]
    """
    if x.ndim < 2 or y.shape != x.shape[:-1]:
        raise SimulationError(f"x must be (..., example, dim) and y (..., example); they are {x.shape} and {y.shape}.")
    *batch, examples, dim = x.shape
    path = np.zeros((1, dim)) if path is None else path
    covariate, label, coefficient, flag = rows(dim)
    tokens = np.zeros((*batch, 2 * dim + 2, examples + path.shape[-2]))
    tokens[..., covariate, :examples], tokens[..., label, :examples] = x.mT, y
    tokens[..., coefficient, examples:], tokens[..., flag, examples:] = path.mT, 1
    return tokens


@dataclass(frozen=True)
class Layer:
    """Linear self-attention with a residual connection, H + V H H'W H / n (equation 3.2).

    Attributes
    ----------
    value, key_query
        The weights V and W, each (2 dim + 2, 2 dim + 2). `descent` gives the paper's; any others will do.
    """

    value: Floats
    key_query: Floats

    @classmethod
    def descent(cls, dim: int, step_size: float) -> Self:
        """The weights of appendix B.1, with which the layer takes one step of gradient descent."""
        covariate, label, coefficient, flag = rows(dim)
        value, key_query = np.zeros((2, 2 * dim + 2, 2 * dim + 2))
        value[coefficient, covariate] = -step_size * np.eye(dim)
        key_query[covariate, coefficient], key_query[label, flag] = np.eye(dim), -1
        return cls(value, key_query)

    def __call__(self, tokens: Floats, examples: int, *, last: bool = False) -> Floats:
        """The output for every token, or with `last` for the last one alone."""
        queries = tokens[..., -1:] if last else tokens
        return queries + self.value @ (tokens @ (tokens.mT @ (self.key_query @ queries))) / examples


def decode(
    layer: Layer,
    x: Floats,
    y: Floats,
    *,
    steps: int,
    sampler: Sampler | None = None,
    rng: np.random.Generator | int | None = None,
) -> Floats:
    """Reason for `steps` tokens (Definition 3.1): run the layer, sample from its last output, and append that.

    Parameters
    ----------
    layer
        The weights.
    x, y
        The examples, (..., example, dim), and their labels, (..., example). Repeat a task to get several paths.
    sampler
        Any function of a coefficient and a generator, such as `continuous.Noisy` (Algorithm 1) or `binary.Sparse`
        (Algorithm 2). Without one, the output is kept as it is.

    Returns
    -------
    ndarray
        The coefficients w_0 = 0, w_1, ..., w_steps: (..., steps + 1, dim).

    Examples
    --------
    >>> decode(Layer.descent(1, 0.125), np.array([[2.0]]), np.array([8.0]), steps=3).ravel().tolist()
    [0.0, 2.0, 3.0, 3.5]
    """
    if steps < 0:
        raise SimulationError(f"steps must not be negative, and is {steps}.")
    tokens, rng = prompt(x, y, np.zeros((steps + 1, x.shape[-1]))), np.random.default_rng(rng)
    examples, dim = x.shape[-2:]
    if {layer.value.shape, layer.key_query.shape} != {(2 * dim + 2, 2 * dim + 2)}:
        raise SimulationError(f"For {dim} dimensions, both weights must be {2 * dim + 2} x {2 * dim + 2}.")
    _, _, coefficient, _ = rows(dim)
    with np.errstate(over="ignore", invalid="ignore"):
        for step in range(1, steps + 1):
            output = bounded(layer(tokens[..., : examples + step], examples, last=True)[..., coefficient, 0], step)
            tokens[..., coefficient, examples + step] = bounded(sampler(output, rng), step) if sampler else output
    return tokens[..., coefficient, examples:].mT


def bounded(coefficient: Floats, step: int) -> Floats:
    """Refuse a path that has diverged, while the square of its risk still fits a float."""
    if not (np.abs(coefficient) < 1e60).all():
        raise SimulationError(
            f"A path diverged, or stopped being a number, at step {step:,}. Lower the step size or the noise, "
            "or check the function that samples."
        )
    return coefficient
