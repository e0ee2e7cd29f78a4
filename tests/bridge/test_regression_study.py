import numpy as np
import pandas as pd
import pytest

from bridge import InputError
from bridge.studies import compare_regression
from llm_eval import grade, load_problems


def table_of(problems, reply, samples=1):
    """What a model would give that sees only each question's text."""
    rows = []
    for problem in problems:
        *shown, last = (line.split(" => ") for line in problem.question.splitlines()[1:])
        x, y = np.array([inputs.split(",") for inputs, _ in shown], float), np.array([out for _, out in shown], float)
        optimal = np.linalg.solve(x.T @ x + np.eye(x.shape[1]) / 25, x.T @ y) @ np.array(last[0].split(","), float)
        for sample in range(samples):
            verdict = grade(reply(optimal, sample), problem.gold)
            rows.append({"problem": problem.id, "answer": verdict.answer, "correct": verdict.correct})
    return pd.DataFrame(rows)


def scores(table):
    found = compare_regression(table).set_index(["method", "examples"])[["accuracy", "risk"]]
    return {method: rows.to_numpy() for method, rows in found.groupby("method")}


@pytest.mark.parametrize("name", ["regression", "regression-2d"])
def test_a_model_that_does_ridge_scores_as_ridge_and_as_the_theory_says(name):
    found = scores(table_of(load_problems(name, limit=1500), lambda optimal, _: f"The answer is {optimal:.9f}."))
    assert found["model"] == pytest.approx(found["ridge"], rel=1e-6)
    assert found["ridge"][-1, 0] == pytest.approx(found["ridge, in theory"][-1, 0], abs=0.03)
    assert found["ridge"][-1, 1] == pytest.approx(found["ridge, in theory"][-1, 1], rel=0.25)
    assert found["ridge"][-1, 1] < found["linear attention"][-1, 1] < found["always 0"][-1, 1]


def test_the_mean_of_samples_cancels_their_noise_and_skips_silence():
    def reply(optimal, sample):
        return f"The answer is {optimal + 3 * (-1) ** sample:.9f}." if sample < 2 else ""

    found = scores(table_of(load_problems("regression", limit=20), reply, samples=3))
    assert found["model, mean of its samples"] == pytest.approx(found["ridge"], rel=1e-6)


def test_a_reply_with_no_number_is_wrong_and_misses_as_zero_would():
    found = scores(table_of(load_problems("regression", limit=30), lambda *_: "The answer is unknown.", samples=2))
    for method in "model", "model, mean of its samples":
        assert found[method] == pytest.approx(found["always 0"] * [0, 1])
    huge = scores(table_of(load_problems("regression", limit=1), lambda *_: "The answer is 1e400."))
    assert 1e100 < huge["model"][-1, 1] < np.inf


def test_runs_meet_at_their_largest_budgets_on_the_tasks_they_share():
    problems = load_problems("regression", limit=9)
    right, silent = table_of(problems, lambda optimal, _: f"{optimal:.9f}"), table_of(problems, lambda *_: "")
    table = pd.concat(
        [silent.assign(budget=1, run="a"), right.assign(budget=2, run="a"), silent[:6].assign(budget=1, run="b")]
    )
    found = compare_regression(table).query("examples == 'all'").set_index("method")
    assert set(found["tasks"]) == {6}
    assert found["risk"]["a"] == pytest.approx(found["risk"]["ridge"])


def test_other_problems_are_refused():
    with pytest.raises(InputError, match="'gsm8k-1' is not the id of a built-in regression"):
        compare_regression(pd.DataFrame({"problem": ["gsm8k-1"], "answer": ["1"], "correct": [True]}))
