"""A run folder and its parts.

Shards that share a folder each write a subfolder, so no file has two writers. The shards of one split make a stage.
A call with another split starts a new stage, which may continue the chains of earlier ones. The folder itself is
stage 0.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from llm_eval.errors import SamplingError
from llm_eval.paths import expanded
from llm_eval.settings import Sampling
from llm_eval.store.format1 import upgraded
from llm_eval.store.grids import WHOLE, Shard
from llm_eval.store.log import LOG
from llm_eval.store.manifest import MANIFEST, Manifest, joined, read_manifest

PART_NAME = re.compile(r"stage-([0-9]+)-shard-([0-9]+)-of-([0-9]+)")


@dataclass(frozen=True, order=True)
class Part:
    stage: int
    shard: Shard
    folder: Path

    @property
    def log(self) -> Path:
        return self.folder / LOG

    @property
    def empty(self) -> bool:
        return not (self.log.exists() and self.log.stat().st_size)

    def manifest(self) -> Manifest:
        manifest = read_manifest(self.folder)
        return manifest if manifest.grids else upgraded(manifest, self.log)


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    logs: list[Path]


def is_run(path: str | Path) -> bool:
    """Tell whether a path is a folder that `sample` or `merge` wrote."""
    return any((part.folder / MANIFEST).is_file() for part in _places(expanded(path)))


def read_settings(folder: str | Path) -> Sampling:
    """Return the settings of the latest call of `sample` on a run folder."""
    return open_run(folder).manifest.settings


def open_run(path: str | Path, shard: Shard = WHOLE) -> Run:
    """Find what a folder holds: all of it, or what one shard of the last stage builds on and adds."""
    folder = expanded(path)
    if not is_run(folder):
        raise SamplingError(f"{folder} is not a run folder: it has no {MANIFEST}.")
    parts = find_parts(folder)
    own = part_for(folder, parts, shard)
    manifests = {part: part.manifest() for part in parts if part.stage < own.stage or part == own}
    # A part without samples may be a false start, with a mistyped model.
    drawn = {part.folder: manifest for part, manifest in manifests.items() if not part.empty}
    refuse_differences(drawn)
    model = next(iter(drawn.values()), manifests[max(manifests)])
    parts = [part for part, manifest in manifests.items() if not model.differences(manifest)]
    return Run(folder, joined([manifests[part] for part in parts]), [part.log for part in parts])


def refuse_differences(manifests: dict[Path, Manifest]) -> None:
    if manifests:
        (first, model), *others = manifests.items()
        for folder, manifest in others:
            if changes := manifest.differences(model):
                raise SamplingError(f"{folder} was sampled with {'; '.join(changes)}, unlike {first}.")


def find_parts(folder: Path) -> list[Part]:
    """The parts that have been started, in the order in which their logs are read."""
    parts = []
    for part in _places(folder):
        if (part.folder / MANIFEST).is_file():
            parts.append(part)
        elif not part.empty:
            raise SamplingError(f"{part.folder} has a {LOG} but no {MANIFEST}. Restore it, or choose another folder.")
    return parts


def part_for(folder: Path, parts: Sequence[Part], shard: Shard) -> Part:
    """Where a shard writes: in the last stage, if that has the same split."""
    last = parts[-1] if parts else Part(0, WHOLE, folder)
    stage = last.stage + (last.shard.of != shard.of)
    return Part(stage, shard, folder / f"stage-{stage}-shard-{shard.number}-of-{shard.of}" if stage else folder)


def _places(folder: Path) -> list[Part]:
    names = (PART_NAME.fullmatch(path.name) for path in folder.glob("stage-*"))
    shards = (Part(int(name[1]), Shard(int(name[2]), int(name[3])), folder / name[0]) for name in names if name)
    return [Part(0, WHOLE, folder), *sorted(shards)]
