"""Notice samples that are copies of each other, as a broken seed or a caching proxy makes them."""

from array import array
from collections.abc import Hashable
from dataclasses import dataclass, field
from math import isnan, nan

import numpy as np
import pandas as pd
from numpy.typing import NDArray

LONG_TOKENS = 100  # Shorter replies often agree by chance.
SUSPECT_SHARE = 0.1


@dataclass
class Copies:
    """Counts the copies among one budget's replies, of which it keeps 8 bytes each."""

    _hashes: "tuple[array[int], array[int]]" = field(default_factory=lambda: (array("q"), array("q")))  # Short, long.
    _problems: tuple[set[Hashable], set[Hashable]] = field(default_factory=lambda: (set(), set()))

    def add(self, problems: "pd.Series[str]", texts: "pd.Series[str]", tokens: NDArray[np.float64]) -> None:
        for problem, text, count in zip(problems.tolist(), texts.tolist(), tokens.tolist(), strict=True):
            if isinstance(text, str):
                long = (len(text) / 4 if isnan(count) else count) >= LONG_TOKENS
                self._hashes[long].append(hash((problem, text)))
                self._problems[long].add(problem)

    def share(self) -> float:
        replies = sum(map(len, self._hashes))
        return sum(map(_repeats, self._hashes)) / replies if replies else nan

    def describe(self) -> str | None:
        """Return a warning if many long replies repeat another to their problem, or if no problem has two kinds."""
        copies = sum(map(_repeats, self._hashes))
        possible = sum(map(len, self._hashes)) - len(set.union(*self._problems))
        if not copies == possible >= 3:
            copies, possible = _repeats(self._hashes[True]), len(self._hashes[True]) - len(self._problems[True])
            if copies < max(2, SUSPECT_SHARE * possible):
                return None
        return (
            f"{copies:,} of {possible:,} repeated samples are exact copies of another. Unless the temperature is low, "
            "the server may be reusing a seed or caching replies, and then votes gain less than they should."
        )


def _repeats(hashes: "array[int]") -> int:
    ordered = np.frombuffer(hashes, np.int64)
    ordered.sort()  # In place, since their order means nothing.
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))
