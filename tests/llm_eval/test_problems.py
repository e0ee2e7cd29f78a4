import json
import os
import re
import subprocess
import sys
from importlib.resources import files
from itertools import accumulate

import pandas as pd
import pytest

from llm_eval.arithmetic import MAX_SUMS
from llm_eval.errors import SamplingError
from llm_eval.problems import Problem, load_problems

ROWS = [
    {"question": 'Ann says "½, please";\nhow much is that?', "answer": "0.5"},
    {"question": "What is 1,000 + 250?", "answer": "1,250"},
    {"question": "Which word means no value?", "answer": "None"},
]


def pairs(problems):
    return {problem.question: problem.gold for problem in problems}


def load_text(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_problems(folder / name)


def test_sums_are_distinct_right_and_never_negative():
    problems = load_problems("arithmetic", limit=MAX_SUMS)
    assert len({problem.id for problem in problems}) == len(pairs(problems)) == MAX_SUMS
    lengths = set()
    for problem in problems:
        terms = [int(term) for term in re.findall(r"[-+]?\d+", problem.question.replace(" ", ""))]
        assert min(accumulate(terms)) >= 0
        assert problem.gold == str(sum(terms))
        lengths.add(len(terms))
    assert lengths == {3, 4}


def test_no_sum_is_answered_in_the_template():
    shown = set(re.findall(r"What is .*\?", (files("llm_eval.prompts") / "arithmetic.txt").read_text()))
    assert shown
    for seed in range(5):
        assert not shown & pairs(load_problems("arithmetic", limit=MAX_SUMS, seed=seed)).keys()


def test_a_seed_keeps_its_sums_between_releases():
    assert load_problems("arithmetic", limit=1) == [Problem("sum:8+7-3", "What is 8 + 7 - 3?", "12")]


@pytest.mark.parametrize("generated", [True, False])
def test_a_larger_limit_extends_a_smaller_one(tmp_path, generated):
    source = "arithmetic" if generated else tmp_path / "many.csv"
    pd.DataFrame({"question": [f"{n} + 0?" for n in range(50)], "answer": range(50)}).to_csv(tmp_path / "many.csv")
    assert load_problems(source, limit=7) == load_problems(source, limit=30)[:7] == load_problems(source)[:7]
    assert load_problems(source, limit=7) != load_problems(source, limit=7, seed=1)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("p.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("lines.json", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("p.json", lambda frame, path: frame.to_json(path, orient="records", indent=2)),
        ("p.parquet", lambda frame, path: frame.to_parquet(path)),
        ("P.CSV", lambda frame, path: frame.to_csv(path, encoding="utf-8-sig", lineterminator="\r\n")),
        ("p.tsv", lambda frame, path: frame.set_axis([" Problem", "Final Answer"], axis=1).to_csv(path, sep="\t")),
        ("reversed.csv", lambda frame, path: frame[::-1].to_csv(path)),
        ("twice.csv", lambda frame, path: pd.concat([frame, frame]).to_csv(path)),
    ],
)
def test_every_format_gives_the_same_problems_and_ids(tmp_path, name, write):
    write(pd.DataFrame(ROWS), tmp_path / name)
    problems = load_problems(str(tmp_path / name))
    assert pairs(problems) == {row["question"]: row["answer"] for row in ROWS}
    assert problems == load_text(tmp_path, "clean.json", json.dumps(ROWS))


def test_a_sheet_with_a_title_semicolons_and_gaps(tmp_path):
    text = "My quiz;;\n\nID;Question;Answer;\n;;\n007;Two, doubled?;4;\n\nID;Question;Answer;\n"
    assert load_text(tmp_path, "p.csv", text) == [Problem("007", "Two, doubled?", "4")]


