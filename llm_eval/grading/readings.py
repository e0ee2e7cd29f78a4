"""Answers in two parts. "5 or 6" is a hedge. "(B) 12", "3 out of 8" and "2 hours (120 minutes)" have two readings.

Only the question says which reading it wants, so those stay as written until they are judged. The gold answer then
stands in for the question, for right and wrong answers alike.
"""

import re
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from llm_eval.grading.equality import real_number
from llm_eval.grading.mentions import NUMBER
from llm_eval.grading.spelling import MAX_LENGTH, canonical

_SIZES = [
    {"second": 1, "sec": 1, "minute": 60, "min": 60, "hour": 3600, "hr": 3600, "day": 86400, "week": 604800},
    {"month": 1, "year": 12},
    {"inch": 1, "inche": 1, "foot": 12, "feet": 12, "ft": 12, "yard": 36, "mile": 63360},
    {"mm": 1, "cm": 10, "centimeter": 10, "m": 1000, "meter": 1000, "km": 10**6, "kilometer": 10**6},
    {"g": 1, "gram": 1, "kg": 1000, "kilogram": 1000},
    {"oz": 1, "ounce": 1, "lb": 16, "pound": 16},
    {"ml": 1, "milliliter": 1, "liter": 1000},
    {"%": 1, "percent": 1, "cent": 1, "": 100, "dollar": 100},
]
_DOUBT = r"or|maybe|perhaps|possibly|(?:but|though) it (?:could|might|may)(?: also)? be"
_MARKUP = r"(?:[ *$}]|\\[ ,;()$]|\\(?:text|math|boxed)[a-z]*\{)*+"
_WORD = rf"(?!(?:{_DOUBT}|out|in|which)\b)[a-zA-Z]++"
_UNIT = re.compile(rf"{_MARKUP}(?:[\\/]?(?P<unit>%|{_WORD})(?P<more>(?: {_WORD}){{0,3}}+))?{_MARKUP}")
_LINK = re.compile(
    rf"{_UNIT.pattern}(?:\(?(?P<share>out of(?: the| every)?|in)"
    rf"|(?P<pause>[,(])?{_MARKUP}(?P<doubt>(?:(?:{_DOUBT})(?: even)?,? ?)++)"
    rf"|[(=]|[,(]? ?(?:which is|that is|i\.e\.),?) ?(?:about|approximately|roughly|equivalently,?)?{_MARKUP}"
)
_ALGEBRA = re.compile(r"(?![mg]\b)[a-zA-Z]\b|[!^]\S| ?[-+] ?[\w\\]|\\(?![ ,;()%]|text|math)")
_OPENING = re.compile(rf"(?:either|about|approximately)?{_MARKUP}")
_CLOSING = re.compile(rf"{_UNIT.pattern}[)}}*$. ]*")
_CLAUSE_END = re.compile(r"(?:[.,;)\n]|\\\]|or\b|$)")
_LABEL = re.compile(rf"({_MARKUP})(?i:option |choice )?(?:\(?{_MARKUP}[A-Ja-j]}}? ?\)|[A-J](?:[.:]| -|\b))")
_LABEL_AFTER = re.compile(r"(.*[\d}])(?: |\\ |\\text[a-z]*\{)++\((?i:option |choice )?([A-E])\)[ }*.]*")


class Readings(NamedTuple):
    """The two canonical forms of an answer."""

    kind: Literal["choice", "share", "units"]
    usual: str
    other: str

    def wanted_by(self, gold: str) -> str:
        """The letter if the gold answer is a letter, the fraction if it is one, and the unit that is of its size."""
        if self.kind == "choice":
            return self.usual if re.fullmatch("[a-j](?:, [a-j])*", gold) else self.other
        if not (size := real_number(gold)):
            return self.other if self.kind == "share" else self.usual
        if self.kind == "share":
            return self.usual if 0 < size < 1 else self.other
        return min(self.usual, self.other, key=lambda form: abs(Fraction(form) / size) + abs(size / Fraction(form)))


