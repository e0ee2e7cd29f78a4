import shutil
import threading

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from bridge.cli import app
from llm_eval import SamplingError, merge, read_run, sample
from llm_eval.store.grids import Grid, Shard, parse_shard

ASKED = {"mode": "forced", "budgets": (5, 10), "n": 3, "limit": 2}


@pytest.fixture
def shard(settings, tmp_path):
    def shard(folder, which, **changes):
        sample(settings(**ASKED | changes), tmp_path / folder, shard=which, progress=False)
        return tmp_path / folder

    return shard


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@given(st.sets(st.text(max_size=3), min_size=1, max_size=5), st.integers(1, 30), st.integers(1, 9), st.booleans())
def test_shards_are_a_partition_that_a_top_up_only_extends(problems, n, count, prompted):
    whole = Grid(problems=tuple(problems), budgets=(1, 2), n=n, prompted=prompted)
    shards = [whole.model_copy(update={"shard": Shard(i + 1, count)}) for i in range(count)]
    assert sorted(chain for grid in shards for chain in grid.chains()) == sorted(whole.chains())
    for grid in shards:
        assert grid.size == sum(len(budgets) for _, budgets in grid.chains())
        assert abs(grid.size - whole.size / count) < 2 * len(problems)
        assert set(grid.chains()) <= set(grid.model_copy(update={"n": n + 3, "problems": ("new", *problems)}).chains())


@pytest.mark.parametrize("text", ["3", "3/2", "0/0", "-1/2", "1/2/3", "a/b", "1/1001", "/4", ""])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(SamplingError, match="A shard is i/k"):
        parse_shard(text)


def test_merged_shards_equal_one_run_and_top_up(mock, run, shard, tmp_path):
    sources = [shard(f"node-{i}", f"{i}/3") for i in range(3)]
    before, requests = [contents(source) for source in sources], len(mock.requests)
    result = CliRunner().invoke(app, ["merge", *map(str, sources), "--out", str(tmp_path / "run")])
    assert (result.exit_code, [contents(source) for source in sources]) == (0, before)
    pd.testing.assert_frame_equal(read_run(tmp_path / "run", text=True), run("whole", **ASKED))
    assert len(mock.requests) == 2 * requests
    pd.testing.assert_frame_equal(run(**ASKED | {"n": 4}), run("whole", **ASKED | {"n": 4}))
    assert len(mock.requests) == 2 * requests * 4 // 3


def test_one_folder_takes_any_sequence_of_splits(mock, run, shard, tmp_path):
    steps = [(1, {"n": 1}), (2, {"n": 2}), (3, {"budgets": (7, 20)}), (1, {"budgets": (30,)})]
    for count, changes in steps:
        for i in range(count):
            shard("run", f"{i}/{count}", **changes)
    requests = len(mock.requests)
    for _, changes in steps:
        whole = run("whole", **ASKED | changes)
    assert len(mock.requests) == 2 * requests
    pd.testing.assert_frame_equal(read_run(tmp_path / "run", text=True), whole)
    assert merge(tmp_path / "run", tmp_path / "merged") == len(whole)
    pd.testing.assert_frame_equal(read_run(tmp_path / "merged", text=True), whole)


def test_a_working_shard_admits_only_the_other_shards_of_its_run(mock, shard, tmp_path):
    inside, release = threading.Event(), threading.Event()

    def hold_the_first(request):
        if not inside.is_set():
            inside.set()
            release.wait(30)

    mock.fault = hold_the_first
    first = threading.Thread(target=shard, args=("run", "1/2"), kwargs={"concurrency": 1})
    first.start()
    inside.wait(30)
    try:
        for rival in ("1/2", "1/3", None):
            with pytest.raises(SamplingError, match="Another process"):
                shard("run", rival)
        with pytest.raises(SamplingError, match=r"temperature 1\.0, not 0\.5"):
            shard("run", "2/2", temperature=0.5)
        shard("run", "2/2")
    finally:
        release.set()
        first.join()
    assert len(read_run(tmp_path / "run")) == 12


def test_missing_and_unfinished_shards_are_named_and_can_be_made_up(mock, run, shard, tmp_path, caplog):
    sources = [shard("a", "1/3"), shard("b", "3/3")]
    assert "not in " + str(tmp_path / "a") + ": 2/3, 3/3" in caplog.text
    (log,) = sources[1].rglob("samples.jsonl")
    log.write_bytes(log.read_bytes()[:-5])
    with pytest.raises(SamplingError, match="shard 2/3 is missing, shard 3/3 lacks 1 samples"):
        merge(sources, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert merge(sources, tmp_path / "run", partial=True) == 7
    assert len(read_run(tmp_path / "run")) == 4
    mock.requests.clear()
    table = run(**ASKED)
    assert len(mock.requests) == 1 + 2 * 3
    pd.testing.assert_frame_equal(table, run("whole", **ASKED))


@pytest.mark.parametrize(
    ("which", "changes", "message"),
    [
        ("1/2", {}, "twice: 1/2 is in .*a and .*b"),
        ("2/3", {}, "a split into 3, not 2"),
        ("2/2", {"n": 4}, "n 4, not 3"),
        ("2/2", {"limit": 1}, "other problems"),
        ("2/2", {"seed": 1}, "b was sampled with seed 1, not 0"),
    ],
)
def test_shards_that_do_not_belong_together_are_named(shard, tmp_path, which, changes, message):
    with pytest.raises(SamplingError, match=message):
        merge([shard("a", "1/2"), shard("b", which, **changes)], tmp_path / "run")


def test_a_chain_that_two_folders_drew_separately_is_not_spliced(shard, tmp_path):
    shard("a", None, budgets=(3,))
    with pytest.raises(SamplingError, match="same chains"):
        merge([shard("a", "1/2"), shard("b", "2/2")], tmp_path / "run")


def test_a_merge_overwrites_nothing(shard, tmp_path):
    sources = [shard("a", "1/2"), shard("b", "2/2")]
    before = contents(tmp_path)
    for out in (sources[0], tmp_path / "problems.jsonl"):
        with pytest.raises(SamplingError, match="not empty"):
            merge(sources, out)
    assert contents(tmp_path) == before


def test_parts_that_were_copied_together_are_checked(shard, tmp_path):
    shutil.copytree(shard("b", "2/2", top_p=0.5), shard("a", "1/2"), dirs_exist_ok=True)
    with pytest.raises(SamplingError, match=r"top_p 0\.5, not 1\.0"):
        read_run(tmp_path / "a")
