import re

import numpy as np
import pytest

from llm_eval import grade, load_problems
from llm_eval.regression import regression_task


def numbers_in(question):
    return [[float(number) for number in re.findall(r"-?\d+\.\d", line)] for line in question.splitlines()[1:]]


@pytest.mark.parametrize(("name", "dim"), [("regression", 1), ("Regression-2D", 2), ("regression-4d", 4)])
def test_a_question_shows_its_tasks_very_numbers(name, dim):
    problems = load_problems(name, limit=10, seed=3)
    assert problems == load_problems(name, limit=20, seed=3)[:10]
    for problem, examples in zip(problems, [1, 2, 4, 8, 16] * 2, strict=True):
        *shown, query = numbers_in(problem.question)
        task = regression_task(problem.id)
        assert np.shape(shown) == (examples, dim + 1)
        assert (shown, query) == (np.c_[task.x, task.y].tolist(), list(task.query))


def test_tasks_follow_the_stated_law():
    tasks = [regression_task(problem.id) for problem in load_problems("regression-2d", limit=5000)[4::5]]
    fits = [np.linalg.lstsq(np.array(task.x), np.array(task.y)) for task in tasks]
    assert np.std([task.x for task in tasks]) == pytest.approx(1, rel=0.02)
    assert np.std([fit[0] for fit in fits]) == pytest.approx(5, rel=0.05)
    assert np.mean([fit[1] for fit in fits]) / (16 - 2) == pytest.approx(1, rel=0.05)
    # Least squares misses a noiseless truth by d / (M - d - 1) in the mean square.
    misses = [fit[0] @ task.query - task.truth for fit, task in zip(fits, tasks, strict=True)]
    assert np.mean(np.square(misses)) == pytest.approx(2 / 13, rel=0.2)


def test_answers_count_within_the_tolerance():
    for problem in load_problems("regression", limit=10):
        truth = regression_task(problem.id).truth
        replies = [f"The answer is {truth + miss:.2f}." for miss in (-0.51, -0.5, 0.2, 0.5, 0.51)]
        assert [grade(reply, problem.gold).correct for reply in replies] == [False, True, True, True, False]


def test_a_seed_keeps_its_tasks_between_releases():
    [problem] = load_problems("regression", limit=1)
    assert (numbers_in(problem.question), problem.gold) == ([[-1.3, -1.2], [0.9]], "0.97 within 0.5")
    assert load_problems("regression", limit=1, seed=1)[0].question != problem.question
