import platform
import random
import shutil
from itertools import chain
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
from huggingface_hub.errors import GatedRepoError
from scipy import stats
from transformers import AutoConfig, AutoModelForCausalLM, TopPLogitsWarper

from llm_eval import Sampling, SamplingError, load_problems, read_run, sample
from llm_eval.engines import Request, Workload, attention
from llm_eval.engines.decoding import _nucleus, draw
from llm_eval.engines.local import LocalEngine
from llm_eval.engines.packing import PackedLinear, pack_weights
from llm_eval.hub import load_tokenizer
from llm_eval.templates import load_template

SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
WINDOW = {"sliding_window": 24}
MIXED = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [3.0] * 4}
EXTRAS = {
    **dict.fromkeys(["mistral", "mixtral", "phi3"], WINDOW),
    **dict.fromkeys(["gemma3_text", "olmo3"], MIXED),
    **dict.fromkeys(["qwen2", "qwen3", "smollm3"], MIXED | {"use_sliding_window": True}),
    "gemma2": MIXED | {"attn_logit_softcapping": 0.5},
    "gpt2": {"num_key_value_heads": 4, "scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": {"num_key_value_heads": 4},
    "gpt_oss": MIXED | {"num_local_experts": 4},
    "qwen3_moe": WINDOW | {"use_sliding_window": True, "num_experts": 8, "moe_intermediate_size": 16},
}


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def tiny(architecture="llama", **changes):
    """A model with random weights, large enough that every token of the context matters."""
    torch.manual_seed(0)
    options = {"vocab_size": 258, "num_hidden_layers": 2, "initializer_range": 0.3, "tie_word_embeddings": False}
    tokens = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None, "max_position_embeddings": 1024}
    options = SIZES | options | tokens | EXTRAS.get(architecture, {}) | changes
    if architecture == "gemma3":  # The kind that also takes pictures.
        vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        options = {"text_config": options | MIXED, "vision_config": vision, "initializer_range": 0.3}
    config = AutoConfig.for_model(architecture, **options)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def log_chances(model, tokens):
    """After each of the tokens, from one plain pass with no cache."""
    with torch.no_grad():
        return model(torch.tensor([tokens]), use_cache=False).logits[0].double().log_softmax(-1)


def greedy(model, tokens, limit):
    ids = torch.tensor([tokens])
    output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit, do_sample=False)
    return output[0, len(tokens) :].tolist()


def complete(model, conversations, *, prefix=(), decode=None, longest=None, **settings):
    """Run one job for each list of requests, and return each request's completion, in order."""
    completions = [[] for _ in conversations]

    def job(requests, received):
        for request in requests:
            received.append((yield request))

    longest = longest or max(len(request.tokens) + request.limit for requests in conversations for request in requests)
    work = Workload(map(job, conversations, completions), len(conversations), list(prefix), longest)
    if isinstance(model, Path):
        LocalEngine.load(Sampling(model=str(model), **settings), decode).run(work)
    else:
        LocalEngine(model, Sampling(model="tiny", **settings), decode).run(work)
    return [completion for received in completions for completion in received]


def tangle(shared):
    """A prefix, and jobs whose requests call for rewinds, forks, copies and refills."""
    rng = random.Random(shared)

    def noise(length):
        return rng.choices(range(2, 258), k=length)

    prefix, jobs = noise(shared), []
    for length in (1, 60, 7, 270):
        prompt = prefix + noise(length)
        for branch in (prompt + noise(3), prompt, prompt[: shared + 1] + noise(45)):
            jobs.append([Request(tokens, rng.randint(1, 9), rng.getrandbits(31)) for tokens in (prompt, branch)])
    return prefix, jobs


def assert_the_models_own_chances(plain, jobs, completions, tolerance=2e-4):
    for request, completion in zip(chain.from_iterable(jobs), completions, strict=True):
        chances = log_chances(plain, request.tokens + completion.tokens[:-1])[len(request.tokens) - 1 :]
        expected = chances[range(len(chances)), completion.tokens]
        assert completion.logprobs == pytest.approx(expected.tolist(), abs=tolerance)


@pytest.mark.parametrize("architecture", [*attention.ARCHITECTURES, "gpt_oss", "mamba", "opt"])
def test_every_token_is_drawn_from_the_logits_of_a_plain_pass(architecture, tmp_path):
    (prefix, jobs), plain = tangle(30), tiny(architecture)
    jobs = jobs if architecture in attention.ARCHITECTURES else jobs[:4]
    for weight in list(plain.parameters())[::2]:  # Some layers can then be packed, and the others must not be.
        weight.data = weight.data.bfloat16().float()
    plain.save_pretrained(tmp_path)
    completions = complete(tmp_path, jobs, prefix=prefix, temperature=0.6, score=True, concurrency=5)
    assert_the_models_own_chances(plain, jobs, completions)


