"""The lines of a run's log, and the chains that they add up to.

A chain's text is stored once. A record gives a text as `keep`, the number of characters that it shares with the
chain so far, and `text`, what follows them. Those are few for a cut: a token can end in the middle of a character.
A chat API cannot continue a reply, so its samples are cuts that hold their whole text, and their chains have no pieces.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from llm_eval.errors import SamplingError

TokenId = Annotated[int, Field(ge=0, lt=2**31)]


def _absent(value: object) -> bool:
    return value is None


class ChainId(NamedTuple):
    problem: str
    sample: int
    prompted: int | None  # The budget in its prompt, if it has one.


class Piece(BaseModel):
    """More tokens of a chain."""

    kind: Literal["piece"] = "piece"
    chain: ChainId
    keep: int
    text: str
    ending: Literal["eos", "stop"] | None
    ids: list[TokenId]
    logprobs: list[float] | None = Field(default=None, exclude_if=_absent)  # One for each of `ids`.


class Cut(BaseModel):
    """A sample: a chain as far as one budget lets it go."""

    kind: Literal["cut"] = "cut"
    chain: ChainId
    budget: int
    keep: int
    text: str
    forced: str = ""  # The cue and the answer that follows it.
    ending: Literal["eos", "stop", "length", "forced"]
    tokens: int
    prompt_tokens: int
    score: float | None = Field(default=None, exclude_if=_absent)  # The mean log-probability of its `tokens`.


@dataclass
class Chain:
    ids: "array[int]" = field(default_factory=lambda: array("i"))
    text: str = ""
    ending: Literal["eos", "stop"] | None = None
    budgets: set[int] = field(default_factory=set)
    logprobs: "array[float]" = field(default_factory=lambda: array("d"))  # Of the first `ids`, as far as all have one.

    def text_of(self, record: Piece | Cut) -> str:
        return self.text[: record.keep] + record.text

    def apply(self, record: Piece | Cut) -> None:
        if isinstance(record, Cut):
            self.budgets.add(record.budget)
        else:
            self.text, self.ending = self.text_of(record), record.ending
            if record.logprobs and len(self.logprobs) == len(self.ids):
                self.logprobs.extend(record.logprobs)
            self.ids.extend(record.ids)


_RECORD: TypeAdapter[Piece | Cut] = TypeAdapter(Annotated[Piece | Cut, Field(discriminator="kind")])


def read_records(log: Path) -> Iterator[tuple[Piece | Cut, int]]:
    """Yield each record with the offset of its end. A last line without its newline was torn, and is left out."""
    if not log.exists():
        return
    end = 0
    with log.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.endswith(b"\n"):
                return
            end += len(line)
            if line.isspace():
                continue
            try:
                yield _RECORD.validate_json(line), end
            except ValidationError:
                raise SamplingError(
                    f"Line {number} of {log} is damaged. Restore the file, or delete that line and all after it."
                ) from None
