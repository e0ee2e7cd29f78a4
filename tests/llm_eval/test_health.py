import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from bridge.cli import app
from llm_eval import Grade, SamplingError, collect, health


def test_the_shares_are_those_of_the_table_whatever_the_batches(mock, run, settings, tmp_path, monkeypatch):
    mock.write = lambda text, rng: "x" * rng.randrange(0, 30, 5) + rng.choice([r"\boxed{7}", "?"])
    asked = {"budgets": (12, 25), "n": 12, "limit": 2}
    table = run(**asked)
    monkeypatch.setattr("llm_eval.table.BATCH_BYTES", 3000)
    copies = table.duplicated(["problem", "budget", "text"])
    expected = table.assign(truncated=~table.finished, unanswered=table.answer.isna(), duplicated=copies)
    expected = expected.groupby("budget")[["truncated", "unanswered", "duplicated", "tokens"]].mean()
    assert (expected > 0).all(axis=None)
    for report in health(tmp_path / "run"), health(table), collect(settings(**asked), tmp_path / "run"):
        np.testing.assert_allclose(report.table[expected.columns], expected)
        np.testing.assert_allclose(report.table.used, expected.tokens / [12, 25])
        assert list(report.table.samples) == [24, 24]


@pytest.mark.parametrize(
    ("tokens", "ignored"), [((60, 250), False), ((40, 100), False), ((50, 52), True), ((200, 700), True)]
)
def test_a_model_that_ignores_its_budget_is_named(tokens, ignored):
    table = pd.DataFrame({"problem": "q", "budget": [64, 256], "tokens": tokens, "mode": "prompted"})
    assert ("ignores its budget" in " ".join(health(table).notes)) == ignored


def test_short_chains_in_a_forced_run_are_no_disobedience():
    table = pd.DataFrame({"problem": "q", "budget": [64, 256], "tokens": 50, "finished": True, "mode": "forced"})
    assert health(table).notes == ("Every chain ended within 64 tokens, so the longer budgets add nothing.",)


def test_the_command_takes_any_table_and_leaves_unknowns_empty(tmp_path):
    (tmp_path / "t.csv").write_text("problem,correct,run\nq,1,a\nq,0,a\nq,1,b\n")
    result = CliRunner().invoke(app, ["health", str(tmp_path / "t.csv"), "--json"], catch_exceptions=False)
    unknown = dict.fromkeys(["budget", "truncated", "unanswered", "duplicated", "tokens", "used"])
    assert json.loads(result.stdout) == [{"run": "a", "samples": 2} | unknown, {"run": "b", "samples": 1} | unknown]
    with pytest.raises(SamplingError, match="'problem' column"):
        health(pd.DataFrame({"answer": ["7"]}))


@pytest.mark.parametrize(
    ("length", "variants", "reported"), [(150, 10**9, False), (150, 4, True), (5, 4, False), (5, 1, True)]
)
def test_copies_are_reported_unless_chance_explains_them(mock, run, caplog, length, variants, reported):
    mock.write = lambda text, rng: str(rng.randrange(variants)).rjust(length)
    run(budgets=(200,), n=8)
    assert ("exact copies" in caplog.text) == reported


@pytest.mark.parametrize(("outcome", "cause"), [("timed out", "took too long"), ("failed", "could not be compared")])
def test_samples_that_could_not_be_graded_are_counted_in_a_note(run, monkeypatch, caplog, outcome, cause):
    monkeypatch.setattr(
        "llm_eval.table.grade_all", lambda answers, *_, **__: [Grade("x", False, outcome)] * len(answers)
    )
    assert not run(n=3).correct.any()
    assert f"3 samples {cause}" in caplog.text
