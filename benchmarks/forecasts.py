"""Score the default forecast on each source of recorded samples, with its constants chosen without that source.

    python benchmarks/forecasts.py ../shared

The cases, truths and baselines are those of the scoreboard in that folder. For each source, "left out" picks the
constants below that do best on all the other sources, and "shipped" uses the package's own.
"""

import itertools
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import bridge
from bridge.forecasting import passes, trend, vote_kinds

VOTES = vote_kinds, {"EXTREME_BONUS": (0, 1.5), "AGREEMENT_CURVATURE": (0.1, 0.3), "LONG_TAIL_BONUS": (0, 1)}
LENGTH = trend, {"LATE_DISCOUNT": (1, 1.5, 2), "SOLVED_WEIGHT": (0.01, 0.5, 1), "MANY_VOTES_BOOST": (1, 1.2, 1.4)}
PASS = passes, {"HARD_CURVATURE": (0.015, 0.025, 0.04), "DEVIATION": (0.2, 0.4, 0.8)}
TRACKS = {
    "votes": ("pools", *VOTES),
    "length": ("grids", *LENGTH),
    "corner": ("grids", *VOTES),
    "pass": ("counts", *PASS),
}
FAMILIES = ("pythia", "llama-3", "mistral", "gemma", "deepseek", "qwen3", "qwen")


def source(path):
    """The problem set's origin for pools, the model for grids, and the model's family for counts."""
    publisher, model, problems = path.stem.lower().split("__")
    if path.parent.name == "pools":
        return problems[:4] if publisher == "boinf" else publisher
    return model if path.parent.name == "grids" else next(family for family in FAMILIES if family in model)


def cases_of(scoreboard, track, folder):
    rng = np.random.default_rng(1)
    for path in sorted(folder.glob("*.parquet")):
        with mock.patch.object(scoreboard, "tables", return_value=[pd.read_parquet(path)]):
            for case in scoreboard.TRACKS[track](folder, 6, rng):
                yield source(path), case


def forecasts(cases):
    vote_kinds.kinds.cache_clear()
    passes._basis.cache_clear()
    return pd.DataFrame([bridge.forecast(case.pilot, **case.ask).table.iloc[0] for case in cases]).reset_index()


def score(scoreboard, data, track):
    folder, module, grid = TRACKS[track]
    sources, cases = zip(*cases_of(scoreboard, track, data / folder), strict=True)
    sources, truth = pd.Series(sources), np.array([case.truth for case in cases])
    errors = []
    for values in itertools.product(*grid.values()):
        with mock.patch.multiple(module, **dict(zip(grid, values, strict=True))):
            errors.append((forecasts(cases).value - truth).abs())
    errors = pd.concat(errors, axis=1, ignore_index=True)
    shipped = forecasts(cases)
    table = pd.DataFrame([case.baselines for case in cases]).sub(truth, axis=0).abs()
    table["shipped"] = (shipped.value - truth).abs()
    table["left out"] = [errors[errors[sources != name].mean().idxmin()][case] for case, name in sources.items()]
    table["covered"] = (shipped.low <= truth) & (truth <= shipped.high)
    by_source = table.groupby(sources).mean()
    by_source.loc["all"] = table.mean()
    return (100 * by_source).round(2)


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    import scoreboard

    for track in sys.argv[2:] or TRACKS:
        print(f"\n{track}\n{score(scoreboard, Path(sys.argv[1], 'data'), track).to_string()}", flush=True)
