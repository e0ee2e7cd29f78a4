"""The folders in format_1/ were written by version 0.1.0, and each table.jsonl is what that version read."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from llm_eval import Sampling, read_run, read_settings, sample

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
    ("cuts", "settings", "kept"),
    [
        (box(RAGGED, range(2)), {"n": 2}, box(range(8), range(2))),
        (
            box(range(100), range(2)) + box(RAGGED, range(2, 4)),
            {"n": 4},
            box(range(100), range(2)) + box(range(8), range(2, 4)),
        ),
        (
            box(range(100), range(2), 3) + box(RAGGED, range(2)),
            {"n": 2},
            box(range(100), range(2), 3) + box(range(8), range(2)),
        ),
        (box(RAGGED, range(2)) + box([40], [0]), {"n": 1, "limit": 60}, box(range(60), [0]) + box(range(8), [1])),
    ],
    ids=["first call", "more samples", "another budget", "a smaller call afterwards"],
)
def test_an_interrupted_run_keeps_its_finished_calls_and_holds_the_ragged_end_back(tmp_path, cuts, settings, kept):
    write_format_1(tmp_path, cuts, budgets=[5], **settings)
    table = read_run(tmp_path)
    assert set(zip(pd.to_numeric(table.problem), table["sample"], table.budget, strict=True)) == set(kept)
    assert len(read_run(tmp_path, held_back=True)) == len(cuts)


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
