"""The in-process engine against its rivals, and a forced grid against its longest budget.

    python benchmarks/sampling.py [--batches 8,16,32] [--n 4,16] [--only rivals|ours|grid]

Rivals: 32 samples of SmolLM2-135M in float32 at temperature 1, as 8 problems at N=4 and as 2 at N=16. The prompt is the
"budgeted" template, which follows the paper's, with a budget of 100 and replies cut at 128 tokens. Our time includes
loading the model, storing the run and grading it. The rivals get a loaded model and finished prompts, and each is
credited with its best of `--batches`. To save time the default is 16 alone; the first line sweeps them.

Grid: the same model, with its end-of-sequence token disabled so that every chain reaches every budget.
"""

import argparse
import json
import logging
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils.logging import disable_progress_bar

from llm_eval import Sampling, load_problems, sample
from llm_eval.templates import load_template

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLES, BUDGET, MAX_TOKENS = 32, 100, 128
GRID, GRID_CHAINS = (16, 32, 64, 128, 256, 512), 8
DISTRIBUTION = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}
GSM8K = Path(__file__).parents[2] / "shared/data/gsm8k_test.jsonl"
PROBLEMS = str(GSM8K) if GSM8K.is_file() else "gsm8k"

logging.disable(logging.WARNING)
disable_progress_bar()
template = load_template("budgeted", "prompted")
tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")


def prompts(n: int) -> list[str]:
    questions = [template.render(problem.question, BUDGET) for problem in load_problems(PROBLEMS, limit=SAMPLES // n)]
    chats = [[{"role": "user", "content": question}] for question in questions]
    return tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)


def generate(texts: list[str], n: int, batch: int) -> int:
    """A batch above N takes several problems in one call, and one below N takes several calls for a problem."""
    texts, problems, tokens = texts * max(1, n // batch), max(1, batch // n), 0
    for start in range(0, len(texts), problems):
        given = tokenizer(texts[start : start + problems], padding=True, add_special_tokens=False, return_tensors="pt")
        output = model.generate(
            **given,
            **DISTRIBUTION,
            num_return_sequences=min(n, batch),
            max_new_tokens=MAX_TOKENS,
            stop_strings=list(template.stop),
            tokenizer=tokenizer,
        )
        tokens += int((output[:, given.input_ids.shape[1] :] != model.generation_config.pad_token_id).sum())
    return tokens


def lm_eval_hf(texts: list[str], n: int, batch: int) -> int:
    """With ``repeats: N``, lm-eval's evaluator hands its model each request N times."""
    how = {**DISTRIBUTION, "until": list(template.stop), "max_gen_toks": MAX_TOKENS}
    requests = [
        Instance("generate_until", {}, (text, how), index) for index, text in enumerate(texts) for _ in range(n)
    ]
    replies = HFLM(model, tokenizer=tokenizer, batch_size=batch).generate_until(requests, disable_tqdm=True)
    return sum(map(len, tokenizer(replies, add_special_tokens=False).input_ids))


def ours(**settings: object) -> int:
    with tempfile.TemporaryDirectory() as folder:
        table = sample(Sampling(engine="transformers", problems=PROBLEMS, **settings), folder, progress=False)
    if settings["mode"] == "forced" and (table.ending != "forced").any():
        raise SystemExit("A chain ended early, which would flatter the grid.")
    return int(table.tokens[table.budget == table.budget.max()].sum())


def timed(name: str, job: Callable[[], int]) -> float:
    torch.manual_seed(0)
    start, cpu = time.perf_counter(), time.process_time()
    tokens = job()
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    print(f"  {name:28} {seconds:6.1f} s  ({cpu:6.1f} s of CPU) {tokens:6} tokens", flush=True)
    return seconds


def against_rivals(n: int, batches: list[int], only: str | None) -> None:
    texts = prompts(n)
    print(f"N={n}, {len(texts)} problems, {len(tokenizer.encode(texts[0]))} tokens in the first prompt")
    job = {"mode": "prompted", "budgets": (BUDGET,), "max_tokens": MAX_TOKENS, "n": n, "limit": len(texts)}
    mine = timed("ttc-bridge", partial(ours, model=MODEL, **job))
    if only != "ours":
        runs = [(rival, batch) for batch in batches for rival in (generate, lm_eval_hf)]
        best = min(timed(f"{rival.__name__}, batch {batch}", partial(rival, texts, n, batch)) for rival, batch in runs)
        print(f"  {best / mine:.1f} times as fast as the faster rival")


def forced_grid() -> None:
    print(f"Forced budgets, {GRID_CHAINS} chains of {GRID[-1]} tokens")
    with tempfile.TemporaryDirectory() as endless:
        model.save_pretrained(endless)
        tokenizer.save_pretrained(endless)
        for name, field in (("generation_config.json", "eos_token_id"), ("tokenizer_config.json", "eos_token")):
            path = Path(endless, name)
            path.write_text(json.dumps(json.loads(path.read_text()) | {field: None}))
        job = partial(ours, model=endless, mode="forced", limit=2, n=GRID_CHAINS // 2)
        alone = timed(f"{GRID[-1]} alone", partial(job, budgets=GRID[-1:]))
        grid = timed(",".join(map(str, GRID)), partial(job, budgets=GRID))
    print(f"  {grid / alone:.2f} times as long as the longest budget alone")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--batches", default="16", help="the rivals' batch sizes to try")
parser.add_argument("--n", default="4,16")
parser.add_argument("--only", choices=["rivals", "ours", "grid"])
options = parser.parse_args()
if options.only != "grid":
    for n in map(int, options.n.split(",")):
        against_rivals(n, [int(batch) for batch in options.batches.split(",")], options.only)
if options.only in (None, "grid"):
    forced_grid()
