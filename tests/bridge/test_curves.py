from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bridge
from bridge.loading import validate
from bridge.measuring.cells import Cells
from bridge.measuring.curves import curves_of
from bridge.measuring.majority import majority

RIGHT = {"a", "A"}  # Two spellings that a grader accepts, and that a vote cannot know to be one.
samples = st.tuples(st.sampled_from(["a", "a", "A", "b", "b", "c", "d", None]), st.sampled_from([0, 0.1, 0.2, 0.3, 2]))
problems = st.lists(st.lists(samples, min_size=1, max_size=9), min_size=1, max_size=3)


def table(pools):
    rows = [(i, answer, answer in RIGHT, score) for i, pool in enumerate(pools) for answer, score in pool]
    return pd.DataFrame(rows, columns=["problem", "answer", "correct", "score"])


def shared_credit(totals):
    leaders = [answer for answer, total in totals if total == max(total for _, total in totals)]
    return np.mean([answer in RIGHT for answer in leaders]) if leaders else 0


def add_up(subset, weight):
    totals = Counter()
    for answer, score in subset:
        if answer is not None:
            totals[answer] += weight(score)
    return shared_credit(totals.items())


RULES = {
    "majority": lambda subset: add_up(subset, lambda score: 1),
    "weighted": lambda subset: add_up(subset, lambda score: Fraction(str(score))),
    "best": shared_credit,
    "pass": lambda subset: any(answer in RIGHT for answer, _ in subset),
}


@pytest.mark.parametrize("metric", RULES)
@given(pools=problems)
def test_curves_equal_the_mean_over_every_subset(metric, pools):
    ns = range(1, min(map(len, pools)) + 1)
    expected = [np.mean([np.mean([RULES[metric](s) for s in combinations(pool, n)]) for pool in pools]) for n in ns]
    curve = bridge.curves(table(pools), metric, n=ns)
    np.testing.assert_allclose(curve.value, expected, atol=1e-11)
    assert ((curve.low >= 0) & (curve.low <= curve.value) & (curve.value <= curve.high) & (curve.high <= 1)).all()


def one_problem(counts):
    answers = [answer for answer, count in counts.items() for _ in range(count)]
    return pd.DataFrame({"problem": "p", "answer": answers, "correct": [answer == "a" for answer in answers]})


