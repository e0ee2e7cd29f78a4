from collections import Counter
from math import factorial, prod

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, ndtr
from threadpoolctl import threadpool_info, threadpool_limits

import bridge
import synthetic
from bridge.forecasting.ballots import Ballots
from bridge.forecasting.mixture import Mixture
from bridge.forecasting.shares import Shares
from bridge.loading import validate
from bridge.measuring.cells import Cells


def true_vote(shares, n, rng, trials=300):
    counts = rng.multinomial(n, shares, size=(trials, len(shares)))
    leads = counts == counts.max(axis=-1, keepdims=True)
    return (leads[..., 0] / leads.sum(axis=-1)).mean(axis=0)


def only(samples, **ask):
    return bridge.forecast(samples, **ask).table.iloc[0]


@pytest.mark.parametrize(("answers", "evenness"), [(2, 0.5), (4, 2), (20, 0.15), (10, 3)])
@pytest.mark.parametrize("n", [1, 2, 8, 64])
def test_luces_rule_stays_near_the_multinomial_vote(answers, evenness, n):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(answers, evenness), 100)
    rule = Shares.of(shares.T, grain=1.0, answering=1.0).vote(n)
    error = rule - true_vote(shares, n, rng, trials=1000)
    assert np.abs(error).mean() < 0.02
    assert abs(error.mean()) < 0.005


def test_a_mixture_of_known_kinds_is_the_multinomial_estimate():
    copies = np.array([1000, 3000, 6000])
    fit = Mixture(np.eye(3), copies, np.zeros(3), 5 * np.eye(3)).fit()
    shares, weights = fit.draw_shares(2000, np.random.default_rng(0))
    np.testing.assert_allclose(weights @ shares, [0.1, 0.3, 0.6], atol=1e-3)
    np.testing.assert_allclose(shares.std(axis=0), np.sqrt([0.09, 0.21, 0.24]) / 100, rtol=0.1)


@pytest.mark.parametrize(
    "concentration", [(1.5, *[0.3] * 10), (3, *[0.5] * 12), (0.4, 0.2, 0.2, 0.2), (2, 3.5, 0.5, 0.5)]
)
def test_votes_beat_no_gain_and_cover_the_truth(concentration, draw_pool):
    rng, rows = np.random.default_rng(0), []
    for _ in range(10):
        shares = rng.dirichlet(concentration, 500)
        pilot = draw_pool(shares, 8, rng)
        truth, row = true_vote(shares, 64, rng).mean(), only(pilot, n=64)
        measured = bridge.curves(pilot, n=8).value[0]
        rows.append((abs(row.value - truth), abs(measured - truth), row.low <= truth <= row.high))
    error, no_gain_error, coverage = np.mean(rows, axis=0)
    assert error < max(0.7 * no_gain_error, 0.015)
    assert coverage >= 0.7


@pytest.mark.parametrize("shares", [(0.35, 0.6, 0.05), (0.4, 0.6), (0.3, 0.45, *[0.025] * 10), (0.4, 0.2, 0.2, 0.2)])
def test_identical_problems_move_the_way_that_their_vote_will(shares, draw_pool):
    rng = np.random.default_rng(0)
    pool = np.tile(shares, (400, 1))
    table = bridge.forecast(draw_pool(pool, 8, rng), n=[8, 16, 64, 256]).table
    truth = true_vote(pool, 64, rng).mean()
    assert (np.sign(np.diff(table.value)) == np.sign(shares[0] - shares[1])).all()
    assert abs(table.value[2] - truth) < 0.7 * abs(table.value[0] - truth)


def partitions(total, largest):
    if total == 0:
        yield ()
    for first in range(1, min(total, largest) + 1):
        yield from ((first, *rest) for rest in partitions(total - first, first))


def test_each_kind_is_a_probability_law_over_every_way_that_six_samples_can_fall():
    patterns = [(right, wrong) for right in range(7) for wrong in partitions(6 - right, 6)]
    answers = [np.repeat(range(len(wrong) + 1), (right, *wrong)) for right, wrong in patterns]
    table = pd.DataFrame({"problem": np.repeat(range(10, 10 + len(patterns)), 6), "answer": np.concatenate(answers)})
    ballots = Ballots.count(Cells(validate(table.assign(correct=table.answer == 0))), 0)
    orders = [
        factorial(6) / prod(map(factorial, (right, *wrong, *Counter(wrong).values()))) for right, wrong in patterns
    ]
    np.testing.assert_allclose(orders @ np.exp(ballots.log_likelihood[ballots.of_problem]), 1)


