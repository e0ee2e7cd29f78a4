"""The seed of each request. It depends on the request's place in the run, and on no order of top-ups or shards."""

import hashlib
from dataclasses import dataclass, field

from llm_eval.records import ChainId


@dataclass(frozen=True)
class Seeds:
    """Seeds of 31 bits, the most that every server takes, for a run of `samples` samples a prompt."""

    run: int
    samples: int
    _replaced: dict[tuple[str, int | None], dict[int, int]] = field(default_factory=dict)

    def of(self, chain: ChainId, purpose: str, position: int) -> int:
        """The seed for the tokens from `position` on. No two chains of one prompt start with the same."""
        if position == 0:
            prompt = chain.problem, chain.prompted
            if prompt not in self._replaced:
                self._replaced[prompt] = self._replace_clashes(*prompt)
            if chain.sample in self._replaced[prompt]:
                return self._replaced[prompt][chain.sample]
        return _hashed(self.run, *chain, purpose, position)

    def _replace_clashes(self, problem: str, prompted: int | None) -> dict[int, int]:
        """Give the next free seed to each sample whose hash an earlier one has. Among 100,000, about two do."""
        taken: set[int] = set()
        replaced = {}
        for sample in range(self.samples):
            seed = _hashed(self.run, problem, sample, prompted, "chain", 0)
            while seed in taken:
                seed = replaced[sample] = _hashed(seed, sample)
            taken.add(seed)
        return replaced


def _hashed(*place: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(place).encode()).digest()[:4]) >> 1
