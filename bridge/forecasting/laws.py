"""Algorithm 3 of Chen, Lu, Wu and Zou (2025, arXiv 2508.07571), on a table of accuracies.

Eq 6.1   gap(T)    = gamma - kappa exp(-mu T)
Eq 6.2   Acc(T, 1) = gamma' - kappa' exp(-mu T)
Eq 6.3   Acc(T, N) = alpha - beta exp(-gap(T)^2 N / 2)
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.errors import InputError
from bridge.loading import validate_accuracies

POINTS_NEEDED = 3  # Each law has three unknowns.
_FLAT = 1e-12
_GRID = np.linspace(0, 1, 81)


@dataclass(frozen=True)
class Saturation:
    """The curve y = top - drop * exp(-rate * x)."""

    top: float
    drop: float
    rate: float

    def __call__(self, x: Floats | float) -> Floats:
        return self.top - self.drop * np.exp(-self.rate * x)

    @classmethod
    def fit(cls, x: Floats, y: Floats, slowest: float, fastest: float) -> Saturation:
        """Least squares among curves whose top is an accuracy. Only the rate is searched; the rest is linear."""
        # An interval takes hundreds of fits, so sums over the points are products with vectors, which start quickest.
        back, ones, level = (x.min() - x)[:, None], np.ones(len(x)), y.mean()
        for _ in range(6):
            rates = slowest * (fastest / slowest) ** _GRID
            decay = np.exp(back * rates)
            mean = ones @ decay / len(x)
            spread = decay - mean
            top = np.minimum(np.maximum(level - mean * (y @ spread) / (ones @ spread**2), 0), 1)
            left = top - y[:, None]
            drop = ones @ (decay * left) / (ones @ decay**2)
            best = int((ones @ (left - drop * decay) ** 2).argmin())
            slowest, fastest = rates[max(best - 1, 0)], rates[min(best + 1, len(rates) - 1)]
        return cls(float(top[best]), float(drop[best] * np.exp(rates[best] * x.min())), float(rates[best]))


@dataclass(frozen=True)
class VoteLaw:
    """Eq 6.3 at one budget, beside the accuracies that it was fitted to."""

    budget: float
    curve: Saturation
    measured: dict[int, float]

    @property
    def gap(self) -> float:
        return float(np.sqrt(2 * self.curve.rate))

    def accuracy(self, n: float) -> float:
        """The measured accuracy where there is one, and otherwise the law's."""
        return self.measured[int(n)] if n in self.measured else float(self.curve(n).clip(0, 1))

    @classmethod
    def fit(cls, budget: float, ns: Floats, values: Floats) -> VoteLaw:
        if len(ns) < POINTS_NEEDED:
            raise InputError(
                f"Eq 6.3 needs accuracies at {POINTS_NEEDED} or more values of N, and there are {len(ns)}."
            )
        # One sample has a law of its own, Eq 6.2, so it is used here only where the rest are too few.
        used = ns > 1 if np.count_nonzero(ns > 1) >= POINTS_NEEDED else ns > 0
        fastest = min(0.5, 100 / ns[used].min())  # A gap is a difference of probabilities: at most 1.
        curve = Saturation.fit(ns[used], values[used], slowest=1e-2 / ns.max(), fastest=fastest)
        return cls(budget, curve, dict(zip(ns.astype(int).tolist(), values.tolist(), strict=True)))


