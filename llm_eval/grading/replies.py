"""The parts of a reply that do not count: thinking, and whatever a model invents after its turn."""

import re
from collections.abc import Iterator
from itertools import islice

MAX_ENDINGS = 8

_THINKING = re.compile(
    r"""
      < (?P<closer>/)? (?:seed:)? (?:think|thinking|thought|reasoning|scratchpad) >
    | \[ (?P<bracket>/)? THINK \] | ◁ (?P<triangle>/)? think ▷
    | <\| (?:begin|(?P<end>end)) _of_thought \|>
    | <\|channel\|> (?:analysis|(?P<final>final)) <\|message\|> | (?P<stripped>assistantfinal)""",
    re.VERBOSE | re.IGNORECASE,
)
_END_TOKEN = re.compile(
    r"<(?:/s|eos|end_of_turn|\|(?:im_end|eot_id|endoftext|end_of_text|return)\||.end▁of▁sentence.)>"
)
_SIGNS_OF_A_TAG = ("<t", "<T", "</", "<|", "<r", "<s", "<e", "THINK]", "◁", "▁", "assistantfinal")
# Each branch starts with a plain character, which lets the search skip all others quickly.
_ENDING = re.compile(
    r"""
      \[END\]
    | \#\#\#\#[ ]-?[\d,.]{1,40}+ (?P<after>\r?\n) (?=[^?\#]{1,1000}+\?)    # a solution's last line, and then a question
    | \n [ ]{0,4} (?P<styled>[*\#][ *\#]{0,5})?
      (?: (?:(?:Next|New|Another|Here[ ]is[ ]another|Follow-up)[ ](?i:question|problem)
            |Question|QUESTION|Problem|Example|Exercise|Q|User|USER|Human|Instruction) (?:[ ]?\#?\d{1,4}\.?)? \*{0,2}
          (?: : | (?<=\d\.)[ ] | \r?\n )
        | \[(?:Question|Problem|INST)\] | user\n )
    | Q (?<![^ .}$]Q) (?<![^.}$][ ]Q) (?<!^Q) (?:uestion)?: [ ]
    | Human: (?<=[.}$]Human:) | User: (?<=[.}$]User:)
    | You[ ]are[ ]an?[ ](?:AI|helpful)[ ]assistant | <\|(?:im_start\|>user|user\|>)""",
    re.VERBOSE,
)
_PREAMBLE = re.compile(r"\s*+(?:Let|Sure|Okay|OK|I'll|I will|Here|To solve|We need|Given)\b[^=]{0,300}")
_WITHOUT_NUMBERS = re.compile(r"[^\d?]{1,200}+\?")


def spoken(text: str) -> str:
    """The text up to an end token, without thinking blocks. A block that only closes was opened by the prompt."""
    if not any(map(text.__contains__, _SIGNS_OF_A_TAG)):
        return text
    text = _END_TOKEN.split(text, maxsplit=1)[0]
    kept: list[str] = []
    start: int | None = 0  # of the part being kept; None inside a block
    for tag in _THINKING.finditer(text):
        if tag.lastgroup:
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    return "\n".join(kept if start is None else [*kept, text[start:]]).lstrip("\n")


def possible_turns(text: str) -> Iterator[tuple[str, bool]]:
    """The text before each mark that may end the turn, and whether the mark may only restate the real question.

    That is so for a Markdown heading, after a preamble, and for a question with no numbers of its own.
    """
    for mark in islice(_ENDING.finditer(text), MAX_ENDINGS):
        turn = text[: mark.start("after" if mark["after"] else 0)]
        without_numbers = mark[0] != "[END]" and "=" not in turn and _WITHOUT_NUMBERS.match(text, mark.end())
        yield turn, bool(mark["styled"] or without_numbers or _PREAMBLE.fullmatch(turn))
