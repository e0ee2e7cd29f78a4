"""Pick the engine for a run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from llm_eval.engines import Decode, Engine, launcher
from llm_eval.errors import SamplingError
from llm_eval.settings import Sampling

if TYPE_CHECKING:
    from llm_eval.engines.servers.client import Server


def choose(settings: Sampling) -> str:
    """Name the engine to use, or say what has to be installed for it."""
    if settings.server is not None:
        if settings.engine == "transformers":
            raise SamplingError("The transformers engine runs in this process, so it cannot be given a server.")
        return settings.api
    if settings.api == "openai":
        raise SamplingError("The OpenAI API needs a server's address, such as https://api.openai.com/v1.")
    if settings.engine == "sglang":
        if launcher.command() is None:
            raise SamplingError('SGLang is not installed. In a clone of ttc-bridge, run: pip install ".[sglang]"')
        return "sglang"
    if find_spec("torch") is None:
        raise SamplingError(
            'Sampling without a server needs PyTorch. In a clone of ttc-bridge, run: pip install ".[local]"'
        )
    return "sglang" if settings.engine == "auto" and launcher.command() and _has_gpu() else "transformers"


@contextmanager
def open_engine(settings: Sampling, decode: Decode, eos: int | None, folder: Path) -> Iterator[Engine]:
    """Make the engine of a run that does not use the OpenAI API."""
    if choose(settings) == "transformers":
        from llm_eval.engines.local import LocalEngine

        yield LocalEngine.load(settings, decode, eos)
    else:
        from llm_eval.engines.servers.sglang import SGLangEngine

        with open_server(settings, folder) as server:
            yield SGLangEngine(settings, server)


@contextmanager
def open_server(settings: Sampling, folder: Path) -> Iterator["Server"]:
    """Connect to the run's server, which is started first if the settings name none."""
    from llm_eval.engines.servers.client import Server

    if settings.server is not None:
        with closing(Server(settings, settings.server)) as server:
            yield server
    else:
        with (
            launcher.serve(settings, folder / "server.log") as own,
            closing(Server(settings, own.address, check_alive=own.check_alive)) as server,
        ):
            yield server


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