def test_ten_thousand_samples_match_the_hypergeometric_law():
    ns = np.array([1, 2, 101, 1000, 5000, 9990, 10_000])
    law = stats.hypergeom(10_000, 5020, ns)
    expected = law.sf(ns // 2) + (ns % 2 == 0) * law.pmf(ns // 2) / 2
    curve = bridge.curves(one_problem({"a": 5020, "b": 4980}), n=ns)
    np.testing.assert_allclose(curve.value, expected, atol=1e-9)


@pytest.mark.parametrize(("answers", "each"), [(10_000, 1), (500, 4), (20, 100)])
def test_equal_answers_win_equally_often(answers, each):
    counts = {"a": each} | {str(i): each for i in range(1, answers)}
    curve = bridge.curves(one_problem(counts), n=[1, 7, 64, 1000, answers * each])
    np.testing.assert_allclose(curve.value, 1 / answers, atol=1e-9)


def test_three_answers_and_abstentions_match_integer_arithmetic():
    n, ways = 60, Fraction(0)
    for a in range(1, n + 1):
        for b in range(min(a, n - a) + 1):
            for c in range(min(a, n - a - b) + 1):
                count = comb(50, a) * comb(48, b) * comb(45, c) * comb(57, n - a - b - c)
                ways += Fraction(count, 1 + (b == a) + (c == a))
    curve = bridge.curves(one_problem({"a": 50, "b": 48, "c": 45, None: 57}), n=n)
    assert curve.value[0] == pytest.approx(float(ways / comb(200, n)), abs=1e-10)


def test_weighted_with_equal_scores_is_the_vote_within_its_sampling_error(draw_pool):
    rng = np.random.default_rng(0)
    pool = draw_pool(rng.dirichlet(np.ones(4), 30), 40, rng).assign(score=0.7)
    np.testing.assert_allclose(bridge.curves(pool, "weighted").value, bridge.curves(pool).value, atol=0.004)


@pytest.mark.parametrize("metric", RULES)
def test_row_order_does_not_matter(metric, draw_pool):
    rng = np.random.default_rng(1)
    pool = draw_pool(rng.dirichlet(np.ones(4), 20), 24, rng).assign(score=rng.random(480))
    shuffled = pool.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(bridge.curves(pool, metric, 6), bridge.curves(shuffled, metric, 6))


@pytest.mark.parametrize("shape", [(0.3, 0.3), (0.1, 2), (5, 5)])
def test_intervals_cover_the_accuracy_on_other_problems(shape, draw_pool):
    rng, trials = np.random.default_rng(2), 400
    right = rng.beta(*shape, trials * 30)
    pool = draw_pool(np.c_[right, 1 - right], 8, rng)
    curve = bridge.curves(pool.assign(budget=pool.problem // 30), n=1)
    truth = shape[0] / sum(shape)
    assert 0.87 <= np.mean((curve.low <= truth) & (truth <= curve.high)) <= 0.98


def test_runs_never_vote_together_and_short_runs_give_what_they_have():
    sampled, greedy = one_problem({"a": 1, "b": 3}), one_problem({"a": 1})
    curve = bridge.curves(pd.concat([sampled.assign(run="t=1"), greedy.assign(run="greedy")]), n=[1, 4])
    assert curve[["run", "n"]].to_numpy().tolist() == [["t=1", 1], ["t=1", 4], ["greedy", 1]]
    assert curve.value.tolist() == pytest.approx([0.25, 0, 1])


@pytest.mark.parametrize("metric", RULES)
def test_a_few_problems_with_few_samples_cap_exact_curves_but_not_a_reports(metric):
    rng = np.random.default_rng(0)
    whole = [[(rng.choice([*"aabc"]), int(rng.integers(3))) for _ in range(8)] for _ in range(20)]
    pools = [whole[0][:1], whole[1][:3], *whole[2:]]
    curve = curves_of(Cells(validate(table(pools))), metric)
    assert curve[["n", "problems", "short"]].to_numpy().tolist() == [[1, 20, 0], [2, 20, 1], [4, 20, 2], [8, 20, 2]]
    expected = [
        np.mean([np.mean([RULES[metric](s) for s in combinations(pool, min(n, len(pool)))]) for pool in pools])
        for n in curve.n
    ]
    np.testing.assert_allclose(curve.value, expected, atol=1e-11)
    with pytest.warns(bridge.InputWarning, match="too few samples: up to 2 at a budget"):
        assert bridge.curves(table(pools), metric).value.tolist() == pytest.approx(expected[:1])
    with pytest.raises(bridge.InputError, match="N = 8 cannot be measured"):
        bridge.curves(table(pools), metric, n=8)


@pytest.mark.parametrize("missing", ["a", "b"])
def test_the_interval_allows_for_whatever_the_missing_samples_were(missing):
    seen = [("b" if missing == "a" else "a", 0)]
    rest = [[("a", 0)] * 8, [("b", 0)] * 8] * 450
    truth = bridge.curves(table([seen + [(missing, 0)] * 7] * 100 + rest), n=8).value[0]
    row = curves_of(Cells(validate(table([seen] * 100 + rest))), "majority").iloc[-1]
    assert abs(row.value - truth) == pytest.approx(0.1)
    assert row.low < truth < row.high


@pytest.mark.parametrize(("counts", "ns"), [([7] + [8] * 19, [1, 2, 4, 7]), ([2] * 3 + [8] * 17, [1, 2])])
def test_problems_that_lack_a_few_samples_or_are_many_cap_the_curve(counts, ns):
    curve = curves_of(Cells(validate(table([[("a", 0)] * count for count in counts]))), "majority")
    assert (curve.n.tolist(), curve.short.any()) == (ns, False)


@pytest.mark.parametrize("total", [12, 70, 400])
def test_a_vote_is_the_same_alone_among_other_n_and_when_recalled(total, draw_pool):
    rng = np.random.default_rng(total)
    pool = validate(draw_pool(rng.dirichlet([3, 2, 2, 1, 1], 12), total, rng))
    ns = np.unique(np.geomspace(1, total, 12).round().astype(int))
    alone = np.hstack([majority(Cells(pool), np.array([n])) for n in ns])
    cells = Cells(pool)
    majority(cells.only(cells.of_row % 2 == 0), ns[::2])
    for _ in range(2):
        np.testing.assert_allclose(majority(cells, ns), alone, atol=1e-11)


def test_every_problem_counts_the_same_in_tokens_and_unfinished():
    rows = {"problem": ["p", "q", "q", "q"], "correct": True, "tokens": [10, 30, 30, 30], "finished": [1, 0, 0, 0]}
    curve = bridge.curves(pd.DataFrame(rows), "pass")
    assert curve[["tokens", "unfinished", "problems"]].to_numpy().tolist() == [[20, 0.5, 2]]


@pytest.mark.parametrize(
    ("change", "ask", "cause"),
    [
        (lambda t: t, {"n": 5}, "has samples for N = 4 at most"),
        (lambda t: t, {"n": 0}, "`n` must be a number from 1"),
        (lambda t: t, {"n": 1.5}, "whole number"),
        (lambda t: t, {"level": 90}, "between 0 and 1"),
        (lambda t: t, {"metric": "vote"}, "one of majority"),
        (lambda t: t, {"metric": "best"}, "`score` column"),
        (lambda t: t.drop(columns="answer"), {}, "`answer` column"),
        (lambda t: t.assign(score=[1, 2, None, 3]), {"metric": "best"}, "no finite `score`"),
        (lambda t: t.assign(score=-1), {"metric": "weighted"}, "negative"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_its_cause(change, ask, cause):
    with pytest.raises(bridge.InputError, match=cause):
        bridge.curves(change(one_problem({"a": 2, "b": 2})), **ask)


def test_a_diagnosis_of_verdicts_names_no_option_that_it_lacks():
    with pytest.raises(bridge.InputError, match=r"needs the `answer` column\. This table has only verdicts\.$"):
        bridge.diagnose(one_problem({"a": 2, "b": 2}).drop(columns="answer"))
