"""Read the answer from sentences: from a clause that announces it, or from the end of a reply that marks none."""

import re
from itertools import pairwise

from llm_eval.grading.mentions import FORMULA, NUMBER, NUMBER_IN_WORDS, from_the_end, inside, value_around
from llm_eval.grading.numerals import COUNT
from llm_eval.grading.readings import as_answer, joined, readings
from llm_eval.grading.spelling import MAX_LENGTH, canonical, is_mathematics

_BOLD = re.compile(r"\*\*(?! )([^*\n]{1,80}+)(?<!:)\*\*(?!:|.*=)")  # but no label, and no step of the working
_TUPLE = re.compile(r"(?<![\w)])[(\[]-?(?:[\d./]++|∞)(?:, ?[-+]?(?:[\d./]++|∞))++[)\]](?=\D*$)")
_SOLUTIONS = re.compile(r"\b[a-z] ?= ?-?[\d./]++(?:(?:,| or| and|, or|, and) [a-z] ?= ?-?[\d./]++)++$")
_LISTED = re.compile(r"\b(?:solutions|roots|zeros|values(?: of \w)?) are (-?[\d./]++(?:,? (?:and )?-?[\d./]++)++)$")
_CHOICE = re.compile(
    r"(?:(?:[oO]ption|[cC]hoice|choose|pick|select|go with) [*(]*|is (?:\**\(|\\\(|\$|\*\*)"
    r"|\b(?=.[)*]* is (?:the )?(?:correct|right|best)\b(?! angle| triangle)))([A-H])(?:\\?\)|[$*.]|$| is)\D*$"
)
_PAIR = re.compile(r"[\d./]+ (?:by|to|remainder) [\d./]+")
_ANSWER_FIRST = re.compile(r"\s*+(?![#* ]*[a-zA-Z]{2})([^\n]{1,40}+)\n++[ *#]*+(?:Explanation|Reason|Because)")
_ALTERNATIVES = re.compile(r"(?:either )?(\S+?),? or (?:maybe |perhaps |possibly )?(\S+?)\.?")
_RANGE = re.compile(
    r"\b(?:between \$?([\d.]++)(?:%| [a-z]+)? and |(?:is|are|be|about|around|takes?|needs?|has) \$?([\d.]++)"
    r"(?: to |[-\N{EN DASH}]))\$?([\d.]*\d)(?: (?!is\b|are\b)[a-z]++)*+[%.*]*$"
)
_TWO_UNITS = re.compile(
    r"(\d+) (hours?|minutes?|feet|foot|pounds?|years?),? (?:and )?(\d+) (minutes?|seconds?|inch(?:es)?|ounces?|months?)"
    r"(?=\D*$)"
)
_DOLLARS_AND_CENTS = re.compile(r"(\d++) dollars? and (\d\d?) cents?")
_DATE = re.compile(r"(?:january|february|march|april|may|june|july|august|september|october|november|december) \d")
_BOUND = re.compile(r"\b(?:than|between|not) \W{0,3}$")
_REFUSAL = re.compile(
    r"(?:I (?:cannot|can't|(?:am|was) (?:unable|not able) to|could(?: not|n't)|do not|don't)|(?:cannot|can't) be"
    r"|(?:impossible|not possible) to) (?:determine|solve|answer|work|know|calculate|compute|help)"
    r"|(?:(?:not|n't) (?:have )?enough|insufficient|\b(?:I|[wW]e)(?:'d| would| will)? need (?:more|additional))"
    r" (?:information|details)|no valid answer"
    r"|(?:(?:Could|Can) you (?:please )?|Please )(?:provide|clarify)(?! the next| another)"
)
_CHECK = re.compile(
    r"\n[ *#(]*+(?:Check|Double-check|Verif(?:y|ication)|To (?:check|verify)|Note)\b"
    r"(?!(?s:.*?)\b(?:So|so|Therefore|Thus)\b)"
    r"|(?:(?:Let me|Let's|To) (?:double-)?(?:check|verify)|Checking)[:.][^=]{1,80}+=[ $]*+-?[\d.,/]++\D*+$"
)
# What follows the 25 of "The maximum is 25 when x = 5", or the 45 of "It takes 45 minutes to fill 3 tanks".
_CIRCUMSTANCE = re.compile(
    r"(?:imum|largest|smallest|greatest|least) (?:(?! which | that | where )[^.])*?\bis ([^=]*?\d[}$\\)*]*+),?"
    r" (?:[a-z]++ ){0,3}?(?:at|when) [^.=]*+=(?![^.]*\. )"
    r"|\b(?:take|need|cost|require)s? (\$?\d[\d.,/]*+(?: (?!to |and )[a-z]++){1,3})"
    r" to [a-z]++ (?!.* (?:is|so|and|total) )(?:[a-z]++ ){0,2}+\$?\d[^.,;=]*+\.?$"
)
# Numbers that are not offered as the answer.
_ASIDE = re.compile(
    rf"""
    # The prompt's budget, headings, and a closing offer of more.
      [tT]oken[ ](?:limits?|budget)(?:[ ]of|[ ]is|:)?[ ]\d++
    | (?:about|around|[uU]sed|[bB]udget(?:[ ]of|[ ]is|:)?)[ ]\d++[ ]tokens
    | (?:^1|(?<=\n)\d\d?)\.(?:[ ](?=[A-Z*])|(?<=\n\d\.)[ ]*+$)
    | [sS]tep[ ]\d++ | [cC]onfidence(?:[ ]score)?:[ *]*+[\d./]++
    | \n(?:Would|Do|Want|Shall)[ ][^\n]{{1,200}}+(?<=\?)$ | (?:Let[ ]me[ ]know|Feel[ ]free)[^\n]{{1,200}}+$
    # Denials and bounds.
    | (?: \bnot | \bNOT | n['\u2019]t | cannot | never | neither | \bnor | ≠ | \\neq? | rather[ ]than | instead[ ]of )
      (?:[ ](?:be|equal|to|just|simply))*+ [ *$\\(]++ (?:boxed\{{)?
      (?: [dt]?frac\{{\d++\}}\{{\d++\}} | -?\d[\d.,/]*+ | (?:{COUNT})\b | [A-J]\) ) (?:[ ]or[ ]\$?-?\d[\d.,/]*+)?
    | (?:wrong|incorrect|(?:n't|not)[ ]think[ ]the)[ ]answer[ ]is[ ]\S++
    | answer[ ]is[ ] (?: (?:no[ ])?(?:greater|more|less|larger|smaller)[ ]than | between[ ]\S++[ ]and ) [ ]\S++
    | (?<!\S)\S{{1,40}}+[ ]is(?:[ ]not|n't)[ ]the[ ]answer
    # Remarks, and working in brackets.
    | \((?:rounded|to[ ]\d|correct[ ]to|since|because|after|which|i\.e\.|that[ ]is|note)[^()]*+\)
    | ,[ ]which[ ]is[ ]\S++[ ](?:[a-z]++[ ])?(?:more|less|fewer|higher|lower)[ ]than[^.=\n]*+
    | (?<=[ap]\.m\.),[ ]\S++[ ][a-z]++[ ](?:after|before|later)
    | to[ ]\d[ ](?:decimal|significant)
    | (?<=[\w.])[ ]\((?=[^()]*?\d[ ]?[-+*x\u00d7][ ]?\$?\d)[^()=]*+\)(?=\.?$)""",
    re.VERBOSE,
)
# What stands between an answer and a later number that only gives its setting.
_SETTING = re.compile(
    r"[%$]?(?: ?\\\))?(?:,(?= which took| down| up| compared)|(?! and | so )[ /][a-zA-Z'/]*+)*? "
    r"(?:(?:after|in|over|during|within|from|for|among|with|out of|took|compared to|when divided by"
    r"|(?:of|for|in|over|from) the [a-z]++|(?:after|before) [a-z]+ing"
    r"|(?:the|those|these|all|every|each|his|her|their)(?: first| last| next| same| entire)?) "
    # Not a price or a formula after any of those words: "is left with $5" and "results in $10$" are answers.
    r"|(?:(?:from|compared to|when divided by|(?:of|for) the) |\([a-z ≈]*+)(?:\\?\$|\\\()?)"
)
_SAME_CLAUSE = re.compile(r"(?:(?![.,;:] |\n| (?:so|then|but|leav\w+|giv\w+|which) ).)*")


