"""Judge canonical answers against a gold answer, and give equal answers one name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Literal

from llm_eval.grading.equality import equal, has_other_spellings, outline
from llm_eval.grading.expressions import parse
from llm_eval.grading.spelling import LITERAL, MAX_LENGTH, canonical

Outcome = Literal["right", "wrong", "no answer", "timed out", "bad gold"]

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
        "right", "wrong", "no answer", "timed out" (the comparison reached its limit of time or memory) or "bad gold"
        (no reply could be judged against this gold answer).
    """

    answer: str | None
    correct: bool
    outcome: Outcome


@dataclass(frozen=True)
class _Gold:
    form: str
    bounds: tuple[Fraction, Fraction] | None = None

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
    """The verdict on one canonical answer."""
    wanted = _read(gold)
    if wanted is None or answer is None:
        return Grade(answer, False, "no answer" if wanted else "bad gold")
    same = answer in wanted.spellings or equal(answer, wanted.form)
    if same:
        return Grade(wanted.form, True, "right")
    if wanted.bounds and (value := _number(answer)) is not None:
        same = wanted.bounds[0] <= value <= wanted.bounds[1]
    return Grade(answer, bool(same), "right" if same else "timed out" if same is None else "wrong")


def judge_together(answers: Iterable[str | None], gold: str) -> dict[str | None, Grade]:
    """The verdict on each distinct answer. Equal answers share that of the shortest, so order plays no part."""
    grades = {answer: judge(answer, gold) for answer in set(answers)}
    others = [answer for answer, grade in grades.items() if answer and answer == grade.answer]
    if len(others) > 1 and any(map(has_other_spellings, others)):
        leaders: defaultdict[str, list[str]] = defaultdict(list)
        for answer in sorted(others, key=lambda answer: (not grades[answer].correct, len(answer), answer)):
            rivals = leaders[outline(answer).key]
            same = (rival for rival in rivals[:MAX_RIVALS] if grades[rival].outcome == grades[answer].outcome)
            if leader := next((rival for rival in same if equal(rival, answer)), None):
                grades[answer] = grades[leader]
            else:
                rivals.append(answer)
    return grades


@lru_cache(maxsize=1 << 14)
def _read(gold: str) -> _Gold | None:
    gold = " ".join(gold.split())
    braces = re.sub(r"\\.", "", gold)
    if len(gold) > MAX_LENGTH or re.search(r"\S ?####", gold) or braces.count("{") != braces.count("}"):
        return None  # a whole solution, or an answer that was cut off
    value, within, tolerance = gold.partition(" within ")
    centre = _number(canonical(value)) if within else None
    if centre is None and not re.match(r"[-+.\d]", tolerance):
        return _Gold(form) if (form := canonical(gold)) else None
    radius = _number(canonical(tolerance))
    if centre is None or radius is None or radius < 0:
        return None
    if tolerance.endswith(("%", "percent")):
        radius *= abs(centre) / 100
    return _Gold(canonical(value) or "", (centre - radius, centre + radius))


def _number(form: str | None) -> Fraction | None:
    """The value of a form that is a real number."""
    if form is None or len(form) > MAX_LENGTH or LITERAL.fullmatch(form):
        return None
    try:
        if re.fullmatch(r"-?\d+(?:/[1-9]\d*)?", form):
            return Fraction(form)
        from llm_eval.grading.estimates import real_value

        return real_value(parse(form))
    except ValueError:
        return None
