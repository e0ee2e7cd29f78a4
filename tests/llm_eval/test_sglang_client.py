import base64
import itertools
import socket
import threading
import time

import pydantic
import pytest

from llm_eval import IncompleteRunError, Sampling, SamplingError, read_run


def finishing(**finish):
    return 200, {"output_ids": [30, 31], "meta_info": {"finish_reason": finish, "completion_tokens": 2}}


PASSING_FAULTS = {
    "aborted": finishing(type="abort", message="Weights changed"),
    "NaN": finishing(type="stop", matched="NaN happened"),
    "HTTP 500": (500, "Internal Server Error"),
    "malformed": (200, {"text": None}),
    "without its tokens": (200, {"meta_info": {"finish_reason": {"type": "length"}, "completion_tokens": 0}}),
}


def test_each_sample_is_one_request_with_nothing_left_to_the_server(mock, run):
    run(n=3, temperature=0.7)
    assert len(mock.requests) == 3
    assert set(mock.requests[0]) == {"input_ids", "sampling_params"}
    wanted = {"n": 1, "max_new_tokens": 20, "temperature": 0.7, "top_p": 1, "top_k": -1, "min_p": 0}
    assert mock.requests[0]["sampling_params"].items() >= (wanted | {"repetition_penalty": 1}).items()


@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_a_failure_is_retried_and_then_is_a_missing_sample(mock, run, tmp_path, fault):
    mock.fault = lambda request: PASSING_FAULTS[fault] if 2 <= len(mock.requests) <= 5 else None
    with pytest.raises(IncompleteRunError, match=f"(?s){fault}.*1 of 3 samples are missing.*Rerun"):
        run(n=3, concurrency=1, retries=2)
    assert list(read_run(tmp_path / "run", held_back=True)["sample"]) == [0, 2]
    assert len(mock.requests) == 6
    assert len(run(n=3)) == 3
    assert len(mock.requests) == 7


@pytest.mark.parametrize("logprob", [None, float("nan"), float("-inf"), "NaN", "-Infinity"])
def test_a_log_probability_that_is_not_finite_never_reaches_the_log(mock, run, logprob):
    status, reply = finishing(type="stop", matched=31)
    reply["meta_info"]["output_token_logprobs"] = [[-1, 30, None], [logprob, 31, None]]
    mock.fault = lambda request: len(mock.requests) == 1 and (status, reply)
    assert -1 < run(score=True).score.item() < 0
    assert len(mock.requests) == 2


def test_a_hanging_request_times_out_and_is_sent_again(mock, run):
    release = threading.Event()
    mock.fault = lambda request: len(mock.requests) == 1 and release.wait(20) and None
    assert len(run(timeout=0.5)) == 1
    assert mock.requests[0] == mock.requests[1]
    release.set()


def test_retry_after_is_honoured(mock, run):
    times = []
    mock.fault = lambda request: times.append(time.monotonic()) or (len(times) == 1 and (429, {}, [("Retry-After", 1)]))
    run()
    assert times[1] - times[0] >= 1


def test_requests_in_flight_are_bounded(mock, run):
    room, together = threading.Semaphore(4), threading.Barrier(4)

    def serve_in_fours(request):
        if not room.acquire(blocking=False):
            return 400, "More than four"
        together.wait(20)
        room.release()
        return None

    mock.fault = serve_in_fours
    assert len(run(n=64, concurrency=4, retries=0)) == 64


def test_a_short_queue_slows_the_run_and_loses_nothing(mock, run):
    room = threading.Semaphore(1)

    def one_at_a_time(request):
        if not room.acquire(blocking=False):
            return 503, {"object": "error", "message": "The request queue is full."}
        time.sleep(0.1)
        room.release()
        return None

    mock.fault = one_at_a_time
    assert len(run(n=5, retries=2, patience=0.05)) == 5


def test_a_server_that_is_down_is_not_asked_for_everything(mock, run):
    mock.fault = lambda request: PASSING_FAULTS["HTTP 500"]
    with pytest.raises(IncompleteRunError, match="1,000 of 1,000"):
        run(n=1000, concurrency=4, retries=0)
    assert len(mock.requests) < 30


def test_a_refused_prompt_is_not_retried_and_blocks_no_other(mock, run, tmp_path):
    too_long = (400, {"error": {"message": "\x1b[2JToo long"}})
    mock.fault = lambda request: request["input_ids"] == mock.requests[0]["input_ids"] and too_long
    with pytest.raises(IncompleteRunError, match="Too long") as caught:
        run(n=30, limit=2, concurrency=1)
    assert (len(mock.requests), len(read_run(tmp_path / "run", held_back=True))) == (60, 30)
    assert len(caught.value.refused) == 1


