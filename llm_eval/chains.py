"""Grow a chain from one budget to the next, and cut a sample from it at each."""

import hashlib
from bisect import bisect_left
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from llm_eval.engines import Completion, Job, Request, shared_length
from llm_eval.prompting import Prompt, Prompter
from llm_eval.records import Chain, ChainId, Cut, Piece
from llm_eval.settings import Sampling

# A long chain is drawn in pieces. That bounds the wait for one request, and what an interruption loses.
PIECE_TOKENS = 4096


@dataclass(frozen=True)
class ChainWork:
    """The samples that are still wanted from one chain."""

    settings: Sampling
    prompter: Prompter
    prompt: Prompt
    id: ChainId
    chain: Chain
    save: Callable[[Piece | Cut, int], None]  # Takes a record into `chain`, and the number of tokens it newly cost.

    def job(self, budgets: Sequence[int]) -> Job:
        for budget in budgets:
            cap = self.settings.cap(budget)
            while not self.chain.ending and len(self.chain.ids) < cap:
                yield from self._grow(min(cap - len(self.chain.ids), PIECE_TOKENS))
            yield from self._cut(budget, cap)

    def _grow(self, limit: int) -> Job:
        known, stops = list(self.chain.ids), self.prompter.template.stop
        completion = yield Request(self.prompt.tokens + known, limit, self._seed("chain", len(known)), stops)
        ids, ending = known + completion.tokens, completion.ending
        text = self.prompter.decode(ids[:-1] if ending == "eos" else ids)
        if _holds(text, stops):
            # The engine misses a stop string that began in the piece before, and runs on.
            last = bisect_left(range(len(ids)), True, key=lambda n: _holds(self.prompter.decode(ids[: n + 1]), stops))
            ids, text, ending = ids[: last + 1], _before(text, stops), "stop"
        keep, rest = self._difference(self.prompt.opening + text)
        piece = Piece(
            chain=self.id, keep=keep, text=rest, ending=None if ending == "length" else ending, ids=ids[len(known) :]
        )
        self.save(piece, len(completion.tokens))

    def _cut(self, budget: int, cap: int) -> Job:
        ids = list(self.chain.ids[:cap])
        ended = self.chain.ending if len(self.chain.ids) <= cap else None
        text = self.chain.text if ended else self.prompt.opening + self.prompter.decode(ids)
        forced, cost = "", 0
        if not ended and self.settings.mode == "forced":
            forced, cost = yield from self._force(ids, self.prompter.cue(text))
        keep, rest = self._difference(text)
        cut = Cut(
            chain=self.id,
            budget=budget,
            keep=keep,
            text=rest,
            forced=forced,
            ending=ended or ("forced" if forced else "length"),
            tokens=len(ids) + cost,
            prompt_tokens=len(self.prompt.tokens),
        )
        self.save(cut, cost)

    def _force(self, ids: list[int], cue: str) -> Generator[Request, Completion, tuple[str, int]]:
        """Return the cue with the model's answer to it, and the answer's length in tokens."""
        cue_ids, stops = self.prompter.encode(cue), ("\n", *self.prompter.template.stop)
        seed = self._seed("answer", len(ids))
        answer = yield Request(self.prompt.tokens + ids + cue_ids, self.settings.answer_tokens, seed, stops)
        # Some tokenizers drop the space before a first word, so the answer is decoded after its cue.
        both = self.prompter.decode(cue_ids + (answer.tokens[:-1] if answer.ending == "eos" else answer.tokens))
        text = _before(both.removeprefix(self.prompter.decode(cue_ids)), stops)
        # The newline tells the grader that the answer is whole, and not the start of a longer number.
        return cue + text + ("" if answer.ending == "length" else "\n"), len(answer.tokens)

    def _difference(self, text: str) -> tuple[int, str]:
        keep = shared_length(self.chain.text, text)
        return keep, text[keep:]

    def _seed(self, purpose: str, position: int) -> int:
        """Hash the request's place in the run, so that no order of top-ups can make two requests share a seed."""
        place = repr((self.settings.seed, *self.id, purpose, position))
        return int.from_bytes(hashlib.sha256(place.encode()).digest()[:4]) >> 1


def _holds(text: str, stops: Sequence[str]) -> bool:
    return any(stop in text for stop in stops)


def _before(text: str, stops: Sequence[str]) -> str:
    return text[: min((text.index(stop) for stop in stops if stop in text), default=len(text))]
