"""A study's settings: a preset or a TOML file, with overrides on top."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from bridge.errors import InputError
from bridge.loading import expanded
from llm_eval import Sampling
from synthetic import Binary

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}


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
    return Study.model_validate(given)


def _as_tables(settings: Study) -> dict[str, Any]:
    """Unlike a dump, this keeps a password in the server's address."""
    return {name: dict(value) if isinstance(value, BaseModel) else value for name, value in settings}


def _read(config: str | Path) -> dict[str, Any]:
    path = PRESETS.get(str(config), expanded(config))
    if not path.is_file():
        raise InputError(f"{str(config)!r} is neither a file nor one of the presets: {', '.join(PRESETS)}")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
