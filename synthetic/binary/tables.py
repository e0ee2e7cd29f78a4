"""Sampled and exact results, as tables."""

import numpy as np
import pandas as pd

from synthetic.arrays import Indices
from synthetic.binary import markov
from synthetic.binary.chains import batches, draw_chains
from synthetic.binary.settings import MAX_ROWS, Binary
from synthetic.errors import SimulationError


def simulate(settings: Binary) -> pd.DataFrame:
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
    truth, ones = draw_chains(settings)
    names = _names(np.concatenate([truth, ones.reshape(settings.sparsity, -1)], axis=1))
    table = _grid(settings, settings.n)
    answer, gold = names[settings.tasks :], names[: settings.tasks].repeat(len(settings.budgets) * settings.n)
    same = np.zeros(len(table), dtype=np.int8)
    return table.assign(
        sample=np.tile(np.arange(settings.n), len(table) // settings.n),
        answer=answer,
        correct=answer.codes == gold.codes,
        gold=gold,
        tokens=table["budget"],
        mode=pd.Categorical.from_codes(same, pd.Index(["steps"])),
        run=pd.Categorical.from_codes(same, pd.Index(["greedy" if settings.greedy else "sampled"])),
    )


def exact(settings: Binary) -> pd.DataFrame:
    """The exact distribution of one chain's answer, for the very tasks that `simulate` draws with these settings.

    Returns
    -------
    DataFrame
        problem, budget, answer, correct, probability: a row for every possible answer, even at probability 0.

    Raises
    ------
    ValueError
        If there are more than 1,000 possible answers, or the table would have more than 20 million rows.

    Examples
    --------
    >>> exact(Binary(dim=5, budgets=(3,), tasks=2))["probability"].sum().round(9).item()
    2.0
    """
    if markov.widest(settings) > markov.MAX_STATES:
        raise SimulationError(
            f"Picking {settings.sparsity} of {settings.dim} entries passes through more than "
            f"{markov.MAX_STATES:,} states, which is too many for exact results. Lower dim or sparsity."
        )
    states = markov.subsets(settings.dim, settings.sparsity)
    count = states.shape[1]
    if (rows := settings.tasks * len(settings.budgets) * count) > MAX_ROWS:
        raise SimulationError(f"tasks x budgets x answers is {rows:,} rows; the limit is {MAX_ROWS:,}.")
    correct, probability = [], []
    for tasks in batches(settings, markov.cells(settings)):
        distribution, matrices = markov.transitions(tasks, settings)
        cuts = []
        for steps in np.diff((1, *settings.budgets)).tolist():
            distribution = markov.advance(distribution, matrices, steps)
            cuts.append(distribution)
        probability.append(np.concatenate(cuts, axis=1).ravel())
        is_truth = (tasks.truth[:, :, None] == states[:, None, :]).all(axis=0)
        correct.append(is_truth.repeat(len(settings.budgets), axis=0).ravel())
    return _grid(settings, count).assign(
        answer=_names(states)[np.tile(np.arange(count), rows // count)],
        correct=np.concatenate(correct),
        probability=np.concatenate(probability),
    )


def _grid(settings: Binary, rows_each: int) -> pd.DataFrame:
    """The columns problem and budget, with `rows_each` rows for each pair."""
    problems = pd.Categorical([f"task-{task}" for task in range(settings.tasks)])
    budgets = np.tile(np.repeat(settings.budgets, rows_each), settings.tasks)
    return pd.DataFrame({"problem": problems.repeat(len(settings.budgets) * rows_each), "budget": budgets}, copy=False)


def _names(ones: Indices) -> "pd.Categorical[str]":
    """Name each column of sorted entries, writing the text once for each distinct column."""
    codes = np.zeros(ones.shape[1], dtype=np.intp)
    for entries in ones:
        codes, distinct = pd.factorize(codes * (entries.max() + 1) + entries)
    example = np.empty(len(distinct), dtype=np.intp)
    example[codes] = np.arange(len(codes))
    names = ["{" + ", ".join(map(str, entries)) + "}" for entries in ones[:, example].T.tolist()]
    return pd.Categorical.from_codes(codes, pd.Index(names))
