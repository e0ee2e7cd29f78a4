"""Between a template's text and a model's tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from llm_eval.errors import SamplingError, printable
from llm_eval.templates import Template

THINK, END_THINK = "<think>", "</think>"


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    opening: str  # The reply's <think>, where the chat format has already written it.


@dataclass(frozen=True)
class Prompter:
    """Tokenizes here and not on the server, which would put a second BOS before a chat."""

    tokenizer: Any
    template: Template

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
        return Prompt(tokens, THINK if text.rstrip().endswith(THINK) else "")

    def cue(self, chain: str) -> str:
        """What to put after a cut chain so that the model answers."""
        thinking = chain.rfind(THINK) > chain.rfind(END_THINK)
        return f"\n{END_THINK}\n\n{self.template.cue.lstrip()}" if thinking else self.template.cue

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def _as_chat(self, text: str) -> str:
        name, message = self.tokenizer.name_or_path, {"role": "user", "content": text}
        if not self.tokenizer.chat_template:
            raise SamplingError(
                f'{name} has no chat format. For a base model use the template "worked", '
                "or one of your own with chat = false."
            )
        try:
            return str(self.tokenizer.apply_chat_template([message], tokenize=False, add_generation_prompt=True))
        except Exception as error:  # A chat format is a program that comes with the model.
            raise SamplingError(
                f"The chat format of {name} fails on a user's message ({printable(str(error))}). "
                "Write the whole prompt in a template with chat = false."
            ) from error
