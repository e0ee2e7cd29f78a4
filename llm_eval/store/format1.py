"""Format 1 kept only the latest call's settings, and showed every sample. It still does."""

from collections.abc import Iterator
from pathlib import Path

from llm_eval.records import Cut
from llm_eval.store.grids import Grid
from llm_eval.store.log import read_log
from llm_eval.store.manifest import Manifest


def upgraded(manifest: Manifest, log: Path) -> Manifest:
    """Add what format 2 records: the call's grid, and how many samples come from before."""
    settings = manifest.settings
    grid = Grid(
        problems=tuple(problem.id for problem in manifest.problems[: settings.limit]),
        budgets=settings.budgets,
        n=settings.samples,
        prompted=settings.mode == "prompted",
    )
    return manifest.model_copy(update={"grids": [grid], "inherited": sum(1 for _ in samples_in(log))})


def samples_in(log: Path) -> Iterator[tuple[str, int, int]]:
    """Yield each sample's problem, budget and index, in the order of the log."""
    return ((cut.chain.problem, cut.budget, cut.chain.sample) for cut, _, _ in read_log(log) if isinstance(cut, Cut))
