"""Trying every method on the user's own samples: hide the costly part, forecast it, and compare."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge import arguments
from bridge.arrays import Ints
from bridge.errors import InputError
from bridge.forecasting.forecast import METHODS, forecast_of
from bridge.forecasting.laws import POINTS_NEEDED
from bridge.forecasting.reach import BUDGET_REACH
from bridge.loading import validate
from bridge.measuring.cells import Cells, for_each_run
from bridge.measuring.curves import METRICS, curves_of
from bridge.results import Result, stack_results

# A design gives, for each budget, how many samples of each problem the pilot keeps.
Design = Callable[[Cells], Ints]
_NOTHING_TO_HIDE = (
    "There is nothing to hide. A backtest needs two or more samples of every problem (votes), "
    "two or more budgets (length), or both (corner)."
)


@dataclass(frozen=True)
class Backtest(Result):
    """What `backtest` found.

    Attributes
    ----------
    summary
        `[run,] hidden, method`; `error`, the mean absolute error; `coverage`, the share of intervals that hold the
        truth; their mean `width`; and the number of `cells` scored.
    cells
        `[run,] hidden, pilot, method, budget, n, value, low, high`, and the `truth` that all the samples give.
    seen
        The curves of each pilot, with the columns of `curves` after `hidden` and `pilot`.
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


def _shortest(cells: Cells, count: int) -> Ints:
    """All the samples of the `count` shortest budgets, or of as many as Algorithm 3 needs, and none of the others."""
    count = max(min(max(count, POINTS_NEEDED), len(cells.budgets) - 1), 1)
    return np.where(np.arange(len(cells.budgets)) < count, cells.depth, 0)


