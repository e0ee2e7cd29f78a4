import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from bridge.cli import app
from llm_eval import SamplingError, collect, dry_run, read_run, sample


def generated(mock):
    return sum(len(mock.generate(request)[1]["output_ids"]) for request in mock.requests)


def endless(text, rng):
    return "".join(rng.choices("abcdefgh ", k=200))


def varied(text, rng):
    return "7}$" if text.endswith("{") else "x" * rng.randrange(60)


@pytest.mark.parametrize("mode", ["forced", "capped", "prompted"])
def test_a_dry_run_is_exact_for_a_model_that_never_stops(mock, settings, tmp_path, mode):
    mock.write = endless
    for budgets, n, stored in ((10, 20), 2, 0), ((20, 50), 3, 4):
        asked = settings(mode=mode, budgets=budgets, n=n, limit=2, max_tokens=60)
        mock.requests.clear()
        cost = dry_run(asked, tmp_path / "run")
        assert not mock.requests
        sample(asked, tmp_path / "run", progress=False)
        assert (cost.samples, cost.stored, cost.missing) == (4 * n, stored, 4 * n - stored)
        assert (cost.requests, cost.tokens) == (len(mock.requests), generated(mock))
    assert dry_run(asked, tmp_path / "run").requests == 0


def test_the_dry_run_command_needs_no_server_and_creates_nothing(mock, settings, tmp_path):
    asked = settings()
    mock.info.clear()
    words = ["sample", "--model", asked.model, "--server", mock.address, "--problems", asked.problems, "--n", "4"]
    words += ["--budgets", "10", "--shard", "1/2", "--out", str(tmp_path / "new/run"), "--dry-run", "--json"]
    (row,) = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert (row["samples"], row["requests"], row["tokens"]) == (6, 12, 6 * (10 + 32))
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("mode", ["forced", "prompted"])
def test_the_cap_is_used_but_never_passed_and_can_be_raised(mock, run, settings, tmp_path, mode):
    mock.write, asked = varied, {"mode": mode, "budgets": (20, 40), "n": 8, "limit": 3, "max_tokens": 40}
    dearest = 40 + 2 * 32 if mode == "forced" else 40
    for cap in (1, 150, 150, 500):
        report = collect(settings(**asked), tmp_path / "run", token_cap=cap, progress=False)
        assert cap - dearest < generated(mock) <= cap
        assert "token cap" in report.notes[0]
        assert len(read_run(tmp_path / "run")) == len(read_run(tmp_path / "run", held_back=True))
    table = run(**asked)
    spent = generated(mock)
    pd.testing.assert_frame_equal(table, run("whole", **asked))
    assert generated(mock) == 2 * spent


def test_the_cap_covers_the_trial_of_an_openai_server(mock, settings, tmp_path):
    mock.write = endless
    assert len(sample(settings(n=9, api="openai"), tmp_path / "run", token_cap=100, progress=False)) == 3
    assert 60 < sum(request["max_tokens"] for request in mock.requests) <= 100


def test_shards_share_the_cap(mock, settings, tmp_path):
    mock.write = endless
    sample(settings(n=2), tmp_path / "run", progress=False)
    for i in range(3):
        sample(settings(n=30), tmp_path / "run", shard=f"{i}/3", token_cap=170, progress=False)
    assert generated(mock) == 160


def test_a_model_that_thinks_unannounced_stays_within_the_cap(mock, settings, tmp_path):
    mock.write = lambda text, rng: "x" * 200 if "</think>" in text else "<think>a</think>" + "x" * 200
    report = collect(settings(n=9, reply_tokens=100), tmp_path / "run", token_cap=300, progress=False)
    assert 0 < generated(mock) <= 300
    assert "token cap" in report.notes[0]


def test_a_cap_below_one_is_refused(settings, tmp_path):
    with pytest.raises(SamplingError, match="at least 1"):
        sample(settings(), tmp_path / "run", token_cap=0)
    assert not (tmp_path / "run").exists()
