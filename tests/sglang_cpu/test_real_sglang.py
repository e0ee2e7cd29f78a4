"""Against a real SGLang server on the CPU. `make test-sglang` installs it and runs these."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from llm_eval import Sampling, SamplingError, read_run, sample
from llm_eval.engines import launcher

pytestmark = pytest.mark.sglang

GREEDY = {"problems": "arithmetic", "limit": 3, "budgets": (12, 48), "temperature": 0, "score": True}


def ttc(*arguments):
    command = [Path(sys.executable).with_name("ttc"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def run(model, tmp_path):
    def run(folder, **settings):
        sample(Sampling(model=model, **settings), tmp_path / folder, progress=False)
        return read_run(tmp_path / folder, text=True)

    return run


@pytest.fixture(scope="module")
def in_process(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("transformers")
    sample(Sampling(model=model, engine="transformers", **GREEDY), folder, progress=False)
    table = read_run(folder, text=True)
    assert set(table.ending) == {"forced", "stop"}
    return table


def assert_same(one, other):
    pd.testing.assert_frame_equal(one, other, atol=1e-4)


def test_two_replicas_of_our_own_stay_on_loopback_agree_with_transformers_and_stop(
    members, run, in_process, tmp_path, monkeypatch
):
    seen, await_health = {}, launcher._await_health

    def look(server):
        await_health(server)
        group = os.getpgid(server.process.pid)
        seen[group] = members(group)

    monkeypatch.setattr(launcher, "_await_health", look)
    monkeypatch.setenv("SGLANG_CPU_OMP_THREADS_BIND", "0|1")  # Or it wants a NUMA node for each replica.
    assert_same(run("run", engine="sglang", server_args=("--dp", "2"), **GREEDY), in_process)
    log = (tmp_path / "run/server.log").read_text()
    assert set(re.findall(r"(DP\d).*Prefill batch.*#new-token: \d{3}", log)) == {"DP0", "DP1"}
    ((group, processes),) = seen.items()
    assert {address for addresses in processes.values() for address in addresses} == {"127.0.0.1"}
    assert members(group) == {}


@pytest.mark.parametrize("path", ["", "/v1"])
def test_the_openai_api_agrees_with_transformers(server, run, in_process, path):
    assert_same(run("run", server=server.address + path, api="openai", **GREEDY), in_process)


def test_the_chat_endpoint_agrees_with_the_native_api(server, run):
    job = GREEDY | {"server": server.address, "template": "stepwise", "mode": "capped", "limit": 2, "budgets": (12,)}
    # A chat's budgets share no chain, so its table has no mode.
    assert_same(run("chat", api="openai", endpoint="chat", **job), run("native", **job).drop(columns="mode"))


def test_a_score_is_the_models_own_at_any_temperature(server, run):
    """With one token to choose from, the samples are the greedy ones, and so must their scores be."""
    job = GREEDY | {"server": server.address, "limit": 1, "budgets": (12,), "n": 1}
    greedy, warm = run("greedy", **job), run("warm", **job | {"temperature": 0.5, "top_k": 1})
    assert_same(warm[["text", "score"]], greedy[["text", "score"]])


@pytest.mark.parametrize("mode", ["forced", "capped"])
def test_gsm8k_from_sampling_to_curves(model, server, shared, tmp_path, mode):
    ttc(
        *("sample", "--model", model, "--server", server.address, "--problems", shared / "data/gsm8k_test.jsonl"),
        *("--limit", 2, "--mode", mode, "--budgets", "16,32", "--n", 4, "--out", tmp_path),
    )
    curves = json.loads(ttc("curves", tmp_path, "--json"))
    assert [(row["budget"], row["n"]) for row in curves] == [(budget, n) for budget in (16, 32) for n in (1, 2, 4)]

    table = read_run(tmp_path, text=True)
    assert len(table) == 16
    assert table.text[table.budget == 32].nunique() == 8
    cut = table[~table.finished]
    assert set(cut.ending) == {"forced" if mode == "forced" else "length"}
    assert (cut.tokens - cut.budget).between(*((1, 32) if mode == "forced" else (0, 0))).all()


def test_prompted_budgets_and_seeds(server, run):
    job = {"problems": "arithmetic", "limit": 1, "mode": "prompted", "budgets": (20, 100), "max_tokens": 16, "n": 2}
    first, again = (list(run(folder, server=server.address, **job).text) for folder in ("first", "again"))
    assert first == again
    assert len(set(first)) == 4


@pytest.mark.parametrize("api", ["sglang", "openai"])
def test_a_request_past_the_context_is_refused_before_any_is_sent(server, run, api):
    sent = server.log.read_text().count("POST")
    with pytest.raises(SamplingError, match="context of 2,04"):
        run("run", server=server.address, api=api, problems="arithmetic", limit=1, budgets=(4000,), n=1)
    assert server.log.read_text().count("POST") == sent
