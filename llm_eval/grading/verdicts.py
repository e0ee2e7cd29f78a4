"""Judge canonical answers against a gold answer, and give equal answers one name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Literal

from llm_eval.grading.equality import compare, has_other_spellings, outline, real_number
from llm_eval.grading.readings import as_answer, readings
from llm_eval.grading.spelling import MAX_LENGTH, canonical

Outcome = Literal["right", "wrong", "no answer", "timed out", "failed", "bad gold"]

# Answers that agree to 30 digits and yet differ are contrived, so few need comparing with each other.
MAX_RIVALS = 4


@dataclass(frozen=True)
class Grade:
    """The verdict on one reply.

    Attributes
    ----------
    answer : str or None
        The canonical answer, or None if the reply gave none. One that equals the gold answer is spelled like it.
    correct : bool
        Whether the outcome is "right".
    outcome : str
        "right", "wrong", "no answer", "timed out" (the comparison reached its limit of time), "failed" (it ended in an
        error, or ran out of memory) or "bad gold" (no reply could be judged against this gold answer).
    """

    answer: str | None
    correct: bool
    outcome: Outcome


@dataclass(frozen=True)
class _Gold:
    form: str
    bounds: tuple[Fraction, Fraction] | None = None
    other_reading: str | None = None

    @cached_property
    def spellings(self) -> set[str | None]:
        """What its problem has already named, a base or a unit, may be left out or added.

        Only these suffixes are still there in a canonical form: 52_8, 4:30 pm, and the 5m that could be algebra.
        """
        if numeral := re.fullmatch(r"(-?\d[\d.:]*)(?:_\d+| [ap]m)", self.form):
            return {canonical(numeral[1])}
        if re.fullmatch(r"-?[\d/:]+", self.form):
            return {self.form + suffix for suffix in (" am", " pm", "*m", "*g", "*h", "*s", "*L", "*V")}
        return set()


def is_usable(gold: str) -> bool:
    """Whether replies can be judged against this gold answer."""
    return _read(gold) is not None


def judge(answer: str | None, gold: str) -> Grade:
    """The verdict on one answer, as `extract` or `as_answer` gives it."""
    wanted = _read(gold)
    if answer and (both := readings(answer)):
        answer = both.wanted_by(wanted.form) if wanted else both.usual
    if wanted is None or answer is None:
        return Grade(answer, False, "no answer" if wanted else "bad gold")
    outcome = "right" if answer in wanted.spellings or answer == wanted.other_reading else compare(answer, wanted.form)
    if outcome == "right":
        return Grade(wanted.form, True, outcome)
    if wanted.bounds and (value := real_number(answer)) is not None:
        outcome = "right" if wanted.bounds[0] <= value <= wanted.bounds[1] else "wrong"
    return Grade(answer, outcome == "right", outcome)


def judge_together(answers: Iterable[str | None], gold: str) -> dict[str | None, Grade]:
    """The verdict on each distinct answer. Equal answers share that of the shortest, so order plays no part."""
    grades = {answer: judge(answer, gold) for answer in set(answers)}
    named = {grade.answer: grade for grade in grades.values() if grade.answer}
    if len(named) == 1 or not any(map(has_other_spellings, named)):
        return grades
    leaders: defaultdict[str, list[str]] = defaultdict(list)
    for form in sorted(named, key=lambda form: (len(form), form)):
        rivals = leaders[outline(form).key]
        alike = (rival for rival in rivals[:MAX_RIVALS] if named[rival].outcome == named[form].outcome)
        if leader := next((rival for rival in alike if compare(rival, form) == "right"), None):
            named[form] = named[leader]
        else:
            rivals.append(form)
    return {answer: named[grade.answer] if grade.answer else grade for answer, grade in grades.items()}


@lru_cache(maxsize=1 << 14)
def _read(gold: str) -> _Gold | None:
    gold = " ".join(gold.split())
    braces = re.sub(r"\\.", "", gold)
    if len(gold) > MAX_LENGTH or re.search(r"\S ?####", gold) or braces.count("{") != braces.count("}"):
        return None  # a whole solution, or an answer that was cut off
    if both := readings(gold):
        return _Gold(both.usual, other_reading=both.other)
    value, within, tolerance = gold.partition(" within ")
    centre = real_number(canonical(value)) if within else None
    if centre is None and not re.match(r"[-+.\d]", tolerance):
        return _Gold(form) if (form := as_answer(gold)) else None
    radius = real_number(canonical(tolerance))
    if centre is None or radius is None or radius < 0:
        return None
    if tolerance.endswith(("%", "percent")):
        radius *= abs(centre) / 100
    return _Gold(canonical(value) or "", (centre - radius, centre + radius))
