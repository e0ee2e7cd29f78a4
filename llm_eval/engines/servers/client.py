"""Keep a server supplied with requests, through its failures. Every API goes through here."""

import asyncio
import json
import logging
import random
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic, sleep
from typing import Any, TypeVar

import msgspec

from llm_eval.engines import Asked, RefusedError, Result, advance
from llm_eval.engines.servers.connection import Connection, PassingError, ShutOutError, Trouble
from llm_eval.errors import IncompleteRunError, SamplingError
from llm_eval.settings import Sampling

FIRST_BACK_OFF, LAST_BACK_OFF = 1.0, 30.0  # A pause is random, up to a number of seconds that doubles between these.
FAILURES_IN_A_ROW = 16  # After so many chains have run out of retries, no more are started.
# The seconds for which an interrupted run awaits replies: in all, and without one. SLURM kills 30 s after SIGTERM.
GRACE, LULL = 20, 3

Shape = TypeVar("Shape")


class Server:
    """A server as its client sees it. Call `close` when done.

    The event loop has a thread of its own. So it works under a notebook's loop, and Ctrl-C, which reaches the main
    thread, never lands in the middle of saving a sample.
    """

    def __init__(self, settings: Sampling, address: str, *, check_alive: Callable[[], None] = lambda: None) -> None:
        self._connection = Connection(address)
        self.address, self.name, self.quote = self._connection.address, self._connection.name, self._connection.quote
        # Awaited when the server is back after an absence, since it may have come back with another model.
        self.on_return: Callable[[], Awaitable[object]] | None = None
        self._settings, self._check_alive = settings, check_alive
        self._thread = ThreadPoolExecutor(1, "ttc-server")
        # With a factory, it leaves this thread alone.
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        # When each request was sent, and how many others had been answered by then. The oldest is first.
        self._in_flight: dict[asyncio.Timeout, tuple[float, int]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._answers = self._in_a_row = 0
        self._answered_at = self._paused_until = 0.0
        self._failing_since: float | None = None
        self._reached = self._was_away = False
        self._failure: SamplingError | None = None  # Why a job was last dropped.
        self._verdict: SamplingError | None = None  # Why nothing more is sent.
        self._stopped = asyncio.Event()

    def wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        loop = self._runner.get_loop()
        task = loop.create_task(work)
        try:
            return self._thread.submit(loop.run_until_complete, task).result()
        except (KeyboardInterrupt, SystemExit):
            self._let_replies_arrive(task)
            raise
        finally:
            loop.call_soon_threadsafe(task.cancel)
            self._thread.submit(loop.run_until_complete, asyncio.wait([task])).result()

    def close(self) -> None:
        with self._thread:
            self.wait_for(self._connection.close())
            self._thread.submit(self._runner.close).result()

    def drive(
        self, jobs: Iterable[Generator[Asked, Result, None]], answer: Callable[[Asked], Awaitable[Result]]
    ) -> None:
        """Run the jobs, `concurrency` at a time. A failure that may be a job's own is thrown into it."""
        waiting = iter(jobs)
        self._failure = None

        async def work() -> None:
            while not self._verdict and (job := next(waiting, None)):
                if (first := next(job, None)) is None:
                    await asyncio.sleep(0)  # Stored tokens served it. Many such must not hold up replies or Ctrl-C.
                await self._finish(job, first, answer)

        self.wait_for(_together(work, self._settings.concurrency))
        if failure := self._verdict or self._failure:
            raise IncompleteRunError(str(failure))

    async def ask(self, url: str, shape: type[Shape], body: object = None) -> Shape:
        """Make one attempt at a request, and read the reply as `shape`."""
        try:
            async with asyncio.timeout(None) as deadline:
                self._in_flight[deadline] = monotonic(), self._answers
                if self._timer is None:
                    self._time_out_overdue()
                content = await self._connection.exchange(url, body)
        except TimeoutError:
            raise PassingError(f"{self.name} did not answer in time.", "silent") from None
        finally:
            del self._in_flight[deadline]
        if body is not None:  # A server that hangs still answers questions about itself.
            self._answers += 1
            self._answered_at, self._failing_since = monotonic(), None
        try:
            return _decoded(content, shape)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            fault, text = self.quote(str(error)), self.quote(content.decode(errors="replace"))
            raise PassingError(f"{self.name} sent a malformed reply ({fault}): {text}") from None

    async def retrying(self, attempt: Callable[[Asked], Awaitable[Result]], request: Asked) -> Result:
        """Repeat an attempt, with back-off, until it succeeds or there is no more hope."""
        begun = monotonic()
        failures: list[Trouble] = []
        while True:
            while not self._verdict and (pause := self._paused_until - monotonic()) > 0:
                await self._sleep(pause)
            if self._verdict:
                raise self._verdict.with_traceback(None)
            try:
                if self._was_away:
                    await self._check_return()
                result = await attempt(request)
            except ShutOutError as error:
                self._stop(error)
                raise
            except PassingError as error:
                failures.append(error.trouble)
                self._weigh(error, failures.count(error.trouble), begun)
                longest = min(FIRST_BACK_OFF * 2 ** min(len(failures) - 1, 20), LAST_BACK_OFF)
                await self._sleep(random.uniform(0, longest))
            else:
                self._reached = True
                return result

    def _let_replies_arrive(self, task: asyncio.Task[Any]) -> None:
        """They are paid for. They are also the long ones, which a server that ignores seeds would not draw again."""
        task.get_loop().call_soon_threadsafe(self._stop, SamplingError("The run was interrupted."))
        if self._in_flight:
            logging.getLogger(__name__).warning(
                f"Waiting up to {GRACE} s for the replies that are on their way. Press Ctrl-C to drop them."
            )
        begun = monotonic()
        while not task.done() and monotonic() < min(begun + GRACE, max(begun, self._answered_at) + LULL):
            sleep(0.01)

    async def _finish(
        self, job: Generator[Asked, Result, None], request: Asked | None, answer: Callable[[Asked], Awaitable[Result]]
    ) -> None:
        while request is not None:
            try:
                result = await self.retrying(answer, request)
            except SamplingError as error:
                self._failure = error
                # A refusal is about one prompt, and must not keep the problems after it from being sampled.
                self._in_a_row += not isinstance(error, RefusedError)
                if self._in_a_row >= FAILURES_IN_A_ROW:
                    self._stop(error)
                if isinstance(error, RefusedError) or (
                    isinstance(error, PassingError) and error.trouble in ("reply", "silent")
                ):
                    with suppress(SamplingError):
                        job.throw(error)
                return
            self._in_a_row = 0
            request = advance(job, result)

    def _time_out_overdue(self) -> None:
        """The wait in a server's queue, while that moves, is free. The oldest is due first, so one timer serves all."""
        self._timer = None
        for deadline, (sent, answers) in self._in_flight.items():
            overtaken = self._answers - answers >= 2 * self._settings.concurrency
            since = sent if overtaken else max(sent, self._answered_at)
            if (left := since + self._settings.timeout - monotonic()) > 0:
                self._timer = asyncio.get_running_loop().call_later(left, self._time_out_overdue)
                return
            if not deadline.expired():
                deadline.reschedule(0)

    def _weigh(self, error: PassingError, tries: int, begun: float) -> None:
        """Raise if the request should be given up, and stop all others if the server should."""
        now, retries = monotonic(), self._settings.retries
        try:
            self._check_alive()
        except SamplingError as exited:
            self._stop(exited)
            raise
        self._paused_until = max(self._paused_until, now + error.wait)  # A rate limit is on all requests together.
        self._was_away |= error.trouble == "away"
        if error.trouble == "silent" and self._answered_at < begun:
            # Each time-out is long, so a server that has answered nothing through two of them is dead.
            hopeless = tries > min(retries, 1) and now - begun >= self._settings.patience
        elif error.trouble == "away" and not self._reached:
            hopeless = tries > min(retries, 2)  # A mistyped address should fail soon.
        elif error.trouble in ("away", "busy") and retries:
            self._failing_since = self._failing_since or now + error.wait
            # A server that is busy with our other requests will have room once they end.
            queued = error.trouble == "busy" and bool(self._in_flight)
            hopeless = tries > retries and not queued and now - self._failing_since >= self._settings.patience
            if not hopeless:
                return
        else:
            hopeless = False
        if hopeless:
            self._stop(error)
        if hopeless or tries > retries:
            raise error

    async def _check_return(self) -> None:
        try:
            if self.on_return:
                await self.on_return()
        except RefusedError as error:  # Such as a proxy's 404, which says nothing of the request that is waiting.
            raise PassingError(str(error), "away") from None
        self._was_away = False

    def _stop(self, verdict: SamplingError) -> None:
        """Send no more. Replies that are on their way are paid for, and are still awaited."""
        self._verdict = self._verdict or verdict
        self._stopped.set()

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)


def _decoded(content: bytes, shape: type[Shape]) -> Shape:
    """Python's servers write NaN, Infinity and half characters, which JSON lacks. They become null and U+FFFD."""
    try:
        return msgspec.json.decode(content, type=shape, strict=False)
    except msgspec.DecodeError:
        text = json.dumps(json.loads(content.decode(), parse_constant=lambda _: None), ensure_ascii=False)
        whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return msgspec.json.decode(whole, type=shape, strict=False)


async def _together(work: Callable[[], Coroutine[Any, Any, None]], copies: int) -> None:
    """Run copies of `work`. The first error, such as a full disk, ends them all and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(copies):
                group.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
