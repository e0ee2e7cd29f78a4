"""The one place where a failure becomes a message and an exit code."""

import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import typer
from typer.core import TyperGroup

from bridge.cli.printing import note

_REASONS = {
    "extra_forbidden": "there is no such setting",
    "missing": "this setting is required",
    "tuple_type": "give a list, in square brackets",
}


class ExplainingGroup(TyperGroup):
    """Runs a command, and explains what it raised on purpose. Anything else is a bug, and keeps its traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            with warnings.catch_warnings():
                note_once = cache(note)
                warnings.showwarning = lambda message, *_, **__: note_once(f"Note: {message}")
                return super().invoke(ctx)
        except KeyboardInterrupt:
            resumes = ctx.invoked_subcommand in ("sample", "study")
            note("Interrupted." + (" Finished samples are on disk, and the same command resumes." if resumes else ""))
            raise typer.Exit(130) from None
        except Exception as error:
            message = _explain(error)
            if message is None:
                raise
            note(f"Error: {message}")
            raise typer.Exit(1) from None


@contextmanager
def stopped_by_sigterm() -> Iterator[None]:
    """A scheduler ends a job with SIGTERM. Unwinding syncs the log and stops a server that the run started."""

    def stop(*_: Any) -> None:
        raise SystemExit(128 + signal.SIGTERM)

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except SystemExit:
        note("Terminated. Finished samples are on disk, and the same command resumes.")
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)


def _explain(error: Exception) -> str | None:
    from pydantic import ValidationError

    from bridge.errors import InputError
    from llm_eval import SamplingError
    from synthetic.errors import SimulationError

    match error:
        case InputError() | SamplingError() | SimulationError():
            return str(error)
        case ValidationError():
            return "\n  ".join(["these settings cannot be used:", *map(_fault, error.errors())])
        case BrokenPipeError():
            return None  # as in `ttc curves ... | head`, which typer ends quietly
        case OSError(filename=str(name), strerror=str(reason)):
            return f"{name}: {reason}"
        case OSError():
            return str(error)
        case MemoryError():
            return "out of memory; ask for fewer problems, budgets or samples"
    return None


def _fault(detail: Any) -> str:
    """The value is left out, since a server's address may hold a password."""
    where = ".".join(part for part in detail["loc"] if isinstance(part, str))
    reason = _REASONS.get(detail["type"], detail["msg"].removeprefix("Value error, "))
    return f"{where}: {reason}" if where else reason
