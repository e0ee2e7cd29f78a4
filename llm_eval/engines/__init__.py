"""The contract between sampling and whatever generates the tokens."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from msgspec import Struct

from llm_eval.errors import SamplingError

Ending = Literal["eos", "stop", "length"]
Decode = Callable[[Sequence[int]], str]
Asked = TypeVar("Asked")
Result = TypeVar("Result")


class Request(Struct, frozen=True):
    """Continue `tokens` by at most `limit` more, or until the new text holds one of `stop`."""

    tokens: list[int]
    limit: int
    seed: int
    stop: tuple[str, ...] = ()


class Completion(Struct, frozen=True):
    """At least one new token. Those of the stop string, or the end-of-sequence token, are included."""

    tokens: list[int]
    ending: Ending
    logprobs: list[float] | None = None  # One for each token, if the settings ask for a score.

    def within(self, limit: int) -> "Completion":
        """Drop what is past the limit, as speculative decoding or another count of the tokens can leave."""
        if len(self.tokens) <= limit:
            return self
        return Completion(self.tokens[:limit], "length", self.logprobs and self.logprobs[:limit])


class RefusedError(SamplingError):
    """The server will never accept this request."""

    def __init__(self, message: str, status: int, body: str) -> None:
        super().__init__(message)
        self.status, self.body = status, body


# A job is the work on one chain. Its requests overlap, so an engine should keep its cache from one to the next.
Job = Generator[Request, Completion, None]


@dataclass(frozen=True)
class Workload:
    """Jobs, and what is known of them in advance."""

    jobs: Iterable[Job]
    count: int
    prefix: list[int]  # Every request starts with these tokens, and has at least one more.
    # The most tokens in a request and its completion. Only a model that thinks though nothing said it would goes past.
    longest: int


class Engine(Protocol):
    def run(self, work: Workload) -> None:
        """Drive the jobs, from one thread. Raise `IncompleteRunError` if any was dropped because a request failed."""


def check_fits(tokens: int, context: int | None, holder: str) -> None:
    """Refuse a request and its completion that are longer than a context, if that is known."""
    if context and tokens > context:
        raise SamplingError(
            f"The longest prompt and reply need {tokens:,} tokens, but {holder} has a context of {context:,}. "
            "Lower the budget, or shorten the prompt."
        )


def advance(job: Generator[Asked, Result, None], completion: Result) -> Asked | None:
    """Hand a job its completion, and get its next request, if it has one."""
    try:
        return job.send(completion)
    except StopIteration:
        return None


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """Count the items with which both sequences start."""
    if first[: len(second)] == second[: len(first)]:
        return min(len(first), len(second))
    differences = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))
