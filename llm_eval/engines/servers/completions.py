"""A client of the completions endpoint of OpenAI-compatible servers, which can continue a chain."""

from statistics import fmean
from typing import Annotated

from msgspec import Meta, Struct

from llm_eval.engines import Completion, Ending, Request, Workload
from llm_eval.engines.servers.connection import PassingError
from llm_eval.engines.servers.openai import Api, Choice, Fields, UnsupportedError
from llm_eval.prompting import Prompter
from llm_eval.records import TokenId
from llm_eval.settings import Sampling

# Fewer tokens than this may hold only part of a character, and then a server that returns text returns nothing.
FEWEST_TEXT_TOKENS = 4
BROKEN = "\N{REPLACEMENT CHARACTER}"


class _Choice(Choice):
    text: str
    token_ids: list[TokenId] | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None


class _Reply(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None


class CompletionsEngine:
    """Sends and receives token ids where the server can, and text where it cannot."""

    def __init__(self, settings: Sampling, api: Api, prompter: Prompter) -> None:
        self._settings, self._api, self._prompter = settings, api, prompter
        self._eos: int = prompter.tokenizer.eos_token_id or 0
        self._special = {self._eos, *prompter.tokenizer.added_tokens_decoder}
        self._fields = self._all_fields()
        self._text_from: int | None = None  # If prompts go as text: 1 to leave their BOS to the server, or else 0.
        self._fewest = 1

    def try_out(self, prompt: list[int]) -> None:
        """Find a form of request that the server takes and reads as `prompt`, or raise `UnsupportedError`."""
        request = Request(prompt, FEWEST_TEXT_TOKENS, self._settings.seed, ("\n", *self._prompter.template.stop))
        name, reasons = self._api.server.name, []
        has_bos = prompt[0] == self._prompter.tokenizer.bos_token_id
        for text_from in (None, 1, 0) if has_bos else (None, 0):
            self._text_from, self._fields = text_from, self._all_fields()
            try:
                reply = self._fields.agree(lambda: self._send(request))
            except UnsupportedError as error:
                reasons.append(str(error))
                continue
            counted = reply.usage and reply.usage.prompt_tokens
            if self._text_from is not None and counted and counted != len(prompt):
                reasons.append(f"{name} takes no token ids, and reads {len(prompt):,} tokens of text as {counted:,}.")
                continue
            choice = reply.choices[0]
            if self._settings.score and choice.text and not (choice.logprobs and choice.logprobs.values):
                raise UnsupportedError(f"{name} gives no log-probabilities, which a score needs.")
            self._fewest = 1 if choice.token_ids else FEWEST_TEXT_TOKENS
            return
        raise UnsupportedError(reasons[-1])

    def run(self, work: Workload) -> None:
        self._api.server.drive(work.jobs, self._complete)

    def _all_fields(self) -> Fields:
        scores = {"logprobs": 1} if self._settings.score else {}  # llama.cpp takes 0 for none.
        return Fields(self._settings, self._api, return_token_ids=True, skip_special_tokens=False, **scores)

    async def _send(self, request: Request) -> _Reply:
        body = self._fields.body(max(request.limit, self._fewest), request.seed, request.stop)
        as_ids = self._text_from is None
        body["prompt"] = request.tokens if as_ids else self._prompter.decode(request.tokens[self._text_from :])
        return await self._api.server.ask(f"{self._api.base}/completions", _Reply, body)

    async def _complete(self, request: Request) -> Completion:
        server, choice = self._api.server, (await self._send(request)).choices[0]
        ending: Ending = "length" if choice.was_cut(server) else "stop" if choice.stop_string else "eos"
        tokens = choice.token_ids or self._tokenized(request, choice, ending)
        if ending == "eos" and not (choice.token_ids and tokens[-1] in self._special):
            tokens.append(self._eos)  # It stands for whatever ended the reply, which the server leaves out.
        if not tokens:
            raise PassingError(f"{server.name} sent a reply without its tokens.")
        logprobs = choice.logprobs.values if self._settings.score and choice.logprobs else []
        if self._settings.score and choice.text and not logprobs:
            raise PassingError(f"{server.name} sent a reply without its log-probabilities.")
        if logprobs and len(logprobs) < len(tokens):
            logprobs += [fmean(logprobs)] * (len(tokens) - len(logprobs))
        limit = request.limit
        # In text, the rest of a character cannot be told, so a chain must not be left in the middle of one.
        while not choice.token_ids and limit < len(tokens) and self._prompter.decode(tokens[:limit]).endswith(BROKEN):
            limit += 1
        return Completion(tokens, ending, logprobs[: len(tokens)] or None).within(limit)

    def _tokenized(self, request: Request, choice: _Choice, ending: Ending) -> list[int]:
        # Half a character at the limit is dropped, and drawn again by the next request.
        text = (choice.text.rstrip(BROKEN) or choice.text) if ending == "length" else choice.text + choice.stop_string
        return self._prompter.encode_after(request.tokens, text)
