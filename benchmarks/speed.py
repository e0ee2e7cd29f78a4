"""Time curves and forecasts, through Python and through the command, beside the usual inexact curves.

python benchmarks/speed.py
"""

import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bridge


def table(problems, budgets, samples):
    """A hard case for exact votes: few problems are unanimous, and each has dozens of wrong answers."""
    rng = np.random.default_rng(0)
    cell, sample = np.divmod(np.arange(problems * budgets * samples), samples)
    problem, step = np.divmod(cell, budgets)
    right = rng.random(len(cell)) < (rng.beta(1, 0.7, problems)[problem] * (step + 2) / (budgets + 1))
    answer = np.where(right, 0, rng.geometric(rng.uniform(0.05, 0.6, problems)[problem]))
    columns = {"problem": problem.astype(str), "budget": 64 << step, "sample": sample, "answer": answer.astype(str)}
    return pd.DataFrame(columns).assign(correct=right)


def usual_curves(samples):
    """Ten shuffles of each cell, and a Counter for the first N of each. It gives no interval."""
    wins = Counter()
    for (budget, _), cell in samples.groupby(["budget", "problem"]).answer:
        answers = cell.tolist()
        ns = [1 << power for power in range(len(answers).bit_length())]
        for _ in range(10):
            random.shuffle(answers)
            for n in ns:
                wins[budget, n] += Counter(answers[:n]).most_common(1)[0][0] == "0"
    return wins


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*arguments):
    """Run `ttc`, and return its peak memory in GB. getrusage would count this process's memory too."""
    code = "from bridge.cli import app; app(standalone_mode=False); print(open('/proc/self/status').read())"
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], check=True, capture_output=True, text=True
    )
    return int(re.search(r"VmHWM:\s*(\d+)", done.stdout)[1]) / 1e6


def main(folder):
    bridge.forecast(table(5, 1, 4))  # Imports are the command's cost, not the function's.
    for shape in [(30, 12, 128), (1319, 1, 8), (1319, 8, 256), (13_190, 8, 256), (100, 1, 10_000)]:
        samples, path = table(*shape), folder / "samples.parquet"
        samples.to_parquet(path)
        usual, exact = (seconds(partial(curves, samples)) for curves in (usual_curves, bridge.curves))
        timings = {
            "usual curves": usual,
            "curves": exact,
            "ttc curves": seconds(partial(command, "curves", path)),
            "forecast": seconds(partial(bridge.forecast, samples, n=4 * shape[2])),
            "ttc forecast": seconds(partial(command, "forecast", path, "--n", 4 * shape[2])),
        }
        memory = command("curves", path)
        listed = ", ".join(f"{name} {value:.2f} s" for name, value in timings.items())
        print(
            f"{' x '.join(map(str, shape))}: {listed}; {usual / exact:.1f} times as fast; {memory:.2f} GB for curves",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
