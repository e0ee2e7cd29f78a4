"""Inspect's logs: a .eval archive with a file for each sample and epoch, or one .json file."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from bridge.errors import InputError
from bridge.loading.json_files import Record
from bridge.loading.logs.archives import members
from bridge.loading.logs.judges import choose, with_extracted
from bridge.loading.notices import counted, notify
from llm_eval.compressed import format_of, open_bytes
from llm_eval.tabular import TOO_DEEP, json_values

# As Inspect's own accuracy reads them. "N" is no answer, and "P" partly right.
_VALUES = {"C": 1, "I": 0, "N": 0, "P": 0.5, "yes": 1, "true": 1, "no": 0, "false": 0, "1": 1, "0": 0}
_FINISHED = {"stop": True, "tool_calls": True, "max_tokens": False, "model_length": False}


def recognises(path: Path) -> bool:
    if format_of(path) != ".json":
        return format_of(path) == ".eval"
    with open_bytes(path) as file:
        return re.match(rb'[^{\[]*\{[^{\[]*"eval"\s*:\s*\{', file.read(4096)) is not None


def samples(files: list[Path], judge: str | None) -> pd.DataFrame:
    header, logged = _contents(files[0])
    rows, scores, failed = [], [], 0
    for sample in logged:
        if sample.get("error"):
            failed += 1
        else:
            rows.append(_row(sample, header["eval"].get("model")))
            scores.append(_scores(sample))
    if header.get("status") != "success":
        notify(f"{files[0].name} is of an evaluation that did not finish, so its quicker samples may be too many.")

    names = dict.fromkeys(name for each in scores for name in each)
    verdicts: dict[str, list[Any]] = {name: [each.get(name, (None,))[0] for each in scores] for name in names}
    table = pd.DataFrame(rows)
    if (chosen := choose(verdicts, judge)) is not None:
        answers = [
            _unrounded(each.get(chosen, (None, None))[1], row["text"]) for each, row in zip(scores, rows, strict=True)
        ]
        table = with_extracted(table.assign(correct=verdicts[chosen]), answers).dropna(subset="correct")
    if failed := failed + len(rows) - len(table):
        notify(f"{files[0].name}: left out {counted(failed, 'sample')} that failed or had no score.")
    config = header.get("plan", {}).get("config", {}) | header["eval"].get("model_generate_config", {})
    return table.assign(**{name: config.get(name) for name in ("temperature", "max_tokens", "reasoning_tokens")})


def _contents(path: Path) -> tuple[Record, Iterator[Record]]:
    if format_of(path) == ".json":
        log = next(json_values(path))
        return log, iter(log.get("samples") or ())
    # The header is written last. Until then, the journal's first entry stands in for it.
    headers = {name: _parsed(name, content) for name, content in members(path, r"header\.json|_journal/start\.json")}
    if not headers:
        raise InputError("this archive is not an Inspect log: it has no header.json")
    logged = (_parsed(name, content) for name, content in members(path, r"samples/.*\.json"))
    return headers.get("header.json") or headers["_journal/start.json"], logged


def _parsed(name: str, content: bytes) -> Record:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} in the archive is not JSON ({getattr(error, 'msg', TOO_DEEP)})") from error


def _row(sample: Record, model: str | None) -> Record:
    output = sample.get("output") or {}
    [choice, *_] = output.get("choices") or [{}]
    # One turn's own count leaves out a grader that is the same model. Only the total covers several turns.
    turns = sum(
        message.get("role") == "assistant" and message.get("source") != "input" for message in sample["messages"]
    )
    usage = (output.get("usage") if turns <= 1 else sample.get("model_usage", {}).get(model)) or {}
    prompt = [usage.get(name) or 0 for name in ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")]
    [gold, *alternatives] = (sample["target"] or [None]) if isinstance(sample["target"], list) else [sample["target"]]
    return {
        "problem": str(sample["id"]),
        "sample": sample["epoch"] - 1,
        "text": _reply(choice.get("message", {}).get("content", ""), sample.get("attachments") or {}),
        "gold": None if alternatives else gold,
        "tokens": usage.get("output_tokens"),
        "prompt_tokens": sum(prompt) if usage else None,
        "finished": _FINISHED.get(choice.get("stop_reason", "")),
    }


def _reply(content: str | list[Record], attachments: Record) -> str:
    def resolved(text: str) -> str:
        return attachments.get(text.removeprefix("attachment://"), text) if text.startswith("attachment://") else text

    if isinstance(content, str):
        return resolved(content)
    thoughts = [resolved(part["reasoning"]) for part in content if part.get("reasoning") and not part.get("redacted")]
    said = [resolved(part["text"]) for part in content if "text" in part]
    return "\n".join([*(f"<think>{thought}</think>" for thought in thoughts), *said])


def _scores(sample: Record) -> dict[str, tuple[Any, str | None]]:
    """Each scorer's value and answer. A scorer with several values has a name for each, as in "judge,style"."""
    found = {}
    for scorer, score in (sample.get("scores") or {}).items():
        values = score["value"] if isinstance(score["value"], dict) else {None: score["value"]}
        for key, value in values.items():
            found[scorer if key is None else f"{scorer},{key}"] = (_number(value), score.get("answer"))
    return found


def _unrounded(answer: str | None, reply: str) -> str | None:
    """Inspect's `match` logs five digits of a number, so 123456 and 123457 would vote together."""
    if answer and re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", answer):
        numbers = re.findall(r"-?\d+(?:\.\d+)?", reply.replace(",", ""))
        return next((number for number in reversed(numbers) if f"{float(number):.5g}" == answer), answer)
    return answer


def _number(value: Any) -> Any:
    if isinstance(value, str):
        return _VALUES.get(value, _VALUES.get(value.lower(), value))
    return None if isinstance(value, float) and math.isnan(value) else value
