"""The seed of each request. It depends on the request's place in the run, and on no order of top-ups or shards."""

import hashlib
from array import array
from dataclasses import dataclass, field

from llm_eval.records import ChainId


@dataclass(frozen=True)
class Seeds:
    """Seeds of 31 bits, the most that every server takes, for a run of `samples` samples a prompt."""

    run: int
    samples: int
    _first: dict[tuple[str, int | None], "array[int]"] = field(default_factory=dict)

    def of(self, chain: ChainId, purpose: str, position: int) -> int:
        """The seed for the tokens from `position` on. No two chains of one prompt start with the same."""
        if position:
            return _hashed(self.run, *chain, purpose, position)
        prompt = chain.problem, chain.prompted
        if prompt not in self._first:
            self._first[prompt] = self._distinct(*prompt)
        return self._first[prompt][chain.sample]

    def _distinct(self, problem: str, prompted: int | None) -> "array[int]":
        """Each sample's first seed, hashed again if an earlier one has it. Among 100,000, about two do."""
        seeds: dict[int, None] = {}
        for sample in range(self.samples):
            seed = _hashed(self.run, problem, sample, prompted, "chain", 0)
            while seed in seeds:
                seed = _hashed(seed, sample)
            seeds[seed] = None
        return array("i", seeds)


def _hashed(*place: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(place).encode()).digest()[:4]) >> 1
