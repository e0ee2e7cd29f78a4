"""The lines of a run's log, and the chains that they add up to.

A chain's text is stored once. A record gives a text as `keep`, the number of characters that it shares with the
chain so far, and `text`, what follows them. Those are few for a cut: a token can end in the middle of a character.
A reply that cannot be continued, as in a chat, is a cut that holds its whole text, and its chain has no pieces.
"""

from array import array
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct, field

TokenId = Annotated[int, Meta(ge=0, lt=2**31)]
Logprob = Annotated[float, Meta(ge=-1e100, le=1e100)]  # The log would hold NaN or infinity as null, and be unreadable.


class ChainId(NamedTuple):
    problem: str
    sample: int
    prompted: int | None  # The budget in its prompt, if it has one.


class Piece(Struct, tag="piece", tag_field="kind", kw_only=True, omit_defaults=True, gc=False):
    """More tokens of a chain."""

    chain: ChainId
    keep: int
    text: str
    ending: Literal["eos", "stop"] | None
    ids: list[TokenId]
    logprobs: list[float] | None = None  # One for each of `ids`.


class Cut(Struct, tag="cut", tag_field="kind", kw_only=True, omit_defaults=True, gc=False):
    """A sample: a chain as far as one budget lets it go."""

    chain: ChainId
    budget: int
    keep: int
    text: str
    forced: str = ""  # The cue and the answer that follows it.
    ending: Literal["eos", "stop", "length", "forced"]
    tokens: int
    prompt_tokens: int
    score: float | None = None  # The mean log-probability of its `tokens`.
    apart: bool = False  # It is a reply of its own, and no part of its chain.
    uncounted: bool = False  # The server gave no counts, and `tokens` is the most that it can have cost.


class Chain(Struct):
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
            self.ids.fromlist(record.ids)
