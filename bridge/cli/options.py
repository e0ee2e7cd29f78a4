"""Options that several commands share, and how their text is parsed."""

import re
from pathlib import Path
from typing import Annotated, Any, overload

from typer import Argument, Option

from bridge.errors import InputError

Source = Annotated[
    Path,
    Argument(
        metavar="PATH",
        help="A run folder, a table (Parquet, CSV, JSON), a log of lm-eval, Inspect or NeMo-Skills, or `example`.",
    ),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="OURS=YOURS", help="A column with another name, such as problem=qid. Repeatable."),
]
Metric = Annotated[str, Option(help="majority (the vote), pass (pass@N), or, with scores, best or weighted.")]
Level = Annotated[float, Option(help="The intervals' coverage.")]
Json = Annotated[bool, Option("--json", help="Print a list of row objects, and nothing else, on standard output.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]

Server = Annotated[str | None, Option(metavar="URL", help="A running server. Without it, the model runs here.")]
Problems = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="gsm8k, math, math-500, math-309, aime, aime-2024, aime-2025, arithmetic, regression, or a file.",
    ),
]
Limit = Annotated[int | None, Option(metavar="K", help="Take only K problems.")]
Mode = Annotated[str | None, Option(help="How a budget is set: forced, capped or prompted.")]
Budgets = Annotated[str | None, Option(metavar="T,T,...", help="The budgets, such as 64,128,256.")]
Samples = Annotated[int | None, Option("--n", help="Samples for each problem and budget.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other setting, such as top_p=0.95. Repeatable.")
]


@overload
def integers(text: str, option: str) -> list[int]: ...
@overload
def integers(text: None, option: str) -> None: ...
def integers(text: str | None, option: str) -> list[int] | None:
    """The numbers of a list such as "1,8,64". "1,000" is refused, not read as 1 and 0."""
    if text is None:
        return None
    parts = text.replace(",", " ").split()
    if not parts or not all(re.fullmatch(r"0|[1-9][0-9]{0,14}", part) for part in parts):
        raise InputError(f"{option} takes whole numbers with commas between them, such as 64,1000; got {text!r}")
    return [int(part) for part in parts]


def column_names(assignments: list[str] | None) -> dict[str, str]:
    """The `columns` of `bridge.read`, from each OURS=YOURS."""
    names: dict[str, str] = {}
    for assignment in assignments or ():
        ours, equals, yours = (part.strip() for part in assignment.partition("="))
        if not (ours and equals):
            raise InputError(f"--column takes OURS=YOURS, such as --column problem=qid; got {assignment!r}")
        if names.setdefault(ours, yours) != yours:
            raise InputError(f"--column names {ours!r} twice: as {names[ours]!r} and as {yours!r}")
    return names


def settings(assignments: list[str] | None = None, **options: Any) -> dict[str, Any]:
    """The options that were given, then each KEY=VALUE. Values stay text, for the settings' own model to convert."""
    given = {name: value for name, value in options.items() if value is not None}
    for assignment in assignments or ():
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError("--set takes KEY=VALUE, such as --set top_p=0.95")
        given[key.replace("-", "_")] = _value(key, value)
    return {
        key: integers(value, key) if key.rpartition(".")[2] == "budgets" and isinstance(value, str) else value
        for key, value in given.items()
    }


def _value(key: str, text: str) -> object:
    if not text.startswith("["):
        return None if text.casefold() == "none" else text
    import tomllib

    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f'--set {key}: a list is written as in TOML, such as ["--tp", "2"]') from error