def stated_value(clause: str) -> str | None:
    """The value in a clause that announces an answer: all of it, or else its first number, or else a few words."""
    clause = _in_dollars(clause)
    if quantity := _TWO_UNITS.search(clause):
        return canonical(" ".join(quantity.groups()))  # 2 hours and 30 minutes is neither 2 nor 30
    if alternatives := _ALTERNATIVES.fullmatch(clause.strip("* ")):
        return canonical(", ".join(sorted({canonical(each) or "" for each in alternatives.groups()})))
    answer = as_answer(clause)
    if answer is None or _is_value(answer) or _DATE.match(answer) or _PAIR.fullmatch(answer):
        return answer
    if items := _TUPLE.search(clause):
        return canonical(items[0])
    if numbers := list(NUMBER.finditer(clause, clause.rfind("=") + 1)) or list(NUMBER_IN_WORDS.finditer(clause)):
        return None if _BOUND.search(clause, 0, numbers[0].start()) else _in_company(numbers[0], numbers)
    if formula := FORMULA.search(clause):
        return canonical(inside(formula))
    return answer if answer.count(" ") < 4 else None


def last_value(text: str) -> str | None:
    """The value that a reply ends with."""
    text = text.rstrip()[-10 * MAX_LENGTH :]
    if plain := re.fullmatch(r"(?:A: )?(-?[\d.]*\d)", _last_line(text)):
        return canonical(plain[1])
    opening = _ANSWER_FIRST.match(text)
    if whole := _whole_reply((opening[1] if opening else text).strip()):
        return whole
    if is_refusal(text):
        return None
    if (check := _CHECK.search(text)) and NUMBER.search(text, 0, check.start()):
        text = text[: check.start()]
    if offered := _CIRCUMSTANCE.search(text, len(text) - len(_last_line(text))):
        text = text[: offered.end(1 if offered[1] else 2)]
    text = _in_dollars(_ASIDE.sub(" ", text)).rstrip()
    if value := _set_apart(_last_line(text)):
        return value
    if numbers := list(from_the_end(NUMBER, text.replace("**", ""))):
        return _conclusion(numbers)
    words = [found[0] for found in NUMBER_IN_WORDS.finditer(_last_line(text)) if found[0].lower() != "one"]
    return canonical(words[-1]) if words else None


