"""Notice samples that are copies of each other, as a broken seed or a caching proxy makes them."""

from collections import defaultdict
from collections.abc import Mapping

from llm_eval.records import Chain, ChainId

LONG_TOKENS = 100  # Shorter replies often agree by chance.
SUSPECT_SHARE = 0.1


def describe_copies(chains: Mapping[ChainId, Chain]) -> str | None:
    """Return a warning if many long chains repeat another of their prompt, or if no prompt has two that differ."""
    by_prompt: defaultdict[tuple[str, int | None], list[Chain]] = defaultdict(list)
    for name, chain in chains.items():
        if chain.ids:
            by_prompt[name.problem, name.prompted].append(chain)

    def count(shortest: int) -> tuple[int, int]:
        groups = [[chain.text for chain in group if len(chain.ids) >= shortest] for group in by_prompt.values()]
        return sum(len(texts) - len(set(texts)) for texts in groups), sum(len(texts) - 1 for texts in groups if texts)

    copies, possible = count(1)
    if not copies == possible >= 3:
        copies, possible = count(LONG_TOKENS)
        if copies < max(2, SUSPECT_SHARE * possible):
            return None
    return (
        f"{copies:,} of {possible:,} repeated samples are exact copies of another. Unless the temperature is low, "
        "the server may be reusing a seed or caching replies, and then votes gain less than they should."
    )