DESIGNS: dict[str, Design] = {
    "votes": _few,
    "length": lambda cells: _shortest(cells, int((BUDGET_REACH * cells.budgets <= cells.budgets[-1]).sum())),
    "corner": lambda cells: np.maximum(_shortest(cells, len(cells.budgets) // 2), _few(cells)),
}


def backtest(
    samples: pd.DataFrame, metric: str = "majority", level: float = 0.9, *, hide: str | None = None, pilots: int = 3
) -> Backtest:
    """Hide the costly part of the samples, forecast it with every method, and compare with what was measured.

    Parameters
    ----------
    samples, metric, level
        As in `forecast`.
    hide
        "votes": most of the samples at every budget. "length": the long budgets. "corner": most of the samples at the
        long budgets, which leaves the paper's pilot. The default is each of them that hides something.
    pilots
        How many disjoint pilots to try, where a design keeps few enough samples. One alone is at the mercy of luck.
    """
    arguments.choice("metric", metric, METRICS)
    arguments.share("level", level)
    designs = DESIGNS if hide is None else {hide: arguments.choice("hide", hide, DESIGNS)}
    pilots = int(arguments.whole_numbers("pilots", pilots, least=1, most=100)[0])
    runs = for_each_run(validate(samples), lambda rows: _backtest_of(Cells(rows), designs, pilots, metric, level))
    if (some := next(filter(None, runs.values()), None)) is None:
        raise InputError(_NOTHING_TO_HIDE)
    left_out = Backtest(some.summary[:0], some.cells[:0], some.seen[:0], ("Left out, as it has nothing to hide.",))
    return stack_results({run: result or left_out for run, result in runs.items()})


def papers_backtest(cells: Cells, metric: str, level: float = 0.9) -> Backtest:
    """One pilot of the paper's design, or of what one budget or one sample has of it, for a checked run."""
    hidden = "votes" if len(cells.budgets) == 1 else "length" if cells.reach.max() == 1 else "corner"
    if (result := _backtest_of(cells, {hidden: DESIGNS[hidden]}, 1, metric, level)) is None:
        raise InputError(_NOTHING_TO_HIDE)
    return result


def _backtest_of(cells: Cells, designs: dict[str, Design], pilots: int, metric: str, level: float) -> Backtest | None:
    # A problem with few samples would cap every N that can be checked.
    sparse = np.unique(cells.problem[2 * cells.total < cells.usual_depth[cells.step]])
    notes = []
    if 0 < len(sparse) < len(np.unique(cells.problem)):
        notes.append(f"Problems with under half of the usual samples were left out: {len(sparse):,} of them.")
        cells = cells.only(~np.isin(cells.problem, sparse)[cells.of_row])
    truth = curves_of(cells, metric).query("short == 0").rename(columns={"value": "truth"})[["budget", "n", "truth"]]

    places, scored, seen = _places(cells), [], []
    for hidden, design in designs.items():
        kept = design(cells)
        lead = f"{hidden}: " if len(designs) > 1 else ""
        for number, pilot in enumerate(_pilots(cells, places, kept, pilots)):
            forecasts, remarks = _forecast_all(pilot, truth[truth["n"] > kept[cells.steps_of(truth)]], metric, level)
            scored.append(cells.with_mode(forecasts))
            seen.append(curves_of(pilot, metric, level=level).drop(columns="short"))
            for table in (scored[-1], seen[-1]):
                table.insert(0, "pilot", number)
                table.insert(0, "hidden", hidden)
            notes += [lead + note for note in (_describe(cells, kept), *remarks)]
    if not scored:
        return None
    table = pd.concat(scored, ignore_index=True)
    return Backtest(_summarise(table), table, pd.concat(seen, ignore_index=True), tuple(dict.fromkeys(notes)))


def _pilots(cells: Cells, places: Ints, kept: Ints, most: int) -> Iterator[Cells]:
    """Pilots that share no sample at the budgets that they thin out. None, if the design hides nothing."""
    if (kept == cells.depth).all():
        return
    thinned, steps = (kept > 0) & (kept < cells.depth), cells.step[cells.of_row]
    for number in range(min([most, *(cells.depth[thinned] // kept[thinned])]) if thinned.any() else 1):
        first = (number * kept * thinned)[steps]
        yield cells.only((first <= places) & (places < first + kept[steps]))


def _forecast_all(pilot: Cells, truth: pd.DataFrame, metric: str, level: float) -> tuple[pd.DataFrame, list[str]]:
    budgets = truth["budget"].dropna().unique().tolist() or None
    tables, notes = [], []
    for method in METHODS:
        try:
            table = forecast_of(pilot, np.unique(truth["n"]), budgets, metric, method, level).table
        except InputError as error:
            notes.append(f"The method {method} was left out. {error}")
        else:
            tables.append(table.merge(truth, on=["budget", "n"]).assign(method=method))
    return pd.concat(tables, ignore_index=True)[["method", "budget", "n", "value", "low", "high", "truth"]], notes


def _places(cells: Cells) -> Ints:
    """A random order of each cell's samples, the same at every budget so that a chain is kept or hidden whole."""
    index, indices = pd.factorize(cells.rows["sample"], sort=True)
    chain, chains = pd.factorize(cells.problem[cells.of_row] * len(indices) + index, sort=True)
    lots = np.random.default_rng(0).random(len(chains))
    return cells.places(lots.argsort().argsort()[chain])


def _describe(cells: Cells, kept: Ints) -> str:
    parts = []
    for count in dict.fromkeys(kept[kept > 0].tolist()):
        budgets = ", ".join(map(str, cells.budgets[kept == count]))
        parts.append(f"{count} of each problem's samples" + (f" at T = {budgets}" if len(cells.budgets) > 1 else ""))
    return f"The methods saw {', and '.join(parts)}."


def _summarise(scored: pd.DataFrame) -> pd.DataFrame:
    slack = 1e-9  # Rounding must not put an exact 0 or 1 outside its interval.
    judged = scored.assign(
        error=(scored["value"] - scored["truth"]).abs(),
        width=scored["high"] - scored["low"],
        coverage=scored["truth"].between(scored["low"] - slack, scored["high"] + slack),
    )
    groups = judged.groupby(list(judged.filter(["hidden", "method", "mode"])), sort=False)
    return groups[["error", "coverage", "width"]].mean().assign(cells=groups.size()).reset_index()
