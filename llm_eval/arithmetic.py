"""Short sums, on which a model small enough for a laptop gains from more steps and more samples."""

import random
from itertools import accumulate

DEFAULT_SUMS = 200
MAX_SUMS = 3000  # half have two operations, and only about 1,900 of those exist

# The "arithmetic" template shows these with their answers.
_WORKED = {"7 + 5 - 3", "9 - 2 + 6 - 8", "8 - 6 + 9", "4 + 8 + 3 - 1", "6 + 7 - 9 - 2"}


def sums(count: int, seed: int) -> dict[str, int]:
    """Distinct sums of the digits 1 to 9 with their totals, of two and three operations in turn, never below zero."""
    draw = random.Random(seed).random  # the one method whose stream Python promises to keep
    found: dict[str, int] = {}
    while len(found) < count:
        first = 1 + int(9 * draw())
        rest = [(1 + int(9 * draw())) * (1 if draw() < 0.5 else -1) for _ in range(2 + len(found) % 2)]
        totals = list(accumulate(rest, initial=first))
        terms = str(first) + "".join(f" {'+' if term > 0 else '-'} {abs(term)}" for term in rest)
        if min(totals) >= 0 and terms not in _WORKED:
            found[terms] = totals[-1]
    return found
