"""Tables of replies, counts and lists; columns under other names; and what is named as odd."""

import json
import math
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge import InputError, curves, read, write
from bridge.loading import InputWarning, json_files, validate

FORMATS = [".csv", ".tsv", ".json", ".jsonl", ".parquet"]
REPLIES = ["So it is \\boxed{1,000}.", "Two lines:\n#### 1000", "The answer is 7.", "I give up now, sorry."]


@pytest.fixture
def saved(tmp_path):
    """Rows, as pandas writes them."""

    def save(rows, suffix=".jsonl"):
        frame, path = pd.DataFrame(rows), tmp_path / f"t{suffix}"
        if suffix == ".parquet":
            frame.to_parquet(path)
        elif "json" in suffix:
            frame.to_json(path, orient="records", lines=suffix == ".jsonl")
        else:
            frame.to_csv(path, index=False, sep="," if suffix == ".csv" else "\t")
        return path

    return save


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("name", ["text", "Response"])
def test_whole_replies_are_graded_and_kept(saved, suffix, name):
    samples = read(saved({"problem": "007", name: REPLIES, "gold": "10 * 100\n#### 1000"}, suffix))
    assert samples["correct"].tolist() == [True, True, False, False]
    assert samples["answer"].dropna().tolist() == ["1000", "1000", "7"]
    assert samples["text"].tolist() == REPLIES


def test_a_reply_that_was_cut_off_is_not_taken_at_its_last_number():
    frame = pd.DataFrame({"problem": 1, "text": "First we have 12", "gold": 12, "finished": [True, False, None]})
    assert validate(frame)["correct"].tolist() == [True, False, True]


def test_given_verdicts_stand_and_answers_are_found_only_where_the_grader_agrees():
    frame = pd.DataFrame({"problem": 1, "text": REPLIES[:1] * 9 + REPLIES[1:], "gold": "1000"})
    with pytest.warns(InputWarning) as notes:
        close = validate(frame.assign(correct=[True] * 9 + [False] * 3))
    assert "differs from the given verdict on 1 sample" in str(notes[0].message)
    assert (close["correct"].sum(), close["answer"].nunique()) == (9, 2)
    with pytest.warns(InputWarning, match="there is no vote"):
        far = validate(frame.assign(correct=[False] * 11 + [True]))
    assert far["correct"].sum() == 1
    assert "answer" not in far


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"answer": "First we add the two numbers and then we take away the third, which gives 4"}, "text=answer"),
        (
            {"text": "4", "gold": "The poem is about the sea and how it keeps whatever it is given"},
            "no answer to grade",
        ),
    ],
)
def test_prose_is_never_graded_as_an_answer(columns, message):
    with pytest.raises(InputError, match=message):
        validate(pd.DataFrame({"problem": [1], "gold": "4"} | columns))


def test_a_placeholder_never_wins_a_vote():
    frame = pd.DataFrame({"problem": 1, "answer": ["[invalid]", "[invalid]", "4"], "correct": [0, 0, 1]})
    assert curves(frame, n=3)["value"].item() == 1


@pytest.mark.parametrize("suffix", FORMATS)
def test_counts_give_the_closed_form_of_pass(saved, suffix):
    samples = read(saved({"problem": ["007", "7", "NA"], "N": [10, 20, 8], "C": [3, 0, 8]}, suffix))
    expected = (1 - math.comb(7, 4) / math.comb(10, 4) + 0 + 1) / 3
    assert curves(samples, metric="pass", n=4)["value"].item() == pytest.approx(expected)


def test_the_first_samples_of_counts_are_a_fair_pilot():
    samples = validate(pd.DataFrame({"problem": range(400), "n": 100, "c": 25}))
    assert samples[samples["sample"] < 10]["correct"].mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"c": [1, 9]}, "row 1: 9 is more than"),
        ({"n": [0, 8], "c": 0}, "least is 1"),
        ({"c": [0.5, 1]}, "not a whole number"),
        ({"problem": ["a", "a"]}, "counted twice"),
        ({"n": 10**12}, "above the limit"),
    ],
)
def test_faulty_counts_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        validate(pd.DataFrame({"problem": ["a", "b"], "n": 8, "c": 1} | changes))


