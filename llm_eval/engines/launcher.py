"""Start an SGLang server on loopback, and stop it whatever happens."""

import argparse
import logging
import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from llm_eval.errors import SamplingError, printable
from llm_eval.settings import Sampling

HOST = "127.0.0.1"
START_SECONDS = 3600  # Long enough to download a large model.
EXIT_SECONDS = 60  # A process that is stuck in a GPU's driver may never exit.


@dataclass(frozen=True)
class Server:
    address: str
    process: subprocess.Popen[bytes]
    log: Path

    def check_alive(self) -> None:
        """Raise, with the end of the log, if the server has exited."""
        if (status := self.process.poll()) is not None:
            lines = self.log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-5:]
            ending = "".join(f"\n  {printable(line)}" for line in lines)
            raise SamplingError(f"The SGLang server exited with status {status}. Its log, {self.log}, ends:{ending}")


def command() -> list[str] | None:
    """The command that starts SGLang, if there is one."""
    if custom := os.environ.get("TTC_SGLANG_COMMAND"):
        return shlex.split(custom)
    return [sys.executable, "-m", "sglang.launch_server"] if find_spec("sglang") else None


@contextmanager
def serve(settings: Sampling, log: Path) -> Iterator[Server]:
    """Run a server of the model for the length of the block."""
    port = _free_port()
    tokenizer = ["--tokenizer-path", settings.tokenizer] if settings.tokenizer else []
    # Of a repeated option the last one counts, so the user's cannot move the server off loopback.
    arguments = [*settings.server_args, *tokenizer, "--model-path", settings.model, "--host", HOST, "--port", str(port)]
    with TemporaryDirectory() as scratch, log.open("ab") as output, _doomed_process_group() as group:
        try:
            process = subprocess.Popen(
                [*(command() or ()), *arguments],
                env=os.environ | _environment(settings.server_args, scratch),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=group,
            )
        except OSError as error:
            raise SamplingError(f"Cannot start SGLang: {error}") from error
        try:
            server = Server(f"http://{HOST}:{port}", process, log)
            _await_health(server)
            yield server
        finally:
            process.kill()
            process.wait()


def _environment(arguments: Sequence[str], scratch: str) -> dict[str, str]:
    variables = {
        "SGLANG_HOST_IP": HOST,
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "SGLANG_RETURN_ORIGINAL_LOGPROB": "1",  # A score is from the model's own distribution, at any temperature.
    }
    if _has_several_groups(arguments):
        logging.getLogger(__name__).warning(
            "With --config, or several replicas of several GPUs each, PyTorch's rendezvous ports listen on every "
            "interface. To avoid that, run one shard for each replica."
        )
        return variables
    # Whatever --host says, torch's rendezvous would listen on every interface.
    return variables | {"SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE": f"file://{scratch}/rendezvous"}


def _has_several_groups(arguments: Sequence[str]) -> bool:
    """Whether the ranks form several groups. In one rendezvous file, they would take each other's places."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for short, long in (("tp", "tensor"), ("pp", "pipeline"), ("dp", "data")):
        parser.add_argument(f"--{short}", f"--{short}-size", f"--{long}-parallel-size", type=int, default=1)
    parser.add_argument("--nnodes", type=int, default=1)
    parser.add_argument("--enable-dp-attention", action="store_true")  # Its replicas are ranks of one group.
    parser.add_argument("--config")  # Its file may set any of these.
    try:
        asked, _ = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise SamplingError(f"Cannot start SGLang: {printable(str(error))}") from None
    if asked.nnodes > 1:
        raise SamplingError("A server started for a run stays on one machine. Start one yourself, and give --server.")
    return bool(asked.config) or (asked.dp > 1 and asked.tp * asked.pp > 1 and not asked.enable_dp_attention)


@contextmanager
def _doomed_process_group() -> Iterator[int]:
    """Make a process group that is killed when the block ends, or when this process does.

    Its leader waits for a pipe from us to close. The kernel sees to that even on SIGKILL, which no handler could.
    """
    leader = subprocess.Popen(["sh", "-c", "read line; kill -KILL 0"], stdin=subprocess.PIPE, process_group=0)
    try:
        yield leader.pid
    finally:
        leader.communicate()
        _await_exit(leader.pid)


def _await_exit(group: int) -> None:
    """Wait for killed processes to free their memory, GPUs and ports, which a study's next server needs."""
    deadline = time.monotonic() + EXIT_SECONDS
    while living := [pid for pid in psutil.pids() if _lives_in(group, pid)]:
        if time.monotonic() > deadline:
            logging.getLogger(__name__).warning("SGLang's processes %s were killed, but have not exited.", living)
            return
        time.sleep(0.02)


def _lives_in(group: int, pid: int) -> bool:
    with suppress(OSError, psutil.Error):
        if os.getpgid(pid) == group:
            process = psutil.Process(pid)
            # In a container, nothing may ever reap a zombie. It holds nothing once its other threads have ended.
            return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _await_health(server: Server) -> None:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        server.check_alive()
        connection = HTTPConnection(server.address.removeprefix("http://"), timeout=30)
        with closing(connection), suppress(OSError, HTTPException):
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.25)
    raise SamplingError(f"The SGLang server was not ready after {START_SECONDS // 60} minutes. See {server.log}.")
