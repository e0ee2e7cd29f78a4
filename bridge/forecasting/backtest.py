"""Trying every method on the user's own samples: hide the costly part, forecast it, and compare."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge import arguments
from bridge.arrays import Ints
from bridge.errors import InputError
from bridge.forecasting.forecast import METHODS, forecast
from bridge.forecasting.laws import POINTS_NEEDED
from bridge.loading import validate
from bridge.measuring.cells import Cells, for_each_run, stack_runs
from bridge.measuring.curves import METRICS, curves

# A design gives, for each budget, how many samples of each problem the pilot keeps.
Design = Callable[[Cells], Ints]


@dataclass(frozen=True)
class Backtest:
    """What `backtest` found.

    Attributes
    ----------
    summary
        `[run,] hidden, method`; `error`, the mean absolute error; `coverage`, the share of intervals that hold the
        truth; and the number of `cells`.
    cells
        `[run,] hidden, method, budget, n, value, low, high`, and the `truth` that all the samples give.
    seen
        The curves of each pilot, with the columns of `curves` after `hidden`.
    notes
        What each pilot kept, and why a method or a run was left out.
    """

    summary: pd.DataFrame
    cells: pd.DataFrame
    seen: pd.DataFrame
    notes: tuple[str, ...]


def _few(cells: Cells) -> Ints:
    """An eighth of the samples, but four where that leaves half of them hidden."""
    return np.maximum(cells.depth // 8, np.minimum((cells.depth + 1) // 2, 4))


def _short(cells: Cells) -> Ints:
    """1 at budgets up to a quarter of the longest, or as many more as Algorithm 3 needs; 0 at the others."""
    count = max(np.count_nonzero(4 * cells.budgets <= cells.budgets[-1]), POINTS_NEEDED)
    return (np.arange(len(cells.budgets)) < max(min(count, len(cells.budgets) - 1), 1)).astype(np.int64)


DESIGNS: dict[str, Design] = {
    "votes": _few,
    "length": lambda cells: cells.depth * _short(cells),
    "corner": lambda cells: np.maximum(cells.depth * _short(cells), _few(cells)),
}


def backtest(
    samples: pd.DataFrame, metric: str = "majority", level: float = 0.9, *, hide: str | None = None
) -> Backtest:
    """Hide the costly part of the samples, forecast it with every method, and compare with what was measured.

    Parameters
    ----------
    samples, metric, level
        As in `forecast`.
    hide
        "votes": most of the samples at every budget. "length": the long budgets. "corner": most of the samples at the
        long budgets, which leaves the paper's pilot. The default is "corner", or "votes" where there is one budget.
    """
    arguments.choice("metric", metric, METRICS)
    arguments.share("level", level)
    if hide is not None:
        arguments.choice("hide", hide, DESIGNS)
    runs = for_each_run(validate(samples), lambda rows: _backtest_run(Cells(rows), metric, level, hide))
    tested = {run: result for run, result in runs.items() if result}
    if not tested:
        raise InputError(
            "There is nothing to hide. A backtest needs two or more samples of every problem (votes), "
            "two or more budgets (length), or both (corner)."
        )
    notes = [
        f"{run}: {note}" if len(runs) > 1 else note
        for run, result in runs.items()
        for note in (result.notes if result else ["Left out, as it has nothing to hide."])
    ]
    parts = (stack_runs({run: getattr(r, part) for run, r in tested.items()}) for part in ("summary", "cells", "seen"))
    summary, cells, seen = parts
    return Backtest(summary, cells, seen, tuple(notes))


def _backtest_run(cells: Cells, metric: str, level: float, hide: str | None) -> Backtest | None:
    hidden = hide or ("corner" if len(cells.budgets) > 1 else "votes")
    kept = DESIGNS[hidden](cells)
    if (kept == cells.depth).all():
        return None
    rows = cells.rows.drop(columns="run", errors="ignore")
    pilot = rows[_places(cells) < kept[cells.step[cells.of_row]]]
    truth = curves(rows, metric).rename(columns={"value": "truth"})
    step = np.searchsorted(cells.budgets, truth["budget"].to_numpy(np.int64, na_value=cells.budgets[0]))
    truth = truth.loc[truth["n"] > kept[step], ["budget", "n", "truth"]]
    budgets = truth["budget"].dropna().unique().tolist() or None

    tables, notes = [], [_describe(cells, kept, hidden)]
    for method in METHODS:
        try:
            table = forecast(pilot, truth["n"].unique(), budgets, metric, method, level).table
        except InputError as error:
            notes.append(f"{method} was left out of {hidden!r}: {error}")
            continue
        tables.append(table.merge(truth, on=["budget", "n"]).assign(hidden=hidden, method=method))
    scored = pd.concat(tables, ignore_index=True)[["hidden", "method", "budget", "n", "value", "low", "high", "truth"]]
    return Backtest(_summarise(scored), scored, curves(pilot, metric, level=level).assign(hidden=hidden), tuple(notes))


def _places(cells: Cells) -> Ints:
    """A random order of each cell's samples, the same at every budget so that a chain is kept or hidden whole."""
    index, indices = pd.factorize(cells.rows["sample"], sort=True)
    chain, chains = pd.factorize(cells.problem[cells.of_row] * len(indices) + index, sort=True)
    lot = pd.Series(np.random.default_rng(0).random(len(chains))[chain])
    return lot.groupby(cells.of_row).rank().to_numpy(np.int64) - 1


def _describe(cells: Cells, kept: Ints, hidden: str) -> str:
    parts = []
    for count in dict.fromkeys(kept[kept > 0].tolist()):
        budgets = ", ".join(map(str, cells.budgets[kept == count]))
        parts.append(f"{count} samples a problem" + (f" at {budgets}" if len(cells.budgets) > 1 else ""))
    return f"The pilot for {hidden!r} keeps {' and '.join(parts)}."


def _summarise(scored: pd.DataFrame) -> pd.DataFrame:
    slack = 1e-9  # Rounding must not put an exact 0 or 1 outside its interval.
    judged = scored.assign(
        error=(scored["value"] - scored["truth"]).abs(),
        coverage=scored["truth"].between(scored["low"] - slack, scored["high"] + slack),
    )
    groups = judged.groupby(["hidden", "method"], sort=False)
    return groups.agg(error=("error", "mean"), coverage=("coverage", "mean"), cells=("n", "size")).reset_index()
