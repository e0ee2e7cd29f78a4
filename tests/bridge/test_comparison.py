import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.loading import validate
from bridge.measuring.cells import Cells
from bridge.measuring.comparison import comparison_of


def test_the_difference_is_that_of_the_curves_on_shared_problems(chains):
    first, second = chains([500, 1000], problems=30), chains([1000, 2000], n=8, problems=40, seed=1)
    table = bridge.compare(first, second.sample(frac=1, random_state=0))
    curves = [bridge.curves(t[(t.budget == 1000) & (t.problem < 30)], n=[1, 2, 4, 8]).value for t in (first, second)]
    assert table[["budget", "problems"]].drop_duplicates().to_numpy().tolist() == [[1000, 30]]
    assert table.difference.tolist() == pytest.approx((curves[1] - curves[0]).tolist())


def test_the_interval_covers_the_true_difference_and_pairing_narrows_it(draw_pool):
    rng, trials, problems = np.random.default_rng(0), 200, 100
    chance = rng.beta(0.3, 0.3, trials * problems)
    runs = (draw_pool(np.c_[p, 1 - p], 8, rng) for p in (chance, 0.9 * chance + 0.1))
    first, second = (run.assign(budget=run.problem // problems) for run in runs)
    table, alone = bridge.compare(first, second, metric="pass", n=1), bridge.curves(first, "pass", n=1)
    assert 0.87 <= np.mean((table.low <= 0.05) & (table.high >= 0.05)) <= 0.98
    assert (table.high - table.low).mean() < (alone.high - alone.low).mean() / 2


def test_one_problem_with_a_single_sample_caps_an_exact_comparison_but_not_a_reports(chains):
    whole = chains([1000], n=8, problems=30)
    thin = whole[(whole.problem > 0) | (whole["sample"] == 0)]
    table = comparison_of((Cells(validate(whole)), Cells(validate(thin))), "majority", None, 0.9)
    assert table[["n", "short"]].to_numpy().tolist() == [[1, 0], [2, 1], [4, 1], [8, 1]]
    lost = thin.correct[thin.problem == 0].mean() - bridge.curves(whole[whole.problem == 0]).value
    assert table.difference.tolist() == pytest.approx((lost / 30).tolist())
    with pytest.warns(bridge.InputWarning, match="too few samples"):
        assert bridge.compare(whole, thin).n.tolist() == [1]
        with pytest.raises(bridge.InputError, match="N = 8 cannot be compared"):
            bridge.compare(whole, thin, n=8)


def test_a_greedy_run_in_the_same_table_is_compared_at_every_n(chains):
    greedy, sampled = chains([1000], n=1).assign(temperature=0), chains([1000], n=4).assign(temperature=1)
    table = bridge.compare(pd.concat([greedy.assign(run="greedy"), sampled.assign(run="sampled")]))
    assert (table.n.tolist(), table.attrs["runs"]) == ([1, 2, 4], ["greedy", "sampled"])
    assert table["first"].tolist() == pytest.approx([greedy.correct.mean()] * 3)


@pytest.mark.parametrize(
    ("change", "ask", "cause"),
    [
        (lambda t: None, {}, "needs two runs"),
        (lambda t: t.assign(problem=t.problem + 100), {}, "no problem in common"),
        (lambda t: t.assign(budget=t.budget + 1), {}, "no budget in common"),
        (lambda t: t.assign(gold="other"), {}, "different problems under the same ids"),
        (lambda t: t[t["sample"] < 4], {"n": 8}, "N = 8 cannot be compared"),
    ],
)
def test_runs_that_cannot_be_paired_are_refused(change, ask, cause, chains):
    first = chains([500, 1000], problems=5).assign(gold="0")
    with pytest.raises(bridge.InputError, match=cause):
        bridge.compare(first, change(first), **ask)


def test_a_diagnosis_names_each_lost_problem_and_its_cause():
    pools = {"won": "7778", "outvoted": "7999", "never": "5568", "tied": "7788", "silent": [None] * 4}
    rows = [(problem, answer) for problem, pool in pools.items() for answer in pool]
    result = bridge.diagnose(pd.DataFrame(rows, columns=["problem", "answer"]).assign(gold="7"))
    assert result.summary.drop(columns="budget").iloc[0].to_dict() == pytest.approx(
        {"n": 4, "vote": 0.3, "pass": 0.6, "gap": 0.3, "misled": 0.4, "tied": 0.2, "unanswered": 0.2}
    )
    assert result.problems.drop(columns="budget").fillna("").to_numpy().tolist() == [
        ["outvoted", "outvoted", "9", 0.75, 0.25],
        ["never", "never right", "5", 0.5, 0],
        ["tied", "tied", "8", 0.5, 0.5],
        ["silent", "unanswered", "", 0, 0],
    ]
