import json
import os
import threading

import pandas as pd
import pytest

from llm_eval import SamplingError, is_run, read_run, read_settings, sample


def test_resuming_from_any_torn_line_asks_only_for_what_is_missing(mock, run, tmp_path):
    asked = {"mode": "forced", "budgets": (5, 10), "n": 2, "concurrency": 1}
    whole, log = run(**asked), tmp_path / "run/samples.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    assert len(lines) == len(mock.requests) == 6
    for intact in range(6):
        log.write_bytes(b"".join(lines[:intact]) + lines[intact][: -1 - 9 * intact])
        assert len(read_run(tmp_path / "run", held_back=True)) == sum(b'"cut"' in line for line in lines[:intact])
        mock.requests.clear()
        pd.testing.assert_frame_equal(run(**asked), whole)
        assert len(mock.requests) == 6 - intact


@pytest.mark.parametrize("survivors", [0, 2])
def test_zeros_from_a_power_cut_end_the_log_and_nothing_is_deleted(mock, run, tmp_path, survivors):
    asked = {"n": 4, "concurrency": 1}
    whole, log = run(**asked), tmp_path / "run/samples.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    tail = lines[4][:20] + bytes(4096) + b"".join(lines[8 - survivors :])
    log.write_bytes(b"".join(lines[:4]) + tail)
    assert len(read_run(tmp_path / "run", held_back=True)) == 2
    mock.requests.clear()
    pd.testing.assert_frame_equal(run(**asked), whole)
    assert len(mock.requests) == 2
    assert [file.read_bytes() for file in log.parent.glob("damaged-*")] == [tail] * bool(survivors)


def test_zeros_far_from_the_end_are_damage(run, tmp_path, monkeypatch):
    monkeypatch.setattr("llm_eval.store.log.UNSYNCED_BYTES", 100)
    run(n=3)
    log = tmp_path / "run/samples.jsonl"
    log.write_bytes(bytes(30) + log.read_bytes()[30:])
    with pytest.raises(SamplingError, match="Line 1 of"):
        run(n=3)


def test_the_log_is_synced_while_a_reply_is_awaited(mock, run, tmp_path, monkeypatch):
    synced, waited = threading.Event(), []

    def fsync(descriptor):
        log = tmp_path / "run/samples.jsonl"
        if log.exists() and log.stat().st_size and os.path.samestat(os.fstat(descriptor), log.stat()):
            synced.set()

    monkeypatch.setattr("llm_eval.store.log.SYNC_SECONDS", 0.01)
    monkeypatch.setattr(os, "fsync", fsync)
    mock.fault = lambda request: waited.append(synced.wait(10)) if len(mock.requests) == 2 else None
    run(n=2, concurrency=1)
    assert waited == [True]


def test_samples_reach_the_disk_as_they_arrive(mock, run, tmp_path):
    on_disk = []
    mock.fault = lambda request: on_disk.append(len(read_run(tmp_path / "run", held_back=True)))
    run(n=3, concurrency=1)
    assert on_disk == [0, 1, 2]


