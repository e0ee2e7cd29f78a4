"""Score the default forecast where it was not meant to be at home, against truths that are known.

python benchmarks/stress.py ../shared/data
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bridge
import synthetic

DRAWS, PROBLEMS = 4, 300
RNG = np.random.default_rng(7)
# The paper's Figures 1 and 2(f) to 2(h): examples, dim, step size and label noise.
SIMULATIONS = [(4, 48, 0.25, 0.5), (1, 10, 1, 0), (1, 2, 1, 0.1), (5, 10, 1, 0.1)]


def true_vote(shares):
    """The vote of 64, where column 0 is the right answer."""
    counts = RNG.multinomial(64, shares / shares.sum(axis=1, keepdims=True), size=(400, len(shares)))
    leads = counts == counts.max(axis=-1, keepdims=True)
    return (leads[..., 0] / leads.sum(axis=-1)).mean()


def simulated(budget):
    for seed, (examples, dim, step, noise) in enumerate(SIMULATIONS * DRAWS):
        task = {"examples": examples, "dim": dim, "step_size": step, "label_noise": noise, "tasks": PROBLEMS}
        exact = synthetic.exact(synthetic.Binary(**task, budgets=(budget,), seed=seed))
        shares = exact.sort_values(["problem", "correct"]).probability.to_numpy().reshape(-1, dim)[:, ::-1]
        yield (
            synthetic.simulate(synthetic.Binary(**task, budgets=(1, 2, 4, 8), n=8, seed=seed)),
            budget,
            true_vote(shares),
        )


def pools(populations):
    for shares in populations * DRAWS:
        answers = (shares.cumsum(axis=1)[:, None] < RNG.random((len(shares), 8, 1))).sum(axis=2).ravel()
        pilot = pd.DataFrame({"problem": np.arange(len(answers)) // 8, "answer": answers, "correct": answers == 0})
        yield pilot, None, true_vote(shares)


def capped(data):
    """Recorded replies, given no answer where they are longer than the budget."""
    for path in sorted((data / "pools").glob("boinf*.parquet")):
        pool = pd.read_parquet(path)

        def cut(rows, budget):
            done = rows.tokens <= budget
            columns = {"answer": rows.answer.where(done), "correct": rows.correct & done, "finished": done}
            return rows.assign(**columns, tokens=rows.tokens.clip(upper=budget), budget=budget, mode="capped")

        few = pool.sample(frac=1, random_state=0).groupby("problem").head(16)
        for longest in pool.tokens.quantile([0.25, 0.5, 0.75]).astype(int):
            pilot = pd.concat(cut(few, longest // part) for part in (4, 2, 1))
            yield pilot, 3 * longest, bridge.curves(cut(pool, 3 * longest), n=64).value[0]


def score(cases):
    rows = []
    for pilot, budget, truth in cases:
        ours, flat = (bridge.forecast(pilot, 64, budget, method=method).table.iloc[0] for method in ("auto", "no-gain"))
        rows.append((abs(flat.value - truth), abs(ours.value - truth), ours.low <= truth <= ours.high))
    return [len(rows), *(100 * np.mean(rows, axis=0)).round(1)]


if __name__ == "__main__":
    hurting = [RNG.dirichlet(weights, PROBLEMS) for weights in [(2, 3.5, 0.5, 0.5), (3, 6, 1), (1, 2, *[0.1] * 8)]]
    identical = [
        np.tile(row, (PROBLEMS, 1)) for row in [(0.35, 0.6, 0.05), (0.3, 0.45, *[0.025] * 10), (0.4, 0.2, 0.2, 0.2)]
    ]
    tracks = {
        "simulator, 8 steps": simulated(8),
        "simulator, 8 -> 24 steps": simulated(24),
        "votes hurt": pools(hurting),
        "identical problems": pools(identical),
        "capped, 3 times the budget": capped(Path(sys.argv[1])),
    }
    scores = {name: score(cases) for name, cases in tracks.items()}
    print(pd.DataFrame(scores, index=["cases", "no gain", "auto", "covered"]).T.to_string())
