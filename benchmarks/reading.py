"""Read ten million samples and measure their curves: time beside pandas' own readers, and peak memory.

    python benchmarks/reading.py [ROWS]

Each figure comes from a process of its own. The files take 1.6 GB in the temporary folder. pandas holds all of a
JSON Lines file as Python objects, so the two readers are compared on its first tenth.
"""

import itertools
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import bridge
from bridge.loading import read

BUDGETS, SAMPLES = 2 ** np.arange(7, 12), 100
PANDAS = {
    ".parquet": pd.read_parquet,
    ".csv": pd.read_csv,
    ".jsonl": lambda path: pd.read_json(path, lines=True),
}


def make(folder: Path, rows: int) -> None:
    rng, index = np.random.default_rng(0), np.arange(rows)
    problem, budget = index // (SAMPLES * len(BUDGETS)), BUDGETS[index // SAMPLES % len(BUDGETS)]
    miss = rng.geometric(rng.uniform(0.2, 0.9, problem[-1] + 1)[problem]) - 1
    table = pa.table(
        {
            "problem": pa.array(problem).cast(pa.string()),
            "budget": budget,
            "sample": index % SAMPLES,
            "answer": pa.array(problem % 997 + miss).cast(pa.string()),
            "correct": miss == 0,
            "tokens": rng.integers(1, budget),
            "score": rng.random(rows).round(6),
        }
    )
    pyarrow.csv.write_csv(table, folder / "samples.csv")
    frame = table.to_pandas()
    frame.to_parquet(folder / "samples.parquet")
    for start in range(0, rows, 500_000):
        frame[start : start + 500_000].to_json(folder / "samples.jsonl", orient="records", lines=True, mode="a")
    with (folder / "samples.jsonl").open() as whole, (folder / "tenth.jsonl").open("w") as tenth:
        tenth.writelines(itertools.islice(whole, rows // 10))


def plain(path: Path) -> float:
    start = time.perf_counter()
    PANDAS[path.suffix](path)
    return time.perf_counter() - start


def ours(path: Path) -> tuple[float, float, float]:
    """Seconds to read and check, seconds for the curves, and the peak in GB."""
    start = time.perf_counter()
    samples = read(path)
    loaded = time.perf_counter()
    bridge.curves(samples)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return loaded - start, time.perf_counter() - loaded, peak / 1e9


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    with tempfile.TemporaryDirectory() as name:
        alone(make, Path(name), rows)
        print(f"{rows:,} rows       bridge.read   curves   peak memory   pandas   pandas / bridge.read")
        for file in ("samples.parquet", "samples.csv", "samples.jsonl", "tenth.jsonl"):
            reading, measuring, peak = alone(ours, Path(name, file))
            line = f"{file:22}{reading:9.2f} s{measuring:7.1f} s{peak:11.2f} GB"
            if file != "samples.jsonl":
                theirs = alone(plain, Path(name, file))
                line += f"{theirs:7.2f} s{theirs / reading:10.2f}"
            print(line, flush=True)
