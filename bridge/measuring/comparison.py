"""Which of two runs is more accurate, problem by problem."""

import numpy as np
import pandas as pd

from bridge import arguments
from bridge.arrays import Ints
from bridge.errors import InputError
from bridge.loading import validate
from bridge.measuring.cells import Cells, budget_column, for_each_run
from bridge.measuring.curves import METRICS, accuracies, exact_rows, measurable
from bridge.measuring.intervals import difference_interval, leeway
from bridge.results import plottable


def compare(
    first: pd.DataFrame,
    second: pd.DataFrame | None = None,
    *,
    metric: str = "majority",
    n: arguments.Several | None = None,
    level: float = 0.9,
) -> pd.DataFrame:
    """Compare two runs on the problems that they share. Pairing removes the problems' difficulty from the interval.

    Parameters
    ----------
    first, second
        A sample table each, or one table with two runs. Equal budgets are paired, and so are two single budgets.
    metric, n, level
        As in `curves`. A greedy run has the same accuracy at every N.

    Returns
    -------
    pandas.DataFrame
        `budget` (and `second_budget` if it differs), `n`, the accuracies `first` and `second`, their `difference`
        (second less first) with its `low` and `high` for other problems like these, and the number of shared
        `problems`. `.attrs["runs"]` has the two runs' labels.

    Examples
    --------
    >>> old = pd.DataFrame({"problem": [*"abcd"], "correct": [True, False, False, False]})
    >>> compare(old, old.assign(correct=[True, True, True, False]), metric="pass").difference.tolist()
    [0.5]
    """
    arguments.choice("metric", metric, METRICS)
    asked, level = None if n is None else arguments.sample_counts(n), arguments.share("level", level)
    table = exact_rows(comparison_of(_two_runs(first, second), metric, asked, level))
    if asked is not None and asked[-1] not in table["n"].to_numpy():
        raise InputError(f"N = {asked[-1]:,} cannot be compared: some shared problem has fewer samples in one run.")
    return plottable(table)


def comparison_of(runs: tuple[Cells, Cells], metric: str, asked: Ints | None, level: float) -> pd.DataFrame:
    """`compare` for checked runs, but as far as their `reach`, with `short` as in `curves_of`."""
    tables = [_difference(runs, shared, metric, asked, level) for shared in _shared_cells(*runs)]
    table = pd.concat(tables, ignore_index=True)
    if modes := dict.fromkeys(run.mode for run in runs if run.mode):
        table["mode"] = " and ".join(modes)
    table.attrs["runs"] = [str(run.rows["run"].iloc[0]) if "run" in run.rows else None for run in runs]
    return table.drop(columns="second_budget") if table["budget"].equals(table["second_budget"]) else table


def _difference(
    runs: tuple[Cells, Cells], shared: tuple[Ints, Ints], metric: str, asked: Ints | None, level: float
) -> pd.DataFrame:
    """The rows of one pair of budgets."""
    sides = [run.only(np.isin(run.of_row, cells)) for run, cells in zip(runs, shared, strict=True)]
    sampled = [side for side, run in zip(sides, runs, strict=True) if not run.greedy]
    reach = min((side.reach[0] for side in sampled), default=1 if asked is None else asked[-1])
    ns = measurable(min((side.depth[0] for side in sampled), default=1), reach, asked)
    one, other = (accuracies(side, metric, np.minimum(ns, side.reach[0]), side.thin) for side in sides)
    lacking = [(side.total[:, None] < ns) & (side in sampled) for side in sides]
    difference, low, high = difference_interval(other - one, level)
    (one_falls, one_rises), (other_falls, other_rises) = leeway(one, lacking[0]), leeway(other, lacking[1])
    return pd.DataFrame(
        {
            "budget": budget_column(sides[0].budgets.repeat(len(ns))),
            "second_budget": budget_column(sides[1].budgets.repeat(len(ns))),
            "n": ns,
            "first": one.mean(axis=0),
            "second": other.mean(axis=0),
            "difference": difference,
            "low": np.maximum(low - other_falls - one_rises, -1),
            "high": np.minimum(high + other_rises + one_falls, 1),
            "problems": len(one),
            "short": (lacking[0] | lacking[1]).sum(axis=0),
        }
    )


def _two_runs(first: pd.DataFrame, second: pd.DataFrame | None) -> tuple[Cells, Cells]:
    tables = [first] if second is None else [first, second]
    runs = [run for table in tables for run in for_each_run(validate(table), Cells).values()]
    if len(runs) != 2:
        raise InputError(
            f"A comparison needs two runs, and was given {len(runs)}. Give two tables of one run each, "
            "or one table with two labels in its `run` column."
        )
    return runs[0], runs[1]


def _shared_cells(one: Cells, other: Cells) -> list[tuple[Ints, Ints]]:
    """For each pair of budgets, each run's cells of the problems that both have, in the order of their names."""
    _, *steps = np.intersect1d(one.budgets, other.budgets, return_indices=True)
    pairs = [(0, 0)] if len(one.budgets) == len(other.budgets) == 1 else list(zip(*steps, strict=True))
    if not pairs:
        raise InputError("The runs have no budget in common. Keep one budget of each to compare those.")
    if "gold" in one.rows and "gold" in other.rows:
        _require_same_golds(one.rows, other.rows)
    shared = []
    for here, there in ((one.at(step), other.at(other_step)) for step, other_step in pairs):
        place = other.names[other.problem[there]].get_indexer(one.names[one.problem[here]])
        if (place >= 0).any():
            shared.append((here.start + np.flatnonzero(place >= 0), there.start + place[place >= 0]))
    if not shared:
        raise InputError("The runs have no problem in common. Problems are matched by their `problem` ids.")
    return shared


def _require_same_golds(one: pd.DataFrame, other: pd.DataFrame) -> None:
    """Ids are often row numbers, which two different problem sets share."""
    golds = [rows.drop_duplicates("problem").set_index("problem")["gold"].dropna().astype(str) for rows in (one, other)]
    both = pd.concat([gold.set_axis(gold.index.astype(str)) for gold in golds], axis=1, join="inner", keys=[0, 1])
    differ = both[both[0] != both[1]]
    # A few may be spelled differently by two tools.
    if 2 * len(differ) > len(both):
        raise InputError(
            f"These look like different problems under the same ids: {len(differ):,} of {len(both):,} have another "
            f"`gold` in each run, such as {differ.index[0]!r}."
        )
