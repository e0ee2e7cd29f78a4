"""What a server says that it serves."""

import re
from typing import Any

from msgspec import Struct

from llm_eval.engines.servers.client import Server
from llm_eval.engines.servers.connection import ShutOutError

# How a GGUF file's name, or llama.cpp's name for a download, goes on after the model's own.
_GGUF = re.compile(r"([-.]gguf)?([-.:](ud-)?(i?q\d\w*|b?f(p?16|p?32)))?(-\d+-of-\d+)?(\.gguf)?$")


class Served(Struct):
    """An entry of ``/v1/models``."""

    id: str
    root: str | None = None  # The weights behind an alias.
    owned_by: str | None = None
    max_model_len: int | None = None
    context_length: int | None = None
    context_window: int | None = None
    meta: Any = None  # llama.cpp's has the context. Other hosts put anything there.

    @property
    def context(self) -> int | None:
        llama = self.meta.get("n_ctx") if isinstance(self.meta, dict) else None
        stated = self.max_model_len, self.context_length, self.context_window, llama
        return next((length for length in stated if isinstance(length, int)), None)


class _Page(Struct):
    data: list[Served]


async def list_models(server: Server, base: str) -> list[Served]:
    shape: Any = _Page | list[Served]  # Some hosts leave out the object around the list.
    listing: _Page | list[Served] = await server.ask(f"{base}/models", shape)
    return listing.data if isinstance(listing, _Page) else listing


def find_model(server: Server, models: list[Served], name: str) -> Served:
    """Pick the named model. SGLang and llama.cpp answer to any name, so a wrong one has to be caught here."""
    exact = [model for model in models if model.id == name]
    alike = [model for model in models if _short(name) in (_short(model.id), _short(model.root or ""))]
    if len(found := exact[:1] or alike) == 1:
        return found[0]
    shown = ", ".join(server.quote(model.id) for model in (found or models)[:5])
    more = " and others" if len(found or models) > 5 else ""
    raise ShutOutError(f"{server.name} serves {shown}{more}, not {name}.")


def _short(model: str) -> str:
    """The part of a model's name that a Hub id, a downloaded folder, the Hub's cache and a GGUF file have in common."""
    last = model.rstrip("/").split("/snapshots/")[0].replace("--", "/").rpartition("/")[2]
    return _GGUF.sub("", last.casefold(), count=1)
