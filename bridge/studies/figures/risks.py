"""Panels of the continuous case. Dots are simulated, and the lines through them are exact.

Every series of a panel has the same tasks. Their intervals are in the data and are not drawn, since they mostly show
how tasks differ, which hides differences between methods that hold on each task.
"""

from collections.abc import Sequence

import pandas as pd

from bridge.reporting.charts import COLOURS, DARK, Chart, Series
from bridge.studies.figures.sheet import SAMPLES, STEPS
from synthetic import Continuous, rates, risks

RISK = "Excess risk"


def methods(title: str, settings: Continuous) -> Chart:
    table = risks(settings)
    series = [
        *_series(table.query("method == 'ensemble'"), COLOURS[0], "Ensemble"),
        *_series(table.query("method == 'best'"), COLOURS[1], "Best-of-N (oracle)"),
        _descent(table),
    ]
    return Chart(title, "n", SAMPLES, series, y_label=RISK, scale="linear")


def against_n(title: str, settings: Continuous, method: str, variances: Sequence[float]) -> Chart:
    series = []
    for variance, colour in zip(variances, COLOURS, strict=False):
        table = risks(settings.but(noise_variance=variance)).assign(noise_variance=variance)
        series += _series(table[table["method"] == method], colour, f"σ² = {variance:.6f}".rstrip("0"))
    return Chart(title, "n", SAMPLES, [*series, _descent(table)], y_label=RISK, scale="linear")


def against_label_noise(title: str, settings: Continuous) -> Chart:
    series = []
    for variance, colour in zip((0.001, 0.004), COLOURS, strict=False):
        cases = [{"noise_variance": variance, "label_noise": noise} for noise in (1, 4, 8, 12, 16, 20)]
        table = pd.concat(risks(settings.but(**case)).assign(**case) for case in cases)
        label = f"σ² = {variance:g}, N = {settings.n}"
        series += _series(table.query(f"method == 'ensemble' and n == {settings.n}"), colour, label)
    return Chart(
        title,
        "label_noise",
        "Standard deviation of the label noise",
        [*series, _descent(table)],
        y_label=RISK,
        scale="linear",
    )


def against_budget(title: str, settings: Continuous) -> Chart:
    table, series = risks(settings), []
    for n, colour in zip((1, settings.n), COLOURS, strict=False):
        series += _series(table.query(f"method == 'ensemble' and n == {n}"), colour, f"Ensemble, N = {n}")
    return Chart(title, "budget", STEPS, [*series, _descent(table)], y_label=RISK, scale="linear")


def with_rates(title: str, settings: Continuous, *, n: int) -> Chart:
    """`expected` is exact for any N, so `settings.n` can be small."""
    table, theory, series = risks(settings).query("n == 1"), rates(settings.but(n=n)).table, []
    for method, result, count, colour in (("descent", "C.1", 1, DARK), ("ensemble", "C.2", n, COLOURS[0])):
        rows = table.loc[table["method"] == method, ["method", "budget", "bias", "variance", "fluctuation"]]
        left = rows["fluctuation"] / count
        rows = rows.assign(n=count, fluctuation=left, value=rows["bias"] + rows["variance"] + left)
        label = "Descent" if count == 1 else f"Ensemble, N = {n:,}"
        rate = theory[theory["result"] == f"Theorem {result}"].rename(columns={"rate": "value"})
        series += [
            Series(rows, "curve", colour, label),
            Series(rate, "dashes", colour, f"Rate of {result}"),
        ]
    return Chart(title, "budget", STEPS, series, y_label="Expected excess risk", scale="log")


def _series(rows: pd.DataFrame, colour: str, label: str) -> list[Series]:
    simulated = rows.rename(columns={"risk": "value"})
    if rows["exact"].isna().all():
        return [Series(simulated, "curve", colour, label)]
    exact = simulated.drop(columns=["low", "high"]).assign(value=rows["exact"])
    return [Series(simulated, "points", colour, label), Series(exact, "line", colour, kind=f"{label}, exact")]


def _descent(table: pd.DataFrame) -> Series:
    rows = table.query("method == 'descent'").drop(columns="noise_variance", errors="ignore")
    return Series(rows.rename(columns={"risk": "value"}), "dashes", DARK, "Plain descent")
