"""Algorithm 2 and its greedy baseline, as the odds of one pick, as draws, and as a sampler."""

from dataclasses import dataclass

import numpy as np

from synthetic.arrays import Floats, Indices
from synthetic.errors import SimulationError


def odds(output: Floats, taken: Indices, *, greedy: bool) -> Floats:
    """The unnormalised chance that each entry is picked next, (dim, chain), given those `taken`, (any number, chain).

    Negative entries are clipped to zero. Once no positive entry is left, all that remain are equally likely.
    Greedy decoding takes the largest entry even then, so that it never depends on chance.
    """
    chains = np.arange(output.shape[1])
    if greedy:
        free = output.copy()
        free[taken, chains] = -np.inf
        return np.asarray(np.arange(len(output))[:, None] == free.argmax(axis=0), dtype=np.float64)
    weights = np.maximum(output, 0)
    weights[taken, chains] = 0
    if (stuck := weights.max(axis=0) == 0).any():
        weights[:, stuck] = 1
        weights[taken, chains] = 0
    return weights


def decode(output: Floats, sparsity: int, rng: np.random.Generator, *, greedy: bool) -> Indices:
    """Pick `sparsity` different entries for each chain: (sparsity, chain)."""
    taken = np.empty((sparsity, output.shape[1]), dtype=np.intp)
    for place in range(sparsity):
        weights = odds(output, taken[:place], greedy=greedy)
        if not greedy:
            running = weights.cumsum(axis=0)
            weights = running > rng.random(output.shape[1]) * running[-1]
        taken[place] = weights.argmax(axis=0)
    return taken


@dataclass(frozen=True)
class Sparse:
    """Algorithm 2, or its greedy baseline, as a sampler for `attention.decode`.

    Examples
    --------
    >>> Sparse(2, greedy=True)(np.array([0.5, -1.0, 0.2]), np.random.default_rng(0)).tolist()
    [1.0, 0.0, 1.0]
    """

    sparsity: int = 1
    greedy: bool = False

    def __call__(self, coefficient: Floats, rng: np.random.Generator) -> Floats:
        output = coefficient.reshape(-1, coefficient.shape[-1]).T
        if not 1 <= self.sparsity <= len(output):
            raise SimulationError(f"sparsity must be from 1 to dim ({len(output)}), and is {self.sparsity}.")
        chosen = np.zeros(output.shape)
        np.put_along_axis(chosen, decode(output, self.sparsity, rng, greedy=self.greedy), 1, axis=0)
        return chosen.T.reshape(coefficient.shape)
