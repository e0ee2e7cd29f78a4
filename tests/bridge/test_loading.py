import csv
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge import InputError
from bridge.loading import InputWarning, is_accuracy_table, read, validate, validate_accuracies, write

CLEAN = "problem,budget,answer,correct,score\n007,1024,NA,true,0.25\n007,1024,,false,-1.5\n7,2048,1.0,false,3.125\n"
WORDS = "ant bear cat dog eel fox goat hen ibis jay kite lion mole newt"


def table(**changes):
    columns = {"problem": ["a", "a", "b"], "answer": ["1", "2", "3"], "correct": [True, False, True]} | changes
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


def values(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def test_columns_get_their_types_and_the_input_is_untouched():
    frame = table(tokens=[1, None, 3], finished=["yes", None, "NO"], mode=" Forced", run=1, gold=1.0, note=[7, 8, 9])
    frame.index = [5, 5, 2]
    before = frame.copy(deep=True)
    clean = validate(frame)
    pd.testing.assert_frame_equal(frame, before)
    assert clean.dtypes.astype(str).to_dict() == {
        **dict.fromkeys(["problem", "answer", "mode", "run", "gold"], "category"),
        "correct": "bool",
        "tokens": "float64",
        "finished": "boolean",
        "budget": "Int64",
        **dict.fromkeys(["sample", "note"], "int64"),
    }
    assert clean.index.tolist() == [0, 1, 2]
    assert values(clean.loc[0, ["mode", "run", "gold", "budget", "note"]]) == ["forced", "1", "1", None, 7]
    assert values(clean["finished"]) == [True, None, False]
    pd.testing.assert_frame_equal(validate(clean), clean)


@pytest.mark.parametrize("checked", [False, True])
def test_changing_the_result_leaves_the_input_alone(checked):
    frame = table(budget=[1, 2, 3], sample=[1, 2, 3], tokens=[1.0, 2, 3], score=[*"123"], finished=[True, True, False])
    frame = validate(frame) if checked else frame
    before, clean = frame.copy(deep=True), validate(frame)
    for name in clean:
        clean.loc[1, name] = clean.loc[0 if name == "correct" else 2, name]
    pd.testing.assert_frame_equal(frame, before)
    assert clean["problem"].tolist() == ["a", "b", "b"]


def test_samples_are_numbered_within_run_problem_and_budget():
    frame = pd.DataFrame({"run": [*"xxxyx"], "problem": [*"aabaa"], "budget": [0, 0, 0, 0, 8], "correct": True})
    assert validate(frame)["sample"].tolist() == [0, 1, 0, 0, 0]


def test_equal_numbers_are_one_answer_and_blanks_are_none():
    assert values(validate(table(answer=[18, 18.0, " "]))["answer"]) == ["18", "18", None]
    assert values(validate(table(answer=[18.0, 0.5, np.nan]))["answer"]) == ["18", "0.5", None]


def test_a_filtered_table_has_no_unused_category():
    assert validate(validate(table()).iloc[2:])["problem"].cat.categories.tolist() == ["b"]


def test_verdicts_are_graded_where_absent_and_equal_values_vote_together():
    clean = validate(pd.DataFrame({"problem": "a", "answer": ["1,000", "1000.0", "999", None], "gold": "1000"}))
    assert clean["correct"].tolist() == [True, True, False, False]
    assert clean["answer"].nunique() == 2


def test_gold_may_be_given_once_and_may_differ_between_runs():
    assert values(validate(table(gold=[None, "1", "3"]))["gold"]) == [None, "1", "3"]
    assert values(validate(table(gold=[*"123"], run=[*"xyy"]))["gold"]) == [*"123"]


def test_one_run_may_lack_the_budget_and_mode_that_another_has():
    clean = validate(table(run=[*"xxy"], budget=[8, 8, None], mode=["capped", "capped", None]))
    assert values(clean["budget"]) == [8, 8, None]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"problem": None}, "no 'problem' column"),
        ({"problem": ["a", " ", "b"]}, "'problem', row 1: ' '"),
        ({"correct": None}, "no 'correct' column"),
        ({"correct": [True, None, False]}, "'correct', row 1: an empty cell"),
        ({"correct": pd.array([True, None, False])}, "'correct', row 1: an empty cell"),
        ({"correct": [1, 0, 0.5]}, "'correct', row 2: 0.5"),
        ({"correct": ["yes", "maybe", "no"]}, "'correct', row 1: 'maybe'"),
        ({"correct": None, "gold": ["1", None, "3"]}, "'gold', row 1"),
        ({"gold": ["1", "2", "3"]}, "'gold', row 1: '2' is a second right answer"),
        ({"answer": [["1", "2"], "2", "3"]}, r"'answer', row 0: \['1', '2'\]"),
        ({"budget": [8, -8, 8]}, "'budget', row 1: -8 is negative"),
        ({"budget": [8, 8.5, 8]}, "row 1: 8.5 is not a whole"),
        ({"budget": [8, None, 8]}, "'budget', row 1: an empty cell"),
        ({"budget": [8, np.inf, 8]}, "row 1: inf is above"),
        ({"budget": ["8", "1.000", "8"]}, "row 1: '1.000'"),
        ({"score": ["1", "3,125", "2"]}, "row 1: '3,125'"),
        ({"tokens": [1, 2, -3]}, "'tokens', row 2: -3"),
        ({"sample": [0, 0, 0]}, "rows 0 and 1 are the same sample.*'problem': 'a'"),
        ({"mode": "fast"}, "'fast' is not one of"),
        ({"mode": ["forced", "capped", "forced"]}, "row 1: 'capped' is a second mode"),
        ({"run": ["x", None, "x"]}, "'run', row 1"),
        ({"Answer": "1"}, "all mean 'answer'"),
    ],
)
def test_faults_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        validate(table(**changes))


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 10**15])] * 4), min_size=1, max_size=12))
def test_exactly_the_tables_with_a_repeated_sample_are_refused(rows):
    frame = pd.DataFrame(rows, columns=["run", "problem", "budget", "sample"]).assign(correct=True)
    if len(set(rows)) == len(rows):
        assert len(validate(frame)) == len(rows)
    else:
        with pytest.raises(InputError, match="same sample"):
            validate(frame)


