import random
import shutil
from collections import Counter

import httpx
import pandas as pd
import pytest
import torch
from huggingface_hub.errors import GatedRepoError
from scipy import stats
from transformers import AutoConfig, AutoModelForCausalLM

from llm_eval import Sampling, SamplingError, load_problems, read_run, sample
from llm_eval.engines import Request, Workload, attention
from llm_eval.engines.local import LocalEngine
from llm_eval.hub import load_tokenizer
from llm_eval.templates import load_template

SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
EXTRAS = {
    "mistral": {"sliding_window": 24},
    "qwen2": {"use_sliding_window": True, "sliding_window": 24, "max_window_layers": 1},
    "gemma3_text": {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"]},
}


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def tiny(architecture="llama"):
    """A model with random weights, large enough that every token of the context matters."""
    torch.manual_seed(0)
    options = {"vocab_size": 258, "num_hidden_layers": 2, "initializer_range": 0.3, "tie_word_embeddings": False}
    tokens = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None, "max_position_embeddings": 1024}
    config = AutoConfig.for_model(architecture, **SIZES, **options, **tokens, **EXTRAS.get(architecture, {}))
    return AutoModelForCausalLM.from_config(config).eval()


def greedy(model, tokens, limit):
    ids = torch.tensor([tokens])
    output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit, do_sample=False)
    return output[0, len(tokens) :].tolist()


def complete(model, conversations, *, prefix=(), decode=None, **settings):
    """Run one job for each list of requests, and return each request's completion, in order."""
    completions = [[] for _ in conversations]

    def job(requests, received):
        for request in requests:
            received.append((yield request))

    longest = max(len(request.tokens) + request.limit for requests in conversations for request in requests)
    work = Workload(map(job, conversations, completions), len(conversations), list(prefix), longest)
    LocalEngine(model, Sampling(model="tiny", **settings), decode).run(work)
    return [completion for received in completions for completion in received]


@pytest.mark.parametrize(
    ("architecture", "shared"),
    [*((name, 30) for name in attention.ARCHITECTURES), ("llama", 0), ("llama", 300), ("gpt2", 5)],
)
def test_greedy_output_equals_generate_through_rewinds_copies_and_refills(architecture, shared):
    rng, model = random.Random(shared), tiny(architecture)

    def noise(length):
        return rng.choices(range(2, 258), k=length)

    prefix, conversations = noise(shared), []
    for length in (1, 60, 7, 40):
        prompt = prefix + noise(length)
        branches = [prompt + noise(3), prompt, prompt[: shared + 1] + noise(45)]
        conversations += [[Request(tokens, rng.randint(1, 9), 0) for tokens in (prompt, branch)] for branch in branches]
    expected = [greedy(model, request.tokens, request.limit) for requests in conversations for request in requests]
    completions = complete(model, conversations, prefix=prefix, temperature=0, concurrency=5)
    assert [completion.tokens for completion in completions] == expected


def test_a_row_copies_only_what_another_has_already_computed():
    model, prompt = tiny(), list(range(2, 52))
    prompts = [prompt, [*prompt, 9], [*prompt, 9, 9]]
    completions = complete(model, [[Request(tokens, 12, 0)] for tokens in prompts], temperature=0)
    assert [completion.tokens for completion in completions] == [greedy(tiny(), tokens, 12) for tokens in prompts]


@pytest.mark.parametrize("shaping", [{}, {"top_k": 5}, {"top_p": 0.6}], ids=str)
def test_samples_follow_the_models_distribution(shaping):
    model, prompt, count = tiny(), [0, 50, 60], 3000
    chances, tokens = (
        (model(torch.tensor([prompt])).logits[0, -1].detach().double() / 0.7).softmax(-1).sort(descending=True)
    )
    kept = shaping.get("top_k") or int((chances.cumsum(0) - chances < shaping.get("top_p", 2)).sum())
    chances, tokens = chances[:kept] / chances[:kept].sum(), tokens[:kept].tolist()
    completions = complete(model, [[Request(prompt, 1, seed)] for seed in range(count)], temperature=0.7, **shaping)
    drawn = Counter(completion.tokens[0] for completion in completions)
    assert set(drawn) <= set(tokens)
    common = min(kept - 1, int((chances * count > 10).sum()))
    observed = [drawn[token] for token in tokens[:common]]
    expected = (chances[:common] * count).tolist()
    assert stats.chisquare([*observed, count - sum(observed)], [*expected, count - sum(expected)]).pvalue > 0.001


def test_stop_strings_and_every_end_token_end_a_request():
    model, prompt = tiny(), [0, 9, 8]
    chain = greedy(model, prompt, 8)

    def decode(tokens):
        return "".join(map(chr, tokens))

    (stopped,) = complete(model, [[Request(prompt, 8, 0, (decode(chain[2:5]),))]], decode=decode, temperature=0)
    assert (stopped.tokens, stopped.ending) == (chain[:5], "stop")
    model.generation_config.eos_token_id = [1, chain[3]]
    (ended,) = complete(model, [[Request(prompt, 8, 0)]], temperature=0)
    assert (ended.tokens, ended.ending) == (chain[:4], "eos")


