"""Sampling through a server: against lm-eval, and against a bare client.

    python benchmarks/sampling_servers.py [--only ours|instant|sglang|memory]

instant: 128 and 1,024 problems at N=64 on the "budgeted" template, from a separate server that answers at once.
Both sides build the prompts, sample, grade and write every reply to disk; imports are not timed. lm-eval's
``local-completions`` is credited with its best concurrency and batch size; the larger job tries the best two.
"ours" is this part without lm-eval.

sglang: the same requests to a real SGLang server on the CPU, from us and from a client that only sends them. It needs
the environment that `make test-sglang` installs.

memory, only when asked for: the peak memory of `ttc sample` at 100,000 and at 1,000,000 samples.
"""

import argparse
import asyncio
import contextlib
import io
import logging
import os
import shlex
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import aiohttp
import datasets
from transformers import AutoTokenizer

from llm_eval import Sampling, load_problems, sample
from llm_eval.engines import launcher
from llm_eval.templates import load_template

MODEL, BUDGET = "HuggingFaceTB/SmolLM2-135M-Instruct", 100
ROOT = Path(__file__).parents[1]
GSM8K = ROOT.parent / "shared/data/gsm8k_test.jsonl"
PROBLEMS = str(GSM8K) if GSM8K.is_file() else "gsm8k"
JOB = {"model": MODEL, "problems": PROBLEMS, "mode": "prompted", "budgets": (BUDGET,)}
LM_EVAL_SETTINGS = [(1, 512), (4, 64), (4, 512), (16, 16)]  # Concurrency and batch size.
SIZES = [{"limit": 128, "n": 64}, {"limit": 1024, "n": 64}]
template = load_template("budgeted", "prompted")


def timed(name: str, job: Callable[[], int], unit: str) -> float:
    start, cpu = time.perf_counter(), time.process_time()
    count = job()
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    print(f"  {name:38} {count / seconds:8.1f} {unit} a second  ({count:,} in {seconds:.1f} s, {cpu:.2f} s of CPU)")
    return count / seconds


@contextlib.contextmanager
def instant_server() -> Iterator[str]:
    command = [sys.executable, Path(__file__).with_name("instant_server.py"), MODEL]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def ours(measure: Callable = len, **settings: object) -> int:
    with tempfile.TemporaryDirectory() as folder:
        return int(measure(sample(Sampling(**JOB, **settings), folder, progress=False)))


