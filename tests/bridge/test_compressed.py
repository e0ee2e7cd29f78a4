import bz2
import gzip
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from bridge import InputError, read, write
from bridge.loading import limits
from llm_eval import SamplingError, load_problems, problem_files, tabular

LOGS = Path(__file__).with_name("logs")
PACKERS = {
    ".gz": gzip.compress,
    ".BZ2": bz2.compress,
    ".zst": lambda content: pa.compress(content, "zstd"),
    ".lz4": lambda content: pa.compress(content, "lz4"),
}
SAMPLES = pd.DataFrame({"problem": ["007", "é"], "answer": ["a\nb", "NA"], "correct": [False, True]})


def packed(path, content):
    path.write_bytes(PACKERS[path.suffix](content))
    return path


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json"])
def test_a_compressed_table_reads_as_the_plain_one(tmp_path, suffix, ending):
    write(SAMPLES, plain := tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(read(packed(tmp_path / f"t{suffix}{ending}", plain.read_bytes())), read(plain))


@pytest.mark.parametrize("ending", PACKERS)
def test_every_part_of_a_file_that_was_appended_to_is_read(tmp_path, ending):
    parts = [PACKERS[ending](b'{"problem": %d, "correct": true}\n' % number) for number in range(3)]
    (path := tmp_path / f"t.jsonl{ending}").write_bytes(b"".join(parts))
    assert read(path)["problem"].tolist() == ["0", "1", "2"]


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".json"])
def test_a_file_that_is_cut_short_or_misnamed_is_refused(tmp_path, suffix, ending):
    write(SAMPLES, plain := tmp_path / f"t{suffix}")
    for content in (bytes(PACKERS[ending](plain.read_bytes()))[:-3], plain.read_bytes()):
        (path := tmp_path / f"t{suffix}{ending}").write_bytes(content)
        with pytest.raises(InputError, match=r"not a whole \w+ file"):
            read(path)


@pytest.mark.parametrize("name", ["t.gz", "t.parquet.gz", "t.eval.gz", "t.csv.zip"])
def test_other_names_are_told_what_is_read(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"text may add \.gz"):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.jsonl.gz", "t.json.gz", "output.jsonl.gz"])
def test_limits_apply_to_what_a_file_expands_to(tmp_path, monkeypatch, name):
    for module, limit in ((limits, "MOST_BYTES"), (tabular, "LARGEST_JSON"), (problem_files, "LARGEST_FILE")):
        monkeypatch.setattr(module, limit, 100_000)
    row = {"symbolic_correct": True} if "output" in name else {"problem": 1, "correct": 1}
    path = packed(tmp_path / name, f"{json.dumps(row)}\n".encode() * 10_000)
    assert path.stat().st_size < 100_000
    with pytest.raises(InputError, match="more than the limit"):
        read(path)
    with pytest.raises(SamplingError, match="more than the limit"):
        load_problems(str(path))


@pytest.mark.filterwarnings("ignore::bridge.InputWarning")
@pytest.mark.parametrize("log", ["lm_eval/samples_sums_once.jsonl", "inspect/sorting.json"])
def test_a_compressed_log_is_found_in_its_folder(tmp_path, log):
    packed(tmp_path / f"{Path(log).name}.gz", (LOGS / log).read_bytes())
    pd.testing.assert_frame_equal(read(tmp_path), read(LOGS / log))


def test_compressed_seeds_join_the_others(tmp_path):
    line = b'{"problem": "Q", "symbolic_correct": %s}\n'
    (tmp_path / "output-rs0.jsonl").write_bytes(line % b"true")
    packed(tmp_path / "output-rs1.jsonl.gz", line % b"false")
    assert read(tmp_path)[["sample", "correct"]].to_dict("list") == {"sample": [0, 1], "correct": [True, False]}


@pytest.mark.parametrize(
    ("name", "content"), [("p.csv.gz", b"question,answer\nQ,7\n"), ("p.jsonl.zst", b'{"question": "Q", "answer": 7}')]
)
def test_a_compressed_problem_file(tmp_path, name, content):
    [problem] = load_problems(str(packed(tmp_path / name, content)))
    assert (problem.question, problem.gold) == ("Q", "7")
