import pandas as pd
import pytest

import bridge
from llm_eval import IncompleteRunError, Sampling, SamplingError, sample
from llm_eval.prompting import Prompter
from llm_eval.templates import Template

REPLY = "Zwölf € less 5, so \\boxed{7}. I check it, and it holds."
OPENAI_FIELDS = {"model", "prompt", "messages", "max_tokens", "max_completion_tokens", "n", "seed", "stop", "logprobs"}
OPENAI_FIELDS |= {"temperature", "top_p", "frequency_penalty", "presence_penalty"}


def refusal(message):
    return 400, {"error": {"message": message, "type": "invalid_request_error"}}


@pytest.fixture
def hosted(mock, run):
    """Run against a host that has only chat, of a model that has no public tokenizer."""
    del mock.routes["/completions"]
    mock.info["/v1/models"] = {"data": [{"id": "closed-1"}, {"id": "closed-1-mini"}]}
    return lambda *folder, **changes: run(*folder, **{"api": "openai", "model": "closed-1"} | changes)


@pytest.mark.parametrize("server", ["token ids", "text out", "text in and out"])
@pytest.mark.parametrize("mode", ["forced", "capped", "prompted"])
def test_completions_give_the_samples_that_sglangs_own_api_gives(mock, run, mode, server):
    def with_ids(request):
        ids, finish = mock.draw(request["prompt"], request["seed"], request.get("stop", ()), request["max_tokens"])
        choice = {"text": "", "token_ids": ids, "finish_reason": finish["type"], "stop_reason": finish.get("matched")}
        return 200, {"choices": [choice]}

    def both_runs(folder, **changes):
        run(folder, mode=mode, budgets=(10, 20), max_tokens=50, n=2, **changes)
        return run(folder, mode=mode, budgets=(15, 40), max_tokens=50, n=2, **changes)

    native = both_runs("native")
    if server == "token ids":
        mock.routes["/completions"] = with_ids
    if server == "text in and out":
        mock.fault = lambda request: not isinstance(request["prompt"], str) and refusal("Expected a string")
    pd.testing.assert_frame_equal(both_runs("openai", api="openai"), native)


def test_text_that_is_cut_inside_a_character_is_continued_whole(mock, run):
    whole = REPLY.encode()
    mock.write = lambda text, rng: whole[len(text.rpartition("Model:")[2].encode()) :].decode(errors="ignore")
    for budget in (8, 100):
        table = run(api="openai", budgets=(budget,))
    assert table.text.iloc[-1] == REPLY


def test_text_is_tokenized_without_the_space_that_some_tokenizers_put_first():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    letters = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate("▁ab0\n")}, []))
    letters.pre_tokenizer, letters.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    prompter = Prompter(PreTrainedTokenizerFast(tokenizer_object=letters), Template(text=""))
    before = prompter.encode("a")
    for text in ("b", " b", "\nb a"):
        assert prompter.decode(before + prompter.encode_after(before, text)) == "a" + text


@pytest.mark.parametrize("endpoint", ["completions", "chat"])
def test_no_field_is_left_to_the_server(mock, run, endpoint):
    mock.info["/v1/models"] = {"data": [{"id": "models/Tiny-Q4_K_M.gguf", "owned_by": "llamacpp"}]}
    run(api="openai", endpoint=endpoint, temperature=0.7)
    wanted = {"model": "models/Tiny-Q4_K_M.gguf", "n": 1, "max_tokens": 20, "temperature": 0.7, "top_p": 1, "top_k": -1}
    wanted |= {"min_p": 0, "repetition_penalty": 1, "samplers": ["temperature", "top_k", "top_p"]}
    assert mock.requests[-1].items() >= wanted.items()


