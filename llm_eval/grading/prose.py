"""Read a value from a sentence. Every text here has a bounded length."""

import re
from collections import deque
from collections.abc import Iterator

from llm_eval.grading.numerals import COUNT, PART, SCALE
from llm_eval.grading.spelling import MAX_LENGTH, canonical, is_mathematics

# How many marks of one kind are tried, so that a reply that repeats an empty mark for ever stays cheap.
MAX_MARKS = 8

_ROOT = r"(?: (?:√|\\?sqrt) (?:\d++|\(\d++\)|\{\d++\}) | π | (?:\\|(?<=[\d ]))pi\b )"
_NUMBER = re.compile(
    rf"""
    (?=[-\N{{MINUS SIGN}}\N{{EN DASH}}\d.\\$√πnsN¼-¾⅐-⅞])
    (?: (?<![\w)}}%-]) (?<![\d)][ ]) [-\N{{MINUS SIGN}}\N{{EN DASH}}] (?:\\?[$€£])?    # a sign, but not that of 20-8
      | [nN]egative[ ] | \$(?=[\d.]++[kKM]\b) )?
    (?<![\d^_]) (?<![\^_]\{{) (?<!\^-) (?<!\^\{{-) (?<![a-zA-Z]{{2}}) (?<![A-WYZm])                # no exponent, index or CO2
    (?: \d*+ \\[dt]?frac\{{\d++\}}\{{\d++\}} {_ROOT}?
      | \d\d?/\d\d?/\d{{4}}
      | (?:\d++[ ](?:and[ ])?)? \d++/\d++(?![.,]\d) | (?:\d++[ ]?)? [¼-¾⅐-⅞]
      | \d\d?(?::\d\d)?[ ]?[apAP]\.?[mM]\b | \d++(?::\d++)++
      | (?:\d++[ *]?)? {_ROOT} (?:/\d++)?
      | (?: \d{{1,3}} (?:(?:,\d\d(?=,\d))*+(?:,|\{{,\}}|,\\!|\\,|[\u00a0\u2009\u202f]|[ ](?=0))\d{{3}}(?!\d))++
          | \d++ | (?<![\w.])(?=\.\d) )
        (?:\.\d++)?
        (?: [eE][-+]?\d++ | (?:[ ]?(?:[x*\N{{MULTIPLICATION SIGN}}]|\\times)[ ]?10)? (?:\^-?\d++|\^\{{-?\d++\}}|[⁰¹²³⁴-⁹⁻]++)
          | (?<=\d)[kKM]\b )?
        (?:[ ]and[ ]a[ ]half)? (?:[ ](?:{SCALE})\b)*+
    )""",
    re.VERBOSE,
)
_IN_WORDS = re.compile(
    rf"\b(?:negative |minus )?(?:{COUNT})(?:[ -](?:and )?(?:a )?(?:{COUNT}|{SCALE}|{PART}))*\b", re.I
)
FORMULA = re.compile(
    r"""
      \$\$ ([^$]{1,400}+) \$\$
    | (?<!\\)\$(?![ ]) ((?:\\\$|[^$\n]){1,400}+) (?<![ ])\$(?!\d)    # but not "$5 and $6"
    | \\[(\[] ((?:\\\\|[^\\]|\\[^][()]){1,400}+) \\[)\]]""",
    re.VERBOSE,
)
_BOLD = re.compile(r"\*\*(?! )([^*\n]{1,80}+)\*\*")
_TUPLE = re.compile(r"(?<![\w)])[(\[]-?(?:[\d./]++|∞)(?:, ?[-+]?(?:[\d./]++|∞))++[)\]](?=\D*$)")
_SOLUTIONS = re.compile(r"\b[a-z] ?= ?-?[\d./]++(?:(?:,| or| and|, or|, and) [a-z] ?= ?-?[\d./]++)++$")
_CHOICE = re.compile(r"(?:[oO]ption|[cC]hoice|choose|pick|select|is) \**(?:\(([A-J])\)|(?<!is )([A-H])\b)\D*$")
# Mathematics without delimiters: terms that are joined by operators, as in (1 + √5)/2 or x > 5.
_TERM = r"(?:[\d.()√π±^*/+-]|sqrt|(?<![a-zA-Z])[a-z](?![a-zA-Z]))++"
_RUN = re.compile(rf"(?<![^ =]){_TERM}(?:(?: [-+*/±] | ?(?:[<>]=?|[≤≥]) ?){_TERM})*+")
_ALTERNATIVES = re.compile(
    r"(?:either )?(?P<first>\S+?)(?P<unit>%| [a-z]+)?,? or (?:maybe |perhaps |possibly )?(?P<second>\S+?)(?P<other>%| [a-z]+)?\.?"
)
_CHECK = re.compile(
    r"\n[ *#(]*+(?:Check|Double-check|Verif(?:y|ication)|To (?:check|verify)|Note)\b(?!(?s:.*?)\b(?:So|so|Therefore|Thus)\b)"
)
# Numbers that are not offered as the answer: those of the prompt and of headings, and those that are denied.
_ASIDE = re.compile(
    rf"""
      [tT]oken[ ](?:limits?|budget)(?:[ ]of|[ ]is|:)?[ ]\d++ | (?:about|around|[uU]sed|[bB]udget(?:[ ]of|[ ]is|:)?)[ ]\d++[ ]tokens
    | \n\d\d?\.[ ]*+$ | [sS]tep[ ]\d++ | [cC]onfidence(?:[ ]score)?:[ *]*+[\d./]++
    | (?:\bnot|\bNOT|n['\u2019]t|cannot|never|neither|\bnor|≠|\\neq?|rather[ ]than|instead[ ]of)
      (?:[ ](?:be|equal|to|just|simply))*+ [ *$\\(]++ (?:boxed\{{)? (?:-?\d[\d.,/]*+|(?:{COUNT})\b|[A-J]\))
      (?:[ ]or[ ]\$?-?\d[\d.,/]*+)?
    | (?:(?:wrong|incorrect|(?:n't|not)[ ]think[ ]the)[ ]answer[ ]is
      | answer[ ]is[ ](?:(?:greater|more|less|larger|smaller)[ ]than|between[ ]\S++[ ]and)) [ ]\S++
    | \((?:rounded|to[ ]\d|correct[ ]to|since|because|after|which|i\.e\.|that[ ]is|note)[^()]*+\)
    | (?:rounded[ ]|correct[ ])?to[ ]\d[ ](?:decimal|significant)
    | (?<=[\w.])[ ]\((?=[^()]*?\d[ ]?[-+*x\u00d7][ ]?\$?\d)[^()=]*+\)(?=\.?$)""",
    re.VERBOSE,
)
_REFUSAL = re.compile(
    r"(?:I (?:cannot|can't|am unable to|do not|don't)|(?:cannot|can't) be|(?:impossible|not possible) to)"
    r" (?:determine|solve|answer|work|know|calculate|compute|help)|not enough information"
)
_BOUND = re.compile(r"(?:\bthan|\bbetween|\bnot|\bof x) \W{0,3}$")
_MEASURE = r"(?:hours?|minutes?|feet|foot|pounds?|years?)"
_COMPOUND = re.compile(rf"(\d+) ({_MEASURE}),? (?:and )?(\d+) (minutes?|seconds?|inch(?:es)?|ounces?|months?)")
_DOLLARS_AND_CENTS = re.compile(r"(\d+) dollars? and (\d\d?) cents?")


