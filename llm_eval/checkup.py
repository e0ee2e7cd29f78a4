"""The health of a run: what was cut off, unanswered or copied, and whether the budgets had any effect."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import log, nan
from pathlib import Path

import numpy as np
import pandas as pd

from llm_eval.copies import Copies
from llm_eval.errors import SamplingError
from llm_eval.table import RunReader

NOTABLE_SHARE = 0.1
OVERRUN = 1.25  # A reply this many times its budget long has not kept to it.
LEAST_ELASTICITY = 0.2  # Below this, doubling the budget lengthens replies by under 15%.
_MEANS = ("truncated", "unanswered", "tokens", "over")


@dataclass(frozen=True)
class Health:
    """How a run went.

    Attributes
    ----------
    table : DataFrame
        A row for each run and budget: the number of ``samples``; the shares ``truncated`` (the chain did not end by
        itself), ``unanswered`` and ``duplicated`` (an exact copy of another reply to its problem); the mean
        ``tokens``, and ``used``, their share of the budget. What the source cannot tell is NaN.
    notes : tuple of str
        What deserves a look, in sentences.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]


def health(source: str | Path | pd.DataFrame) -> Health:
    """Check how a run went, in memory that hardly grows with a run folder's size.

    Parameters
    ----------
    source : str, Path or DataFrame
        A run folder or a sample table. Copies can be found only in a table that has the replies, as ``text``.

    Examples
    --------
    >>> replies = pd.DataFrame({"problem": "q", "budget": 100, "answer": ["7", None], "tokens": [60, 100]})
    >>> health(replies).table[["budget", "unanswered", "used"]]
       budget  unanswered  used
    0     100         0.5   0.8
    """
    if isinstance(source, str | os.PathLike):
        return health_of(RunReader(source))
    if not isinstance(source, pd.DataFrame) or "problem" not in source:
        raise SamplingError("Health needs a run folder, or a table of samples with a 'problem' column.")
    runs = source.groupby("run", observed=True, sort=False, dropna=False) if "run" in source else [(None, source)]
    reports = {}
    for key, rows in runs:
        label = None if key is None else str(key)
        tally = Tally(label, next(iter(rows["mode"].head(1).dropna()), None) if "mode" in rows else None)
        tally.add(rows)
        reports[label] = tally.health()
    notes = (f"{label}: {note}" if len(reports) > 1 else note for label in reports for note in reports[label].notes)
    tables = [report.table for report in reports.values()] or [Tally(None, None).health().table]
    return Health(pd.concat(tables, ignore_index=True), tuple(notes))


def health_of(reader: RunReader) -> Health:
    tally = Tally.of(reader)
    for batch in reader.answered():
        tally.add(batch)
    return tally.health(reader.notes)


@dataclass
class _Budget:
    samples: int = 0
    sums: "pd.Series[float]" = field(default_factory=lambda: pd.Series(0.0, _MEANS))
    known: "pd.Series[float]" = field(default_factory=lambda: pd.Series(0.0, _MEANS))
    copies: Copies = field(default_factory=Copies)


class Tally:
    """Adds up one run's samples, a batch at a time."""

    def __init__(self, label: str | None, mode: str | None) -> None:
        self._label, self._mode = label, mode
        self._budgets: defaultdict[int, _Budget] = defaultdict(_Budget)  # -1 stands for none.

    @classmethod
    def of(cls, reader: RunReader) -> "Tally":
        return cls(reader.run.manifest.label, reader.run.manifest.settings.mode)

    def add(self, rows: pd.DataFrame) -> None:
        numbers = rows.reindex(columns=["budget", "tokens", "finished"]).to_numpy(float, na_value=nan)
        budget, tokens, finished = numbers.T
        unanswered = rows["answer"].isna().to_numpy(float) if "answer" in rows else nan
        over = np.heaviside(tokens - OVERRUN * budget, 0)
        values = pd.DataFrame(dict(zip(_MEANS, (1 - finished, unanswered, tokens, over), strict=True)))
        for key, group in values.groupby(np.nan_to_num(budget, nan=-1).astype(np.int64)):
            total = self._budgets[int(str(key))]
            total.samples += len(group)
            total.sums += group.sum()
            total.known += group.count()
            if "text" in rows:
                total.copies.add(rows["problem"].iloc[group.index], rows["text"].iloc[group.index], tokens[group.index])

    def health(self, notes: tuple[str, ...] = ()) -> Health:
        totals = dict(sorted(self._budgets.items()))
        table = pd.DataFrame([total.sums / total.known for total in totals.values()], columns=list(_MEANS), dtype=float)
        budgets = np.array(list(totals), dtype=np.int64)
        in_tokens = (budgets > 0) & (self._mode != "steps")
        table = table.assign(
            run=self._label,
            budget=pd.arrays.IntegerArray(budgets, budgets < 0),
            samples=np.array([total.samples for total in totals.values()], dtype=np.int64),
            duplicated=np.array([total.copies.share() for total in totals.values()], dtype=float),
            used=table["tokens"] / np.where(in_tokens, budgets, nan),
        )
        if totals:
            copies = totals[max(totals)].copies.describe()
            notes = (*notes, *_on_budgets(table.dropna(subset="used"), self._mode), *_on_answers(table, self._mode))
            notes += (copies,) if copies else ()
        names = ["budget", "samples", "truncated", "unanswered", "duplicated", "tokens", "used"]
        return Health(table[["run", *names] if self._label else names], notes)


def _on_budgets(table: pd.DataFrame, mode: str | None) -> Iterator[str]:
    if table.empty:
        return
    first, last = table.iloc[0], table.iloc[-1]
    if mode in ("capped", "forced"):
        if len(idle := table.iloc[:-1].query("truncated == 0")):
            yield f"Every chain ended within {idle['budget'].iloc[0]:,} tokens, so the longer budgets add nothing."
        return
    span = log(last["budget"] / first["budget"])
    unmoved = span >= log(2) and last["tokens"] < first["tokens"] * np.exp(LEAST_ELASTICITY * span)
    if unmoved and mode == "prompted":  # Without a mode, the budgets may be caps that no reply reached.
        yield (
            f"The model ignores its budget: asked for {first['budget']:,} and for {last['budget']:,} tokens, it used "
            f"{first['tokens']:,.0f} and {last['tokens']:,.0f}. The forced mode makes a budget bind."
        )
    elif len(overrun := table.query("over > 0.5")):
        worst = overrun.iloc[-1]
        yield (
            f"The model ignores its budget: asked for {worst['budget']:,} tokens, it used {worst['tokens']:,.0f}, and "
            f"{worst['over']:.0%} of its replies ran over by more than a quarter. The forced mode makes a budget bind."
        )


def _on_answers(table: pd.DataFrame, mode: str | None) -> Iterator[str]:
    last = table.iloc[-1]
    where = "" if pd.isna(last["budget"]) else f" at budget {last['budget']:,}"
    if mode != "steps" and last["truncated"] >= NOTABLE_SHARE:
        limit = "max_tokens" if mode == "prompted" else "the budget"
        yield f"{last['truncated']:.0%} of the replies{where} were cut off. Raising {limit} would let more finish."
    if last["unanswered"] >= NOTABLE_SHARE:
        yield f"{last['unanswered']:.0%} of the replies{where} gave no answer. They are wrong, and abstain from votes."
