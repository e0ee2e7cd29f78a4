"""The one loop that cannot be vectorised: each step of SGD needs the one before."""

from synthetic.arrays import Floats
from synthetic.compiling import compiled


@compiled
def descend(transposed: Floats, moments: Floats, queries: Floats, labels: Floats, sizes: Floats) -> None:
    """Take a step on half the squared error of each task in turn, on Gamma' in place."""
    dim = len(transposed)
    estimate = queries[0].copy()
    for task in range(len(labels)):
        moment, query = moments[task], queries[task]
        estimate[:] = 0
        # With Gamma transposed no inner loop is a sum, so they vectorise and the order of rounding stays fixed.
        for column in range(dim):
            for row in range(dim):
                estimate[row] += transposed[column, row] * moment[column]
        error = -labels[task]
        for row in range(dim):
            error += estimate[row] * query[row]
        for column in range(dim):
            change = sizes[task] * error * moment[column]
            for row in range(dim):
                transposed[column, row] -= change * query[row]
