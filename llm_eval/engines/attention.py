"""Attention for many chains that share a prefix and differ in length.

transformers' own caches hold a rectangle: a copy of the prefix for every chain, and one length for all. Here the
prefix is held once, and each slot of the cache has a length of its own, so it can be rewound or handed to a new chain
at no cost. The model sees the new tokens of all slots as one flat sequence.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

NAME = "ttc_shared_prefix"
# Architectures that mix tokens by this attention alone. Each is tested against transformers' own.
ARCHITECTURES = (
    *("gemma", "gemma2", "gemma3", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama", "mistral", "mixtral"),
    *("olmo2", "olmo3", "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3"),
)

Cache = list[Tensor]  # One for each layer: key or value, slot, head, position, channel.


@dataclass(frozen=True)
class Block:
    """Slots that take the same number of new tokens, and so can attend together."""

    slots: slice | Tensor  # A slice is read in place, and the slots of a tensor are copied.
    positions: Tensor  # slot, new token
    length: int  # Just past the last of `positions`.
    _masks: dict[int | None, Tensor] = field(default_factory=dict)

    def hidden(self, shared: int, window: int | None) -> Tensor:
        """Which keys, those of the prefix first, each new token must not see. Layers of one window share the mask."""
        if window not in self._masks:
            age = self.positions[:, None, :, None] - torch.arange(-shared, self.length, device=self.positions.device)
            self._masks[window] = (age < 0) | (age >= window) if window else age < 0
        return self._masks[window]


@dataclass(frozen=True)
class Pass:
    """Where the tokens of one forward pass belong."""

    cache: Cache
    prefix: Cache  # It has one slot, which comes before every slot of `cache`.
    slots: Tensor  # For each token of the flat sequence.
    positions: Tensor  # The same.
    blocks: list[Block]  # In the order of the flat sequence.


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: Pass,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """Store the new keys and values, and attend over the prefix and each slot's own tokens."""
    cache, prefix = layout.cache[module.layer_idx], layout.prefix[module.layer_idx][:, 0]
    cache[0][layout.slots, :, layout.positions] = key[0].transpose(0, 1)
    cache[1][layout.slots, :, layout.positions] = value[0].transpose(0, 1)
    # Scores are in float32 whatever the model's precision, as in the fused kernels that transformers calls.
    queries = torch.split(query[0].float() * scaling, [block.positions.numel() for block in layout.blocks], dim=1)
    mixed = [
        _mix(
            own,
            prefix,
            cache[:, block.slots, :, : block.length],
            block.hidden(prefix.shape[2], sliding_window),
            softcap,
        )
        for own, block in zip(queries, layout.blocks, strict=True)
    ]
    return torch.cat(mixed)[None], None


def _mix(queries: Tensor, prefix: Tensor, cache: Tensor, hidden: Tensor, softcap: float | None) -> Tensor:
    (slots, _, new, _), (_, heads, shared, channels) = hidden.shape, prefix.shape
    # Query heads that share a key head are stacked, so that no key is repeated.
    queries = queries.reshape(-1, slots, new, channels).transpose(0, 1).reshape(slots, heads, -1, channels)
    scores = torch.cat([torch.einsum("shqc,hpc->shqp", queries, prefix[0].float()), queries @ cache[0].float().mT], -1)
    if softcap:
        scores = (scores / softcap).tanh() * softcap
    scores.view(slots, -1, new, scores.shape[-1]).masked_fill_(hidden, -torch.inf)
    weights = scores.softmax(dim=-1).to(cache.dtype)
    mixed = torch.einsum("shqp,hpc->shqc", weights[..., :shared], prefix[1]) + weights[..., shared:] @ cache[1]
    return mixed.reshape(slots, -1, new, channels).transpose(1, 2).flatten(0, 1)


AttentionInterface.register(NAME, attend)
