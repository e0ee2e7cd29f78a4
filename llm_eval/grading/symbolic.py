"""Ask Math-Verify, in a process of its own.

Its own time-outs are signals, which work only in the main thread and cannot stop a long multiplication. The process is
started as a program, not by multiprocessing, which would import the user's script a second time.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from typing import Literal

Comparison = Literal["right", "wrong", "timed out", "failed"]

_REPLIES: dict[bytes, Comparison] = {b"right": "right", b"wrong": "wrong", b"failed": "failed"}


class _Worker:
    """One process, started at the first question and again after each that ends it. Threads take turns."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, question: str) -> Comparison | None:
        """The outcome, or None if the process died before any limit of time."""
        with self.lock:
            reply = b""
            try:
                process = self.process or self.start()
                assert process.stdin and process.stdout
                with suppress(BrokenPipeError):
                    process.stdin.write(f"{question}\n".encode())
                reply = process.stdout.readline().strip()
            finally:
                if reply not in _REPLIES:  # also after Ctrl-C, or the next question would get this one's reply
                    self.stop()
            if reply.startswith(b"Timeout") or (sys.platform != "win32" and process.returncode == -signal.SIGPROF):
                return "timed out"
            return _REPLIES.get(reply)

    def start(self) -> subprocess.Popen[bytes]:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "llm_eval.grading.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(str(path) for path in sys.path if path)},
            bufsize=0,  # a buffer has a lock, which a forked child could inherit held
            start_new_session=True,
        )
        assert self.process.stdout
        if self.process.stdout.readline().strip() != b"ready":
            raise ImportError(
                f"Math-Verify did not start. To see why, run: {sys.executable} -m llm_eval.grading.worker"
            )
        return self.process

    def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


_WORKER = _Worker()
atexit.register(_WORKER.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_WORKER.forget)


@lru_cache(maxsize=1 << 14)
def verify(pairs: tuple[tuple[str, str], ...]) -> Comparison:
    """Whether the two expressions of each pair are equal."""
    question = json.dumps(pairs)
    # A process that was killed from outside says nothing about the question, so a new one is asked.
    return _WORKER.ask(question) or _WORKER.ask(question) or "failed"
