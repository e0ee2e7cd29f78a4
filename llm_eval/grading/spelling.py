"""One spelling for each value: strip the decoration, then rewrite lists, tuples, relations and expressions."""

import re
from fractions import Fraction
from functools import lru_cache

from llm_eval.grading.algebra import evaluate, solved, spell
from llm_eval.grading.decoration import undecorate

MAX_LENGTH = 400
MAX_NESTING = 20
MAX_PASSES = 40

_PLAIN = re.compile(r"-?[0-9]{1,100}(?:\.[0-9]{1,100}|/[1-9][0-9]{0,100})?")
# Words, times of day, dates, and sums of plain numbers: those only restate a question such as "What is 3 + 9?".
LITERAL = re.compile(r"[a-zA-Z ,]*|N/A|n/a|[\d:]+ ?[apAP]\.?[mM]|\d\d?/\d\d?/\d{4}|-?[\d.]+(?: ?[-+*] ?[\d.]+)+")
_VARIABLE = r"[a-zA-Z](?:_\w+|\([a-z]\))?|\\(?!pi|infty)[a-z]+"
# What may stand before "=" and only name the answer: x, f(2), AB, Area, |z|, \angle B, (a, b).
_NAME = re.compile(
    rf"{_VARIABLE}|[a-zA-Z]'?(?:\^\{{-1\}})?\([^()]*\)|[A-Z]{{2,}}|[a-zA-Z]{{3}}[a-zA-Z ]*(?<!xyz)"
    r"|\|[a-zA-Z_\d]+\||[a-zA-Z]_\{.*\}"
    r"|m? ?\\(?:angle|triangle|max|min|overline|vec|det|lim|sum)(?![a-z]).*|\((?: ?\\?[a-zA-Z]+ ?,)+ ?\\?[a-zA-Z]+ ?\)"
)
_RANGE = re.compile(rf"(?:([^<>=]+)<(=?))? ?(?:{_VARIABLE}) ?(?:<(=?)([^<>=]+))?")
_SET_BUILDER = re.compile(r"\\\{ ?[a-z][^|:]*?(?:\||:|\\mid)(.*)\\\}")


def canonical(answer: str) -> str | None:
    r"""The one spelling of an answer's value, or None for a blank answer.

    Answers with the same canonical form are the same, and a canonical form is its own canonical form. Arithmetic is
    exact: 0.333 is not 1/3. What is not understood as mathematics becomes lower-case text. Identities, such as
    ``\ln 4 = 2\ln 2``, are beyond spelling: `grade` and `grade_all` find those.

    Examples
    --------
    >>> canonical("$1,250.00"), canonical(r"\dfrac{6}{16}"), canonical("0.375 metres")
    ('1250', '3/8', '3/8')
    """
    if len(answer) > MAX_LENGTH:
        answer = " ".join(answer.split())
    return (answer if len(answer) > MAX_LENGTH else _settle(answer)) or None


def is_mathematics(answer: str) -> bool:
    """Whether a canonical form is free of words."""
    return not re.search(r"(?<![\\a-zA-Z])(?![ap]m\b|abs\()[a-zA-Z]{2}", answer)


def split(text: str, separator: str) -> list[str]:
    """The parts between separators outside all brackets; none if a bracket closes before it opens."""
    parts, start, depth = [], 0, 0
    for found in re.finditer(r"[][(){}]|" + re.escape(separator), text):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if depth < 0:
            return []
        if found[0] == separator and depth == 0:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]


def coordinates(text: str) -> list[str]:
    """The items of a tuple or an interval; none for anything else."""
    items = split(text[1:-1], ",") if text.startswith(("(", "[")) and text.endswith((")", "]")) else []
    return items if len(items) > 1 else []


@lru_cache(maxsize=1 << 14)
def _settle(answer: str) -> str:
    """Rewrite until nothing changes, which makes the result idempotent whatever one pass leaves behind."""
    seen: list[str] = []
    while answer not in seen and len(answer) <= MAX_LENGTH:
        if _PLAIN.fullmatch(answer):
            return str(Fraction(answer))
        if len(seen) == MAX_PASSES:
            return seen[0]
        seen.append(answer)
        plain = undecorate(answer)
        answer = plain if plain != answer else " ".join(_rewrite(plain).split())
    return min(seen[seen.index(answer) :]) if answer in seen else answer


