"""What a run folder says about how it was sampled, and the command that samples more of the same."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import llm_eval
from llm_eval.paths import expanded

_OPTIONS = ("model", "problems", "limit", "mode", "temperature", "seed", "template", "run", "server", "engine")


def read_settings(path: str | Path) -> dict[str, Any]:
    """What a run folder says was last sampled into it; nothing for a table file.

    How the server was reached is left out, since an address or an argument may hold a key.
    """
    if not llm_eval.is_run(path):
        return {}
    settings = llm_eval.read_settings(path)
    private = {"server", "server_args", "api", "engine", "concurrency", "timeout", "retries", "run"}
    return settings.model_dump(exclude=private) | {"template": settings.template_source}


def sampling_command(source: str | Path | None, mode: str | None, budgets: Sequence[int], n: int) -> str:
    """A shell line that takes `n` samples at these budgets.

    For a run folder it tops that folder up. Otherwise what a table cannot tell is left in capitals, to fill in.
    """
    amounts = [*(["--budgets", ",".join(map(str, budgets))] if budgets else []), "--n", str(n)]
    if mode == "steps":
        return shlex.join(["ttc", "simulate", "binary", "SETTINGS", *amounts, "--out", "FILE"])
    if source is None or not llm_eval.is_run(folder := expanded(source)):
        stored, out = {"model": "MODEL", "problems": "PROBLEMS", "mode": mode}, "DIR"
    else:
        stored = llm_eval.read_settings(folder).model_dump(exclude_defaults=True, exclude={"budgets", "n"})
        out = str(folder)
    words = [word for name, value in stored.items() if value is not None for word in _option(name, value)]
    return shlex.join(["ttc", "sample", *words, *amounts, "--out", out])


def _option(name: str, value: object) -> tuple[str, str]:
    if name in _OPTIONS:
        return f"--{name}", str(value)
    return "--set", f"{name}={json.dumps(value) if isinstance(value, tuple) else value}"
