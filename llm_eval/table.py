"""Turn a run folder into the sample table."""

import logging
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import pandas as pd

from llm_eval.errors import SamplingError, listed
from llm_eval.garbage import seldom_collecting
from llm_eval.grading import grade_all
from llm_eval.grading.extraction import extract
from llm_eval.store import omissions
from llm_eval.store.folder import open_run
from llm_eval.store.format1 import samples_in
from llm_eval.store.grids import WHOLE, Shard
from llm_eval.store.ledger import Ledger
from llm_eval.store.settling import settled

BATCH_BYTES = 2**23
_COLUMNS = {
    "problem": "int32",  # Its place in the manifest.
    "budget": "int64",
    "sample": "int64",
    "tokens": "int64",
    "prompt_tokens": "int64",
    "uncounted": "bool",
    "ending": "str",
    "score": "float64",
    "text": "object",
    "forced": "object",
}
_VERDICTS = {"answer": "str", "correct": "bool", "outcome": "category"}
_UNGRADED = {
    "timed out": "took too long to compare",
    "failed": "could not be compared, since Math-Verify failed",
    "bad gold": "have no usable gold answer",
}
_TABLE = (
    *("problem", "budget", "sample", "answer", "correct", "gold", "tokens", "prompt_tokens", "finished", "ending"),
    *("mode", "run", "temperature"),
)


