"""Fit twins to recorded runs and to simulated ones, and score them on the cells that they did not see.

python benchmarks/twins.py ../shared/data/grids
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bridge
import synthetic


def recorded(folder):
    for path in sorted(folder.glob("*.parquet")):
        samples = bridge.read(path)
        twin = bridge.twin(samples)
        errors = bridge.backtest(samples, hide="corner", pilots=1).summary.set_index("method")["error"]
        checks, mu = twin.checks.set_index("aspect"), twin.laws.set_index("side")["mu"]
        gaps = twin.gaps.query("side == 'model'")
        row = twin.setting.iloc[0].drop(["tasks", "command"]).to_dict() | errors.to_dict()
        for name, aspect in zip(("votes", "verifier", "lead"), checks.index[2:], strict=True):
            row |= {name: checks.loc[aspect, "model"], f"twin's {name}": checks.loc[aspect, "twin"]}
        row |= {"mu": mu.get("model"), "twin's mu": mu.get("twin")}
        row |= {"fitted gap off by": (gaps["fitted"] - gaps["lead"]).abs().mean(), "holds": checks["holds"].sum()}
        yield pd.Series(row, name=path.stem.removeprefix("autotts__"))


def simulated(count=16):
    """Random settings, a quarter of them with two ones to find, which no twin has."""
    rng = np.random.default_rng(2027)
    for number in range(count):
        setting = synthetic.Binary(
            examples=int(rng.integers(1, 13)),
            dim=int(rng.integers(4, 33)),
            sparsity=1 + (number % 4 == 3),
            step_size=float(np.exp(rng.uniform(np.log(0.1), np.log(1.5)))),
            label_noise=float(rng.uniform(0, 1) ** 2),
            budgets=(1, 2, 4, 8, 16, 32),
            n=64,
            seed=number + 1,
        )
        twin = bridge.twin(synthetic.simulate(setting))
        yield {"sparsity": setting.sparsity, **twin.setting[["fit_error", "error"]].iloc[0]}


if __name__ == "__main__":
    print(pd.DataFrame(recorded(Path(sys.argv[1]))).T.to_string(float_format="{:.4g}".format), flush=True)
    print((100 * pd.DataFrame(simulated()).groupby("sparsity").agg(["mean", "max"])).round(1))
