"""Whether two canonical forms are one value, by the cheapest test that settles it."""

from dataclasses import dataclass
from functools import lru_cache

from llm_eval.grading.algebra import evaluate, is_unique
from llm_eval.grading.expressions import parse
from llm_eval.grading.spelling import LITERAL, MAX_LENGTH, MAX_NESTING, coordinates, split


@dataclass(frozen=True)
class Outline:
    """A form with an estimate in place of each expression, and those expressions. Equal forms have equal keys."""

    key: str
    expressions: tuple[str, ...] = ()


def equal(first: str, second: str) -> bool | None:
    """Whether two canonical forms are equal, or None if Math-Verify ran out of time or memory."""
    if first == second or not (has_other_spellings(first) or has_other_spellings(second)):
        return first == second
    if outline(first).key != outline(second).key:
        return False
    from llm_eval.grading.symbolic import verify

    pairs = zip(outline(first).expressions, outline(second).expressions, strict=True)
    return verify(tuple(sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})))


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
