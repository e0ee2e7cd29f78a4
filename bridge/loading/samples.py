"""The sample table: one row a sample."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.errors import InputError
from bridge.loading import columns, oddities
from bridge.loading.accuracies import is_accuracy_table
from bridge.loading.columns import combined
from bridge.loading.layouts import one_row_a_sample
from bridge.loading.names import REPLIES, SAMPLES, hint, with_standard_names
from bridge.loading.verdicts import with_verdicts

MODES = ("prompted", "capped", "forced", "steps")


def validate(frame: pd.DataFrame) -> pd.DataFrame:
    """Check a sample table, and return it with every known column in its proper type.

    Parameters
    ----------
    frame
        One row a sample, with `problem` and either `correct`, or `gold` and an `answer` or whole reply (`text`) to
        grade. Counts (`problem, n, c`) and rows that hold lists of replies are unfolded first. It is not changed.

    Returns
    -------
    pandas.DataFrame
        The same rows in the same order, indexed from 0. It always has `problem` (categorical), `correct` (bool),
        `budget` (Int64; missing throughout a run that has none) and `sample` (int64). Where given, it has `answer`,
        `gold`, `run` and `mode` (categorical), `tokens`, `prompt_tokens` and `score` (float64), and `finished`
        (boolean). No category is unused. Other columns pass through.

    Raises
    ------
    InputError
        Naming the column, the row (by its index label) and the value at fault.

    Warns
    -----
    InputWarning
        Of one answer with two verdicts, problems missing at a budget, several settings in a run, and copied rows.

    Examples
    --------
    >>> validate(pd.DataFrame({"problem": "a", "text": ["So ##1,000##.", "I give up."], "gold": 1000})).correct.tolist()
    [True, False]
    """
    given = with_verdicts(_with_required_columns(frame))
    clean: dict[str, Any] = {"problem": columns.text(given["problem"], required=True)}
    if "run" in given:
        clean["run"] = columns.text(given["run"], required=True, sort=False)
    run = clean["run"].codes if "run" in clean else np.zeros(len(given), dtype=np.int8)
    problem = combined(run, clean["problem"].codes)

    clean |= {name: given[name].array for name in ("answer", "gold", "correct") if name in given}

    if "gold" in given:
        _refuse_second_gold(given["gold"], clean["gold"].codes, problem)
    elif "answer" in given:
        _refuse_gold_as_answer(clean["answer"].codes, given["correct"].to_numpy(), problem)
    if "mode" in given:
        clean["mode"] = _modes(given["mode"], run)
    if "finished" in given:
        clean["finished"] = columns.flags(given["finished"])
    if "score" in given:
        clean["score"] = columns.numbers(given["score"])
    clean |= {name: columns.counts(given[name]) for name in ("tokens", "prompt_tokens") if name in given}

    clean["budget"] = _budgets(given, run)
    cell = combined(problem, pd.factorize(clean["budget"], use_na_sentinel=False)[0])
    if "sample" in given:
        clean["sample"] = columns.required_counts(given["sample"])
        _refuse_repeats(given, combined(cell, clean["sample"]))
    else:
        clean["sample"] = pd.Series(cell).groupby(cell, sort=False).cumcount().to_numpy()
    # These arrays are ours already, and pandas would copy a bare one.
    table = given.reset_index(drop=True).assign(**{name: pd.Series(clean[name], copy=False) for name in clean})
    oddities.name_spelled_gaps(table)
    oddities.name_split_answers(table, problem)
    oddities.name_missing_problems(table, cell)
    oddities.name_mixed_settings(table, problem)
    if "sample" not in given:
        oddities.name_copies(table)
    return table


def _with_required_columns(frame: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a DataFrame of samples, not {type(frame).__name__}; bridge.read(path) makes one")
    if len(frame) == 0:
        raise InputError("the table has no rows")
    given = with_standard_names(frame, {name: name for name in SAMPLES})
    if given.columns.has_duplicates:
        raise InputError(f"two columns are called {given.columns[given.columns.duplicated()][0]!r}; rename one")
    given = one_row_a_sample(given)
    if {"correct", "answer", "text"}.isdisjoint(given.columns):
        given = with_standard_names(given, dict.fromkeys(REPLIES, "text"))
    if "finish_reason" in given and "finished" not in given:  # as OpenAI's API and vLLM give it
        given = given.assign(finished=given["finish_reason"].astype("str").map({"stop": True, "length": False}))
    present = f"the columns are {list(frame.columns)}"
    if "problem" not in given:
        if is_accuracy_table(given):
            raise InputError("this is a table of accuracies, and samples are needed here, one to a row")
        raise InputError(f"there is no 'problem' column; {present}. {hint('problem')}")
    if "correct" not in given and not ("gold" in given and ("answer" in given or "text" in given)):
        lacking = "there is no 'correct' column, nor 'gold' and an 'answer' or 'text' to grade"
        raise InputError(f"{lacking}; {present}. {_remedy(given)}")
    return given


def _remedy(given: pd.DataFrame) -> str:
    """What to name in a table that has no verdicts and cannot be graded."""
    if "gold" in given:
        return "Name the model's answers with --column answer=YOURS, or its whole replies with --column text=YOURS"
    gold = "gold=answer, if 'answer' holds them" if "answer" in given else "gold=YOURS"
    return (
        "Name verdicts with --column correct=YOURS, counts with --column n=YOURS --column c=YOURS, "
        f"or the right answers with --column {gold}"
    )


def _modes(column: pd.Series, run: NDArray[Any]) -> pd.Categorical:
    given = columns.text(column)
    known = pd.Index(MODES).get_indexer(given.categories.str.lower())
    columns.refuse(column, np.append(known < 0, False)[given.codes], f"is not one of {', '.join(MODES)}")
    codes = np.append(known, -1).astype(np.int8)[given.codes]
    columns.refuse(column, _differs_within(run, codes), "is a second mode in one run; label the runs in a 'run' column")
    return columns.text(pd.Series(columns.categorical(codes, MODES)))


def _budgets(given: pd.DataFrame, run: NDArray[Any]) -> pd.arrays.IntegerArray:
    if "budget" not in given:
        return pd.arrays.IntegerArray(np.zeros(len(given), dtype=np.int64), np.ones(len(given), dtype=bool))
    budget = columns.whole_counts(given["budget"])
    if (missing := budget.isna()).any():
        gaps = missing & np.isin(run, run[~missing])
        columns.refuse(given["budget"], gaps, "is not allowed where other rows have a budget")
    return budget


def _refuse_second_gold(column: pd.Series, gold: NDArray[Any], problem: NDArray[Any]) -> None:
    """Two data sets that both count their problems from 0 would otherwise vote together."""
    known = gold >= 0
    second = np.zeros(len(gold), dtype=bool)
    second[known] = _differs_within(problem[known], gold[known])
    columns.refuse(column, second, "is a second right answer to its problem; give each problem an id of its own")


def _refuse_gold_as_answer(answer: NDArray[Any], correct: NDArray[Any], problem: NDArray[Any]) -> None:
    """Data sets call the right answer `answer`. Taken for the model's, it would win every vote."""
    # The first rows nearly always settle it.
    if any(_differs_within(problem[:rows], answer[:rows]).any() for rows in (10_000, None)) or (answer < 0).any():
        return
    mixed = len(pd.unique(problem[_differs_within(problem, correct)]))
    if mixed > max(1, len(pd.unique(problem)) / 10):
        raise InputError(
            "the column 'answer' is the same in all of a problem's samples, right or wrong. If it holds the right "
            "answers, give --column gold=answer, and for a vote --column answer=YOURS or --column text=YOURS"
        )


def _differs_within(group: NDArray[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
    """Rows whose value is not that of their group's first row."""
    if (values == values[:1]).all():
        return np.zeros(len(values), dtype=bool)
    return values != pd.Series(values).groupby(group, sort=False).transform("first").to_numpy()


def _all_differ(key: NDArray[np.int64]) -> bool:
    if key.max() > 8 * len(key):
        return bool(np.diff(np.sort(key)).all())
    seen = np.zeros(key.max() + 1, dtype=bool)  # A full grid's keys are dense, and need no sort.
    seen[key] = True
    return np.count_nonzero(seen) == len(key)


def _refuse_repeats(given: pd.DataFrame, key: NDArray[np.int64]) -> None:
    if _all_differ(key):
        return
    second = int(pd.Index(key).duplicated().argmax())
    first = int((key == key[second]).argmax())
    identity = given.iloc[[second]].filter(["run", "problem", "budget", "sample"]).to_dict("records")[0]
    raise InputError(
        f"rows {given.index[first]} and {given.index[second]} are the same sample: {identity}. Drop the copy, or, "
        "if they come from different models or settings, label them in a 'run' column (--column run=YOURS)"
    )
