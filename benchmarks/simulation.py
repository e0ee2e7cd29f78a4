"""Time the simulators against the plain NumPy way: every step, for all tasks and paths at once.

Run: python benchmarks/simulation.py
The plain way stops at arrays, so only the library pays for its tables, and for best-of-N and the exact risks.
It has the same tasks, and each time is followed by the risk or accuracy that was found at the last budget.
"""

import os
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from synthetic import Binary, Continuous, binary, continuous, gaps, risks, simulate

LONG = (1, 2, 5, 10, 20, 50, 100)
BINARY = {
    "Figure 1": Binary(tasks=500),
    "Figure 2(e)": Binary(examples=40, dim=30, sparsity=2, step_size=1 / 40, label_noise=0.1, budgets=LONG, tasks=100),
    "Figure 2(f)": Binary(examples=1, dim=10, step_size=1, label_noise=0, budgets=LONG, tasks=1000),
    "Figure 2(g)": Binary(examples=1, dim=2, step_size=1, label_noise=0.1, tasks=2000),
    "Figure 2(h)": Binary(examples=5, dim=10, step_size=1, label_noise=0.1, tasks=2000),
}
MANY_STATES = Binary(examples=50, dim=200, sparsity=3, step_size=0.5, label_noise=0.1, tasks=100)
CONTINUOUS = {
    "Constant noise": Continuous(),
    "Linear noise": Continuous(noise="linear", noise_variance=0.004, label_noise=16),
}


def plain_binary(settings: Binary, pick: Callable) -> float:
    rng = np.random.default_rng(0)
    [tasks] = binary.tasks.draw_tasks(settings, settings.tasks)
    kept, drive = affine_step(tasks.x, tasks.y, settings.step_size)
    w, cuts = np.zeros((settings.tasks, settings.n, settings.dim)), []
    for step in range(1, settings.budgets[-1] + 1):
        ones = pick(np.maximum(w @ kept + drive, 1e-200), settings.sparsity, rng)
        w.fill(0)
        np.put_along_axis(w, ones, 1, axis=2)
        if step in settings.budgets:
            cuts.append(np.sort(ones, axis=2))
    return float((cuts[-1] == tasks.truth.T[:, None]).all(axis=2).mean())


def race(odds: np.ndarray, sparsity: int, rng: np.random.Generator) -> np.ndarray:
    """An exponential race picks without replacement in one pass."""
    times = rng.standard_exponential(odds.shape) / odds
    return times.argmin(axis=2, keepdims=True) if sparsity == 1 else times.argpartition(sparsity)[..., :sparsity]


def inverse_cdf(odds: np.ndarray, sparsity: int, rng: np.random.Generator) -> np.ndarray:
    ones = []
    for _ in range(sparsity):
        if ones:
            np.put_along_axis(odds, ones[-1], 0, axis=2)
        running = odds.cumsum(axis=2)
        ones.append((running > rng.random((*odds.shape[:2], 1)) * running[..., -1:]).argmax(axis=2, keepdims=True))
    return np.concatenate(ones, axis=2)


def plain_continuous(settings: Continuous) -> float:
    rng, tasks = np.random.default_rng(0), list(continuous.draw_tasks(settings))
    x, y, truth = (np.array([getattr(task, name) for task in tasks]) for name in ("x", "y", "truth"))
    kept, drive = affine_step(x, y, settings.step_size)
    w = np.zeros((settings.tasks, settings.n, settings.dim))
    for _ in range(settings.budgets[-1]):
        w = w @ kept
        w += drive
        noise = rng.standard_normal(w.shape)
        noise *= (
            -settings.variance * np.vecdot(noise, w)[..., None]
            if settings.noise == "linear"
            else settings.variance**0.5
        )
        w += noise
    return float(((w.mean(axis=1) - truth) ** 2 @ settings.eigenvalues).mean() / 2)


def affine_step(x: np.ndarray, y: np.ndarray, step_size: float) -> tuple[np.ndarray, np.ndarray]:
    """A gradient step as one product and one sum."""
    scaled = x * (step_size / x.shape[1])
    return np.eye(x.shape[2]) - x.mT @ scaled, y[:, None] @ scaled


def our_binary(settings: Binary) -> float:
    correct = simulate(settings)["correct"].to_numpy()
    return float(correct.reshape(settings.tasks, -1, settings.n)[:, -1].mean())


def our_continuous(settings: Continuous) -> float:
    return float(risks(settings).query("method == 'ensemble'")["risk"].iloc[-1])


def our_exact(settings: Binary) -> float:
    return float(gaps(settings)["chance"].to_numpy().reshape(settings.tasks, -1)[:, -1].mean())


def compare(name: str, plain_ways: list[Callable[[], float]], our_ways: list[Callable[[], float]]) -> None:
    """Every way takes its best of three turns, and the fastest plain way counts."""
    ways, found = plain_ways + our_ways, {}
    times = np.zeros((3, len(ways)))
    for turn, place in np.ndindex(times.shape):
        start = perf_counter()
        found[place] = ways[place]()
        times[turn, place] = perf_counter() - start
    slow, ours = times[:, : len(plain_ways)].min(), range(len(plain_ways), len(ways))
    cells = [f"{times[:, way].min():7.3f}s {slow / times[:, way].min():6.1f}x {found[way]:7.3f}" for way in ours]
    print(f"{name:24} {slow:5.2f}s {found[0]:7.3f}", *cells, sep=" | ", flush=True)


def peak_megabytes(work: Callable[[], float]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def start_up(call: str) -> list[float]:
    """The CPU time of a tiny first call in a new process: when numba has to compile, and when it has the result."""
    code = f"from synthetic import *; from time import process_time as now; start = now(); {call}; print(now() - start)"
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return [float(subprocess.check_output([sys.executable, "-c", code], env=environment)) for _ in range(2)]


def main() -> None:
    print(f"{'':24} {'plain NumPy':14} | {'sampled':24} | exact chain")
    for name, case in CONTINUOUS.items():
        compare(f"{name}, N = 64", [partial(plain_continuous, case)], [partial(our_continuous, case)])
    cases = {f"{name}, N = {n}": settings.but(n=n) for name, settings in BINARY.items() for n in (64, 256)}
    for name, case in (cases | {"d = 200, k = 3, N = 64": MANY_STATES}).items():
        ours = [our_binary] if case is MANY_STATES else [our_binary, our_exact]
        compare(
            name,
            [partial(plain_binary, case, pick) for pick in (race, inverse_cdf)],
            [partial(way, case) for way in ours],
        )

    print("\nPeak memory in MB, for 4 tasks, at 100 and at 10,000 steps")
    for name, settings in [*CONTINUOUS.items(), ("Figure 2(e)", BINARY["Figure 2(e)"])]:
        ours = our_binary if isinstance(settings, Binary) else our_continuous
        short, long = (peak_megabytes(partial(ours, settings.but(tasks=4, budgets=(t,)))) for t in (100, 10_000))
        print(f"{name:24} {short:7.2f} {long:7.2f}")

    print("\nStart-up in seconds, which the times above leave out: after installing, and in each later process")
    for call in ("simulate(Binary(tasks=2))", "risks(Continuous(noise='linear', tasks=2, n=1))"):
        print(f"{call:48}", *(f"{seconds:5.2f}" for seconds in start_up(call)))


if __name__ == "__main__":
    main()
