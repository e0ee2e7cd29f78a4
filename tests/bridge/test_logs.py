"""Other tools' logs. Those in logs/ were written by the real tools, and reported.json holds their own scores."""

import json
import shutil
import struct
import tracemalloc
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from bridge import InputError, curves, read
from bridge.loading import InputWarning

LM_EVAL, INSPECT = (Path(__file__).parent / "logs" / tool for tool in ("lm_eval", "inspect"))
REPORTED = {
    key: value for tool in (LM_EVAL, INSPECT) for key, value in json.loads((tool / "reported.json").read_text()).items()
}


def accuracy(samples, n=1, metric="pass"):
    return curves(samples, metric=metric, n=n)["value"].item()


def save(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_lm_eval_repeats_are_read_once_whatever_the_filters():
    with pytest.warns(InputWarning, match="graded here.* 0 of 6 documents"):
        samples = read(LM_EVAL / "samples_sums_repeats.jsonl")
    assert len(samples) == 6 * 5
    assert samples["text"][0] == "Nine and nine. The answer is 18."
    assert accuracy(samples[samples["sample"] == 0]) == pytest.approx(REPORTED["sums_repeats"]["first"])


def test_the_vote_is_lm_evals_but_for_the_document_that_its_placeholder_won():
    path = LM_EVAL / "samples_sums_repeats.jsonl"
    winners = Counter(line["filtered_resps"][0] for line in lines(path) if line["filter"] == "vote")
    assert winners["[invalid]"] == 1
    assert accuracy(read(path), 5, "majority") == pytest.approx(REPORTED["sums_repeats"]["vote"] + 1 / 6)


def test_without_repeats_the_verdicts_are_those_of_a_filter():
    path = LM_EVAL / "samples_sums_once.jsonl"
    with pytest.warns(InputWarning, match=r"those of exact_match,stated.*correct=exact_match,hashed"):
        samples = read(path)
    assert samples["answer"].dropna().tolist() == ["18", "7", "42", "1,000", "123456"]
    assert accuracy(samples) == pytest.approx(REPORTED["sums_once"]["stated"])
    assert accuracy(read(path, columns={"correct": "hashed"})) == REPORTED["sums_once"]["hashed"]
    with pytest.raises(InputError, match=r"no verdicts called 'other'.*exact_match,stated"):
        read(path, columns={"correct": "other"})


def test_a_task_that_is_not_mathematics_keeps_its_verdicts_or_is_refused():
    assert accuracy(read(LM_EVAL / "samples_sorting_once.jsonl")) == pytest.approx(REPORTED["sorting_once"]["none"])
    with pytest.raises(InputError, match="contradicts lm-eval's score"):
        read(LM_EVAL / "samples_sorting_repeats.jsonl")
    assert read(LM_EVAL / "samples_sorting_repeats.jsonl", columns={"correct": None}).shape[0] == 15


@pytest.mark.parametrize(
    ("log", "changes", "message"),
    [
        ("repeats", {"target": "def check(candidate): " + "assert candidate is sorted " * 5}, "cannot judge these"),
        ("repeats", {"metrics": ["f1"], "f1": 0.4}, "no score of right or wrong"),
        ("once", {"metrics": ["bleu"], "bleu": ["a", "b"]}, "has scores .* but no verdicts"),
        ("once", {"doc_id": 0}, "line 2 has document 0 a second time"),
        ("once", {"resps": []}, "lacks a field"),
    ],
)
def test_lm_eval_logs_that_cannot_be_judged(tmp_path, log, changes, message):
    rows = [line | changes for line in lines(LM_EVAL / f"samples_sums_{log}.jsonl")]
    with pytest.raises(InputError, match=message):
        read(save(tmp_path / "samples.jsonl", rows))


def test_lm_eval_choices_ranked_by_likelihood_are_one_sample(tmp_path):
    choices = {
        "resps": [[["-1.5", "False"]], [["-0.2", "True"]]],
        "filtered_resps": [["-1.5", "False"], ["-0.2", "True"]],
    }
    rows = [{"doc_id": key, "target": "1", "acc": float(key), "doc_hash": "ab", **choices} for key in (0, 1)]
    samples = read(save(tmp_path / "samples.jsonl", rows))
    assert samples["correct"].tolist() == [False, True]
    assert "answer" not in samples


@pytest.mark.parametrize(
    ("name", "scorer"),
    [("sums.eval", "match"), ("sums.eval", "includes"), ("sorting.json", "match"), ("failures.eval", "match")],
)
def test_inspects_own_scores_are_met(name, scorer):
    samples, reported = read(INSPECT / name, columns={"correct": scorer}), REPORTED[name]
    assert accuracy(samples) == pytest.approx(reported[f"{scorer},mean"])
    assert accuracy(samples, 2) == pytest.approx(reported[f"{scorer},pass_at_2"])
    assert samples["tokens"].sum() == reported["tokens"]


def test_inspects_answers_vote_unrounded_and_its_replies_are_kept():
    with zipfile.ZipFile(INSPECT / "sums.eval") as archive:
        assert {info.compress_type for info in archive.infolist()} == {93}  # zstd
    samples = read(INSPECT / "sums.eval")
    assert set(samples[samples["problem"] == "6"]["answer"]) == {"123456", "123457"}
    assert samples["finished"].tolist() == [not text.startswith("I cannot") for text in samples["text"]]
    assert accuracy(samples, 5, "majority") == pytest.approx(4 / 6)


def test_a_failed_request_is_a_missing_sample():
    with pytest.warns(InputWarning, match="left out 3 samples that failed"):
        assert len(read(INSPECT / "failures.eval")) == 7


def test_partial_credit_is_no_verdict_and_an_unscored_log_is_graded(tmp_path):
    log = json.loads((INSPECT / "sorting.json").read_text())
    log["samples"][0]["scores"]["match"]["value"] = "P"
    with pytest.raises(InputError, match="but no verdicts"):
        read(save(tmp_path / "partial.json", [log]))
    for sample in log["samples"]:
        sample |= {"scores": None, "target": "7"}
        sample["output"]["choices"][0]["message"]["content"] = [{"reasoning": "So 5?"}, {"text": "It is 7."}]
    with pytest.warns(InputWarning, match="did not finish"):
        samples = read(save(tmp_path / "unscored.json", [log | {"status": "cancelled"}]))
    assert samples["correct"].all()
    assert samples["text"][0] == "<think>So 5?</think>\nIt is 7."


@pytest.mark.parametrize(("declared", "message"), [(2**31, "above the limit"), (100, "not a whole ZIP")])
def test_an_archive_is_never_unpacked_beyond_its_limit(tmp_path, declared, message):
    path = tmp_path / "bomb.eval"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", bytes(30_000_000))
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, declared)
    path.write_bytes(content)
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.parametrize("damage", [lambda data: data[:-200], lambda data: data[:3000] + bytes(99) + data[3099:]])
def test_a_damaged_archive_is_named(tmp_path, damage):
    (tmp_path / "log.eval").write_bytes(damage((INSPECT / "sums.eval").read_bytes()))
    with pytest.raises(InputError, match="not a whole ZIP"):
        read(tmp_path / "log.eval")


