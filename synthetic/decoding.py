"""Algorithm 2 and its greedy baseline, as the odds of one pick. Sampled and exact results both build on them."""

import numpy as np

from synthetic.tasks import Floats, Indices


def odds(output: Floats, taken: Indices, *, greedy: bool) -> Floats:
    """The unnormalised chance that each entry is picked next, (dim, chain), given those `taken`, (any number, chain).

    Negative entries are clipped to zero. Once no positive entry is left, all that remain are equally likely.
    """
    chains = np.arange(output.shape[1])
    weights = np.maximum(output, 0)
    weights[taken, chains] = 0
    largest = weights.max(axis=0)
    if greedy:
        weights = (weights == largest).astype(np.float64)
    else:
        weights[:, largest == 0] = 1
    weights[taken, chains] = 0
    return weights


def decode(output: Floats, sparsity: int, rng: np.random.Generator, *, greedy: bool) -> Indices:
    """Pick `sparsity` different entries for each chain: (sparsity, chain)."""
    taken = np.empty((sparsity, output.shape[1]), dtype=np.intp)
    for place in range(sparsity):
        running = odds(output, taken[:place], greedy=greedy)
        for above, row in zip(running, running[1:], strict=False):  # several times faster than cumsum on this axis
            row += above
        taken[place] = (running <= rng.random(output.shape[1]) * running[-1]).sum(axis=0, dtype=np.uint16)
    return taken
