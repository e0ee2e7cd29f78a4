"""Algorithm 2 and its greedy baseline, as the odds of one pick. Sampled and exact results both build on them."""

from itertools import pairwise

import numpy as np

from synthetic.tasks import Floats, Indices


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
        running = odds(output, taken[:place], greedy=greedy)
        for above, row in pairwise(running):  # several times faster than cumsum on this axis
            row += above
        taken[place] = (running <= rng.random(output.shape[1]) * running[-1]).sum(axis=0, dtype=np.uint16)
    return taken
