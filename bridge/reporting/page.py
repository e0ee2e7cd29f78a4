"""Put the findings into one HTML file."""

import itertools
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from bridge.errors import InputError
from bridge.loading import expanded
from bridge.reporting import figures, wording
from bridge.reporting.findings import Findings, investigate
from bridge.reporting.runs import Source, gather

SIGNATURE = b'<meta name="generator" content="ttc-bridge'


def report(
    *sources: Source,
    out: str | Path = "report.html",
    title: str | None = None,
    level: float = 0.9,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
) -> Path:
    """Write one self-contained HTML page of curves, backtests and forecasts.

    Parameters
    ----------
    *sources
        Sample tables, table files or run folders. Each run in them is shown by itself, real models above simulations.
        A greedy run is drawn as the baseline of the same model's sampled run on the same problems.
    out
        The file to write. An earlier report is replaced; any other file is left alone.
    title
        The page's heading.
    level
        The intervals' coverage.
    settings
        Settings to list, by run label. A run folder brings its own.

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
    path = check_replaceable(out)
    html = _render([investigate(run, level) for run in gather(sources, settings or {})], title, level)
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


def _render(findings: list[Findings], title: str | None, level: float) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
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
        "svg": lambda chart: chart.svg(f"chart {next(serial)}"),
    }
    return environment.get_template("report.html").render(
        findings=findings,
        title=title or "What test-time compute buys",
        level=f"{100 * level:g}%",
        version=version("ttc-bridge"),
        figures=figures,
        wording=wording,
        by_budget=_by_budget,
    )


def _by_budget(found: Findings) -> list[dict[str, Any]]:
    """For each budget, the row of each curve at N = 1 and at the largest N, and each method's forecast."""

    def last(rows: pd.DataFrame | None, budget: int | None) -> dict[Any, Any] | None:
        return None if rows is None else next(reversed(figures.at_budget(rows, budget).to_dict("records")), None)

    tables = {
        "one": found.measured[found.measured["n"] == 1],
        "greedy": found.greedy,
        **found.curves,
        **{method: result.table for method, result in found.forecasts.items() if not isinstance(result, str)},
    }
    budgets = [row["budget"] for row in found.measured.drop_duplicates("budget").to_dict("records")]
    return [{"budget": budget, **{name: last(rows, budget) for name, rows in tables.items()}} for budget in budgets]
