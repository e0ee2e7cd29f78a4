"""What every forecasting method is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass

from scipy.special import ndtri

from bridge.arrays import Floats, Ints
from bridge.measuring.cells import Cells

UNLIMITED = 1e9  # Stands for N = infinity.


@dataclass(frozen=True)
class Question:
    budgets: Ints
    ns: Ints
    metric: str
    level: float


@dataclass(frozen=True)
class Surface:
    """Accuracies, with a row for each budget asked for and a column for each N."""

    value: Floats
    low: Floats
    high: Floats
    ceiling: Floats  # For each budget, the limit as N grows.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outlook:
    """What a model of N expects at one sampled budget."""

    values: Floats  # (problem, N)
    variance: Floats  # Of the mean over the problems, at each N.


Method = Callable[[Cells, Question], Surface]


def deviations_for(level: float) -> float:
    """How many standard deviations each side of a normal interval spans."""
    return float(ndtri((1 + level) / 2))
