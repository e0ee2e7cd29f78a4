"""Join the shards of a run."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from llm_eval.errors import SamplingError, listed
from llm_eval.paths import expanded
from llm_eval.store.folder import Run, open_run, refuse_differences
from llm_eval.store.grids import Grid, absent_shards, latest_shards
from llm_eval.store.ledger import Ledger
from llm_eval.store.log import LOG, durably, sync_folder
from llm_eval.store.manifest import joined


def merge(sources: Iterable[str | Path] | str | Path, out: str | Path, *, partial: bool = False) -> int:
    """Copy the shards of a run into one new run folder, which reads and tops up like a run that had no shards.

    Parameters
    ----------
    sources : str, Path, or several
        The folders that the shards were sampled into. They are only read.
    out : str or Path
        A new or empty folder. It appears whole or not at all.
    partial : bool
        Go on though shards are missing or unfinished. Sampling into `out` then draws what they lack.

    Returns
    -------
    int
        The number of samples in `out`.

    Raises
    ------
    SamplingError
        Naming the shards that are missing, unfinished, given twice, or sampled with other settings.

    Examples
    --------
    >>> merge(["runs/node-1", "runs/node-2"], "runs/whole")  # doctest: +SKIP
    """
    runs = [open_run(source) for source in ([sources] if isinstance(sources, str | Path) else sources)]
    runs.sort(key=lambda run: -run.manifest.inherited)  # Those samples are known by coming first in the log.
    target = expanded(out)
    if not runs:
        raise SamplingError("There are no folders to merge.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise SamplingError(f"{target} is not empty. Merge into a new folder.")
    refuse_differences({run.folder: run.manifest for run in runs})
    shards = _shards(runs)
    ledger = Ledger([log for run in runs for log in run.logs])
    homes = [run.folder for run in runs for _ in run.logs]
    for one, other in sorted(ledger.continued):
        if homes[one] != homes[other]:
            raise SamplingError(f"{homes[one]} and {homes[other]} each drew some of the same chains, in other splits.")
    if not partial:
        faults = [f"shard {shard} is missing" for shard in absent_shards(shards)]
        lacking = {grid.shard: ledger.samples.count_missing(grid) for grid in shards}
        faults += [f"shard {shard} lacks {count:,} samples" for shard, count in sorted(lacking.items()) if count]
        if faults:
            raise SamplingError(f"Cannot merge: {listed(faults)}. Run those, or merge what there is with --partial.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".merging-", dir=target.parent) as scratch:
            (draft := Path(scratch) / "run").mkdir()
            _concatenate(ledger, draft / LOG)
            joined([run.manifest for run in runs]).write(draft)
            draft.replace(target)
        sync_folder(target.parent)
    except OSError as error:
        raise SamplingError(f"Cannot merge into {target}: {error.strerror}.") from error
    return len(ledger.samples)


def _shards(runs: Sequence[Run]) -> list[Grid]:
    """Check that the runs are different shards of one request."""
    shards = [(run.folder, grid) for run in runs for grid in latest_shards(run.manifest.grids)]
    first, model = shards[0]
    homes = defaultdict(list)
    for folder, grid in shards:
        homes[grid.shard].append(folder)
        pairs = {"n": (grid.n, model.n), "budgets": (grid.budgets, model.budgets)}
        pairs["a split into"] = grid.shard.of, model.shard.of
        changes = [f"{name} {mine}, not {theirs}" for name, (mine, theirs) in pairs.items() if mine != theirs]
        if set(grid.problems) != set(model.problems):
            changes.append(f"other problems ({len(grid.problems):,} against {len(model.problems):,})")
        if changes:
            raise SamplingError(
                f"Shard {grid.shard} in {folder} was sampled with {'; '.join(changes)}, "
                f"unlike shard {model.shard} in {first}."
            )
    if twice := [f"{shard} is in {' and '.join(map(str, home))}" for shard, home in homes.items() if home[1:]]:
        raise SamplingError(f"Cannot merge a shard twice: {listed(twice)}.")
    return [grid for _, grid in shards]


def _concatenate(ledger: Ledger, path: Path) -> None:
    with durably(path) as merged:
        for log, left in zip(ledger.logs, ledger.intact, strict=True):
            if left:
                with log.open("rb") as source:
                    while block := source.read(min(left, 2**20)):
                        left -= merged.write(block)
