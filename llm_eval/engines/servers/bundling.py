"""Put several requests in one exchange, while a server answers so fast that HTTP itself is what holds the run up."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Generic

from llm_eval.engines import Asked, Result
from llm_eval.errors import SamplingError

BUNDLE = 32
WINDOW = 512  # The pace is judged after every so many requests.
FAST = 500  # Requests a second. A client that sends them one by one manages about four times that.
REST = 16  # Windows to wait after bundles turned out no faster.


class Bundler(Generic[Asked, Result]):
    """A bundle's reply waits for its longest member, so bundles are used only while they are seen to be faster."""

    def __init__(self, send: Callable[[list[Asked]], Awaitable[Sequence[Result]]]) -> None:
        self._send = send
        self._filling: list[tuple[Asked, asyncio.Future[Result | None]]] = []
        self._on, self._works = False, True
        self._count = self._rest = 0
        self._since, self._pace_alone = monotonic(), 0.0

    async def reply_to(self, request: Asked) -> Result | None:
        """Return the request's part of a bundle's reply, or None if it has to be sent alone."""
        self._count += 1
        if self._count % WINDOW == 0:
            self._judge_pace()
        if not (self._on and self._works):
            return None
        reply: asyncio.Future[Result | None] = asyncio.get_running_loop().create_future()
        if 0 < len(self._filling) < BUNDLE:
            self._filling.append((request, reply))
        else:
            bundle = self._filling = [(request, reply)]
            await asyncio.sleep(0)  # Lets in the requests that are ready now.
            if self._filling is bundle:
                self._filling = []
            await self._deliver(bundle)
        return await reply

    async def _deliver(self, bundle: list[tuple[Asked, asyncio.Future[Result | None]]]) -> None:
        results: Sequence[Result | None] = ()
        with suppress(SamplingError):  # One member can fail them all. Sent alone, each shows its own fault.
            results = await self._send([request for request, _ in bundle])
        if len(results) != len(bundle):
            self._works, results = False, [None] * len(bundle)
        for (_, reply), result in zip(bundle, results, strict=True):
            if not reply.cancelled():
                reply.set_result(result)

    def _judge_pace(self) -> None:
        now = monotonic()
        pace, self._since = WINDOW / max(now - self._since, 1e-9), now
        if not self._on:
            self._pace_alone, self._rest = pace, self._rest - 1
            self._on = pace >= FAST and self._rest < 0
        elif pace < self._pace_alone:
            self._on, self._rest = False, REST
