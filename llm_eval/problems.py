"""Problems with known answers: public data sets, a user's file, or generated sums and regressions."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from llm_eval import regression
from llm_eval.arithmetic import DEFAULT_SUMS, MAX_SUMS, sums
from llm_eval.errors import SamplingError
from llm_eval.grading import is_usable
from llm_eval.paths import expanded
from llm_eval.problem_files import fields, final_answer, is_prose, read_rows

# Each one's repository on the Hub, config and split.
DATA_SETS = {
    "gsm8k": ("openai/gsm8k", "main", "test"),
    "math": ("DigitalLearningGmbH/MATH-lighteval", "default", "test"),
    "math-500": ("HuggingFaceH4/MATH-500", "default", "test"),
    "aime-2024": ("Maxwell-Jia/AIME_2024", "default", "train"),
    "aime-2025": ("math-ai/aime25", "default", "test"),
}
PUBLISHED = (*DATA_SETS, "aime", "math-309")
NAMES = (*sorted(PUBLISHED), "arithmetic", *regression.DIMENSIONS)


@dataclass(frozen=True)
class Problem:
    """A question and its right answer, as the source writes it."""

    id: str
    question: str
    gold: str


def load_problems(
    source: str | Path, *, limit: int | None = None, seed: int = 0, progress: bool = True
) -> list[Problem]:
    """Load problems, in a seeded random order.

    Parameters
    ----------
    source : str or Path
        "gsm8k", "math", "math-500", "math-309", "aime", "aime-2024", "aime-2025", "arithmetic", "regression",
        "regression-2d", "regression-4d", or a JSON Lines, JSON, CSV or Parquet file.
    limit : int, optional
        Keep at most this many. A larger limit extends a smaller one.
    seed : int
        Fixes the order. It is random because sources are often sorted by subject or difficulty.
    progress : bool
        Whether a download may show progress bars on standard error.

    Raises
    ------
    SamplingError
        If the source cannot be read, or a problem lacks its question or answer.

    Examples
    --------
    >>> load_problems("arithmetic", limit=2) == load_problems("arithmetic", limit=5)[:2]
    True
    """
    if limit is not None and limit < 1:
        raise SamplingError(f"The limit must be at least 1, not {limit}.")
    name = source.lower() if isinstance(source, str) else ""
    if name == "arithmetic":
        return _arithmetic(limit or DEFAULT_SUMS, seed)
    if name in regression.DIMENSIONS:
        return _regression(name, limit or regression.DEFAULT_TASKS, seed)
    problems = _published(name, progress) if name in PUBLISHED else _from_file(expanded(source))
    return sorted(problems, key=lambda problem: _digest(f"{seed} {problem.id}"))[:limit]


def _arithmetic(count: int, seed: int) -> list[Problem]:
    if count > MAX_SUMS:
        raise SamplingError(f"'arithmetic' has at most {MAX_SUMS} problems, not {count}.")
    return [
        Problem(f"sum:{terms.replace(' ', '')}", f"What is {terms}?", str(total))
        for terms, total in sums(count, seed).items()
    ]


def _regression(name: str, count: int, seed: int) -> list[Problem]:
    if count > regression.MAX_TASKS:
        raise SamplingError(f"{name!r} has at most {regression.MAX_TASKS} problems, not {count}.")
    tasks = {key: regression.regression_task(key) for key in regression.task_ids(name, count, seed)}
    return [Problem(key, task.question, task.gold) for key, task in tasks.items()]


def _published(name: str, progress: bool) -> list[Problem]:
    if name == "aime":
        return _published("aime-2024", progress) + _published("aime-2025", progress)
    whole = name.removesuffix("-309")
    problems = []
    for index, row in enumerate(_download(*DATA_SETS[whole], progress=progress)):
        problem = replace(_problem(row, f"{name}, row {index}"), id=f"{whole}-{index}")
        if name == whole or (row["level"] == "Level 1" and problem.gold.isdecimal()):
            problems.append(problem)
    return problems


def _download(repository: str, config: str, split: str, *, progress: bool) -> list[dict[str, Any]]:
    import datasets
    from huggingface_hub import utils as hub

    with ExitStack() as afterwards:
        # The Hub's client draws the bars of the download, and datasets those of the conversion.
        for bars in (hub, datasets):
            if not progress and not bars.are_progress_bars_disabled():
                bars.disable_progress_bars()
                afterwards.callback(bars.enable_progress_bars)
        try:
            return list(datasets.load_dataset(repository, config, split=split))
        except Exception as error:  # datasets passes on whatever the Hub client, HTTP and Arrow raise
            raise SamplingError(
                f"Cannot load {repository} from the Hugging Face Hub ({error}). Without a connection, "
                f"give a local copy of its {split} split as the problem file, or use 'arithmetic'."
            ) from error


def _from_file(path: Path) -> list[Problem]:
    if not path.is_file():
        raise SamplingError(f"{str(path)!r} is neither a file nor one of {', '.join(NAMES)}.")
    problems: dict[str, Problem] = {}
    for place, row in read_rows(path):
        problem = _problem(row, f"{path}, {place}")
        if problems.setdefault(problem.id, problem) != problem:
            raise SamplingError(f"{path}, {place}: an earlier problem has the same id or question, but differs.")
    if not problems:
        raise SamplingError(f"{path} holds no problems.")
    return list(problems.values())


def _problem(row: object, place: str) -> Problem:
    try:
        found = fields(row)
    except ValueError as error:
        raise SamplingError(f"{place}: {error}.") from error
    question, gold = found["question"], final_answer(found["gold"])
    if not question or not gold:
        raise SamplingError(f"{place}: the {'answer' if question else 'question'} is missing.")
    if is_prose(gold):
        raise SamplingError(f"{place}: the answer is a worked solution. End it with '#### ANSWER' or box the answer.")
    if not is_usable(gold):
        raise SamplingError(
            f"{place}: the answer {gold[:60]!r} cannot be graded. It needs balanced braces and at most 400 characters, "
            "and a tolerance is written '3.25 within 0.5'."
        )
    # An id made from the question survives sorting the file and adding to it.
    return Problem(found["id"] or f"q{_digest(question)[:12]}", question, gold)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
