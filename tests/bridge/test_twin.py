import itertools
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bridge
import synthetic
from bridge.cli import app
from bridge.forecasting.ballots import Ballots
from bridge.loading import validate
from bridge.measuring.cells import Cells
from bridge.measuring.gaps import gaps
from bridge.twinning import verdicts
from bridge.twinning.surfaces import surface
from bridge.twinning.twin import twin_of

# None of the search's own starting places, and other tasks than the twin's.
SOURCE = synthetic.Binary(
    examples=2, dim=7, step_size=0.6, label_noise=0.15, budgets=(1, 2, 4, 8, 16, 32), tasks=600, n=32, seed=11
)
TOKENS_PER_STEP = 50


@pytest.fixture(scope="module")
def run():
    samples = synthetic.simulate(SOURCE)
    return samples.assign(budget=samples["budget"] * TOKENS_PER_STEP, mode="forced").drop(columns="tokens")


@pytest.fixture(scope="module")
def found(run):
    return bridge.twin(run)


def test_a_simulated_run_is_recovered(found, run):
    assert found.surface["value"].tolist() == pytest.approx(bridge.curves(run)["value"].tolist(), abs=1e-12)
    assert found.surface["held_back"].sum() == 3 * 3
    assert np.ptp(found.surface["value"]) > 0.3
    assert found.surface["difference"].abs().mean() < 0.015
    assert found.setting["error"].item() < 0.02
    assert found.setting["tokens_per_step"].item() == pytest.approx(TOKENS_PER_STEP, rel=0.35)
    assert found.checks["holds"].iloc[:3].all()


def test_the_held_back_samples_play_no_part_in_the_fit(found, run):
    trial = bridge.backtest(run.drop(columns="run"), hide="corner", pilots=1)
    spoiled = run.drop(columns="run").assign(answer="wrong", correct=False)
    other = twin_of(Cells(validate(spoiled)), trial)
    assert other.setting["command"].item() == found.setting["command"].item()
    assert other.setting["error"].item() > 0.5
    assert not other.checks["holds"].iloc[:3].any()
    assert any(note.startswith("It fails on one sample at the longest budget") for note in other.notes)


def test_the_command_simulates_the_twin(found, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    setting = found.setting.iloc[0]
    assert CliRunner().invoke(app, shlex.split(setting["command"])[1:]).exit_code == 0
    simulated = bridge.curves(bridge.read("twin.parquet"), n=8)
    at_8 = found.surface[found.surface["n"] == 8]
    steps = (at_8["budget"].to_numpy(float) - setting["delay"]) / setting["tokens_per_step"]
    assert at_8["twin"].tolist() == pytest.approx(np.interp(steps, [0, *simulated["budget"]], [0, *simulated["value"]]))


def test_the_command_prints_any_table(found, run, tmp_path):
    bridge.write(run, tmp_path / "run.parquet")
    printed = CliRunner().invoke(app, ["twin", str(tmp_path / "run.parquet"), "--table", "laws", "--json"]).stdout
    assert json.loads(printed) == found.laws.to_dict("records")
    assert found.laws["side"].tolist() == ["model", "twin"]


@pytest.mark.parametrize("metric", ["majority", "pass"])
def test_the_quick_surface_agrees_with_listing_every_ballot(metric):
    setting = synthetic.Binary(examples=2, dim=3, step_size=0.7, budgets=(1, 6), tasks=1500)
    table = synthetic.exact(setting)
    chances, right = (table[name].to_numpy().reshape(1500, 2, 3) for name in ("probability", "correct"))
    expected = np.zeros((2, 3))
    for column, n in enumerate((1, 2, 5)):
        for ballot in itertools.product(range(3), repeat=n):
            counts = np.bincount(ballot, minlength=3)
            winners = counts > 0 if metric == "pass" else (counts == counts.max()) / (counts == counts.max()).sum()
            expected[:, column] += (chances[..., ballot].prod(axis=2) * (right @ winners.astype(float))).mean(axis=0)
    np.testing.assert_allclose(surface(setting, (1, 2, 5), metric), expected, atol=0.008)


def test_the_measured_gap_by_hand():
    answers = [*"7771", *"1127", "7", "7", None, None]
    samples = pd.DataFrame({"problem": [*"aaaabbbbcccc"], "answer": answers, "gold": "7"})
    assert gaps(Cells(validate(samples))).iloc[0].tolist() == pytest.approx([(0.5 - 0.25 + 0.5) / 3, 2 / 3, 0.5])


@pytest.mark.filterwarnings("ignore::bridge.InputWarning")
def test_an_answer_marked_right_half_of_the_time_is_right_in_the_gap_as_in_the_forecast():
    samples = pd.DataFrame({"problem": "a", "answer": [*"777711"], "correct": [1, 1, 0, 0, 0, 0]})
    cells = Cells(validate(samples))
    ballots = Ballots.count(cells, 0)
    assert (ballots.right[0], ballots.rivals[0, 0], gaps(cells)["gap"][0]) == (4, 2, pytest.approx(2 / 6))


def test_verdicts_at_one_budget_get_a_twin_on_pass_at_n(draw_pool):
    rng = np.random.default_rng(0)
    found = bridge.twin(draw_pool(rng.dirichlet([0.5, 2], 100), 32, rng).drop(columns="answer"))
    assert found.checks["aspect"].tolist() == ["one sample", "the gain from pass@32"]
    assert found.setting["fit_error"].item() < 0.05
    assert found.plot().axes[0].get_title("left") == "The model and its twin"


def test_a_twin_that_stops_short_is_compared_on_its_own_cells_or_called_untested(draw_pool):
    rng = np.random.default_rng(0)
    trial = bridge.backtest(draw_pool(rng.dirichlet([1, 1], 20), 32, rng), hide="votes", pilots=1)
    cells = pd.DataFrame({"budget": None, "n": [4, 8], "difference": 0.0, "held_back": [False, True]})
    checked = pd.DataFrame({"aspect": ["one sample"], "holds": True})
    at_8 = trial.cells.query("method == 'auto' and n == 8").iloc[0]
    error = 100 * abs(at_8["value"] - at_8["truth"])
    assert f"(the default forecast: {error:.1f})" in next(verdicts.sentences(cells, checked, trial, 20))
    assert next(verdicts.sentences(cells.head(1), checked, trial, 20)).startswith("The twin is untested")


def test_too_few_samples_are_refused():
    with pytest.raises(bridge.InputError, match="10 problems or more"):
        bridge.twin(pd.DataFrame({"problem": [*"aaaabbbb"], "correct": True}))
