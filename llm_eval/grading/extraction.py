"""Find the final answer in a reply. The work is linear in the reply's length."""

import re
from collections.abc import Iterator

from llm_eval.grading.prose import FORMULA, from_the_end, inside, is_refusal, last_value, stated_value
from llm_eval.grading.replies import possible_turns, spoken
from llm_eval.grading.spelling import MAX_LENGTH, canonical, is_mathematics

# An answer, and where its mark starts and ends.
_Found = tuple[str | None, int, int]

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?: ?\{| (-?[\d.]{1,400}+)(?=[\s$\\]))")
_BETWEEN_BOXES = re.compile(
    r"(?:[ $]|\\[(),; ]|\\q?quad|\\text\{|\})*+(?:,|and|or)(?:[ $,}]|\\[(),; ]|\\q?quad|and|or|\w(?:_\d)? ?=)*+"
)
_TAGGED = re.compile(
    r"##(?<!###)(?!#)([^#\n]{1,400}+)##|<answer>((?:[^<]|<(?!/?answer>)){1,400}+)</answer>"
    r"|<\|begin_of_box\|>([^|]{1,400}+)(?<=<)\|"
)
_GSM8K_LINE = re.compile(r"#### {0,4}(?!\d+\. +[A-Za-z*])([-\N{MINUS SIGN}$\\*]{0,4}\.?\d[^\n#]{0,60}+)(\n|\Z)")
_PHRASE = re.compile(
    r"""(?: nswers? | NSWER | orrect[ ](?:option|choice) | inal[ ]result ) (?:[ ](?:to|for)[ ][a-z\d ]{1,30}?)? \*{0,2}
    (?: (?:,?[ ](?:therefore|then|thus),?)? [ ](is|are|IS|Is|would[ ]be|should[ ]be|must[ ]be|will[ ]be)\b
      | "?[ ]?[:=] | (?<=nswer\*\*)(?=\s) | (?<=[l\#][ ]Answer)(?=[ ]*\r?\n) )
    (?:[\s#:]|\.\.\.|\*\*(?=[\s:])|(?<=:)\*\*|(?<=\n)-[ ])*+
    | 答案[是为]?[:\N{FULLWIDTH COLON}]?[ ]*""",
    re.VERBOSE,
)
_SUPPOSING = re.compile(
    r"\b(?:[iI]f|[wW]hether|[sS]uppose|[aA]ssume|\w+n't think|not think|(?:might|may) think)(?: that)? (?:the|our|my) a$|(?:wrong|incorrect) a$"
)
_DENIAL = re.compile(r"(?:\bnot|n't)(?: be)? (?:\$|\\\()?$")
_RETRACTION = re.compile(r"\b(?:wait|actually|mistake|slip|wrong|incorrect|correction|oops|error|sorry)\b", re.I)
_CLAUSE_END = re.compile(
    r"""
      \n | (?<![ (][ap]\.m)(?<!approx)(?<!Rs)(?<!\ sq)(?<!\\)[.;]\**\s | (?<=[ap]\.m)\.\s | (?<!\\)[!?] | 。
    | ,?[ ](?:which|because|since|as|so|but|when|where|if|not|i\.e|rather|instead)\b | [ ]?\N{EM DASH} | [ ]-[ ](?=[a-z]{3})
    | (?<=[\w"])(?:"[,}]|,[ ]") | ,[ ](?!inf|sqrt|pi\b|and[ ]\S+(?:$|\n)|and[ ]\S+\.|or[ ])[a-zA-Z]{2}           # but not the end of a list
    | [ ]\((?!sqrt|inf)[a-z]{3} | (?<=[\d%a-z])[ ]\((?![A-J]\))[^(),]*\)(?=\.|\n|$)    # a remark in brackets""",
    re.VERBOSE,
)
_ANOTHER_FORMULA = re.compile(rf",? (?:and |or )?(?:\$|\\\()| (?:[mb]illion|thousand|dozen)")
_FILLER = re.compile(
    r"(?:(?:indeed|definitely|certainly|obviously|I think|the number|therefore|thus|then|actually|simply|just|clearly|also|still|probably|likely),? |, )*"
)
_COMMENT = re.compile(
    r"(?:your|not|NOT|neither|in|obtained|found|given|what|as follows|unknown|unclear)\b|(?:in)?correct\b|(?:right|wrong)\b"
)
_PLACEHOLDER = re.compile(r"[\[<{(]?(?:your |final |the )*answer(?: here)?[]>})]?|[.?]+|\\[lc]?dots")
_PREAMBLE = re.compile(r"\s*(?:Let|Sure|Okay|OK|I'll|I will|Here|To solve|We need|Given)\b[^=]{0,300}")


def extract(text: str, *, truncated: bool) -> str | None:
    """The canonical form of a reply's final answer, or None."""
    text = spoken(text)
    # "Question:" starts an invented problem only once the real one has an answer. Until then, it restates the real one.
    for turn, styled in possible_turns(text):
        restating = styled or _PREAMBLE.fullmatch(turn)
        if answer := _marked_answer(turn, truncated=False) or (None if restating else last_value(turn)):
            return answer
        if is_refusal(turn):
            return None
    return _marked_answer(text, truncated=truncated) or (None if truncated else last_value(text))