def test_no_token_is_computed_twice():
    model, computed = tiny(), []
    model.register_forward_pre_hook(lambda _, __, given: computed.append(given["input_ids"].numel()), with_kwargs=True)
    prefix, own = list(range(2, 102)), [list(range(start, start + 50)) for start in (110, 170)]
    requests = [
        [Request(prefix + tokens, 1, seed), Request([*prefix, *tokens, 5, 6], 1, seed)]
        for tokens in own
        for seed in range(8)
    ]
    complete(model, requests, prefix=prefix)
    assert sum(computed) == 100 + 2 * (50 + 2)


@pytest.fixture(scope="module")
def local(tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local") / "tiny"
    tiny().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    base = {"model": str(folder), "engine": "transformers", "problems": "arithmetic", "template": "stepwise"}
    return lambda **changes: Sampling(**base | {"limit": 3, "budgets": (4, 12), "answer_tokens": 3} | changes)


def test_a_greedy_forced_run_equals_generate(local, tokenizer, tmp_path):
    sample(local(temperature=0, limit=1), tmp_path, progress=False)
    template, (problem,) = load_template("stepwise", "forced"), load_problems("arithmetic", limit=1)
    prompt = tokenizer.encode(f"User: {template.render(problem.question)} Model:")
    cue = tokenizer.encode(template.cue, add_special_tokens=False)
    for row in read_run(tmp_path, text=True).itertuples():
        chain = greedy(tiny(), prompt, row.budget) + cue
        assert row.text == tokenizer.decode(chain + greedy(tiny(), prompt + chain, 3))
        assert (row.tokens, row.prompt_tokens) == (row.budget + 3, len(prompt))


def test_samples_depend_on_neither_the_batch_nor_top_ups(local, tmp_path):
    sample(local(n=4), tmp_path / "whole", progress=False)
    sample(local(n=2, budgets=(4,), concurrency=1), tmp_path / "parts", progress=False)
    sample(local(n=4, concurrency=5), tmp_path / "parts", progress=False)
    whole, parts = (read_run(tmp_path / name, text=True) for name in ("whole", "parts"))
    pd.testing.assert_frame_equal(whole, parts)
    assert whole.text.is_unique


def test_a_budget_past_the_context_is_refused(local, tmp_path):
    with pytest.raises(SamplingError, match="context of 1,024") as caught:
        sample(local(budgets=(1000,)), tmp_path, progress=False)
    assert "resume" not in str(caught.value)


@pytest.mark.parametrize("architecture", ["llama", "qwen2"])
def test_a_folder_of_weights_alone_is_refused(local, tmp_path, architecture):
    tiny(architecture).save_pretrained(tmp_path / "bare")
    with pytest.raises(SamplingError, match="tokenizer"):
        sample(local(model=str(tmp_path / "bare"), template="worked"), tmp_path / "run", progress=False)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
def test_a_damaged_model_file_is_explained(local, tmp_path, name):
    shutil.copytree(local().model, tmp_path / "damaged")
    (tmp_path / "damaged" / name).write_text("{}")
    with pytest.raises(SamplingError, match=r"Cannot load .*damaged"):
        sample(local(model=str(tmp_path / "damaged")), tmp_path / "run", progress=False)


def test_without_progress_nothing_is_printed_and_later_runs_keep_their_bars(local, tmp_path, capsys):
    capsys.readouterr()
    sample(local(n=1), tmp_path / "quiet", progress=False)
    assert capsys.readouterr() == ("", "")
    sample(local(n=1), tmp_path / "shown")
    assert "Loading weights" in capsys.readouterr().err


@pytest.mark.parametrize("temperature", [1e-42, 1e-300])
def test_a_vanishing_temperature_is_greedy(temperature):
    (completion,) = complete(tiny(), [[Request([0, 5], 4, 0)]], temperature=temperature)
    assert completion.tokens == greedy(tiny(), [0, 5], 4)


def test_nan_is_a_failure_and_not_a_token():
    model = tiny()
    model.lm_head.weight.data[7] = torch.nan
    with pytest.raises(SamplingError, match="NaN"):
        complete(model, [[Request([0, 5], 3, 0)]])


def test_a_gated_model_asks_for_a_token(monkeypatch):
    def deny(*_, **__):
        raise GatedRepoError("401", response=httpx.Response(401, request=httpx.Request("HEAD", "http://127.0.0.1")))

    monkeypatch.setattr("transformers.utils.hub.hf_hub_download", deny)
    with pytest.raises(SamplingError, match=r"gated.*HF_TOKEN"):
        load_tokenizer("meta-llama/Llama-3.1-8B")
