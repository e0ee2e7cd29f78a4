"""What one call asks for, and the order in which its chains are started."""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from llm_eval.errors import SamplingError
from llm_eval.records import ChainId
from llm_eval.settings import MAX_N, Tokens

MAX_SHARDS = 1000
# The samples that a problem gets before the next one has its turn.
# Few enough that every problem is soon reached, and enough that a prompt's prefill is shared.
TURN = 4


class Shard(NamedTuple):
    number: int  # From 1.
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


WHOLE = Shard(1, 1)


def parse_shard(text: str | None) -> Shard:
    """Read "i/k". Shard 0 is shard k, so that a job array can count from 0 or from 1."""
    if text is None:
        return WHOLE
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", str(text))
    if not match or not 1 <= int(match[2]) <= MAX_SHARDS or int(match[1]) > int(match[2]):
        raise SamplingError(f"A shard is i/k, such as 3/8, with i up to k and k up to {MAX_SHARDS:,}; got {text!r}.")
    return Shard(int(match[1]) or int(match[2]), int(match[2]))


class Grid(BaseModel):
    """Samples that were asked for together: `n` for each problem and budget, or one shard of those."""

    model_config = ConfigDict(frozen=True)

    problems: tuple[str, ...]
    budgets: tuple[Tokens, ...]
    n: int = Field(ge=1, le=MAX_N)
    prompted: bool  # Each budget has chains of its own.
    shard: Shard = WHOLE
    first: int | None = Field(default=None, ge=0)  # A token cap allowed only so many chains.
    tried: bool = False  # The call came to its end, so each gap is a request that failed.
    refused: tuple[str, ...] = ()  # Problems that the server would not take.

    def indices(self, problem: str) -> range:
        """A problem's sample indices. They depend on its id alone, so no top-up moves a chain to another shard."""
        return range((self.shard.number - zlib.crc32(problem.encode())) % self.shard.of, self.n, self.shard.of)

    @property
    def size(self) -> int:
        """The number of samples, without regard to `first`."""
        return len(self.budgets) * sum(len(self.indices(problem)) for problem in self.problems)

    def turn_of(self, name: ChainId) -> tuple[int, str]:
        """A chain's round and problem."""
        return name.sample // (TURN * self.shard.of), name.problem

    def chains(self) -> Iterator[tuple[ChainId, tuple[int, ...]]]:
        """Yield each chain with its budgets, in the order of work: round after round, each problem in its turn."""
        kinds = [(budget, (budget,)) for budget in self.budgets] if self.prompted else [(None, self.budgets)]
        indices = {problem: self.indices(problem) for problem in self.problems}
        every = (
            (ChainId(problem, index, stated), budgets)
            for start in range(0, -(-self.n // self.shard.of), TURN)
            for problem in self.problems
            for stated, budgets in kinds
            for index in indices[problem][start : start + TURN]
        )
        return islice(every, self.first)

    def samples(self) -> Iterator[tuple[str, int, int]]:
        """Yield each sample's problem, budget and index."""
        return ((name.problem, budget, name.sample) for name, budgets in self.chains() for budget in budgets)


def latest_shards(grids: Sequence[Grid]) -> list[Grid]:
    """What each shard of the latest split last asked for."""
    return list({grid.shard: grid for grid in grids if grid.shard.of == grids[-1].shard.of}.values())


def absent_shards(shards: Sequence[Grid]) -> list[Shard]:
    count = shards[0].shard.of
    return sorted({Shard(number, count) for number in range(1, count + 1)} - {grid.shard for grid in shards})
