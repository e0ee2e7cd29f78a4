"""Answers that a phrase announces: "The answer is 18", "**Final Answer:** 18"."""

import re
from collections.abc import Iterator

from llm_eval.grading.mentions import FORMULA, from_the_end, inside
from llm_eval.grading.prose import last_value, stated_value
from llm_eval.grading.readings import as_answer, opening_run
from llm_eval.grading.spelling import MAX_LENGTH, canonical, is_mathematics

# An answer, and where its mark starts and ends.
Found = tuple[str | None, int, int]

# Each word lacks its first letter, which may be of either case.
_PHRASE = re.compile(
    r"""(?: nswers? | NSWER | orrect[ ](?:option|choice) | inal[ ]result ) (?:[ ](?:to|for)[ ][a-z\d ]{1,30}?)? \*{0,2}
    (?: (?:,?[ ](?:therefore|then|thus),?)? [ ](?P<verb>is|are|IS|Is|(?:would|should|must|will)[ ]be)\b
      | "?[ ]?[:=]
      | (?<=nswer\*\*)(?=\s) | (?<=[l\#][ ]Answer)(?=[ ]*\r?\n) )    # a heading
    (?: [\s#:] | \.\.\. | \*\*(?=[\s:]) | (?<=:)\*\* | (?<=\n)-[ ] )*+
    | 答案[是为]?[:\N{FULLWIDTH COLON}]?[ ]*""",
    re.VERBOSE,
)
_SUPPOSING = re.compile(
    r"\b(?:[iI]f|[wW]hether|[sS]uppose|[aA]ssume|(?:\w+n't|not|might|may) think)(?: that)? (?:the|our|my) a$"
    r"|(?:wrong|incorrect|This|That) a$"
)
_FILLER = re.compile(
    r"(?:(?:indeed|definitely|certainly|obviously|clearly|probably|likely|I think|the number|therefore|thus|then"
    r"|actually|simply|just|also|still),? |, )*"
)
_ANOTHER_FORMULA = re.compile(r",? (?:and |or )?(?:\$|\\\()| (?:[mb]illion|thousand|dozen)")
_CLAUSE_END = re.compile(
    r"""
      \n | (?<!\\)[!?] | 。 | [ ]:\) | [ ]?\N{EM DASH} | [ ]-[ ](?=[a-z]{3})
    | (?<![ (][ap]\.m)(?<!approx)(?<!Rs)(?<![ ]sq)(?<!\\)[.;]\**\s | (?<=[ap]\.m)\.\s    # a stop, but no abbreviation
    | ,?[ ](?:which|because|since|as|so|but|when|where|if|not|i\.e|rather|instead)\b
    | (?<=[\w"}])(?:"[ ]?[,}]|,[ ]")                                                     # the end of a JSON value
    | ,[ ](?!inf|sqrt|pi\b|and[ ]\S+(?:$|\n)|and[ ]\S+\.|or[ ])[a-zA-Z]{2}               # but not the end of a list
    | [ ]\((?!sqrt|inf)[a-z]{3} | (?<=[\d%a-z])[ ]\((?![A-J]\)|or[ ])[^(),]*\)(?=\.|\n|$)  # a remark in brackets""",
    re.VERBOSE,
)
_COMMENT = re.compile(
    r"\**(?:your|not|NOT|never|no (?:more|less)|neither|(?:with)?in|obtained|found|given|what|as follows|unknown"
    r"|unclear|(?:in)?correct|right|wrong)\b"
    r"|.*\\(?:boxed|fbox)"  # a box that was whole would have been taken already
)
_WORKED = re.compile(
    r"-?[\d.]++(?: ?(?:[-+*]|plus|minus|times|divided by) ?[\d.]++)++, (?:which is|which equals|or) (-?[\d.]*\d)"
)
_LAST_IN_JSON = re.compile(r"(-?[\d.]++) ?\}")
_ARTICLE = re.compile(r"(?:the|an?) (?!total|dozen|hundred|thousand|half|third|quarter|square root)")
# "In total, she has 5", and the first line of a list of labelled values.
_GOES_ON = re.compile(
    r"(?!Yes|No)[A-Z][a-zA-Z ]++, (?!which|because|since|as |after|with)[a-zA-Z].*\d|[a-zA-Z *]++:.*\d.*\n *- .*\d"
)
_NAMING = re.compile(r"\w+(?: pair| point)?(?:\.?$| [$\\(\[])|[-$\d]")


def announced(text: str, *, truncated: bool) -> Iterator[Found]:
    """What each phrase announces, the latest first. One that only supposes an answer is passed over."""
    if not any(word in text for word in ("nswer", "NSWER", "orrect ", "inal result", "答案")):
        return
    for phrase in from_the_end(_PHRASE, text):
        before = text[max(phrase.start() - 100, 0) : phrase.start()]
        rest = text[phrase.end() : phrase.end() + MAX_LENGTH]
        sentence = before.rpartition(". ")[2] + rest.partition(". ")[0]
        if not _SUPPOSING.search(before) and not (phrase["verb"] == "would be" and re.search(r"\b[iI]f\b", sentence)):
            yield opening_value(rest, bare=not phrase["verb"], truncated=truncated), *phrase.span()


def opening_value(rest: str, *, bare: bool = False, truncated: bool = False) -> str | None:
    """The answer that follows "The answer is", or a `bare` "Answer:"."""
    rest = _FILLER.sub("", rest, count=1)
    if (run := opening_run(rest.partition("\n")[0])) and not (truncated or _WORKED.match(rest)):
        return run
    formula = FORMULA.match(rest)
    if formula and not _ANOTHER_FORMULA.match(rest, formula.end()):
        return as_answer(inside(formula))
    end = _CLAUSE_END.search(rest)
    if truncated and not end:
        return None  # "12." may be the start of 12.5
    clause = rest[: end.start()] if end else rest
    if (end and end[0] == "?") or _COMMENT.match(clause) or (bare and _is_working(clause, rest)):
        return None
    if worked := _WORKED.match(rest) or _LAST_IN_JSON.match(rest):
        return canonical(worked[1])
    if clause.startswith("that "):
        return last_value(clause)
    if article := _ARTICLE.match(clause):  # "the point (1, 2)" names an answer, and "the sum of 1 and 2" does not
        answer = stated_value(clause[article.end() :]) if _NAMING.match(clause, article.end()) else None
        return answer if answer and (is_mathematics(answer) or answer.isalpha()) else None
    return stated_value(clause)


def _is_working(clause: str, rest: str) -> bool:
    """Whether "Answer:" opens a calculation, or a sentence that `last_value` reads better."""
    if "=" in clause and not re.match(r"\W*[a-z] ?=", clause):
        return True
    if _GOES_ON.match(rest):
        return True
    if re.match(r"\W*[A-J][).:] ", clause) or (
        re.match(r"\W*\d", clause) and not re.search(r"\d", rest[len(clause) :])
    ):
        return False
    return bool(re.search(r"^[a-zA-Z]+ .*\d|\b\w+ \w+ \w+ \w", clause))
