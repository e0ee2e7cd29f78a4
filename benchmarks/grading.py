"""Grading against Math-Verify: agreement with published verdicts, and speed from a cold start.

    python benchmarks/grading.py

Each grader runs in fresh processes. Our times include imports and any worker that the replies start. Math-Verify's
leave its import out, and it parses each gold answer once. Needs the recorded replies in ../shared.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

COMPLETIONS = Path(__file__).resolve().parents[2] / "shared/data/completions"
ROUNDS = 3


def with_grade(texts, golds):
    start = time.perf_counter()
    from llm_eval.grading import grade

    return [grade(text, gold).correct for text, gold in zip(texts, golds, strict=True)], time.perf_counter() - start


def with_grade_all(texts, golds):
    start = time.perf_counter()
    from llm_eval.grading import grade_all

    return [grade.correct for grade in grade_all(texts, golds)], time.perf_counter() - start


def with_math_verify(texts, golds):
    from math_verify import parse, verify

    start = time.perf_counter()
    parsed = {gold: parse(f"${gold}$") for gold in set(golds)}
    verdicts = [verify(parsed[gold], parse(text)) for text, gold in zip(texts, golds, strict=True)]
    return verdicts, time.perf_counter() - start


GRADERS = {"Math-Verify": with_math_verify, "grade": with_grade, "grade_all": with_grade_all}


def in_a_fresh_process(name, job):
    done = subprocess.run([sys.executable, __file__, name], input=job, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def main():
    import pandas as pd

    if not (files := sorted(COMPLETIONS.glob("*.parquet"))):
        sys.exit(f"There are no recorded replies in {COMPLETIONS}.")
    replies = pd.concat([pd.read_parquet(file).assign(source=file.stem) for file in files], ignore_index=True)
    job = json.dumps([list(replies["text"]), list(replies["gold"])])
    seconds = dict.fromkeys(GRADERS, float("inf"))
    for _ in range(ROUNDS):
        for name in GRADERS:
            replies[name], taken = in_a_fresh_process(name, job)
            seconds[name] = min(seconds[name], taken)

    print(f"{len(replies):,} replies, best of {ROUNDS}")
    for name, taken in seconds.items():
        ratio = seconds["Math-Verify"] / taken
        print(f"  {name:12} {taken:6.2f} s {len(replies) / taken:8,.0f} a second {ratio:6.1f} times Math-Verify")
    for name in GRADERS:
        agrees = replies[name] == replies["correct"]
        counts = (f"{source}: {same.sum():,} of {len(same):,}" for source, same in agrees.groupby(replies["source"]))
        print(f"{name} agrees on {agrees.mean():.2%} ({'; '.join(counts)})")
        for row in replies[~agrees].itertuples():
            print(f"  gold {row.gold}, published {row.correct}, reply ends {row.text[-60:]!r}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        json.dump(GRADERS[sys.argv[1]](*json.load(sys.stdin)), sys.stdout)
    else:
        main()