def is_refusal(text: str) -> bool:
    """Whether the last sentence declines to answer, or the one before a closing question does."""
    sentences = _last_line(text.rstrip()).split(". ")
    return any(map(_REFUSAL.search, sentences[-2 if sentences[-1].endswith("?") else -1 :]))


def _is_value(answer: str) -> bool:
    return is_mathematics(answer) or bool(readings(answer))


def _last_line(text: str) -> str:
    return text[-MAX_LENGTH:].rpartition("\n")[2]


def _whole_reply(text: str) -> str | None:
    """A reply of one word, or of a short formula alone, is its own answer."""
    if len(text) > 40 or not re.search(r"\w", text) or re.search(r"\n|boxed|_", text) or _ASIDE.search(text):
        return None
    answer = as_answer(text)
    is_word = not re.search(r"[\s\d]", text)
    is_sentence = re.search("(?:^|, (?!and |or ))[a-zA-Z]{2,} ", text)
    is_formula = answer and _is_value(answer) and "=" not in answer and not is_sentence
    return answer if is_word or is_formula else None


def _set_apart(line: str) -> str | None:
    """A value that stands out by its type or its shape: in bold, a tuple, solutions, a choice, or in two units."""
    in_bold = [value for bold in from_the_end(_BOLD, line) if (value := stated_value(bold[1])) and _is_value(value)]
    if len(in_bold) == 1 or (in_bold and not NUMBER.fullmatch(in_bold[0])):
        return in_bold[0]
    plain = re.sub(r"\$|\\[()]", "", line).rstrip(".")
    if listed := _LISTED.search(plain):
        return canonical(listed[1])
    if items := _SOLUTIONS.search(plain) or (None if FORMULA.search(line) else _TUPLE.search(line)):
        return canonical(items[0])
    if span := _RANGE.search(line):
        return canonical(f"{span[1] or span[2]} to {span[3]}")
    if choice := _CHOICE.search(line):
        return canonical(choice[1])
    return stated_value(quantity[0]) if (quantity := _TWO_UNITS.search(line)) else None


def _conclusion(numbers: list[re.Match[str]]) -> str | None:
    """The last number, unless it only gives the setting, as in "So Tom pays 8 * 8 = $64 for the 16 glasses"."""
    text, last = numbers[0].string, numbers[0]
    result = next((number for number in numbers if text[: number.start()].rstrip("$\\ ").endswith("=")), None)
    computed = result[0].removesuffix(" dozen") if result else None
    for number in numbers:
        if number[0].removesuffix(" dozen") == computed and _SAME_CLAUSE.fullmatch(text, number.start(), last.start()):
            # One who works out "84 / 12 = 7 dozen" was asked for dozens.
            return canonical(computed) if number[0].endswith(" dozen") else _in_company(number, numbers)
    offered = (
        number for number, earlier in pairwise(numbers) if not _SETTING.fullmatch(text, earlier.end(), number.start())
    )
    return _in_company(next(offered, numbers[-1]), numbers)


def _in_company(number: re.Match[str], numbers: list[re.Match[str]]) -> str | None:
    """The value of a number, or what it makes with a neighbour: "3 out of 8", "12 or 15"."""
    return joined(number, sorted(numbers, key=re.Match.start)) or value_around(number)


def _in_dollars(text: str) -> str:
    return _DOLLARS_AND_CENTS.sub(lambda amount: f"{amount[1]}.{amount[2]:0>2}", text) if " cent" in text else text
