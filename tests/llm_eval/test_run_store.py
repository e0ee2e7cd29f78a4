import json
import threading

import pandas as pd
import pytest

from llm_eval import SamplingError, is_run, read_run, read_settings, sample


def test_resuming_from_any_torn_line_asks_only_for_what_is_missing(mock, run, tmp_path):
    asked = {"mode": "forced", "budgets": (5, 10), "n": 2, "concurrency": 1}
    whole, log = run(**asked), tmp_path / "run/samples.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    assert len(lines) == len(mock.requests) == 8
    for intact in range(8):
        log.write_bytes(b"".join(lines[:intact]) + lines[intact][: -1 - 9 * intact])
        assert len(read_run(tmp_path / "run")) == intact // 2
        mock.requests.clear()
        pd.testing.assert_frame_equal(run(**asked), whole)
        assert len(mock.requests) == 8 - intact


def test_samples_reach_the_disk_as_they_arrive(mock, run, tmp_path):
    on_disk = []
    mock.fault = lambda request: on_disk.append(len(read_run(tmp_path / "run")))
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
    topped = run(mode=mode, budgets=(10, 30), n=4, limit=3)
    seeds = [request["sampling_params"]["sampling_seed"] for request in mock.requests]
    assert len(set(seeds)) == len(seeds)
    assert topped.text.is_unique
    pd.testing.assert_frame_equal(topped, run("at-once", mode=mode, budgets=(10, 30), n=4, limit=3))
    assert len(mock.requests) == 2 * len(seeds)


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
    (tmp_path / "run/run.json").write_text(json.dumps({"format": 2}))
    for attempt in (run, lambda: read_run(tmp_path / "run")):
        with pytest.raises(SamplingError, match=r"format 2.*Upgrade"):
            attempt()


def test_format_1_stays_readable(tmp_path):
    manifest = {
        "format": 1,
        "settings": {"model": "m", "mode": "forced", "temperature": 0.5},
        "label": "old",
        "template": {"text": "{problem}"},
        "problems": [{"id": "007", "question": "3 + 4?", "gold": "7"}],
    }
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    (tmp_path / "samples.jsonl").write_text(
        '{"kind":"piece","chain":["007",0,null],"keep":0,"text":"3 + 4","ending":null,"ids":[5,6,7]}\n'
        '{"kind":"cut","chain":["007",0,null],"budget":2,"keep":3,"text":"","forced":" The answer is 7\\n",'
        '"ending":"forced","tokens":4,"prompt_tokens":9}\n'
    )
    (row,) = read_run(tmp_path, text=True).itertuples(index=False)
    assert row == ("007", 2, 0, "7", True, "7", 4, 9, False, "forced", "forced", "old", 0.5, "3 + The answer is 7\n")


def test_a_damaged_line_is_named_and_left_alone(run, tmp_path):
    run()
    log = tmp_path / "run/samples.jsonl"
    log.write_bytes(damaged := b"oops\n" + log.read_bytes())
    with pytest.raises(SamplingError, match="Line 1 of"):
        run(n=2)
    assert log.read_bytes() == damaged


def test_files_of_others_are_not_overwritten(run, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/samples.jsonl").write_text("mine")
    with pytest.raises(SamplingError, match="another folder"):
        run()
    with pytest.raises(SamplingError, match="Cannot sample into"):
        run("problems.jsonl")
    assert (tmp_path / "run/samples.jsonl").read_text() == "mine"


@pytest.mark.parametrize(
    ("length", "variants", "reported"), [(150, 10**9, False), (150, 4, True), (5, 4, False), (5, 1, True)]
)
def test_copies_are_reported_unless_chance_explains_them(mock, run, caplog, length, variants, reported):
    mock.write = lambda text, rng: str(rng.randrange(variants)).rjust(length)
    run(budgets=(200,), n=8)
    assert ("exact copies" in caplog.text) == reported