@pytest.mark.parametrize(
    ("row", "gold"),
    [
        ('"answer": "2 + 2 = <<2+2=4>>4\\n#### 4"', "4"),
        (r'"solution": "Not \\boxed{1} but $\\boxed{\\frac{1}{2}}$."', r"\frac{1}{2}"),
        ('"solution": "Long working.", "answer": 0', "0"),
        ('"answer": 0.12345678901234567890', "0.12345678901234567890"),
        ('"final_answer": ["7"]', "7"),
        ('"target": "3 + 4 = 7. The answer is: 7", "id": 1', "7"),
    ],
)
def test_gold_answers_as_data_sets_write_them(tmp_path, row, gold):
    assert pairs(load_text(tmp_path, "p.jsonl", f'{{"problem": "Q", {row}}}\n\n')) == {"Q": gold}


BAD_FILES = [
    ("p.xlsx", "", "must end in"),
    ("p.jsonl", "\n", "holds no problems"),
    ("p.jsonl", '{"question": "Q", "answer": 1}\n{"question": "R', "line 2"),
    ("p.jsonl", '{"text": "Q", "answer": 1}', "record 1: no question column"),
    ("p.jsonl", '{"question": "Q", "answer": null}', "the answer is missing"),
    ("p.jsonl", '{"question": "Q", "answer": NaN}', "the answer is missing"),
    ("p.jsonl", '{"question": "Q", "answer": [1, 2]}', "must be text or a number"),
    ("p.jsonl", '{"question": "Q", "solution": "%s"}' % ("so we add 2 " * 9), "worked solution"),
    ("p.jsonl", r'{"question": "Q \ud83d", "answer": 1}', "record 1: 'question' holds half"),
    ("p.csv", "question,answer\nQ,1\nR,2\nTotal,3\n", "line 4 is a spreadsheet's row of totals"),
    ("p.csv", "question,answer\nQ,3 within -1\n", "line 2: the answer '3 within -1' cannot be graded"),
    ("p.json", "[1]", "expected an object"),
    ("p.json", "[" * 100_000, "Cannot read"),
    ("p.parquet", "not Parquet", "Cannot read"),
    ("p.csv", "a,b\n1,2\n", "no header"),
    ("p.csv", "question,answer\nQ,1\n,2\n", "line 3: the question is missing"),
    ("p.csv", "question,answer\nQ,1,250\n", "line 2 has more cells"),
    ("p.csv", 'question,answer\n"Q,1\nR,2\n', "Cannot read"),
    ("p.csv", "question;answer\nQ;2,5\n", "decimal comma"),
    ("p.csv", "question,answer\nQ,(7)\n", "negative number"),
    ("p.csv", "question,answer\nQ,#DIV/0!\n", "the answer is missing"),
    ("p.csv", "question,answer\nQ,1\nQ,2\n", "line 3: an earlier problem"),
    ("p.csv", "id,question,answer\n1,Q,1\n1,R,1\n", "line 3: an earlier problem"),
    ("p.csv", "question,answer\né,1\n".encode("cp1252"), "Save it as UTF-8"),
]


@pytest.mark.parametrize(("name", "text", "message"), BAD_FILES, ids=lambda value: str(value)[:30])
def test_a_bad_file_names_the_cause(tmp_path, name, text, message):
    with pytest.raises(SamplingError, match=message):
        load_text(tmp_path, name, text)


@pytest.mark.parametrize(
    ("source", "limit", "message"),
    [
        ("gsm9k", 1, "neither a file nor one of .*gsm8k"),
        ("arithmetic", 0, "at least 1"),
        ("arithmetic", 10**6, "at most"),
        ("regression", 10**6, "at most"),
    ],
)
def test_a_bad_request_names_the_cause(source, limit, message):
    with pytest.raises(SamplingError, match=message):
        load_problems(source, limit=limit)


