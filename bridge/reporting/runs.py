"""Split a report's sources into runs, and give each sampled run its greedy baseline."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

import bridge
from bridge import loading
from bridge.errors import InputError
from bridge.loading.runs import reproducing_command
from bridge.measuring.cells import Cells

Source = str | Path | pd.DataFrame
Settings = Mapping[str, Mapping[str, Any]]
_DEFINING = {"model", "template"}


@dataclass(frozen=True, eq=False)
class Run:
    label: str
    samples: pd.DataFrame
    settings: Mapping[str, Any]
    origin: str  # its source's name
    number: int  # and place among the sources
    folder: Path | None = None  # if the source is a run folder
    notices: tuple[str, ...] = ()  # what reading the source had to decide
    greedy: "Run | None" = None

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.samples)

    @property
    def mode(self) -> str | None:
        return self.cells.mode

    @property
    def simulated(self) -> bool:
        return self.mode == "steps"

    @property
    def is_greedy(self) -> bool:
        return self.cells.greedy or "greedy" in _parts(self.label)

    @property
    def command(self) -> str | None:
        return reproducing_command(self.folder) if self.folder else None


def gather(sources: Iterable[Source], settings: Settings, columns: Mapping[str, str] | None = None) -> list[Run]:
    """Every run of every source, real models first. A greedy run that is no other's baseline stands alone."""
    runs = [run for number, source in enumerate(sources, start=1) for run in _split(source, number, settings, columns)]
    baselines = [run for run in runs if run.is_greedy]
    sampled = [run for run in runs if run not in baselines]
    served = {baseline: _served(baseline, sampled) for baseline in baselines}
    paired = [replace(run, greedy=_only(run, [key for key in served if run in served[key]])) for run in sampled]
    paired += [run for run in baselines if all(other.greedy is not run for other in paired)]
    uses = Counter(run.label for run in paired)
    for index, run in enumerate(paired):
        if uses[run.label] > 1:
            paired[index] = replace(run, label=f"{run.label} (source {run.number}, {run.origin})")
    return sorted(paired, key=lambda run: run.simulated)


def _split(source: Source, number: int, settings: Settings, columns: Mapping[str, str] | None) -> Iterator[Run]:
    with warnings.catch_warnings(record=True, category=bridge.InputWarning, action="always") as caught:
        if isinstance(source, pd.DataFrame):
            table, stored, name = loading.validate(source), {}, f"Table {number}"
        else:
            table, stored = loading.read(source, columns=columns), loading.read_settings(source)
            name = Path(source).resolve().name
    if loading.is_accuracy_table(table):
        raise InputError(f"{source} is a table of accuracies, and a report needs samples; try `ttc forecast`")
    for warning in caught:
        warnings.warn(warning.message, stacklevel=1)
    folder = loading.expanded(source) if stored and not isinstance(source, pd.DataFrame) else None
    # A page is passed on, so it names a source and not the place where it lies.
    notices = [str(one.message) for one in caught if one.category is bridge.InputWarning]
    if not isinstance(source, pd.DataFrame):
        notices = [notice.replace(str(loading.expanded(source)), name) for notice in notices]
    for label, rows in table.groupby("run", sort=False) if "run" in table else [(name, table)]:
        samples = rows.drop(columns="run", errors="ignore")
        yield Run(str(label), samples, settings.get(str(label), stored), name, number, folder, tuple(notices))


def _served(greedy: Run, sampled: list[Run]) -> list[Run]:
    """The runs whose baseline this is: of the same model and prompt, on the same problems."""
    alike = [run for run in sampled if run.mode == greedy.mode and _problems(run) == _problems(greedy)]
    if greedy.settings.keys() >= _DEFINING:
        wanted = {name: greedy.settings[name] for name in _DEFINING}
        return [run for run in alike if wanted.items() <= run.settings.items()]
    # A table has only labels to go by, and a bare "greedy" could belong to any run.
    named = [run for run in alike if _parts(greedy.label) - {"greedy"} <= _parts(run.label)]
    if len(_parts(greedy.label)) > 1:
        return named
    return [run] if (run := _only(greedy, named)) else []


def _only(run: Run, candidates: list[Run]) -> Run | None:
    """The one candidate, or the one from the same source. None where that leaves a choice."""
    nearest = [other for other in candidates if other.number == run.number] or candidates
    return nearest[0] if len(nearest) == 1 else None


def _problems(run: Run) -> set[tuple[str, ...]]:
    distinct = run.samples.filter(["problem", "gold"]).drop_duplicates()
    return {tuple(map(str, row)) for row in distinct.itertuples(index=False)}


def _parts(label: str) -> set[str]:
    return {part.strip() for part in label.casefold().split(",")}
