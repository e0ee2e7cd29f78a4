"""Accuracy against the number of samples, at each budget."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bridge import arguments
from bridge.arrays import Floats, Ints
from bridge.errors import InputError
from bridge.loading import validate
from bridge.measuring.cells import Cells, budget_column, for_each_run
from bridge.measuring.intervals import mean_interval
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
    return plottable(stack_tables({run: curves_of(cells, metric, asked, level) for run, cells in runs.items()}))


def _require_depth(cells: Cells, n: int) -> None:
    """Refuse an N that no budget has for all of its problems: leaving some out would bias the mean."""
    if n > cells.depth.max():
        deepest = cells.at(int(cells.depth.argmax()))
        cell = deepest.start + int(cells.total[deepest].argmin())
        raise InputError(
            f"N = {n:,} cannot be measured: {cells.describe(cell)} has samples for N = {cells.total[cell]:,} at most. "
            "Ask for fewer, sample more, or use `forecast`."
        )


def curves_of(cells: Cells, metric: str, asked: Ints | None = None, level: float = 0.9) -> pd.DataFrame:
    """`curves` for one run that is already checked."""
    wanted = [arguments.doublings(depth) if asked is None else asked[asked <= depth] for depth in cells.depth]
    ns = np.unique(np.concatenate(wanted))
    accuracy = METRICS[metric](cells, ns)
    bands = [mean_interval(accuracy[cells.at(step)][:, np.isin(ns, at)], level) for step, at in enumerate(wanted)]
    value, low, high = np.concatenate(bands, axis=1)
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
        }
    )
    return cells.with_mode(table)
