"""Whole replies from an OpenAI-compatible server. They need no tokenizer, and cannot be cut or continued."""

from collections.abc import Generator, Iterable
from statistics import fmean
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from llm_eval.engines import RefusedError
from llm_eval.engines.servers.connection import PassingError
from llm_eval.engines.servers.openai import Api, Choice, Fields, UnsupportedError
from llm_eval.prompting import END_THINK, THINK, is_thinking
from llm_eval.settings import Sampling

TRIAL_TOKENS = 16
# OpenAI's reasoning models answer HTTP 400 with this, when the limit is reached before anything can be shown.
_LIMIT_REACHED = "output limit was reached"


class Question(NamedTuple):
    text: str
    limit: int
    seed: int
    stop: tuple[str, ...] = ()


class Reply(NamedTuple):
    text: str  # With its thinking in a think block, which is empty if the host hides it.
    cut: bool
    tokens: int
    thinking_tokens: int
    prompt_tokens: int
    score: float | None = None
    uncounted: bool = False  # The server gave no usage, so `tokens` is the limit.


ReplyJob = Generator[Question, Reply, None]


class _Block(Struct):
    text: str = ""
    thinking: "list[_Block] | str" = ""


class _Message(Struct):
    content: str | list[_Block] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None

    def parts(self) -> tuple[str, str]:
        """The thinking that was sent apart from the rest, and the rest."""
        thought = self.reasoning_content or self.reasoning or ""
        if isinstance(self.content, list):
            thought += "".join(_joined(block.thinking) for block in self.content)
        return thought, _joined(self.content or "")


class _Choice(Choice):
    message: _Message | None = None
    text: str | None = None  # A completion has this in place of a message.


class _Details(Struct):
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: Annotated[int, Meta(ge=0)] = 0
    completion_tokens: Annotated[int, Meta(ge=0)] = 0
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class _Reply(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None


class ReplyEngine:
    """Sends a text as a user's message, whose chat format is left to the server, or else `plain`, to be continued."""

    def __init__(self, settings: Sampling, api: Api, *, plain: bool) -> None:
        self._settings, self._api, self._plain = settings, api, plain
        self._url = f"{api.base}/completions" if plain else f"{api.base}/chat/completions"
        self._fields = Fields(settings, api, **({"logprobs": 1 if plain else True} if settings.score else {}))

    def try_out(self, text: str, stop: tuple[str, ...]) -> Reply:
        """Find a form of request that the server takes, or raise `UnsupportedError`. Returns the start of a reply."""
        question, name = Question(text, TRIAL_TOKENS, self._settings.seed, stop), self._api.server.name
        reply = self._fields.agree(lambda: self._answer(question))
        if reply.thinking_tokens and self._settings.mode == "forced":
            raise UnsupportedError("The model thinks, and forcing it needs its tokenizer: --set tokenizer=NAME.")
        if reply.uncounted and reply.thinking_tokens and self._settings.mode == "capped":
            raise UnsupportedError(f'{name} counts no tokens, so thinking cannot be capped. Use the mode "prompted".')
        fewest = len(reply.text.split()) if reply.uncounted else reply.tokens - reply.thinking_tokens
        if fewest > 2 * TRIAL_TOKENS:
            raise UnsupportedError(f"{name} ignores the limit on a reply's length, so no budget can be kept.")
        if self._settings.score and reply.score is None:
            raise UnsupportedError(f"{name} gives no log-probabilities, which a score needs.")
        return reply

    def run(self, jobs: Iterable[ReplyJob]) -> None:
        self._api.server.drive(jobs, self._answer)

    async def _answer(self, question: Question) -> Reply:
        server, body = self._api.server, self._fields.body(question.limit, question.seed, question.stop)
        body |= {"prompt": question.text} if self._plain else {"messages": [{"role": "user", "content": question.text}]}
        try:
            reply = await server.ask(self._url, _Reply, body)
        except RefusedError as error:
            if _LIMIT_REACHED not in error.body:
                raise
            return Reply(THINK, True, question.limit, question.limit, 0)
        choice, usage = reply.choices[0], reply.usage or _Usage()
        if choice.message is None and choice.text is None:
            raise PassingError(f"{server.name} sent a malformed reply, with neither a message nor a text.")
        message, details = choice.message or _Message(choice.text), usage.completion_tokens_details or _Details()
        cut, (thought, text) = choice.was_cut(server), message.parts()
        # Some hosts count hidden thinking in the total alone.
        tokens = max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens)
        counted = details.reasoning_tokens or tokens - usage.completion_tokens
        if not (thought or text or counted or cut) and message.content is None:
            raise PassingError(f"{server.name} sent a reply without content.")
        if thought or counted or (cut and not text and not self._plain):
            text = THINK + thought + (END_THINK + text if text or not cut else "")
        logprobs = choice.logprobs.values if self._settings.score and choice.logprobs else []
        score = round(fmean(logprobs), 6) if logprobs else None
        if uncounted := not tokens:
            tokens = question.limit
        thinking = counted or round(tokens * _thinking_share(text))
        return Reply(text, cut, tokens, thinking, usage.prompt_tokens, score, uncounted)


def _joined(content: str | list[_Block]) -> str:
    return content if isinstance(content, str) else "".join(block.text for block in content)


def _thinking_share(text: str) -> float:
    """Stands in for a count of the thinking's tokens, where the server gives none."""
    thought, closed, rest = text.removeprefix(THINK).partition(END_THINK)
    return len(thought) / max(len(thought) + len(rest), 1) if closed else float(is_thinking(text))
