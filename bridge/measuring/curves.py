"""Accuracy against the number of samples, at each budget."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bridge import arguments
from bridge.arrays import Bools, Floats, Ints
from bridge.errors import InputError
from bridge.loading import validate
from bridge.loading.notices import notify
from bridge.measuring.cells import Cells, budget_column, for_each_run
from bridge.measuring.intervals import leeway, mean_interval
from bridge.measuring.majority import majority
from bridge.measuring.scored import best, weighted
from bridge.measuring.subsets import pass_at
from bridge.results import plottable, stack_tables

Metric = Callable[[Cells, Ints], Floats]
METRICS: dict[str, Metric] = {"majority": majority, "pass": pass_at, "best": best, "weighted": weighted}


def curves(
    samples: pd.DataFrame, metric: str = "majority", n: arguments.Several | None = None, level: float = 0.9
) -> pd.DataFrame:
    """Measure the accuracy of N samples, as the expectation over all N-subsets of those recorded.

    Parameters
    ----------
    samples
        A sample table.
    metric
        "majority": the most frequent answer wins, a tie shares the credit and a missing answer abstains.
        "pass": some sample is correct. "best": the highest `score` wins. "weighted": the largest sum of scores wins.
    n
        One number of samples or several. The default is 1, 2, 4, ... and the most that every problem has.
        A budget gets a row for each `n` that all of its problems reach.
    level
        The confidence of the interval, which is about other problems like these.

    Returns
    -------
    pandas.DataFrame
        `[run,] budget, n, value, low, high`; `tokens`, the mean that one sample generates; `unfinished`, the share of
        samples cut short; and the number of `problems`. Its `.plot()` draws the curves.

    Examples
    --------
    >>> samples = pd.DataFrame({"problem": "a", "answer": ["7", "7", "9", None], "gold": "7"})
    >>> curves(samples, n=[1, 2, 3]).value.round(3).tolist()
    [0.5, 0.667, 0.75]
    """
    arguments.choice("metric", metric, METRICS)
    level = arguments.share("level", level)
    asked = None if n is None else arguments.sample_counts(n)
    runs = for_each_run(validate(samples), Cells)
    if asked is not None:
        _require_depth(max(runs.values(), key=lambda cells: cells.depth.max()), asked.max())
    return plottable(exact_rows(stack_tables({run: curves_of(one, metric, asked, level) for run, one in runs.items()})))


def exact_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out each N for which a few problems are `short` of samples, and say so."""
    if (short := table["short"].max()) > 0:
        notify(
            f"Some N are left out, as problems have too few samples: up to {short:,} at a budget. "
            "Sample those again, or use `forecast` or `report`, which allow for them."
        )
    return table[table["short"] == 0].drop(columns="short").reset_index(drop=True)


def short_notes(table: pd.DataFrame) -> list[str]:
    return [
        f"Too few samples for N = {worst['n']:,}: {worst['short']:,} of {worst['problems']:,} problems. "
        "Each counts with all that it has, and measured intervals allow for whatever more would have given."
        for worst in table[table["short"] > 0].nlargest(1, "short", keep="last").to_dict("records")
    ]


def _require_depth(cells: Cells, n: int) -> None:
    """Refuse an N that no budget has for all of its problems: leaving some out would bias the mean."""
    if n > cells.depth.max():
        deepest = cells.at(int(cells.depth.argmax()))
        cell = deepest.start + int(cells.total[deepest].argmin())
        raise InputError(
            f"N = {n:,} cannot be measured: {cells.describe(cell)} has samples for N = {cells.total[cell]:,} at most. "
            "Ask for fewer, sample more, or use `forecast`."
        )


def accuracies(cells: Cells, metric: str, ns: Ints, thin: Bools) -> Floats:
    """(cell, N). Past its samples, a `thin` cell keeps the accuracy of all of them, and any other has NaN."""
    accuracy = METRICS[metric](cells, ns)
    if thin.any():
        few = cells.only(thin[cells.of_row])
        totals, own = np.unique(few.total, return_inverse=True)
        whole = np.take_along_axis(METRICS[metric](few, totals), own[:, None], axis=1)
        accuracy[thin] = np.where(ns > few.total[:, None], whole, accuracy[thin])
    return accuracy


def measurable(depth: int, reach: int, asked: Ints | None) -> Ints:
    """The N asked for that are in reach. By default, the doublings up to it, and the last that every problem has."""
    return np.union1d(arguments.doublings(reach), [depth]) if asked is None else asked[asked <= reach]


def curves_of(cells: Cells, metric: str, asked: Ints | None = None, level: float = 0.9) -> pd.DataFrame:
    """`curves` for one checked run, but as far as its `reach`. `short` counts the problems that lack each N."""
    wanted = [measurable(depth, reach, asked) for depth, reach in zip(cells.depth, cells.reach, strict=True)]
    ns = np.unique(np.concatenate(wanted))
    accuracy, bands = accuracies(cells, metric, ns, cells.thin), []
    for place, at in enumerate(wanted):
        values, lacking = accuracy[cells.at(place)][:, np.isin(ns, at)], cells.total[cells.at(place), None] < at
        (value, low, high), (fall, rise) = mean_interval(values, level), leeway(values, lacking)
        bands.append([value, np.maximum(low - fall, 0), np.minimum(high + rise, 1), lacking.sum(axis=0)])
    value, low, high, short = np.concatenate(bands, axis=1)
    step = np.repeat(np.arange(len(wanted)), [len(at) for at in wanted])
    table = pd.DataFrame(
        {
            "budget": budget_column(cells.budgets[step]),
            "n": np.concatenate(wanted),
            "value": value,
            "low": low,
            "high": high,
            "tokens": cells.column_mean("tokens")[step],
            "unfinished": 1 - cells.column_mean("finished")[step],
            "problems": cells.problems[step],
            "short": short.astype(np.int64),
        }
    )
    return cells.with_mode(table)
