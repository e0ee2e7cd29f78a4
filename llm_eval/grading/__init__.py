"""Grading: find the answer in a reply, and compare canonical forms."""

from dataclasses import dataclass

from llm_eval.grading.extraction import extract
from llm_eval.grading.spelling import canonical

__all__ = ["Grade", "canonical", "grade"]


@dataclass(frozen=True)
class Grade:
    """A reply's canonical answer (None if it gave none), and whether that is the gold answer."""

    answer: str | None
    correct: bool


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
    Grade(answer='3/8', correct=True)
    """
    answer = extract(text, truncated=truncated)
    return Grade(answer, answer is not None and answer == canonical(gold))
