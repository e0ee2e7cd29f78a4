"""NeMo-Skills' output-rsSEED.jsonl: one sample of each problem in each file, joined by line number."""

import re
from pathlib import Path

import pandas as pd

from bridge.errors import InputError
from bridge.loading.json_files import Record, records
from bridge.loading.logs.judges import choose, first_fields
from bridge.loading.notices import notify
from llm_eval.compressed import format_of, plain_name

SEED = re.compile(r"(?<=^output)-rs(\d+)$")
_FIELDS = {
    "answer": "predicted_answer",
    "gold": "expected_answer",
    "text": "generation",
    "tokens": "num_generated_tokens",
    "prompt_tokens": "num_input_tokens",
    "score": "reward_model_score",
    "question": "problem",
}
_JUDGES = ("symbolic_correct", "is_correct", "judgement")


def recognises(path: Path) -> bool:
    fields = first_fields(path)
    # Anyone's table may have these three. Joined by line, each of its samples would be a problem of its own.
    common = fields & {"generation", "predicted_answer", "expected_answer"}
    return "symbolic_correct" in fields or (len(common) > 1 and path.stem.startswith("output"))


def samples(files: list[Path], judge: str | None) -> pd.DataFrame:
    seeds = {int(seed[1]) if (seed := SEED.search(plain_name(file).stem)) else 0: file for file in files}
    parts = {seed: [_row(record) for _, record in records(seeds[seed])] for seed in sorted(seeds)}
    _refuse_misaligned({seeds[seed].name: rows for seed, rows in parts.items()})
    beside = [file for file in files[0].parent.glob("output-rs*") if format_of(file) == ".jsonl"]
    if len(files) == 1 and files[0] in beside and len(beside) > 1:
        notify(f"{files[0].name} holds one sample of each problem. Give its folder to read the other seeds too.")

    rows = [{"problem": line, "sample": seed, **row} for seed in parts for line, row in enumerate(parts[seed])]
    table = pd.DataFrame(rows, dtype=object)
    if not files[0].stem.startswith("output") and table["question"].notna().all():
        # Under another name this may be several seeds in one file, where line numbers join nothing.
        table = table.assign(problem=table["question"]).drop(columns="sample")
    verdicts = {name: table[name].tolist() for name in _JUDGES if table[name].notna().any()}
    table = table.drop(columns=list(_JUDGES))
    if (chosen := choose(verdicts, judge)) is not None:
        table["correct"] = verdicts[chosen]
    if table["text"].notna().any() and (chosen is None or table["answer"].isna().all()):
        table = table.drop(columns="answer")
    return table.assign(**{name: table[name].infer_objects() for name in table.columns.difference(["answer", "gold"])})


def _row(record: Record) -> Record:
    row = {ours: record.get(theirs) for ours, theirs in _FIELDS.items()} | {name: record.get(name) for name in _JUDGES}
    if isinstance(row["judgement"], str):  # A model's words, which NeMo-Skills counts as wrong unless they say yes.
        row["judgement"] = re.findall(r"judgement\W*(\w+)", row["judgement"].lower())[-1:] == ["yes"]
    return row | {"finished": record["finish_reason"] != "length" if record.get("finish_reason") else None}


def _refuse_misaligned(files: dict[str, list[Record]]) -> None:
    (first, expected), *others = files.items()
    for name, rows in others:
        if len(rows) != len(expected):
            raise InputError(
                f"{name} has {len(rows):,} samples and {first} has {len(expected):,}, but the files are joined by "
                "line. Let the job finish, or move the shorter file away"
            )
        for line, (row, other) in enumerate(zip(rows, expected, strict=True), 1):
            if (row["question"], row["gold"]) != (other["question"], other["gold"]):
                raise InputError(f"line {line} of {name} is another problem than line {line} of {first}")
