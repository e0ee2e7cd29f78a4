"""Time the embedded engine against transformers' ``generate(num_return_sequences=)`` on the same job.

The job is 16 samples of up to 64 tokens for each of two problems, after the eight worked examples. Our time
includes loading the model, writing the run and grading it; that of `generate` does not.
"""

import sys
import tempfile
import time

from transformers import AutoModelForCausalLM, AutoTokenizer

from llm_eval import Sampling, load_problems, sample
from llm_eval.templates import load_template

MODEL = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
PROBLEMS, N, BUDGET = 2, 16, 64

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
template = load_template("worked", "capped")

start, tokens = time.perf_counter(), 0
for problem in load_problems("arithmetic", limit=PROBLEMS):
    prompt = tokenizer(template.render(problem.question), return_tensors="pt")
    output = model.generate(
        **prompt,
        do_sample=True,
        temperature=1.0,
        top_k=0,
        top_p=1.0,
        num_return_sequences=N,
        max_new_tokens=BUDGET,
        stop_strings=list(template.stop),
        tokenizer=tokenizer,
    )
    tokens += int((output[:, prompt.input_ids.shape[1] :] != model.generation_config.pad_token_id).sum())
theirs = time.perf_counter() - start
print(f"generate    {theirs:6.1f} s  {tokens:5} tokens")

settings = Sampling(
    model=MODEL,
    engine="transformers",
    problems="arithmetic",
    limit=PROBLEMS,
    template="worked",
    mode="capped",
    budgets=(BUDGET,),
    n=N,
)
with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    table = sample(settings, folder, progress=False)
    ours = time.perf_counter() - start
print(f"ttc-bridge  {ours:6.1f} s  {table.tokens.sum():5} tokens  {theirs / ours:.1f} times as fast")
