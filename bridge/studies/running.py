"""Run a study's steps in order. Each keeps its result in the study's folder, so a second run resumes."""

import hashlib
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import llm_eval
import synthetic
from bridge import loading, reporting
from bridge.studies import regression
from bridge.studies.config import Study, load_study
from llm_eval.regression import DIMENSIONS

SIMULATED = "Sparse regression in context"


def study(
    config: str | Path | Study = "demo",
    *,
    out: str | Path,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Path:
    """Sample a model, simulate, fit and forecast both, and write the report.

    Parameters
    ----------
    config
        A preset's name, a TOML file, or the settings themselves.
    out
        The study's folder. It gets the run folders ``samples`` and ``greedy``, the simulation's table, and
        ``report.html``. Samples that are already there are used, and only those missing are drawn.
    overrides
        Values that replace the config's, as for `load_study`.
    progress
        Whether to show progress on standard error.

    Returns
    -------
    pathlib.Path
        The report.

    Examples
    --------
    >>> study("gsm8k-lengths", out="runs/gsm8k", overrides={"limit": 100})  # doctest: +SKIP
    """
    settings = load_study(config, overrides)
    folder = loading.expanded(out)
    # Whatever is cheap comes first, so that nothing can fail on its settings after samples were paid for.
    page = reporting.check_replaceable(folder / "report.html")
    runs = _runs(settings)
    simulated = _simulated(settings.simulation, folder)
    for name, sampling in runs.items():
        llm_eval.collect(sampling, folder / name, progress=progress)
    return reporting.report(
        *(folder / name for name in runs),
        simulated,
        out=page,
        title=settings.title,
        level=settings.level,
        exhibits=_exhibits(settings, runs, folder),
        settings={simulated["run"].iloc[0]: settings.simulation.model_dump(exclude={"greedy"})},
    )


def _exhibits(settings: Study, runs: Iterable[str], folder: Path) -> list[reporting.Exhibit]:
    if settings.sampling.problems.lower() not in DIMENSIONS:
        return []
    labels = {"samples": "model", "greedy": "model, greedy"}
    samples = pd.concat([llm_eval.read_run(folder / name).assign(run=labels[name]) for name in runs])
    return [regression.exhibit(samples, settings.level)]


def _runs(settings: Study) -> dict[str, llm_eval.Sampling]:
    """Each run folder's name and settings."""
    sampling = settings.sampling
    if not settings.greedy or sampling.temperature == 0:
        return {"samples": sampling}
    label = sampling.run and f"{sampling.run}, greedy"
    greedy = sampling.model_copy(update={"temperature": 0.0, "top_p": 1.0, "top_k": None, "run": label})
    return {"samples": sampling, "greedy": greedy}


def _simulated(settings: synthetic.Binary, folder: Path) -> pd.DataFrame:
    """The sampled run, then the greedy one. The file is named for its settings, so a stale one is never used."""
    digest = hashlib.sha256(f"{version('ttc-bridge')} {settings.model_dump_json()}".encode()).hexdigest()
    path = folder / f"simulation-{digest[:8]}.parquet"
    if not path.exists():
        runs = {SIMULATED: settings, f"{SIMULATED}, greedy": settings.model_copy(update={"greedy": True, "n": 1})}
        tables = [synthetic.simulate(variant).assign(run=label) for label, variant in runs.items()]
        loading.write(tables[1] if settings.greedy else pd.concat(tables), path)
    return loading.read(path)