def as_answer(text: str) -> str | None:
    """The canonical form of a bare answer, or the text itself if it has two readings."""
    if readings(text):
        return text
    return (_pair(*numbers) if (numbers := _two_numbers(text)) else None) or canonical(text)


@lru_cache(maxsize=1 << 14)
def readings(text: str) -> Readings | None:
    """Both readings of a bare answer, if it has two."""
    if numbers := _two_numbers(text):
        return _share(*numbers) or _conversion(*numbers)
    if len(text) > MAX_LENGTH:
        return None
    if label := _LABEL.match(text):
        rest = re.sub(r"^[ $]*\\[a-z]+\{[ ~]*\}:?", "", label[1] + text[label.end() :])  # what held only the label
        letter, value = canonical(text) or "", canonical(rest)
    elif label := _LABEL_AFTER.fullmatch(text):
        letter, value = label[2].lower(), canonical(label[1])
    else:
        return None
    return Readings("choice", letter, value) if value and re.fullmatch("[a-j]", letter) else None


def opening_run(text: str) -> str | None:
    """The answer that the number which opens a text makes with those after it, if any."""
    numbers = list(NUMBER.finditer(text))
    if len(numbers) < 2 or not _OPENING.fullmatch(text, 0, numbers[0].start()):
        return None
    return _form(numbers[0]) if _is_another_measure(*numbers[:2]) else joined(numbers[0], numbers)


def hedge_after_mark(text: str) -> str | None:
    """The list that a marked number, which opens the text, makes with a bare rival: "12 or 15".

    A mark is deliberate, so it stands if the rest may only restate it: "12, or 3 per box", "1/6 or 0.17".
    """
    if not _is_hedge(run := opening_run(text)):
        return None
    first, second, *_ = NUMBER.finditer(text)
    link, after = _link(first, second), _unit(second)
    if not link or link["doubt"] not in ("or", "or "):
        return run
    is_rounded = re.search("about|approx|roughly", link[0]) or (re.search("frac|/", first[0]) and "." in second[0])
    is_bare = after["unit"] is None or after.group("unit", "more") == link.group("unit", "more")
    ends = after["unit"] in ("if", "depending") or (is_bare and _CLAUSE_END.match(text, after.end()))
    return run if ends and not is_rounded else None


def joined(number: re.Match[str], numbers: list[re.Match[str]]) -> str | None:
    """The one answer that a number makes with its neighbours, if any. `numbers` are matches of `NUMBER`, in order."""
    start = end = numbers.index(number)
    linked = [bool(_pair(*pair)) or _is_another_measure(*pair) for pair in pairwise(numbers)]
    while start and linked[start - 1]:
        start -= 1
    while end < len(linked) and linked[end]:
        end += 1
    run = numbers[start : end + 1]
    pairs = [_pair(*pair) or "" for pair in pairwise(run)]
    if len(run) == 3:  # "3 out of 8, or 37.5%", in either order
        for pair, other in (pairs[0], run[2]), (pairs[1], run[0]):
            scale = 100 if _unit(other)["unit"] == "%" else 1
            if (both := readings(pair)) and both.usual != "0" and _agree(Fraction(both.usual) * scale, other):
                return f"{both.usual} ({other[0]}%)" if scale > 1 else pair
    if any(map(_is_hedge, pairs)):
        return canonical(", ".join(sorted(set(map(_form, run)))))
    return next(filter(None, pairs), None)


def _is_hedge(answer: str | None) -> bool:
    """Whether what `joined` or `opening_run` gave is a list."""
    return answer is not None and ", " in answer and not readings(answer)


