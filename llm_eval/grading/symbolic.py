"""Ask Math-Verify, in a process of its own.

Its own time-outs are signals, which work only in the main thread and cannot stop a long multiplication. The process is
started as a program, not by multiprocessing, which would import the user's script a second time.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache


class _Worker:
    """One process, started at the first question and again after each that ends it. Threads take turns."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, question: str) -> bytes:
        """The reply, or nothing if the process reached a limit."""
        with self.lock:
            reply = b""
            try:
                process = self.process if self.process and self.process.poll() is None else self.start()
                assert process.stdin and process.stdout
                process.stdin.write(f"{question}\n".encode())
                reply = process.stdout.readline()
            finally:
                if not reply:  # also after Ctrl-C, or the next question would get this one's reply
                    self.stop()
            return reply

    def start(self) -> subprocess.Popen[bytes]:
        self.stop()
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
def verify(pairs: tuple[tuple[str, str], ...]) -> bool | None:
    """Whether the two expressions of each pair are equal, or None if time or memory ran out."""
    reply = _WORKER.ask(json.dumps(pairs))
    return json.loads(reply) if reply else None
