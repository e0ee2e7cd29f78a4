"""Whose verdict counts. A verdict that comes with a sample stands; the grader fills in only what is missing."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.errors import InputError
from bridge.loading import columns
from bridge.loading.notices import counted, notify
from llm_eval.problem_files import final_answer, is_prose

# What lm-eval writes where it found no answer.
PLACEHOLDERS = ("[invalid]", "[invalidanswer]")
# Of the samples that either side calls right, the share that both must, for the grader to suit the task.
LEAST_AGREEMENT = 0.8
_LISTED = re.compile(r"""(?s)\[(["'\d-]|(?i:none|nan|null|true|false)\b).*\]$""")  # as Python or JSON prints a list
_SEVERAL = re.compile(r"[\[(]|.*,\s")


def with_verdicts(given: pd.DataFrame) -> pd.DataFrame:
    """The table with `correct` as booleans, `answer` and `gold` as categories, and an answer wherever one is known."""
    blanks = {"answer": PLACEHOLDERS, "gold": ()}
    table = given.assign(**{name: columns.text(given[name], blank=blanks[name]) for name in blanks if name in given})
    if "correct" not in table:
        return _graded(table)
    if not pd.api.types.is_numeric_dtype(given["correct"]):
        _refuse_lists(given["correct"])
    table["correct"] = columns.flags(given["correct"], required=True).to_numpy(dtype=bool)
    has_replies = "text" in table and all(map(pd.api.types.is_scalar, table["text"].head(1000)))
    return _with_answers_to_vote(table) if has_replies and "gold" in table and "answer" not in table else table


def with_one_spelling(table: pd.DataFrame) -> pd.DataFrame:
    """Another tool's answers, with `1,000` and `1000` as one where their problem and their verdict are the same."""
    from llm_eval.grading import canonical

    answer = table["answer"].array
    values = pd.Index([canonical(spelling) or spelling for spelling in answer.categories]).factorize()[0]
    classes = [table["problem"].to_numpy(), table["correct"].to_numpy(), np.append(values, -1)[answer.codes]]
    first = pd.Series(answer.codes).groupby(classes).transform("min").to_numpy()
    return table.assign(answer=columns.categorical(first, answer.categories))


def _graded(table: pd.DataFrame) -> pd.DataFrame:
    """Verdicts, and canonical answers so that equal values vote together."""
    source = "answer" if "answer" in table else "text"
    verbatim = source == "answer" and _has_long_answers(table)
    if source == "answer" and not verbatim and _mostly(table["answer"], is_prose):
        raise InputError("the column 'answer' holds whole replies; grade them as such with --column text=answer")
    gold = _final_answers(table["gold"], allow_prose=verbatim)
    if not _mostly(pd.Series(gold), _SEVERAL.match):  # Otherwise a list is one answer.
        _refuse_lists(table[source])
    columns.refuse(table["gold"], gold.codes < 0, "is no answer to grade against; give verdicts in a 'correct' column")
    grades = _grades(table, source, gold)
    columns.refuse(table["gold"], grades["outcome"].eq("bad gold").to_numpy(), "is no answer to grade against")
    for outcome in ("timed out", "failed"):
        if unsettled := grades["outcome"].eq(outcome).sum():
            notify(f"Grading {outcome} on {counted(unsettled, 'sample')}, which count as wrong.")
    if source == "text" and (empty := table["text"].isna().sum()):
        notify(f"The reply is empty in {counted(empty, 'sample')}, which count as wrong. Leave failed requests out.")
    return table.assign(answer=grades["answer"].array, correct=grades["outcome"].eq("right").to_numpy(), gold=gold)


def _with_answers_to_vote(table: pd.DataFrame) -> pd.DataFrame:
    """Add the answers that the grader finds, if it judges every run much as the given verdicts do."""
    gold = _final_answers(table["gold"])
    if (gold.codes < 0).any():
        return table
    grades = _grades(table, "text", gold)
    ours, theirs = grades["outcome"].eq("right").to_numpy(), table["correct"].to_numpy()
    run = columns.distinct(table["run"])[0] + 1 if "run" in table else np.zeros(len(table), dtype=np.intp)
    differences = f"The grader differs from the given verdict on {counted((ours != theirs).sum(), 'sample')}"
    if (np.bincount(run, ours & theirs) < LEAST_AGREEMENT * np.bincount(run, ours | theirs)).any():
        notify(f"{differences}, too many to trust the answers that it finds. The verdicts stand, and there is no vote.")
        return table
    if (ours != theirs).any():
        notify(f"{differences}. The given verdicts stand; --column correct= would use the grader's.")
    return table.assign(answer=grades["answer"].array)


def _has_long_answers(table: pd.DataFrame) -> bool:
    """Whether some answer is a long gold answer word for word, as a sorted list of words may be."""
    shared = table["gold"].cat.categories.intersection(table["answer"].cat.categories)
    return any(is_prose(final_answer(answer)) for answer in shared)


def _refuse_lists(column: pd.Series) -> None:
    if _mostly(column, lambda cell: isinstance(cell, str) and _LISTED.match(cell)):
        raise InputError(f"each cell of {column.name!r} is a list written as text; keep lists in JSON Lines or Parquet")


def _final_answers(gold: pd.Series, *, allow_prose: bool = False) -> pd.Categorical:
    """Each gold answer without its working; missing where it is prose, code or a dash."""
    finals = [
        None if final == "-" or (not allow_prose and is_prose(final)) else final
        for final in map(final_answer, gold.cat.categories)
    ]
    return _spread(finals, gold.cat.codes.to_numpy())


def _grades(table: pd.DataFrame, source: str, gold: pd.Categorical) -> pd.DataFrame:
    """Each row's answer and outcome. What many rows share is graded once."""
    from llm_eval.grading import grade_all

    codes, values = columns.distinct(table[source])
    cut = np.zeros(len(table), dtype=bool)
    if source == "text" and "finished" in table:
        cut = ~columns.flags(table["finished"]).to_numpy(dtype=bool, na_value=True)
    case, cases = pd.factorize(columns.combined(codes.astype(np.int64) + 1, gold.codes, cut))
    example = np.empty(len(cases), dtype=np.intp)
    example[case] = np.arange(len(case))
    texts = np.array([*map(str, values.tolist()), None], dtype=object)[codes[example]]
    golds = np.asarray(gold[example], dtype=object)
    grades = grade_all(texts, golds, truncated=cut[example].tolist(), extracted=source == "answer")
    return pd.DataFrame({name: _spread([getattr(one, name) for one in grades], case) for name in ("answer", "outcome")})


def _spread(values: list[str | None], codes: NDArray[Any]) -> pd.Categorical:
    """`values[code]` for each code, and missing for -1."""
    labels = columns.text(pd.Series(values, dtype="str"))
    return columns.categorical(np.append(labels.codes, labels.codes.dtype.type(-1))[codes], labels.categories)


def _mostly(column: pd.Series, holds: Callable[[Any], object]) -> bool:
    some = column.iloc[:: max(len(column) // 1000, 1)].dropna()
    return 2 * sum(bool(holds(cell)) for cell in some) > len(some)