@pytest.mark.parametrize("names_the_field", [True, False])
def test_fields_that_a_host_refuses_are_left_out(mock, hosted, names_the_field):
    def strict(request):
        if unknown := sorted(set(request) - OPENAI_FIELDS):
            return refusal(f"Unknown parameter: '{unknown[0]}'." if names_the_field else "Bad request")
        if "max_tokens" in request:
            return refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
        return next((refusal(f"Unsupported: '{name}'") for name in ("n", "seed", "top_p") if name in request), None)

    mock.fault = strict
    assert hosted(n=5).text.nunique() == 5
    assert [request["max_completion_tokens"] for request in mock.requests[-6:]] == [16] + [20] * 5


@pytest.mark.parametrize("chosen", [{"temperature": 0.7}, {"top_p": 0.9}, {"top_k": 5}])
def test_a_chosen_distribution_is_never_given_up(mock, hosted, chosen):
    (name,) = chosen
    mock.fault = lambda request: name in request and refusal(f"Unsupported value: '{name}'")
    with pytest.raises(SamplingError, match=f"Unsupported value: '{name}'"):
        hosted(**chosen)
    assert all(name in request for request in mock.requests)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"mode": "forced"}, "cannot continue a reply"),
        ({"template": "worked", "endpoint": "chat"}, "plain text"),
        ({"model": "x"}, "not x"),
    ],
)
def test_what_chat_cannot_do_is_refused_before_any_request(mock, hosted, asked, message):
    with pytest.raises(SamplingError, match=message):
        hosted(**asked)
    assert not mock.requests


def test_a_server_without_completions_is_asked_through_chat(mock, run, caplog):
    del mock.routes["/completions"]
    for asked in ({"mode": "forced"}, {"endpoint": "completions"}):
        with pytest.raises(SamplingError, match="HTTP 404"):
            run(api="openai", **asked)
    assert not mock.requests
    assert len(run(api="openai")) == 1
    assert "Using the chat endpoint" in caplog.text


def test_a_tokenizer_that_cannot_be_loaded_leaves_chat_unless_it_was_named(mock, run, tmp_path):
    (empty := tmp_path / "tiny").mkdir()
    assert len(run(api="openai", model=str(empty))) == 1
    assert "messages" in mock.requests[-1]
    with pytest.raises(SamplingError, match="Cannot load"):
        run("named", api="openai", tokenizer=str(empty))


def test_a_server_that_wraps_text_in_a_chat_format_has_no_completions(mock, run):
    def wrapping(request):
        is_text = isinstance(request["prompt"], str)
        return mock.complete(request | {"prompt": f"User: {request['prompt']}"}) if is_text else refusal("No ids")

    mock.routes["/completions"] = wrapping
    with pytest.raises(SamplingError, match="takes no token ids, and reads"):
        run(api="openai", mode="forced")


@pytest.mark.parametrize(
    ("ignored", "message"), [({"logprobs": None}, "no log-probabilities"), ({"max_tokens": 99}, "ignores the limit")]
)
def test_a_host_that_ignores_what_is_needed_is_found_out_by_the_trial(mock, hosted, ignored, message):
    mock.fault = lambda request: mock.chat(request | ignored)
    with pytest.raises(SamplingError, match=message):
        hosted(score=True)
    assert len(mock.requests) == 1


def test_in_a_chat_each_budget_has_its_own_reply_and_top_ups_ask_for_no_other(mock, hosted):
    hosted(budgets=(10, 20), n=2, score=True)
    mock.requests.clear()
    table = hosted(budgets=(10, 20, 30), n=2, score=True)
    assert [request["max_tokens"] for request in mock.requests] == [16, 30, 30]
    assert list(table.tokens) == list(table.text.str.len()) == [10, 10, 20, 20, 30, 30]
    assert table.text.str[:10].is_unique
    assert not table.finished.any()
    assert table.score.between(-0.3, 0).all()


