"""One spelling for each value: strip the decoration, then rewrite lists, tuples, equations and expressions."""

import re
import unicodedata
from functools import lru_cache

from llm_eval.grading.algebra import NotAlgebraError, evaluate, monic, spell

MAX_LENGTH = 400
MAX_NESTING = 20

_GLYPHS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{MULTIPLICATION SIGN}": "*", "·": "*", "÷": "/", "~": " "}
    | {"π": r"\pi ", "√": r"\sqrt ", "∞": r"\infty ", "±": r"\pm ", "\N{UNION}": r"\cup ", "\N{FRACTION SLASH}": "/"}
    | {"≤": "<=", "≥": ">=", "≈": "="}
    | dict.fromkeys("°€£¥₹`")
)
# Unicode normalisation turns these into plain digits, which must not join the digits before them.
_RAISED = re.compile("[⁰¹²³⁴-⁹⁻]+")
_VULGAR = re.compile("(?=[¼-¾⅐-⅞])")
_TEXT = r"\\(?:text(?:bf|it|rm|normal)?|mbox|math(?:rm|bf)|boxed) ?\{([^{}]*)\}"
_MEANINGFUL = (
    r"(?!(?:pi|sqrt|[apAP]\.?[mM]|squared|cubed|factorial|thirds?|hundred|thousand|[mb]illion|sin|cos|tan|log)\b)"
)
_UNIT = rf"{_MEANINGFUL}(?:[a-zA-Z]{{3,}}|[ckm]m|[km]g|m[lLi]|ft|in|lb|oz|hr|sq|[mg])\b"
_NUMERALS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SQUARED = r"(?:\^\{?\d\}?)?"
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9}
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        # Digit groups, spacing and delimiters.
        (r"(?<=\d)(?:\{,\}|,\\! ?|\\,)(?=\d{3}(?!\d))", ""),
        (r"\\\\", ";"),
        (r"\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-zA-Z])|\\!|\\?[$%]|\\[][()]|\^ ?\{?\\circ\}?|\\degree", ""),
        (r"\\(?:[,;: ]|q?quad)|\s+", " "),
        # One name for each operator, and braces for \frac12.
        (r"(?<=[\w)])\*\*(?=[\d(])", "^"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\(?:cdot|times)(?![a-zA-Z])", "*"),
        (r"\\div(?![a-zA-Z])", "/"),
        (r"(?<=\d) x (?=\d)", "*"),
        (r"\\approx", "="),
        (r"\\([lg])eq?(?![a-zA-Z])", r"\\\1e "),
        (r"\\le ", "<="),
        (r"\\ge ", ">="),
        (r"\\frac ?(\d)", r"\\frac{\1}"),
        (r"(\\frac\{[^{}]*\}) ?(\d)", r"\1{\2}"),
        (r"_\{(\w+)\}", r"_\1"),
        # Ordinals, units, text wrappers and punctuation.
        (r"\^\{? ?(?:st|nd|rd|th)\b ?\}?", ""),
        (
            rf"(?<=[\d}}i]) *\\(?:text|mbox|mathrm) ?\{{ *{_MEANINGFUL}[a-df-hj-zA-Z/][a-zA-Z ./]*\}}{_SQUARED}$",
            "",
        ),
        (_TEXT, r" \1 "),
        (r"^[ *#\"=]+|[ *#\".,;:]+$", ""),
        (rf"(?:(?<=[\d}}])|(?<=\\pi)) +{_UNIT}(?:[ ./-]+{_MEANINGFUL}[a-zA-Z]+\b)*{_SQUARED}$", ""),
        (r"(?<=\d)(?:[ckm]m|kg|ml|ft|lbs?|oz|mph|st|nd|rd|th)$", ""),
        # Lists, needless brackets, mixed numbers and "x \in".
        (r"(?<=[\d}),]) +(?:and|or) +", ", "),
        (r", *,", ","),
        (r"^[\[<]([-\d./]+)[\]>]$", r"\1"),
        (r"(?<![\w.^}/])(\d+) *(?:\\frac\{(\d+)\} ?\{(\d+)\}| (\d+)/(\d+))", r"(\1+\2\4/\3\5)"),
        (r"^[a-zA-Z] ?\\in(?![a-zA-Z])", ""),
    ]
]
_GROUPED = re.compile(r"(?:[a-zA-Z] ?= ?)?[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+)(?:\.\d+)?")
_SCALED = re.compile(rf"([-\d.]+) +({'|'.join(_SCALES)})(?: [a-zA-Z]+)*")
# Words, times of day, and sums of plain numbers: those only restate a question such as "What is 3 + 9?".
_LITERAL = re.compile(r"[a-zA-Z ,]*|[\d:]+ ?[apAP]\.?[mM]|-?[\d.]+(?: ?[-+*] ?[\d.]+)+")
_MATRIX = re.compile(r"\\begin\{[pb]?matrix\}(.*?);? ?\\end\{[pb]?matrix\}")
_NAMED = re.compile(r"([a-zA-Z](?:_\w+|\([a-z]\))?|\\[a-z]+) ?=([^=]+)")


