"""run.json, and which runs may share a folder."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from llm_eval.errors import SamplingError, printable
from llm_eval.problems import Problem
from llm_eval.settings import Sampling
from llm_eval.store.grids import Grid
from llm_eval.store.log import durably
from llm_eval.templates import Template

FORMAT = 2
MANIFEST = "run.json"
# With the template and the problems, these decide what a sample is. The rest say how many, and how to get them.
_DEFINING = (
    *("model", "tokenizer", "mode", "temperature", "top_p", "top_k", "seed"),
    *("answer_tokens", "reply_tokens", "max_tokens", "score"),
)


class Manifest(BaseModel):
    format: int = FORMAT
    settings: Sampling  # Of the latest call.
    label: str
    template: Template
    problems: list[Problem]
    grids: list[Grid] = []  # What each call asked for, the latest last.
    failed: list[str] = []  # Problems whose requests were failing when a call gave up.
    inherited: int = Field(default=0, ge=0)  # So many samples, the first in the log, were written in format 1.

    def differences(self, other: "Manifest") -> list[str]:
        """Name what makes these samples of another kind than those of `other`."""
        pairs = {name: (getattr(self.settings, name), getattr(other.settings, name)) for name in _DEFINING}
        pairs["run"] = self.label, other.settings.run or self.label
        changes = [f"{name} {old!r}, not {new!r}" for name, (old, new) in pairs.items() if old != new]
        if self.template != other.template:
            changes.append(f"another template ({self.settings.template_source}, as it was then)")
        theirs = {problem.id: problem for problem in other.problems}
        if edited := next((mine for mine in self.problems if theirs.get(mine.id, mine) != mine), None):
            part = "question" if edited.question != theirs[edited.id].question else "answer"
            changes.append(f"other problems ({edited.id!r} had another {part}: {printable(edited.question)[:60]!r})")
        return changes

    def write(self, folder: Path) -> None:
        with durably(folder / MANIFEST) as file:
            file.write(self.model_dump_json(indent=1).encode())


def read_manifest(folder: Path) -> Manifest:
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if content["format"] > FORMAT:
            raise SamplingError(
                f"{folder} is in format {content['format']}, and this version reads up to {FORMAT}. Upgrade ttc-bridge."
            )
        return Manifest.model_validate(content)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise SamplingError(f"{folder / MANIFEST} does not describe a run: {printable(str(error))}") from error


def joined(manifests: Sequence[Manifest]) -> Manifest:
    """One manifest for the samples of several, which must not differ."""
    problems = {problem.id: problem for manifest in manifests for problem in manifest.problems}
    return Manifest(
        settings=manifests[-1].settings,
        label=manifests[0].label,
        template=manifests[0].template,
        problems=list(problems.values()),
        grids=without_repeats([grid for manifest in manifests for grid in manifest.grids]),
        failed=sorted({problem for manifest in manifests for problem in manifest.failed}),
        inherited=max(manifest.inherited for manifest in manifests),
    )


def without_repeats(grids: Sequence[Grid]) -> list[Grid]:
    return list(dict.fromkeys(reversed(grids)))[::-1]