def nemo(answer, gold="1000", **more):
    reply = {"generation": rf"\boxed{{{answer}}}", "predicted_answer": answer, "num_generated_tokens": 9}
    return {"problem": f"Make {gold}.", "expected_answer": gold, **reply, **more}


def test_nemo_seeds_are_joined_by_line_and_spellings_vote_together(tmp_path):
    for seed, answer in {0: "1,000", 2: "7", 10: "1000"}.items():
        rows = [nemo(answer, symbolic_correct=answer != "7"), nemo(None, "5", symbolic_correct=False)]
        save(tmp_path / "aime" / f"output-rs{seed}.jsonl", rows)
    samples = read(tmp_path)
    assert samples["sample"].tolist() == [0, 0, 2, 2, 10, 10]
    assert accuracy(samples, 3, "majority") == 0.5
    with pytest.warns(InputWarning, match="Give its folder"):
        assert len(read(tmp_path / "aime" / "output-rs2.jsonl")) == 2
    save(tmp_path / "aime" / "output.jsonl", [nemo("1000"), nemo("5", "5")])
    assert read(tmp_path).groupby("run")["correct"].sum().to_dict() == {"aime/output-rs": 2, "aime/output": 2}


def test_a_judges_words_are_the_verdict_in_nemo(tmp_path):
    rows = [nemo("1000", judgement="**Judgement**: No"), nemo("3", "5", judgement="Judgement: no?\nJudgement: Yes")]
    assert read(save(tmp_path / "output.jsonl", rows))["correct"].tolist() == [False, True]


@pytest.mark.parametrize(("second", "message"), [([nemo("1")], "joined by line"), ([nemo("1", "5")] * 2, "line 1 of")])
def test_nemo_files_that_do_not_line_up_are_refused(tmp_path, second, message):
    save(tmp_path / "output-rs0.jsonl", [nemo("1"), nemo("1", "5")])
    save(tmp_path / "output-rs1.jsonl", second)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


def test_each_log_of_a_folder_is_a_run(tmp_path):
    for name in ("a.eval", "b.eval"):
        shutil.copy(INSPECT / "sums.eval", tmp_path / name)
    assert read(tmp_path)["run"].value_counts().to_dict() == {"a": 30, "b": 30}


def test_published_logs(shared):
    logs = shared / "data/logs"
    for name, size, reported in [
        ("inspect/data_arc_qwen.json", 3, 1 / 3),
        ("inspect/log_streaming.eval", 4, 0.75),
        ("lm_eval", 10, 0),
    ]:
        samples = read(logs / name)
        assert (len(samples), accuracy(samples)) == (size, pytest.approx(reported))
    rows = [row for path in sorted(logs.glob("nemo_skills/*")) for row in lines(path)]
    samples = read(logs / "nemo_skills")
    assert samples["correct"].tolist() == [row["symbolic_correct"] for row in rows]
    assert samples["score"].tolist() == [row["reward_model_score"] for row in rows]
    with pytest.raises(InputError, match="summary; give its folder"):
        read(next(logs.glob("lm_eval/results*")))


def test_logs_that_differ_in_their_token_limit_make_a_grid(tmp_path):
    log = json.loads((INSPECT / "sorting.json").read_text())
    for limit in (64, 128):
        log["eval"]["model_generate_config"]["max_tokens"] = limit
        save(tmp_path / f"{limit}.json", [log])
    grid = curves(read(tmp_path, columns={"budget": "max_tokens", "run": None}), n=1)
    assert grid["budget"].tolist() == [64, 128]
    assert "run" not in grid
