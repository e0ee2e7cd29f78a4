import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bridge
from bridge.cli import app
from bridge.forecasting.contract import Surface
from bridge.planning.pooling import pool

BUDGETS = [500, 1000, 2000]


@pytest.fixture(scope="module")
def pilot(chains):
    return chains(BUDGETS, n=8, problems=40).assign(prompt_tokens=300)


@pytest.fixture
def every_setting(pilot, monkeypatch):
    """Each forecast with its costs. Pooling is off, so that plans can be held to these exactly."""
    monkeypatch.setattr("bridge.planning.pooling.OWN_NOISE", 0)
    table = bridge.forecast(pilot, n=range(1, 17), budget=[*BUDGETS, 3000, 4000]).table
    return table.assign(cost=table.n * (300 + table.tokens), money=table.n * (300 * 50 + table.tokens * 2) / 1e6)


@pytest.mark.parametrize("tokens", [900, 5000, 20_000])
def test_the_choice_is_the_best_that_the_tokens_buy(pilot, every_setting, tokens):
    choice = bridge.plan(pilot, tokens=tokens, max_n=16).choice.iloc[0]
    assert choice.cost == pytest.approx(choice.n * (300 + choice.tokens))
    assert choice.cost <= tokens
    assert choice.value >= every_setting.value[every_setting.cost <= tokens].max() - 0.001


@pytest.mark.parametrize(("prices", "measure"), [(None, "cost"), (bridge.Prices(50, 2), "money")])
def test_the_choice_is_the_cheapest_that_reaches_the_accuracy(pilot, every_setting, prices, measure):
    choice = bridge.plan(pilot, accuracy=0.55, prices=prices, max_n=16).choice.iloc[0]
    assert choice[measure] == pytest.approx(every_setting[measure][every_setting.value >= 0.55].min())
    assert choice.probability >= 0.5


def test_a_limit_in_money_prices_prompts_and_replies_apart(pilot, every_setting):
    choice = bridge.plan(pilot, money=0.1, prices=bridge.Prices(50, 2), max_n=16).choice.iloc[0]
    assert choice.money <= 0.1
    assert choice.value >= every_setting.value[every_setting.money <= 0.1].max() - 0.001


def test_the_probability_agrees_with_the_interval(pilot):
    row = bridge.forecast(pilot, n=1, budget=3000).table.iloc[0]
    for accuracy, probability in [(row.low, 0.95), (row.value, 0.5), (row.high, 0.05)]:
        choice = bridge.plan(pilot, accuracy=accuracy, budget=3000, max_n=1).choice
        assert choice.probability[0] == pytest.approx(probability)


def test_more_certainty_costs_more(pilot):
    even, sure = (bridge.plan(pilot, accuracy=0.75, probability=p).choice.iloc[0] for p in (0.5, 0.95))
    assert sure.probability >= 0.95
    assert sure.cost > even.cost


def test_an_accuracy_out_of_reach_is_said_to_be(pilot):
    result = bridge.plan(pilot, accuracy=0.999)
    assert result.choice.probability[0] < 0.05
    assert result.notes[0].startswith("No setting reaches 99.9%")


def test_nothing_cheaper_beats_the_frontier(pilot, every_setting):
    front = bridge.plan(pilot, tokens=10**6, max_n=16).frontier
    assert front.cost.is_monotonic_increasing
    assert front.value.is_monotonic_increasing
    for setting in every_setting.itertuples():
        assert front.value[front.cost <= setting.cost + 1e-6].max() > setting.value - 0.001


def test_where_votes_hurt_one_sample_is_bought(draw_pool):
    samples = draw_pool(np.tile([0.3, 0.7], (100, 1)), 8, np.random.default_rng(0))
    result = bridge.plan(samples, tokens=100)
    assert (result.choice.n[0], result.unit) == (1, "samples")