class RunReader:
    """Reads a run folder as it stood when this was made, a batch of samples at a time."""

    def __init__(self, folder: str | Path, *, held_back: bool = False, shard: Shard = WHOLE) -> None:
        """With a `shard`, the others of its split are left out, since they may be large and still growing."""
        self.run = run = open_run(folder, shard)
        self._ledger = Ledger(run.logs)
        present, self._ranks = self._ledger.samples, {p.id: rank for rank, p in enumerate(run.manifest.problems)}
        if strangers := present.problems() - self._ranks.keys():
            raise SamplingError(f"{run.folder} has samples of {min(strangers)!r}, which is not among its problems.")
        usable = settled(run.manifest.grids, present, islice(samples_in(run.logs[0]), run.manifest.inherited))
        self.held_back = 0 if held_back else len(present) - len(usable.kept)
        self._kept = usable.kept if self.held_back else None
        self.notes = (
            *(omissions.on_held_back(run, present, usable) if self.held_back else ()),
            *omissions.on_gaps(run, present, usable),
            *(omissions.on_shards(run, present) if shard == WHOLE else ()),
        )

    def replies(self, problems: Collection[str] | None = None) -> Iterator[pd.DataFrame]:
        """Yield ungraded samples in the order of their arrival: at least one batch, which may be empty."""
        rows: list[tuple[object, ...]] = []
        size, kept, ranks = 0, self._kept, self._ranks
        for cut, text in self._ledger.texts():
            problem, index, _ = cut.chain
            if (kept is None or kept.has(problem, cut.budget, index)) and (problems is None or problem in problems):
                counts = cut.budget, index, cut.tokens, cut.prompt_tokens, cut.uncounted
                rows.append((ranks[problem], *counts, cut.ending, cut.score, text + cut.forced, cut.forced))
                size += len(text) + 500
                if size > BATCH_BYTES:
                    yield _frame(rows)
                    rows, size = [], 0
        yield _frame(rows)

    def answered(self) -> Iterator[pd.DataFrame]:
        """Yield the batches with each reply's answer, not yet judged."""
        for batch in self.replies():
            replies = zip(*(batch[name].tolist() for name in ("forced", "text", "finished")), strict=True)
            find = cache(extract)  # A chain that has ended is the same reply at every later budget.
            answers = [find(forced or text, truncated=not finished) for forced, text, finished in replies]
            yield batch.assign(answer=pd.Series(answers, dtype="str"))

    def table(
        self, *, text: bool = False, watch: Callable[[pd.DataFrame], None] = lambda batch: None
    ) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The sample table and the notes on it. `watch` sees each batch before its texts are dropped."""
        manifest, batches = self.run.manifest, []
        for batch in self.answered():
            watch(batch)
            batches.append(batch.drop(columns=["forced", *([] if text else ["text"])]))
        rows = pd.concat(batches).sort_values(["problem", "budget", "sample"], ignore_index=True)
        problems = pd.DataFrame([(p.id, p.gold) for p in manifest.problems], columns=["problem", "gold"], dtype="str")

        # All of a problem's answers are judged together, so that equal ones vote together.
        kinds = rows.groupby(["problem", "answer"], dropna=False, sort=False).ngroup()
        distinct = rows.loc[~kinds.duplicated(), ["problem", "answer"]]
        answers = distinct["answer"].fillna("")
        grades = grade_all(answers.tolist(), problems["gold"].iloc[distinct["problem"]].tolist(), extracted=True)
        verdicts = pd.DataFrame([(g.answer, g.correct, g.outcome) for g in grades], columns=[*_VERDICTS])
        rows = rows.assign(
            **verdicts.astype(_VERDICTS).iloc[kinds].reset_index(drop=True),
            **problems.iloc[rows["problem"]].reset_index(drop=True),
            mode=manifest.settings.mode,
            run=manifest.label,
            temperature=manifest.settings.temperature,
        )
        names = [*_TABLE, *(["score"] if rows["score"].notna().any() else []), *(["text"] if text else [])]
        if self._ledger.apart and manifest.settings.mode != "prompted":
            names.remove("mode")  # The other modes would say that budgets share chains.
        return rows[names].astype({"text": "str"} if text else {}), (*self.notes, *_grading_notes(rows))


def read_run(folder: str | Path, *, text: bool = False, held_back: bool = False) -> pd.DataFrame:
    """Read a run folder, even one that is still being written.

    Replies are graded now and not when they were drawn, so that one grader judges all the top-ups of a run.

    Parameters
    ----------
    folder : str or Path
        A folder that `sample` or `merge` wrote.
    text : bool
        Add each sample's full reply, as the column ``text``.
    held_back : bool
        Include the latest samples of an unfinished run. Short replies finish first, so these favour them. By default
        they are left out, and a warning is logged that counts them.

    Returns
    -------
    DataFrame
        A row for each sample: problem, budget, sample, answer, correct, gold, tokens, prompt_tokens, finished,
        ending, mode, run, temperature and, if it was recorded, score. ``ending`` is "eos" or "stop" for a reply that
        finished by itself, "length" for one that was cut off, and "forced" for one that was cut and made to answer.
        Capped or forced samples that share no chains, as in a chat, have no mode.

    Examples
    --------
    >>> read_run("runs/pilot", text=True)  # doctest: +SKIP
    """
    table, notes = graded_table(folder, text=text, held_back=held_back)
    log_notes(notes)
    return table


@seldom_collecting()
def graded_table(
    folder: str | Path, *, text: bool = False, held_back: bool = False
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """As `read_run`, but the notes are returned and not logged."""
    return RunReader(folder, held_back=held_back).table(text=text)


def read_replies(folder: str | Path, problems: Collection[str]) -> pd.DataFrame:
    """The problem, budget, sample, text and question of some problems' samples. No other text is held or graded."""
    reader = RunReader(folder)
    rows = pd.concat(reader.replies(set(problems))).sort_values(["problem", "budget", "sample"], ignore_index=True)
    asked = [reader.run.manifest.problems[rank] for rank in rows["problem"]]
    rows = rows.assign(problem=[p.id for p in asked], question=[p.question for p in asked])
    return rows[["problem", "budget", "sample", "text", "question"]]


def log_notes(notes: tuple[str, ...]) -> None:
    for note in notes:
        logging.getLogger("llm_eval").warning(note)


def _frame(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(_COLUMNS)
    typed = zip(_COLUMNS.items(), columns, strict=True)
    frame = pd.DataFrame({name: pd.Series(values, dtype=kind) for (name, kind), values in typed})
    if (uncounted := frame.pop("uncounted")).any():
        frame = frame.assign(**{name: frame[name].mask(uncounted) for name in ("tokens", "prompt_tokens")})
    return frame.assign(finished=frame["ending"].isin(("eos", "stop")))


def _grading_notes(rows: pd.DataFrame) -> Iterator[str]:
    for outcome, cause in _UNGRADED.items():
        if len(hit := rows.loc[rows["outcome"] == outcome, "problem"]):
            yield f"{len(hit):,} samples {cause}, and count as wrong. See {listed(list(map(repr, hit.unique())), 5)}."
