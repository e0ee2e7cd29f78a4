"""Counting N-subsets, and the metrics that need nothing more."""

from itertools import combinations

import numpy as np
from scipy.special import gammaln

from bridge.arrays import Bools, Floats, Ints
from bridge.measuring.cells import Cells


def log_choose(total: Ints | int, taken: Ints | int) -> Floats:
    """log C(total, taken), which is -inf where more are taken than there are."""
    left = np.maximum(np.subtract(total, taken), -1)
    return gammaln(np.add(total, 1)) - gammaln(np.add(taken, 1)) - gammaln(left + 1)


def all_subsets(total: int, n: int) -> Bools:
    """One row of memberships for each n-subset."""
    smaller = min(n, total - n)
    listed = np.array(list(combinations(range(total), smaller)), np.int64)
    members = np.zeros((len(listed), total), bool)
    np.put_along_axis(members, listed, True, axis=1)
    return members if smaller == n else ~members


def hits(marked: Ints, total: Ints, n: Ints | int) -> Floats:
    """The chance that a random n-subset holds at least one of the marked samples; NaN where n exceeds the total."""
    with np.errstate(invalid="ignore"):
        return 0 - np.expm1(log_choose(total - marked, n) - log_choose(total, n))


def pass_at(cells: Cells, ns: Ints) -> Floats:
    """The chance for each cell that one of N samples is correct (Chen et al. 2021, arXiv 2107.03374)."""
    return hits(cells.right[:, None], cells.total[:, None], ns)
