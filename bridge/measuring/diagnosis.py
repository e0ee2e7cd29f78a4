"""Why a vote's curve flattens."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge.errors import InputError
from bridge.loading import validate
from bridge.measuring.cells import Cells, budget_column, for_each_run
from bridge.results import Result, stack_results

TELLING = 16


@dataclass(frozen=True)
class Diagnosis(Result):
    """What `diagnose` found, with all the samples of each problem voting.

    Attributes
    ----------
    summary
        For each `[run,] budget`: `n`, the fewest samples of a problem; the `vote`; `pass`; their `gap`, which a
        perfect verifier would gain; and the shares of problems that are `misled` (the most
        common answer is wrong), `tied` (it is wrong and right alike) and `unanswered`.
    problems
        Every problem that the vote does not win outright, the most stubborn first: `[run,] budget, problem`; the
        `cause`; the most common `wrong_answer`, and the shares of samples that give it (`wrong`) and that are `right`.
    notes
        Where the samples are too few to tell a stubborn mistake from bad luck.
    """

    summary: pd.DataFrame
    problems: pd.DataFrame
    notes: tuple[str, ...]


def diagnose(samples: pd.DataFrame) -> Diagnosis:
    """Find the problems that more votes will not win, and what a verifier would add.

    Examples
    --------
    >>> samples = pd.DataFrame({"problem": [*"aaabbb"], "answer": [*"779799"], "gold": "7"})
    >>> diagnose(samples).problems[["problem", "cause", "wrong_answer"]].to_numpy().tolist()
    [['b', 'outvoted', '9']]
    """
    return stack_results(for_each_run(validate(samples), lambda rows: diagnosis_of(Cells(rows))))


def diagnosis_of(cells: Cells) -> Diagnosis:
    """`diagnose` for one run that is already checked."""
    if "answer" not in cells.rows:
        raise InputError("A diagnosis is of the vote, which needs the `answer` column. This table has only verdicts.")
    return Diagnosis(cells.with_mode(_summary(cells)), cells.with_mode(_problems(cells)), _notes(cells))


def _notes(cells: Cells) -> tuple[str, ...]:
    if cells.greedy or cells.usual_depth.min() >= TELLING:
        return ()
    return (f"With under {TELLING} samples a problem, a wrong answer often leads by chance, and more votes may help.",)


def _summary(cells: Cells) -> pd.DataFrame:
    vote, solved = cells.plurality, cells.right > 0
    answered = np.bincount(cells.answers.cell, minlength=len(cells)) > 0
    shares = {
        "vote": vote,
        "pass": solved,
        "gap": solved - vote,
        "misled": answered & (vote == 0),
        "tied": (vote > 0) & (vote < 1),
        "unanswered": ~answered,
    }
    means = {name: cells.mean(share.astype(float)) for name, share in shares.items()}
    return pd.DataFrame({"budget": budget_column(cells.budgets), "n": cells.depth, **means})


def _problems(cells: Cells) -> pd.DataFrame:
    answers, vote = cells.answers, cells.plurality
    wrong = np.flatnonzero(cells.leaders & (answers.credit < 1))
    lost, first = np.unique(answers.cell[wrong], return_index=True)
    code, votes = np.full(len(cells), -1), np.zeros(len(cells))
    code[lost], votes[lost] = answers.code[wrong[first]], answers.votes[wrong[first]]
    table = pd.DataFrame(
        {
            "budget": budget_column(cells.budgets[cells.step]),
            "problem": cells.names[cells.problem],
            "cause": np.select(
                [code < 0, vote > 0, cells.right > 0], ["unanswered", "tied", "outvoted"], "never right"
            ),
            "wrong_answer": cells.rows["answer"].cat.categories.array.take(code, allow_fill=True),
            "wrong": votes / cells.total,
            "right": cells.right / cells.total,
        }
    )
    return table[vote < 1].sort_values(["budget", "wrong"], ascending=[True, False]).reset_index(drop=True)
