"""Checks on a request, and the rows of a risk table."""

from collections.abc import Iterable
from itertools import islice
from numbers import Integral

from synthetic.arrays import Floats
from synthetic.errors import SimulationError
from synthetic.intervals import mean_interval

MOST_VALUES = 1000


def count(name: str, value: int, *, least: int = 1, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= value <= most:
        raise SimulationError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def counts(name: str, values: int | Iterable[int], *, most: int) -> list[int]:
    """One count or several, sorted and distinct."""
    several = list(islice(values, MOST_VALUES + 1)) if isinstance(values, Iterable) else [values]
    if not 0 < len(several) <= MOST_VALUES:
        raise SimulationError(f"{name} takes 1 to {MOST_VALUES:,} values.")
    return sorted({count(name, value, most=most) for value in several})


def estimated(risks: Floats) -> dict[str, float]:
    mean, low, high = map(float, mean_interval(risks))
    return {"risk": mean, "low": max(low, 0.0), "high": high}


def exact(risk: float) -> dict[str, float]:
    return {"risk": risk, "low": risk, "high": risk}
