"""Put the findings into one HTML file."""

import base64
import hashlib
import itertools
import shlex
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from markupsafe import Markup

import bridge
from bridge import arguments
from bridge.errors import InputError
from bridge.loading import expanded
from bridge.reporting import figures, inline, sections, wording
from bridge.reporting.advice import advise
from bridge.reporting.exhibits import Exhibit
from bridge.reporting.findings import NEARLY_BEST, Findings, Goal
from bridge.reporting.runs import Settings, Source, gather

SIGNATURE = b'<meta name="generator" content="ttc-bridge'
TEMPLATES = Path(__file__).with_name("templates")
MOST_TWINS = 4


def report(
    *sources: Source,
    out: str | Path = "report.html",
    tokens: float | None = None,
    accuracy: float | None = None,
    title: str | None = None,
    twin: bool = True,
    level: float = 0.9,
    columns: Mapping[str, str] | None = None,
    settings: Settings | None = None,
    exhibits: Sequence[Exhibit] = (),
) -> Path:
    """Write one self-contained HTML page that says what to run, and shows why.

    Parameters
    ----------
    *sources
        Sample tables, table files or run folders. Each run in them is shown by itself, real models above simulations.
        A greedy run is drawn as the baseline of the same model's sampled run on the same problems.
    out
        The file to write. An earlier report is replaced; any other file is left alone.
    tokens, accuracy
        The goal that the page's answer is for, as in `plan`. Without one, the answer is the cheapest setting within
        one point of the best, among those with up to four times the samples and twice the budget.
    title
        The page's heading.
    twin
        Whether to fit a synthetic twin to each of the first four models.
    level
        The intervals' coverage.
    columns
        As in `read`, for every file among the sources.
    settings
        Settings to list, by run label. A run folder brings its own.
    exhibits
        More results to show, each under its own heading.

    Returns
    -------
    pathlib.Path
        The file written.

    Raises
    ------
    InputError
        If a source cannot be read, or `out` is another file. A fit that is not possible is explained in the page.
    """
    if not sources:
        raise InputError("a report needs at least one table or run folder")
    path, goal, level = check_replaceable(out), Goal(tokens, accuracy), arguments.share("level", level)
    findings = [Findings(run, level, goal) for run in gather(sources, settings or {}, columns)]
    models = [found for found in findings if not found.run.simulated]
    asked = {"tokens": tokens, "accuracy": accuracy, "level": None if level == 0.9 else level}
    options = [f"--{name}={value:.15g}" for name, value in asked.items() if value is not None]
    options += [f"--column={ours}={theirs}" for ours, theirs in (columns or {}).items()]
    options += [*([f"--title={title}"] if title else []), *([] if twin else ["--no-twin"])]
    origins = {run.number: run.origin for found in findings for run in (found.run, found.run.greedy) if run}
    html = _render(
        findings=findings,
        main=models or findings,
        twinned=models[:MOST_TWINS] if twin else [],
        exhibits=exhibits,
        goal=goal,
        title=title or "What test-time compute buys",
        level=f"{100 * level:g}%",
        command=shlex.join(["ttc", "report", *(origins[number] for number in sorted(origins)), *options]),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_text(html, encoding="utf-8", errors="replace")
        draft.replace(path)
    return path


def check_replaceable(out: str | Path) -> Path:
    """Refuse a path that `report` would refuse, before the work of sampling."""
    path = expanded(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    if path.exists():
        with path.open("rb") as file:
            if SIGNATURE not in file.read(1000):
                raise InputError(f"{path} exists and is not a report of ttc's; choose another name or remove it")
    return path


def _render(**content: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    serial = itertools.count()
    environment.filters |= {
        "percent": wording.percent,
        "number": wording.number,
        "sentence": wording.sentence,
        "setting": wording.setting,
        "points": wording.points,
        "cell": wording.cell,
        "excerpt": wording.excerpt,
        "svg": lambda chart: inline.svg(chart, f"chart {next(serial)}"),
    }
    environment.globals |= {"advise": advise, "figures": figures, "sections": sections, "wording": wording}
    script = (TEMPLATES / "report.js").read_text(encoding="utf-8")
    # Reading the sources has given these warnings already.
    with warnings.catch_warnings(category=bridge.InputWarning, action="ignore"):
        return environment.get_template("report.html").render(
            **content,
            version=version("ttc-bridge"),
            nearly_best=NEARLY_BEST,
            script=Markup(script),
            # The page's policy lets this script run, and no other.
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
