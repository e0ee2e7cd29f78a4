"""Next-token logits for rows of tokens, from a cache of what each row has seen."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from llm_eval.engines import Workload, attention, shared_length
from llm_eval.engines.slots import SlotCache

CPU_CACHE_BYTES = 2**31


@dataclass
class Row:
    """A request's tokens. From one step to the next, they grow by one."""

    tokens: list[int]
    slot: int | None = None  # Where it was last cached, or the request before it in the same job.
    fresh: bool = True  # It has not been through a step yet.


class Batch(Protocol):
    size: int

    def step(self, rows: Sequence[Row]) -> tuple[Tensor, list[int]]:
        """Return logits, and for each of up to `size` rows the index of those for its next token."""


def make_batch(model: Any, work: Workload, size: int) -> Batch:
    """Use the shared cache where the architecture allows it."""
    if model.config.model_type in attention.ARCHITECTURES and work.longest <= _rescaled_past(model.config):
        return SharedBatch(model, work, size)
    return PlainBatch(model)


def _rescaled_past(config: Any) -> float:
    """The length past which LongRoPE turns every key anew, so that a short row and a long one cannot share a pass."""
    rope = getattr(config, "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else torch.inf


class PlainBatch:
    """One row at a time, on the model's own cache. This suits any architecture."""

    size = 1

    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache: dict[str, Any] = {}

    def step(self, rows: Sequence[Row]) -> tuple[Tensor, list[int]]:
        (row,) = rows
        if row.fresh or len(row.tokens) - 1 == _rescaled_past(self._model.config):
            self._cache, row.fresh = {}, False
        unseen = torch.tensor([row.tokens[-1:] if self._cache else row.tokens], device=self._model.device)
        output = self._model(input_ids=unseen, use_cache=True, logits_to_keep=1, **self._cache)
        # Its name depends on the architecture, and on the version of transformers.
        self._cache = {key: kept for key, kept in output.items() if key in ("cache", "cache_params", "past_key_values")}
        return output.logits[:, -1], [0]


class SharedBatch:
    """Many rows at a time. The common prefix is held once, and rows that agree so far share a slot."""

    def __init__(self, model: Any, work: Workload, size: int) -> None:
        self._shared = len(work.prefix)
        self._cache = SlotCache(model, work.prefix, work.longest - self._shared)
        self.size = max(1, min(size, work.count, _room(model.device) // self._cache.slot_bytes))
        self._cache.open(self.size)

    def step(self, rows: Sequence[Row]) -> tuple[Tensor, list[int]]:
        twins: dict[Hashable, list[Row]] = {}
        for row in rows:
            twins.setdefault((None, *row.tokens) if row.fresh else (row.slot, row.tokens[-1]), []).append(row)
        seated = self._seat(twins.values())
        for slot, group in enumerate(seated):
            if group[0].fresh:
                self._reuse(slot, group[0].tokens[self._shared : -1])
            for row in group:
                row.slot, row.fresh = slot, False
        unseen = [
            group[0].tokens[self._shared + len(seen) :] for group, seen in zip(seated, self._cache.seen, strict=False)
        ]
        return self._cache.extend(unseen), [row.slot or 0 for row in rows]

    def _seat(self, groups: Iterable[list[Row]]) -> list[list[Row]]:
        """Put the groups in the first slots, with no gaps. One that forks off, or is past the end, takes a copy."""
        groups = list(groups)
        seated: dict[int, list[Row]] = {}
        moving = []
        for group in groups:
            slot = group[0].slot
            if slot is None or slot >= len(groups) or seated.setdefault(slot, group) is not group:
                moving.append(group)
        free = [slot for slot in range(len(groups)) if slot not in seated]
        for slot, group in zip(free, moving, strict=True):
            seated[slot] = group
            if (source := group[0].slot) is not None:
                self._cache.copy(source, slot, len(self._cache.seen[source]))
        return [seated[slot] for slot in range(len(groups))]

    def _reuse(self, slot: int, tokens: list[int]) -> None:
        """Leave in a slot the longest start of `tokens` that any slot holds."""
        seen = self._cache.seen
        known = shared_length(seen[slot], tokens)
        del seen[slot][known:]
        if following := tokens[known : known + 1]:
            donors = [donor for donor, other in enumerate(seen) if other[known : known + 1] == following]
            length, donor = max(((shared_length(seen[donor], tokens), donor) for donor in donors), default=(0, slot))
            if length > known:
                self._cache.copy(donor, slot, length)


def _room(device: torch.device) -> int:
    """The bytes that the cache may take."""
    if device.type != "cuda":
        return CPU_CACHE_BYTES
    torch.cuda.empty_cache()  # Or what PyTorch has kept of an earlier batch would count as taken.
    return torch.cuda.mem_get_info(device)[0] // 2