def _rewrite(text: str, depth: int = 0) -> str:
    text = text.strip()
    if depth > MAX_NESTING:
        return _as_text(text)
    if len(items := split(text, ",")) > 1:
        return _list(items, depth)
    if LITERAL.fullmatch(text):
        return _as_text(text)
    if len(items := split(text, r"\cup")) > 1:
        return r" \cup ".join(sorted(_rewrite(item, depth + 1) for item in items))
    if text.startswith(r"\{") and text.endswith(r"\}") and split(text[2:-2], ","):
        rule = _SET_BUILDER.fullmatch(text)
        members = _rewrite(rule[1] if rule else text[2:-2], depth + 1)
        return rf"\{{{members}\}}" if depth and len(split(members, ",")) > 1 else members
    if items := coordinates(text):
        opener, closer = (text[0], text[-1]) if len(items) == 2 and text[:2] != "[[" else "()"
        rows = [f"({item[1:-1]})" if text[:2] == "[[" and coordinates(item) else item for item in items]
        return opener + ", ".join(_item(item, depth) for item in rows) + closer
    if text.count(r"\pm") == 1 and split(text, ",") == [text]:
        return ", ".join(text.replace(r"\pm", sign) for sign in "+-")
    if len(sides := split(text, r"\approx")) > 1:
        # "\sqrt2 \approx 1.41" only illustrates its left side, while "20/3 \approx 7" rounds it.
        exact = "." in sides[-1] and not _NAME.fullmatch(sides[0])
        return _rewrite(sides[0 if exact else -1], depth + 1)
    if any(len(split(text, sign)) > 1 for sign in ("<", ">", r"\ne")):
        return _inequality(text)
    try:
        return _equation(sides, depth) if len(sides := split(text, "=")) > 1 else spell(evaluate(text))
    except ValueError:
        return _as_text(text)


def _item(text: str, depth: int) -> str:
    """Rewrite a part, which may have a unit of its own."""
    return _rewrite(undecorate(text) if re.search("[a-zA-Z]{2}", text) and "," not in text else text, depth + 1)


def _list(items: list[str], depth: int) -> str:
    if all(re.fullmatch("[a-zA-Z ]*", item) for item in items) and max(map(len, items)) > 1:
        return _as_text(", ".join(items))  # words, whose order may be the answer
    named = [sides for item in items if len(sides := split(item, "=")) == 2 and re.fullmatch(_VARIABLE, sides[0])]
    if len(names := {name.partition("_")[0] for name, _ in named}) > 1:
        if len(names) < len(items):
            return ", ".join(sorted(map(_as_text, items)))
        named.sort(key=lambda sides: (sides[0].startswith("\\"), sides[0]))  # r comes before \theta
        return f"({', '.join(_item(value, depth) for _, value in named)})"
    forms = sorted(_item(item, depth) for item in items)
    rays = all(len(coordinates(form)) == 2 for form in forms) and any(r"\infty" in form for form in forms)
    return (r" \cup " if rays else ", ").join(forms)


def _equation(sides: list[str], depth: int) -> str:
    left, right = sides[-2:]
    calculation = not re.search(r"(?<![\\a-zA-Z])[a-zA-Z]", left + right) and not re.search(
        r"\\[a-z]*(?:ta|pha|mbda)(?![a-z])", left
    )
    recurs = len(left) == 1 and re.search(rf"(?<![\\a-zA-Z]){re.escape(left)}(?![a-zA-Z_])", right)
    letters, others = (set(re.findall(r"[a-zA-Z]", re.sub(r"\\[a-z]+", "", side))) for side in (left, right))
    quantity = len(letters) > 1 and not letters & (others | set("xyz")) and right != "0"
    if re.search(r"\bnot? ", left):
        return _as_text("=".join(sides))
    if calculation or quantity or (_NAME.fullmatch(sides[0]) and not recurs):
        return _item(right, depth)  # "20 - 8 = 12", "m + n = 12" or "x = 12"
    if len(sides) > 2:
        return _item(right, depth) if _PLAIN.fullmatch(right) and right != "0" else _as_text("=".join(sides))
    return (
        _item(left, depth)
        if _NAME.fullmatch(right) and _PLAIN.fullmatch(left)
        else solved(evaluate(f"{left}-({right})"))
    )


def _inequality(text: str) -> str:
    """Bounds on one variable become an interval. Other inequalities are turned to read from small to large."""
    if excluded := re.fullmatch(rf"(?:{_VARIABLE}) ?\\ne\b([^<>=]+)", text):
        return rf"(-\infty, {excluded[1]}) \cup ({excluded[1]}, \infty)"
    if "<" not in text:
        text = "".join(reversed(re.split("(>=?)", text))).replace(">", "<").strip()
    if bounds := _RANGE.fullmatch(text):
        low, high = bounds[1] or r"-\infty", bounds[4] or r"\infty"
        if not re.search(r"(?<![\\a-zA-Z])[a-zA-Z]", low + " " + high):
            return f"{'[' if bounds[2] else '('}{low}, {high}{']' if bounds[3] else ')'}"
    return _as_text(text)


def _as_text(text: str) -> str:
    text = re.sub(r"(?<=\d)(?::00)? ?([ap])\.?m\b", r" \1m", text.lower())
    text = re.sub(r"^(\d\d?)/(\d\d?)(?=/\d{4}$)", lambda date: f"{date[1]:0>2}/{date[2]:0>2}", text)
    text = re.sub(r"^0(?=\d(?::\d\d| [ap]m))", "", text)
    return re.sub(r"(?<![\w,]) | (?!\w)", "", re.sub(", ?", ", ", text))
