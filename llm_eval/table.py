"""Turn a run folder into the sample table."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import pandas as pd

from llm_eval.errors import SamplingError
from llm_eval.grading import grade
from llm_eval.paths import expanded
from llm_eval.records import Chain, ChainId, Cut, read_records
from llm_eval.store import LOG, read_manifest

_COLUMNS = {
    "problem": "str",
    "budget": "int64",
    "sample": "int64",
    "answer": "str",
    "correct": "bool",
    "gold": "str",
    "tokens": "int64",
    "prompt_tokens": "int64",
    "finished": "bool",
    "ending": "str",
    "text": "str",
}


def read_run(folder: str | Path, *, text: bool = False) -> pd.DataFrame:
    """Read a run folder, even one that is still being written.

    Replies are graded now and not when they were drawn, so that one grader judges all the top-ups of a run.

    Parameters
    ----------
    folder : str or Path
        A folder that `sample` wrote.
    text : bool
        Add each sample's full reply, as the column ``text``.

    Returns
    -------
    DataFrame
        A row for each sample: problem, budget, sample, answer, correct, gold, tokens, prompt_tokens, finished,
        ending, mode, run and temperature. ``ending`` is "eos" or "stop" for a reply that finished by itself,
        "length" for one that was cut off, and "forced" for one that was cut and made to answer.
    """
    manifest = read_manifest(expanded(folder))
    golds = {problem.id: problem.gold for problem in manifest.problems}
    chains: defaultdict[ChainId, Chain] = defaultdict(Chain)
    graded = lru_cache(maxsize=4096)(grade)  # A chain that has ended is the same sample at every later budget.
    rows = []
    for record, _ in read_records(expanded(folder) / LOG):
        problem, index, _ = record.chain
        if problem not in golds:
            raise SamplingError(f"{folder} has samples of {problem!r}, which is not among its problems.")
        chain = chains[record.chain]
        if not isinstance(record, Cut):
            chain.apply(record)
            continue
        finished, reply = record.ending in ("eos", "stop"), chain.text_of(record)
        verdict = graded(record.forced or reply, golds[problem], truncated=not finished)
        outcome = (verdict.answer, verdict.correct, golds[problem], record.tokens, record.prompt_tokens, finished)
        rows.append((problem, record.budget, index, *outcome, record.ending, reply + record.forced if text else None))

    # Samples arrive in no fixed order, and short ones first.
    rank = {problem: place for place, problem in enumerate(golds)}
    rows.sort(key=lambda row: (rank[row[0]], row[1], row[2]))
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    replies = table.pop("text")
    table = table.assign(mode=manifest.settings.mode, run=manifest.label, temperature=manifest.settings.temperature)
    return table.assign(text=replies) if text else table