def test_repeats_are_found_where_the_key_would_overflow():
    frame = pd.DataFrame({"problem": range(20_000), "sample": 10**15, "correct": True})
    assert len(validate(frame)) == 20_000
    with pytest.raises(InputError, match="rows 19999 and 20000"):
        validate(pd.concat([frame, frame.tail(1)], ignore_index=True))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "Run, budget, n\n" + CLEAN,
        "Results, by problem\n\n" + CLEAN + ",,,,\n\n  \n",
        CLEAN.replace("problem,budget", " Problem ,BUDGET").replace("true", "TRUE").replace("false", "No"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n7,", "\nproblem,budget,answer,correct,score\n7,"),
        CLEAN.replace("1024", '"1,024"'),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.25", "0,25").replace("-1.5", "-1,5").replace("3.1", "3,1"),
    ],
)
def test_files_as_people_save_them(saved, content):
    assert {name: values(column) for name, column in read(saved(content)).items()} == {
        "problem": ["007", "007", "7"],
        "budget": [1024, 1024, 2048],
        "answer": ["NA", None, "1.0"],
        "correct": [True, False, False],
        "score": [0.25, -1.5, 3.125],
        "sample": [0, 1, 0],
    }


def test_a_problem_may_be_called_total_and_a_model_may_answer_so(saved):
    assert len(read(saved("answer,problem,correct\ntotal,a,0\n1,Total,1\n1,Total,1\n"))) == 3


@pytest.mark.parametrize(
    ("name", "content", "right"),
    [
        ("t.csv", "problem,correct\ntotal,1\nmean,0\ntotal,1\nmean,1\n", [1, 0, 1, 1]),
        ("t.csv", "topic,problem,correct\nTotal,a,1\nPart,b,0\n", [1, 0]),
        ("t.csv", "problem,answer,gold\na,3,(3)\nb,(1),(2)\n", [1, 0]),
        ("t.csv", "problem,answer,gold\na,7,(7)\nb,-2,-2\n", [1, 1]),
        ("t.csv", "problem;answer;gold\na;1,000;1000\nb;3.142;2.5\n", [1, 0]),
        ("t.csv", "problem;answer;gold;score\na;3.142;3.142;0.5\n", [1]),
        ("t.csv", 'problem,answer,gold\na,"[1, 2]","[1, 2]"\na,"[1, 3]","[1, 2]"\n', [1, 0]),
        ("t.csv", f"problem,answer,gold\na,{WORDS},{WORDS}\na,{WORDS} owl,{WORDS}\n", [1, 0]),
        ("t.jsonl", '{"problem": 1, "correct": true, "gold": 5, "text": {"role": "assistant"}}', [1]),
        ("t.jsonl", '{"Problem": 1, "Correct": true, "symbolic_correct": false}', [1]),
        ("t.jsonl", '{"problem": 1, "gold": 5, "response": ["It is 5.", "It is 6."]}', [1, 0]),
        ("t.jsonl", '{"problem": 1, "gold": 5, "outputs": ["5"]}\n' * 2, [1, 1]),
    ],
)
def test_innocent_tables_raise_no_alarm(saved, name, content, right):
    assert read(saved(content, name))["correct"].tolist() == right


