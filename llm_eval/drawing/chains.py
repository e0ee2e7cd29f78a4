"""Grow a chain as far as its longest budget, and cut a sample from it at each."""

from collections.abc import Callable, Generator, Sequence
from math import ceil
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from llm_eval.drawing.seeds import Seeds
from llm_eval.engines import Completion, Job, Request, shared_length
from llm_eval.prompting import END_THINK, Prompter, answer_line, cue_after, find_stop, is_thinking
from llm_eval.records import Chain, ChainId, Cut, Piece
from llm_eval.settings import Sampling

# A long chain is drawn in pieces. That bounds the wait for one request, and what an interruption loses.
PIECE_TOKENS = 4096

Save = Callable[[Piece | Cut, int], None]  # Stores a record, and is told how many tokens it newly cost.


class Wanted(NamedTuple):
    """A chain as far as it is stored, and the budgets at which it lacks a sample."""

    name: ChainId
    chain: Chain
    budgets: Sequence[int]


class Cost(NamedTuple):
    """The most that the wanted samples of a chain can cost, retries aside."""

    requests: int
    tokens: int  # Generated ones.
    prompt_tokens: int  # A prompt counts once, since later requests find it in the cache.


class _Answer(Struct, frozen=True):
    text: str = ""  # With its cue.
    tokens: int = 0
    logprobs: Sequence[float] = ()


def chain_cost(settings: Sampling, prompt_tokens: int, wanted: Wanted, *, thinks: bool) -> Cost:
    chain, caps = wanted.chain, [settings.cap(budget) for budget in wanted.budgets]
    steps = []
    if not chain.ending:
        steps = [max(0, max(caps) - len(chain.ids)), reply_room(settings, thinks=thinks or END_THINK in chain.text)]
    answers = sum(not chain.ending or cap < len(chain.ids) for cap in caps) if settings.mode == "forced" else 0
    requests = sum(ceil(step / PIECE_TOKENS) for step in steps) + answers
    return Cost(requests, sum(steps) + answers * settings.answer_tokens, prompt_tokens if requests else 0)


def reply_room(settings: Sampling, *, thinks: bool) -> int:
    """How far past its cap a chain may go. A prompted reply is cut at `max_tokens`, whatever it holds."""
    return settings.reply_tokens if thinks and settings.mode != "prompted" else 0


class ChainWork(Struct, frozen=True):
    """Draws the samples that are still wanted from one chain."""

    settings: Sampling
    prompter: Prompter
    seeds: Seeds
    prompt: list[int]
    opening: str
    name: ChainId
    chain: Chain
    save: Save

    def job(self, budgets: Sequence[int]) -> Job:
        yield from self._grow_to(self.settings.cap(max(budgets)))
        thought = self._thought_length()
        # Longest first: each forced answer then finds all of its chain in the cache, and spoils none that is needed.
        for budget in sorted(budgets, reverse=True):
            cap = self.settings.cap(budget)
            if thought is not None and thought <= cap:
                cap = max(cap, thought + reply_room(self.settings, thinks=True))
                yield from self._grow_to(cap)
            yield from self._cut(budget, cap)

    def _thought_length(self) -> int | None:
        """The number of tokens to the end of the think block, if that has closed."""
        if END_THINK not in self.chain.text:
            return None
        return self.prompter.tokens_until(self.chain.ids, lambda text: END_THINK in text)

    def _grow_to(self, length: int) -> Job:
        while not self.chain.ending and (start := len(self.chain.ids)) < length:
            tokens, seed = self.prompt + self.chain.ids.tolist(), self.seeds.of(self.name, "chain", start)
            completion = yield Request(tokens, min(length - start, PIECE_TOKENS), seed, self._stops())
            self._record(self._piece(completion), len(completion.tokens))

    def _stops(self) -> tuple[str, ...]:
        """The engine knows nothing of think blocks, so it gets no stop strings until a chat's block has closed."""
        template, text = self.prompter.template, self.chain.text or self.opening
        may_think = is_thinking(text) or (not text and self.prompter.thinks)
        return () if template.chat and may_think else template.stop

    def _piece(self, completion: Completion) -> Piece:
        known, opening, stops = len(self.chain.ids), self.opening, self.prompter.template.stop
        ids = self.chain.ids.tolist() + completion.tokens
        text = opening + self.prompter.decode(ids[:-1] if completion.ending == "eos" else ids)
        # The engine misses a stop string that began in the piece before, and runs on.
        stop = find_stop(text, stops)
        if stop is not None and (completion.ending != "stop" or known or END_THINK in text):
            ids = ids[: self.prompter.tokens_until(ids, lambda start: find_stop(opening + start, stops) is not None)]
        keep, rest = self._difference(text[:stop])
        return Piece(
            chain=self.name,
            keep=keep,
            text=rest,
            ending="stop" if stop is not None else "eos" if completion.ending == "eos" else None,
            ids=ids[known:],
            logprobs=completion.logprobs and [round(value, 5) for value in completion.logprobs[: len(ids) - known]],
        )

    def _cut(self, budget: int, cap: int) -> Job:
        ids, whole = self.chain.ids[:cap], len(self.chain.ids) <= cap
        ended = self.chain.ending if whole else None
        text = self.chain.text if whole else self.opening + self.prompter.decode(ids)
        answer = _Answer()
        if not ended and self.settings.mode == "forced":
            answer = yield from self._force(self.prompt + ids.tolist(), cue_after(text, self.prompter.template))
        keep, rest = self._difference(text)
        scored = len(self.chain.logprobs) >= len(ids)
        cut = Cut(
            chain=self.name,
            budget=budget,
            keep=keep,
            text=rest,
            forced=answer.text,
            ending=ended or ("forced" if answer.text else "length"),
            tokens=len(ids) + answer.tokens,
            prompt_tokens=len(self.prompt),
            score=round(fmean([*self.chain.logprobs[:cap], *answer.logprobs]), 6) if scored else None,
        )
        self._record(cut, answer.tokens)

    def _force(self, tokens: list[int], cue: str) -> Generator[Request, Completion, _Answer]:
        cue_ids, stops = self.prompter.encode(cue), ("\n", *self.prompter.template.stop)
        seed = self.seeds.of(self.name, "answer", len(tokens) - len(self.prompt))
        answer = yield Request(tokens + cue_ids, self.settings.answer_tokens, seed, stops)
        # Some tokenizers drop the space before a first word, so the answer is decoded after its cue.
        both = self.prompter.decode(cue_ids + (answer.tokens[:-1] if answer.ending == "eos" else answer.tokens))
        text = both.removeprefix(self.prompter.decode(cue_ids))
        line = answer_line(text, stops, whole=answer.ending != "length")
        return _Answer(cue + line, len(answer.tokens), answer.logprobs or ())

    def _record(self, record: Piece | Cut, tokens: int) -> None:
        self.save(record, tokens)
        self.chain.apply(record)

    def _difference(self, text: str) -> tuple[int, str]:
        keep = len(self.chain.text) if text.startswith(self.chain.text) else shared_length(self.chain.text, text)
        return keep, text[keep:]
