"""One HTTP exchange with a server: the key that goes with it, and what each way of failing means."""

import os
import time
from base64 import b64encode
from email.utils import parsedate_to_datetime
from typing import Literal
from urllib.request import getproxies, proxy_bypass

import aiohttp
from msgspec.json import encode
from yarl import URL

from llm_eval.engines import RefusedError
from llm_eval.errors import SamplingError, printable
from llm_eval.settings import without_credentials

LONGEST_WAIT = 600  # A server that asks for more seconds than this has shut us out for the day, not for the moment.
MAX_REPLY_BYTES = 2**28

# "reply": this one went wrong. "busy": the server has no room. "away": it is not there. "silent": it did not answer.
Trouble = Literal["reply", "busy", "away", "silent"]


class PassingError(SamplingError):
    """The same request may succeed later."""

    def __init__(self, message: str, trouble: Trouble = "reply", wait: float = 0) -> None:
        super().__init__(message)
        self.trouble, self.wait = trouble, wait


class ShutOutError(SamplingError):
    """No request will succeed until the user has done something."""


class Connection:
    """Sends requests to one host. It follows no redirect, so a key goes nowhere else."""

    def __init__(self, address: str) -> None:
        url = URL(address)
        self.address = without_credentials(address)
        self.name = f"The server at {self.address}"
        key, self._key_variable = key_for(url), _key_variables(url)[0]
        self._secrets = [secret for secret in (key, url.password) if secret]
        self._headers = {"Content-Type": "application/json"}
        if url.user or url.password:
            self._headers["Authorization"] = (
                "Basic " + b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
            )
        elif key:
            self._headers["Authorization"] = f"Bearer {key}"
        direct = url.host in ("127.0.0.1", "::1", "localhost") or proxy_bypass(url.host or "")
        # Looked up once: with trust_env, aiohttp does it for every request, in a thread.
        proxy = None if direct else getproxies().get(url.scheme) or getproxies().get("all")
        self._proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        self._session: aiohttp.ClientSession | None = None

    async def exchange(self, url: str, body: object = None) -> bytes:
        """Post `body` as JSON, or get the URL if there is none, and return the reply's content."""
        if self._session is None:
            # Servers drop idle connections after 5 s, and one that is dropped as we reuse it loses the request.
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
            timeout = aiohttp.ClientTimeout(sock_connect=10)  # How long a reply may take is for the caller to judge.
            self._session = aiohttp.ClientSession(connector=connector, headers=self._headers, timeout=timeout)
        method, data = ("GET", None) if body is None else ("POST", encode(body))
        sent = time.monotonic()
        try:
            async with self._session.request(method, url, data=data, proxy=self._proxy, allow_redirects=False) as reply:
                content = bytearray()
                while chunk := await reply.content.readany():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise PassingError(f"{self.name} sent a reply of over {MAX_REPLY_BYTES:,} bytes.")
        except aiohttp.ConnectionTimeoutError:
            raise PassingError(f"{self.name} cannot be reached: it accepts no connection.", "away") from None
        except aiohttp.ClientError as error:
            # A response error's own text quotes the request, and with it a proxy's password.
            reason = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
            raise PassingError(f"{self.name} cannot be reached: {self.quote(reason)}", _lost(sent)) from None
        if reply.status >= 300:
            retry_after = reply.headers.get("Retry-After", "")
            raise self._failure(reply.status, content.decode(errors="replace"), retry_after, sent)
        return bytes(content)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    def quote(self, text: str) -> str:
        """Make what the server said fit to show."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return printable(text)

    def _failure(self, status: int, body: str, retry_after: str, sent: float) -> SamplingError:
        message, wait = f"{self.name} answered HTTP {status}: {self.quote(body)}", _seconds(retry_after)
        if status in (401, 403):
            # Its own words are left out, since they can quote a part of the key.
            return ShutOutError(f"{self.name} denied access (HTTP {status}). Put its key in {self._key_variable}.")
        if status == 402 or "insufficient_quota" in body:
            return ShutOutError(f"The account's quota or credit is used up. {message}")
        if status < 400:
            return ShutOutError(f"{self.name} redirects (HTTP {status}). Give the address that it redirects to.")
        if status == 501 or (status < 500 and status not in (408, 409, 429)):
            return RefusedError(message, status, body)
        if wait > LONGEST_WAIT:
            return ShutOutError(f"{message} It asks for a wait of {wait / 60:,.0f} minutes.")
        trouble: Trouble = "busy" if status in (429, 503, 529) else _lost(sent) if status == 502 else "reply"
        return PassingError(message, trouble, wait)


def _lost(sent: float) -> Trouble:
    """A request that is lost late may have cost tokens, so it counts against the retries."""
    return "away" if time.monotonic() - sent < 5 else "reply"


def _key_variables(url: URL) -> list[str]:
    """Many have OPENAI_API_KEY set at all times, so it goes to OpenAI alone."""
    is_openai = (url.scheme, url.host, url.port) == ("https", "api.openai.com", 443)
    return ["OPENAI_API_KEY", "TTC_API_KEY"] if is_openai else ["TTC_API_KEY"]


def key_for(url: URL) -> str:
    for name in _key_variables(url):
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise SamplingError(f"{name} holds characters that a key cannot have.")
            return key
    return ""


def _seconds(retry_after: str) -> float:
    """Read a Retry-After header, which is a number of seconds or a date."""
    try:
        if retry_after[:1].isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return 0