@pytest.mark.parametrize("shared", [0, 300])
def test_greedy_output_equals_generate(shared):
    (prefix, jobs), plain = tangle(shared), tiny()
    expected = [greedy(plain, request.tokens, request.limit) for request in chain.from_iterable(jobs)]
    completions = complete(tiny(), jobs, prefix=prefix, temperature=0, concurrency=5)
    assert [completion.tokens for completion in completions] == expected
    assert {completion.logprobs for completion in completions} == {None}


@pytest.mark.parametrize("seed", range(4))
def test_slots_survive_many_near_twins(seed):
    """With three tokens to choose from, rows keep meeting, forking and ending."""
    rng = random.Random(seed)
    requests = [Request([0, *rng.choices([0, 2], k=rng.randint(1, 5))], rng.randint(1, 6), at) for at in range(120)]
    jobs = [requests[at : at + rng.randint(1, 3)] for at in range(0, 120, 3)]
    completions = complete(tiny(vocab_size=3), jobs, prefix=[0], score=True, concurrency=3 + 4 * seed)
    assert_the_models_own_chances(tiny(vocab_size=3), jobs, completions)


def test_longrope_rescales_only_the_chains_that_pass_its_limit():
    rope = {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 16}
    model, plain = tiny("phi3", **rope), tiny("phi3", **rope)
    requests = [Request(list(range(2, 2 + length)), 6, 0) for length in (3, 14, 30)]
    for request, completion in zip(requests, complete(model, [[one] for one in requests], score=True), strict=True):
        steps = enumerate(completion.tokens)
        expected = [
            log_chances(plain, request.tokens + completion.tokens[:at])[-1, token].item() for at, token in steps
        ]
        assert completion.logprobs == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("architecture", attention.ARCHITECTURES)
def test_bfloat16_which_a_gpu_would_use_gives_nearly_the_same_logits(architecture):
    model, plain = (tiny(architecture, initializer_range=0.1).bfloat16() for _ in range(2))
    jobs = [[Request([0, 7, 8, 9, token], 3, token)] for token in (20, 30)]
    assert_the_models_own_chances(plain, jobs, complete(model, jobs, prefix=[0, 7], score=True), tolerance=0.05)


def test_half_precision_does_not_round_the_attention_scores():
    """Qwen2's keys have a large bias, beside which bfloat16 scores lose what tells the keys apart."""
    model, fused = (tiny("qwen2", num_hidden_layers=1, layer_types=["full_attention"]).bfloat16() for _ in range(2))
    for biased in (model, fused):
        biased.model.layers[0].self_attn.k_proj.bias.data[3::4] = 100
    fused.set_attn_implementation("sdpa")
    prefix, jobs = tangle(30)
    assert_the_models_own_chances(fused, jobs, complete(model, jobs, prefix=prefix, score=True), tolerance=0.1)


def test_a_request_may_outgrow_what_was_foreseen_but_not_the_context():
    jobs = [[Request([0, 5, 6], 70, seed)] for seed in range(2)]
    assert_the_models_own_chances(tiny(), jobs, complete(tiny(), jobs, longest=8, score=True))
    with pytest.raises(SamplingError, match="context of 10"):
        complete(tiny("gpt2", max_position_embeddings=10), jobs, longest=8)


def test_a_row_copies_only_what_another_has_already_computed():
    model, prompt = tiny(), list(range(2, 52))
    prompts = [prompt, [*prompt, 9], [*prompt, 9, 9]]
    completions = complete(model, [[Request(tokens, 12, 0)] for tokens in prompts], temperature=0)
    assert [completion.tokens for completion in completions] == [greedy(tiny(), tokens, 12) for tokens in prompts]


@pytest.mark.parametrize("shaping", [{}, {"top_k": 5}, {"top_p": 0.6}, {"top_k": 40, "top_p": 0.9}], ids=str)
def test_pairs_of_tokens_follow_the_distribution_of_generate(shaping):
    """The samples share their first step and many their second, and must still be independent."""
    plain, prompt, count = tiny(eos_token_id=None), [0, 50, 60], 4000
    how = {"do_sample": True, "temperature": 0.7, "top_k": 0, "output_scores": True, "return_dict_in_generate": True}

    def chances(prompts):
        return plain.generate(torch.tensor(prompts), max_new_tokens=1, **how | shaping).scores[0].double().softmax(-1)

    expected = (count * chances([prompt]).T * chances([[*prompt, token] for token in range(258)])).numpy()
    observed = np.zeros_like(expected)
    jobs = [[Request(prompt, 2, seed)] for seed in range(count)]
    for completion in complete(tiny(eos_token_id=None), jobs, temperature=0.7, **shaping):
        observed[tuple(completion.tokens)] += 1
    assert not observed[expected == 0].any()
    common = (expected > 10) & (expected < expected.max())
    cells = [[*table[common], table[~common].sum()] for table in (observed, expected)]
    assert common.sum() > 10
    assert stats.chisquare(*cells).pvalue > 0.001