def lm_eval(server: str, concurrency: int, batch: int, limit: int, n: int) -> int:
    """Its GSM8K self-consistency task, on our prompt."""
    from lm_eval import simple_evaluate
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.tasks import TaskManager

    rows = [{"text": template.render(p.question, BUDGET), "gold": p.gold} for p in load_problems(PROBLEMS, limit=limit)]
    steps = [{"function": "regex", "regex_pattern": "##(.+?)##"}, {"function": "majority_vote"}]
    task = {
        "task": "votes",
        "custom_dataset": lambda **_: {"test": datasets.Dataset.from_list(rows)},
        "test_split": "test",
        "doc_to_text": "text",
        "doc_to_target": "gold",
        "output_type": "generate_until",
        "generation_kwargs": {"until": list(template.stop), "do_sample": True, "temperature": 1, "max_gen_toks": 1024},
        "repeats": n,
        "filter_list": [{"name": "vote", "filter": [*steps, {"function": "take_first"}]}],
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    address = {"base_url": f"{server}/v1/completions", "tokenizer_backend": "huggingface"}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        tracker = EvaluationTracker(output_path=folder)
        results = simple_evaluate(
            model="local-completions",
            model_args={"model": MODEL, **address, "num_concurrent": concurrency},
            batch_size=batch,
            tasks=[task],
            task_manager=TaskManager(include_defaults=False),  # This spares it seconds of reading its other tasks.
            apply_chat_template=True,
            bootstrap_iters=0,
            torch_random_seed=None,
            evaluation_tracker=tracker,
        )
        samples = results.pop("samples")
        tracker.save_results_aggregated(results, samples)
        tracker.save_results_samples("votes", samples["votes"])
    return sum(len(row["resps"][0]) for row in samples["votes"])


def against_lm_eval(*, rival: bool) -> None:
    settings = LM_EVAL_SETTINGS
    with instant_server() as server:
        ours(server=server, limit=1, n=2)  # For the imports.
        if rival:
            lm_eval(server, 2, 1, limit=2, n=2)
        for size in SIZES:
            print(f"A server that answers at once, {size['limit']} problems at N={size['n']}")
            rates = {
                api: timed(f"ttc-bridge, --api {api}", partial(ours, server=server, api=api, **size), "samples")
                for api in ("sglang", "openai")
            }
            if rival:
                theirs = {
                    how: timed(
                        "lm-eval, concurrency {}, batch {}".format(*how),
                        partial(lm_eval, server, *how, **size),
                        "samples",
                    )
                    for how in settings
                }
                settings = sorted(theirs, key=theirs.get)[-2:]
                for api, rate in rates.items():
                    print(f"  --api {api}: {rate / max(theirs.values()):.2f} times lm-eval's best")


def bare_client(server: str, prompts: list[list[int]], n: int, max_tokens: int) -> int:
    how = {"temperature": 1.0, "max_new_tokens": max_tokens, "stop": list(template.stop)}

    async def one(session: aiohttp.ClientSession, seed: int, prompt: list[int]) -> int:
        body = {"input_ids": prompt, "sampling_params": how | {"sampling_seed": seed}}
        async with session.post(f"{server}/generate", json=body) as response:
            return (await response.json())["meta_info"]["completion_tokens"]

    async def every() -> int:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
            repeated = [prompt for prompt in prompts for _ in range(n)]
            return sum(await asyncio.gather(*(one(session, *numbered) for numbered in enumerate(repeated))))

    return asyncio.run(every())


def against_a_bare_client() -> None:
    print("A real SGLang server")
    command = [str(ROOT / ".venv-sglang/bin/python"), str(ROOT / "tests/sglang_cpu/launch.py")]
    os.environ.setdefault("TTC_SGLANG_COMMAND", shlex.join(command))
    limit, size = 2, {"n": 8, "max_tokens": 32}
    chats = [
        [{"role": "user", "content": template.render(p.question, BUDGET)}] for p in load_problems(PROBLEMS, limit=limit)
    ]
    prompts = AutoTokenizer.from_pretrained(MODEL).apply_chat_template(chats, add_generation_prompt=True).input_ids
    with (
        tempfile.TemporaryDirectory() as scratch,
        launcher.serve(Sampling(model=MODEL), Path(scratch, "log")) as server,
    ):
        clients = {
            "bare client": partial(bare_client, server.address, prompts, **size),
            "ttc-bridge": partial(ours, lambda table: table.tokens.sum(), server=server.address, limit=limit, **size),
        }
        ours(server=server.address, limit=1, n=2, max_tokens=2)
        rates = dict.fromkeys(clients, 0.0)
        for name in (*clients, *reversed(clients)):  # This order cancels a drift in the machine's speed.
            urllib.request.urlopen(f"{server.address}/flush_cache?timeout=30").close()
            rates[name] += timed(name, clients[name], "tokens")
    print(f"  {rates['ttc-bridge'] / rates['bare client']:.1%} of the bare client's rate")


def peak_memory() -> None:
    print("Peak memory of ttc sample")
    with instant_server() as server:
        for n in (100, 1000):
            with tempfile.TemporaryDirectory() as folder:
                options = ["--model", MODEL, "--server", server, "--problems", PROBLEMS, "--limit", 1000, "--n", n]
                options += ["--mode", "prompted", "--budgets", BUDGET, "--out", folder, "--quiet"]
                start = time.perf_counter()
                command = [Path(sys.executable).with_name("ttc"), "sample", *map(str, options)]
                _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
                if status:
                    raise SystemExit("ttc sample failed.")
                disk = sum(path.stat().st_size for path in Path(folder).rglob("*"))
            print(
                f"  {1000 * n:9,} samples: {usage.ru_maxrss / 1024:6.0f} MiB, {disk / 2**20:.0f} MiB on disk, "
                f"{time.perf_counter() - start:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["ours", "instant", "sglang", "memory"])
    only = parser.parse_args().only
    logging.disable(logging.WARNING)
    sys.stdout.reconfigure(line_buffering=True)
    if only in (None, "instant", "ours"):
        against_lm_eval(rival=only != "ours")
    if only in (None, "sglang"):
        against_a_bare_client()
    if only == "memory":
        peak_memory()
