"""Whether two canonical forms are one value, by the cheapest test that settles it."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING

from llm_eval.grading.algebra import evaluate, is_unique
from llm_eval.grading.expressions import parse
from llm_eval.grading.spelling import LITERAL, MAX_LENGTH, MAX_NESTING, coordinates, split

if TYPE_CHECKING:
    from llm_eval.grading.symbolic import Comparison


@dataclass(frozen=True)
class Outline:
    """A form with an estimate in place of each expression, and those expressions. Equal forms have equal keys."""

    key: str
    expressions: tuple[str, ...] = ()


def compare(first: str, second: str) -> "Comparison":
    """Whether one canonical form is right if the other is wanted, or else why Math-Verify did not say."""
    if first == second:
        return "right"
    if not (has_other_spellings(first) or has_other_spellings(second)) or outline(first).key != outline(second).key:
        return "wrong"
    from llm_eval.grading.symbolic import verify

    pairs = zip(outline(first).expressions, outline(second).expressions, strict=True)
    return verify(tuple(sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})))


def real_number(form: str | None) -> Fraction | None:
    """The value of a form that is a real number."""
    if form is None or _is_text(form, 0):
        return None
    if re.fullmatch(r"-?\d+(?:/[1-9]\d*)?", form):
        return Fraction(form)
    from llm_eval.grading.estimates import real_value

    try:
        return real_value(parse(form))
    except ValueError:
        return None


@lru_cache(maxsize=1 << 14)
def has_other_spellings(form: str, depth: int = 0) -> bool:
    """Whether an equal answer could have another canonical form."""
    if form.isdigit() or _is_text(form, depth):
        return False
    if parts := _parts(form)[1]:
        return any(has_other_spellings(part, depth + 1) for part in parts)
    try:
        parse(form)
    except ValueError:
        return False
    try:
        return not is_unique(evaluate(form))
    except ValueError:
        return True  # too large for a normal form


@lru_cache(maxsize=1 << 14)
def outline(form: str, depth: int = 0) -> Outline:
    """The outline of a form. Text, and a value that is undefined or too large to estimate, stands for itself."""
    from llm_eval.grading.estimates import fingerprint

    if _is_text(form, depth) and not (len(form) == 1 and form.isalpha()):
        return Outline(repr(form))
    kind, parts = _parts(form)
    if not parts:
        try:
            return Outline(fingerprint(parse(form)), (form,))
        except ValueError:
            return Outline(repr(form))
    outlines = [outline(part, depth + 1) for part in parts]
    if kind in _UNORDERED:
        outlines.sort(key=lambda part: part.key)
    key = f"{kind}<{'; '.join(part.key for part in outlines)}>"
    return Outline(key, tuple(expression for part in outlines for expression in part.expressions))


_UNORDERED = (",", r"\cup", "=")


def _is_text(form: str, depth: int) -> bool:
    return len(form) > MAX_LENGTH or depth > MAX_NESTING or bool(LITERAL.fullmatch(form))


def _parts(form: str) -> tuple[str, list[str]]:
    """What joins a compound form, and its parts. A single expression has none."""
    for separator in _UNORDERED:
        if len(parts := split(form, separator)) > 1:
            return separator, parts
    return form[0] + form[-1], coordinates(form)