@dataclass(frozen=True)
class Algorithm3:
    """The paper's fit. `fit` is its Part 1 and `predict` its Part 2.

    Attributes
    ----------
    single
        Eq 6.2: `top`, `drop` and `rate` are gamma', kappa' and mu.
    gap
        Eq 6.1: `top`, `drop` and `rate` are gamma, kappa and mu.
    anchors
        Eq 6.3 at the two anchor budgets, T1 < T2.
    """

    single: Saturation
    gap: Saturation
    anchors: tuple[VoteLaw, VoteLaw]

    @classmethod
    def fit(cls, accuracies: pd.DataFrame, *, anchors: tuple[float, float] | None = None) -> Algorithm3:
        """Fit a table of `budget`, `n` and `accuracy`, in any unit of budget.

        By default T2 is the longest budget among those measured to the largest N, and T1 the one nearest half of it.
        """
        table = validate_accuracies(accuracies)
        if "run" in table and table["run"].nunique() > 1:
            raise InputError("Algorithm 3 fits one run at a time, and this table has several.")
        budgets, ns, values = table[["budget", "n", "value"]].to_numpy(float, na_value=0).T
        return cls.from_arrays(budgets, ns, values, anchors)

    @classmethod
    def from_arrays(
        cls, budgets: Floats, ns: Floats, values: Floats, anchors: tuple[float, float] | None = None
    ) -> Algorithm3:
        lengths, singles = budgets[ns == 1], values[ns == 1]
        if len(np.unique(lengths)) < POINTS_NEEDED:
            raise InputError(
                f"Algorithm 3 needs the accuracy of one sample (N = 1) at {POINTS_NEEDED} or more budgets to fit "
                f"Eq 6.2, and has it at {len(np.unique(lengths))}. Sample more budgets."
            )
        if np.ptp(singles) < _FLAT:
            raise InputError(
                "One sample is equally accurate at every budget, so Eq 6.2 has no rate. Sample a wider range."
            )
        fastest = min(20 / np.diff(np.unique(lengths))[0], 100 / max(lengths.min(), _FLAT))
        single = Saturation.fit(lengths, singles, slowest=1e-2 / lengths.max(), fastest=fastest)

        shorter, longer = sorted(anchors or _choose_anchors(budgets, ns))
        first, second = (_fit_anchor(at, ns[budgets == at], values[budgets == at]) for at in (shorter, longer))
        decay = np.exp(-single.rate * np.array([shorter, longer]))
        if decay[0] - decay[1] < _FLAT**2:
            raise InputError(
                f"Eq 6.2 is level between the anchors {shorter:g} and {longer:g}, so Eq 6.1 cannot be solved there. "
                "Sample several N at shorter budgets."
            )
        kappa = float((second.gap - first.gap) / (decay[0] - decay[1]))
        return cls(single, Saturation(first.gap + kappa * float(decay[0]), kappa, single.rate), (first, second))

    @property
    def gaps_differ(self) -> bool:
        return abs(self.anchors[0].gap - self.anchors[1].gap) > 1e-9

    def predict(self, budget: Floats | float, n: float) -> Floats:
        """The accuracy of N samples at each budget, within [0, 1].

        Where the anchors have the same gap, Part 2's two equations are one, and least squares gives their mean.
        """
        if n == 1:
            return self.single(budget).clip(0, 1)
        first, second = (anchor.accuracy(n) for anchor in self.anchors)
        if not self.gaps_differ:
            return np.full(np.shape(budget), (first + second) / 2)
        # Solving for alpha and beta, with every exponential divided by the larger anchor's so that none underflows.
        one, two = (-(anchor.gap**2) * n / 2 for anchor in self.anchors)
        asked = -(self.gap(budget).clip(0, 1) ** 2) * n / 2
        x1, x2, x = (np.exp(np.minimum(power - max(one, two), 100)) for power in (one, two, asked))
        return np.asarray(first + (second - first) * (x - x1) / (x2 - x1)).clip(0, 1)


def _choose_anchors(budgets: Floats, ns: Floats) -> tuple[float, float]:
    depth = {at: ns[budgets == at].max() for at in np.unique(budgets) if (budgets == at).sum() >= POINTS_NEEDED}
    if len(depth) < 2:
        raise InputError(
            f"Algorithm 3 needs two anchor budgets, each with accuracies at {POINTS_NEEDED} or more values of N, "
            f"and has {len(depth)}. Take at least {POINTS_NEEDED} samples a problem at two budgets."
        )
    # A failed request or two must not pass a budget over.
    deep = [at for at in depth if depth[at] >= 0.75 * sorted(depth.values())[-2]]
    return min(deep[:-1], key=lambda at: round(abs(at / deep[-1] - 0.5), 9)), deep[-1]


def _fit_anchor(budget: float, ns: Floats, values: Floats) -> VoteLaw:
    try:
        law = VoteLaw.fit(budget, ns, values)
    except InputError as error:
        raise InputError(f"At the anchor budget {budget:g}: {error}") from None
    if np.ptp(values) < _FLAT:
        raise InputError(
            f"Accuracy does not change with N at the anchor budget {budget:g}, so Eq 6.3 has no gap there. "
            "Sample several N at a budget where the answers vary."
        )
    return law
