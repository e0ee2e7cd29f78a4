"""Tables with one row a problem, unfolded to one row a sample: counts, and lists of replies."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.errors import InputError
from bridge.loading import columns, limits
from bridge.loading.names import COUNTS, REPLIES, hint, with_standard_names
from llm_eval.problem_files import COLUMNS
from llm_eval.tabular import standard_name

# The lists that hold one entry a sample, in order of preference.
LISTS = {
    "text": ("text", "completions", "samples", "responses", "replies", "generations", "outputs", *REPLIES),
    "answer": ("answer", "answers", "predictions"),
    "correct": ("correct", "is_corrects", "is_correct", "correctness"),
    "score": ("score", "agg_scores", "scores"),
    "tokens": ("tokens", "completion_tokens"),
    "finished": ("finished",),
    "finish_reason": ("finish_reason",),
}


def one_row_a_sample(frame: pd.DataFrame) -> pd.DataFrame:
    """The table itself, unless it has a row for each problem."""
    headers = {standard_name(name): name for name in frame.columns}
    if headers.keys() >= set(COUNTS) and "correct" not in headers and not headers.keys() >= {"answer", "gold"}:
        return _from_counts(with_standard_names(frame, {name: name for name in COUNTS}))
    if headers.keys() >= {"n", "correct"} and frame["correct"].head(1000).astype("str").str.match(r"[2-9]|1\d").any():
        raise InputError("the column 'correct' holds counts, not verdicts; name it with --column c=correct")
    lists = {
        ours: headers[name]
        for ours, names in LISTS.items()
        for name in reversed(names)
        if name in headers and _holds_lists(frame[headers[name]], of_text=name in REPLIES)
    }
    # A table of single samples may carry lists too, which pass through.
    single = {name for name in ("text", "answer", "correct") if name in frame and lists.get(name) != name}
    if {"text", "answer", "correct"}.isdisjoint(lists) or single - {"answer"} or (single and "gold" in frame):
        return frame
    return _from_lists(frame, lists)


def _from_counts(frame: pd.DataFrame) -> pd.DataFrame:
    if "problem" not in frame:
        raise InputError(f"counts need a 'problem' column; the columns are {list(frame.columns)}. {hint('problem')}")
    sizes, right = (columns.required_counts(frame[name]) for name in COUNTS)
    columns.refuse(frame["n"], sizes < 1, "is not a number of samples; the least is 1")
    columns.refuse(frame["c"], right > sizes, "is more than the n samples of its row")
    limits.refuse_above(sizes.sum(dtype=float), limits.MOST_COUNTED, "counted samples")
    cells: dict[str, Any] = {
        name: columns.text(frame[name], required=True) for name in ("run", "problem") if name in frame
    }
    cells |= {"budget": columns.counts(frame["budget"])} if "budget" in frame else {}
    repeated = pd.DataFrame(cells).duplicated().to_numpy()
    columns.refuse(frame["problem"], repeated, "is counted twice; add the rows up, or label them in a 'run' column")

    starts = np.cumsum(sizes) - sizes
    sample = np.arange(sizes.sum()) - np.repeat(starts, sizes)
    correct = sample < np.repeat(right, sizes)
    # Counts have no order, and whoever takes the first samples as a pilot must get a fair one.
    rng = np.random.default_rng(0)
    for row in np.flatnonzero((right > 0) & (right < sizes)):
        rng.shuffle(correct[starts[row] : starts[row] + sizes[row]])
    # Without `mode`, no two of these rows pass for cuts of one chain.
    shared = frame.drop(columns=[*COUNTS, "mode", "sample", "answer", "text", "score"], errors="ignore")
    return _repeated(shared, sizes).assign(sample=sample, correct=correct)


def _from_lists(frame: pd.DataFrame, lists: dict[str, Any]) -> pd.DataFrame:
    rest = frame.drop(columns=list(lists.values()))
    lone_answers = {"text", "answer"} <= lists.keys() and (_lengths(frame[lists["answer"]]) == 1).all()
    if lone_answers and _first_of(rest, COLUMNS["gold"]) is None:
        rest["gold"] = frame[lists.pop("answer")]  # Beside replies, a lone answer is the data set's own.
    lead = next(lists[ours] for ours in ("text", "answer", "correct") if ours in lists)
    sizes = _lengths(frame[lead])
    columns.refuse(pd.Series(sizes, frame.index, name=lead), sizes == 0, "samples are too few; leave the row out")
    limits.refuse_above(sizes.sum(), limits.MOST_ROWS, "samples")
    samples = {}
    for ours, name in lists.items():
        lengths, entries = _lengths(frame[name]), list(itertools.chain.from_iterable(frame[name].dropna()))
        # search-and-learn writes [] or -1 for counts that it does not have.
        if ours == "tokens" and all(entry == -1 for entry in entries):
            continue
        columns.refuse(pd.Series(lengths, frame.index, name=name), lengths != sizes, f"entries do not match {lead!r}")
        exact = pd.Series(entries, dtype=object)
        samples[ours] = (exact if ours == "answer" else exact.infer_objects()).array

    shared = _problems(rest)
    contents = [hash(tuple(map(str, row))) for row in frame[lead]]
    copies = shared.filter(["run", "problem", "budget"]).assign(contents=contents).duplicated().to_numpy()
    # Lone samples repeat by chance.
    columns.refuse(shared["problem"], copies & (sizes > 1), "comes twice with the same samples; drop the copy")
    return _repeated(shared, sizes).assign(**samples)


def _problems(rest: pd.DataFrame) -> pd.DataFrame:
    """What a row's samples share. Data sets often hold the question in `problem`, and the gold in `answer`."""
    single = [name for name, cells in rest.items() if cells.dtype != object or all(map(pd.api.types.is_scalar, cells))]
    shared = rest[single].drop(columns=[*LISTS, "sample"], errors="ignore")
    if (gold := _first_of(rest, COLUMNS["gold"])) is not None:
        shared["gold"] = [cell[0] if _is_list(cell) and len(cell) == 1 else cell for cell in rest[gold]]
    key = _first_of(shared, COLUMNS["id"])
    if "problem" not in shared:
        key = key or _first_of(shared, ["question"])
        return shared.assign(problem=rest.index if key is None else shared[key])
    if key is not None and shared["problem"].astype("str").str.contains(" ").mean() > 0.5:
        return shared.assign(question=shared["problem"], problem=shared[key])
    return shared


