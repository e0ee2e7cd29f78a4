"""Sample a language model on problems with known answers, and grade its replies.

A run, from `sampling`, which calls the rest in this order:

- what to ask: `settings`, `problems`, `templates` and `prompting`;
- `drawing` turns each wanted sample into requests, and `engines` answer them;
- `store` keeps the `records` that come back;
- `table` reads them, with `grading`, and `checkup` tells how the run went.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llm_eval.checkup import Health, health
    from llm_eval.errors import IncompleteRunError, SamplingError
    from llm_eval.grading import Grade, canonical, grade, grade_all
    from llm_eval.problems import Problem, load_problems
    from llm_eval.sampling import DryRun, collect, dry_run, sample
    from llm_eval.settings import Sampling
    from llm_eval.store import is_run, read_settings
    from llm_eval.store.merging import merge
    from llm_eval.table import read_run

__all__ = [
    "DryRun",
    "Grade",
    "Health",
    "IncompleteRunError",
    "Problem",
    "Sampling",
    "SamplingError",
    "canonical",
    "collect",
    "dry_run",
    "grade",
    "grade_all",
    "health",
    "is_run",
    "load_problems",
    "merge",
    "read_run",
    "read_settings",
    "sample",
]

_EXPORTS = {
    "checkup": ("Health", "health"),
    "errors": ("IncompleteRunError", "SamplingError"),
    "grading": ("Grade", "canonical", "grade", "grade_all"),
    "problems": ("Problem", "load_problems"),
    "sampling": ("DryRun", "collect", "dry_run", "sample"),
    "settings": ("Sampling",),
    "store": ("is_run", "read_settings"),
    "store.merging": ("merge",),
    "table": ("read_run",),
}


def __getattr__(name: str) -> object:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
