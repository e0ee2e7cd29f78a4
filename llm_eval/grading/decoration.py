"""Strip what does not change an answer's value: markup, spacing, digit groups, currencies and units."""

import re
import unicodedata
from collections.abc import Callable
from fractions import Fraction

from llm_eval.grading.expressions import TRIGONOMETRY
from llm_eval.grading.numerals import COUNT, SCALE, in_digits

_Replacement = str | Callable[[re.Match[str]], str]

_GLYPHS = str.maketrans(
    dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}", "-")
    | dict.fromkeys("\N{MULTIPLICATION SIGN}·⋅", "*")
    | dict.fromkeys("÷\N{FRACTION SLASH}", "/")
    | {"π": r"\pi ", "√": r"\sqrt ", "∛": r"\sqrt[3]", "∞": r"\infty ", "±": r"\pm ", "\N{UNION}": r"\cup "}
    | {"≤": "<=", "≥": ">=", "≠": r"\ne ", "≈": r"\approx ", "∈": r"\in ", "°": r"^\circ ", "θ": r"\theta "}
    | {"⟨": "(", "⟩": ")", "∅": r"\emptyset ", "~": " "}
    | dict.fromkeys("€£¥₹¢`“”。✅✓✔\N{ZERO WIDTH SPACE}\N{VARIATION SELECTOR-16}")
)
# Unicode normalisation turns these into plain digits, which must not join the digits before them.
_RAISED = re.compile("[⁰¹²³⁴-⁹⁻]+")
_LOWERED = re.compile("[₀-₉]+")
_VULGAR = re.compile("(?=[¼-¾⅐-⅞])")

_OPERATORS = {"plus": "+", "minus": "-", "times": "*", "multiplied by": "*", "over": "/", "divided by": "/"}
_COMMANDS = {"cdot": "*", "times": "*", "div": "/", "neq": r"\ne ", "vert": "|", "lvert": "|", "rvert": "|"}
_COMMANDS |= {"le": "<=", "leq": "<=", "leqslant": "<=", "ge": ">=", "geq": ">=", "geqslant": ">="}
_WRAPPER = r"text(?:bf|it|rm|tt|sf|normal)?|mbox|math(?:rm|bf|it|sf)|boxed|fbox|operatorname|boldsymbol|underline|emph"
_DEGREES = r"\^ ?(?:\{ ?\\circ ?\}|\\circ)|\\degree|\^\\text\{o\}"
# Words after a number that are part of its value, and so no unit.
_MEANINGFUL = (
    rf"(?!(?:pi|sqrt|[apAP]\.?[mM]|squared|cubed|factorial|half|(?:third|fourth|fifth|tenth)s?|(?i:{SCALE})"
    rf"|{'|'.join(TRIGONOMETRY)}|log|abcd?|xyz|and|or|than|{COUNT})\b)"
)
_UNIT = rf"{_MEANINGFUL}(?:[a-zA-Z]{{3,}}|[ckmnd]m|[km]g|m[lLis]|ft|in|lb|oz|hr|sq|cu|yd|[kM][JWB]|GB|Hz|Pa)\b"
_MORE_UNITS = rf"(?:\^\{{?-?\d\}}?|(?<=[a-z]) (?:squared|cubed)|[ ./*-]+{_MEANINGFUL}[a-zA-Z']+\b)*"
_GROUPS = r"[1-9]\d{0,2}(?:,\d{3})+"
# What stands before the value in a sentence that states one.
_VERB = (
    r"is|are|was|were|be|equals?|has|have|had|made|paid|spent"
    r"|(?:make|earn|pay|cost|spend|save|need|take|get|buy|sell|weigh)(?:s|e?d)?"
)


def _ungrouped(number: re.Match[str]) -> str:
    return re.sub("[, ]", "", number[0])


def _repeating(decimal: re.Match[str]) -> str:
    whole, fixed, period = decimal[1] or "0", decimal[2], decimal[3] or decimal[4]
    return f"({(int(whole + fixed) + Fraction(int(period), 10 ** len(period) - 1)) / 10 ** len(fixed)})"


def _rows(matrix: re.Match[str]) -> str:
    factor = {None: "", "-": "-"}.get(matrix[1], f"({matrix[1]})")
    cell = f"{factor}(%s)" if factor else "%s"
    rows = [f"({', '.join(cell.replace('%s', entry) for entry in row.split('&'))})" for row in matrix[2].split(";")]
    return rows[0] if len(rows) == 1 else f"({', '.join(rows)})"


