"""A client of SGLang's native API."""

import os
import threading
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from queue import SimpleQueue
from typing import Any, Literal

import httpx
import tenacity
from pydantic import BaseModel, ValidationError

from llm_eval.engines import Completion, Job, Request, Workload, advance, started
from llm_eval.errors import IncompleteRunError, SamplingError, printable
from llm_eval.records import TokenId
from llm_eval.settings import Sampling, without_credentials

BACK_OFF = tenacity.wait_random_exponential(multiplier=1, max=60)
FAILURES_IN_A_ROW = 16  # After this many, the server is taken to be down, and no more chains are started.


class _RefusedError(SamplingError):
    """The server will never accept this request."""


class _PassingError(SamplingError):
    """The same request may succeed later."""

    def __init__(self, message: str, *, busy: bool = False, wait: float = 0) -> None:
        super().__init__(message)
        self.busy, self.wait = busy, wait


class _Finish(BaseModel):
    type: Literal["stop", "length", "abort"]
    matched: int | str | None = None
    message: str | None = None


class _Meta(BaseModel):
    finish_reason: _Finish
    completion_tokens: int = 0


class _Reply(BaseModel):
    output_ids: list[TokenId] = []
    meta_info: _Meta


class SGLangEngine:
    """Sends one request for each sample, so that each has its own seed and can fail alone.

    The server's prefix cache makes that as cheap as asking for n at once.
    """

    def __init__(self, settings: Sampling, address: str, *, check_alive: Callable[[], None] = lambda: None) -> None:
        self._settings, self._check_alive = settings, check_alive
        self._url, self._name = httpx.URL(address), f"The server at {without_credentials(address)}"
        self._key = os.environ.get("TTC_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise SamplingError("TTC_API_KEY holds characters that a key cannot have.")
        self._in_flight: set[int] = set()
        self._closed = threading.Event()
        self._client = httpx.Client(
            base_url=without_credentials(address),
            auth=(self._url.username, self._url.password) if self._url.userinfo else None,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
            timeout=httpx.Timeout(settings.timeout, connect=min(10, settings.timeout)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=2),
            trust_env=self._url.host not in ("127.0.0.1", "::1", "localhost"),  # A proxy cannot reach our loopback.
        )

    def run(self, work: Workload) -> None:
        with closing(self._client):
            try:
                self._check_model()
                self._drive(work)
            finally:
                self._closed.set()

    def _drive(self, work: Workload) -> None:
        outcomes: SimpleQueue[tuple[Job, Completion | Exception]] = SimpleQueue()

        def fetch(job: Job, request: Request) -> None:
            try:
                outcomes.put((job, self._retrying()(self._generate, request)))
            except Exception as error:
                outcomes.put((job, error))

        def submit(job: Job, request: Request) -> None:
            # Unlike a pool's threads, daemons don't hold up Ctrl-C until their replies come.
            threading.Thread(target=fetch, args=(job, request), daemon=True).start()

        jobs, active, in_a_row, failure = started(work.jobs), 0, 0, None
        while True:
            if in_a_row < FAILURES_IN_A_ROW:
                for job, first in islice(jobs, self._settings.concurrency - active):
                    submit(job, first)
                    active += 1
            if not active:
                break
            job, outcome = outcomes.get()
            if isinstance(outcome, Completion):
                in_a_row = 0
                if request := advance(job, outcome):
                    submit(job, request)
                    continue
            elif isinstance(outcome, SamplingError):
                # A refusal is about one prompt, and must not keep the problems after it from being sampled.
                in_a_row += not isinstance(outcome, _RefusedError)
                failure = outcome
            else:
                raise outcome
            active -= 1
        if failure:
            raise IncompleteRunError(str(failure)) from failure

    def _check_model(self) -> None:
        """SGLang answers to any model name, so ask which one it serves."""
        briefly = self._retrying().copy(stop=tenacity.stop_after_attempt(3))  # A mistyped address should fail soon.
        try:
            response = briefly(self._send, "GET", "/get_model_info")  # The only name that the router knows.
        except _RefusedError:
            response = briefly(self._send, "GET", "/model_info")
        try:
            info = response.json()
            names = [str(info["model_path"]), str(info.get("served_model_name"))]
        except (ValueError, KeyError, TypeError):
            raise SamplingError(f"{self._name} does not answer as SGLang does.") from None
        if _short_name(self._settings.model) not in map(_short_name, names):
            raise SamplingError(f"{self._name} serves {self._quote(names[0])}, not {self._settings.model}.")

    def _generate(self, request: Request) -> Completion:
        response = self._send("POST", "/generate", {"input_ids": request.tokens, "sampling_params": self._how(request)})
        try:
            reply = _Reply.model_validate_json(response.content)
        except ValidationError:
            raise _PassingError(f"{self._name} sent a reply unlike SGLang's: {self._quote(response.text)}") from None
        finish, count = reply.meta_info.finish_reason, reply.meta_info.completion_tokens
        if finish.type == "abort":
            raise _PassingError(f"{self._name} aborted a request: {self._quote(finish.message or 'no reason given')}")
        if finish.matched == "NaN happened":
            raise _PassingError(f"{self._name} computed NaN for a token.")
        if not 0 < count <= len(reply.output_ids):
            raise _PassingError(f"{self._name} sent a reply without its tokens.")
        tokens = reply.output_ids[-count:]
        if finish.type == "length" or count > request.limit:  # Speculative decoding can overshoot.
            return Completion(tokens[: request.limit], "length")
        return Completion(tokens, "stop" if isinstance(finish.matched, str) else "eos")

    def _how(self, request: Request) -> dict[str, Any]:
        """Spell out every field, since the server fills a gap with defaults of its own."""
        return {
            "max_new_tokens": request.limit,
            "min_new_tokens": 0,
            "n": 1,
            "temperature": self._settings.temperature,
            "top_p": self._settings.top_p,
            "top_k": self._settings.top_k or -1,
            "min_p": 0.0,
            "frequency_penalty": 0.0,
            "presence_penalty": 0.0,
            "repetition_penalty": 1.0,
            "sampling_seed": request.seed,
            "stop": list(request.stop),
            "ignore_eos": False,
            "no_stop_trim": True,
            "skip_special_tokens": False,
        }

    def _send(self, method: str, path: str, body: object = None) -> httpx.Response:
        self._check_alive()
        self._in_flight.add(threading.get_ident())
        try:
            response = self._client.request(method, path, json=body)
        except httpx.TimeoutException:
            raise _PassingError(f"{self._name} did not answer in time.") from None
        except httpx.RequestError as error:
            raise _PassingError(f"{self._name} cannot be reached: {self._quote(str(error))}") from None
        finally:
            self._in_flight.discard(threading.get_ident())
        if response.is_success:
            return response
        status = response.status_code
        if status in (401, 403):
            raise SamplingError(f"{self._name} denied access (HTTP {status}). Put its key in TTC_API_KEY.")
        message = f"{self._name} answered HTTP {status}: {self._quote(response.text)}"
        if status < 500 and status not in (408, 429):
            raise _RefusedError(message)
        wait = response.headers.get("Retry-After", "")
        raise _PassingError(message, busy=status in (429, 503), wait=min(float(wait), 600) if wait.isdecimal() else 0)

    def _retrying(self) -> tenacity.Retrying:
        def error(state: tenacity.RetryCallState) -> Any:
            return state.outcome and state.outcome.exception()

        def give_up(state: tenacity.RetryCallState) -> bool:
            # A server that is busy with our other requests will have room once they end.
            queued = error(state).busy and self._in_flight
            return self._closed.is_set() or (state.attempt_number > self._settings.retries and not queued)

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PassingError),
            wait=lambda state: max(BACK_OFF(state), error(state).wait),
            stop=give_up,
            reraise=True,
        )

    def _quote(self, text: str) -> str:
        for secret in filter(None, (self._key, self._url.password)):
            text = text.replace(secret, "***")
        return printable(text)


def _short_name(model: str) -> str:
    """The part of a model's name that a Hub id, a downloaded folder and the Hub's cache have in common."""
    return model.rstrip("/").split("/snapshots/")[0].replace("--", "/").rpartition("/")[2].casefold()
