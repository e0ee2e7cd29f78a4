"""Pick the engine for a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from llm_eval.engines import Decode, Engine, launcher
from llm_eval.errors import SamplingError
from llm_eval.settings import Sampling


def choose(settings: Sampling) -> str:
    """Name the engine to use, or say what has to be installed for it."""
    if settings.server is not None:
        if settings.engine == "transformers":
            raise SamplingError("The transformers engine runs in this process, so it cannot be given a server.")
        return "sglang"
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
    """Make the run's engine, with a server of its own where it needs one."""
    from llm_eval.engines.sglang import SGLangEngine

    if choose(settings) == "transformers":
        from llm_eval.engines.local import LocalEngine

        yield LocalEngine.load(settings, decode, eos)
    elif settings.server is not None:
        yield SGLangEngine(settings, settings.server)
    else:
        with launcher.serve(settings, folder / "server.log") as server:
            yield SGLangEngine(settings, server.address, check_alive=server.check_alive)


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
