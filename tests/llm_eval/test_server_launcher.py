import os
import shlex
import signal
import socket
import subprocess
import sys
import time

import pytest

from llm_eval import Sampling, SamplingError
from llm_eval.engines import choice, launcher

# Like SGLang, it leaves its port to a child, and is in no hurry to stop on SIGTERM.
STAND_IN = """
import argparse, http.server, os, signal, sys, time
parser = argparse.ArgumentParser()
parser.add_argument("--host")
parser.add_argument("--port", type=int)
options, _ = parser.parse_known_args()
assert options.host == "127.0.0.1"
print(*sys.argv[1:], os.environ.get("SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE"), flush=True)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.alarm(120)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
if os.fork():
    time.sleep(120)
signal.alarm(120)
http.server.HTTPServer((options.host, options.port), Handler).serve_forever()
"""
OWNER = """
import pathlib, signal, sys, time
from llm_eval import Sampling
from llm_eval.engines.launcher import serve
signal.signal(signal.SIGINT, signal.default_int_handler)
with serve(Sampling(model="m"), pathlib.Path(sys.argv[1])) as server:
    print(server.address, flush=True)
    time.sleep(120)
"""


@pytest.fixture
def stand_in(monkeypatch):
    def use(script):
        monkeypatch.setenv("TTC_SGLANG_COMMAND", shlex.join([sys.executable, "-c", script]))

    use(STAND_IN)
    return use


def listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.rpartition(":")[2]))) == 0


def stops(address):
    deadline = time.monotonic() + 10
    while listening(address) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not listening(address)


def test_the_server_stays_on_loopback_and_stops_on_an_error(stand_in, tmp_path):
    settings = Sampling(model="m", server_args=("--host", "elsewhere"))
    with pytest.raises(ZeroDivisionError), launcher.serve(settings, tmp_path / "log") as server:
        assert listening(server.address)
        raise ZeroDivisionError
    assert not listening(server.address)
    assert "GET /health" in (tmp_path / "log").read_text()


def test_the_server_has_freed_what_it_held_when_the_block_ends(stand_in, tmp_path):
    """A killed process keeps its port until the kernel has taken back its memory, as a worker keeps its GPU."""
    stand_in(STAND_IN.replace("http.server.HTTPServer", "weights = b'w' * 2**29; http.server.HTTPServer"))
    with launcher.serve(Sampling(model="m"), tmp_path / "log") as server:
        assert listening(server.address)
    assert not listening(server.address)


@pytest.mark.parametrize(
    ("options", "one_file"),
    [
        ("--tp 4 --mem-fraction-static 0.8", True),
        ("--dp-size 2", True),
        ("--tp-size 4 --dp-size 4 --enable-dp-attention", True),
        ("--tensor-parallel-size=2 --dp 2", False),
        ("--pp-size 2 --data-parallel-size 2", False),
    ],
)
def test_parallel_options_pass_through_and_groups_never_share_a_rendezvous(stand_in, tmp_path, options, one_file):
    with launcher.serve(Sampling(model="m", server_args=options.split()), tmp_path / "log"):
        given = (tmp_path / "log").read_text().splitlines()[0]
    assert given.startswith(f"{options} --model-path m")
    assert ("file://" in given) == one_file


@pytest.mark.parametrize(("options", "cause"), [("--nnodes 2", "one machine"), ("--tp two", "invalid int value")])
def test_options_that_cannot_work_are_refused(stand_in, tmp_path, options, cause):
    settings = Sampling(model="m", server_args=options.split())
    with pytest.raises(SamplingError, match=cause), launcher.serve(settings, tmp_path / "log"):
        pass


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_server_does_not_outlive_its_owner(stand_in, tmp_path, signum):
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path / "log"], stdout=subprocess.PIPE, text=True) as owner:
        address = owner.stdout.readline()
        assert listening(address)
        os.kill(owner.pid, signum)
    assert stops(address)


def test_a_server_that_dies_is_quoted(stand_in, run):
    stand_in("raise SystemExit('CUDA out of memory')")
    with pytest.raises(SamplingError, match=r"exited with status 1.*run/server.log, ends:\n  CUDA out of memory"):
        run(server=None, engine="sglang")


@pytest.mark.parametrize(
    ("installed", "gpu", "engine", "outcome"),
    [
        ({"torch", "sglang"}, True, "auto", "sglang"),
        ({"torch", "sglang"}, False, "auto", "transformers"),
        ({"torch", "sglang"}, True, "transformers", "transformers"),
        ({"torch"}, True, "auto", "transformers"),
        ({"torch"}, True, "sglang", 'pip install ".[sglang]"'),
        (set(), False, "auto", 'pip install ".[local]"'),
    ],
)
def test_the_choice_of_engine(monkeypatch, installed, gpu, engine, outcome):
    monkeypatch.delenv("TTC_SGLANG_COMMAND", raising=False)
    monkeypatch.setattr(choice, "_has_gpu", lambda: gpu)
    for module in (choice, launcher):
        monkeypatch.setattr(module, "find_spec", lambda name: name in installed or None)
    try:
        chosen = choice.choose(Sampling(model="m", engine=engine))
    except SamplingError as error:
        chosen = str(error).partition("run: ")[2]
    assert chosen == outcome
