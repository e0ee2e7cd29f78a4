"""From logits to tokens."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from llm_eval.settings import Sampling

GROUP = 128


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
    # A group of tokens first and then one of them, which spares a running sum over the whole vocabulary.
    groups = pad(chances, (0, -chances.shape[-1] % GROUP)).view(len(chances), -1, GROUP)
    shares = torch.tensor([[1 - uniform] for uniform in uniforms], dtype=torch.float64, device=logits.device)
    group, shares = _invert(groups.sum(dim=-1)[sources], shares)
    return group * GROUP + _invert(groups[sources, group], shares)[0]


def _invert(weights: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """Find the item at each share of the total, and the share of that item. In (0, 1], none falls on a weight of 0."""
    edges = pad(weights, (1, 0)).cumsum(dim=-1, dtype=torch.float64)
    targets = shares * edges[:, -1:]
    index = torch.searchsorted(edges, targets) - 1
    low, high = edges.gather(-1, index), edges.gather(-1, index + 1)
    return index[:, 0], (targets - low) / (high - low)


def _nucleus(chances: Tensor, top_p: float, among: int = 256) -> Tensor:
    """Keep the fewest tokens whose chances sum to `top_p`. To sort them all could take longer than the model."""
    top, tokens = chances.topk(min(among, chances.shape[-1]))
    sums = top.cumsum(dim=-1, dtype=torch.float64)
    kept = torch.zeros_like(chances).scatter_(-1, tokens, top * (sums - top < top_p))
    if among < chances.shape[-1] and (short := sums[:, -1] < top_p).any():
        kept[short] = _nucleus(chances[short], top_p, among * 16)
    return kept
