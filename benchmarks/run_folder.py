"""Time and memory of the run folder alone, with no engine: python benchmarks/run_folder.py [SAMPLES ...]

Each step runs in a process of its own, on replies of 100 tokens. The baseline is the least that any reader of JSON
Lines does: `json.loads` on each line, and `grade` on each reply.
"""

import json
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import llm_eval
from llm_eval.records import Cut, Piece
from llm_eval.store.grids import WHOLE
from llm_eval.store.writing import ask, open_store

PROBLEMS, TOKENS = 1000, 100
WORDS = "so we add the two numbers and then take 3 from 12 which leaves 9 apples in all".split()  # noqa: SIM905


def store(folder: Path, samples: int) -> None:
    """Write whatever is missing. The second time, that is nothing."""
    n, rng = samples // PROBLEMS, random.Random(0)
    settings = llm_eval.Sampling(model="m", problems="arithmetic", limit=PROBLEMS, n=n)
    bodies = [(" ".join(rng.choices(WORDS, k=TOKENS)), rng.choices(range(50_000), k=TOKENS)) for _ in range(1009)]
    with open_store(folder, ask(settings, WHOLE, progress=False)) as (call, log):
        for place, name, (budget,) in call.lacking() if call.missing else ():
            body, ids = bodies[place % len(bodies)]
            text = f"Try {place}: {body}. The answer is \\boxed{{{rng.randrange(20)}}}."
            log.add(Piece(chain=name, keep=0, text=text, ending="eos", ids=ids))
            log.add(Cut(chain=name, budget=budget, keep=len(text), text="", ending="eos", tokens=100, prompt_tokens=9))


def health(folder: Path, samples: int) -> None:
    assert llm_eval.health(folder).table["samples"].sum() == samples


def table(folder: Path, samples: int) -> None:
    assert len(llm_eval.read_run(folder)) == samples


def baseline(folder: Path, samples: int) -> None:
    with (folder / "samples.jsonl").open("rb") as lines:
        records = map(json.loads, lines)
        assert len([llm_eval.grade(line["text"], "7").correct for line in records if line["text"]]) == samples


def measured(step, folder: Path, samples: int) -> tuple[float, float]:
    _ = llm_eval.sample  # Imports are not timed.
    start = time.process_time()
    step(folder, samples)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    steps = {"write": store, "resume": store, "health": health, "read_run": table, "baseline": baseline}
    for samples in map(int, sys.argv[1:] or (100_000, 1_000_000)):
        if samples > 100_000:
            steps.pop("baseline", None)  # It grows in proportion, and is slow.
        with tempfile.TemporaryDirectory() as scratch:
            for name, step in steps.items():
                with ProcessPoolExecutor(1) as pool:
                    seconds, megabytes = pool.submit(measured, step, Path(scratch), samples).result()
                print(f"{samples:>9,} samples  {name:<9} {seconds:5.1f} s of CPU  {megabytes:4.0f} MB at most")
