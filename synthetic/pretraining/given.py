"""The theory's methods on tasks that come from elsewhere, such as those put to a language model."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from synthetic.errors import SimulationError
from synthetic.pretraining.contexts import LEAST_SQUARES, LINEAR, RIDGE
from synthetic.pretraining.estimators import Fit
from synthetic.pretraining.linear import optimal_step
from synthetic.pretraining.settings import Regression
from synthetic.threads import one_thread


@one_thread()
def solve(settings: Regression, x: ArrayLike, y: ArrayLike, query: ArrayLike) -> pd.DataFrame:
    """Predict with ridge, least squares, and linear attention pretrained at these tasks' own length.

    Parameters
    ----------
    x, y, query
        Tasks of one length: (task, example, dim), (task, example) and (task, dim).

    Returns
    -------
    DataFrame
        A row a task, with a column for each method, and `variance`: that of the noiseless label around ridge's
        answer, given the examples. It is Gaussian, so nothing can expect a smaller error or more hits in a tolerance.

    Examples
    --------
    >>> solve(Regression(dim=1, signal=1), [[[1.0]]], [[4.0]], [[2.0]]).round(9).iloc[0].to_dict()
    {'ridge': 4.0, 'least squares': 8.0, 'linear attention': 2.0, 'variance': 2.0}
    """
    x, y, query = (np.asarray(array, float) for array in (x, y, query))
    if y.ndim != 2 or x.shape != (*y.shape, settings.dim) or query.shape != (len(y), settings.dim) or not y.size:
        raise SimulationError(
            f"x, y and query must be (task, example, {settings.dim}), (task, example) and (task, dim)."
        )
    if not all(np.isfinite(array).all() for array in (x, y, query)):
        raise SimulationError("x, y and query must be finite.")
    fit, step = Fit(settings, x), optimal_step(settings.but(examples=y.shape[1]))
    return pd.DataFrame(
        {
            RIDGE: fit.predict(y, query, settings.penalty),
            LEAST_SQUARES: fit.predict(y, query, 0),
            LINEAR: np.vecdot((x * y[..., None]).mean(axis=1), query @ step),
            "variance": fit.risk(settings.penalty, query),
        }
    )
