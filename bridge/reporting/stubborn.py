"""The problems that voting cannot fix, with replies that show why."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bridge.loading.runs import read_replies
from bridge.measuring.cells import Cells
from bridge.measuring.diagnosis import diagnosis_of
from bridge.reporting.runs import Run

MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Stubborn:
    """`problems` are the worst rows of a diagnosis, with `gold`, `question`, `wrong_reply` and `right_reply`."""

    summary: dict[Any, Any]
    count: int
    problems: list[dict[Any, Any]]
    notes: tuple[str, ...]


def stubborn(run: Run, budget: int | None) -> Stubborn:
    samples = run.samples if budget is None else run.samples[run.samples["budget"] == budget]
    diagnosis = diagnosis_of(Cells(samples))
    worst = diagnosis.problems.head(MOST_PROBLEMS)
    samples = samples[samples["problem"].isin(worst["problem"])].astype({"problem": "str"})
    if run.folder is not None and len(worst):
        samples = samples.merge(read_replies(run.folder, set(worst["problem"])), how="left")
    samples = samples.reindex(columns=["problem", "answer", "correct", "gold", "question", "text"])
    problems = [
        lost | _evidence(samples[samples["problem"] == lost["problem"]], lost["wrong_answer"])
        for lost in worst.to_dict("records")
    ]
    return Stubborn(diagnosis.summary.to_dict("records")[0], len(diagnosis.problems), problems, diagnosis.notes)


def _evidence(samples: pd.DataFrame, wrong_answer: object) -> dict[str, str | None]:
    def first(values: "pd.Series[Any]") -> str | None:
        return next(map(str, values.dropna()), None)

    right = samples[samples["correct"]]
    wrong = samples[~samples["correct"]]
    if isinstance(wrong_answer, str):
        wrong = wrong[wrong["answer"] == wrong_answer]
    return {
        "gold": first(samples["gold"]) or first(right["answer"]),
        "question": first(samples["question"]),
        "wrong_reply": first(wrong["text"]),
        "right_reply": first(right["text"]),
    }
