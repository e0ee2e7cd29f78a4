"""Find the final answer in a reply. Every pattern is linear in the reply's length."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from llm_eval.grading.spelling import MAX_LENGTH, canonical, is_mathematics

# How many marks of one kind are tried, so that a reply that repeats an empty mark for ever stays cheap.
MAX_MARKS = 8

_NUMBER = re.compile(
    r"""
    (?: (?<![\w)}%-]) [-\N{MINUS SIGN}] (?:\\?\$)? )?    # a sign, but not the minus of 20-8
    (?<![\d^_]) (?<![\^_]\{)                             # no exponent or index
    (?: \d*+ \\[dt]?frac\{\d++\}\{\d++\}
      | (?:\d++[ ])? \d++/\d++
      | \d\d?:\d\d(?!\d)
      | (?: \d{1,3} (?:(?:,|\{,\}|,\\!)\d{3}(?!\d))++ | \d++ | (?<![\w.])(?=\.\d) )
        (?:\.\d++)? (?: e[-+]?\d++ | \^\d++ | \^\{-?\d++\} )? (?:[ ](?:thousand|[mb]illion))?
    )""",
    re.VERBOSE,
)
_FORMULA = re.compile(
    r"""
      \$\$ ([^$]{1,400}+) \$\$
    | (?<!\\)\$(?![ ]) ((?:\\\$|[^$\n]){1,400}+) (?<![ ])\$(?!\d)    # but not "$5 and $6"
    | \\[(\[] ((?:[^\\]|\\[^][()]){1,400}+) \\[)\]]""",
    re.VERBOSE,
)
_NEXT_QUESTION = re.compile(r"\[END\]|\n[ *#]{0,6}(?:Question|Problem|Q|User|Human)(?: \d{1,4})?\*{0,2}:")
_BOX = re.compile(r"\\(?:boxed|fbox)(?: ?\{| (-?[\d.]{1,400}+)(?=[\s$\\]))")
_TAGGED = re.compile(r"##(?<!###)(?!#)([^#\n]{1,400}+)##|<answer>([^<]{1,400}+)</answer>")
_GSM8K_LINE = re.compile(r"#### ?(-?\$?-?[\d,./]{1,400}+%?)[ \r]*+(\n|\Z)")
_PHRASE = re.compile(r"[aA](?:nswer|NSWER)(?:(?: to [a-z ]{1,30}?)? (is|would be|should be)\b|\*{0,2} ?[:=])[\s*#:]*+")
_CLAUSE_END = re.compile(
    r"""
      \n | [.;]\s | [!?]
    | ,?[ ](?:which|because|since|as|so|but)\b
    | ,[ ](?!and[ ]\S+(?:$|\n)|and[ ]\S+\.|or[ ])[a-zA-Z]{2}    # but not the end of a list
    | [ ]\([a-z]{3} | (?<=\d)[ ]\([^()]*\)(?=\.|\n|$)           # a remark in brackets""",
    re.VERBOSE,
)
_ANOTHER_FORMULA = re.compile(r",? (?:and |or )?(?:\$|\\\()")
_CHOICE = re.compile(r"\(?([A-J])[):]\** ")
_COMMENT = re.compile(r"(?:your|the|an?(?! total)|not|in) |(?:(?:indeed|also|still) )?(?:(?:in)?correct|right|wrong)\b")
_BOOKKEEPING = re.compile(
    r"token (?:limits?|budget)(?: of| is|:)? \d++|(?:about|around|[bB]udget(?: of| is|:)?) \d++ tokens|Step \d++"
)


def extract(text: str, *, truncated: bool) -> str | None:
    """The canonical form of a reply's final answer, or None."""
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    # A heading such as "Question:" starts an invented problem only once the real one has an answer.
    for mark in islice(_NEXT_QUESTION.finditer(text), MAX_MARKS):
        if answer := _final_answer(text[: mark.start()], truncated=False):
            return answer
    return _final_answer(text, truncated=truncated)


def last_box(text: str) -> str | None:
    r"""What the last complete, non-empty ``\boxed{}`` holds, as written."""
    for box in _from_the_end(_BOX, text):
        if box[1]:
            return box[1]
        depth = 1
        for brace in re.finditer(r"\\.|[{}]", text[box.end() : box.end() + 10 * MAX_LENGTH]):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if depth == 0:
                if content := text[box.end() : box.end() + brace.start()].strip():
                    return content
                break
    return None


def _final_answer(text: str, *, truncated: bool) -> str | None:
    for answer in _explicit_answers(text, truncated=truncated):
        if answer and answer != "your answer":  # the placeholder, copied from a prompt
            return answer
    return None if truncated else _last_value(text)


def _explicit_answers(text: str, *, truncated: bool) -> Iterator[str | None]:
    """Candidates, the most deliberate kind first, and the latest first within a kind."""
    yield canonical(last_box(text) or "")
    for tag in _from_the_end(_TAGGED, text):
        if not _is_heading(text, tag):
            yield _stated(tag[1] or tag[2])
    for line in _from_the_end(_GSM8K_LINE, text):
        if line[2] or not truncated:
            yield canonical(line[1])
    for phrase in _from_the_end(_PHRASE, text):
        yield _after_phrase(text[phrase.end() : phrase.end() + MAX_LENGTH], bare=not phrase[1], truncated=truncated)


def _after_phrase(rest: str, *, bare: bool, truncated: bool) -> str | None:
    """The answer that follows "The answer is", or a `bare` "Answer:"."""
    formula = _FORMULA.match(rest)
    if formula and not _ANOTHER_FORMULA.match(rest, formula.end()):
        return canonical(_inside(formula))
    end = _CLAUSE_END.search(rest)
    if truncated and not end:
        return None  # "12." may be the start of 12.5
    clause = rest[: end.start()] if end else rest
    if _BOX.search(clause):
        return None  # a box that was whole would have been taken already
    if bare and re.search(r"=|^[a-zA-Z]+ .*\d|\w+ \w+ \w+ \w", clause):
        return None  # the start of the working
    return None if _COMMENT.match(clause) else _stated(clause)


def _is_heading(text: str, tag: re.Match[str]) -> bool:
    """Whether this is Markdown's "## Title ##"."""
    return text[tag.start() - 1 : tag.start()] in "\n" and bool(re.match("## [a-zA-Z]{2}", tag[0]))


def _stated(clause: str) -> str | None:
    """The value in a clause that announces an answer: all of it, or else its first number, or else a few words."""
    choice = _CHOICE.match(clause)
    answer = canonical(choice[1] if choice else clause)
    if answer is None or is_mathematics(answer):
        return answer
    if number := _NUMBER.search(clause, clause.rfind("=") + 1):
        return _value_around(number)
    return answer if answer.count(" ") < 4 else None


def _last_value(text: str) -> str | None:
    """The value of the last number. A reply of one word is its own answer."""
    tail = _BOOKKEEPING.sub("", text.rstrip()[-10 * MAX_LENGTH :]).strip()
    if number := next(_from_the_end(_NUMBER, tail), None):
        return _value_around(number)
    return canonical(tail) if re.fullmatch(r"\S{1,40}", tail) and re.search(r"\w", tail) else None


def _value_around(number: re.Match[str]) -> str | None:
    """The number, or the result of the formula that it is part of."""
    for formula in _from_the_end(_FORMULA, number.string):
        if formula.start() <= number.start() < formula.end():
            return canonical(re.split(r"=|\\approx", _inside(formula))[-1])
    return canonical(number[0])


def _inside(formula: re.Match[str]) -> str:
    return formula[1] or formula[2] or formula[3]


def _from_the_end(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    return reversed(deque(pattern.finditer(text), maxlen=MAX_MARKS))
