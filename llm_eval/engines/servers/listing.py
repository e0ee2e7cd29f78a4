"""What a server says that it serves."""

import re

from pydantic import AliasChoices, AliasPath, BaseModel, Field, RootModel

from llm_eval.engines.servers.client import Server
from llm_eval.engines.servers.connection import ShutOutError

# How a GGUF file's name, or llama.cpp's name for a download, goes on after the model's own.
_GGUF = re.compile(r"([-.]gguf)?([-.:](ud-)?(i?q\d\w*|b?f(p?16|p?32)))?(-\d+-of-\d+)?(\.gguf)?$")


class Served(BaseModel):
    """An entry of ``/v1/models``."""

    id: str
    root: str | None = None  # The weights behind an alias.
    owned_by: str | None = None
    context: int | None = Field(
        default=None,
        validation_alias=AliasChoices("max_model_len", "context_length", "context_window", AliasPath("meta", "n_ctx")),
    )


class _Page(BaseModel):
    data: list[Served]


class Listing(RootModel[_Page | list[Served]]):
    """The reply to ``/v1/models``. Some hosts leave out the object around the list."""

    @property
    def models(self) -> list[Served]:
        return self.root.data if isinstance(self.root, _Page) else self.root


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