@pytest.mark.parametrize("bundles", ["work", "are refused", "lose a reply", "abort a member"])
def test_bundles_for_a_very_fast_server_change_no_sample(mock, run, monkeypatch, bundles):
    sizes = []

    def serve_bundle(request):
        if not isinstance(request["sampling_params"], list):
            return None
        members = zip(request["input_ids"], request["sampling_params"], strict=True)
        replies = [mock.generate(request | {"input_ids": ids, "sampling_params": how})[1] for ids, how in members]
        sizes.append(len(replies))
        if bundles == "abort a member" and len(sizes) == 1:
            replies[0] = PASSING_FAULTS["aborted"][1]
        return (422, "No lists") if bundles == "are refused" else (200, replies[bundles == "lose a reply" :])

    asked, mock.fault = {"mode": "forced", "n": 4, "limit": 3, "score": True}, serve_bundle
    alone = run("alone", **asked)
    assert not sizes
    monkeypatch.setattr("llm_eval.engines.servers.bundling.WINDOW", 4)
    monkeypatch.setattr("llm_eval.engines.servers.bundling.FAST", 0)
    monkeypatch.setattr("llm_eval.engines.servers.bundling.monotonic", itertools.count().__next__)
    assert run(**asked).equals(alone)
    assert max(sizes) > 1


def test_a_lowered_length_is_made_up(mock, run):
    mock.fault = lambda request: len(mock.requests) == 1 and finishing(type="length")
    assert list(run().tokens) == [20]


@pytest.mark.parametrize(
    "info",
    [
        {"/get_model_info": {"model_path": "org/Tiny"}},
        {"/get_model_info": {"model_path": "/cache/models--org--tiny/snapshots/12fd"}},
        {"/model_info": {"model_path": "/weights", "served_model_name": "tiny"}},
    ],
)
def test_the_model_is_recognised(mock, run, info):
    mock.info = info
    assert len(run()) == 1


@pytest.mark.parametrize(
    ("info", "message"), [({"model_path": "org/tiny-Instruct"}, "serves org/tiny-Instruct"), ([], "as SGLang does")]
)
def test_a_wrong_server_is_caught_before_any_sample(mock, run, info, message):
    mock.info = {"/get_model_info": info}
    with pytest.raises(SamplingError, match=message) as caught:
        run()
    assert "resume" not in str(caught.value)
    assert not mock.requests


@pytest.mark.parametrize(
    ("api", "context"),
    [("sglang", {"max_model_len": 99}), ("openai", {"max_model_len": 99}), ("openai", {"meta": {"n_ctx": 99}})],
)
def test_a_prompt_that_is_too_long_is_reported_before_any_token(mock, run, api, context):
    mock.info["/v1/models"] = {"data": [{"id": "tiny"} | context]}
    with pytest.raises(SamplingError, match="has a context of 99"):
        run(api=api)
    assert not mock.requests


def test_no_server_at_the_address(run):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(SamplingError, match="cannot be reached"):
            run(server=f"127.0.0.1:{deaf.getsockname()[1]}", patience=1e6)


@pytest.mark.parametrize("where", ["environment", "address"])
def test_credentials_reach_the_server_and_nothing_else(mock, run, settings, tmp_path, monkeypatch, caplog, where):
    caplog.set_level("DEBUG")
    address, header = mock.address.replace("//", "//me:hunter2@"), f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    if where == "environment":
        monkeypatch.setenv("TTC_API_KEY", "hunter2")
        address, header = mock.address, "Bearer hunter2"
    mock.fault = lambda request: len(mock.requests) > 1 and (400, "hunter2 is over its quota")
    with pytest.raises(IncompleteRunError, match="quota") as caught:
        run(server=address, n=2, concurrency=1)
    assert mock.authorizations == {header}
    shown = [caught.value, caplog.text, settings(server=address), settings(server=address).model_dump()]
    assert "hunter2" not in repr(shown + [file.read_text() for file in (tmp_path / "run").iterdir()])


def test_denied_access_names_the_variable(mock, run):
    mock.fault = lambda request: (401, {"error": "Unauthorized"})
    with pytest.raises(SamplingError, match="TTC_API_KEY"):
        run()
    assert len(mock.requests) == 1


@pytest.mark.parametrize(
    "bad",
    [
        {"server": "http://localhost?key=hunter2"},
        {"server": "http://me:hunter2/x@localhost"},
        {"server": "ftp://me:hunter2@localhost"},
        {"server": "http://me:hunter2@local host"},
        {"server_args": ["--api-key=hunter2"]},
        {"api": "other"},
        {"budgets": [0]},
        {"timeout": 1e300},
        {"temperature": float("nan")},
    ],
    ids=str,
)
def test_bad_settings_are_refused_without_quoting_them(bad):
    with pytest.raises(pydantic.ValidationError) as caught:
        Sampling(model="m", **bad)
    assert "hunter2" not in str(caught.value)