@pytest.mark.parametrize("thinking", ["reasoning_content", "reasoning", "blocks", "hidden", "only in the total"])
def test_in_a_chat_the_budget_is_for_the_thinking_alone(mock, hosted, thinking):
    thought, answer = "Could it be \\boxed{8}? No, let me think again.", "Well then, all told it is \\boxed{7}."

    def reasoner(request):
        limit = request["max_tokens"]
        seen, said = thought[:limit], answer[: max(0, limit - len(thought))]
        message, usage = {"content": said or None}, {"prompt_tokens": 9, "completion_tokens": len(seen + said)}
        if thinking == "hidden":
            usage["completion_tokens_details"] = {"reasoning_tokens": len(seen)}
        elif thinking == "only in the total":
            usage |= {"completion_tokens": len(said), "total_tokens": 9 + len(seen + said)}
        elif thinking == "blocks":
            message["content"] = [{"type": "thinking", "thinking": [{"text": seen}]}, {"type": "text", "text": said}]
        else:
            message[thinking] = seen
        choice = {"message": message, "finish_reason": "stop" if said == answer else "length"}
        return 200, {"choices": [choice], "usage": usage}

    mock.fault = reasoner
    table = hosted(budgets=(1, len(thought) - 1, len(thought)), reply_tokens=len(answer))
    assert list(table.answer.fillna("none")) == ["none", "none", "7"]
    assert list(table.tokens) == [1 + len(answer), len(thought + answer) - 1, len(thought + answer)]
    assert list(table.finished) == [False, False, True]


def test_a_limit_that_is_reported_as_an_error_is_a_cut_sample(mock, hosted):
    said = "Could not finish the message because max_tokens or model output limit was reached."
    mock.fault = lambda request: refusal(said)
    (row,) = hosted().itertuples()
    assert (row.correct, row.ending, row.tokens) == (False, "length", 20 + 1024)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ([], r"malformed reply .*\$.choices"),
        ([{"finish_reason": "length"}], "neither a message nor a text"),
        ([{"message": {"content": "\\boxed{7}"}, "finish_reason": None}], "malformed"),
        ([{"message": {"content": "\\boxed{7}"}, "finish_reason": "abort"}], "aborted"),
        ([{"message": {"content": None}, "finish_reason": "stop"}], "without content"),
        ([{"message": {"content": None}, "finish_reason": "content_filter"}], "withheld"),
    ],
)
def test_a_failed_reply_is_a_missing_sample(mock, hosted, tmp_path, choices, message):
    usage = {"prompt_tokens": 9, "completion_tokens": 3}
    mock.fault = lambda request: len(mock.requests) > 1 and (200, {"choices": choices, "usage": usage})
    with pytest.raises(IncompleteRunError, match=f"(?s){message}.*1 of 1 samples"):
        hosted(retries=1)
    assert len(mock.requests) == (2 if message == "withheld" else 3)


def test_what_json_lacks_costs_no_sample(mock, hosted):
    token = {"token": "\udce2", "logprob": -0.5, "top_logprobs": [{"logprob": float("-inf")}]}
    choice = {
        "message": {"content": "NaN \ud83d \U0001f600"},
        "finish_reason": "stop",
        "logprobs": {"content": [token]},
    }
    reply = {"choices": [choice], "usage": {"completion_tokens": 1}, "timings": {"per_second": float("nan")}}
    mock.fault = lambda request: (200, reply)
    table = hosted(score=True, retries=0)
    assert (table.text.item(), table.score.item()) == ("NaN \ufffd \U0001f600", -0.5)


def test_a_host_that_ignores_seeds_and_n_gives_n_samples_and_copies_are_reported(mock, hosted, caplog):
    mock.fault = lambda request: mock.chat(request | {"seed": None})
    assert hosted("fresh", n=6, budgets=(150,)).text.nunique() == 6
    assert "copies" not in caplog.text
    mock.fault = lambda request: mock.chat(request | {"seed": 0})
    assert hosted("cached", n=6, budgets=(150,)).text.nunique() == 1
    assert "copies" in caplog.text


