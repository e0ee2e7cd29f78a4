"""The fits of Figure 2(g, h) in Chen, Lu, Wu and Zou (2025, arXiv 2508.07571; section 6.1 and appendix A).

In N, for each T:   Acc(T, N) = alpha_T - beta_T exp(-nu_T N)
In T, for N = 1:    Acc(T, 1) = alpha_1 - beta_1 exp(-mu_1 T), which then stands in for the gap
In T, for each N:   Acc(T, N) = alpha_N - beta_N exp(-mu_N gap(T)^2)

Unlike Algorithm 3, every curve has a rate of its own, so these describe a table and forecast nothing beyond its grid.
"""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.errors import InputError
from bridge.forecasting.laws import POINTS_NEEDED, Saturation
from bridge.loading import validate_accuracies


@dataclass(frozen=True)
class AppendixA:
    """Curves through a table of accuracies. In each, `top`, `drop` and `rate` are alpha, beta, and nu or mu.

    Attributes
    ----------
    by_budget
        The curve in N, for each budget with three or more values of N.
    by_n
        The curve in T for N = 1, and in the squared gap for each other N with three or more budgets.

    Examples
    --------
    >>> table = pd.DataFrame({"budget": [1, 2, 3, 4], "n": 1, "accuracy": [0.4, 0.6, 0.7, 0.75]})
    >>> round(AppendixA.fit(table).by_n[1].top, 6)
    0.8
    """

    by_budget: dict[float, Saturation]
    by_n: dict[int, Saturation]

    @classmethod
    def fit(cls, accuracies: pd.DataFrame) -> Self:
        """Fit a table of `budget`, `n` and `accuracy` (or `value`, as from `curves`), in any unit of budget."""
        table = validate_accuracies(accuracies)
        if "run" in table and table["run"].nunique() > 1:
            raise InputError("Appendix A fits one run at a time, and this table has several.")
        budgets, ns, values = table[["budget", "n", "value"]].to_numpy(float, na_value=0).T
        single = _curve(budgets[ns == 1], values[ns == 1])
        if single is None:
            raise InputError(f"Appendix A needs the accuracy of one sample at {POINTS_NEEDED} or more budgets.")
        if single(budgets.max()) - single(budgets.min()) < 1e-12:
            raise InputError(
                "Appendix A takes one sample's accuracy for the gap, so that must rise with the budget. Here it does "
                "not. The paper fits the settings of Figure 2(g, h), which have a step size of 1."
            )
        squared_gaps = single(budgets) ** 2
        by_budget = {float(at): _curve(ns[budgets == at], values[budgets == at]) for at in np.unique(budgets)}
        by_n = {int(n): _curve(squared_gaps[ns == n], values[ns == n]) for n in np.unique(ns[ns > 1])}
        return cls(
            {at: curve for at, curve in by_budget.items() if curve},
            {1: single} | {n: curve for n, curve in by_n.items() if curve},
        )

    @property
    def table(self) -> pd.DataFrame:
        """A row for each curve: what it runs `along` ("n" or "budget"), the other's `fixed` value, and its numbers."""
        rows = [("n", at, *astuple(curve)) for at, curve in self.by_budget.items()]
        rows += [("budget", n, *astuple(curve)) for n, curve in self.by_n.items()]
        return pd.DataFrame(rows, columns=["along", "fixed", "alpha", "beta", "rate"])

    def in_n(self, budget: float, n: Floats | float) -> Floats:
        """The fitted accuracy along N, at a budget of `by_budget`."""
        return self.by_budget[budget](n).clip(0, 1)

    def in_budget(self, budget: Floats | float, n: int) -> Floats:
        """The fitted accuracy along T, at an N of `by_n`."""
        single = self.by_n[1](budget)
        return (single if n == 1 else self.by_n[n](single**2)).clip(0, 1)


def _curve(x: Floats, y: Floats) -> Saturation | None:
    places = np.unique(x.round(12))
    if len(places) < POINTS_NEEDED:
        return None
    # A faster curve would be level from the second place on, or need a drop too large for a float.
    fastest = min(20 / (places[1] - places[0]), 300 / max(places[0], 1e-12))
    return Saturation.fit(x, y, slowest=1e-2 / places[-1], fastest=fastest)
