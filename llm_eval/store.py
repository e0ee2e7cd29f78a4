"""The run folder: run.json says what was asked, and samples.jsonl, which only grows, holds what came back."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from pydantic import BaseModel

from llm_eval.errors import SamplingError, printable
from llm_eval.paths import expanded
from llm_eval.problems import Problem
from llm_eval.records import Chain, ChainId, Cut, Piece, read_records
from llm_eval.settings import Sampling
from llm_eval.templates import Template

FORMAT = 1
MANIFEST, LOG, LOCK = "run.json", "samples.jsonl", ".lock"
# With the template and the problems, these decide what a sample is. The rest say how many, and how to get them.
_DEFINING = ("model", "tokenizer", "mode", "temperature", "top_p", "top_k", "seed", "answer_tokens", "max_tokens")


class Manifest(BaseModel):
    format: int = FORMAT
    settings: Sampling
    label: str
    template: Template
    problems: list[Problem]


@dataclass(frozen=True)
class Store:
    chains: defaultdict[ChainId, Chain]
    log: BinaryIO

    def add(self, record: Piece | Cut) -> None:
        self.log.write(record.model_dump_json().encode() + b"\n")
        self.log.flush()
        self.chains[record.chain].apply(record)


def is_run(path: str | Path) -> bool:
    """Tell whether a path is a folder that `sample` wrote."""
    return (expanded(path) / MANIFEST).is_file()


def read_settings(folder: str | Path) -> Sampling:
    """Return the settings of the latest call of `sample` on a run folder."""
    return read_manifest(expanded(folder)).settings


def read_manifest(folder: Path) -> Manifest:
    if not is_run(folder):
        raise SamplingError(f"{folder} is not a run folder: it has no {MANIFEST}.")
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if content["format"] > FORMAT:
            raise SamplingError(
                f"{folder} is in format {content['format']}, and this version reads up to {FORMAT}. Upgrade ttc-bridge."
            )
        return Manifest.model_validate(content)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SamplingError(f"{folder / MANIFEST} does not describe a run: {printable(str(error))}") from error


@contextmanager
def open_store(folder: Path, settings: Sampling, template: Template, problems: Sequence[Problem]) -> Iterator[Store]:
    """Start a run or take one up again, and keep other processes out of it meanwhile."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK, blocking=False):
            stored = read_manifest(folder) if is_run(folder) else None
            manifest = Manifest(settings=settings, label=settings.label, template=template, problems=list(problems))
            if (folder / LOG).exists() and (folder / LOG).stat().st_size:
                if stored is None:
                    raise SamplingError(f"{folder} has a {LOG} but no {MANIFEST}. Choose another folder.")
                manifest = _topped_up(stored, manifest, folder)
            chains: defaultdict[ChainId, Chain] = defaultdict(Chain)
            intact = 0
            for record, end in read_records(folder / LOG):
                chains[record.chain].apply(record)
                intact = end
            _write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=1))
            with (folder / LOG).open("ab") as log:
                log.truncate(intact)
                yield Store(chains, log)
                os.fsync(log.fileno())
    except Timeout:
        raise SamplingError(f"Another process is sampling into {folder}.") from None
    except OSError as error:
        raise SamplingError(f"Cannot sample into {folder}: {error}") from error


def _topped_up(stored: Manifest, asked: Manifest, folder: Path) -> Manifest:
    """Merge a request into a run, unless its samples would be of another kind."""
    pairs = {name: (getattr(stored.settings, name), getattr(asked.settings, name)) for name in _DEFINING}
    pairs["run"] = stored.label, asked.settings.run or stored.label
    changes = [f"{name} {old!r}, not {new!r}" for name, (old, new) in pairs.items() if old != new]
    if stored.template != asked.template:
        changes.append(f"another template ({stored.settings.template_source}, as it was then)")
    if any(old != new for old, new in zip(stored.problems, asked.problems, strict=False)):
        changes.append(f"other problems ({stored.settings.problems}, as it was then)")
    if changes:
        raise SamplingError(f"{folder} was sampled with {'; '.join(changes)}. Match that, or choose another folder.")
    return asked.model_copy(update={"label": stored.label, "problems": max(stored.problems, asked.problems, key=len)})


def _write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