@pytest.mark.parametrize(("examples", "dim", "noise"), [(1, 10, 0), (5, 10, 0.1), (2, 20, 0.05)])
def test_the_simulators_exact_accuracy_is_forecast(examples, dim, noise):
    task = {"examples": examples, "dim": dim, "sparsity": 1, "step_size": 1, "label_noise": noise, "tasks": 300}
    cases = []
    for seed in range(3):
        pilot = synthetic.simulate(synthetic.Binary(**task, budgets=(1, 2, 4, 8), n=8, seed=seed))
        exact = synthetic.exact(synthetic.Binary(**task, budgets=(8, 24), seed=seed))
        for budget, rows in exact.sort_values(["problem", "correct"]).groupby("budget"):
            shares = rows.probability.to_numpy().reshape(-1, dim)[:, ::-1]
            truth = true_vote(shares / shares.sum(axis=1, keepdims=True), 64, np.random.default_rng(0)).mean()
            row, no_gain = (only(pilot, n=64, budget=budget, method=method) for method in ("auto", "no-gain"))
            cases.append((row.low <= truth <= row.high, abs(row.value - truth), abs(no_gain.value - truth)))
            assert row.tokens == pytest.approx(budget)
    covered, error, no_gain_error = np.sum(cases, axis=0)
    assert covered >= 5
    assert error < no_gain_error / 2


@pytest.mark.parametrize("hopeless", [0, 0.1])
def test_pass_at_1000_from_32(hopeless):
    rng, rows = np.random.default_rng(0), []
    for _ in range(10):
        chance = expit(rng.normal(-2, 3, 500)) * (rng.random(500) > hopeless)
        pilot = pd.DataFrame({"problem": np.repeat(range(500), 32), "correct": rng.random(16_000) < chance.repeat(32)})
        truth, row = np.mean(1 - (1 - chance) ** 1000), only(pilot, n=1000, metric="pass")
        rows.append((abs(row.value - truth), row.low <= truth <= row.high))
    error, coverage = np.mean(rows, axis=0)
    assert error < 0.05
    assert coverage >= 0.7


def test_tokens_beyond_the_pilot_follow_the_log_normal(chains):
    table = bridge.forecast(chains([200, 400, 800, 1200]), n=1, budget=[100, 2400, 100_000]).table
    lengths = stats.lognorm(np.hypot(0.6, 0.4), scale=np.exp(7))
    expected = [lengths.expect(lambda x: x, ub=budget) + budget * lengths.sf(budget) for budget in table.budget]
    assert table.tokens.tolist() == pytest.approx(expected, rel=0.05)


def test_forced_answers_stop_costing_tokens_as_chains_finish(chains):
    whole = chains([400, 800, 1200, 20_000], n=4, problems=2000)
    whole["tokens"] += 500 * ~whole.finished
    row = only(whole[whole.budget <= 1200], n=1, budget=20_000)
    assert row.tokens == pytest.approx(whole.tokens[whole.budget == 20_000].mean(), rel=0.05)


def test_nothing_is_gained_once_every_chain_has_finished(chains):
    table = bridge.forecast(chains([1000, 4000, 30_000]), n=16, budget=[30_000, 120_000]).table
    assert table.value[1] == pytest.approx(table.value[0], abs=1e-4)


def test_a_longer_budget_is_forecast_from_unfinished_chains(chains):
    truth = bridge.curves(chains([2400]), n=16).value[0]
    row, no_gain = (only(chains([200, 400, 800]), n=16, budget=2400, method=m) for m in ("auto", "no-gain"))
    assert row.low <= truth <= row.high
    assert abs(row.value - truth) < abs(no_gain.value - truth) / 2


def test_a_falling_trend_is_carried_on(draw_pool):
    rng = np.random.default_rng(0)
    rights = {budget: np.full(300, ndtr(1 - 0.3 * np.log(budget))) for budget in (2, 4, 8, 16)}
    pilot = pd.concat(draw_pool(np.c_[p, 1 - p], 8, rng).assign(budget=budget) for budget, p in rights.items())
    row = only(pilot, n=1, budget=32)
    assert row.value == pytest.approx(ndtr(1 - 0.3 * np.log(32)), abs=0.025)


