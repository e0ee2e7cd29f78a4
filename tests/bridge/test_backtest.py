import pandas as pd
import pytest

import bridge
from bridge.forecasting.forecast import forecast_of


@pytest.fixture(scope="module")
def samples(chains):
    return chains([200, 400, 800, 1600, 3200], n=32, problems=40)


@pytest.fixture(scope="module")
def result(samples):
    return bridge.backtest(samples)


def test_every_method_meets_every_design_and_is_scored_against_all_the_samples(samples, result):
    assert result.summary[["hidden", "method"]].to_numpy().tolist() == [
        [hidden, method] for hidden in ("votes", "length", "corner") for method in ("auto", "algorithm3", "no-gain")
    ]
    cells = result.cells.merge(
        bridge.curves(samples)[["budget", "n", "value"]], on=["budget", "n"], suffixes=("", "_all")
    )
    assert cells.truth.tolist() == pytest.approx(cells.value_all.tolist())
    for score in result.summary.itertuples():
        own = cells[(cells.hidden == score.hidden) & (cells.method == score.method)]
        assert score.error == pytest.approx((own.value - own.truth).abs().mean())
        assert score.coverage == pytest.approx(own.truth.between(own.low - 1e-9, own.high + 1e-9).mean())


def test_no_cell_is_both_seen_and_scored(result):
    assert result.cells.merge(result.seen, on=["hidden", "budget", "n"]).empty


def test_hidden_samples_do_not_reach_the_forecasts(samples, result):
    long = samples.budget > 800
    spoiled = samples.assign(answer=samples.answer.where(~long, -1), correct=samples.correct & ~long)
    before, after = result.cells[result.cells.hidden == "length"], bridge.backtest(spoiled, hide="length").cells
    assert after.value.tolist() == pytest.approx(before.value.tolist())
    assert after.truth.max() == 0


def test_pilots_are_disjoint_and_hold_no_more_than_they_say(samples, monkeypatch):
    handed = []

    def spy(pilot, *ask):
        handed.append(pilot.rows)
        return forecast_of(pilot, *ask)

    monkeypatch.setattr("bridge.forecasting.backtest.forecast_of", spy)
    monkeypatch.setattr("bridge.forecasting.backtest.METHODS", ["no-gain"])
    bridge.backtest(samples, hide="corner")
    assert len(handed) == 3
    for pilot in handed:
        assert (pilot.groupby("budget").size() // 40).tolist() == [32, 32, 32, 4, 4]
    assert not pd.concat(handed).query("budget > 800").duplicated(["problem", "budget", "sample"]).any()


def test_one_problem_with_few_samples_does_not_stop_a_backtest(chains):
    pool = chains([1000], n=16, problems=20)
    result = bridge.backtest(pool[(pool.problem > 0) | (pool["sample"] == 0)])
    assert result.cells.n.max() == 16
    assert "left out: 1 of them" in result.notes[0]


def test_no_gain_repeats_the_last_thing_seen(result):
    seen = result.seen[(result.seen.hidden == "length") & (result.seen.budget == 800)].set_index("n").value
    cells = result.cells[(result.cells.hidden == "length") & (result.cells.method == "no-gain")]
    assert cells.value.tolist() == pytest.approx(seen[cells.n].tolist())


def test_a_run_with_nothing_to_hide_is_left_out_or_refused(chains):
    single, pool = chains([1000], n=1, problems=20), chains([1000], n=8, problems=20)
    result = bridge.backtest(pd.concat([single.assign(run="single"), pool.assign(run="pool")]))
    assert set(result.summary.run) == {"pool"}
    assert "single: Left out, as it has nothing to hide." in result.notes
    with pytest.raises(bridge.InputError, match="nothing to hide"):
        bridge.backtest(single)


def test_every_result_names_the_mode(samples, result):
    plan = bridge.plan(samples, tokens=5000)
    tables = [bridge.curves(samples), bridge.forecast(samples).table, bridge.diagnose(samples).summary]
    for table in [*tables, result.summary, result.cells, plan.choice, plan.frontier]:
        assert set(table["mode"]) == {"forced"}