def stated_value(clause: str) -> str | None:
    """The value in a clause that announces an answer: all of it, or else its first number, or else a few words."""
    clause = _in_dollars(clause)
    if compound := _COMPOUND.search(clause):
        return canonical(" ".join(compound.groups()))  # 2 hours and 30 minutes is neither 2 nor 30
    if either := _ALTERNATIVES.fullmatch(clause.strip("* ")):
        first, second = canonical(either["first"]), canonical(either["second"])
        restated = (
            first == second
            or (either["other"] and either["unit"] != either["other"])
            or either["unit"] == "%" != either["other"]
        )
        return first if restated else canonical(f"{first}, {second}")
    answer = canonical(clause)
    if answer is None or is_mathematics(answer):
        return answer
    if items := _TUPLE.search(clause):
        return canonical(items[0])
    if number := _NUMBER.search(clause, clause.rfind("=") + 1) or _IN_WORDS.search(clause):
        if _BOUND.search(clause, 0, number.start()):
            return None
        if not _DATE.match(answer):
            return _value_around(number)
    if formula := FORMULA.search(clause):
        return canonical(inside(formula))
    return answer if answer.count(" ") < 4 else None


_DATE = re.compile(r"(?:january|february|march|april|may|june|july|august|september|october|november|december) \d")