@pytest.mark.parametrize("word", ["NA", "None", "nan"])
def test_a_word_for_no_answer_is_named_unless_the_table_means_it(word):
    with pytest.warns(InputWarning, match=f"'{word}' or the like votes as an answer in 1 sample"):
        assert validate(table(answer=["1", word, "3"]))["answer"][1] == word
    with warnings.catch_warnings(action="error"):
        validate(table(answer=["1", "2", word]))
        validate(table(answer=[None, word, "3"], correct=[False, False, True]))


def test_a_mistyped_column_name_is_shown_and_t_is_the_budget(saved):
    with pytest.raises(InputError, match="names 'qdi'"):
        read(saved("qid,correct\na,1\n"), columns={"problem": "qdi"})
    assert read(saved("problem,cap,correct\na,64,1\n"), columns={"T": "cap"})["budget"].tolist() == [64]


def test_the_last_cell_may_have_several_lines(saved):
    assert read(saved('problem,correct,text\na,1,"x\ny"\n'))["text"].tolist() == ["x\ny"]


def test_json_lines_keep_each_values_own_type(saved):
    answers = [18, 18.0, "18", "007", None, 2**70 + 1, True, 1]
    lines = "\n\n".join(json.dumps({"problem": 1, "answer": answer, "correct": 1}) for answer in answers)
    expected = ["18", "18", "18", "007", None, str(2**70 + 1), "True", "1"]
    assert values(read(saved(lines, "t.jsonl"))["answer"]) == expected


def test_a_long_integer_survives_beside_a_missing_answer(saved):
    lines = f'{{"problem": 1, "answer": {2**53 + 1}, "correct": 1}}\n{{"problem": 1, "correct": 0}}'
    assert values(read(saved(lines, "t.jsonl"))["answer"]) == [str(2**53 + 1), None]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "problem,correct\n", "no rows"),
        ("t.csv", "id,ok\n1,true\n", "no header.*id,ok"),
        ("t.csv", "Title\nproblem,correct\na,true\n\nb,perhaps\n", "row 5: 'perhaps'"),
        ("t.csv", "problem,answer,correct\na,1,000,true\n", "header has 3 cells, and this row has 4: 'a,1,000,true'"),
        ("t.csv", "problem,answer,correct\na,1,true\nb,2", "this row has 2: 'b,2'. The file may be cut short"),
        ("t.csv", 'problem,answer,gold\na,"[5, 6]",5\nb,"[None, 7]",7\n', "'answer' is a list written as text"),
        ("t.csv", 'problem,correct\na,"[True, False]"\n', "'correct' is a list written as text"),
        ("t.csv", "problem,answer,response\na,5,It is 5.\n", "--column gold=answer"),
        ("t.csv", "problem,gold,guess\na,5,5\n", "--column answer=YOURS"),
        ("t.jsonl", '{"problem": 1, "gold": 5, "text": [{"role": "user"}]}', "must hold one text or number"),
        ("t.csv", 'problem,correct,answer\na,1,"7\nb,0,2\n', "line 2 opens a quote"),
        ("t.csv", 'problem,correct,answer\na,1,"7\na,0,2\nb,0,"3"\nb,1,4\n', "line 2 opens a quote"),
        ("t.tsv", 'Title\nproblem\tnote\tcorrect\na\t"x\ny"\t1\na\t"x\t0\nb\t"y"\t0\n', "line 5 opens a quote"),
        (
            "t.csv",
            "problem,budget,answer,gold\na,8,1,1\nb,8,2,3\nTotal,16,3,4\n\n",
            "row 4 is a spreadsheet's row of totals",
        ),
        ("t.csv", "problem,correct", "no rows"),
        ("t.tsv", "problem\ttext\tgold\na\t1000\t1,000\nb\t2.5\t2,5\n", "row 3: '2,5' may have a decimal comma"),
        ("t.csv", "problem,correct,x,x\na,1,2,3\n", "two columns are called 'x'"),
        ("t.csv", "problem,n,c\na,8,1\nTotal,8,1\nb,8,2\n", "row 3 is a spreadsheet's row of totals"),
        ("t.csv", "problem;answer;gold\na;2;2\na;2,5;2\n", "row 3: '2,5' may have a decimal comma"),
        ("t.csv", "problem;answer;gold\na;2;1.250\n", "row 2: '1.250' may have a point between thousands"),
        ("t.csv", "problem,answer,gold\na,7,(7)\n", "negative number"),
        ("t.csv", "problem,answer,gold\n-,-,-\na,7,7\n", "row 2: '-' is no answer"),
        ("t.jsonl", r'{"problem": "\ud83d", "correct": true}', "UTF-8"),
        ("t.csv", CLEAN.encode("utf-16"), "UTF-8"),
        ("t.jsonl", '{"problem": 1, "correct": true}\n{"problem": 1, "cor', "line 2 is not JSON"),
        ("t.jsonl", '{"problem": 1, "gold": 5, "output": [5, 17]}', "one text or number"),
        ("t.jsonl", "[1]", "line 1 is not a JSON object"),
        pytest.param("t.jsonl", "[" * 100_000, "too deep", id="nested"),
        ("t.parquet", "problem", "Parquet"),
        ("t.xlsx", "", "must end in"),
    ],
)
def test_unreadable_files_are_explained(saved, name, content, message):
    with pytest.raises(InputError, match=f"(?s){name}: .*{message}"):
        read(saved(content, name))


