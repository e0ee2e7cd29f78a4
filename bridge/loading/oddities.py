"""What a valid table may still hide. Each is named, so that no result averages over it unseen."""

import reprlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.loading.columns import MISSING, combined, distinct
from bridge.loading.notices import counted, notify
from llm_eval.tabular import standard_name

SHORTEST_COPY = 100  # characters; shorter replies repeat by chance
# What people call a column that should have been one of ours.
_MEANT_AS = {
    **dict.fromkeys(["model", "model_name", "temperature", "dataset", "benchmark", "task"], "run"),
    **dict.fromkeys(["t", "max_tokens", "max_new_tokens", "token_budget", "thinking_budget"], "budget"),
}


def name_spelled_gaps(table: pd.DataFrame) -> None:
    """R writes a missing answer as NA, and a script as None. Such text may be an answer too, so it has to vote."""
    if "answer" not in table:
        return
    answer = table["answer"]
    words = answer.cat.categories[answer.cat.categories.str.lower().isin(MISSING)]
    if not len(words) or answer.hasnans:  # A table that leaves its gaps empty means these words.
        return
    rows = answer.isin(words).to_numpy()
    if not table["correct"][rows].any():
        notify(
            f"{answer[rows].iloc[0]!r} or the like votes as an answer in {counted(rows.sum(), 'sample')}, first in "
            f'{_place(table, rows)}. If it means that there was none, leave those cells empty (in R, na = "").'
        )


def name_split_answers(table: pd.DataFrame, problem: NDArray[np.int64]) -> None:
    """Answers that do not line up with the verdicts. `problem` numbers each row's (run, problem)."""
    if "answer" not in table:
        return
    answer, right = table["answer"].cat.codes.to_numpy(), table["correct"].to_numpy()
    answered = answer >= 0
    if (problems := int(problem.max()) + 1) <= len(table):
        # Nearly always each problem has one right answer, and no other, which is quick to confirm.
        rights = np.flatnonzero(right)
        the_right = np.full(problems, -1, dtype=answer.dtype)
        the_right[problem[rights]] = answer[rights]
        if np.array_equal((answer == the_right[problem]) & answered, right):
            return
    if (silent := right & ~answered).any():
        notify(
            f"No answer is given for {counted(silent.sum(), 'right sample')}, first in {_place(table, silent)}. "
            "They count for pass@N, and abstain from votes."
        )
    spellings = len(table["answer"].cat.categories) + 1
    key = problem * spellings + answer + 1
    right_keys = pd.unique(key[right & answered])
    # Under a tolerance, several right answers are the rule.
    tolerant = "gold" in table and table["gold"].cat.categories.str.contains(" within ").any()
    if not tolerant and (second := pd.Index(right_keys // spellings).duplicated()).any():
        group = right_keys[second][0] // spellings
        one, other, *_ = table["answer"].cat.categories[right_keys[right_keys // spellings == group] % spellings - 1]
        notify(
            f"Several answers are right in {counted(len(pd.unique(right_keys[second] // spellings)), 'problem')}, such "
            f"as {reprlib.repr(one)} and {reprlib.repr(other)} in {_place(table, problem == group)}. They vote apart."
        )
    if (both := pd.Index(key, copy=False).isin(right_keys) & ~right).any():
        notify(
            f"Two verdicts are given for {counted(len(pd.unique(key[both])), 'answer')}, first for "
            f"{reprlib.repr(table['answer'].iloc[int(both.argmax())])} in {_place(table, both)}. "
            "A vote that such an answer wins earns the share of its samples that are marked right."
        )


def name_missing_problems(table: pd.DataFrame, cell: NDArray[np.int64]) -> None:
    """Budgets that lack some of their run's problems. `cell` numbers each row's (run, problem, budget)."""
    starts = np.flatnonzero(np.r_[True, cell[1:] != cell[:-1]])
    firsts = starts[~pd.Index(cell[starts]).duplicated()]
    cells = table.filter(["run", "problem", "budget"]).iloc[firsts].dropna()
    for _, rows in cells.groupby("run", observed=True, sort=False) if "run" in cells else [(None, cells)]:
        sizes, everything = rows["budget"].value_counts(), rows["problem"].nunique()
        if len(short := sizes[sizes < everything].sort_index()):
            absent = ~rows["problem"].isin(rows["problem"][rows["budget"] == short.index[0]]).to_numpy()
            others = f" ({len(short):,} budgets lack some)" if len(short) > 1 else ""
            notify(
                f"Budget {short.index[0]} lacks {everything - short.iloc[0]:,} of the {everything:,} problems, such as "
                f"{_place(rows, absent)}{others}. Each budget's curve is over the problems that it has."
            )


def name_mixed_settings(table: pd.DataFrame, problem: NDArray[np.int64]) -> None:
    """Samples that would vote together, though a column that passes through tells them apart."""
    for name in table.columns:
        ours = _MEANT_AS.get(standard_name(name))
        if ours is None or table[name].dtype == object or (ours == "budget" and table["budget"].notna().any()):
            continue
        kinds = np.asarray(distinct(table[name])[0], dtype=np.int64) + 1
        if kinds.min() < kinds.max() and len(pd.unique(combined(problem, kinds))) > len(pd.unique(problem)):
            notify(f"Samples that differ in {name!r} are counted together. To keep them apart: --column {ours}={name}")


def name_copies(table: pd.DataFrame) -> None:
    """Rows pasted twice, in a table that has no `sample` column to prove it."""
    rows = table.filter(["run", "problem", "budget", "answer", "correct", "tokens", "score", "text"])
    half = len(rows) // 2
    first, second = (part.reset_index(drop=True) for part in (rows.iloc[:half], rows.iloc[half:]))
    copies = np.zeros(len(rows), dtype=bool)
    if first.head(1000).equals(second.head(1000)) and first["problem"].nunique() > 1 and first.equals(second):
        copies[half:] = True
    elif "text" in rows and rows["text"].dtype == "str":
        copies = (rows["text"].str.len() >= SHORTEST_COPY).to_numpy() & rows.duplicated().to_numpy()
    if copies.any():
        notify(
            f"An earlier row is repeated exactly by {counted(copies.sum(), 'row')}, first in {_place(table, copies)}. "
            "They count as samples of their own; drop them if they are copies."
        )


def _place(table: pd.DataFrame, rows: NDArray[Any]) -> str:
    row = table.iloc[int(rows.argmax())]
    return f"problem {reprlib.repr(row['problem'])}" + (f" of run {row['run']!r}" if "run" in row else "")
