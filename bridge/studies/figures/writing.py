"""Draw every sheet into a folder, and replace nothing there but earlier drawings."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from bridge.errors import InputError
from bridge.loading import write
from bridge.reporting.sheets import save
from bridge.studies.figures import paper, talk
from bridge.studies.figures.sheet import Sheet
from llm_eval.paths import expanded
from synthetic.progress import tracked

# The digest of every file ever drawn into the folder. A file that has since been edited is no longer ours.
RECORD = ".ttc-figures"


def figures(out: str | Path, *, trained: bool = False, seed: int = 0, progress: bool = False) -> list[Path]:
    """Draw the synthetic half of the paper's Figure 1, its Figure 2, its bounds and the talk's risk curves.

    Parameters
    ----------
    out
        A folder, which gets NAME.png, NAME.svg and the data, NAME.csv, for each figure.
    trained
        Also train attention models for the talk's curves. That needs the `local` extra, and takes minutes.

    Returns
    -------
    list of Path
        The files written.

    Raises
    ------
    InputError
        If one of those names is taken by a file that this function did not write. Nothing is then replaced.

    Examples
    --------
    >>> figures("figures")[0].name  # doctest: +SKIP
    'figure1.png'
    """
    folder = expanded(out)
    folder.mkdir(parents=True, exist_ok=True)
    return write_sheets(_sheets(seed, trained, progress), folder)


def _sheets(seed: int, trained: bool, progress: bool) -> Iterator[Sheet]:
    for make in tracked([paper.figure1, paper.figure2, paper.theorems], "Figures", visible=progress):
        yield from make(seed)
    yield from talk.sheets(seed=seed, trained=trained, progress=progress)


def write_sheets(sheets: Iterable[Sheet], folder: Path) -> list[Path]:
    """Write all of the sheets, or none."""
    record = folder / RECORD
    ours = set(record.read_text(errors="replace").split()) if record.exists() else set()
    with TemporaryDirectory(dir=folder, prefix=".drawing-") as scratch:
        drafts = []
        for sheet in sheets:
            png, svg, csv = (Path(scratch, f"{sheet.name}.{suffix}") for suffix in ("png", "svg", "csv"))
            _refuse_foreign([folder / draft.name for draft in (png, svg, csv)], ours)  # as early as the name is known
            save(sheet.charts, png, columns=sheet.columns)
            save(sheet.charts, svg, columns=sheet.columns)
            write(sheet.table, csv)
            drafts += [png, svg, csv]
        _refuse_foreign([folder / draft.name for draft in drafts], ours)  # one may have been edited meanwhile
        with record.open("a") as file:
            file.writelines(f"{digest}\n" for digest in map(_digest, drafts) if digest not in ours)
        return [draft.replace(folder / draft.name) for draft in drafts]


def _refuse_foreign(paths: list[Path], ours: set[str]) -> None:
    for path in paths:
        if path.is_symlink() or (path.exists() and not (path.is_file() and _digest(path) in ours)):
            raise InputError(
                f"{path} was not drawn by `ttc figures`, or has been edited since; move it, or use another folder"
            )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