def _pair(first: re.Match[str], second: re.Match[str]) -> str | None:
    """What two numbers make: an answer with two readings, one value said twice, or a hedge, which is a list."""
    text = first.string
    if not (link := _link(first, second)) or any(_ALGEBRA.match(text, number.end()) for number in (first, second)):
        return None
    if _share(first, second):
        return f"{_form(first)} out of {_form(second)}"
    if readings(both := text[first.start() : max(_unit(second).end("unit"), second.end())]) and not link["share"]:
        return both
    if not link["doubt"] or _is_another_measure(first, second):
        return None
    for exact, rounded in (first, second), (second, first):
        if _form(exact) == _form(rounded) or (re.search(r"[^-\d.,]", exact[0]) and _agree(_value(exact), rounded)):
            return _form(exact)
    return canonical(f"{_form(first)}, {_form(second)}")


def _is_another_measure(first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether "or" restates an answer in a way that cannot be checked: "2 boxes or 24 cans", "10, or 25%"."""
    link, after = _link(first, second), _unit(second)
    if not link or link["doubt"] not in ("or", "or ") or _conversion(first, second):
        return False
    if link["unit"] and after["unit"]:
        one, other = (re.sub(r"e?s?\b", "", unit["unit"] + unit["more"]) for unit in (link, after))
        return not (other.startswith(one) or "if" in f"{one} {other}".split() or _sizes(first, second))
    return bool(link["pause"]) and "%" in (link["unit"], after["unit"])


def _share(first: re.Match[str], second: re.Match[str]) -> Readings | None:
    link, part, whole = _link(first, second), _form(first), _form(second)
    if not link or not link["share"] or not (part + whole).isdecimal() or not int(part) <= int(whole) > 0:
        return None
    if link["share"] == "in" and (link["unit"] or _unit(second)["unit"] not in (None, "chance")):
        return None  # "3 in 8 days"
    return Readings("share", str(Fraction(int(part), int(whole))), part)


def _conversion(first: re.Match[str], second: re.Match[str]) -> Readings | None:
    """One quantity in two units. The arithmetic must hold, or else it would be a hedge."""
    forms, sizes = (_form(first), _form(second)), _sizes(first, second)
    if not sizes or not all(re.fullmatch(r"[1-9]\d*(?:/[1-9]\d*)?", form) for form in forms):
        return None
    link, factor = _link(first, second), Fraction(*sizes)
    holds = _agree(Fraction(forms[0]) * factor, second) or _agree(Fraction(forms[1]) / factor, first)
    return Readings("units", *forms) if holds and link and not link["share"] else None


def _sizes(first: re.Match[str], second: re.Match[str]) -> tuple[int, int] | None:
    """The sizes of two different units of one kind."""
    units = [(_unit(number)["unit"] or "").lower().removesuffix("s") for number in (first, second)]
    kind = next((sizes for sizes in _SIZES if sizes.keys() >= {*units}), None)
    return (kind[units[0]], kind[units[1]]) if kind and kind[units[0]] != kind[units[1]] else None


def _agree(exact: Fraction | None, written: re.Match[str]) -> bool:
    """Whether a number is the exact one, but for rounding to its decimal places."""
    value = _value(written)
    if exact is None or value is None:
        return False
    places = len(written[0].partition(".")[2])
    return exact == value or (places > 0 and abs(exact - value) < min(Fraction(1, 10**places), abs(exact) / 50))


def _two_numbers(text: str) -> list[re.Match[str]]:
    """The numbers of a text that opens with one, and closes with a second."""
    numbers = list(NUMBER.finditer(text)) if " " in text and len(text) <= MAX_LENGTH else []
    bare = len(numbers) == 2 and _OPENING.fullmatch(text, 0, numbers[0].start())
    return numbers if bare and _CLOSING.fullmatch(text, numbers[1].end()) else []


def _link(first: re.Match[str], second: re.Match[str]) -> re.Match[str] | None:
    return _LINK.fullmatch(first.string, first.end(), second.start())


def _unit(number: re.Match[str]) -> re.Match[str]:
    unit = _UNIT.match(number.string, number.end())
    assert unit  # every part of the pattern is optional
    return unit


def _form(number: re.Match[str]) -> str:
    return canonical(number[0]) or ""


def _value(number: re.Match[str]) -> Fraction | None:
    return real_number(_form(number))
