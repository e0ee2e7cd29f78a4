"""Numbers and formulas where a sentence mentions them. Every text here has a bounded length."""

import re
from collections import deque
from collections.abc import Iterator

from llm_eval.grading.numerals import COUNT, PART, SCALE
from llm_eval.grading.spelling import canonical, is_mathematics

# How many marks of one kind are tried, so that a reply that repeats an empty mark for ever stays cheap.
MAX_MARKS = 8

_ROOT = r"(?: (?:√|\\?sqrt) (?:\d++|\(\d++\)|\{\d++\}) | π | (?:\\|(?<=[\d ]))pi\b )"
_GROUP_MARK = r"(?: , | \{,\} | ,\\! | \\, | [\u00a0\u2009\u202f] | [ ](?=0|\d{3}[ ]\d{3}) | (?<=\d[ ]\d{3})[ ] )"
_POWER = r"(?:[ ]?(?:[x*\u00d7]|\\times)[ ]?10)? (?: \^-?\d++ | \^\{-?\d++\} | [⁰¹²³⁴-⁹⁻]++ )"
NUMBER = re.compile(
    rf"""
    (?=[-\u2212\u2013\d.\\$√πnsN¼-¾⅐-⅞])                                         # most places fail here, quickly
    (?: (?<![\w)}}%-]) (?<![\d)][ ]) [-\u2212\u2013] (?:\\?[$€£])?                # a sign, but not that of 20-8
      | (?<==[ ])-[ ] | [nN]egative[ ] | \$(?=[\d.]++[kKM]\b) )?
    (?<![\d^_A-WYZm]) (?<![\^_]\{{) (?<!\^-) (?<!\^\{{-) (?<![a-zA-Z]{{2}})       # no exponent, index or CO2
    (?: \d*+ \\[dt]?frac\{{\d++\}}\{{\d++\}} {_ROOT}?
      | \d\d?/\d\d?/\d{{4}}                                                       # a date
      | (?:\d++[ ](?:and[ ])?)? \d++/\d++(?![.,]\d) | (?:\d++[ ]?)? [¼-¾⅐-⅞]      # fractions
      | \d\d?(?::\d\d)?[ ]? (?: [apAP]\.?[mM]\b | \\text\{{[ ]?[apAP]\.?[mM]\.?\}} ) | \d++(?::\d++)++  # times
      | (?:\d++[ *]?)? {_ROOT} (?:/\d++)?
      | (?: \d{{1,3}} (?: (?:,\d\d(?=,\d))*+ {_GROUP_MARK} \d{{3}}(?!\d) )++ | \d++ | (?<![\w.])(?=\.\d) )
        (?:\.\d++)? (?: [eE][-+]?\d++ | {_POWER} | (?<=\d)[kKM]\b )?
        (?:[ ]and[ ]a[ ]half)? (?:[ ](?i:{SCALE})\b)*+
    )""",
    re.VERBOSE,
)
NUMBER_IN_WORDS = re.compile(
    rf"\b(?:negative |minus )?(?:{COUNT})(?:[ -](?:and )?(?:a )?(?:{COUNT}|{SCALE}|{PART}))*\b", re.IGNORECASE
)
FORMULA = re.compile(
    r"""
      \$\$ ([^$]{1,400}+) \$\$
    | (?<!\\)\$(?![ ]) ((?:\\\$|[^$\n]){1,400}+) (?<![ ])\$(?!\d)    # but not "$5 and $6"
    | \\[(\[] ((?:\\\\|[^\\]|\\[^][()]){1,400}+) \\[)\]]""",
    re.VERBOSE,
)
# Mathematics without delimiters: terms that are joined by operators, as in (1 + √5)/2 or x > 5.
_TERM = r"(?:[\d.()√π±^*/+-]|sqrt|(?<![a-zA-Z])[a-z](?![a-zA-Z]))++"
_RUN = re.compile(rf"(?<![^ =]){_TERM}(?:(?: [-+*/±] | ?(?:[<>]=?|[≤≥]) ?){_TERM})*+")
_MORE_THAN_A_SUM = re.compile(r"[√π±]|/ ?[\d(]|sqrt|\b[a-z] ?[-+<>≤≥^]|\d[a-z] ?[-+^]")
_REACH = 60


def value_around(number: re.Match[str]) -> str | None:
    """The value of a number that a pattern has found, or of the formula that it is part of."""
    for formula in from_the_end(FORMULA, number.string):
        if formula.start() <= number.start() < formula.end():
            return _result(formula) or canonical(number[0])
    return _plain_formula(number) or canonical(re.sub(r"^([\d.]+)[KM]$", r"\1", number[0]))


def inside(formula: re.Match[str]) -> str:
    """What a match of `FORMULA` holds."""
    return formula[1] or formula[2] or formula[3]


def from_the_end(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The last few matches, the latest first."""
    return reversed(deque(pattern.finditer(text), maxlen=MAX_MARKS))


def _result(formula: re.Match[str]) -> str | None:
    whole = canonical(inside(formula)) or ""
    # "The circle is $x^2 + y^2 = 13$" offers the equation, and "So $x + y = 13$" its right side.
    if whole.endswith("=0") and formula.string[: formula.start()].rstrip(": \n").endswith(" is"):
        return whole
    if "=" in whole or not is_mathematics(whole):
        whole = canonical(re.sub(r"\\end\{align\w*\*?\}", "", inside(formula)).rpartition("=")[2]) or ""
    return whole if is_mathematics(whole) else None


def _plain_formula(number: re.Match[str]) -> str | None:
    start = max(number.start() - _REACH, number.string.rfind("\n", 0, number.start()) + 1)
    for run in _RUN.finditer(number.string[start : number.end() + _REACH]):
        around = run.start() <= number.start() - start < run.end() and run[0].rstrip(".") not in number[0]
        if around and _MORE_THAN_A_SUM.search(run[0]) and run[0].count("(") == run[0].count(")"):
            whole = canonical(run[0])
            return whole if whole and is_mathematics(whole) and not re.search("[<>]", whole) else None
    return None