def _first_of(frame: pd.DataFrame, names: Iterable[str]) -> Any:
    headers = {standard_name(name): name for name in frame.columns}
    return next((headers[name] for name in names if name in headers), None)


def _repeated(frame: pd.DataFrame, sizes: NDArray[np.int64]) -> pd.DataFrame:
    """Each row `sizes` times, under its own label. Its text is still stored once."""
    limits.refuse_above(8.0 * frame.shape[1] * sizes.sum(), limits.MOST_BYTES, "unfolded bytes")
    texts = [name for name, dtype in frame.dtypes.items() if dtype == "str"]
    return frame.astype(dict.fromkeys(texts, "category")).iloc[np.repeat(np.arange(len(frame)), sizes)]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _holds_lists(column: pd.Series, *, of_text: bool) -> bool:
    """Whether every cell is a list, or empty, and the lists hold single values. An `output` may list token ids."""
    if column.dtype != object or not _is_list(next(iter(column.head(1000).dropna()), None)):
        return False
    fits = (lambda entry: entry is None or isinstance(entry, str)) if of_text else pd.api.types.is_scalar
    return all(_is_list(cell) and all(map(fits, cell[:1])) for cell in column.dropna())


def _lengths(column: pd.Series) -> NDArray[np.int64]:
    return np.array([len(cell) if _is_list(cell) else 0 for cell in column], dtype=np.int64)
