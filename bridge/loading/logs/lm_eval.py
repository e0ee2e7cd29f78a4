"""lm-eval's samples_TASK_DATE.jsonl: a line for each document and filter, with the same replies in each."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from bridge.errors import InputError
from bridge.loading.json_files import Record, records
from bridge.loading.logs.judges import choose, first_fields, with_extracted
from bridge.loading.notices import notify
from bridge.loading.verdicts import LEAST_AGREEMENT, with_verdicts

# The keys of a line that are not metrics, for logs from before lines listed their metrics.
_FIXED = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}


def recognises(path: Path) -> bool:
    return first_fields(path) >= {"doc_id", "resps"}


def samples(files: list[Path], judge: str | None) -> pd.DataFrame:
    from llm_eval.problem_files import final_answer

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
    verdicts = {name: [by_document.get(key) for key in documents] for name, by_document in judges.items()}
    if len(table) > len(documents):
        return table if judge == "" else _graded_repeats(table, verdicts, judge)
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


def _graded_repeats(table: pd.DataFrame, verdicts: dict[str, list[Any]], judge: str | None) -> pd.DataFrame:
    """With repeats, lm-eval judges only the first reply or the vote. Ours grades each, and must bear those out."""
    if judge is not None:
        raise InputError("with repeats, lm-eval keeps no verdict for each reply, so there is no filter to choose")
    unsuited = "lm-eval keeps no verdict for each repeat, and the grader, which is for mathematical answers,"
    remedy = "Give a table with a 'correct' column of your own"
    try:
        graded = with_verdicts(table)
    except InputError as error:
        raise InputError(f"{unsuited} cannot judge these ({error}). {remedy}") from error
    by_document = graded.groupby("problem", sort=False)["correct"]
    theirs = pd.Series([1 in each for each in zip(*verdicts.values(), strict=True)], by_document.any().index, bool)
    missed, disputed = (theirs & ~by_document.any()).sum(), (~theirs & by_document.all()).sum()
    binary = any(all(verdict in (0, 1, None) for verdict in each) for each in verdicts.values())
    if not binary or missed > (1 - LEAST_AGREEMENT) * theirs.sum():
        fault = f"finds no right reply for {missed:,} of the {theirs.sum():,} documents that lm-eval scored right"
        raise InputError(
            f"{unsuited} {fault if binary else 'has no verdict of right or wrong to check against'}. {remedy}, "
            "or grade all the same with --column correct="
        )
    notify(
        "lm-eval keeps no verdict for each repeat, so the replies were graded here. That contradicts its score on "
        f"{missed + disputed:,} of {len(theirs):,} documents."
    )
    return graded
