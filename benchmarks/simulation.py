"""Time `synthetic.simulate` against the plain numpy way: every step, for all chains at once.

Run: python benchmarks/simulation.py
The plain way stops at arrays, so only `simulate` pays for building the table.
"""

from timeit import repeat

import numpy as np

from synthetic import Binary, simulate
from synthetic.binary.tasks import draw_tasks

LONG = (1, 2, 5, 10, 20, 50, 100)
CASES = {
    "Figure 1": Binary(tasks=500),
    "Figure 2(e)": Binary(examples=40, dim=30, sparsity=2, step_size=1 / 40, label_noise=0.1, budgets=LONG, tasks=100),
    "Figure 2(f)": Binary(examples=1, dim=10, step_size=1, label_noise=0, budgets=LONG, tasks=1000),
    "Figure 2(h)": Binary(examples=5, dim=10, step_size=1, label_noise=0.1, tasks=2000),
    "d=200, k=3": Binary(examples=50, dim=200, sparsity=3, step_size=0.5, label_noise=0.1, tasks=100),
}


def plain(settings: Binary) -> float:
    """The accuracy at the last budget. An exponential race picks without replacement in one pass."""
    rng = np.random.default_rng(0)
    [tasks] = draw_tasks(settings, settings.tasks)
    w, cuts = np.zeros((settings.tasks, settings.n, settings.dim)), []
    for step in range(1, settings.budgets[-1] + 1):
        output = w - settings.step_size / settings.examples * (w @ tasks.x.mT - tasks.y[:, None]) @ tasks.x
        race = rng.standard_exponential(w.shape) / np.maximum(output, 1e-200)
        if settings.sparsity == 1:
            ones = race.argmin(axis=2, keepdims=True)
        else:
            ones = race.argpartition(settings.sparsity, axis=2)[..., : settings.sparsity]
        w = np.zeros_like(w)
        np.put_along_axis(w, ones, 1, axis=2)
        if step in settings.budgets:
            cuts.append(np.sort(ones, axis=2))
    return float((cuts[-1] == tasks.truth.T[:, None]).all(axis=2).mean())


def ours(settings: Binary) -> float:
    table = simulate(settings)
    return float(table["correct"][table["budget"] == settings.budgets[-1]].mean())


def main() -> None:
    print(f"{'':12} {'plain':>8} {'simulate':>9} {'ratio':>6}  accuracies")
    for name, settings in CASES.items():
        slow, fast = (min(repeat(lambda way=way, s=settings: way(s), number=1, repeat=3)) for way in (plain, ours))
        print(f"{name:12} {slow:7.2f}s {fast:8.2f}s {slow / fast:6.1f}  {plain(settings):.3f} {ours(settings):.3f}")


if __name__ == "__main__":
    main()
