"""Algorithm 2, compiled. A pick is a binary search in the running sums of the odds, which many chains can share.

The innermost loops run over chains, whose work is independent, so the processor overlaps it. Indices are unsigned,
which spares numba a test for negative ones.
"""

import numpy as np
from numpy.typing import NDArray

from synthetic.arrays import Entries, Floats, Indices
from synthetic.compiling import compiled

Sums = NDArray[np.int64]
Places = NDArray[np.uint64]

# The likeliest entry's weight. A sum of 1,000 such is still exact as a float.
_FULL = 2.0**42
_NEXT = np.uint64(1)


@compiled
def step_through(
    first: Floats, columns: Floats, budgets: Indices, codes: Places, slots: int, cuts: Entries, rng: np.random.Generator
) -> None:
    """Take every step, and fill `cuts`, (sparsity, task, budget, chain), with the chains' sorted entries.

    The output is `first`, (task, dim), plus `columns`, (entry, task, dim), at each entry that is 1. A state's sums are
    kept in one of `slots` rows (a power of 2), found by adding its `codes`, (place, entry), if it gets there first.
    """
    sparsity, tasks, _, chains = cuts.shape
    dim, last_slot = first.shape[1], np.uint64(slots - 1)
    sums, output = np.empty((slots + chains, dim + 1), np.int64), np.empty(dim)
    owners, ones = np.empty((sparsity, slots), np.uint64), np.empty((sparsity, chains), np.uint64)
    rows, differs = np.empty(chains, np.uint64), np.empty(chains, np.uint64)
    for task in range(tasks):
        owners[0].fill(dim + 1)  # no state
        ones.fill(dim)  # w = 0
        for cut in range(len(budgets)):
            for _ in range(budgets[cut] - (budgets[cut - 1] if cut else 0)):
                rows.fill(0)
                differs.fill(0)
                for place in range(sparsity):
                    for chain in range(chains):
                        rows[chain] = (rows[chain] + codes[place, ones[place, chain]]) & last_slot
                for place in range(sparsity):
                    for chain in range(chains):
                        differs[chain] |= owners[place, rows[chain]] ^ ones[place, chain]
                for chain in range(chains):
                    if not differs[chain]:
                        continue
                    if owners[0, rows[chain]] > dim:
                        for place in range(sparsity):
                            owners[place, rows[chain]] = ones[place, chain]
                    else:
                        rows[chain] = slots + chain  # a row of its own, for this step
                    for entry in range(dim):
                        output[entry] = first[task, entry]
                    for place in range(sparsity if ones[0, chain] < dim else 0):
                        for entry in range(dim):
                            output[entry] += columns[ones[place, chain], task, entry]
                    _accumulate(output, sums[rows[chain]])
                _pick(sums, rows, ones, rng)
            for place in range(sparsity):
                for chain in range(chains):
                    cuts[place, task, cut, chain] = ones[place, chain]


@compiled
def leap(chances: Floats, before: Entries, bits: NDArray[np.uint32]) -> Entries:
    """Each chain's next state, (task, chain), from 32 random `bits` and its row of `chances`, (task, before, after)."""
    tasks, starts, states = chances.shape
    after, sums = np.empty_like(before), np.empty((starts, states), np.int64)
    for task in range(tasks):
        for start in range(starts):
            total = 0.0
            for state in range(states):
                total += chances[task, start, state]
                sums[start, state] = int(total * 2**32 + 0.5)
        for chain in range(before.shape[1]):
            row, passed = np.uint64(before[task, chain]), 0
            for state in range(states - 1):
                passed += sums[row, state] <= bits[task, chain]
            after[task, chain] = passed
    return after


@compiled
def _accumulate(output: Floats, sums: Sums) -> None:
    """Running sums of the odds from 0 on, as whole numbers, so that taking an entry out is exact.

    A clipped entry weighs 1. It is then next to never picked while a positive one is left, and uniformly after that.
    """
    largest, total, sums[0] = 1e-200, 0, 0
    for value in output:
        largest = max(largest, value)
    scale = _FULL / largest
    for entry in range(len(output)):
        total += int(max(output[entry], 0.0) * scale) + 1
        sums[entry + 1] = total


@compiled
def _pick(sums: Sums, rows: Places, ones: Places, rng: np.random.Generator) -> None:
    """Fill `ones`, (sparsity, chain), with different entries in ascending order, by each chain's row of `sums`."""
    (sparsity, chains), dim = ones.shape, sums.shape[1] - 1
    left, targets = np.empty(chains, np.int64), np.empty(chains, np.int64)
    for chain in range(chains):
        left[chain] = sums[rows[chain], dim]
    for place in range(sparsity):
        for chain in range(chains):
            targets[chain], ones[place, chain] = int(rng.random() * left[chain]), 0
        for earlier in range(place):  # Step over the stretch of each entry that is taken.
            for chain in range(chains):
                low, high = sums[rows[chain], ones[earlier, chain]], sums[rows[chain], ones[earlier, chain] + _NEXT]
                targets[chain] += (high - low) & ((low - 1 - targets[chain]) >> 63)  # a mask, as a branch is slow
        count = dim
        while count > 1:
            half = np.uint64(count // 2)
            for chain in range(chains):
                ones[place, chain] += half * np.uint64(sums[rows[chain], ones[place, chain] + half] <= targets[chain])
            count -= count // 2
        for chain in range(chains if place + 1 < sparsity else 0):
            left[chain] -= sums[rows[chain], ones[place, chain] + _NEXT] - sums[rows[chain], ones[place, chain]]
        for earlier in range(place):
            for chain in range(chains):
                old, new = ones[earlier, chain], ones[place, chain]
                ones[earlier, chain], ones[place, chain] = min(old, new), max(old, new)