def test_a_tilde_is_the_home_folder(settings, template, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    template("Solve {problem}")
    sample(settings(template="~/mine.txt"), "~/run", progress=False)
    assert is_run(tmp_path / "run")
    assert (len(read_run("~/run")), read_settings("~/run").n) == (1, 1)


def test_a_complete_run_needs_no_server(mock, run):
    first = run()
    mock.info.clear()
    pd.testing.assert_frame_equal(run(), first)


@pytest.mark.parametrize("mode", ["forced", "capped", "prompted"])
def test_top_ups_equal_one_large_run_and_share_no_seed(mock, run, mode):
    run(mode=mode, budgets=(10,), n=2)
    run(mode=mode, budgets=(10,), n=4, limit=2)
    topped = run(mode=mode, budgets=(10,), n=5, limit=3)
    seeds = [request["sampling_params"]["sampling_seed"] for request in mock.requests]
    assert len(set(seeds)) == len(seeds)
    assert topped.text.is_unique
    pd.testing.assert_frame_equal(topped, run("at-once", mode=mode, budgets=(10,), n=5, limit=3))
    assert len(mock.requests) == 2 * len(seeds)


def append_problems(tmp_path, numbers):
    with (tmp_path / "problems.jsonl").open("a") as file:
        file.writelines(json.dumps({"question": f"Case {i}?", "answer": "7"}) + "\n" for i in numbers)


def test_problems_added_to_a_file_top_the_run_up(mock, run, tmp_path):
    before = run(limit=None)
    append_problems(tmp_path, range(3, 12))
    pd.testing.assert_frame_equal(run(limit=3), before)
    assert len(run(limit=5)) == len(mock.requests) == 5
    after = run(limit=None)
    assert len(after) == len(mock.requests) == 12
    assert set(after.text) == set(run("at-once", limit=None).text)


def test_another_set_of_problems_is_refused(run, tmp_path):
    run(limit=None)
    (tmp_path / "problems.jsonl").write_text("")
    append_problems(tmp_path, range(2, 12))
    with pytest.raises(SamplingError, match="other problems"):
        run(limit=None)


def test_chains_are_read_again_when_memory_has_let_them_go(run, monkeypatch):
    run(budgets=(20,), n=3, limit=2)
    run(budgets=(30,), n=3, limit=2)
    whole = run(budgets=(5, 50), n=3, limit=2)
    monkeypatch.setattr("llm_eval.store.ledger.RECENT_BYTES", 0)
    monkeypatch.setattr("llm_eval.table.BATCH_BYTES", 2000)
    pd.testing.assert_frame_equal(run(budgets=(5, 50), n=3, limit=2), whole)


def test_equal_answers_vote_together_across_batches(mock, run, monkeypatch):
    monkeypatch.setattr("llm_eval.table.BATCH_BYTES", 0)
    mock.write = lambda text, rng: rng.choice([r"\boxed{7}", r"\boxed{14/2}", r"\boxed{8}", "No idea."])
    table = run(n=16)
    assert set(zip(table.text, table.answer.fillna("-"), table.correct, strict=True)) == {
        (r"\boxed{7}", "7", True),
        (r"\boxed{14/2}", "7", True),
        (r"\boxed{8}", "8", False),
        ("No idea.", "-", False),
    }


def test_other_budgets_cut_and_continue_the_stored_chains(mock, run, tmp_path):
    run(budgets=(20,), n=3, limit=2)
    mock.requests.clear()
    table = run(budgets=(5, 50), n=2)
    assert [request["sampling_params"]["max_new_tokens"] for request in mock.requests] == [30, 30]
    assert table.groupby("budget").size().to_dict() == {5: 2, 20: 6, 50: 2}
    for _, cuts in table.groupby(["problem", "sample"]):
        assert list(cuts.text) == [cuts.text.iloc[-1][:budget] for budget in cuts.budget]
    assert is_run(tmp_path / "run")
    assert read_settings(tmp_path / "run").budgets == (5, 50)


def test_storage_does_not_grow_with_budgets_times_length(run, tmp_path):
    run("one", budgets=(9000,), template="worked")
    assert list(run("many", budgets=range(900, 9001, 900), template="worked").tokens) == list(range(900, 9001, 900))
    one, many = ((tmp_path / name / "samples.jsonl").stat().st_size for name in ("one", "many"))
    assert many < 1.2 * one


@pytest.mark.parametrize(
    "change",
    [{"temperature": 0}, {"mode": "forced"}, {"seed": 1}, {"top_p": 0.5}, {"template": "worked"}, {"model": "other"}],
    ids=str,
)
def test_other_settings_are_refused_and_change_nothing(run, tmp_path, change):
    run()
    before = {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    with pytest.raises(SamplingError, match=f"was sampled with .*{next(iter(change))}"):
        run(**change)
    assert {file: file.read_bytes() for file in (tmp_path / "run").iterdir()} == before


def test_edited_problems_and_templates_are_refused(run, template, tmp_path):
    run(template=template("Solve {problem}"))
    with pytest.raises(SamplingError, match="another template"):
        run(template=template("Do {problem}"))
    problems = tmp_path / "problems.jsonl"
    problems.write_text(problems.read_text().replace('"7"', '"8"'))
    with pytest.raises(SamplingError, match="other problems"):
        run(template=template("Solve {problem}"))


def test_a_false_start_does_not_spoil_the_folder(run, tokenizer_folder):
    with pytest.raises(SamplingError, match="serves"):
        run(model="tniy", tokenizer=str(tokenizer_folder))
    assert len(run()) == 1


def test_a_second_writer_is_turned_away(mock, run):
    inside, release = threading.Event(), threading.Event()

    def hold(request):
        inside.set()
        release.wait(10)

    mock.fault = hold
    first = threading.Thread(target=run)
    first.start()
    inside.wait(10)
    with pytest.raises(SamplingError, match="Another process"):
        run(n=2)
    release.set()
    first.join()
    assert len(run()) == 1


def test_a_newer_format_is_refused(run, tmp_path):
    run()
    (tmp_path / "run/run.json").write_text(json.dumps({"format": 99}))
    for attempt in (run, lambda: read_run(tmp_path / "run")):
        with pytest.raises(SamplingError, match=r"format 99.*Upgrade"):
            attempt()


def test_a_damaged_line_is_named_and_left_alone(run, tmp_path):
    run()
    log = tmp_path / "run/samples.jsonl"
    log.write_bytes(damaged := b"oops\n" + log.read_bytes())
    with pytest.raises(SamplingError, match="Line 1 of"):
        run(n=2)
    assert log.read_bytes() == damaged


def test_a_repeated_or_orphaned_line_is_refused(run, tmp_path):
    run()
    log = tmp_path / "run/samples.jsonl"
    piece, cut = log.read_bytes().splitlines(keepends=True)
    for content, message in (piece + cut + cut, "repeats sample 0"), (cut, "whose start"):
        log.write_bytes(content)
        with pytest.raises(SamplingError, match=message):
            read_run(tmp_path / "run")


def test_files_of_others_are_not_overwritten(run, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/samples.jsonl").write_text("mine")
    with pytest.raises(SamplingError, match="another folder"):
        run()
    with pytest.raises(SamplingError, match="Cannot sample into"):
        run("problems.jsonl")
    assert (tmp_path / "run/samples.jsonl").read_text() == "mine"


def test_a_batch_job_gets_progress_as_lines(settings, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("llm_eval.progress.LINE_SECONDS", 0)
    sample(settings(n=3, concurrency=1), tmp_path / "run")
    shown = capsys.readouterr().err
    assert all(f" {done}/3 " in shown for done in (1, 2, 3))
