"""The command, as a process of its own, meets what a cluster does to it."""

import multiprocessing
import os
import random
import signal
import threading
import time

import pandas as pd
import pytest

from llm_eval import read_run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
ASKED = {"mode": "forced", "budgets": (10, 30), "n": 8, "limit": 3}
REQUESTS, CONCURRENCY = 3 * 8 * 3, 4
PROGRAM = """
import os, resource, signal, sys
from bridge.cli import app
from llm_eval.engines.servers import client
client.GRACE, client.LULL = 600, lull
signal.signal(signal.SIGINT, signal.default_int_handler)
os.dup2(writer.fileno(), 1), os.dup2(writer.fileno(), 2)
if most_bytes:
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
app(words)
"""


@pytest.fixture
def start(settings, tmp_path):
    """Start `ttc sample`. Forking it from a process that has done the imports saves seconds each time."""
    context, processes = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(["bridge.cli", "llm_eval.sampling", "transformers.models.auto.tokenization_auto"])

    def start(*more, most_bytes=None, lull=0, command=("sample",)):
        asked = settings()
        words = [*command, "--model", asked.model, "--server", asked.server, "--problems", asked.problems, "-q"]
        words += ["--budgets", "10,30", "--n", "8", "--set", f"concurrency={CONCURRENCY}", *more]
        reader, writer = context.Pipe(duplex=False)
        words += ["--out", str(tmp_path / "run")]
        names = {"words": words, "writer": writer, "most_bytes": most_bytes, "lull": lull}
        processes.append(process := context.Process(target=exec, args=(PROGRAM, names)))
        process.start()
        writer.close()

        def finish():
            process.join(120)
            with reader:
                output = os.read(reader.fileno(), 2**16).decode() if reader.poll() else ""
            assert "Traceback" not in output
            return process.exitcode, output

        def await_output(text):
            output = b""
            while text.encode() not in output:
                assert reader.poll(120)
                more = os.read(reader.fileno(), 2**16)
                assert more, output
                output += more

        process.finish, process.await_output = finish, await_output
        return process

    yield start
    for process in processes:
        process.kill()


def stall_after(mock, requests):
    """Let so many more requests through. The event tells when one is left waiting, and setting the other frees it."""
    reached, release, limit = threading.Event(), threading.Event(), len(mock.requests) + requests

    def stall(request):
        if len(mock.requests) > limit:
            reached.set()
            release.wait(120)

    mock.fault = stall
    return reached, release


def assert_resumes(mock, run, *, lost):
    mock.fault = lambda request: None
    table = run(**ASKED)
    assert REQUESTS <= len(mock.requests) <= REQUESTS + lost
    pd.testing.assert_frame_equal(table, run("whole", **ASKED))


def test_kill_9_at_many_moments(mock, run, start, tmp_path):
    rng, stored, kills = random.Random(0), set(), 10
    for _ in range(kills):
        process, arrived, target = start(), threading.Event(), len(mock.requests) + rng.randrange(1, 8)
        mock.fault = lambda request, arrived=arrived, target=target: len(mock.requests) >= target and arrived.set()
        while process.is_alive() and not arrived.wait(0.1):
            pass
        time.sleep(rng.uniform(0, 0.002))
        process.kill()
        process.finish()
        now = set(read_run(tmp_path / "run", text=True, held_back=True)[["budget", "text"]].itertuples(index=False))
        assert stored <= now
        stored = now
    assert stored
    assert_resumes(mock, run, lost=kills * CONCURRENCY)


def test_kill_9_while_the_folder_is_being_made(mock, run, start, tmp_path):
    process = start()
    while not (tmp_path / "run").exists() and process.is_alive():
        time.sleep(0.0002)
    process.kill()
    process.finish()
    assert_resumes(mock, run, lost=CONCURRENCY)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_though_the_server_is_silent(mock, run, start, number):
    reached, release = stall_after(mock, 20)
    process = start()
    assert reached.wait(120)
    os.kill(process.pid, number)
    code, output = process.finish()
    release.set()
    assert code == 128 + number
    assert "the same command resumes" in output
    assert_resumes(mock, run, lost=CONCURRENCY)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_loses_no_reply_that_is_on_its_way(mock, run, start, number):
    reached, release = stall_after(mock, 20)
    process = start(lull=600)
    assert reached.wait(120)
    os.kill(process.pid, number)
    process.await_output("on their way")
    release.set()
    assert process.finish()[0] == 128 + number
    assert len(mock.requests) < REQUESTS
    assert_resumes(mock, run, lost=0)


def test_sigterm_ends_a_study_as_it_does_a_run(mock, start, tmp_path):
    (config := tmp_path / "s.toml").write_text("[sampling]\nmode = 'capped'\n[simulation]\ntasks = 5\nn = 2")
    reached, release = stall_after(mock, 5)
    process = start("--budgets", "10", lull=600, command=("study", str(config)))
    assert reached.wait(120)
    os.kill(process.pid, signal.SIGTERM)
    process.await_output("on their way")
    release.set()
    assert process.finish()[0] == 143
    assert len(read_run(tmp_path / "run" / "samples", held_back=True)) == len(mock.requests) < 3 * 8


def test_a_second_signal_drops_those_replies(mock, run, start):
    reached, release = stall_after(mock, 20)
    process = start(lull=600)
    assert reached.wait(120)
    os.kill(process.pid, signal.SIGINT)
    process.await_output("on their way")
    os.kill(process.pid, signal.SIGINT)
    code, _ = process.finish()
    release.set()
    assert code == 130
    assert_resumes(mock, run, lost=CONCURRENCY)


@pytest.mark.parametrize("most_bytes", [100, 5000])
def test_a_full_disk(mock, run, start, most_bytes):
    code, output = start(most_bytes=most_bytes).finish()
    assert code == 1
    assert "File too large" in output
    assert len(mock.requests) < REQUESTS
    assert_resumes(mock, run, lost=CONCURRENCY)


def test_a_second_process_is_refused_and_the_first_goes_on(mock, run, start):
    reached, release = stall_after(mock, 5)
    first = start()
    assert reached.wait(120)
    code, output = start().finish()
    release.set()
    assert (code, first.finish()[0]) == (1, 0)
    assert "Another process" in output
    assert_resumes(mock, run, lost=0)


def test_a_server_that_restarts_is_waited_for(mock, run, start):
    reached, release = stall_after(mock, 20)
    process = start()
    assert reached.wait(120)
    mock.stop()
    release.set()
    time.sleep(0.3)
    mock.socket = type(mock.socket)()
    mock.server_bind(), mock.server_activate()
    mock.start()
    code, output = process.finish()
    assert code == 0
    assert "48 samples are in" in output
    assert_resumes(mock, run, lost=CONCURRENCY)


def test_a_job_array_shares_one_folder(mock, run, start):
    tasks = [start("--shard", f"{task}/4") for task in range(4)]
    assert [task.finish()[0] for task in tasks] == [0] * 4
    assert len(mock.requests) == REQUESTS
    assert_resumes(mock, run, lost=0)
