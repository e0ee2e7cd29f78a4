"""What a run folder says about how it was sampled, and the command that samples more of the same."""

import json
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

import llm_eval
from llm_eval.paths import expanded

_OPTIONS = ("model", "problems", "limit", "mode", "temperature", "seed", "template", "run", "server", "engine", "api")
_ACCESS = {"server", "server_args", "api", "endpoint", "engine", "concurrency", "timeout", "retries", "patience"}


def read_settings(path: str | Path) -> dict[str, Any]:
    """What a run folder says was last sampled into it; nothing for a table file.

    How the server was reached is left out, since an address or an argument may hold a key.
    """
    if not llm_eval.is_run(path):
        return {}
    settings = llm_eval.read_settings(path)
    return settings.model_dump(exclude={*_ACCESS, "run"}) | {"template": settings.template_source}


def sampling_command(source: str | Path | None, mode: str | None, budgets: Sequence[int], n: int) -> str:
    """A shell line that takes `n` samples at these budgets.

    For a run folder it tops that folder up. Otherwise what a table cannot tell is left in capitals, to fill in.
    """
    if mode == "steps":
        return shlex.join(["ttc", "simulate", "binary", "SETTINGS", *_amounts(budgets, n), "--out", "FILE"])
    if source is None or not llm_eval.is_run(folder := expanded(source)):
        stored, out = {"model": "MODEL", "problems": "PROBLEMS", "mode": mode}, "DIR"
    else:
        stored = llm_eval.read_settings(folder).model_dump(exclude_defaults=True, exclude={"budgets", "n"})
        out = str(folder)
    return _command(stored, budgets, n, out)


def reproducing_command(folder: str | Path) -> str:
    """The shell line that makes a run again. It is fit to pass on: it names no server, and files by name alone."""
    settings = llm_eval.read_settings(folder)
    stored = settings.model_dump(exclude_defaults=True, exclude={*_ACCESS, "budgets", "n"})
    for name in stored.keys() & {"model", "tokenizer", "problems", "template"}:
        is_hub_id = name in ("model", "tokenizer") and re.fullmatch(r"\w[\w.-]*/[\w.-]+", stored[name])
        stored[name] = stored[name] if is_hub_id else PurePath(stored[name]).name
    return _command(stored, settings.budgets, settings.n, "DIR")


def health(source: str | Path | pd.DataFrame) -> "llm_eval.Health":
    """See `llm_eval.health`."""
    return llm_eval.health(source)


def read_replies(folder: str | Path, problems: Collection[str]) -> pd.DataFrame:
    """The problem, budget, sample, text and question of some problems' samples."""
    from llm_eval import table

    return table.read_replies(folder, problems)


def _command(settings: dict[str, Any], budgets: Sequence[int], n: int, out: str) -> str:
    words = [word for name, value in settings.items() if value is not None for word in _option(name, value)]
    return shlex.join(["ttc", "sample", *words, *_amounts(budgets, n), "--out", out])


def _amounts(budgets: Sequence[int], n: int) -> list[str]:
    return [*(["--budgets", ",".join(map(str, budgets))] if budgets else []), "--n", str(n)]


def _option(name: str, value: object) -> tuple[str, str]:
    if name in _OPTIONS:
        return f"--{name}", str(value)
    return "--set", f"{name}={json.dumps(value) if isinstance(value, tuple) else value}"
