"""Grading: find the answer in a reply, and compare canonical forms."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from llm_eval.grading.extraction import extract
from llm_eval.grading.spelling import canonical

__all__ = ["Grade", "Outcome", "canonical", "grade", "grade_all"]

Outcome = Literal["right", "wrong", "no answer", "timed out", "bad gold"]


@dataclass(frozen=True)
class Grade:
    """A reply's canonical answer (None if it gave none), and whether that is the gold answer."""

    answer: str | None
    correct: bool
    outcome: Outcome


def grade(text: str, gold: str, *, truncated: bool = False) -> Grade:
    """Grade one reply.

    Parameters
    ----------
    text : str
        The reply, without the prompt.
    gold : str
        The right answer. It plays no part in finding the reply's answer, so votes cannot lean towards it.
    truncated : bool
        The reply was cut off. Only an explicit, complete answer counts then, never the last number.

    Examples
    --------
    >>> grade("Half of 3/4 is 0.375. The answer is ##0.375##.", r"\\frac{3}{8}")
    Grade(answer='3/8', correct=True, outcome='right')
    """
    return _judge(extract(text, truncated=truncated), gold)


def grade_all(
    texts: Iterable[str | None],
    golds: Iterable[str],
    *,
    truncated: Iterable[bool] | None = None,
    extracted: bool = False,
) -> list[Grade]:
    """Grade many replies, or bare answers if `extracted`, each against its own gold answer."""
    texts = list(texts)
    cuts = [False] * len(texts) if truncated is None else truncated
    return [
        _judge(canonical(text or "") if extracted else extract(text or "", truncated=cut), gold)
        for text, gold, cut in zip(texts, golds, cuts, strict=True)
    ]


def _judge(answer: str | None, gold: str) -> Grade:
    value, within, tolerance = gold.partition(" within ")
    if (wanted := canonical(value)) is None:
        return Grade(answer, False, "bad gold")
    if answer is None:
        return Grade(None, False, "no answer")
    correct = answer == wanted
    if within:
        try:
            correct = abs(Fraction(answer) - Fraction(wanted)) <= Fraction(tolerance)
        except (ValueError, ZeroDivisionError):
            correct = False
    return Grade(answer, correct, "right" if correct else "wrong")
