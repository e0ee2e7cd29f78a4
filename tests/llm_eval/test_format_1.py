"""The folders in format_1/ were written by version 0.1.0, and each table.jsonl is what that version read."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from llm_eval import IncompleteRunError, Sampling, read_run, read_settings, sample

FIXTURES = Path(__file__).parent / "format_1"


def rows(table):
    return json.loads(table.to_json(orient="records"))


@pytest.mark.parametrize("name", ["forced", "prompted"])
def test_a_released_run_opens_whole_and_tops_up(name, mock, settings, tokenizer_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    released = [json.loads(line) for line in (folder / "table.jsonl").read_bytes().splitlines()]
    assert rows(read_run(folder, text=True)) == released

    monkeypatch.chdir(tokenizer_folder.parent)
    stored = read_settings(folder).model_dump() | {"server": mock.address, "problems": settings().problems}
    sample(Sampling(**stored), folder, progress=False)
    assert not mock.requests
    assert rows(read_run(folder, text=True)) == released

    table = sample(
        Sampling(**stored | {"budgets": (*stored["budgets"], 40), "n": 4, "limit": 3}), folder, progress=False
    )
    assert len(table) == 3 * 3 * 4
    after = rows(read_run(folder, text=True))
    assert all(row in after for row in released)
    assert (folder / "samples.jsonl").read_bytes().startswith((FIXTURES / name / "samples.jsonl").read_bytes())


def write_format_1(folder, cuts, **settings):
    """A capped run of 100 problems, whose log holds these (problem, sample, budget) in order."""
    problems = [{"id": str(i), "question": "?", "gold": "7"} for i in range(100)]
    manifest = {"format": 1, "label": "old", "template": {"text": "{problem}"}, "problems": problems}
    (folder / "run.json").write_text(json.dumps(manifest | {"settings": {"model": "m", "mode": "capped", **settings}}))
    fixed = {"kind": "cut", "keep": 0, "text": "7", "ending": "eos", "tokens": 1, "prompt_tokens": 1}
    lines = (json.dumps(fixed | {"chain": [str(p), i, None], "budget": budget}) + "\n" for p, i, budget in cuts)
    (folder / "samples.jsonl").write_text("".join(lines))


def box(problems, indices, budget=5):
    return [(problem, index, budget) for problem in problems for index in indices]


# The replies of problem 40 are slow, and those of problem 0 came after others.
RAGGED = [*range(1, 20), 41, 0, *range(20, 40), *range(42, 60)]


@pytest.mark.parametrize(
    ("cuts", "settings", "missing"),
    [
        (box(RAGGED, range(2)), {"n": 2}, 82),
        (box(range(100), range(2), 3) + box(RAGGED, range(2)), {"n": 2}, 82),
        (box(range(1, 100), range(2)) + box([0], [0]), {"n": 2}, 1),
        (box(RAGGED, range(2)) + box([40], [0]), {"n": 1, "limit": 60}, 0),
    ],
    ids=["interrupted", "another budget", "one failure", "a smaller call afterwards"],
)
def test_an_unfinished_run_opens_whole_and_says_what_it_lacks(tmp_path, cuts, settings, missing, caplog):
    write_format_1(tmp_path, cuts, budgets=[5], **settings)
    table = read_run(tmp_path)
    assert set(zip(pd.to_numeric(table.problem), table["sample"], table.budget, strict=True)) == set(cuts)
    assert (f"{missing} samples are missing" in caplog.text) == bool(missing)


def test_a_top_up_cuts_a_thinking_model_as_format_1_did_and_holds_back_only_its_own(mock, recite, run, tmp_path):
    recite("No think block, and longer than its budget.")
    run(n=2)
    path = tmp_path / "run/run.json"
    manifest = {
        name: value for name, value in json.loads(path.read_text()).items() if name not in ("grids", "inherited")
    }
    path.write_text(json.dumps(manifest | {"format": 1}))

    recite(r"<think>Hm</think> So the answer must be \boxed{7}")
    mock.fault = lambda request: (401, {}) if len(mock.requests) > 4 else None
    with pytest.raises(IncompleteRunError):
        run(n=8, concurrency=1)
    assert (len(read_run(tmp_path / "run")), len(read_run(tmp_path / "run", held_back=True))) == (2, 4)
    mock.fault = lambda request: None
    assert [*run(n=8).tokens] == [20] * 8
    assert run("new").correct.all()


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
