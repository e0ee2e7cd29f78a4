"""A cache of keys and values with a slot for each chain, and the forward passes that fill it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from llm_eval.engines import attention

PREFILL_TOKENS = 256  # The most in one pass, beside the last token of each slot. It bounds the table of scores.


class _Span(NamedTuple):
    slot: int
    start: int
    tokens: list[int]


class SlotCache:
    """Holds `prefix` once. Each slot continues it, and is expected to reach `longest` tokens at most."""

    def __init__(self, model: Any, prefix: list[int], longest: int) -> None:
        model.set_attn_implementation(attention.NAME)
        self._model, self._longest = model, longest
        self._prefix, self._layers = self._zeros(1, 0), self._zeros(1, len(prefix))
        for spans in _passes([_Span(0, 0, prefix)]):
            self._forward(spans, [])
        self._prefix = self._layers
        self.slot_bytes = longest * sum(layer.nbytes for layer in self._zeros(1, 1))
        self.open(0)

    def open(self, slots: int) -> None:
        """Start with empty slots. They take memory only as they fill."""
        self._layers = self._zeros(slots, 0)
        self.seen: list[list[int]] = [[] for _ in range(slots)]  # To rewind a slot, shorten its list.

    def copy(self, source: int, slot: int, length: int) -> None:
        for layer in self._layers:
            layer[:, slot, :, :length] = layer[:, source, :, :length]
        self.seen[slot] = self.seen[source][:length]

    def extend(self, unseen: list[list[int]]) -> Tensor:
        """Add at least one token to each of the first slots, and return the logits after the last of each."""
        earlier, last = [], []
        for slot, tokens in enumerate(unseen):
            earlier.append(_Span(slot, len(self.seen[slot]), tokens[:-1]))
            self.seen[slot] += tokens
            last.append(_Span(slot, len(self.seen[slot]) - 1, tokens[-1:]))
        self._reserve(max(span.start for span in last) + 1)
        *before, final = list(_passes(earlier)) or [[]]
        for spans in before:
            self._forward(spans, [])
        # A short prompt or a cue rides along with the other slots' step, and costs no pass of its own.
        return self._forward(final, last)

    def _reserve(self, length: int) -> None:
        if length > (held := self._layers[0].shape[3]):
            roomy = length + length // 2 + 32
            more = (min(roomy, self._longest) if length <= self._longest else roomy) - held
            for index, layer in enumerate(self._layers):  # One at a time, so the cache is never held twice.
                self._layers[index] = torch.nn.functional.pad(layer, (0, 0, 0, more))

    def _forward(self, spans: list[_Span], last: list[_Span]) -> Tensor:
        alike = defaultdict(list)
        for span in spans:
            alike[len(span.tokens)].append(span)
        blocks = [self._block(group, self._tensor([span.slot for span in group])) for group in alike.values()]
        if last:
            blocks.append(self._block(last, slice(len(last))))
        flat = [span for group in (*alike.values(), last) for span in group]
        slots = self._tensor([span.slot for span in flat for _ in span.tokens])
        positions = torch.cat([block.positions.flatten() for block in blocks])
        return self._model(
            input_ids=self._tensor([token for span in flat for token in span.tokens])[None],
            position_ids=positions[None] + self._prefix[0].shape[3],
            logits_to_keep=torch.arange(len(slots) - len(last), len(slots), device=slots.device),
            use_cache=False,
            layout=attention.Pass(self._layers, self._prefix, slots, positions, blocks),
        ).logits[0]

    def _block(self, spans: list[_Span], slots: slice | Tensor) -> attention.Block:
        starts, new = [span.start for span in spans], len(spans[0].tokens)
        return attention.Block(slots, self._tensor(starts)[:, None] + self._tensor(list(range(new))), max(starts) + new)

    def _zeros(self, slots: int, length: int) -> attention.Cache:
        model, config = self._model, self._model.config.get_text_config()
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        channels = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        shape = (2, slots, heads, length, channels)
        return [torch.zeros(shape, dtype=model.dtype, device=model.device) for _ in range(config.num_hidden_layers)]

    def _tensor(self, numbers: list[int]) -> Tensor:
        return torch.tensor(numbers, dtype=torch.long, device=self._model.device)


def _passes(spans: list[_Span]) -> Iterator[list[_Span]]:
    """Pack spans, in order, into passes of up to PREFILL_TOKENS."""
    packed: list[_Span] = []
    room = PREFILL_TOKENS
    for slot, start, tokens in spans:
        for offset in range(0, len(tokens), PREFILL_TOKENS):
            chunk = tokens[offset : offset + PREFILL_TOKENS]
            if len(chunk) > room:
                yield packed
                packed, room = [], PREFILL_TOKENS
            packed.append(_Span(slot, start + offset, chunk))
            room -= len(chunk)
    if packed:
        yield packed
