"""Read whatever a path holds: a table by its extension, a run folder, or another tool's logs."""

from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa

import llm_eval
from bridge.errors import InputError
from bridge.loading import limits, logs
from bridge.loading.accuracies import is_accuracy_table, validate_accuracies
from bridge.loading.delimited import read_delimited
from bridge.loading.json_files import read_json, read_json_lines
from bridge.loading.names import Names
from bridge.loading.notices import notify
from bridge.loading.samples import validate
from llm_eval.compressed import TEXT_MAY_BE_COMPRESSED, format_of
from llm_eval.parquet import read_parquet
from llm_eval.paths import expanded


def read(
    path: str | Path, *, columns: Mapping[str, str | None] | None = None, text: bool = False, held_back: bool = False
) -> pd.DataFrame:
    """Read samples from a table, a run folder or another tool's log.

    Parameters
    ----------
    path
        A Parquet, CSV, TSV, JSON or JSON Lines file of samples, counts, lists of replies or accuracies; a folder that
        ``ttc sample`` wrote; or a log of lm-eval, Inspect or NeMo-Skills, as a file or as its folder.
        Text may be compressed, and its name then ends in .gz, .bz2, .zst or .lz4.
        "example" is a table that comes with the package, unless a file has that name.
    columns
        Your name for each of ours, such as ``{"problem": "qid"}``. None ignores a column, so ``{"correct": None}``
        grades afresh. For a log, "correct" names the filter or scorer whose verdicts count.
    text
        Add a run folder's replies, as the column `text`. Tables and logs always keep theirs.
    held_back
        Include the samples of an interrupted run that are left out because they could favour short replies.

    Returns
    -------
    pandas.DataFrame
        The sample table, as `validate` returns it. A file of (T, N, accuracy) comes back as `validate_accuracies`
        returns it.

    Raises
    ------
    InputError
        Naming the file and what is wrong with it.

    Warns
    -----
    InputWarning
        Of whatever was left out or decided on the way, and of what `validate` finds odd.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "counts.csv").write_text("qid,n,c\\n007,4,3\\n")
    ...     samples = read(f"{folder}/counts.csv", columns={"problem": "qid"})
    >>> samples.problem[0], len(samples), int(samples.correct.sum())
    ('007', 4, 3)
    """
    path, names = expanded(path), Names.of(columns)
    if path == Path("example") and not path.exists():
        path = Path(__file__).with_name("example.parquet")
    try:
        is_run = path.is_dir() and llm_eval.is_run(path)
        frame = names.applied(_read_run(path, text, held_back)) if is_run else _as_found(path, names)
        return validate_accuracies(frame) if is_accuracy_table(frame) else validate(frame)
    except UnicodeError as error:
        raise InputError(f"{path}: this is not valid UTF-8 text ({error}); save it as UTF-8") from error
    except (ValueError, pa.ArrowException) as error:
        raise InputError(f"{path}: {error}") from error


def _read_run(folder: Path, text: bool, held_back: bool) -> pd.DataFrame:
    from llm_eval.table import graded_table

    table, notes = graded_table(folder, text=text, held_back=held_back)
    if table.empty and notes:
        raise InputError(" ".join(notes))
    for note in notes:
        notify(note)
    return table


def _as_found(path: Path, names: Names) -> pd.DataFrame:
    if not path.exists():
        raise InputError("no such file or folder")
    # Whoever names the problem column has a table of their own, whatever its other fields look like.
    own = "problem" in names.given and format_of(path) in _READERS
    if not own and (found := logs.find(path)):
        return logs.read(found, names)
    if path.is_dir():
        inside = [entry for entry in sorted(path.iterdir()) if format_of(entry) in _READERS or llm_eval.is_run(entry)]
        hint = f"; name one of {', '.join(str(entry) for entry in inside[:6])}" if inside else ""
        raise InputError(f"this folder is not a run that `ttc sample` wrote, and holds no log of another tool{hint}")
    if format_of(path) not in _READERS:
        endings = f"{', '.join(_READERS)} ({TEXT_MAY_BE_COMPRESSED})"
        raise InputError(f"the name must end in one of {endings}, or in .eval for an Inspect log")
    return names.applied(_READERS[format_of(path)](path, names))


def _read_parquet(path: Path, names: Names) -> pd.DataFrame:
    table = read_parquet(path, most_rows=limits.MOST_ROWS, most_bytes=limits.MOST_BYTES, is_label=names.is_label)
    # Integers with gaps would turn to floats, which round a long one.
    labels = [column for name, column in zip(table.column_names, table.columns, strict=True) if names.is_label(name)]
    gapped = any(pa.types.is_integer(column.type) and column.null_count for column in labels)
    frame: pd.DataFrame = table.to_pandas(integer_object_nulls=gapped)
    return frame.reset_index(drop=not any(frame.index.names))


_READERS: dict[str, Callable[[Path, Names], pd.DataFrame]] = {
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_delimited),
    **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
    ".json": read_json,
}
