"""The sample table: one row a sample."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.errors import InputError
from bridge.loading import columns
from bridge.loading.accuracies import is_accuracy_table

TEXT = ("problem", "answer", "gold", "run", "mode")
COLUMNS = (*TEXT, "budget", "sample", "correct", "tokens", "prompt_tokens", "finished", "score")
MODES = ("prompted", "capped", "forced", "steps")


def validate(frame: pd.DataFrame) -> pd.DataFrame:
    """Check a sample table, and return it with every known column in its proper type.

    Parameters
    ----------
    frame
        One row a sample, with `problem` and either `correct` or both `answer` and `gold`. It is not changed.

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
    """
    given = _with_required_columns(frame)
    clean: dict[str, Any] = {"problem": columns.text(given["problem"], required=True)}
    if "run" in given:
        clean["run"] = columns.text(given["run"], required=True, sort=False)
    run = clean["run"].codes if "run" in clean else np.zeros(len(given), dtype=np.int8)

    clean |= {name: columns.text(given[name]) for name in ("answer", "gold") if name in given}
    if "correct" in given:
        clean["correct"] = columns.flags(given["correct"], required=True).to_numpy(dtype=bool)
    else:
        clean["answer"], clean["correct"] = _graded(given, clean["answer"], clean["gold"])

    if "gold" in given:
        _refuse_second_gold(given["gold"], clean["gold"].codes, _combined(run, clean["problem"].codes))
    if "mode" in given:
        clean["mode"] = _modes(given["mode"], run)
    if "finished" in given:
        clean["finished"] = columns.flags(given["finished"])
    if "score" in given:
        clean["score"] = columns.numbers(given["score"])
    clean |= {name: columns.counts(given[name], whole=False) for name in ("tokens", "prompt_tokens") if name in given}

    budget = _budgets(given["budget"], run) if "budget" in given else np.full(len(given), np.nan)
    clean["budget"] = columns.nullable_integers(budget)
    cell = _combined(run, clean["problem"].codes, pd.factorize(clean["budget"].to_numpy(np.int64, na_value=-1))[0])
    if "sample" in given:
        clean["sample"] = columns.counts(given["sample"], required=True).astype(np.int64)
        _refuse_repeats(given, _combined(cell, clean["sample"]))
    else:
        clean["sample"] = pd.Series(cell).groupby(cell, sort=False).cumcount().to_numpy()
    return given.reset_index(drop=True).assign(**clean)


def _with_required_columns(frame: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a DataFrame of samples, not {type(frame).__name__}; bridge.read(path) makes one")
    given = columns.with_standard_names(frame, {name: name for name in COLUMNS})
    if len(given) == 0:
        raise InputError("the table has no rows")
    if "problem" not in given:
        if is_accuracy_table(given):
            raise InputError("this is a table of accuracies, and samples are needed here, one to a row")
        raise InputError(f"there is no 'problem' column; the columns are {list(frame.columns)}")
    if "correct" not in given and not ("answer" in given and "gold" in given):
        raise InputError(
            f"there is no 'correct' column, nor 'answer' and 'gold' to grade; the columns are {list(frame.columns)}"
        )
    return given


def _graded(
    given: pd.DataFrame, answer: pd.Categorical, gold: pd.Categorical
) -> tuple[pd.Categorical, NDArray[np.bool_]]:
    """Canonical answers, so that equal values vote together, and their verdicts."""
    from llm_eval import canonical

    spellings = [canonical(value) for value in (*answer.categories, *gold.categories)]
    recode, values = pd.Index(spellings, dtype="str").factorize()
    answer_codes = np.append(recode[: len(answer.categories)], -1)[answer.codes]
    gold_codes = np.append(recode[len(answer.categories) :], -1)[gold.codes]
    columns.refuse(given["gold"], gold_codes < 0, "is no answer to grade against")
    return columns.text(pd.Series(columns.categorical(answer_codes, values))), answer_codes == gold_codes


def _modes(column: pd.Series, run: NDArray[Any]) -> pd.Categorical:
    given = columns.text(column)
    known = pd.Index(MODES).get_indexer(given.categories.str.lower())
    columns.refuse(column, np.append(known < 0, False)[given.codes], f"is not one of {', '.join(MODES)}")
    codes = np.append(known, -1).astype(np.int8)[given.codes]
    columns.refuse(column, _differs_within(run, codes), "is a second mode in one run; label the runs in a 'run' column")
    return columns.text(pd.Series(columns.categorical(codes, MODES)))


def _budgets(column: pd.Series, run: NDArray[Any]) -> NDArray[np.float64]:
    budget = columns.counts(column)
    missing = np.isnan(budget)
    if missing.any():
        columns.refuse(column, missing & np.isin(run, run[~missing]), "is not allowed where other rows have a budget")
    return budget


def _refuse_second_gold(column: pd.Series, gold: NDArray[Any], problem: NDArray[Any]) -> None:
    """Two data sets that both count their problems from 0 would otherwise vote together."""
    known = gold >= 0
    second = np.zeros(len(gold), dtype=bool)
    second[known] = _differs_within(problem[known], gold[known])
    columns.refuse(column, second, "is a second right answer to its problem; give each problem an id of its own")


def _differs_within(group: NDArray[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
    """Rows whose value is not that of their group's first row."""
    if (values == values[:1]).all():
        return np.zeros(len(values), dtype=bool)
    return values != pd.Series(values).groupby(group, sort=False).transform("first").to_numpy()


def _combined(*parts: NDArray[Any]) -> NDArray[np.int64]:
    """One integer for each combination of non-negative integers."""
    sizes = [int(part.max()) + 1 for part in parts]
    if math.prod(sizes) >= 2**63:
        return np.unique(np.column_stack(parts), axis=0, return_inverse=True)[1]
    key = parts[0].astype(np.int64)
    for part, size in zip(parts[1:], sizes[1:], strict=True):
        key *= size
        key += part
    return key


def _refuse_repeats(given: pd.DataFrame, key: NDArray[np.int64]) -> None:
    if (key[1:] > key[:-1]).all() or np.diff(np.sort(key)).all():
        return
    second = int(pd.Index(key).duplicated().argmax())
    first = int((key == key[second]).argmax())
    identity = given.iloc[[second]].filter(["run", "problem", "budget", "sample"]).to_dict("records")[0]
    raise InputError(
        f"rows {given.index[first]} and {given.index[second]} are the same sample: {identity}. Drop the copy, or, "
        "if they come from different models or settings, label them in a 'run' column"
    )
