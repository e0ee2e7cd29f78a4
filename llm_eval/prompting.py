"""Between a template's text and a model's tokens."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from llm_eval.errors import SamplingError, printable
from llm_eval.templates import Template

THINK, END_THINK = "<think>", "</think>"
# What a chat format is told the date is, so that a prompt is the same every day. Llama 3's falls back on this one.
TODAY = datetime(2024, 7, 26)
_NOW = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")


@dataclass(frozen=True)
class Prompt:
    tokens: "array[int]"
    opening: str  # The reply's <think>, where the chat format has already written it.


@dataclass(frozen=True)
class Prompter:
    """Tokenizes here and not on the server, which would put a second BOS before a chat."""

    tokenizer: Any
    template: Template

    @cached_property
    def thinks(self) -> bool:
        """Whether the vocabulary, the chat format or the template knows of think blocks."""
        chat_format = str(self.tokenizer.chat_template) if self.template.chat else ""
        return len(self.encode(END_THINK)) == 1 or "think>" in chat_format + self.template.text

    def prompt(self, question: str, budget: int | None) -> Prompt:
        text = self.template.render(question, budget)
        if self.template.chat:
            text = self._as_chat(text)
        tokens = self.encode(text)
        if not tokens:
            raise SamplingError(f"{self.tokenizer.name_or_path} has no tokenizer files. Set the tokenizer.")
        bos = self.tokenizer.bos_token_id
        if not self.template.chat and self.tokenizer.encode("")[:1] == [bos] != tokens[:1]:
            tokens = [bos, *tokens]
        return Prompt(array("i", tokens), THINK if text.rstrip().endswith(THINK) else "")

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: Sequence[int]) -> str:
        if self.tokenizer.is_fast:  # transformers' own method first checks every id, which doubles the time.
            return str(self.tokenizer.backend_tokenizer.decode(list(tokens), skip_special_tokens=False))
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def encode_after(self, before: list[int], text: str) -> list[int]:
        """Tokens that add just `text` to `before`. Some tokenizers put a space before whatever they are given."""
        tail = before[-8:]
        for anchor in ("", "\n", "0"):
            tokens = self.encode(anchor + text)[len(self.encode(anchor)) :]
            if self.decode(tail + tokens) == self.decode(tail) + text:
                return tokens
        return self.encode(text)

    def tokens_until(self, tokens: Sequence[int], reached: Callable[[str], bool]) -> int:
        """Count the fewest first tokens whose text satisfies `reached`."""
        return bisect_left(range(len(tokens)), True, key=lambda count: reached(self.decode(tokens[:count])))

    def _as_chat(self, text: str) -> str:
        name, message = self.tokenizer.name_or_path, {"role": "user", "content": text}
        if not self.tokenizer.chat_template:
            raise SamplingError(
                f'{name} has no chat format. For a base model use the template "worked", '
                "or one of your own with chat = false."
            )
        try:
            undated = _NOW.sub(lambda call: repr(TODAY.strftime(call[2])), self.tokenizer.get_chat_template())
            options = {"chat_template": undated, "tokenize": False, "add_generation_prompt": True}
            return str(self.tokenizer.apply_chat_template([message], **options))
        except Exception as error:  # A chat format is a program that comes with the model.
            raise SamplingError(
                f"The chat format of {name} fails on a user's message ({printable(str(error))}). "
                "Write the whole prompt in a template with chat = false."
            ) from error


def is_thinking(reply: str) -> bool:
    return reply.rfind(THINK) > reply.rfind(END_THINK)


def cue_after(chain: str, template: Template) -> str:
    """What to put after a cut chain so that the model answers."""
    return f"\n{END_THINK}\n\n{template.cue.lstrip()}" if is_thinking(chain) else template.cue


def answer_line(answer: str, stops: Sequence[str], *, whole: bool) -> str:
    """A newline tells the grader that a forced answer is whole, and not the start of a longer number."""
    return answer[: find_stop(answer, stops)] + ("\n" if whole else "")


def find_stop(reply: str, stops: Sequence[str]) -> int | None:
    """Where the first stop string starts. One in the think block ends nothing: a model may muse on its instructions."""
    found = _first(reply, stops, 0)
    if found is None or not 0 <= reply.find(THINK) <= found:
        return found
    closed = reply.find(END_THINK)
    return None if closed < 0 else _first(reply, stops, len(reply) - len(reply[closed + len(END_THINK) :].lstrip()))


def _first(text: str, stops: Sequence[str], start: int) -> int | None:
    return min((at for stop in stops if (at := text.find(stop, start)) >= 0), default=None)