LAYOUTS = {
    "gsm8k": ("openai/gsm8k", "main", "test"),
    "math": ("DigitalLearningGmbH/MATH-lighteval", "default", "test"),
    "math-500": ("HuggingFaceH4/MATH-500", "default", "test"),
    "aime-2024": ("Maxwell-Jia/AIME_2024", "default", "train"),
    "aime-2025": ("math-ai/aime25", "default", "test"),
}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Put a folder with the layout of a Hub repository where `datasets` finds it under the repository's id."""
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")

    def publish(name, frame):
        repository, config, wanted = LAYOUTS[name]
        folder = tmp_path / repository
        (folder / config).mkdir(parents=True)
        for split in ("train", "test"):
            (frame if split == wanted else frame[:1]).to_parquet(folder / config / f"{split}.parquet")
        splits = [{"split": split, "path": f"{config}/{split}*"} for split in ("train", "test")]
        card = json.dumps({"configs": [{"config_name": config, "data_files": splits}]})
        (folder / "README.md").write_text(f"---\n{card}\n---\n")

    return publish


def test_gsm8k_is_its_test_split(publish):
    publish("gsm8k", pd.DataFrame({"question": ["A?", "B?"], "answer": ["1 + 1\n#### 2", "Many\n#### 1,000"]}))
    assert set(load_problems("GSM8K")) == {Problem("gsm8k-0", "A?", "2"), Problem("gsm8k-1", "B?", "1,000")}


def test_aime_is_either_year_or_both_with_the_same_ids(publish):
    columns = {"ID": ["2024-I-1", "2024-I-2"], "Problem": ["A?", "B?"], "Solution": "So 1 + 1.", "Answer": [33, 0]}
    publish("aime-2024", pd.DataFrame(columns))
    publish("aime-2025", pd.DataFrame({"problem": ["C?", "D?"], "answer": ["70", "588"], "id": ["0", "1"]}))
    first, second = set(load_problems("aime-2024")), set(load_problems("aime-2025"))
    assert first == {Problem("aime-2024-0", "A?", "33"), Problem("aime-2024-1", "B?", "0")}
    assert second == {Problem("aime-2025-0", "C?", "70"), Problem("aime-2025-1", "D?", "588")}
    assert set(load_problems("AIME")) == first | second


@pytest.mark.parametrize("progress", [True, False])
def test_math_500_shows_bars_only_if_asked(publish, capsys, progress):
    import datasets

    golds = [r"\left( 3, \frac{\pi}{2} \right)", r"\text{Ann}"]
    publish("math-500", pd.DataFrame({"problem": ["A?", "B?"], "solution": r"\boxed{1}", "answer": golds, "level": 2}))
    assert pairs(load_problems("MATH-500", progress=progress)) == {"A?": golds[0], "B?": golds[1]}
    assert bool(capsys.readouterr().err) == progress
    assert not datasets.are_progress_bars_disabled()


def math_layout(levels, golds):
    solutions = [rf"It follows that it is $\boxed{{{gold}}}$." for gold in golds]
    frame = pd.DataFrame({"level": [f"Level {level}" for level in levels], "solution": solutions, "type": "Algebra"})
    return frame.assign(problem=[f"Problem {index}" for index in frame.index])


def test_the_math_subset_is_level_one_with_digits_only(publish):
    publish("math", math_layout([2, 1, 1, 1], ["5", "-3", "12", r"\frac{1}{2}"]))
    assert len(load_problems("math")) == 4
    assert load_problems("math-309") == [Problem("math-2", "Problem 2", "12")]


def test_the_math_subset_has_309_problems(publish, shared):
    golds = pd.read_csv(shared / "data/math_test_golds.csv", dtype=str, keep_default_na=False)
    publish("math", math_layout(golds["level"], golds["gold"]))
    assert (len(load_problems("math")), len(load_problems("math-309"))) == (5000, 309)


def test_gsm8k_as_a_file(shared):
    problems = load_problems(shared / "data/gsm8k_test.jsonl")
    assert len(problems) == 1319
    assert all(re.fullmatch(r"-?[\d,]+", problem.gold) for problem in problems)


def test_offline_says_what_to_do(tmp_path):
    script = "from llm_eval.problems import load_problems; load_problems('gsm8k')"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_DATASETS_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=offline, cwd=tmp_path, capture_output=True, text=True)
    assert re.search(r"SamplingError: Cannot load openai/gsm8k .* local copy", done.stderr)
