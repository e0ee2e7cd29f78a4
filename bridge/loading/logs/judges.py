"""What the tools' readers share: telling a log by its start, and choosing among its filters or scorers."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bridge.errors import InputError
from bridge.loading.json_files import records
from bridge.loading.notices import notify
from llm_eval.compressed import format_of
from llm_eval.tabular import standard_name


def first_fields(path: Path) -> set[str]:
    """The keys of a JSON Lines file's first record; none for any other file, or for a table under our names."""
    if format_of(path) not in (".jsonl", ".ndjson"):
        return set()
    try:
        fields = {key for _, record in itertools.islice(records(path), 1) for key in record}
    except ValueError:
        return set()
    ours = set(map(standard_name, fields))
    return set() if "problem" in ours and ours & {"correct", "gold", "budget", "run"} else fields


def is_binary(scores: Sequence[Any]) -> bool:
    return all(score in (0, 1, None) for score in scores)


def choose(judges: Mapping[str, Sequence[Any]], asked: str | None) -> str | None:
    """The judge that was asked for, or else the first that says only right or wrong. None means our grader."""
    if asked == "" or not (judges or asked):
        return None
    binary = [name for name, verdicts in judges.items() if is_binary(verdicts)]
    usable = [name for name in binary if asked is None or asked == name or asked in name.split(",")]
    if not usable:
        fault = f"has no verdicts called {asked!r}" if asked else f"has scores ({', '.join(judges)}) but no verdicts"
        choices = f"name one of {', '.join(binary)} with --column correct=NAME, or " if binary else ""
        raise InputError(
            f"this log {fault} of right or wrong; {choices}grade mathematical answers with --column correct="
        )
    if asked is None and len(usable) > 1:
        notify(f"The verdicts are those of {usable[0]}. For others: --column correct={' or '.join(usable[1:])}")
    return usable[0]


def with_extracted(table: pd.DataFrame, answers: Sequence[str | None]) -> pd.DataFrame:
    """Add a judge's answers, unless it hands whole replies back, right or wrong: those would never vote together."""
    rows = table.assign(answer=pd.array(answers, dtype="str"))
    given = rows.dropna(subset="answer")
    whole = (given["answer"].str.len() >= 0.8 * given["text"].str.len()) & (given["answer"].str.count(r"\s+") >= 3)
    return table if given.empty or (whole.groupby(given["correct"]).mean() > 0.5).any() else rows
