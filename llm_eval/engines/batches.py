"""Next-token logits for rows of tokens, from a cache of what each row has seen."""

from typing import Any, Protocol

import torch
from torch import Tensor

from llm_eval.engines import Workload, attention, shared_length

CPU_CACHE_BYTES = 2**31
PREFILL_TOKENS = 256  # The most in one pass, which bounds the table of attention scores.
TRICKLE_TOKENS = 32  # Up to this many unseen tokens ride along with the other rows, one a step.


class Batch(Protocol):
    size: int

    def keep(self, rows: list[int]) -> None:
        """Renumber: row i becomes what ``rows[i]`` was, which is either i or a row past the new end."""

    def step(self, rows: list[list[int]]) -> tuple[Tensor, dict[int, int]]:
        """Work towards each row's next token. Returns logits, and for each row that is ready, its index in them."""


def make_batch(model: Any, work: Workload, size: int) -> Batch:
    """Use the shared cache where the architecture allows it."""
    if model.config.model_type in attention.ARCHITECTURES:
        return SharedBatch(model, work, size)
    return PlainBatch(model)


class PlainBatch:
    """One row at a time, on the model's own cache. This suits any architecture."""

    size = 1

    def __init__(self, model: Any) -> None:
        self._model = model
        self._seen: list[int] = []
        self._cache: dict[str, Any] = {}

    def keep(self, rows: list[int]) -> None:
        pass

    def step(self, rows: list[list[int]]) -> tuple[Tensor, dict[int, int]]:
        (tokens,) = rows
        if tokens[:-1] != self._seen or not self._cache:
            self._seen, self._cache = [], {}
        unseen = torch.tensor([tokens[len(self._seen) :]], device=self._model.device)
        output = self._model(input_ids=unseen, use_cache=True, logits_to_keep=1, **self._cache)
        self._seen = list(tokens)
        # Its name depends on the version of transformers.
        self._cache = {name: cache for name, cache in output.items() if name in ("cache", "past_key_values")}
        return output.logits[:, -1], {0: 0}


class SharedBatch:
    """Many rows at a time. The common prefix is held once, and rows that agree so far are computed once."""

    def __init__(self, model: Any, work: Workload, size: int) -> None:
        model.set_attn_implementation(attention.NAME)
        self._model = model
        self._prefix = self._allocate(1, 0)
        prefix = self._allocate(1, len(work.prefix))
        self._prefill(prefix, work.prefix, 0)
        self._prefix, self._shared = prefix, len(work.prefix)

        length = work.longest - self._shared
        room = torch.cuda.mem_get_info()[0] // 2 if model.device.type == "cuda" else CPU_CACHE_BYTES
        self.size = max(1, min(size, work.count, room // (self._allocate(1, 1).nbytes * length)))
        self._cache = self._allocate(self.size, length)
        self._seen: list[list[int]] = []

    def keep(self, rows: list[int]) -> None:
        for row, source in enumerate(rows):
            if row != source:
                self._copy(source, row, len(self._seen[source]))
        del self._seen[len(rows) :]

    def step(self, rows: list[list[int]]) -> tuple[Tensor, dict[int, int]]:
        self._seen += [[] for _ in rows[len(self._seen) :]]
        rows = [whole[self._shared :] for whole in rows]
        # All catch up first: below, `_seen` runs one token ahead of the cache, and must not be copied from.
        for row, tokens in enumerate(rows):
            self._catch_up(row, tokens[:-1])
        histories: dict[tuple[int, ...], int] = {}
        wanted: dict[int, int] = {}  # The histories that need logits, each with its index in them.
        distinct: list[int] = []
        sources, ready = [], {}
        for row, tokens in enumerate(rows):
            seen = self._seen[row] = tokens[: len(self._seen[row]) + 1]
            sources.append(source := histories.setdefault(tuple(seen), len(histories)))
            if source == len(distinct):
                distinct.append(row)
            if len(seen) == len(tokens):
                ready[row] = wanted.setdefault(source, len(wanted))
        step = attention.Step(
            cache=self._cache[:, :, : len(rows), :, : max(map(len, self._seen))],
            prefix=self._prefix,
            positions=self._tensor([len(seen) - 1 for seen in self._seen])[:, None],
            sources=self._tensor(sources)[:, None],
            distinct=self._tensor(distinct),
        )
        return self._forward([history[-1] for history in histories], step, list(wanted)), ready

    def _catch_up(self, row: int, tokens: list[int]) -> None:
        """Rewind a row to where it agrees with `tokens`. If much is then unseen, copy it or compute it at once."""
        seen = self._seen[row]
        if seen != tokens[: len(seen)]:
            del seen[shared_length(seen, tokens) :]
        if len(tokens) - len(seen) > TRICKLE_TOKENS:
            known, donor = max((shared_length(other, tokens), index) for index, other in enumerate(self._seen))
            if known > len(seen):
                self._copy(donor, row, known)
            self._prefill(self._cache[:, :, row : row + 1], tokens, known)
            self._seen[row] = tokens

    def _copy(self, source: int, row: int, length: int) -> None:
        self._cache[:, :, row, :, :length] = self._cache[:, :, source, :, :length]
        self._seen[row] = self._seen[source][:length]

    def _prefill(self, cache: Tensor, tokens: list[int], known: int) -> None:
        for start in range(known, len(tokens), PREFILL_TOKENS):
            chunk = tokens[start : start + PREFILL_TOKENS]
            places = self._tensor(list(range(len(chunk))))[None]
            filled = cache[..., : start + len(chunk), :]
            self._forward(chunk, attention.Step(filled, self._prefix, start + places, places, self._tensor([0])), [])

    def _forward(self, tokens: list[int], step: attention.Step, wanted: list[int]) -> Tensor:
        logits: Tensor = self._model(
            input_ids=self._tensor(tokens)[None],
            position_ids=step.positions[step.distinct].reshape(1, -1) + step.prefix.shape[-2],
            logits_to_keep=self._tensor(wanted),
            use_cache=False,
            step=step,
        ).logits
        return logits[0]

    def _allocate(self, rows: int, length: int) -> Tensor:
        config = self._model.config
        channels = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        shape = (config.num_hidden_layers, 2, rows, config.num_key_value_heads, length, channels)
        return torch.zeros(shape, dtype=self._model.dtype, device=self._model.device)

    def _tensor(self, numbers: list[int]) -> Tensor:
        return torch.tensor(numbers, dtype=torch.long, device=self._model.device)
