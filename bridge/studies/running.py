"""Run a study's steps in order. Each keeps its result in the study's folder, so a second run resumes."""

import hashlib
from collections.abc import Collection, Mapping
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

    Raises
    ------
    llm_eval.IncompleteRunError
        If some samples could not be drawn. The report is written first, if any of the others can be used.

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
    failures = _collect(runs, folder, progress)
    usable = [name for name in runs if not failures or _has_usable_samples(folder / name)]
    if usable:
        reporting.report(
            *(folder / name for name in usable),
            simulated,
            out=page,
            title=settings.title,
            level=settings.level,
            exhibits=[*_on_failures(failures), *_on_regression(settings, usable, folder)],
            settings={simulated["run"].iloc[0]: settings.simulation.model_dump(exclude={"greedy"})},
        )
    if failures:
        outcome = f"The report of the usable samples is {page}" if usable else "No sample can be reported yet."
        raise llm_eval.IncompleteRunError("\n".join([*map(str, failures.values()), outcome]))
    return page


def _collect(runs: Mapping[str, llm_eval.Sampling], folder: Path, progress: bool) -> dict[str, llm_eval.SamplingError]:
    """Sample each run, and return why those that are incomplete are so. Raise if the first cannot even start."""
    failures: dict[str, llm_eval.SamplingError] = {}
    for number, (name, sampling) in enumerate(runs.items()):
        try:
            llm_eval.collect(sampling, folder / name, progress=progress)
        except llm_eval.IncompleteRunError as error:
            failures[name] = error
            if not error.tried:  # The engine has been given up, and would only be waited for again.
                break
        except llm_eval.SamplingError as error:
            if not number:
                raise
            failures[name] = error
    return failures


def _has_usable_samples(folder: Path) -> bool:
    return llm_eval.is_run(folder) and not llm_eval.health(folder).table.empty


def _on_failures(runs: Collection[str]) -> list[reporting.Exhibit]:
    """A page is passed on, so it leaves out the errors themselves, which name the server."""
    text = (
        f"Sampling failed before these runs were whole: {', '.join(runs)}. Samples that would favour short replies are "
        "left out of this page. The same `ttc study` command asks for what is missing."
    )
    return [reporting.Exhibit("This study is incomplete", text)] if runs else []


def _on_regression(settings: Study, runs: Collection[str], folder: Path) -> list[reporting.Exhibit]:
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