def test_few_long_samples_borrow_from_many_short_ones(chains):
    whole = chains([3000, 4000], n=64, problems=40)
    truth = bridge.curves(whole, n=64).value.iloc[-1]
    pilot = whole[(whole.budget == 3000) | (whole["sample"] < 2)]
    together, alone = (only(rows, n=64, budget=4000) for rows in (pilot, pilot[pilot.budget == 4000]))
    assert together.value == pytest.approx(truth, abs=0.02)
    assert together.high - together.low < (alone.high - alone.low) / 2


@pytest.mark.parametrize("metric", ["majority", "pass"])
def test_forecasts_meet_the_measured_curve_and_leave_it_smoothly(metric, chains):
    pilot = chains([500, 1000, 2000], problems=50)
    curve = bridge.curves(pilot, metric, n=[1, 5, 16])
    table = bridge.forecast(pilot, n=[1, 5, 16, 17], metric=metric).table
    np.testing.assert_allclose(table.value[table.n <= 16], curve.value, atol=1e-12)
    np.testing.assert_allclose(table.value[table.n == 17], curve.value[curve.n == 16], atol=0.01)
    beside = bridge.forecast(pilot, n=16, budget=[1999, 2001], metric=metric).table
    np.testing.assert_allclose(beside.value, curve.value.iloc[-1], atol=0.001)


def test_units_labels_row_order_and_other_cells_do_not_matter(chains):
    pilot = chains([200, 400, 800], problems=40)
    plain = only(pilot, n=64, budget=2400)
    disguised = pilot.assign(
        budget=pilot.budget * 25, tokens=pilot.tokens * 25, problem=-pilot.problem, answer=100 - pilot.answer
    ).sample(frac=1, random_state=0)
    other = bridge.forecast(disguised, n=[3, 64], budget=[5000, 60_000]).table.iloc[-1]
    assert other[["value", "low", "high"]].tolist() == pytest.approx(plain[["value", "low", "high"]].tolist())


def test_silence_is_not_forecast_to_turn_into_answers():
    pilot = pd.DataFrame({"problem": np.repeat(range(30), 8), "answer": None, "correct": False})
    assert only(pilot, n=64).value < 0.01


def test_a_greedy_run_gains_nothing_from_more_samples(chains):
    greedy = chains([1000], n=1).assign(temperature=0)
    assert only(greedy, n=64)[["value", "ceiling"]].tolist() == pytest.approx([greedy.correct.mean()] * 2)
    assert bridge.forecast(greedy, n=[1, 64], budget=2000).table.value.nunique() == 1


rows = st.tuples(
    st.integers(0, 3), st.sampled_from([0, 3, 10, 11]), st.sampled_from(["a", "b", "c", None]), st.booleans()
)


