"""Take a run folder up for one call: check that the call fits it, and keep other writers out."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from llm_eval.errors import SamplingError
from llm_eval.problems import Problem, load_problems
from llm_eval.records import ChainId
from llm_eval.settings import Sampling
from llm_eval.store.folder import PART_NAME, Part, find_parts, is_run, part_for
from llm_eval.store.grids import Grid, Shard
from llm_eval.store.ledger import Ledger
from llm_eval.store.log import LogWriter
from llm_eval.store.manifest import Manifest, joined, without_repeats
from llm_eval.templates import load_template

MAX_SAMPLES = 50_000_000
TRIALS_TOKENS = 32  # What finding out how an OpenAI-compatible server works can generate. No log holds them.
LOCK, DOOR = ".lock", ".door"  # A writer holds its part's lock throughout, and the folder's door while it enters.


@dataclass(frozen=True)
class Call:
    """What a call asks for, set against what the folder holds."""

    part: Part
    manifest: Manifest  # The part's, with this call in it.
    earlier: list[Part]

    @property
    def grid(self) -> Grid:
        return self.manifest.grids[-1]

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger([part.log for part in (*self.earlier, self.part)])

    @cached_property
    def missing(self) -> int:
        return self.ledger.samples.count_missing(self.grid)

    def lacking(self) -> Iterator[tuple[int | None, ChainId, list[int]]]:
        """Yield each chain that lacks samples: its place in the order of work, its name and those budgets.

        A problem that has only ever failed comes last, with no place. Otherwise it would fill every slot of every
        resumed call, which would take the server for dead and never reach the rest.
        """
        samples = self.ledger.samples
        last = set(self.manifest.failed) - samples.problems()
        for late in (False, True) if last else (False,):
            for place, (name, budgets) in enumerate(self.grid.chains()):
                if (name.problem in last) == late and (wanted := samples.lacking(name, budgets)):
                    yield None if late else place, name, wanted

    def gave_up(self, failed: Iterable[str]) -> None:
        """Record the problems that were failing when the call ended early."""
        self.manifest.model_copy(update={"failed": sorted({*self.manifest.failed, *failed})}).write(self.part.folder)

    def allowance(self, token_cap: int) -> int:
        """The tokens left to this call. Shards cannot see each other's spending, so each has an equal share."""
        *earlier, own = self.ledger.tokens
        trials = TRIALS_TOKENS if self.manifest.settings.api == "openai" else 0
        return (token_cap - sum(earlier)) // self.grid.shard.of - own - trials

    def ended_short(self, *, first: int | None = None, refused: Iterable[str] = ()) -> None:
        """Record that the call tried all its chains, or the `first` that a token cap allowed, and has none running."""
        tried = self.grid.model_copy(update={"tried": True, "first": first, "refused": tuple(sorted(refused))})
        grids = without_repeats([*self.manifest.grids, tried])
        self.manifest.model_copy(update={"grids": grids}).write(self.part.folder)


def ask(settings: Sampling, shard: Shard, *, progress: bool) -> Manifest:
    """Load the template and the problems, for a run of this one call."""
    template = load_template(settings.template_source, settings.mode)
    problems = load_problems(settings.problems, limit=settings.limit, seed=settings.seed, progress=progress)
    grid = Grid(
        problems=tuple(problem.id for problem in problems),
        budgets=settings.budgets,
        n=settings.samples,
        prompted=settings.mode == "prompted",
        shard=shard,
    )
    if (total := len(problems) * len(grid.budgets) * grid.n) > MAX_SAMPLES:
        raise SamplingError(f"That is {total:,} samples, and a run can have {MAX_SAMPLES:,}.")
    return Manifest(settings=settings, label=settings.label, template=template, problems=problems, grids=[grid])


def fit(folder: Path, asked: Manifest, *, active: Sequence[Part] = ()) -> Call:
    """Fit a call to a folder, unless its samples would be of another kind. Nothing is written."""
    if PART_NAME.fullmatch(folder.name) and is_run(folder):
        raise SamplingError(f"{folder} is one part of a run. Sample into {folder.parent}.")
    parts, grid = find_parts(folder), asked.grids[-1]
    own = part_for(folder, parts, grid.shard)
    earlier = [part for part in parts if part.stage < own.stage]
    manifests = {part: part.manifest() for part in parts}
    if own in manifests:
        asked = asked.model_copy(update={"failed": manifests[own].failed})
    # A part without samples binds nobody: it may be a false start, with a mistyped model.
    if not (binding := [manifest for part, manifest in manifests.items() if not part.empty or part in active]):
        return Call(own, asked, earlier)
    stored = joined(binding)
    problems = _continued(stored.problems, asked)
    asked = asked.model_copy(update={"problems": problems or asked.problems})
    changes = stored.differences(asked)
    if problems is None and not changes:
        changes = [f"other problems ({stored.settings.problems}, as it was then). Problems can be added, not removed"]
    if changes:
        raise SamplingError(f"{folder} was sampled with {'; '.join(changes)}. Match that, or choose another folder.")
    grid = grid.model_copy(update={"problems": tuple(problem.id for problem in asked.problems)})
    grids = without_repeats([*([] if own.empty else manifests[own].grids), grid])
    return Call(own, joined([stored, asked]).model_copy(update={"grids": grids}), earlier)


@contextmanager
def open_store(folder: Path, asked: Manifest) -> Iterator[tuple[Call, LogWriter]]:
    """Start a run or take one up again."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / DOOR):
                parts = find_parts(folder)
                own, active = part_for(folder, parts, asked.grids[-1].shard), [*filter(is_active, parts)]
                if rival := next((part for part in active if part == own or part.stage != own.stage), None):
                    raise SamplingError(f"Another process is sampling into {rival.folder}.")
                call = fit(folder, asked, active=active)
                own.folder.mkdir(exist_ok=True)
                stack.enter_context(FileLock(own.folder / LOCK, blocking=False))
                call.manifest.write(own.folder)
            log = stack.enter_context(closing(LogWriter(own.log, call.ledger.intact[-1])))
        except Timeout:
            raise SamplingError(f"Another process is sampling into {folder}.") from None
        except OSError as error:
            raise SamplingError(f"Cannot sample into {folder}: {error}") from error
        yield call, log


def is_active(part: Part) -> bool:
    try:
        with FileLock(part.folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True


def _continued(stored: list[Problem], asked: Manifest) -> list[Problem] | None:
    """The problems to sample: those of the run first, then new ones. None if the source has lost some of the run's."""
    if all(old.id == new.id for old, new in zip(stored, asked.problems, strict=False)):
        return asked.problems
    # Rows added to a file fall anywhere in the seeded order, and would push sampled ones past the limit.
    settings = asked.settings
    whole = load_problems(settings.problems, seed=settings.seed, progress=False) if settings.limit else asked.problems
    source = {problem.id: problem for problem in whole}
    if any(problem.id not in source for problem in stored):
        return None
    return [*(source.pop(problem.id) for problem in stored), *source.values()][: settings.limit]
