"""A client of SGLang's native API."""

from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from llm_eval.engines import Completion, Ending, RefusedError, Request, Workload, check_fits
from llm_eval.engines.servers.bundling import Bundler
from llm_eval.engines.servers.client import Server
from llm_eval.engines.servers.connection import PassingError
from llm_eval.engines.servers.listing import Served, find_model, list_models
from llm_eval.errors import SamplingError
from llm_eval.records import Logprob, TokenId
from llm_eval.settings import Sampling

NAN = "NaN happened"  # What SGLang says that it stopped at, when it has drawn an invalid token.


class _Info(Struct):
    model_path: str
    served_model_name: str | None = None


class _Finish(Struct):
    type: Literal["stop", "length", "abort"]
    matched: int | str | None = None
    message: str | None = None


class _Meta(Struct):
    finish_reason: _Finish
    completion_tokens: int = 0
    output_token_logprobs: tuple[tuple[Logprob, Any, Any], ...] = ()


class _Reply(Struct):
    meta_info: _Meta
    output_ids: list[TokenId] = []


def distribution(settings: Sampling) -> dict[str, object]:
    """Spell out every field, since a server fills a gap from the model's files or with defaults of its own."""
    chosen = {"temperature": settings.temperature, "top_p": settings.top_p, "top_k": settings.top_k or -1}
    return {
        "n": 1,
        **chosen,
        "min_p": 0.0,
        "frequency_penalty": 0.0,
        "presence_penalty": 0.0,
        "repetition_penalty": 1.0,
    }


class SGLangEngine:
    """Makes one request for each sample, so that each has its own seed and can fail alone.

    The server's prefix cache makes that as cheap as asking for n at once.
    """

    def __init__(self, settings: Sampling, server: Server) -> None:
        self._settings, self._server, self._root = settings, server, server.address.removesuffix("/v1")
        self._distribution = distribution(settings) | {
            "min_new_tokens": 0,
            "ignore_eos": False,
            "no_stop_trim": True,
            "skip_special_tokens": False,
        }
        self._context = server.wait_for(self._meet())
        self._bundler = Bundler(self._send_many)
        server.on_return = self._check_model

    def run(self, work: Workload) -> None:
        check_fits(work.longest, self._context, "the server")
        self._server.drive(work.jobs, self._generate)

    async def _meet(self) -> int | None:
        """Check the model, and return the length of its context if the server tells it."""
        try:
            await self._server.retrying(lambda _: self._check_model(), None)
        except (RefusedError, PassingError) as error:
            if isinstance(error, PassingError) and error.trouble != "reply":
                raise
            raise SamplingError(f'{error}\nIt does not answer as SGLang does. For others, set api "openai".') from None
        with suppress(RefusedError, PassingError):
            return next((model.context for model in await list_models(self._server, f"{self._root}/v1")), None)
        return None

    async def _check_model(self) -> None:
        try:
            info = await self._server.ask(f"{self._root}/get_model_info", _Info)  # The only name that the router knows.
        except RefusedError:
            info = await self._server.ask(f"{self._root}/model_info", _Info)
        find_model(self._server, [Served(id=info.model_path, root=info.served_model_name)], self._settings.model)

    async def _send_many(self, requests: list[Request]) -> list[_Reply]:
        body = self._body([request.tokens for request in requests], [self._how(request) for request in requests])
        return await self._server.ask(f"{self._root}/generate", list[_Reply], body)

    def _body(self, tokens: object, how: object) -> dict[str, object]:
        return {"input_ids": tokens, "sampling_params": how} | (
            {"return_logprob": True} if self._settings.score else {}
        )

    def _how(self, request: Request) -> dict[str, object]:
        return self._distribution | {
            "max_new_tokens": request.limit,
            "sampling_seed": request.seed,
            "stop": request.stop,
        }

    async def _generate(self, request: Request) -> Completion:
        server, reply = self._server, await self._bundler.reply_to(request)
        if reply is None:
            reply = await server.ask(f"{self._root}/generate", _Reply, self._body(request.tokens, self._how(request)))
        finish, count = reply.meta_info.finish_reason, reply.meta_info.completion_tokens
        if finish.type == "abort":
            raise PassingError(f"{server.name} aborted a request: {server.quote(finish.message or 'no reason given')}")
        if finish.matched == NAN:
            raise PassingError(f"{server.name} computed NaN for a token.")
        if not 0 < count <= len(reply.output_ids):
            raise PassingError(f"{server.name} sent a reply without its tokens.")
        logprobs = [entry[0] for entry in reply.meta_info.output_token_logprobs[:count]]
        if self._settings.score and len(logprobs) < count:
            raise PassingError(f"{server.name} sent a reply without its log-probabilities.")
        ending: Ending = "length" if finish.type == "length" else "stop" if isinstance(finish.matched, str) else "eos"
        return Completion(reply.output_ids[-count:], ending, logprobs or None).within(request.limit)
