"""Keep a run within a number of generated tokens."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from llm_eval.drawing import Cost, Draw, Save, Wanted
from llm_eval.prompting import END_THINK
from llm_eval.records import ChainId, Cut, Piece


class _OverdrawnError(Exception):
    """A chain needs more than was set aside for it, and there is no more."""


@dataclass
class _Claim:
    wanted: Wanted
    tokens: int
    samples: int
    thinking: bool = False


class TokenCap:
    """Starts a chain only if the most that it can cost is left, and lets every chain finish that it started.

    So the cap is never passed, and no chain is dropped for being long.
    """

    def __init__(
        self, allowance: int, chains: Iterator[tuple[int | None, Wanted]], cost: Callable[[Wanted], Cost]
    ) -> None:
        self._free, self._chains, self._cost = allowance, chains, cost
        self._next = next(chains, None)
        self._claims: dict[ChainId, _Claim] = {}

    @property
    def affords_more(self) -> bool:
        if self._next is None:
            return False
        return self._cost(self._next[1]).tokens <= max(self._free, 0)

    @property
    def stopped_at(self) -> int | None:
        """The place of the first chain that was not started, if there is one and it has a place."""
        return self._next[0] if self._next else None

    def run(self, draw: Draw, count: int, save: Save) -> bool:
        """Draw what the cap allows, and tell whether every chain that started could finish."""

        def spend(record: Piece | Cut, tokens: int) -> None:
            save(record, tokens)
            self._settle(record, tokens)

        try:
            while self.affords_more:  # Chains seldom cost their most, and each pass spends what the last left over.
                draw(self._affordable(), count, spend)
        except _OverdrawnError:
            return False
        return True

    def _affordable(self) -> Iterator[Wanted]:
        while self._next and self.affords_more:
            wanted, self._next = self._next[1], next(self._chains, None)
            self._claims[wanted.name] = claim = _Claim(wanted, self._cost(wanted).tokens, len(wanted.budgets))
            self._free -= claim.tokens
            yield wanted

    def _settle(self, record: Piece | Cut, tokens: int) -> None:
        claim = self._claims[record.chain]
        claim.tokens -= tokens
        if isinstance(record, Cut):
            claim.samples -= 1
            if not claim.samples:
                self._free += self._claims.pop(record.chain).tokens
        elif not (record.ending or claim.thinking) and END_THINK in claim.wanted.chain.text_of(record):
            # A model whose tokenizer gave no hint of thinking gets room for its reply only now.
            thinking = claim.wanted._replace(chain=replace(claim.wanted.chain, text=END_THINK))
            room = self._cost(thinking).tokens - self._cost(claim.wanted).tokens
            if room > max(self._free, 0):
                raise _OverdrawnError
            claim.thinking, claim.tokens, self._free = True, claim.tokens + room, self._free - room
