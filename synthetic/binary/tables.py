"""Sampled and exact results, as tables."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthetic.arrays import Indices
from synthetic.binary import markov
from synthetic.binary.chains import draw_chains
from synthetic.binary.settings import MAX_ROWS, Binary
from synthetic.errors import SimulationError
from synthetic.threads import one_thread

Codes = NDArray[np.integer[Any]]


@one_thread()
def simulate(settings: Binary, *, progress: bool = False) -> pd.DataFrame:
    """Sample `settings.n` reasoning chains for each task, and read each chain at every budget.

    Returns
    -------
    DataFrame
        The sample table: problem, budget, sample, answer, correct, gold, tokens (the steps taken), mode ("steps")
        and run ("sampled" or "greedy"). An answer names the entries that are 1, such as "{3, 17}".

    Examples
    --------
    >>> simulate(Binary(budgets=(5, 20), tasks=10, n=8)).shape
    (160, 9)
    """
    if settings.greedy:
        settings = settings.model_copy(update={"n": 1})
    truth, ones = draw_chains(settings, progress=progress)
    codes, names = _numbered(np.concatenate([truth, ones.reshape(settings.sparsity, -1)], axis=1, dtype=ones.dtype))
    codes = codes.astype(np.min_scalar_type(-len(names)), copy=False)
    answer, gold = codes[settings.tasks :], _repeat(codes[: settings.tasks], len(settings.budgets) * settings.n)
    same, places = np.zeros(len(answer), dtype=np.int8), grid(settings, settings.n)
    budget = pd.Series(places["budget"], copy=False)  # which two columns share, until either is written to
    answers = _labels(answer, names)
    columns = {
        "problem": places["problem"],
        "budget": budget,
        "sample": np.tile(np.arange(settings.n), len(answer) // settings.n),
        "answer": answers,
        "correct": answer == gold,
        "gold": pd.Categorical.from_codes(gold, dtype=answers.dtype, validate=False),
        "tokens": budget,
        "mode": _labels(same, ["steps"]),
        "run": _labels(same, ["greedy" if settings.greedy else "sampled"]),
    }
    return pd.DataFrame(columns, copy=False)


@one_thread()
def exact(settings: Binary, *, progress: bool = False) -> pd.DataFrame:
    """The exact distribution of one chain's answer, for the very tasks that `simulate` draws with these settings.

    Returns
    -------
    DataFrame
        problem, budget, answer, correct, probability: a row for every possible answer, even at probability 0.

    Raises
    ------
    SimulationError
        If there are more than 1,000 possible answers, or the table would have more than 20 million rows.

    Examples
    --------
    >>> exact(Binary(dim=5, budgets=(3,), tasks=2))["probability"].sum().round(9).item()
    2.0
    """
    markov.require_few_states(settings)
    states = markov.subsets(settings.dim, settings.sparsity)
    count = states.shape[1]
    if (rows := settings.tasks * len(settings.budgets) * count) > MAX_ROWS:
        raise SimulationError(f"tasks x budgets x answers is {rows:,} rows; the limit is {MAX_ROWS:,}.")
    truth, chances = zip(*markov.distributions(settings, progress=progress), strict=True)
    codes, names = _numbered(states)
    columns = {
        "answer": _labels(np.tile(codes, rows // count), names),
        "correct": (np.concatenate(truth)[:, None] == np.arange(count)).repeat(len(settings.budgets), axis=0).ravel(),
        "probability": np.concatenate(chances).ravel(),
    }
    return pd.DataFrame(grid(settings, count) | columns, copy=False)


def grid(settings: Binary, rows_each: int) -> dict[str, Any]:
    """The columns problem and budget, with `rows_each` rows for each pair."""
    order = sorted(range(settings.tasks), key=str)  # that of their names, as in a table that is read from a file
    codes = np.argsort(order).astype(np.min_scalar_type(-settings.tasks))
    return {
        "problem": _labels(_repeat(codes, len(settings.budgets) * rows_each), [f"task-{task}" for task in order]),
        "budget": np.tile(np.repeat(settings.budgets, rows_each), settings.tasks),
    }


def _repeat(codes: Codes, times: int) -> Codes:
    """`np.repeat`, which is several times slower on small integers."""
    return np.broadcast_to(codes[:, None], (len(codes), times)).flatten()


def _labels(codes: Codes, names: list[str]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes, pd.Index(names), validate=False)


def _numbered(ones: Codes) -> tuple[Codes, list[str]]:
    """Number the distinct columns of sorted entries, and name each once."""
    codes, distinct = pd.factorize(ones[0]) if len(ones) > 1 else _compact(ones[0])
    sets, base = distinct[:, None], int(ones.max()) + 1
    for entries in ones[1:]:
        codes, distinct = pd.factorize(codes * base + entries)
        sets = np.column_stack([sets[distinct // base], distinct % base])
    return codes, ["{" + ", ".join(map(str, entries)) + "}" for entries in sets.tolist()]


def _compact(entries: Codes) -> tuple[Codes, Indices]:
    """`pd.factorize` for small numbers, several times faster."""
    used = np.zeros(int(entries.max()) + 1, dtype=bool)
    used[entries[::97]] = True  # a glance usually finds them all
    if not used.all():
        used[entries] = True
    return entries if used.all() else (used.cumsum(dtype=entries.dtype) - 1)[entries], np.flatnonzero(used)