def test_published_counts_keep_their_totals(shared):
    path = shared / "data/counts/evalarena__llama-3.1-8B-instruct__math500.parquet"
    totals = read(path).groupby("problem")["correct"].agg(n="size", c="sum")
    assert totals.to_dict("index") == pd.read_parquet(path).set_index("problem").to_dict("index")


SEARCHED = {
    "problem": "What is 10 * 100?",
    "answer": "1000",
    "unique_id": "test/1.json",
    "completions": REPLIES,
    "scores": [[0.5, 0.25]] * 4,
    "agg_scores": [0.25, 0.5, 0.75, 0.125],
    "completion_tokens": [5, 6, 7, 8],
    "pred": REPLIES[2],
}


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".parquet"])
def test_search_and_learn_rows(saved, suffix):
    samples = read(saved([SEARCHED], suffix))
    assert samples[["problem", "question", "gold"]].drop_duplicates().to_numpy().tolist() == [
        ["test/1.json", "What is 10 * 100?", "1000"]
    ]
    assert (samples["text"].tolist(), samples["tokens"].tolist()) == (REPLIES, [5, 6, 7, 8])
    assert [curves(samples, metric=metric, n=4)["value"].item() for metric in ("majority", "best")] == [1, 0]


def test_monkey_business_rows_vote_only_on_mathematics(saved):
    row = {
        "question": "Q",
        "prompt": "Solve.",
        "gt_answer": "So\n#### 1000",
        "samples": REPLIES,
        "is_corrects": [1, 1, 0, 0],
    }
    assert curves(read(saved([row, row | {"question": "R"}], ".json")), n=4)[["value", "problems"]].values.tolist() == [
        [1, 2]
    ]
    code = read(saved([row | {"gt_answer": None, "is_corrects": [False, False, False, True]}], ".json"))
    assert code["correct"].tolist() == [False, False, False, True]
    assert "answer" not in code


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([SEARCHED | {"agg_scores": [0.5]}], "'agg_scores', row 1: 1 entries do not match 'completions'"),
        ([SEARCHED, SEARCHED], "row 2: .* comes twice"),
        ([SEARCHED, SEARCHED | {"completions": []}], "row 2: 0 samples are too few"),
    ],
)
def test_faulty_lists_are_named(saved, rows, message):
    with pytest.raises(InputError, match=message):
        read(saved(rows))


def test_lists_in_a_csv_are_not_graded_as_one_reply(saved):
    with pytest.raises(InputError, match="list written as text"):
        read(saved([{"problem": 1, "text": REPLIES, "gold": 7}], ".csv"))


@pytest.mark.parametrize("suffix", FORMATS)
def test_columns_under_other_names(saved, suffix):
    rows = {"QID": ["007", "7"], "problem": "Add.", "guess": ["1,000", "3"], "answer": "1000", "correct": False}
    samples = read(
        saved(rows, suffix), columns={"problem": "qid", "answer": "guess", "gold": "answer", "correct": None}
    )
    assert samples["problem"].tolist() == ["007", "7"]
    assert samples["correct"].tolist() == [True, False]
    assert samples["original_problem"].tolist() == ["Add."] * 2


def test_lists_under_other_names(saved):
    rows = [{"k": "a", "id": 1, "code": REPLIES, "gt": 7}]
    samples = read(saved(rows), columns={"problem": "k", "text": "code", "gold": "gt"})
    assert (set(samples["problem"]), samples["correct"].sum()) == ({"a"}, 1)


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"qid": "problem"}, "Ours comes first"), ({"problem": "id"}, "no columns are called 'id'"), ({}, "--column")],
)
def test_a_wrong_name_is_explained(saved, columns, message):
    with pytest.raises(InputError, match=message):
        read(saved({"qid": [1], "correct": True}), columns=columns)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"answer": [*"1123"], "correct": [1, 0, 1, 0]}, "Two verdicts .* '1' in problem 'a'"),
        ({"answer": [None, *"234"]}, "No answer is given for 1 right sample"),
        ({"answer": ["1,000", "1000", "2", "3"], "correct": [1, 1, 1, 0]}, "'1,000' and '1000'.* vote apart"),
        ({"budget": [8, 16, 8, 8]}, "Budget 16 lacks 1 of the 2 problems, such as problem 'b'"),
        ({"problem": [*"abab"], "correct": [1, 0, 1, 0]}, "repeated exactly by 2 rows"),
        ({"text": ["long " * 30] * 4, "correct": [1, 1, 1, 0]}, "repeated exactly by 1 row"),
        ({"model": [*"xyxy"]}, "differ in 'model'"),
    ],
)
def test_oddities_are_named_by_an_analysis_too(columns, message):
    frame = pd.DataFrame({"problem": [*"aabb"], "correct": [1, 0, 1, 0]})
    with warnings.catch_warnings(action="error"):
        curves(frame, metric="pass")
    with pytest.warns(InputWarning, match=message):
        curves(frame.assign(**columns), metric="pass")