@settings(max_examples=40)
@given(
    rows=st.lists(rows, min_size=1, max_size=30).filter(lambda rows: any(row[1] for row in rows)),
    mode=st.sampled_from(["forced", "capped", "prompted", "steps"]),
    metric=st.sampled_from(["majority", "pass"]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_ragged_table_gives_ordered_accuracies(rows, mode, metric):
    pilot = pd.DataFrame(rows, columns=["problem", "budget", "answer", "finished"])
    pilot = pilot.assign(correct=pilot.answer == "a", mode=mode, tokens=pilot.budget + 1)
    table = bridge.forecast(pilot, n=[1, 3, 10**6], budget=[0, 1, 5, 10, 10**9], metric=metric).table
    assert ((table.low >= 0) & (table.low <= table.value) & (table.value <= table.high) & (table.high <= 1)).all()
    assert table.ceiling.between(0, 1).all()
    assert (table.tokens >= 0).all()


@pytest.mark.parametrize(
    ("ask", "advice"),
    [
        ({"n": 1000}, "Take at least 63 samples of every problem at budget 200, 400, 800"),
        ({"budget": 8000}, "Take 8 samples a problem at 8,000, or at least at 2,000"),
        ({"budget": 100}, "Take 8 samples a problem at 100"),
    ],
)
def test_reaching_too_far_says_which_samples_would_help(ask, advice, chains):
    pilot = chains([200, 400, 800], problems=30)
    assert advice in " ".join(bridge.forecast(pilot, **ask).notes)
    assert bridge.forecast(pilot, n=64, budget=3200).notes == ()


@pytest.mark.parametrize(
    ("change", "ask", "cause"),
    [
        (lambda t: t.drop(columns="budget"), {"budget": 100}, "no `budget` column"),
        (lambda t: t.drop(columns="answer"), {}, "`answer` column"),
        (lambda t: t.assign(score=1), {"metric": "best"}, "no model of scores"),
        (lambda t: t, {"method": "magic"}, "one of auto, algorithm3, no-gain"),
        (lambda t: t, {"n": 10**7}, "from 1 to 1,000,000"),
        (bridge.curves, {}, "needs single samples"),
    ],
)
def test_what_cannot_be_forecast_is_refused_with_its_cause(change, ask, cause, chains):
    with pytest.raises(bridge.InputError, match=cause):
        bridge.forecast(change(chains([500], problems=5)), **ask)


def test_borrowing_adds_nothing_where_thinking_adds_nothing(draw_pool):
    rng, errors = np.random.default_rng(0), []
    for _ in range(5):
        shares = rng.dirichlet([1.5, 1, 1, 0.5], 500)
        pilot = pd.concat(draw_pool(shares, n, rng).assign(budget=t, mode="steps") for t, n in [(1, 32), (2, 16)])
        errors.append(only(pilot, n=256, budget=2).value - true_vote(shares, 256, rng).mean())
    assert abs(np.mean(errors)) < 0.015


@pytest.mark.parametrize("known", ["tokens", "finished"])
def test_one_empty_cell_hardly_moves_a_forecast(chains, known):
    pilot = chains([200, 400, 800], problems=40).reset_index(drop=True)
    pilot = pilot.drop(columns={"tokens", "finished"} - {known}).astype({known: float})
    holed = pilot.assign(**{known: pilot[known].where(pilot.index != 5)})
    assert only(holed, budget=3000).value == pytest.approx(only(pilot, budget=3000).value, abs=0.002)


def test_a_half_finished_top_up_does_not_steer_other_budgets(chains):
    whole = chains([200, 400, 800, 1600], problems=40)
    pilot = whole[whole.budget < 1600]
    interrupted = pd.concat([pilot, whole[(whole.budget == 1600) & (whole.problem < 5)]])
    pd.testing.assert_frame_equal(*(bridge.forecast(t, budget=[1200, 3200]).table for t in (pilot, interrupted)))


@pytest.mark.parametrize("solved", [0, 0.5])
def test_problems_that_look_hopeless_are_not_forecast_to_be_solved(solved):
    problem = np.repeat(range(100), 256)
    row = only(pd.DataFrame({"problem": problem, "correct": problem < 100 * solved}), n=10**6, metric="pass")
    assert row.low <= solved + 0.01
    assert row.ceiling < solved + 0.15


def test_fitting_on_a_part_of_many_problems_changes_little(draw_pool, monkeypatch):
    rng = np.random.default_rng(0)
    pilot = draw_pool(rng.dirichlet([1.5, *[0.3] * 10], 1000), 32, rng)
    whole = only(pilot, n=256)
    monkeypatch.setattr("bridge.forecasting.votes.MOST_PATTERNS", 300)
    assert only(pilot, n=256).value == pytest.approx(whole.value, abs=0.005)


def test_one_problem_with_a_single_sample_does_not_cap_the_published_methods(chains):
    whole = chains([500, 1000, 2000], n=8, problems=30)
    thin = whole[(whole.problem > 0) | (whole["sample"] == 0)]
    others, lone = bridge.curves(thin[thin.problem > 0], n=8), bridge.curves(thin[thin.problem == 0])
    measured = (29 * others.value.iloc[-1] + lone.value.iloc[-1]) / 30
    for method in ("no-gain", "algorithm3"):
        row = only(thin, n=8, budget=2000, method=method)
        assert row.low < row.value == pytest.approx(measured)


def test_fits_run_on_one_thread_and_leave_the_callers_alone(chains, monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    during, fit = set(), Mixture.fit
    monkeypatch.setattr(Mixture, "fit", lambda mixture: during.update(threads()) or fit(mixture))
    with threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("this NumPy has no threads of its own to limit")
        bridge.forecast(chains([1000], n=4, problems=10))
        assert (during, threads()) == ({1}, {2})