def last_value(text: str) -> str | None:
    """The value that a reply ends with: a number in bold on its last line, or else its last number."""
    text = text.rstrip()[-10 * MAX_LENGTH :]
    line = text[text.rfind("\n") + 1 :]
    if plain := re.fullmatch(r"(?:A: )?(-?[\d.]*\d)", line):
        return canonical(plain[1])
    if len(text) <= 40 and (whole := _whole_reply(text.strip())):
        return whole
    if is_refusal(text):
        return None
    if (check := _CHECK.search(text)) and _NUMBER.search(text, 0, check.start()):
        text = text[: check.start()]
    text = _in_dollars(_ASIDE.sub(" ", text)).rstrip()
    line = text[text.rfind("\n") + 1 :][-MAX_LENGTH:]
    for bold in from_the_end(_BOLD, line):
        if not bold[1].endswith(":") and line[bold.end() : bold.end() + 1] != ":" and "=" not in line[bold.end() :]:
            value = stated_value(bold[1])
            if value and is_mathematics(value):
                return value
    if (items := _TUPLE.search(line) or _SOLUTIONS.search(line.rstrip("."))) and not FORMULA.search(line):
        return canonical(items[0])
    if choice := _CHOICE.search(line):
        return canonical(choice[1] or choice[2])
    if (compound := _COMPOUND.search(line)) and not re.search(r"\d", line[compound.end() :]):
        return stated_value(compound[0])
    if number := next(from_the_end(_NUMBER, text), None):
        return _value_around(number)
    words = [found[0] for found in _IN_WORDS.finditer(line) if found[0].lower() != "one"]
    return canonical(words[-1]) if words else None


def _whole_reply(text: str) -> str | None:
    """A reply of one word, or of a short formula alone, is its own answer."""
    answer = canonical(text) if re.search(r"\w", text) and "\n" not in text else None
    if answer is None or _ASIDE.search(text) or "boxed" in text:
        return None
    if not re.search(r"[\s\d]", text) or (is_mathematics(answer) and "=" not in answer and "_" not in text):
        return answer
    return None


def _in_dollars(text: str) -> str:
    return _DOLLARS_AND_CENTS.sub(lambda amount: f"{amount[1]}.{amount[2]:0>2}", text) if " cent" in text else text


def _value_around(number: re.Match[str]) -> str | None:
    """The number, or the result of the formula that it is part of."""
    for formula in from_the_end(FORMULA, number.string):
        if formula.start() <= number.start() < formula.end():
            whole = canonical(inside(formula))
            if whole and whole.endswith("=0") and number.string[: formula.start()].rstrip(": \n").endswith(" is"):
                return whole  # "The circle is $x^2 + y^2 = 13$", but not "So $x + y = 13$"
            return whole if whole and "=" not in whole and is_mathematics(whole) else _result(inside(formula), number)
    start = max(number.start() - 60, number.string.rfind("\n", 0, number.start()) + 1)
    for run in _RUN.finditer(number.string[start : number.end() + 60]):
        around = run.start() <= number.start() - start < run.end() and run[0].rstrip(".") != number[0]
        if (
            around
            and re.search(r"[√π±/]|sqrt|\b[a-z] ?[-+<>≤≥^]|\d[a-z] ?[-+^]", run[0])
            and run[0].count("(") == run[0].count(")")
        ):
            whole = canonical(run[0])
            if whole and is_mathematics(whole) and not re.search("[<>]", whole):
                return whole
    return canonical(re.sub(r"^([\d.]+)[KM]$", r"\1", number[0]))


def is_refusal(text: str) -> bool:
    """Whether the last sentence declines to answer."""
    return bool(_REFUSAL.search(text.rstrip()[-MAX_LENGTH:].rpartition("\n")[2].rpartition(". ")[2]))


def _result(formula: str, number: re.Match[str]) -> str | None:
    result = canonical(re.sub(r"\\end\{align\w*\*?\}", "", formula).rpartition("=")[2])
    return result if result and is_mathematics(result) else canonical(number[0])


def inside(formula: re.Match[str]) -> str:
    """What a match of `FORMULA` holds."""
    return formula[1] or formula[2] or formula[3]


def from_the_end(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The last few matches, the latest first."""
    return reversed(deque(pattern.finditer(text), maxlen=MAX_MARKS))
