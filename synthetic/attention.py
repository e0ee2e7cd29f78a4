"""The paper's transformer, written out literally. It is the reference for `tasks.Descent`, and too slow for use."""

import numpy as np

from synthetic.tasks import Floats


def attend(x: Floats, y: Floats, path: Floats, step_size: float) -> Floats:
    """The coefficient in the last token of H + V H H' W H / n (equation 3.2, with the weights of appendix B.1).

    `x` is (example, dim), `y` is (example,), and `path` is (step, dim): the coefficients so far, from w = 0 on.
    """
    examples, dim = x.shape
    covariate, label, coefficient, flag = slice(0, dim), dim, slice(dim + 1, -1), -1
    tokens = np.zeros((2 * dim + 2, examples + len(path)))
    tokens[covariate, :examples], tokens[label, :examples] = x.T, y
    tokens[coefficient, examples:], tokens[flag, examples:] = path.T, 1

    value, key_query = np.zeros((2, 2 * dim + 2, 2 * dim + 2))
    value[coefficient, covariate] = -step_size * np.eye(dim)
    key_query[covariate, coefficient], key_query[label, flag] = np.eye(dim), -1

    output: Floats = tokens + value @ tokens @ (tokens.T @ key_query @ tokens) / examples
    return output[coefficient, -1]
