"""lm-eval's samples_TASK_DATE.jsonl: a line for each document and filter, with the same replies in each."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bridge.errors import InputError
from bridge.loading.json_files import Record, records
from bridge.loading.logs.judges import choose, first_fields, is_binary, with_extracted
from bridge.loading.notices import counted, notify
from bridge.loading.verdicts import LEAST_AGREEMENT, PLACEHOLDERS, with_verdicts
from llm_eval.problem_files import final_answer

# The keys of a line that are not metrics, for logs from before lines listed their metrics.
_FIXED = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}


def recognises(path: Path) -> bool:
    return first_fields(path) >= {"doc_id", "resps"}


def samples(files: list[Path], judge: str | None) -> pd.DataFrame:
    documents: dict[Any, Record] = {}
    judges: defaultdict[str, dict[Any, Any]] = defaultdict(dict)  # by "metric,filter", as lm-eval's results name them
    extracted: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
    for number, line in records(files[0]):
        key, pipeline = line["doc_id"], line.get("filter", "none")
        document = {
            "problem": key,
            "text": _replies(line),
            "gold": final_answer(str(line["target"])),
            **_decoding(line),
        }
        if documents.setdefault(key, document) != document or key in extracted[pipeline]:
            raise InputError(f"line {number} has document {key!r} a second time; keep each evaluation in its own file")
        [filtered, *_] = line["filtered_resps"]
        extracted[pipeline][key] = filtered if isinstance(filtered, str) and document["text"] != [None] else None
        for metric in line.get("metrics") or [name for name in line if name not in _FIXED and "hash" not in name]:
            judges[f"{metric},{pipeline}"][key] = line[metric]

    table = pd.DataFrame(documents.values()).explode("text", ignore_index=True).astype({"text": "str"})
    table["sample"] = table.groupby("problem").cumcount()
    verdicts: dict[str, list[Any]] = {
        name: [by_document.get(key) for key in documents] for name, by_document in judges.items()
    }
    if len(table) > len(documents) and judge != "":
        if judge is not None:
            raise InputError("with repeats, lm-eval keeps no verdict for each reply, so there is no filter to choose")
        answered = [any(found.get(key) not in PLACEHOLDERS for found in extracted.values()) for key in documents]
        return _graded_repeats(table, verdicts, answered)
    if (chosen := choose(verdicts, judge)) is None:
        return table
    answers = extracted[chosen.partition(",")[2]]
    return with_extracted(table.assign(correct=verdicts[chosen]), [answers.get(key) for key in documents])


def _replies(line: Record) -> list[str | None]:
    """A task that ranks fixed choices by likelihood has one sample, and no reply."""
    replies = line["resps"][0]
    return replies if len(line["resps"]) == 1 and all(isinstance(reply, str) for reply in replies) else [None]


def _decoding(line: Record) -> Record:
    arguments = line.get("arguments")
    options = arguments["gen_args_0"].get("arg_1") if isinstance(arguments, dict) else None
    options = options if isinstance(options, dict) else {}
    return {"temperature": options.get("temperature"), "max_tokens": options.get("max_gen_toks")}


def _graded_repeats(table: pd.DataFrame, verdicts: dict[str, list[Any]], answered: list[bool]) -> pd.DataFrame:
    """With repeats, lm-eval judges only the first reply or the vote. Ours grades each, and must bear those out."""
    unsuited = "lm-eval keeps no verdict for each repeat, and the grader, which is for mathematical answers,"
    remedy = "Give a table with a 'correct' column of your own"
    try:
        graded = with_verdicts(table)
    except InputError as error:
        raise InputError(f"{unsuited} cannot judge these ({error}). {remedy}") from error
    remedy += ", or grade all the same with --column correct="
    if not (binary := [each for each in verdicts.values() if is_binary(each)]):
        raise InputError(f"{unsuited} has no score of right or wrong to be checked against. {remedy}")

    ours = graded.groupby("problem", sort=False)["correct"]
    theirs = np.array([1 in each for each in zip(*binary, strict=True)])
    # Whichever reply lm-eval judged, these differ. Where its pattern found no answer, it had nothing to judge.
    differ = np.where(theirs, ~ours.any(), ours.all() & np.array(answered))
    contradicted = f"contradicts lm-eval's score on {differ.sum():,} of {counted(len(theirs), 'document')}"
    if differ.sum() > (1 - LEAST_AGREEMENT) * (theirs | differ).sum():
        raise InputError(f"{unsuited} {contradicted}. {remedy}")
    notify(f"lm-eval keeps no verdict for each repeat, so the replies were graded here. That {contradicted}.")
    return graded
