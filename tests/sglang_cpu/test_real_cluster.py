"""Real workers that die in the middle of a run, alone and behind SGLang's real router."""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from llm_eval import Sampling, read_run, sample
from llm_eval.engines import launcher

pytestmark = pytest.mark.sglang

JOB = {"problems": "arithmetic", "limit": 3, "n": 6, "budgets": (6, 12), "answer_tokens": 4, "concurrency": 4}
# SGLang sorts a batch's tokens if any request in it is truncated, as its own warm-up is, and a seed then picks another.
JOB |= {"top_p": 0.99}


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    def run(address):
        folder = tmp_path_factory.mktemp("run")
        sample(Sampling(model=model, server=address, patience=600, **JOB), folder, progress=False)
        return read_run(folder, text=True).to_dict("records")

    return run


@pytest.fixture(scope="module")
def undisturbed(run, server):
    rows = run(server.address)
    assert len(rows) == 36
    return rows


class Mortal:
    """A worker that can be killed, and started again at the same address."""

    def __init__(self, model, log, stack):
        self._settings, self._log, self._stack, self._port = Sampling(model=model), log, stack, launcher._free_port()
        self.address, self._server = f"http://127.0.0.1:{self._port}", None

    def start(self):
        if self._server is None:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(launcher, "_free_port", lambda: self._port)
                self._server = self._stack.enter_context(launcher.serve(self._settings, self._log))

    def answered(self):
        return self._log.read_text().count('"POST /generate HTTP/1.1" 200')

    def kill_after(self, answers):
        """Kill all of its processes, once it has answered so many requests in all."""
        wait_until(lambda: self.answered() >= answers)
        os.killpg(os.getpgid(self._server.process.pid), signal.SIGKILL)
        self._server = None


@pytest.fixture(scope="module")
def mortal(python, model, tmp_path_factory):
    with ExitStack() as stack:
        yield Mortal(model, tmp_path_factory.mktemp("mortal") / "server.log", stack)


@contextmanager
def router(python, workers, log):
    port = launcher._free_port()
    command = [python, "-m", "sglang_router.launch_router", "--worker-urls", *workers, "--policy", "round_robin"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    command += ["--prometheus-host", "127.0.0.1", "--prometheus-port", str(launcher._free_port())]

    def ready():
        assert process.poll() is None, log.read_text()
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/workers") as reply:
                listed = json.load(reply)["workers"]
        except OSError:
            return False
        return sum(worker["is_healthy"] for worker in listed) == len(workers)

    with log.open("w") as output, launcher._doomed_process_group() as group:
        process = subprocess.Popen(command, stdout=output, stderr=output, process_group=group)
        wait_until(ready)
        yield f"http://127.0.0.1:{port}"
    process.wait()


def test_a_run_waits_for_its_server_to_restart_and_loses_nothing(run, mortal, undisturbed):
    mortal.start()
    with ThreadPoolExecutor() as pool:
        answers, running = mortal.answered(), pool.submit(run, mortal.address)
        mortal.kill_after(answers + 5)
        mortal.start()
        answers = mortal.answered()
        assert running.result() == undisturbed
    assert mortal.answered() > answers


def test_behind_the_router_a_killed_worker_costs_no_sample(python, run, server, mortal, undisturbed, tmp_path):
    mortal.start()
    with router(python, [server.address, mortal.address], tmp_path / "log") as address, ThreadPoolExecutor() as pool:
        answers, running = mortal.answered(), pool.submit(run, address)
        mortal.kill_after(answers + 4)
        assert not running.done()
        assert running.result() == undisturbed


def test_sglang_accepts_the_commands_of_the_cluster_page(python):
    page = (Path(__file__).parents[2] / "docs/clusters.md").read_text().replace("\\\n", " ")
    commands = re.findall(r"python -m (sglang\S+) ([^\n&'`]+)", re.sub(r"\$\w+", "1", page))
    assert {module for module, _ in commands} == {"sglang.launch_server", "sglang_router.launch_router"}
    script = f"""if True:
        import argparse, launch
        from sglang.srt.server_args import ServerArgs
        from sglang_router.router_args import RouterArgs
        for module, arguments in {[(module, shlex.split(arguments)) for module, arguments in commands]}:
            parser = argparse.ArgumentParser()
            (RouterArgs if "router" in module else ServerArgs).add_cli_args(parser)
            parser.parse_args(arguments)
    """
    subprocess.run([python, "-c", script], cwd=Path(__file__).parent, check=True)
