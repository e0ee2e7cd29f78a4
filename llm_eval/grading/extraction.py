"""Find the final answer in a reply. The work is linear in the reply's length."""

import re
from collections.abc import Iterable, Iterator

from llm_eval.grading.mentions import from_the_end
from llm_eval.grading.phrases import Found, announced, opening_value
from llm_eval.grading.prose import is_refusal, last_value, stated_value
from llm_eval.grading.readings import as_answer, hedge_after_mark
from llm_eval.grading.replies import possible_turns, spoken
from llm_eval.grading.spelling import MAX_LENGTH, canonical

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?: ?\{| (-?[\d.]{1,400}+)(?=[\s$\\]))")
_BETWEEN_MARKS = re.compile(
    r"(?:[ $]|\\[(),; ]|\\q?quad|\\text\{|\})*+(?:,|and|or)"
    r"(?:[ $,}]|\\[(),; ]|\\q?quad|and|or|maybe|possibly|\w(?:_\d)? ?=)*+"
)
_OR = re.compile(r"\bor\b")
_TAGGED = re.compile(
    r"##(?<!###)(?!#)([^#\n]{1,400}+)##|<answer>((?:[^<]|<(?!/?answer>)){1,400}+)</answer>"
    r"|<\|begin_of_box\|>([^|]{1,400}+)(?<=<)\|"
)
_GSM8K_LINE = re.compile(r"#### {0,4}(?!\d+\. +[A-Za-z*])([-\N{MINUS SIGN}$\\*]{0,4}\.?\d[^\n#]{0,60}+)(\n|\Z)")
_DENIAL = re.compile(r"(?:\bnot|n't)(?: be)? (?:\$|\\\()?$")
# The reply must own the fault: "a common mistake" and "the rounding error" take nothing back.
_RETRACTION = re.compile(
    r"\b(?:wait|actually|correction|oops|sorry"
    r"|(?:(?:that|this|it|answer|there|I)(?: was| is|'s)|made|my) (?:an? )?(?:\w+ )?"
    r"(?:mistake|slip|error|wrong|incorrect))\b",
    re.IGNORECASE,
)
_CORRECTION = re.compile(r"\b(?:no|mistake|slip|wrong|actually)[,.:;]? it(?: is|'s| should be) (\S*\d\S*)\s*$", re.I)
_PLACEHOLDER = re.compile(r"[\[<{(]?(?:your |final |the )*answer(?: here)?[]>})]?|[.?]+|\\[lc]?dots")


def extract(text: str, *, truncated: bool) -> str | None:
    """The canonical form of a reply's final answer, or None."""
    text = spoken(text)
    # "Question:" starts an invented problem only once the real one has an answer. Until then, it restates the real one.
    for turn, restating in possible_turns(text):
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
                later = announced(text, truncated=truncated)
                stated = (other for other, start, _ in later if start > retraction.end() and _is_answer(other))
                corrected = None if truncated else _CORRECTION.search(text, end, end + MAX_LENGTH)
                return next(stated, stated_value(corrected[1]) if corrected else answer)
            return answer
    return None


def _is_answer(answer: str | None) -> bool:
    """Whether this is more than a placeholder, copied from a prompt."""
    return answer is not None and not _PLACEHOLDER.fullmatch(answer)


def _marks(text: str, *, truncated: bool) -> Iterator[Found]:
    """Candidates, the most deliberate kind first, and the latest first within a kind."""
    if "\\" in text:
        yield from _listed(((as_answer(content), start, end) for content, start, end in _boxes(text)), text)
    if "##" in text or "<answer>" in text or "<|" in text:
        yield from _listed(_tagged(text), text)
        for line in from_the_end(_GSM8K_LINE, text):
            heading = re.search("[a-zA-Z]", line[1]) and text[line.end() : line.end() + 20].strip()
            if not heading and (line[2] or not truncated):
                yield opening_value(line[1]), *line.span()
    yield from announced(text, truncated=truncated)


def _tagged(text: str) -> Iterator[Found]:
    for tag in from_the_end(_TAGGED, text):
        if not _is_heading(text, tag):
            content = (tag[1] or tag[2] or tag[3][:-1]).strip()
            yield _marked_answer(content, truncated=False) or stated_value(content), *tag.span()


def _listed(found: Iterable[Found], text: str) -> Iterator[Found]:
    r"""Marks that are joined, as in "\boxed{2} or \boxed{3}", are one answer, a list, so hedging earns nothing."""
    marks = list(found)
    while marks:
        answer, start, end = marks.pop(0)
        if _DENIAL.search(text, max(start - 20, 0), start):
            continue
        answers = {answer}
        while marks and marks[0][2] < start and _BETWEEN_MARKS.fullmatch(text, marks[0][2], start):
            other, start, _ = marks.pop(0)
            answers.add(other)
        if len(answers) > 1:
            answer = canonical(", ".join(sorted(filter(None, {canonical(each or "") for each in answers}))))
        elif _OR.search(text, max(start - 20, 0), end + 20):  # "\boxed{2} cats (or \boxed{3})", "\boxed{2} or 3"
            runs = (
                hedge_after_mark(text[first : end + 120])
                for first in (start, *(mark[1] for mark in marks[:1] if start - mark[2] < 30))
            )
            answer = next(filter(None, runs), answer)
        yield answer, start, end


def _is_heading(text: str, tag: re.Match[str]) -> bool:
    """Whether this is Markdown's "## Title ##"."""
    return text[tag.start() - 1 : tag.start()] in "\n" and bool(re.match("## [a-zA-Z]{2}", tag[0]))
