"""From logits to tokens."""

import torch
from torch import Tensor

from llm_eval.settings import Sampling


def draw(logits: Tensor, sources: list[int], uniforms: list[float], settings: Sampling) -> Tensor:
    """Draw a token from ``logits[source]`` for each source, by inverting the distribution at its uniform."""
    if settings.temperature == 0:
        return logits.argmax(dim=-1)[sources]
    # With the top score at zero, no temperature is so low that it overflows.
    scores = (logits - logits.amax(dim=-1, keepdim=True)).div_(max(settings.temperature, 1e-30))
    if settings.top_k and settings.top_k < scores.shape[-1]:
        scores.masked_fill_(scores < scores.topk(settings.top_k).values[:, -1:], -torch.inf)
    chances = scores.softmax(dim=-1)
    if settings.top_p < 1:
        chances = _nucleus(chances, settings.top_p)
    # In float32, the rounding of the sum would be larger than the chance of most tokens.
    cumulative = chances.cumsum(dim=-1, dtype=torch.float64)[sources]
    # In (0, total], so that a token of probability zero is never drawn.
    targets = cumulative.new_tensor([1 - uniform for uniform in uniforms])[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, targets)[:, 0]


def _nucleus(chances: Tensor, top_p: float, among: int = 256) -> Tensor:
    """Keep the fewest tokens whose chances sum to `top_p`. To sort them all could take longer than the model."""
    top, tokens = chances.topk(min(among, chances.shape[-1]))
    sums = top.cumsum(dim=-1, dtype=torch.float64)
    kept = torch.zeros_like(chances).scatter_(-1, tokens, top * (sums - top < top_p))
    if among < chances.shape[-1] and (short := sums[:, -1] < top_p).any():
        kept[short] = _nucleus(chances[short], top_p, among * 16)
    return kept
