"""The samples of one run, grouped into cells: one for each problem at each budget."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bridge.arrays import Bools, Floats, Ints
from bridge.errors import InputError

Done = TypeVar("Done")
# Costly results, by their kind and then by all that they depend on. A run and its parts share one, since a report's
# sections and a backtest's pilots have much in common.
Memo = defaultdict[str, dict[Hashable, Any]]
NO_BUDGET = -1


@dataclass(frozen=True)
class Answers:
    """The distinct answers of every cell, in the order of the cells."""

    cell: Ints
    code: Ints
    votes: Ints
    credit: Floats  # The share of its samples judged correct: 0 or 1 unless the grader contradicts itself.
    of_row: Ints  # Each sample's answer, or -1 where it gave none.


class Cells:
    """Counts for each (budget, problem) of one run's validated table, ordered by budget and then by problem."""

    def __init__(self, rows: pd.DataFrame, memo: Memo | None = None) -> None:
        self.rows = rows
        self.memo: Memo = defaultdict(dict) if memo is None else memo
        self.names = rows["problem"].cat.categories
        step, budgets = pd.factorize(rows["budget"].to_numpy(np.int64, na_value=NO_BUDGET), sort=True)
        self.budgets: Ints = budgets
        self.of_row, keys = pd.factorize(step * len(self.names) + rows["problem"].cat.codes.to_numpy(), sort=True)
        self.step, self.problem = np.divmod(keys, len(self.names))
        self.total: Ints = np.bincount(self.of_row)
        self.right: Ints = np.bincount(self.of_row, rows["correct"].to_numpy()).astype(np.int64)
        self._starts = np.searchsorted(self.step, np.arange(len(budgets) + 1))
        self.problems: Ints = np.diff(self._starts)
        self.depth: Ints = np.minimum.reduceat(self.total, self._starts[:-1])  # The fewest samples at each budget.

    def __len__(self) -> int:
        return len(self.total)

    def only(self, rows: Bools) -> Cells:
        """The cells of some of the rows."""
        return self if rows.all() else Cells(self.rows[rows], self.memo)

    def at(self, step: int) -> slice:
        """The cells of the budget at this position."""
        return slice(self._starts[step], self._starts[step + 1])

    def steps_of(self, table: pd.DataFrame) -> Ints:
        """The position of each row's budget among those of the cells."""
        return np.searchsorted(self.budgets, table["budget"].to_numpy(np.int64, na_value=NO_BUDGET))

    def mean(self, values: Floats, weights: Floats | None = None) -> Floats:
        """Average one value for each cell over the problems of each budget."""
        return np.bincount(self.step, values if weights is None else values * weights) / np.bincount(self.step, weights)

    def column_mean(self, name: str) -> Floats:
        """A column's mean at each budget, with every problem counting the same; NaN where it is unknown."""
        if name not in self.rows:
            return np.full(len(self.budgets), np.nan)
        values = self.rows[name].to_numpy(np.float64, na_value=np.nan)
        known = ~np.isnan(values)
        count = np.bincount(self.of_row, known)
        by_cell = np.bincount(self.of_row, np.where(known, values, 0)) / np.maximum(count, 1)
        with np.errstate(invalid="ignore"):
            return self.mean(by_cell, np.minimum(count, 1.0))

    @cached_property
    def mode(self) -> str | None:
        """How the budgets were set, if the table says."""
        return next(iter(self.rows["mode"].head(1).dropna()), None) if "mode" in self.rows else None

    @cached_property
    def by_tokens_used(self) -> bool:
        """As in the paper, a prompted run's length is the tokens that it used, not those that it was asked for."""
        return self.mode == "prompted" and bool(np.isfinite(self.column_mean("tokens")).all())

    @cached_property
    def lengths(self) -> Floats:
        """The reasoning length T of each budget."""
        return self.column_mean("tokens") if self.by_tokens_used else self.budgets.astype(float)

    def with_mode(self, result: pd.DataFrame) -> pd.DataFrame:
        """A budget means little without its mode, so every result names it."""
        return result if self.mode is None else result.assign(mode=self.mode)

    @cached_property
    def usual_depth(self) -> Floats:
        """The median number of samples a problem at each budget, which a few failed requests do not move."""
        return np.array([np.median(self.total[self.at(step)]) for step in range(len(self.budgets))])

    @cached_property
    def thin(self) -> Bools:
        """The cells, a tenth of a budget's at most, that have under half of the samples that the rest all have."""
        common = [np.sort(self.total[self.at(step)])[count // 10] for step, count in enumerate(self.problems)]
        return 2 * self.total < np.take(common, self.step)

    @cached_property
    def reach(self) -> Ints:
        """The largest N measured at each budget. Thin cells, as a failed batch of requests leaves, do not cap it."""
        return np.minimum.reduceat(np.where(self.thin, self.total.max(), self.total), self._starts[:-1])

    @cached_property
    def comparable(self) -> Cells:
        """The largest part in which every budget has the same problems, so that budgets can be compared.

        A budget that lacks over a tenth of the problems, as after an interrupted top-up, is left out whole.
        """
        fullest = np.flatnonzero(self.problems == self.problems.max())[-1]
        wanted = np.isin(self.problem, self.problem[self.at(fullest)])
        whole = np.bincount(self.step, wanted) >= 0.9 * self.problems[fullest]
        kept = whole[self.step] & (np.bincount(self.problem, whole[self.step])[self.problem] == whole.sum())
        if not kept.any():
            raise InputError("No problem was sampled at every budget, so the budgets cannot be compared.")
        return self.only(kept[self.of_row])

    @cached_property
    def halves(self) -> tuple[Cells, Cells]:
        """Every other sample of each cell, and the rest. A lone sample is in both. They keep what metrics need."""
        odd, single = self.places(self.rows["sample"].to_numpy()) % 2 == 1, self.total[self.of_row] == 1
        rows = self.rows.filter(["problem", "budget", "correct", "answer", "score"])
        return Cells(rows[odd | single], self.memo), Cells(rows[~odd | single], self.memo)

    def places(self, ranks: Ints) -> Ints:
        """Each row's place in its cell, from 0, in the order of these whole numbers."""
        codes, distinct = pd.factorize(ranks, sort=True)
        order = np.argsort(self.of_row * len(distinct) + codes)
        places = np.empty_like(order)
        places[order] = np.arange(len(order)) - (np.cumsum(self.total) - self.total).repeat(self.total)
        return places

    @cached_property
    def greedy(self) -> bool:
        """Whether the run was decoded at temperature 0, so that more samples would be copies."""
        return "temperature" in self.rows and bool(pd.to_numeric(self.rows["temperature"], errors="coerce").eq(0).all())

    @cached_property
    def unfinished(self) -> Floats | None:
        """The share of each cell's chains that its budget cut short; None if budgets do not cut, or it is unknown."""
        if self.mode in ("prompted", "steps") or self.budgets[-1] <= 0:
            return None
        known = self.rows.reindex(columns=["finished", "tokens", "budget"]).to_numpy(float, na_value=np.nan)
        finished, tokens, budget = known.T
        cut = np.where(np.isnan(finished), np.heaviside(tokens - budget, 1), 1 - finished)
        by_cell = pd.Series(cut).groupby(self.of_row).mean()
        shares = by_cell.fillna(by_cell.groupby(self.step).transform("mean")).to_numpy()
        # Without a mode, budgets that seldom bind may be requests in a prompt, which change even a finished reply.
        if np.isnan(shares).any() or (self.mode is None and shares[self.at(0)].mean() < 0.5):
            return None
        return shares

    @cached_property
    def answers(self) -> Answers:
        if "answer" not in self.rows:
            raise InputError("A vote needs the `answer` column, and this table has only verdicts. Use `--metric pass`.")
        codes = self.rows["answer"].cat.codes.to_numpy()
        given, kinds = codes >= 0, max(len(self.rows["answer"].cat.categories), 1)
        answer, keys = pd.factorize(self.of_row[given] * kinds + codes[given], sort=True)
        votes = np.bincount(answer)
        of_row = np.full(len(codes), -1)
        of_row[given] = answer
        credit = np.bincount(answer, self.rows["correct"].to_numpy()[given]) / votes
        return Answers(keys // kinds, keys % kinds, votes, credit, of_row)

    @cached_property
    def leaders(self) -> Bools:
        """Which answers are the most frequent of their cell."""
        most = np.zeros(len(self), np.int64)
        np.maximum.at(most, self.answers.cell, self.answers.votes)
        return self.answers.votes == most[self.answers.cell]

    @cached_property
    def plurality(self) -> Floats:
        """The accuracy of each cell's vote of all its samples."""
        ties = np.bincount(self.answers.cell, self.leaders, len(self))
        return np.bincount(self.answers.cell, self.leaders * self.answers.credit, len(self)) / np.maximum(ties, 1)

    def describe(self, cell: int) -> str:
        budget = self.budgets[self.step[cell]]
        return f"problem {self.names[self.problem[cell]]!r}" + ("" if budget == NO_BUDGET else f" at budget {budget}")


def budget_column(budgets: Ints) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(budgets, budgets == NO_BUDGET)


def for_each_run(samples: pd.DataFrame, work: Callable[[pd.DataFrame], Done]) -> dict[str | None, Done]:
    """Apply `work` to each run's rows, since different runs never vote together. The key is None without labels."""
    if "run" not in samples:
        return {None: work(samples)}
    results: dict[str | None, Done] = {}
    runs = samples.groupby("run", observed=True, sort=False)
    for run, rows in runs:
        try:
            results[str(run)] = work(rows)
        except InputError as error:
            raise InputError(f"Run {run!r}: {error}" if len(runs) > 1 else str(error)) from None
    return results
