"""How far the planner's choice lands from the best setting in hindsight, on recorded grids.

    python benchmarks/planning.py ../shared/data/grids

A pilot is 8 samples at budgets up to 16,000. The whole table then gives every setting's true accuracy and cost.
A choice that turns out to cost more than the limit is cut to the samples that the limit really buys.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bridge

LIMITS, DRAWS = (20_000, 100_000, 500_000), 10


def regrets(path: Path, rng: np.random.Generator):
    table = pd.read_parquet(path).assign(mode="forced", finished=lambda t: t.tokens < t.budget)
    truth = bridge.curves(table, n=range(1, 129))
    accuracy = truth.set_index(["budget", "n"]).value
    cost = truth.groupby("budget").tokens.first()
    problem = pd.factorize(table.problem)[0]
    for _ in range(DRAWS):
        order = rng.random((problem.max() + 1, 128)).argsort(axis=1)[problem, table["sample"]]
        pilot = table[(order < 8) & (table.budget <= 16_000)]
        for limit in LIMITS:
            bought = (limit // cost).clip(upper=128).astype(int)
            best = truth.value[truth.n * truth.tokens <= limit].max()
            choice = bridge.plan(pilot, tokens=limit, max_n=128).choice.iloc[0]
            yield {
                "model": path.stem.split("__")[1],
                "limit": limit,
                "plan": best - accuracy.get((choice.budget, min(choice.n, bought[choice.budget])), 0),
                "over the limit, %": choice.n > bought[choice.budget],
                "always 32,000": best - accuracy[32_000, bought[32_000]],
                "always 16,000": best - accuracy[16_000, bought[16_000]],
            }


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(row for path in sorted(Path(sys.argv[1]).glob("*.parquet")) for row in regrets(path, rng))
    points = 100 * rows.set_index(["model", "limit"])
    print("Accuracy points short of the best setting in hindsight")
    print(pd.concat([points.groupby("limit").mean(), points.groupby("model").mean()]).round(2))
    print(points.mean().round(2).to_string())
