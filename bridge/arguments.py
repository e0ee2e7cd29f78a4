"""Checks on what callers ask for."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TypeVar

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.errors import InputError

Option = TypeVar("Option")
Several = float | Iterable[float]

LARGEST_N = 10**6
LARGEST_BUDGET = 10**15
MOST_VALUES = 10_000


def numbers(name: str, asked: Several, *, least: float, most: float) -> Floats:
    """One number or several, sorted and without repeats."""
    values = list(asked) if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    if not 0 < len(values) <= MOST_VALUES:
        raise InputError(f"`{name}` takes 1 to {MOST_VALUES:,} values, not {len(values):,}.")
    for value in values:
        if isinstance(value, bool) or not isinstance(value, Real) or not least <= value <= most:
            raise InputError(f"`{name}` must be a number from {least:,} to {most:,}, not {value!r}.")
    return np.unique(np.array(values, float))


def whole_numbers(name: str, asked: Several, *, least: int, most: int) -> Ints:
    values = numbers(name, asked, least=least, most=most)
    if (values % 1).any():
        raise InputError(f"`{name}` must be a whole number, not {values[values % 1 > 0][0]:g}.")
    return values.astype(np.int64)


def sample_counts(n: Several) -> Ints:
    return whole_numbers("n", n, least=1, most=LARGEST_N)


def budgets(budget: Several) -> Ints:
    return whole_numbers("budget", budget, least=0, most=LARGEST_BUDGET)


def number(name: str, asked: float) -> float:
    """One amount: not negative, and finite."""
    return float(numbers(name, [asked], least=0, most=LARGEST_BUDGET)[0])


def share(name: str, asked: float, *, up_to_one: bool = False) -> float:
    if not isinstance(asked, Real) or not (0 < asked < 1 or (up_to_one and asked == 1)):
        raise InputError(f"`{name}` must lie between 0 and 1, such as 0.9, not {asked!r}.")
    return float(asked)


def choice(name: str, asked: str, options: Mapping[str, Option]) -> Option:
    if asked not in options:
        raise InputError(f"`{name}` must be one of {', '.join(options)}, not {asked!r}.")
    return options[asked]


def doublings(largest: int) -> Ints:
    """1, 2, 4, ... and `largest` itself."""
    return np.unique(np.r_[2 ** np.arange(int(largest).bit_length()), largest])