def canonical(answer: str) -> str | None:
    r"""The one spelling of an answer's value, or None for a blank answer.

    Two answers are the same exactly if their canonical forms are equal. A canonical form is its own canonical form.
    Arithmetic is exact: 0.333 is not 1/3. What is not understood as mathematics is compared as lower-case text.

    Examples
    --------
    >>> canonical("$1,250.00"), canonical(r"\dfrac{6}{16}"), canonical("0.375 metres")
    ('1250', '3/8', '3/8')
    """
    if len(answer) > MAX_LENGTH:
        answer = " ".join(answer.split())
    return answer if len(answer) > MAX_LENGTH else _settle(answer) or None


def is_mathematics(answer: str) -> bool:
    """Whether a canonical form is free of words."""
    return not re.search(r"(?<![\\a-zA-Z])(?![ap]\.?m)[a-zA-Z]{2}", answer)


@lru_cache(maxsize=1 << 14)
def _settle(answer: str) -> str:
    """Rewrite until nothing changes, which makes the result idempotent whatever one pass leaves behind."""
    seen: list[str] = []
    while answer not in seen and len(answer) <= MAX_LENGTH:
        if re.fullmatch("0|-?[1-9][0-9]*", answer):
            return answer
        seen.append(answer)
        plain = _undecorate(answer)
        answer = " ".join((plain if plain != answer else _rewrite(plain)).split())
    return min(seen[seen.index(answer) :]) if answer in seen else answer


def _undecorate(text: str) -> str:
    text = _VULGAR.sub(" ", _RAISED.sub(r"^{\g<0>}", text))
    text = unicodedata.normalize("NFKC", text).translate(_GLYPHS)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    if text in _NUMERALS:
        return str(_NUMERALS.index(text))
    if _GROUPED.fullmatch(text):
        return re.sub("[, ]", "", text)
    if scaled := _SCALED.fullmatch(text):
        return f"{scaled[1]}e{_SCALES[scaled[2]]}"
    return _MATRIX.sub(_rows, text)


def _rows(matrix: re.Match[str]) -> str:
    rows = [f"({row.replace('&', ', ')})" for row in matrix[1].split(";")]
    return f"({', '.join(rows)})"


def _rewrite(text: str, depth: int = 0) -> str:
    text = text.strip()
    if depth > MAX_NESTING or _LITERAL.fullmatch(text):
        return _as_text(text)
    if len(items := _split(text, ",")) > 1:
        if len({named[1] for item in items if (named := _NAMED.fullmatch(item))}) > 1:
            return ", ".join(sorted(_as_text(item) for item in items))
        return ", ".join(sorted(_rewrite(item, depth + 1) for item in items))
    if len(items := _split(text, r"\cup")) > 1:
        return r" \cup ".join(sorted(_rewrite(item, depth + 1) for item in items))
    if text.startswith(r"\{") and text.endswith(r"\}") and _split(text[2:-2], ","):
        return _rewrite(text[2:-2], depth + 1)
    if text[0] in "([" and text[-1] in ")]" and len(items := _split(text[1:-1], ",")) > 1:
        return text[0] + ", ".join(_rewrite(item, depth + 1) for item in items) + text[-1]
    if text.count(r"\pm") == 1 and _split(text, ",") == [text]:
        return ", ".join(text.replace(r"\pm", sign) for sign in "+-")
    if named := _NAMED.fullmatch(text):
        return _rewrite(named[2], depth + 1)
    try:
        return _equation(text) if "=" in text else spell(evaluate(text))
    except (ValueError, RecursionError):
        return _as_text(text)


def _equation(text: str) -> str:
    *_, left, right = text.split("=")
    if not re.search(r"(?<![\\a-zA-Z])[a-zA-Z]|[<>!]", left + right):
        return right  # a calculation, such as 20 - 8 = 12
    if text.count("=") > 1:
        raise NotAlgebraError
    return spell(monic(evaluate(f"{left}-({right})"))[1]) + "=0"


def _as_text(text: str) -> str:
    text = re.sub(r"(?<=\d) ?([ap])\.?m\b", r" \1m", text.lower())
    return re.sub(r"(?<![\w,]) | (?!\w)", "", re.sub(", ?", ", ", text))


def _split(text: str, separator: str) -> list[str]:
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
