"""Say what a run's samples leave out, and what to do about it."""

import shlex
from collections.abc import Iterator

from llm_eval.errors import listed
from llm_eval.store.folder import Run
from llm_eval.store.grids import WHOLE, Grid, absent_shards, latest_shards
from llm_eval.store.ledger import SampleSet
from llm_eval.store.settling import FEW, Settled


def on_held_back(run: Run, present: SampleSet, settled: Settled) -> Iterator[str]:
    count = len(present) - len(settled.kept)
    if any(grid.tried for grid in settled.holding):
        why = f"Over {FEW:.0%} of the requests failed, and those are often the long ones"
        remedy = " If requests timed out, add a larger `--set timeout=SECONDS`."
    else:
        why, remedy = "The run is unfinished and short replies come first", ""
    calls = listed([*dict.fromkeys(map(_options, settled.holding))], 3)
    yield (
        f"{count:,} of the {len(present):,} samples in {run.folder} are held back. {why}, so these would favour short "
        f"replies. To release them, rerun the sampling command{calls and f' with {calls}'}.{remedy} To take them as "
        f"they are: `ttc export {shlex.quote(str(run.folder))} --held-back --out all.parquet`, or held_back=True."
    )


def on_gaps(run: Run, present: SampleSet, settled: Settled) -> Iterator[str]:
    if failed := len(settled.failed):
        points = max(100 * settled.failed_share, 0.1)
        yield (
            f"{failed:,} samples are missing from {run.folder}, since their requests failed. Whatever they would have "
            f"answered, that moves one sample's accuracy by about {points:.1f} points at most. "
            "Rerun the sampling command to ask for them again."
        )
    if absent := sorted(settled.failed.problems() - present.problems()):
        yield f"Every request failed for these problems, which are left out: {listed(list(map(repr, absent)))}."
    if run.manifest.inherited == len(present) > 0 and (missing := present.count_missing(run.manifest.grids[-1])):
        yield (
            f"{missing:,} samples are missing from {run.folder}. Short replies come first, so those that it has may "
            "favour them. Rerun the sampling command to finish it."
        )


def on_shards(run: Run, present: SampleSet) -> Iterator[str]:
    shards = latest_shards(run.manifest.grids)
    split = (shards[0].model_copy(update={"shard": shard}) for shard in absent_shards(shards))
    if absent := [grid.shard for grid in split if present.count_missing(grid)]:
        yield f"These shards are not in {run.folder}: {listed(absent)}."


def _options(grid: Grid) -> str:
    shard = "" if grid.shard == WHOLE else f" --shard {grid.shard}"
    return f"`--limit {len(grid.problems)} --budgets {','.join(map(str, grid.budgets))} --n {grid.n}{shard}`"