AWKWARD = [
    "=1+1",
    "'=x",
    "-7",
    "+5",
    "007",
    "1/2",
    "NA",
    "None",
    "true",
    "2024-01-02",
    "1e5",
    'a,"b"\r\nc',
    "\t@x",
    "é",
]


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_value_survives_the_round_trip(tmp_path, suffix):
    scores = np.r_[np.random.default_rng(0).normal(size=len(AWKWARD) - 4), 1e-300, 0.1 + 0.2, -np.inf, np.nan]
    others = {"code": "007", "count": 2**53 + 1, "share": 1 / 3, "flag": True, "=name": AWKWARD, "day": "2024-01-02"}
    rows = {"problem": AWKWARD, "answer": AWKWARD, "text": AWKWARD, "correct": False, "score": scores}
    clean = validate(pd.DataFrame(rows | others))
    write(clean, tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(read(tmp_path / f"t{suffix}"), clean, check_exact=True)
    assert [path.name for path in tmp_path.iterdir()] == [f"t{suffix}"]


def test_a_table_that_cannot_be_written_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        write(pd.DataFrame({"text": pd.Series(["\ud83d"], dtype=object)}), tmp_path / "t.json")
    assert not list(tmp_path.iterdir())


def test_a_column_of_several_types_is_written_to_parquet_as_text(tmp_path):
    write(pd.DataFrame({"note": [1, "a", None]}), tmp_path / "t.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "t.parquet")["note"].to_pylist() == ["1", "a", None]


@given(st.lists(st.sampled_from([7, 2**53 + 1, 2**70, 0.5, "007", "2024-01-02", True, None]), min_size=1, max_size=9))
def test_json_lines_read_the_same_however_they_fall_into_blocks(tmp_path_factory, answers):
    path = tmp_path_factory.mktemp("blocks") / "t.jsonl"
    path.write_text("".join(json.dumps({"problem": 1, "answer": answer, "correct": 0}) + "\n" for answer in answers))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_files, "_BLOCK", 60)
        found = read(path)["answer"]
    assert [None if pd.isna(one) else one for one in found] == [None if one is None else str(one) for one in answers]


@pytest.mark.parametrize("nested", [False, True])
def test_a_small_parquet_file_that_unpacks_to_a_terabyte_is_refused(tmp_path, nested):
    text = pa.DictionaryArray.from_arrays(np.zeros(10**6, np.int32), ["x" * 10**6])
    text = pa.ListArray.from_arrays([0, len(text)], text) if nested else text
    pyarrow.parquet.write_table(
        pa.table({"text": text}), tmp_path / "t.parquet", store_schema=False, write_statistics=False
    )
    with pytest.raises(InputError, match=r"unpacks to 931\.\d GiB"):
        read(tmp_path / "t.parquet")


def test_json_with_a_new_field_in_every_row_is_refused(tmp_path):
    (tmp_path / "t.jsonl").write_text("\n".join(json.dumps({f"field{row}": 1}) for row in range(20_000)))
    with pytest.raises(InputError, match="different fields are above the limit"):
        read(tmp_path / "t.jsonl")


def test_export_converts_once_and_loads_nothing_heavy(saved, tmp_path):
    script = """
import sys
from typer.testing import CliRunner
from bridge.cli.tables import commands
first, again = (CliRunner().invoke(commands, sys.argv[1:]) for _ in range(2))
print(first.exit_code, again.exception, {"sympy", "torch", "scipy", "matplotlib", "datasets"} & set(sys.modules))
"""
    source = saved({"qid": ["007"], "answer": "-7", "gold": "-7"}, ".csv")
    words = [source, "--column", "problem=qid", "--out", tmp_path / "out.json"]
    printed = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("0 ") and "never overwritten" in printed and printed.endswith("set()\n")
    [row] = json.loads((tmp_path / "out.json").read_text())
    assert row == {"problem": "007", "answer": "-7", "gold": "-7", "correct": True, "budget": None, "sample": 0}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_json_lines_may_end_in_any_way(tmp_path, ending):
    path = tmp_path / "t.jsonl"
    path.write_bytes(ending.join(['{"problem": "é…", "correct": true}', '{"problem": "b", "correct": false}']).encode())
    assert read(path)[["problem", "correct"]].to_numpy().tolist() == [["é…", True], ["b", False]]


def test_a_data_sets_own_answer_does_not_pass_for_the_models(saved):
    rows = {"problem": list("aabb"), "answer": list("5511"), "guess": list("5612"), "correct": [1, 0, 1, 0]}
    path = saved(rows, ".csv")
    with pytest.raises(InputError, match="--column gold=answer"):
        read(path)
    assert read(path, columns={"gold": "answer", "answer": "guess"})["answer"].tolist() == rows["guess"]


def test_counts_called_correct_are_explained(saved):
    path = saved({"problem": ["a", "b"], "n": 20, "correct": [0, 12]}, ".csv")
    with pytest.raises(InputError, match="--column c=correct"):
        read(path)
    assert read(path, columns={"c": "correct"})["correct"].sum() == 12


@pytest.mark.parametrize(("name", "ours"), [("T", "budget"), ("max_tokens", "budget"), ("dataset", "run")])
def test_a_setting_under_another_name_is_not_averaged_over_unseen(saved, name, ours):
    path = saved({"problem": "a", name: [10, 20], "correct": [True, False]}, ".csv")
    with pytest.warns(InputWarning, match=f"--column {ours}={name}"):
        read(path)
    with warnings.catch_warnings(action="error"):
        assert read(path, columns={ours: name})[ours].nunique() == 2


def test_several_right_answers_within_a_tolerance_are_not_odd():
    with warnings.catch_warnings(action="error"):
        samples = validate(pd.DataFrame({"problem": "a", "answer": ["3", "3.1", "9"], "gold": "3.25 within 0.5"}))
    assert samples["correct"].tolist() == [True, True, False]


def test_a_finish_reason_says_which_replies_were_cut_off(saved):
    row = {"problem": "a", "gold": "12", "text": ["First we have 12"] * 2, "finish_reason": ["stop", "length"]}
    assert read(saved(row, ".csv"))["correct"].tolist() == [True, False]
    assert read(saved([row]))["correct"].tolist() == [True, False]


def test_lists_of_answers_beside_replies_need_no_gold(saved):
    row = {"question": "q", "completions": ["It is 5.", "It is 6."], "predictions": ["5", "6"], "is_correct": [1, 0]}
    assert read(saved([row]))["answer"].tolist() == ["5", "6"]


def test_a_table_with_nemo_skills_field_names_keeps_its_own_problems_and_budgets(saved, tmp_path):
    rows = {"id": [1, 1, 2, 2], "generation": "It is 5.", "expected_answer": "5"}
    with pytest.raises(InputError, match="no 'problem' column"):
        read(saved(rows))
    path = saved(rows | {"problem": rows["id"], "budget": [8, 16, 8, 16]}).rename(tmp_path / "output.jsonl")
    assert read(path, columns={"gold": "expected_answer"})["budget"].tolist() == [8, 16, 8, 16]


def test_answers_that_look_like_missing_values_stay_text(saved):
    path = saved({"problem": "a", "answer": ["N/A", "n/a", "NA", "None"], "gold": "5"}, ".csv")
    assert read(path)["answer"].tolist() == ["n/a", "n/a", "na", "none"]
