import asyncio
import signal
import threading
import time
from email.utils import formatdate

import pytest
from yarl import URL

from llm_eval import IncompleteRunError, SamplingError, read_run
from llm_eval.engines.servers.connection import key_for

QUOTA = {"error": {"message": "You exceeded your current quota", "code": "insufficient_quota"}}
both_apis = pytest.mark.parametrize("api", ["sglang", "openai"])


@pytest.fixture
def restart(mock, tokenizer):
    """Make the server vanish during its third request. It comes back, with `model`, after many retries or never."""
    successors = []

    def restart(model):
        def vanish(request):
            if len(mock.requests) < 3:
                return
            mock.stop()
            if model:
                threading.Timer(0.3, come_back).start()
            raise ConnectionError

        def come_back():
            successors.append(successor := type(mock)(tokenizer, mock.server_port))
            successor.info = {"/get_model_info": {"model_path": model}, "/v1/models": {"data": [{"id": model}]}}
            successor.start()

        mock.fault = vanish
        return successors

    yield restart
    for successor in successors:
        successor.stop()


@both_apis
def test_a_restart_is_survived_however_many_retries_it_takes(run, restart, api):
    whole = run("whole", n=1, api=api)
    successors = restart("tiny")
    table = run(n=6, concurrency=1, retries=1, patience=30, api=api)
    assert (len(table), table.text[0]) == (6, whole.text[0])
    assert successors[0].requests


@both_apis
def test_a_server_that_comes_back_with_another_model_gets_no_request(run, restart, api):
    successors = restart("other")
    with pytest.raises(IncompleteRunError, match="serves other"):
        run(n=6, concurrency=1, patience=30, api=api)
    assert not successors[0].requests


def test_a_dead_server_ends_the_run_with_the_first_request_that_gives_up(run, restart, tmp_path):
    restart(None)
    with pytest.raises(IncompleteRunError, match=r"(?s)cannot be reached.*49,998 of 50,000"):
        run(n=50_000, concurrency=1, patience=0.1)
    assert len(read_run(tmp_path / "run", held_back=True)) == 2


def test_a_server_that_hangs_but_looks_healthy_is_dead_after_two_time_outs(mock, run):
    release = threading.Event()
    mock.fault = lambda request: release.wait(20) and None
    with pytest.raises(IncompleteRunError, match="did not answer in time"):
        run(n=100, concurrency=1, timeout=0.3, retries=50)
    release.set()
    assert len(mock.requests) == 2


def test_waiting_in_a_queue_that_moves_is_no_time_out(mock, run):
    slot = threading.Lock()

    def one_at_a_time(request):
        with slot:
            time.sleep(0.06)

    mock.fault = one_at_a_time
    assert len(run(n=20, timeout=0.8, retries=0)) == len(mock.requests) == 20


def test_a_request_that_is_overtaken_times_out_though_others_are_answered(mock, run):
    asked_again = threading.Event()

    def fault(request):
        if request is mock.requests[0]:
            asked_again.wait()
        elif request == mock.requests[0]:
            asked_again.set()
        return asked_again.is_set() and (401, {})

    mock.fault = fault
    with pytest.raises(IncompleteRunError, match="denied access"):
        run(n=20_000, concurrency=2, timeout=0.2, retries=1000, patience=1000)
    assert len(mock.requests) < 20_000


@pytest.mark.parametrize("status", [429, 502, 503])
def test_a_spell_of_refusals_outlasts_the_retries_and_costs_no_sample(mock, run, status):
    mock.fault = lambda request: 2 <= len(mock.requests) <= 12 and (status, {"error": {"message": "Not now"}})
    table = run(n=3, concurrency=1, retries=1, patience=30)
    assert (len(table), len(mock.requests)) == (3, 14)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((429, QUOTA), "quota or credit is used up"),
        ((402, {"error": "Insufficient Balance"}), "quota or credit is used up"),
        ((429, {}, [("Retry-After", "7200")]), "wait of 120 minutes"),
        ((429, {}, [("Retry-After", formatdate(time.time() + 86_400, usegmt=True))]), r"wait of 1,4\d\d minutes"),
        ((401, {}), "TTC_API_KEY"),
        ((307, {}, [("Location", "/generate")]), "redirects"),
    ],
)
def test_being_shut_out_ends_the_run_at_once_and_keeps_what_was_paid_for(mock, run, tmp_path, reply, message):
    arrivals, shut = iter(range(99)), threading.Event()

    def fault(request):
        if next(arrivals):
            threading.Timer(0.05, shut.set).start()
            return reply
        return shut.wait(20) and None

    mock.fault = fault
    with pytest.raises(IncompleteRunError, match=message):
        run(n=50, concurrency=2, patience=1e6)
    assert (tmp_path / "run/samples.jsonl").read_text().count('"cut"') == 1
    assert len(mock.requests) < 10


def test_a_large_n_is_many_small_requests(mock, run):
    mock.write = lambda text, rng: str(rng.random())
    assert run(n=512, concurrency=16).text.nunique() == 512
    assert {request["sampling_params"]["n"] for request in mock.requests} == {1}


def test_sampling_works_under_a_notebooks_event_loop(run):
    async def cell():
        return run(n=2)

    assert len(asyncio.run(cell())) == 2


def test_ctrl_c_does_not_wait_for_replies_and_leaves_no_thread(mock, run, tmp_path):
    release = threading.Event()

    def interrupt(request):
        if len(mock.requests) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            release.wait(60)

    mock.fault = interrupt
    with pytest.raises(KeyboardInterrupt):
        run(n=5, concurrency=1)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("ttc-server")]
    assert (len(mock.requests), len(read_run(tmp_path / "run", held_back=True))) == (3, 2)
    release.set()


@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("https://api.openai.com/v1", "for OpenAI"),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com:8443/v1", ""),
        ("https://api.openai.com.example/v1", ""),
        ("https://host.example/api.openai.com", ""),
    ],
)
def test_openais_key_is_for_openai_alone(monkeypatch, address, key):
    monkeypatch.delenv("TTC_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "for OpenAI")
    assert key_for(URL(address)) == key  # Nothing is sent.


def test_openais_key_does_not_reach_a_compatible_server(mock, run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for OpenAI")
    run(api="openai")
    assert mock.authorizations == {None}


def test_a_key_with_a_line_break_is_not_quoted(run, monkeypatch):
    monkeypatch.setenv("TTC_API_KEY", "hunter2\nmore")
    with pytest.raises(SamplingError, match=r"^TTC_API_KEY holds characters that a key cannot have\.$"):
        run()