def test_a_folder_that_is_no_run_points_to_what_it_holds(saved, tmp_path):
    saved(CLEAN)
    with pytest.raises(InputError, match=r"not a run.*t\.csv"):
        read(tmp_path)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_tables_survive_writing_and_are_never_overwritten(tmp_path, suffix):
    answers = ["=1+1", "'=x", "-5", "-x", "@a", "None", "007", 'a,"b"\nc', "a\rb", "é\u2028f", "'", None]
    clean = validate(pd.DataFrame({"problem": "+p", "answer": answers, "correct": False, "tokens": 2.0}))
    path = tmp_path / "new" / f"t{suffix}"
    write(clean, path)
    with pytest.raises(InputError, match="never overwritten"):
        write(clean.head(1), path)
    pd.testing.assert_frame_equal(read(path), clean)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("numbers", [[314.125, 300, np.nan], [1e-7, 0.1 + 0.2, 1e14]])
def test_numbers_survive_writing(tmp_path, suffix, numbers):
    clean = validate(table(tokens=numbers, score=[-np.inf, *numbers[:2]], other=numbers))
    write(clean, tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(read(tmp_path / f"t{suffix}"), clean, check_exact=True)


def test_no_cell_is_a_formula(tmp_path):
    write(pd.DataFrame({"=h": ["=1+1", " @a", "-2+3", "-5"], "score": -1.5}), tmp_path / "t.csv")
    first, second = zip(*csv.reader((tmp_path / "t.csv").read_text().splitlines()), strict=True)
    assert first == ("'=h", "'=1+1", "' @a", "'-2+3", "-5")
    assert second[1] == "-1.5"


@pytest.mark.parametrize("cells", [("0.25", "0.5"), ("25%", "50 %"), ("25", "50")])
def test_a_table_of_accuracies_in_shares_or_per_cents(saved, cells):
    frame = read(saved("T,N,Accuracy\n0.5,1,{}\n1.125,8,{}\n".format(*cells)))
    assert frame.to_dict("list") == {"budget": [0.5, 1.125], "n": [1, 8], "value": [0.25, 0.5]}
    assert is_accuracy_table(frame)
    with pytest.raises(InputError, match="samples are needed"):
        validate(frame)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"accuracy": [0.5, 45]}, "row 1: 45.0 is not an accuracy"),
        ({"N": [1, 1]}, "twice"),
        ({"N": [0, 1]}, "least is 1"),
        ({"T": ["500", "1.000"]}, "'1.000'"),
    ],
)
def test_faulty_accuracies_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        validate_accuracies(pd.DataFrame({"T": 8, "N": [1, 2], "accuracy": 0.5} | changes))


def test_recorded_tables_keep_every_row_and_verdict(shared):
    paths = [*shared.glob("data/grids/*.parquet"), *shared.glob("data/pools/*.parquet")]
    assert paths
    for path in paths:
        assert read(path)["correct"].equals(pd.read_parquet(path)["correct"])