@pytest.mark.parametrize(
    ("base", "given"),
    [
        ("/v1", "/v1/"),
        ("/v1", "/v1/chat/completions"),
        ("/api/v1", "/api"),
        ("/api/v1", "/api/v1"),
        ("/v1beta/openai", "/v1beta/openai/"),
        ("/v1/openai", "/v1/openai"),
    ],
)
@pytest.mark.parametrize("listed", [True, False])
def test_addresses_with_a_path(mock, run, base, given, listed):
    mock.base, mock.info = base, {f"{base}/models": [{"id": "alias", "root": "org/tiny"}]}
    if not listed:
        mock.info, given = {}, given.replace("/api", "/api/v1") if given == "/api" else given
    assert len(run(api="openai", server=mock.address + given)) == 1
    assert mock.requests[-1]["model"].endswith("alias" if listed else "tiny")


def test_a_key_that_may_not_list_models_can_still_sample(mock, run):
    mock.unknown_path = 403
    mock.info.clear()
    assert len(run(api="openai")) == 1


def test_the_openai_api_needs_an_address(settings, tmp_path):
    with pytest.raises(SamplingError, match="needs a server's address"):
        sample(Sampling(**settings(api="openai").model_dump() | {"server": None}), tmp_path / "run")


def test_capped_chat_replies_are_not_passed_off_as_cuts_of_one_chain(run):
    chat = {"api": "openai", "endpoint": "chat", "budgets": (10, 20)}
    table = run(**chat)
    assert not table.text[1].startswith(table.text[0])
    assert "mode" not in table
    assert set(run("prompted", **chat, mode="prompted", max_tokens=20)["mode"]) == {"prompted"}
    assert set(run("chains", api="openai", budgets=(10, 20))["mode"]) == {"capped"}


def test_a_bare_chat_server_gives_samples_whose_tokens_are_unknown(mock, recite, settings, tmp_path):
    def bare(request):
        (choice,) = mock.chat(request)[1]["choices"]
        return 200, {"choices": [choice]}

    recite(r"\boxed{7}")
    mock.info, mock.routes = {}, {"/chat/completions": bare}
    table = sample(settings(api="openai", model="mine", n=9), tmp_path / "run", progress=False)
    assert len(table) == 9
    assert table.correct.all()
    assert table[["tokens", "prompt_tokens"]].isna().all(axis=None)
    assert [*bridge.curves(bridge.read(tmp_path / "run"), n=1).value] == [1]

    recite("<think>On and on and on and on")
    with pytest.raises(SamplingError, match="counts no tokens"):
        sample(settings(api="openai", model="mine"), tmp_path / "thinking", progress=False)


def test_a_server_of_plain_text_needs_no_tokenizer(mock, run, caplog):
    mock.info, mock.routes = {}, {"/completions": mock.complete}
    capped = run(api="openai", model="mine", budgets=(10, 20), n=2)
    assert [*capped.tokens] == [*capped.text.str.len()] == [10, 10, 20, 20]
    assert "no chat format" in caplog.text

    mock.requests.clear()
    forced = run("forced", api="openai", model="mine", mode="forced", endpoint="completions", budgets=(10, 20), n=2)
    assert forced.correct.all()
    assert [*forced.tokens] == [14, 14, 24, 24]  # With "7}$" and its end.
    assert "mode" not in forced
    _, *requests = mock.requests
    assert len({request["seed"] for request in requests}) == len(requests) == 8
    prompt = requests[0]["prompt"]
    assert {request["prompt"] for request in requests} == {prompt, *(prompt + text[:-4] for text in forced.text)}


@pytest.mark.parametrize(("first", "second"), [("completions", "chat"), ("chat", "auto")])
def test_a_top_up_does_not_mix_chains_with_chat_replies(run, first, second):
    run(api="openai", endpoint=first)
    with pytest.raises(SamplingError, match="was sampled as"):
        run(api="openai", endpoint=second, n=2)
    assert len(run(api="openai", endpoint=first, n=2)) == 2
