"""A study's settings: a preset or a TOML file, with overrides on top."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from bridge.errors import InputError
from bridge.loading import expanded
from bridge.loading.notices import notify
from llm_eval import Sampling
from synthetic import Binary
from synthetic.binary.settings import SMALLEST_STEP

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
MAX_BYTES = 2**26

# In much of the world this is a whole number of thousands.
_THOUSANDS = re.compile(r"\+?[1-9][0-9]{0,2}\.000")
_PATHS = ("model", "problems", "template", "tokenizer")
_BACKSLASHES = "In double quotes a backslash starts an escape, so write a Windows path in single quotes."
_HINTS = {
    r"\\": _BACKSLASHES,
    "^```": "Remove the code fence around the settings.",
    "[\u00a0\u2018\u2019\u201c\u201d]": "That line has a no-break space or a curly quote; type it again.",
    r"=.*\d,\d": "Numbers take a decimal point and no commas, and lists take square brackets.",
}


class _Spelled(float):
    """A number that shows as it was written."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


class Study(BaseModel):
    """The settings of one study.

    Attributes
    ----------
    sampling : llm_eval.Sampling
        What to draw from the model.
    greedy : bool
        Whether to draw the model's greedy baseline too. The simulation always has one.
    simulation : synthetic.Binary
        What to simulate. Settings left out are those of the paper's Figure 1.
    title : str, optional
        The report's heading.
    level : float
        The intervals' coverage.
    version : int
        The version of this format.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    sampling: Sampling
    greedy: bool = True
    simulation: Binary = Binary()
    title: str | None = None
    level: float = Field(default=0.9, gt=0, lt=1)
    version: Literal[1] = 1


def load_study(config: str | Path | Study = "demo", overrides: Mapping[str, Any] | None = None) -> Study:
    """Read and check a study's settings.

    Parameters
    ----------
    config
        A preset's name, a TOML file, or settings to start from.
    overrides
        Values that replace the file's, by keys such as "simulation.tasks" or "greedy". "n" means "sampling.n".

    Raises
    ------
    InputError, pydantic.ValidationError
        If the file cannot be read, or a setting cannot be used.

    Warns
    -----
    InputWarning
        If a setting may not mean what its writer thought, as with ``limit = 1.000``.
    """
    given = _as_tables(config) if isinstance(config, Study) else _read(config)
    for key, value in (overrides or {}).items():
        section, _, name = key.rpartition(".")
        if not section and name not in Study.model_fields:
            section = "sampling"
        table = given.setdefault(section, {}) if section else given
        if not isinstance(table, dict):
            raise InputError(f"cannot set {key}: {section} is not a table of settings")
        table[name] = value
    if type(version := given.get("version")) is int and version > 1:
        raise InputError(
            f"this study is in format {version}, and this release of ttc-bridge reads format 1; upgrade it"
        )
    settings = Study.model_validate(given)
    for doubt in _doubts(given, settings):  # Format 1 allows each of these, so none can be an error.
        notify(doubt)
    return settings


def _doubts(given: object, read: object, key: str = "") -> Iterator[str]:
    """Settings may be given as text, so pydantic converts freely. Say where that could have changed their meaning."""
    if isinstance(given, Mapping) and isinstance(read, BaseModel):
        for name, value in given.items():
            yield from _doubts(value, getattr(read, name), f"{key}.{name}".lstrip("."))
    elif isinstance(given, list | tuple) and isinstance(read, tuple):
        for value in given:
            yield from _doubts(value, read[0], key)
    elif isinstance(given, bool) and not isinstance(read, bool):
        yield f"{key} takes a number, so {str(given).lower()} is read as {given:d}."
    elif type(read) is int and _THOUSANDS.fullmatch(text := str(given).strip()):
        yield f"{key} = {text} is read as {text[:-4]}. For thousands, write {text.replace('.', '')}."
    elif isinstance(given, str) and key.removeprefix("sampling.") in _PATHS and re.search(r"[\b\t\n\f\r]", given):
        yield f"{key} holds a control character: {given!r}. {_BACKSLASHES}"


def _as_tables(settings: Study) -> dict[str, Any]:
    """Unlike a dump, this keeps a password in the server's address."""
    return {name: dict(value) if isinstance(value, BaseModel) else value for name, value in settings}


def _read(config: str | Path) -> dict[str, Any]:
    path = PRESETS.get(str(config), expanded(config))
    if not path.is_file():
        raise InputError(f"{str(config)!r} is neither a file nor one of the presets: {', '.join(PRESETS)}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is too large for a study's settings: the limit is {MAX_BYTES:,} bytes")
    try:
        text = path.read_text(encoding="utf-8-sig")
        given = tomllib.loads(text, parse_float=_Spelled)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        hint = _hint(text.split("\n")[int(line[1]) - 1]) if line else ""
        raise InputError(f"{path} is not TOML in UTF-8: {error}. {hint}".strip()) from error
    if isinstance(simulation := given.get("simulation"), dict):
        if "greedy" not in given and simulation.get("greedy") is False:
            notify(
                f"{path}: `greedy = false` stands under [simulation], so the model's greedy baseline is still drawn. "
                "To skip it, move that line above the first table."
            )
        _raise_tiny_step(simulation)
    if isinstance(sampling := given.get("sampling"), dict):
        _keep_own_template(sampling)
    return given


def _raise_tiny_step(simulation: dict[str, Any]) -> None:
    """Format 1 takes any positive step. The simulator's smallest gives the same accuracies as those below it."""
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        if 0 < float(simulation["step_size"]) < SMALLEST_STEP:
            simulation["step_size"] = SMALLEST_STEP


def _keep_own_template(sampling: dict[str, Any]) -> None:
    """Format 1 is older than the built-in template of this name."""
    if sampling.get("template") == "regression" and Path("regression").is_file():
        sampling["template"] = "./regression"


def _hint(line: str) -> str:
    """The likely cause, without quoting the line, which may hold a password."""
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, line)), "")
