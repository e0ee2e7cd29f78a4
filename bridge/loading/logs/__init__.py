"""The logs of other tools. A tool is a module with `recognises(path)` and `samples(files, judge)`."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pandas as pd

from bridge.errors import InputError
from bridge.loading import limits
from bridge.loading.logs import inspect_ai, lm_eval, nemo_skills
from bridge.loading.names import Names
from bridge.loading.notices import notify
from bridge.loading.verdicts import with_one_spelling, with_verdicts
from llm_eval.compressed import plain_name, refuse_larger

TOOLS = (inspect_ai, lm_eval, nemo_skills)


@dataclass(frozen=True)
class Log:
    """The files of one evaluation."""

    label: str
    tool: ModuleType
    files: list[Path]


def find(path: Path) -> list[Log]:
    """The log that a file is, or those in a folder and two levels below it."""
    if not path.is_dir():
        return [Log(plain_name(path).stem, tool, [path]) for tool in TOOLS if tool.recognises(path)][:1]
    entries = itertools.chain.from_iterable(map(path.glob, ("*", "*/*", "*/*/*")))
    listed = list(itertools.islice(entries, limits.MOST_FILES + 1))
    if len(listed) > limits.MOST_FILES:
        raise InputError(f"this folder holds over {limits.MOST_FILES:,} files; name the log, or its own folder")
    groups: defaultdict[tuple[str, ModuleType], list[Path]] = defaultdict(list)
    for file in sorted(filter(Path.is_file, listed)):
        for log in find(file):
            name = file.relative_to(path).with_name(nemo_skills.SEED.sub("-rs", log.label))
            groups[name.as_posix(), log.tool].append(file)
    return [Log(label, tool, files) for (label, tool), files in groups.items()]


def read(logs: list[Log], names: Names) -> pd.DataFrame:
    """One table, in which each log of several is a run: two models or tasks must never vote together."""
    judge = names.given.get("correct")
    others = Names({ours: yours for ours, yours in names.given.items() if ours != "correct"})
    if len(logs) == 1:
        return others.applied(_samples(logs[0], judge))
    tables = []
    for log in logs:
        try:
            tables.append(_samples(log, judge).assign(run=log.label))
        except ValueError as error:
            raise InputError(f"{log.label}: {error}") from error
    table = pd.concat(tables, ignore_index=True)
    if "answer" in table and (mute := [part["run"].iloc[0] for part in tables if "answer" not in part]):
        notify(f"{mute[0]} has verdicts but no answers, so this folder has no vote. Name one log to vote on it.")
        table = table.drop(columns="answer")
    return others.applied(table)


def _samples(log: Log, judge: str | None) -> pd.DataFrame:
    for file in log.files:
        refuse_larger(file, limits.MOST_BYTES)
    try:
        rows: pd.DataFrame = log.tool.samples(log.files, judge)
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"this log lacks a field, or has one of another type ({error!r})") from error
    if rows.empty:
        raise InputError("this log holds no samples")
    optional = rows.columns.difference(["problem", "correct", "answer"])
    rows = rows.drop(columns=[name for name in optional if rows[name].isna().all()])
    if "correct" not in rows and ("gold" not in rows or {"text", "answer"}.isdisjoint(rows.columns)):
        raise InputError("this log has no verdicts, nor both replies and right answers to grade")
    table = with_verdicts(rows)
    return with_one_spelling(table) if {"answer", "correct"} <= set(rows.columns) else table
