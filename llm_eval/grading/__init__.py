"""Grading: find the answer in a reply, reduce it to a canonical form, and compare that with the gold answer."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from llm_eval.grading.extraction import extract
from llm_eval.grading.readings import as_answer
from llm_eval.grading.spelling import canonical
from llm_eval.grading.verdicts import Grade, Outcome, is_usable, judge, judge_together

__all__ = ["Grade", "Outcome", "canonical", "grade", "grade_all", "is_usable"]


def grade(text: str, gold: str, *, truncated: bool = False) -> Grade:
    """Grade one reply. For replies that will vote, use `grade_all`.

    Parameters
    ----------
    text : str
        The reply, without the prompt.
    gold : str
        The right answer. It plays no part in finding the reply's answer, so votes cannot lean towards it. It only says
        which half of an answer such as ``(B) 12`` is wanted. ``3.25 within 0.5`` accepts any number that close.
    truncated : bool
        The reply was cut off. Only an explicit, complete answer counts then, never the last number.

    Examples
    --------
    >>> grade("Half of 3/4 is 0.375. The answer is ##0.375##.", r"\\frac{3}{8}")
    Grade(answer='3/8', correct=True, outcome='right')
    """
    return judge(extract(_as_text(text), truncated=truncated), _as_text(gold))


def grade_all(
    texts: Iterable[str | None],
    golds: Iterable[str],
    *,
    truncated: Iterable[bool] | None = None,
    extracted: bool = False,
) -> list[Grade]:
    r"""Grade many replies, and give equal answers to one gold answer one spelling, so that they vote together.

    The verdicts are those of `grade`, and nothing depends on the order of the replies.

    Parameters
    ----------
    texts : iterable of str or None
        The replies. Give all those of a problem in one call.
    golds : iterable of str
        The right answer for each reply.
    truncated : iterable of bool, optional
        Whether each reply was cut off.
    extracted : bool
        The texts are bare answers, not whole replies.

    Examples
    --------
    >>> grades = grade_all([r"\ln 4", r"2\ln 2", "1.0", None], ["1"] * 4, extracted=True)
    >>> [grade.outcome for grade in grades], grades[0].answer == grades[1].answer
    (['wrong', 'wrong', 'right', 'no answer'], True)
    """
    if isinstance(texts, str) or isinstance(golds, str):
        raise TypeError("grade_all takes a list of replies and a list of gold answers. For one reply, use grade.")
    replies, wanted = list(map(_as_text, texts)), list(map(_as_text, golds))
    cuts = [False] * len(replies) if truncated is None else list(truncated)
    if not len(replies) == len(wanted) == len(cuts):
        raise ValueError("Each reply needs one gold answer, and one value of `truncated` if that is given.")
    # A chain that has ended is the same reply at every later budget.
    find = lru_cache(maxsize=1 << 14)(lambda text, cut: as_answer(text) if extracted else extract(text, truncated=cut))
    answers = list(map(find, replies, cuts))
    by_gold: defaultdict[str, set[str | None]] = defaultdict(set)
    for answer, gold in zip(answers, wanted, strict=True):
        by_gold[gold].add(answer)
    grades = {gold: judge_together(distinct, gold) for gold, distinct in by_gold.items()}
    return [grades[gold][answer] for answer, gold in zip(answers, wanted, strict=True)]


def _as_text(value: object) -> str:
    """Tables hold numbers too, and mark a missing cell with None, NaN or pandas' NA."""
    if isinstance(value, str):
        return value
    return "" if str(value) in ("None", "nan", "<NA>") else str(value)