def last_box(text: str) -> str | None:
    r"""What the last complete, non-empty ``\boxed{}`` holds, as written."""
    return next((content for content, _, _ in _boxes(text)), None)


def _boxes(text: str) -> Iterator[tuple[str, int, int]]:
    for box in from_the_end(_BOX, text):
        if box[1]:
            yield box[1], *box.span()
            continue
        depth = 1
        for brace in re.finditer(r"\\.|[{}]", text[box.end() : box.end() + 10 * MAX_LENGTH]):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if depth == 0:
                if content := text[box.end() : box.end() + brace.start()].strip():
                    yield content, box.start(), box.end() + brace.end()
                break


def _marked_answer(text: str, *, truncated: bool) -> str | None:
    """The latest answer of the most deliberate kind, unless the reply takes it back and states another."""
    for answer, _, end in _marks(text, truncated=truncated):
        if _is_answer(answer):
            if retraction := _RETRACTION.search(text, end, end + MAX_LENGTH):
                later = _phrases(text, truncated=truncated)
                return next(
                    (other for other, start, _ in later if start > retraction.end() and _is_answer(other)), answer
                )
            return answer
    return None


def _is_answer(answer: str | None) -> bool:
    """Whether this is more than a placeholder, copied from a prompt."""
    return answer is not None and not _PLACEHOLDER.fullmatch(answer)


def _marks(text: str, *, truncated: bool) -> Iterator[_Found]:
    """Candidates, the most deliberate kind first, and the latest first within a kind."""
    if "\\" in text:
        yield from _boxed(text)
    if "##" in text or "<answer>" in text or "<|" in text:
        for tag in from_the_end(_TAGGED, text):
            if not _is_heading(text, tag):
                content = (tag[1] or tag[2] or tag[3][:-1]).strip()
                yield _marked_answer(content, truncated=False) or stated_value(content), *tag.span()
        for line in from_the_end(_GSM8K_LINE, text):
            heading = re.search("[a-zA-Z]", line[1]) and text[line.end() : line.end() + 20].strip()
            if not heading and (line[2] or not truncated):
                yield _after_phrase(line[1], bare=False, truncated=False), *line.span()
    yield from _phrases(text, truncated=truncated)


def _boxed(text: str) -> Iterator[_Found]:
    r"""Boxes. Those joined as in "\boxed{2} or \boxed{3}" are one answer, a list, so hedging earns nothing."""
    boxes = list(_boxes(text))
    while boxes:
        content, start, end = boxes.pop(0)
        if _DENIAL.search(text, max(start - 20, 0), start):
            continue
        answers = {canonical(content)}
        while boxes and boxes[0][2] < start and _BETWEEN_BOXES.fullmatch(text, boxes[0][2], start):
            content, start, _ = boxes.pop(0)
            answers.add(canonical(content))
        yield canonical(", ".join(sorted(filter(None, answers)))), start, end


def _phrases(text: str, *, truncated: bool) -> Iterator[_Found]:
    for phrase in from_the_end(_PHRASE, text):
        if not _SUPPOSING.search(text, max(phrase.start() - 40, 0), phrase.start()):
            rest = text[phrase.end() : phrase.end() + MAX_LENGTH]
            yield _after_phrase(rest, bare=not phrase[1], truncated=truncated), *phrase.span()


def _after_phrase(rest: str, *, bare: bool, truncated: bool) -> str | None:
    """The answer that follows "The answer is", or a `bare` "Answer:"."""
    rest = _FILLER.sub("", rest, count=1)
    formula = FORMULA.match(rest)
    if formula and not _ANOTHER_FORMULA.match(rest, formula.end()):
        return canonical(inside(formula))
    end = _CLAUSE_END.search(rest)
    if (truncated and not end) or (end and end[0] == "?"):
        return None  # "12." may be the start of 12.5
    clause = rest[: end.start()] if end else rest
    if _BOX.search(clause) or _COMMENT.match(clause):
        return None  # a box that was whole would have been taken already
    if worked := re.match(r"[-+*/\d. ]+, which (?:is|equals) (-?[\d.]*\d)", rest):
        return canonical(worked[1]) if re.search(r"\d ?[-+*] ?\d", clause) else stated_value(clause)
    if clause.startswith("that "):
        return last_value(clause)
    alone = re.match(r"\W*[A-J][).:] ", clause) or (
        re.match(r"\W*\d", clause) and not re.search(r"\d", rest[len(clause) :])
    )
    wordy = re.search(r"^[a-zA-Z]+ .*\d|\w+ \w+ \w+ \w", clause) and not alone
    if bare and (wordy or ("=" in clause and not re.match(r"\W*[a-z] ?=", clause))):
        return None  # the start of the working, or a sentence that `last_value` reads better
    if article := re.match(r"(?:the|an?) (?!total|dozen|hundred|thousand|half|third|quarter)", clause):
        answer = stated_value(clause[article.end() :])
        naming = re.match(r"\w+(?: pair| point)?(?:\.?$| [$\\(\[])|[-$\d]", clause[article.end() :])
        return answer if naming and answer and (is_mathematics(answer) or answer.isalpha()) else None
    return stated_value(clause)


def _is_heading(text: str, tag: re.Match[str]) -> bool:
    """Whether this is Markdown's "## Title ##"."""
    return text[tag.start() - 1 : tag.start()] in "\n" and bool(re.match("## [a-zA-Z]{2}", tag[0]))
