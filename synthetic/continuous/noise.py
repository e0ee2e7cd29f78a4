"""Algorithm 1: the next coefficient is the layer's output w, plus a function of w and of Gaussian noise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from synthetic.arrays import Floats
from synthetic.errors import SimulationError

Transform = Callable[[Floats, Floats], Floats]
"""The paper's phi: given the noise and the coefficient, both (..., dim), what to add to the coefficient."""
Noise = Literal["constant", "linear"] | Transform

TRANSFORMS: dict[str, Transform] = {
    "constant": lambda noise, _: noise,
    # Example 3.5 prints a plus. Its proofs have the minus, and only the minus shrinks the mean.
    "linear": lambda noise, coefficient: -noise * np.vecdot(noise, coefficient)[..., None],
}


@dataclass(frozen=True)
class Noisy:
    """Algorithm 1, as a sampler for `attention.decode`.

    Attributes
    ----------
    noise
        "constant" adds the noise xi, and "linear" subtracts xi xi' w. A function of (xi, w) returns what to add.
    variance
        The variance of each entry of xi.

    Examples
    --------
    >>> Noisy(lambda xi, w: -w / 2, variance=1)(np.array([4.0]), np.random.default_rng(0)).tolist()
    [2.0]
    """

    noise: Noise
    variance: float

    def __post_init__(self) -> None:
        if not (callable(self.noise) or self.noise in TRANSFORMS) or not 0 <= self.variance < np.inf:
            raise SimulationError(
                "noise must be 'constant', 'linear' or a function, and its variance a number from 0 up."
            )

    def __call__(self, coefficient: Floats, rng: np.random.Generator) -> Floats:
        transform = self.noise if callable(self.noise) else TRANSFORMS[self.noise]
        added = transform(np.sqrt(self.variance) * rng.standard_normal(coefficient.shape), coefficient)
        if np.shape(added) != coefficient.shape:
            raise SimulationError(
                f"The noise function was given arrays of shape {coefficient.shape}, and returned {np.shape(added)}. "
                "It must keep their shape; the last axis is the dimension."
            )
        return coefficient + added