_MATRIX = (
    r"\\begin\{(?:[pb]?matrix|smallmatrix|array\} ?\{[lcr ]+)\}(.*?);? ?\\end\{(?:[pb]?matrix|smallmatrix|array)\}"
)
_RULES: list[tuple[str, _Replacement]] = [
    # Digit groups, spacing and delimiters.
    (r"(?<=\d)(?:\{,\}|,\\! ?|\\[, ]|')(?=\d{3}(?!\d))", ""),
    (r"\\\\(?=[a-zA-Z]{2}|%)(?!.*\\end)", r"\\"),  # escaped twice, as in JSON
    (r"\\\\(?:\[[\d.]+(?:mm|pt|ex|em)\])?", ";"),
    (r"\$([\d.]+)[kK]\b", r"\1 thousand"),
    (r"\$([\d.]+)M\b", r"\1 million"),
    (r"\\(?:left|right|displaystyle|textstyle|[bB]igg?[lr]?|rm|bf)(?![a-zA-Z])|\\!|\\?[$%]|\\[][()]", ""),
    (r"(?:\\[,;: ]|\\q?quad|\\[hv]?phantom\{[^{}]*\}|\s)+", " "),
    (r"(?<=[\d}])[ .]+$", ""),
    (rf"({'|'.join(TRIGONOMETRY)})([ ({{]*)([\d.]+) ?(?:{_DEGREES})", r"\1\2(\3\\pi/180)"),
    (rf"(?:{_DEGREES})(?: *(?:[CF]\b|\\(?:text|mathrm)\{{ ?[CF]\}}))?", ""),
    # One name for each operator and constant.
    (r"(?<=[\w)])\*\*(?=[\d(])", "^"),
    (r"\\(?:[dtcs]|nice)(frac|binom)", r"\\\1"),
    (r"\{:\}", ":"),
    (r"^([^{}]+)\\over(?![a-z])([^{}]+)$", r"(\1)/(\2)"),
    (rf"(?<=\d) ({'|'.join(_OPERATORS)}) (?=\d)", lambda word: _OPERATORS[word[1]]),
    (r"(?:the )?square root of ", r"\\sqrt "),
    (r"^(\d+) (?:squared|(cubed))$", lambda power: f"{power[1]}^{3 if power[2] else 2}"),
    (r"^(\d+)-(\d/\d\d?)(?= (?:in|ft|feet|cup))", r"\1 \2"),
    (r"\{([^{}]+)\\over(?![a-z])([^{}]+)\}", r"\\frac{\1}{\2}"),
    (r"(?<=\d) x (?=\d)|(?<=\d)x(?=10\^)", "*"),
    (rf"\\({'|'.join(_COMMANDS)})(?![a-zA-Z])", lambda command: _COMMANDS[command[1]]),
    (r"</?(?:b|strong|em)>", ""),
    (r"\\langle(.*)\\rangle|^<([^<>]*,[^<>]*)>$", r"(\1\2)"),
    (r"\\varnothing|^\\\{ ?\\\}$", r"\\emptyset"),
    (r"\\mathbb ?\{?R\}?|(?i:^all real numbers$)", r"(-\\infty,\\infty)"),
    (r"(?i:(?<![\\a-z])inf(?:inity)?\b)", r"\\infty"),
    (r"(?<=[])]) ?U ?(?=[\[(])", r"\\cup"),
    # Arguments without braces, indices, and repeating decimals.
    (r"\\frac ?(\d)", r"\\frac{\1}"),
    (r"(\\frac\{[^{}]*\}) ?(\d)", r"\1{\2}"),
    (r"(?<!log)_\{(\w+)\}", r"_\1"),
    (r"log_(10|\w)", r"log_{\1}"),
    (r"(\d*)\.(\d*)\\(?:overline|bar) ?(?:\{(\d+)\}|(\d))", _repeating),
    # Ordinals, and units in LaTeX.
    (r"\^\{? ?(?:st|nd|rd|th)\b ?\}?|\\(?:text)?color\{[a-z]+\}|(?<=\d) ?\\Omega$", ""),
    (
        rf"(?<=[\d}}i)]) *\\(?:text|mbox|mathrm) ?\{{ *{_MEANINGFUL}(?![ei] *\}})"
        r"[a-zA-Z/][a-zA-Z ./]*(?:\^\{\d\})?\}"
        r"(?:\^\{?-?\d\}?|[ /*]*\\(?:text|mathrm)\{[a-zA-Z /]+\})*$",
        "",
    ),
    (r"(?<=\d) *(?:\\text\{ ?\([a-z ]{2,}\)\}|\\frac(?:\{\\(?:text|mathrm)\{[a-zA-Z ]+\}(?:\^\d)?\}){2})$", ""),
    # Text wrappers, punctuation and remarks.
    (r"\\overline\{([A-Z]{2})\}", r"\1"),
    (rf"\\(?:{_WRAPPER}) ?\{{([^{{}}]*)\}}", r" \1 "),
    (r"^\\(?:boxed|mathbf|boldsymbol|text|textbf)(?=\{)", ""),
    (r"\*\*|^(?:[ *#\"'=_]|\\approx|\\sim\b|(?i:about|approximately|exactly|roughly) )+|[ *#\"_.,;:]+$", ""),
    (r"^'?([^']+)'$(?<![a-zA-Z]')", r"\1"),
    (r"^(?:USD|US|EUR|Rs\.?) ?(?=\d)|^(?i:(?:the )?(?:final )?answer ?(?:is\b|:))", ""),
    (r"(?<=[\d}]) ?\((?:approx|exact|round|=|\\approx)[^()]*\)$|^\{ *\}$", ""),
    (r"(?<=\d),? (?:correct |rounded )?to \d (?:decimal|significant)[a-z ]*$", ""),
    # Units in plain text. A single letter is a unit only after a bare number.
    (rf"(?:(?<=[\d}})])|(?<=\\pi)) +(?:an? |(?:\d+|[A-Z])-)?{_UNIT}{_MORE_UNITS}$", ""),
    (rf"^(-?[\d.,/]+)(?: +(?:[ck]?m[23]|[mgshLNJWVK])\b|/[a-z]{{2,}}|m(?=/s)){_MORE_UNITS}$", r"\1"),
    (
        rf"(?<=\d)(?:(?:[ckm]m|ft|in)(?:\^\{{?[23]\}}?|/hr?)?|[km]g|m[lL]|lbs?|oz|mph|hr|[kMG][BJW]"
        rf"|{_MEANINGFUL}[a-z]{{3,}}s|st|nd|rd|th)$",
        "",
    ),
    (r"^([\d./]+) [a-z]{2,} (?=(?:by|to) [\d./]+$)", r"\1 "),
    # A comma groups digits where it cannot separate items: alone, in a sum or a fraction, before a 0, or beside ", ".
    (rf"(?:(?<==)|(?<== ))-?{_GROUPS}(?=(?:\.\d+)?$)|(?<![\d.,(\[]){_GROUPS}(?=(?:\.\d+)? ?[-+*=] ?\d)", _ungrouped),
    (
        rf"^(?:[a-zA-Z] ?= ?)?[-+]?(?:{_GROUPS}|[1-9]\d{{0,2}}(?: \d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d+)?$",
        _ungrouped,
    ),
    (
        rf"(?<=[{{/])(?<!\\\{{){_GROUPS}(?=\}}|$)|^-?{_GROUPS}(?= ?[/\\a-z])"
        r"|(?<![\d.])[1-9]\d{0,2}(?:,0\d\d)+(?!\d)",
        _ungrouped,
    ),
    (rf"(?<![\d.,]){_GROUPS}(?=, | and | or )|(?:(?<=\d, )|(?<= and )|(?<= or )){_GROUPS}(?!\d)", _ungrouped),
    # Numbers in words, "The maximum is 7" and "Total: 7".
    (r"^.*[a-zA-Z]{3}.*$", lambda words: in_digits(words[0])),
    (rf"^(?:(?:(?!no |not )[a-zA-Z]+ +)+(?:{_VERB}) |[a-zA-Z ]*[a-z]{{3}}:) *(?=[-\d\\(\[])", ""),
    (r"^(?i:negative|minus) (?=[\d\\])", "-"),
    # A choice without its text, lists, matrices, mixed numbers and "x \in".
    (r"^(?i:option|choice|letter) +(?=\(?[A-Ja-j]\b)", ""),
    (
        r"^(?:\(? ?([A-Ja-j]) ?\)|([A-J])(?: ?[.:]|(?= \(\d+\)$)|(?: -)?(?= \(?[a-zA-Z]{3})(?= [-(]| [A-Z])))"
        r"(?:(?: +|(?<=[A-J]\))(?=\d))(?![-+*/=^] |and |or |\([a-z]\))(?!.*(?:\([A-J]\)| [A-J]\))).*|$)",
        r"\1\2",
    ),
    (r"(?<=\d) and (?=\d+/\d+$)", " "),
    (r"(?:(?<=[]\d}),])|(?<=\\pi)|(?<=\b[a-zA-Z])|(?<=\di)) +(?:and|or) +", ", "),
    (r", *,", ","),
    (r"^[\[<{]([-\d./]+)[\]>}]$", r"\1"),
    (rf"^[\[(] ?({_MATRIX}) ?[\])]$", r"\1"),
    (rf"(?:^(-|-?[\d./]+|-?\\frac\{{\d+\}}\{{[^&;]*?\}}) ?)?{_MATRIX}", _rows),
    (r"(?<=[\d)]); ?(?=[-\d(])(?!.*\\end)", ", "),
    (r"^(\([^()]*,[^()]*\))\^\{? ?(?:T|\\top) ?\}?$", r"\1"),
    (r"(?<![\w.^}/])(\d+) *(?:\\frac\{(\d+)\} ?\{(\d+)\}| (\d+)/(\d+))", r"(\1+\2\4/\3\5)"),
    (r"^(?:[a-zA-Z](?:\(x\))?|\\[a-z]+) ?\\in(?![a-zA-Z])", ""),
]
_REWRITES = [(re.compile(pattern), replacement) for pattern, replacement in _RULES]


def undecorate(text: str) -> str:
    """One pass over the rewrites. One may uncover work for another, so callers repeat it until nothing changes."""
    if not text.isascii():
        text = _VULGAR.sub(" ", _LOWERED.sub(r"_{\g<0>}", _RAISED.sub(r"^{\g<0>}", text)))
        text = unicodedata.normalize("NFKC", text)
    text = text.translate(_GLYPHS)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())