def test_where_thinking_longer_is_useless_the_tokens_go_to_votes(draw_pool):
    rng = np.random.default_rng(0)
    samples = draw_pool(np.tile([0.4, *[0.1] * 6], (100, 1)), 8, rng)
    flat = pd.concat(samples.assign(budget=budget, tokens=budget, mode="steps") for budget in BUDGETS)
    assert bridge.plan(flat, tokens=8000).choice[["budget", "n"]].to_numpy().tolist() == [[500, 16]]


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        ({}, "needs a goal"),
        ({"tokens": 10}, "One sample costs at least"),
        ({"tokens": float("nan")}, "`tokens` must be a number"),
        ({"money": 1}, "needs the prices"),
        ({"accuracy": 80}, "between 0 and 1"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(pilot, ask, cause):
    with pytest.raises(bridge.InputError, match=cause):
        bridge.plan(pilot, **ask)


def test_the_commands_print_what_the_library_returns(pilot, tmp_path):
    path = str(tmp_path / "pilot.parquet")
    bridge.write(pilot, path)
    expected = {
        ("plan", path, "--tokens", "9000"): bridge.plan(pilot, tokens=9000).choice,
        ("plan", path, "--accuracy", "0.5", "--frontier"): bridge.plan(pilot, accuracy=0.5).frontier,
        ("compare", path, path): bridge.compare(pilot, pilot),
        ("diagnose", path, "--problems"): bridge.diagnose(pilot).problems,
    }
    for arguments, table in expected.items():
        printed = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False).stdout
        pd.testing.assert_frame_equal(pd.DataFrame(json.loads(printed)), table, check_dtype=False)
    text = CliRunner().invoke(app, ["plan", path, "--tokens", "90000"], catch_exceptions=False).stdout
    assert "ttc sample --model MODEL --problems PROBLEMS --mode forced --budgets 2000," in text


def test_a_budget_with_only_its_easiest_problems_is_not_chosen(pilot):
    easy = pilot[pilot.budget == 2000].groupby("problem").correct.mean().nlargest(3).index
    partial = pd.concat([pilot, pilot[(pilot.budget == 2000) & pilot.problem.isin(easy)].assign(budget=700)])
    result = bridge.plan(partial, tokens=9000)
    pd.testing.assert_frame_equal(result.choice, bridge.plan(pilot, tokens=9000).choice)
    assert "budgets 500, 1000, 2000 share" in " ".join(result.notes)


def test_a_greedy_run_is_bought_once(chains):
    choice = bridge.plan(chains(BUDGETS, n=1).assign(temperature=0), tokens=10**6).choice.iloc[0]
    assert choice.n == 1
    assert "--n 1 " in choice.next_pilot


def test_a_pilot_that_never_finishes_asks_for_a_longer_one(chains):
    result = bridge.plan(chains([10, 20, 40], problems=30), tokens=10**5)
    assert result.choice.n[0] == 1
    assert "--budgets 40,80 --n 8" in result.choice.next_pilot[0]
    assert "100% of the chains were cut short" in " ".join(result.notes)


def test_an_unsampled_budget_is_not_chosen_for_nothing(chains):
    assert bridge.plan(chains([500, 1000, 20_000], problems=30), tokens=10**5).frontier.budget.max() == 20_000


def test_pooling_removes_luck_and_keeps_real_bends():
    budgets, ns = np.geomspace(100, 3200, 16).astype(int), np.array([1])
    line = (0.1 * np.log(budgets) - 0.3)[:, None]
    step = np.where(budgets > 600, 0.8, 0.1)[:, None]
    lucky = line + np.random.default_rng(0).normal(0, 0.02, line.shape)

    def pooled(value, deviation):
        return pool(Surface(value, value - deviation, value + deviation, value[:, 0]), budgets, ns, 1).value

    assert np.abs(pooled(lucky, 0.04) - line).mean() < 0.7 * np.abs(lucky - line).mean()
    np.testing.assert_allclose(pooled(line, 0.04), line, atol=1e-9)
    np.testing.assert_allclose(pooled(step, 0.01), step, atol=0.002)


def test_within_takes_the_cheapest_setting_that_close_to_the_best(chains):
    pilot = chains([500, 1000, 2000], problems=40)
    result = bridge.plan(pilot, within=0.05)
    near = result.frontier[result.frontier["value"] >= result.frontier["value"].max() - 0.05]
    assert 1 < len(near) < len(result.frontier)
    assert result.choice["cost"].item() == near["cost"].min()
    with pytest.raises(bridge.InputError, match="not both"):
        bridge.plan(pilot, within=0.05, accuracy=0.5)