def test_a_draw_inverts_the_distribution_up_to_its_ends():
    logits = torch.randn(1, 1000, generator=torch.Generator().manual_seed(0))
    logits[0, :200] = logits[0, 400:700] = logits[0, 990:] = -torch.inf
    uniforms = np.random.default_rng(0).random(500)
    expected = np.searchsorted(logits[0].double().softmax(-1).cumsum(-1).numpy(), 1 - uniforms)
    drawn = draw(logits, [0] * 502, [*uniforms, 0, 1 - 2**-53], Sampling(model="m"))
    assert drawn.tolist() == [*expected, 989, 200]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="FBGEMM is for x86")
def test_only_weights_that_lose_nothing_are_packed():
    torch.manual_seed(0)
    layers = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(4)))
    for layer, scale in zip(layers[1:], (1, 2**-16, 2**24), strict=True):
        layer.weight.data = layer.weight.data.bfloat16().float() * scale
    inputs = torch.randn(5, 256)
    exact = inputs.double() @ layers[1].weight.double().T + layers[1].bias
    pack_weights(layers)
    assert [type(layer) is PackedLinear for layer in layers] == [False, True, False, False]
    assert (layers[1](inputs) - exact).abs().max() < 3e-6


def test_a_wide_nucleus_is_that_of_transformers():
    logits = torch.randn(6, 6000, generator=torch.Generator().manual_seed(0)) * torch.arange(1, 7)[:, None] ** 2 / 8
    kept = _nucleus(logits.softmax(-1), 0.9) > 0
    assert kept.equal(TopPLogitsWarper(0.9)(None, logits.double()).isfinite())
    assert kept.sum(-1).min() < 256 and kept.sum(-1).max() > 4096


def test_stop_strings_and_every_end_token_end_a_request():
    model, prompt = tiny(), [0, 9, 8]
    said = greedy(model, prompt, 8)

    def decode(tokens):
        return "".join(map(chr, tokens))

    (stopped,) = complete(model, [[Request(prompt, 8, 0, (decode(said[2:5]),))]], decode=decode, temperature=0)
    assert (stopped.tokens, stopped.ending) == (said[:5], "stop")
    model.generation_config.eos_token_id = [1, said[3]]
    (ended,) = complete(model, [[Request(prompt, 8, 0)]], temperature=0)
    assert (ended.tokens, ended.ending) == (said[:4], "eos")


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


def test_the_batch_stays_full_while_jobs_remain():
    model, widths = tiny(eos_token_id=None), []
    model.register_forward_hook(lambda _, __, output: widths.append(output.logits.shape[1]))
    complete(model, [[Request([0, token], 1 + token % 7, 0)] for token in range(2, 42)], concurrency=8)
    assert set(widths[:-7]) == {8}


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
        cued = greedy(tiny(), prompt, row.budget) + cue
        assert row.text == tokenizer.decode(cued + greedy(tiny(), prompt + cued, 3))
        assert (row.tokens, row.prompt_tokens) == (row.budget + 3, len(prompt))


def test_samples_depend_on_neither_the_batch_nor_top_ups(local, tmp_path):
    sample(local(n=4), tmp_path / "whole", progress=False)
    sample(local(n=2, concurrency=1), tmp_path / "parts", progress=False)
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


@pytest.mark.parametrize(
    ("make", "cause"),
    [(lambda: tiny().model, "no weights for lm_head"), (lambda: tiny("bert"), "is an encoder")],
    ids=["headless", "encoder"],
)
def test_a_model_that_would_write_noise_is_refused(local, tmp_path, make, cause):
    make().save_pretrained(tmp_path / "odd")
    with pytest.raises(SamplingError, match=cause):
        sample(local(model=str(tmp_path / "odd"), tokenizer=local().model), tmp_path / "run", progress=False)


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
        raise GatedRepoError("401", response=Mock(status_code=401, headers={}))

    monkeypatch.setattr("transformers.utils.hub.hf_hub_download", deny)
    with pytest.raises(SamplingError, match=r"gated.*HF_TOKEN"):
        load_tokenizer("meta-llama/Llama-3.1-8B")
