"""Attention for many chains that share a prefix and differ in length.

transformers' own caches hold a rectangle: a copy of the prefix for every chain, and one length for all. Here the
prefix is held once, and each row has a position of its own, so it can be rewound or handed to a new chain at no cost.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

NAME = "ttc_shared_prefix"
# Architectures that mix tokens by this attention alone. Each is tested against `generate`.
ARCHITECTURES = ("gemma3_text", "llama", "mistral", "qwen2", "qwen3")


@dataclass(frozen=True)
class Step:
    """One forward pass, in which each row of a cache takes the same number of new tokens.

    The model sees the tokens as one flat sequence, in which rows with the same history appear once.
    """

    cache: Tensor  # layer, key or value, row, head, position, channel
    prefix: Tensor  # The same, with one row. It comes before every row of `cache`.
    positions: Tensor  # row, new token: its place in `cache`
    sources: Tensor  # row, new token: its place in the flat sequence
    distinct: Tensor  # The rows that make up the flat sequence.


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    step: Step,
    scaling: float,
    sliding_window: int | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """Store the new keys and values, and attend over the prefix and each row's own tokens."""
    keys, values = step.cache[module.layer_idx]
    prefix_keys, prefix_values = step.prefix[module.layer_idx, :, 0]
    every_row = torch.arange(len(keys), device=keys.device)[:, None]
    keys[every_row, :, step.positions] = key[0].transpose(0, 1)[step.sources]
    values[every_row, :, step.positions] = value[0].transpose(0, 1)[step.sources]
    if len(step.distinct) < len(keys):
        keys, values = keys[step.distinct], values[step.distinct]

    positions = step.positions[step.distinct]
    (rows, new), (heads, shared, channels) = positions.shape, prefix_keys.shape
    # Query heads that share a key head are stacked, so that no key is repeated.
    queries = (query[0] * scaling).reshape(-1, rows, new, channels).transpose(0, 1).reshape(rows, heads, -1, channels)
    scores = torch.cat([torch.einsum("rhqc,hpc->rhqp", queries, prefix_keys), queries @ keys.mT], dim=-1)
    age = positions[:, None, :, None] - torch.arange(-shared, keys.shape[2], device=keys.device)
    hidden = (age < 0) | (age >= sliding_window) if sliding_window else age < 0
    scores.view(rows, -1, new, scores.shape[-1]).masked_fill_(hidden, -torch.inf)
    weights = scores.softmax(dim=-1, dtype=torch.float32).to(query.dtype)
    mixed = torch.einsum("rhqp,hpc->rhqc", weights[..., :shared], prefix_values) + weights[..., shared:] @ values
    return mixed.reshape(rows, -1, new, channels).transpose(1, 2).flatten(0, 1)[None], None


AttentionInterface.register(NAME, attend)
