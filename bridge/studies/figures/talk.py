"""The talk's risk curves: against the context length, and against the number of pretraining tasks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bridge.reporting.charts import COLOURS, Chart, Series
from bridge.studies.figures.sheet import Sheet
from synthetic.pretraining import MODELS, Regression, context_risks, decoding_risks, pretraining_risks

Panel = tuple[pd.DataFrame, Chart]
PRETRAINING_TASKS = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)


def sheets(*, seed: int = 0, trained: bool = False, progress: bool = True) -> list[Sheet]:
    """With `trained`, networks join the curves of the small setting, and the trained layer gets a panel."""
    small = Regression(seed=seed)
    large = Regression(dim=20, signal=1, examples=40, seed=seed)
    decaying = large.but(spectrum="power:2")
    measure = partial(context_risks, lengths=range(1, 61), tasks=200, progress=progress)
    contexts = [
        _context("d = 20, H = I, no noise: ridge is least squares", measure(large.but(label_noise=0))),
        _context("d = 20, H = I, ψ = 1, noise 1", measure(large)),
        _context("d = 20, λᵢ = i⁻², ψ = 1, noise 1", measure(decaying), (0.05, 20)),
        _context(
            "d = 4, H = I, ψ = 0.5, noise 1",
            context_risks(
                small,
                lengths=[*range(1, 9), 10, 12, 16, 24, 32, 48, 64],
                train=MODELS if trained else (),
                progress=progress,
            ),
            (0.05, 5),
        ),
    ]
    pretraining = [_pretraining("H = I", large, progress), _pretraining("λᵢ = i⁻²", decaying, progress)]
    if trained:
        pretraining.append(_decoding(decoding_risks(small, progress=progress)))
    return [_sheet("talk-context", contexts), _sheet("talk-pretraining", pretraining)]


def _context(title: str, table: pd.DataFrame, log_limits: tuple[float, float] | None = None) -> Panel:
    rows = table.assign(value=table["risk"]).replace(np.inf, np.nan)  # which leaves a gap in the line
    labels = {"least squares": "least squares (∞ in the gap)"} if np.isinf(table["risk"]).any() else {}
    series = [
        Series(of_method, "line", colour, labels.get(str(method), str(method)), spread=method != "least squares")
        for (method, of_method), colour in zip(rows.groupby("method", sort=False), COLOURS, strict=False)
    ]
    axis = f"Examples in the prompt, after pretraining at {table['budget'].iloc[0]}"
    chart = Chart(title, "n", axis, series, (-1, 41), "Risk above the noise", "linear")
    return table, replace(chart, limits=log_limits, scale="log") if log_limits else chart


def _pretraining(spectrum: str, settings: Regression, progress: bool) -> Panel:
    table = pretraining_risks(settings, tasks=PRETRAINING_TASKS, repeats=8, progress=progress)
    title = f"d = {settings.dim}, N = {settings.examples}, {spectrum}"
    series = [
        Series(table.assign(value=table["risk"]), "curve", COLOURS[0], "SGD", spread=True),
        Series(table.assign(value=table["bound"]), "line", COLOURS[1], "bound"),
        Series(table.assign(value=table["variance"]), "dashes", COLOURS[1], "its D_eff / T_eff term"),
    ]
    return table, Chart(title, "budget", "Pretraining tasks", series, None, "Risk above the best step's", "log")


def _decoding(table: pd.DataFrame) -> Panel:
    rows = table.assign(value=table["risk"])
    series = [
        Series(rows[rows["method"] == "trained"], "rings", COLOURS[1], "trained from random weights"),
        Series(rows[rows["method"] == "constructed"], "line", COLOURS[0], "constructed", spread=True),
    ]
    return table, Chart(
        "Decoding with the layer, d = 4", "budget", "Steps", series, None, "Risk above the noise", "linear"
    )


def _sheet(name: str, panels: list[Panel]) -> Sheet:
    table = pd.concat([rows.assign(panel=chart.title) for rows, chart in panels], ignore_index=True)
    return Sheet(name, table, [chart for _, chart in panels])
