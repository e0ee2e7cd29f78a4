"""What the endpoints of an OpenAI-compatible server share: finding them, and agreeing on a request's fields."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from llm_eval.engines import RefusedError, Result
from llm_eval.engines.servers.client import Server
from llm_eval.engines.servers.connection import PassingError
from llm_eval.engines.servers.listing import Served, find_model, list_models
from llm_eval.engines.servers.sglang import NAN, distribution
from llm_eval.errors import SamplingError
from llm_eval.records import Logprob
from llm_eval.settings import Sampling

_OPENAI_FIELDS = {"n", "temperature", "top_p", "frequency_penalty", "presence_penalty", "seed", "stop"}


class UnsupportedError(SamplingError):
    """An endpoint cannot draw the samples that the settings ask for."""


class AbsentError(UnsupportedError):
    """The server has no such endpoint."""


class _Token(Struct):
    logprob: Logprob


class Logprobs(Struct):
    """Chat lists them as `content`, and so do llama.cpp's completions."""

    token_logprobs: list[Logprob] | None = None
    content: list[_Token] | None = None

    @property
    def values(self) -> list[float]:
        return self.token_logprobs or [token.logprob for token in self.content or ()]


class Choice(Struct, kw_only=True):
    finish_reason: str
    logprobs: Logprobs | None = None
    stop_reason: int | str | None = None  # What it stopped at, from vLLM.
    matched_stop: int | str | None = None  # The same, from SGLang.

    @property
    def stop_string(self) -> str:
        stop = self.stop_reason if isinstance(self.stop_reason, str) else self.matched_stop
        return stop if isinstance(stop, str) else ""

    def was_cut(self, server: Server) -> bool:
        """Tell a reply that reached its limit from one that ended. Any other is no sample."""
        if self.stop_string == NAN:
            raise PassingError(f"{server.name} computed NaN for a token.")
        if self.finish_reason == "content_filter":
            raise RefusedError(f"{server.name} withheld a reply (content_filter).", 200, "")
        if self.finish_reason not in ("length", "stop", "eos", "eos_token", "stop_sequence", "end_turn"):
            raise PassingError(f"{server.name} aborted a request: {server.quote(self.finish_reason)}")
        return self.finish_reason == "length"


@dataclass(frozen=True)
class Api:
    """Where a server's API starts, and its entry for the run's model."""

    server: Server
    base: str
    model: Served

    @classmethod
    def find(cls, server: Server, name: str) -> "Api":
        """Look for the API under the address as given and with /v1 added, the likelier first."""
        path = urlsplit(server.address).path
        bases = [server.address, f"{server.address}/v1"]
        if not path:
            bases.reverse()
        elif path.endswith("/v1"):
            bases.pop()

        async def listed(base: str) -> list[Served] | None:
            try:
                return await list_models(server, base)
            except SamplingError as error:  # Even a key that is refused here may be allowed to sample.
                if isinstance(error, PassingError) and error.trouble != "reply":
                    raise
                return None

        for base in bases:
            if models := server.wait_for(server.retrying(listed, base)):
                api = cls(server, base, find_model(server, models, name))
                server.on_return = api.check_model
                return api
        return cls(server, bases[0], Served(id=name))  # A host that lists no models has many, and checks the name.

    async def check_model(self) -> None:
        find_model(self.server, await list_models(self.server, self.base), self.model.id)


class Fields:
    """The fields of a request, less those that the server turns out to refuse and the samples can do without."""

    def __init__(self, settings: Sampling, api: Api, **own: object) -> None:
        self._server, self._limit_name = api.server, "max_tokens"
        self._dropped: set[str] = set()
        self._fixed = {"model": api.model.id, **distribution(settings), **own}
        if api.model.owned_by == "llamacpp":
            # It has a dozen more samplers, and unlike the others applies the temperature last.
            self._fixed |= {"samplers": ["temperature", "top_k", "top_p"], "mirostat": 0, "dynatemp_range": 0}
        chosen = {"temperature": settings.temperature != 1, "top_p": settings.top_p != 1, "top_k": settings.top_k}
        needed = {"model", "logprobs", *(name for name in chosen if chosen[name])}
        self._optional = {*self._fixed, "seed", "stop"} - needed

    def body(self, limit: int, seed: int, stop: tuple[str, ...]) -> dict[str, Any]:
        body = {**self._fixed, self._limit_name: limit, "seed": seed}
        if stop:
            body["stop"] = stop
        for name in self._dropped:
            body.pop(name, None)
        return body

    def agree(self, trial: Callable[[], Awaitable[Result]]) -> Result:
        """Repeat a small request, with fewer fields after each refusal, until the server takes it."""
        while True:
            try:
                return self._server.wait_for(self._server.retrying(lambda _: trial(), None))
            except RefusedError as error:
                if error.status in (404, 405, 501):
                    raise AbsentError(str(error)) from None
                if error.status not in (400, 422) or not self._give_way(set(re.findall(r"\w+", error.body))):
                    raise UnsupportedError(str(error)) from None

    def _give_way(self, words: set[str]) -> bool:
        """Change what a refusal names, or else drop all that is not OpenAI's own. Tell whether anything changed."""
        if self._limit_name == "max_tokens" and "max_completion_tokens" in words:
            self._limit_name = "max_completion_tokens"
            return True
        left = self._optional - self._dropped
        unwanted = left & words or left - _OPENAI_FIELDS
        self._dropped |= unwanted
        return bool(unwanted)
