"""The names of columns: ours, and the user's for them."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from bridge.errors import InputError
from llm_eval.tabular import standard_name

LABELS = ("problem", "answer", "gold", "run", "mode")
SAMPLES = (*LABELS, "text", "budget", "sample", "correct", "tokens", "prompt_tokens", "finished", "score")
COUNTS = ("n", "c")
ACCURACIES = {
    **{name: name for name in ("run", "budget", "n", "value", "tokens")},
    "t": "budget",
    "accuracy": "value",
    "acc": "value",
}
# Taken for `text` where a table has nothing else to grade.
REPLIES = ("reply", "response", "completion", "generation", "output")
KNOWN = {*SAMPLES, *COUNTS, *ACCURACIES}


def hint(ours: str) -> str:
    return f"If it is called something else, give --column {ours}=YOURS (in Python, columns={{{ours!r}: 'YOURS'}})"


@dataclass(frozen=True)
class Names:
    """The user's header for each of our names; "" where ours is to be ignored."""

    given: Mapping[str, str]

    @classmethod
    def of(cls, columns: Mapping[str, str | None] | None) -> "Names":
        given = {standard_name(ours): yours or "" for ours, yours in (columns or {}).items()}
        if "t" in given:
            given["budget"] = given.pop("t")
        for ours, yours in given.items():
            if ours not in KNOWN:
                raise InputError(
                    f"{ours!r} is not a column that can be named (got {ours}={yours}). Ours comes first, as in "
                    f"problem=qid, and is one of {', '.join((*SAMPLES, *COUNTS, 'accuracy'))}"
                )
        return cls(given)

    def meanings(self, header: object) -> set[str]:
        """The known columns that a header stands for."""
        name = standard_name(header)
        named = {ours for ours, yours in self.given.items() if yours and standard_name(yours) == name}
        return named or ({name} & KNOWN) - self.given.keys()

    def is_label(self, header: object) -> bool:
        return not self.meanings(header).isdisjoint(LABELS)

    def applied(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table under our names. A column whose name is taken from it is kept, as `original_NAME`."""
        sources = {ours: _position(frame, yours) for ours, yours in self.given.items() if yours}
        rest = frame.iloc[:, [index for index in range(frame.shape[1]) if index not in sources.values()]]
        rest = rest.rename(columns=lambda name: f"original_{name}" if standard_name(name) in self.given else name)
        return pd.concat([*(frame.iloc[:, index].rename(ours) for ours, index in sources.items()), rest], axis=1)


def with_standard_names(frame: pd.DataFrame, known: Mapping[str, str]) -> pd.DataFrame:
    """A shallow copy in which each header that `known` lists has the name that it maps to."""
    names = [known.get(standard_name(name), name) for name in frame.columns]
    for name in known.values():
        if names.count(name) > 1:
            twins = [old for old, new in zip(frame.columns, names, strict=True) if new == name]
            raise InputError(f"the columns {twins} all mean {name!r}; keep one")
    return frame.set_axis(names, axis="columns")


def _position(frame: pd.DataFrame, header: str) -> int:
    exact = [index for index, name in enumerate(frame.columns) if name == header]
    found = exact or [index for index, name in enumerate(frame.columns) if standard_name(name) == standard_name(header)]
    if len(found) != 1:
        raise InputError(f"{len(found) or 'no'} columns are called {header!r}; the columns are {list(frame.columns)}")
    return found[0]
