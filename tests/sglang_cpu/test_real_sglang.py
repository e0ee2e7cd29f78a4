"""Against a real SGLang server on the CPU. `make test-sglang` installs it and runs these."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from llm_eval import IncompleteRunError, Sampling, read_run, sample
from llm_eval.engines import launcher

pytestmark = pytest.mark.sglang

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def python():
    path = Path(os.environ.get("TTC_TEST_SGLANG_PYTHON", HERE.parents[1] / ".venv-sglang/bin/python")).absolute()
    if not path.is_file():
        pytest.fail(f"There is no {path}. Run `make test-sglang`, or set TTC_TEST_SGLANG_PYTHON.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TTC_SGLANG_COMMAND", shlex.join([str(path), str(HERE / "launch.py")]))
        yield path


@pytest.fixture(scope="module")
def server(python, tmp_path_factory):
    with launcher.serve(Sampling(model=MODEL), tmp_path_factory.mktemp("sglang") / "server.log") as running:
        yield running


def ttc(*arguments):
    command = [Path(sys.executable).with_name("ttc"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_server_of_our_own_is_started_and_stopped_and_agrees_with_transformers(python, tmp_path, monkeypatch):
    groups, await_health = [], launcher._await_health

    def note_group(server):
        groups.append(os.getpgid(server.process.pid))
        await_health(server)

    monkeypatch.setattr(launcher, "_await_health", note_group)
    greedy = {"model": MODEL, "problems": "arithmetic", "limit": 3, "budgets": (12, 48), "temperature": 0}
    for engine in ("sglang", "transformers"):
        sample(Sampling(**greedy, engine=engine), tmp_path / engine)

    served, local = (read_run(tmp_path / engine, text=True) for engine in ("sglang", "transformers"))
    assert served.to_dict("records") == local.to_dict("records")
    assert set(served.ending) == {"forced", "stop"}
    assert "/generate" in (tmp_path / "sglang/server.log").read_text()
    assert members(python, groups[0]) == {}


def members(python, group):
    """The living processes of a group, each with the addresses on which it listens."""
    script = """if True:
        import json, os, psutil, sys
        found = [p for p in psutil.process_iter() if p.status() != "zombie" and os.getpgid(p.pid) == int(sys.argv[1])]
        print(json.dumps({p.pid: [c.laddr.ip for c in p.net_connections() if c.status == "LISTEN"] for p in found}))
    """
    return json.loads(subprocess.check_output([python, "-c", script, str(group)]))


def test_the_server_listens_on_loopback_only(python, server):
    processes = members(python, os.getpgid(server.process.pid))
    assert len(processes) > 2
    assert {address for addresses in processes.values() for address in addresses} == {"127.0.0.1"}


@pytest.mark.parametrize("mode", ["forced", "capped"])
def test_gsm8k_from_sampling_to_curves(server, shared, tmp_path, mode):
    ttc(
        *("sample", "--model", MODEL, "--server", server.address, "--problems", shared / "data/gsm8k_test.jsonl"),
        *("--limit", 2, "--mode", mode, "--budgets", "64,128", "--n", 4, "--out", tmp_path),
    )
    curves = json.loads(ttc("curves", tmp_path, "--json"))
    assert [(row["budget"], row["n"]) for row in curves] == [(budget, n) for budget in (64, 128) for n in (1, 2, 4)]

    table = read_run(tmp_path, text=True)
    assert len(table) == 16
    assert table.text[table.budget == 64].nunique() == 8
    cut = table[~table.finished]
    assert set(cut.ending) == {"forced" if mode == "forced" else "length"}
    assert (cut.tokens - cut.budget).between(*((1, 32) if mode == "forced" else (0, 0))).all()


def test_prompted_budgets_and_seeds(server, shared, tmp_path):
    settings = Sampling(
        model=MODEL,
        server=server.address,
        problems=str(shared / "data/gsm8k_test.jsonl"),
        limit=1,
        mode="prompted",
        budgets=(20, 100),
        max_tokens=16,
        n=2,
    )
    texts = []
    for folder in ("first", "again"):
        sample(settings, tmp_path / folder)
        texts.append(list(read_run(tmp_path / folder, text=True).text))
    assert texts[0] == texts[1]
    assert len(set(texts[0])) == 4


def test_a_request_past_the_context_is_a_missing_sample(server, tmp_path):
    settings = Sampling(model=MODEL, server=server.address, problems="arithmetic", limit=1, budgets=(4000,), n=1)
    with pytest.raises(IncompleteRunError, match=r"HTTP 400.*context"):
        sample(settings, tmp_path)
    assert read_run(tmp_path).empty
