"""A real model beside ridge and the theory, on the very same regression tasks."""

import re
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy.special import erf

from bridge.arguments import share
from bridge.errors import InputError
from bridge.measuring.intervals import mean_interval
from bridge.reporting import Exhibit
from bridge.reporting.charts import COLOURS, DARK, INK, Chart, Mark, Series
from llm_eval.regression import LABEL_NOISE, PRIOR_SCALE, TOLERANCE, RegressionTask, regression_task
from synthetic.pretraining import Regression, solve

THEORY, ZERO = "ridge, in theory", "always 0"
ALL = "all"
_HUGE = Fraction(10**100)


def compare_regression(samples: pd.DataFrame, *, level: float = 0.9) -> pd.DataFrame:
    """Score a model's samples of a regression problem set, and the theory's methods on the same tasks.

    Parameters
    ----------
    samples
        A sample table with answers. Each run is read at its largest budget, on the tasks that all runs share there.
    level
        The intervals' coverage.

    Returns
    -------
    DataFrame
        A row for each method and number of examples, and one for "all": tasks; the accuracy within the tolerance,
        with its low and high; and risk, the mean squared miss. A reply with no number misses as 0 would.
        The methods are each run (one sample, and the mean of its samples), ridge, least squares, linear attention,
        "always 0", and "ridge, in theory": what ridge can expect given each task's inputs, which nothing can beat.

    Examples
    --------
    >>> samples = pd.DataFrame({"problem": ["regression:0:0"], "answer": ["0"], "correct": [False]})
    >>> compare_regression(samples).query("examples == 'all'")["method"].tolist()
    ['model', 'ridge', 'ridge, in theory', 'least squares', 'linear attention', 'always 0']
    """
    level, runs = share("level", level), _last_budgets(samples)
    problems = sorted(set.intersection(*(set(rows["problem"]) for rows in runs.values())))
    if not problems:
        raise InputError("the runs have no regression task in common")
    try:
        tasks = {problem: regression_task(problem) for problem in problems}
    except ValueError as error:
        raise InputError(str(error)) from error
    truth = pd.Series({problem: task.truth for problem, task in tasks.items()})
    scores: dict[str, pd.DataFrame] = {}
    for run, rows in runs.items():
        scores |= _model_scores(run, rows[rows["problem"].isin(problems)], truth)
    scores |= _theory_scores(tasks, truth)

    examples = pd.Series({problem: len(task.y) for problem, task in tasks.items()})
    groups = {**examples.groupby(examples).groups, ALL: examples.index}
    return pd.DataFrame(
        {"method": method, "examples": str(length), **_summary(score.loc[members], level)}
        for method, score in scores.items()
        for length, members in groups.items()
    )


def exhibit(samples: pd.DataFrame, level: float) -> Exhibit:
    table = compare_regression(samples, level=level)
    overall, by_length = table[table["examples"] == ALL], table[table["examples"] != ALL].astype({"examples": int})
    colours = iter(COLOURS * 2)
    looks: dict[str, tuple[Mark, str]] = {THEORY: ("dashes", DARK), ZERO: ("dashes", INK)}
    looks = {method: looks.get(method) or ("curve", next(colours)) for method in overall["method"]}

    def series(column: str) -> list[Series]:
        rows = by_length.rename(columns={column: "value"})
        return [Series(rows[rows["method"] == method], *look, label=method) for method, look in looks.items()]

    axis = "Examples in the prompt"
    charts = [
        Chart(f"Answers within {TOLERANCE}", "examples", axis, series("accuracy")),
        Chart("Mean squared miss", "examples", axis, series("risk"), scale="log"),
    ]
    shown = {
        "Method": overall["method"],
        f"Within {TOLERANCE}": overall["accuracy"].map("{:.1%}".format),
        f"{level:.0%} interval": overall["low"].map("{:.1%} to ".format) + overall["high"].map("{:.1%}".format),
        "Mean squared miss": overall["risk"].map("{:.3g}".format),
    }
    text = (
        f"Every method answered the same {overall['tasks'].iloc[0]:,} tasks, the model at its largest budget. "
        "Ridge is Bayes-optimal: no method can expect to beat its theory line. Linear attention takes one step of "
        "descent, of the best size for each length. A reply with no number counts as wrong, and misses as 0 would."
    )
    return Exhibit("The model, ridge and the theory on the same tasks", text, charts, pd.DataFrame(shown))


def _last_budgets(samples: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if samples.empty or not {"problem", "answer", "correct"} <= set(samples):
        raise InputError("the comparison needs a sample table with the columns problem, answer and correct")
    samples = samples.assign(problem=samples["problem"].astype(str), run=samples.get("run", "model"))
    if "budget" in samples:
        samples = samples[samples["budget"] == samples.groupby("run")["budget"].transform("max")]
    return {str(run): rows for run, rows in samples.groupby("run", sort=False)}


def _model_scores(run: str, rows: pd.DataFrame, truth: pd.Series) -> dict[str, pd.DataFrame]:
    answers, problem = pd.Series(map(_number, rows["answer"])), rows["problem"].to_numpy()
    misses = answers.fillna(0) - truth[problem].to_numpy()
    scores = {run: pd.DataFrame({"hit": rows["correct"].to_numpy(float), "risk": misses**2}).groupby(problem).mean()}
    if len(rows) > len(truth):
        scores[f"{run}, mean of its samples"] = _scored(answers.groupby(problem).mean(), truth)
    return scores


def _theory_scores(tasks: dict[str, RegressionTask], truth: pd.Series) -> dict[str, pd.DataFrame]:
    shapes = pd.Series({problem: np.shape(task.x) for problem, task in tasks.items()})
    parts = []
    for _, alike in shapes.groupby(shapes):
        settings = Regression(dim=alike.iloc[0][1], signal=PRIOR_SCALE, label_noise=LABEL_NOISE)
        x, y, query = zip(*((tasks[key].x, tasks[key].y, tasks[key].query) for key in alike.index), strict=True)
        parts.append(solve(settings, x, y, query).set_axis(alike.index))
    answers = pd.concat(parts).assign(**{ZERO: 0.0})
    variance = answers.pop("variance")
    ridge, *others = ((str(method), _scored(answer, truth)) for method, answer in answers.items())
    expected = pd.DataFrame({"hit": erf(TOLERANCE / (2 * variance) ** 0.5), "risk": variance})
    return dict([ridge, (THEORY, expected), *others])


def _scored(answers: pd.Series, truth: pd.Series) -> pd.DataFrame:
    """The grader's tolerance is exact and includes its ends, so rounding errors must not decide one."""
    return pd.DataFrame(
        {"hit": (answers - truth).abs().round(9) <= TOLERANCE, "risk": (answers.fillna(0) - truth) ** 2}
    )


def _summary(score: pd.DataFrame, level: float) -> dict[str, float]:
    accuracy, low, high = (float(value[0]) for value in mean_interval(score[["hit"]].to_numpy(float), level))
    return {"tasks": len(score), "accuracy": accuracy, "low": low, "high": high, "risk": score["risk"].mean()}


def _number(answer: object) -> float:
    """A canonical answer such as 21/10 as a number, or NaN. A huge one is clipped, so that its square is finite."""
    if not isinstance(answer, str) or not re.fullmatch(r"-?\d{1,2000}([./]\d{1,2000})?", answer):
        return np.nan
    try:
        return float(max(-_HUGE, min(_HUGE, Fraction(answer))))
    except ZeroDivisionError:
        return np.nan
