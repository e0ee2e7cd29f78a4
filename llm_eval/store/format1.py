"""Format 1 kept only the latest call's settings. What the earlier calls asked for shows in the shape of the log."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from llm_eval.records import Cut
from llm_eval.store.grids import MAX_N, Grid
from llm_eval.store.log import read_log
from llm_eval.store.manifest import Manifest
from llm_eval.store.settling import MARGIN


def infer_grids(manifest: Manifest, log: Path) -> list[Grid]:
    """Each call took the first problems and the first indices, and worked through one problem after another."""
    settings, ids = manifest.settings, tuple(problem.id for problem in manifest.problems)

    def grid(problems: int, n: int, budgets: Iterable[int]) -> Grid:
        prompted = settings.mode == "prompted"
        return Grid(problems=ids[:problems], budgets=tuple(sorted(budgets)), n=n, prompted=prompted, turn=n)

    latest = grid(settings.limit or len(ids), settings.samples, settings.budgets)
    ranks = {problem: rank for rank, problem in enumerate(ids, 1)}
    beyond: defaultdict[int, dict[int, int]] = defaultdict(dict)  # For each budget, the n that each rank reaches.
    problems, n, budgets, box = 0, 0, set(), None
    for count, cut in enumerate((record for record, _, _ in read_log(log) if isinstance(record, Cut)), 1):
        rank, depth = ranks.get(cut.chain.problem, 0), min(cut.chain.sample + 1, MAX_N)
        if rank > len(latest.problems) or depth > latest.n or cut.budget not in latest.budgets:
            beyond[cut.budget][rank] = max(depth, beyond[cut.budget].get(rank, 0))
        problems, n = max(problems, rank), max(n, depth)
        budgets.add(cut.budget)
        # A log that starts with a full box is a call that finished, unless the box is small enough to be chance.
        if count == problems * n * len(budgets) and problems >= min(len(latest.problems), MARGIN):
            box = problems, n, tuple(budgets)

    corners = defaultdict(list)
    for budget, depths in beyond.items():
        deepest = 0
        for rank in sorted(depths, reverse=True):
            if depths[rank] > deepest:
                deepest = depths[rank]
                corners[rank, deepest].append(budget)
    earlier = [grid(*corner, budgets) for corner, budgets in corners.items()]
    return [*([grid(*box)] if box else []), *earlier, latest]
