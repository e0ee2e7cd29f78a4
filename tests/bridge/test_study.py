import re
from operator import attrgetter

import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

import bridge
from bridge import InputError
from bridge.cli import app
from bridge.studies import load_study, study
from bridge.studies.config import PRESETS

SMALL = {"problems": "arithmetic", "limit": 2, "n": 2, "budgets": [2, 4], "simulation.tasks": 5, "simulation.n": 2}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A Llama with random weights, which can write digits and nothing else."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    folder = tmp_path_factory.mktemp("models") / "digits"
    words = Tokenizer(models.WordLevel({word: index for index, word in enumerate(["?", "</s>", *"123456"])}, "?"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    chat = "{{ messages[0].content }}"
    PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>", chat_template=chat).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=8, bos_token_id=None, eos_token_id=1, **sizes)).save_pretrained(folder)
    return str(folder)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_study_runs_resumes_and_tops_up(model, tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text(
        f"title = 'Mine'\n[sampling]\nmodel = '{model}'\nproblems = 'arithmetic'\nlimit = 3\nanswer_tokens = 2\n"
        "[simulation]\ntasks = 10\nn = 4\nbudgets = [1, 5]"
    )
    out = tmp_path / "out"

    def run(*options):
        arguments = ["study", str(config), "--out", str(out), "--budgets", "2,4", *options]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert (result.exit_code, result.stdout) == (0, ""), result.stderr
        return contents(out)

    first = run("--n", "2")
    html = first["report.html"].decode()
    assert html.index("<h1>Mine") < html.index("digits, arithmetic") < html.index("Sparse regression")
    assert html.count("Its greedy baseline") == 2
    assert (len(bridge.read(out / "samples")), len(bridge.read(out / "greedy"))) == (3 * 2 * 2, 3 * 2)
    assert run("--n", "2") == first

    more = run("--n", "4", "--set", "simulation.tasks=11")
    assert more["samples/samples.jsonl"].startswith(first["samples/samples.jsonl"])
    assert len(bridge.read(out / "samples")) == 3 * 2 * 4
    assert b"11 tasks" in more["report.html"]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_runs(preset, model, tmp_path):
    page = study(preset, out=tmp_path, overrides=SMALL | {"model": model, "simulation.budgets": [1]}, progress=False)
    settings = load_study(preset)
    assert f"Budget mode: <b>{settings.sampling.mode}" in page.read_text(encoding="utf-8")
    assert (tmp_path / "greedy").exists() == settings.greedy


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("gsm8k-samples", ("meta-llama/Llama-3.1-8B", "gsm8k", "worked", 256, 1.0, True)),
        ("gsm8k-lengths", ("meta-llama/Llama-3.1-8B-Instruct", "gsm8k", "budgeted", 64, 1.0, False)),
        ("math-lengths", ("meta-llama/Llama-3.1-8B-Instruct", "math-309", "budgeted", 64, 1.0, False)),
    ],
)
def test_presets_have_the_papers_settings(preset, expected):
    settings = load_study(preset)
    run = settings.sampling
    assert (run.model, run.problems, run.template_source, run.n, run.temperature, settings.greedy) == expected
    assert run.limit is None


def test_overrides_reach_every_table_and_keep_the_rest():
    first = load_study("gsm8k-lengths", {"server": "http://me:secret@127.0.0.1:1", "simulation.dim": "9"})
    second = load_study(first, {"greedy": "true", "sampling.n": 3})
    assert (second.greedy, second.sampling.n, second.simulation.dim, second.simulation.examples) == (True, 3, 9, 4)
    assert second.sampling.server == "http://me:secret@127.0.0.1:1"


@pytest.mark.parametrize(
    "fault", [{"simulation.sparsity": 48}, {"level": 90}, {"simulaton.n": 1}, {"nn": 1}, {"version": 0}]
)
def test_bad_settings_stop_a_study_before_it_samples(fault, model, tmp_path):
    with pytest.raises(ValidationError):
        study(out=tmp_path, overrides=SMALL | {"model": model} | fault)
    assert contents(tmp_path) == {}


def test_a_file_in_the_reports_place_stops_a_study_before_it_samples(model, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not a report"):
        study(out=tmp_path, overrides=SMALL | {"model": model})
    assert contents(tmp_path) == {"report.html": b"mine"}


def test_a_config_that_is_not_toml_is_explained(tmp_path):
    (tmp_path / "s.toml").write_text("[sampling]\nmodel = llama\n")
    with pytest.raises(InputError, match=r"s\.toml is not TOML.*line 2"):
        load_study(tmp_path / "s.toml")


def test_a_regression_study_sets_the_model_beside_ridge(model, tmp_path):
    overrides = SMALL | {"model": model, "problems": "regression", "limit": 3, "answer_tokens": 2}
    html = study("regression", out=tmp_path, overrides=overrides, progress=False).read_text(encoding="utf-8")
    for shown in "the same 3 tasks", "model, greedy", "model, mean of its samples", "ridge, in theory":
        assert shown in html


def load_text(folder, text):
    (folder / "s.toml").write_text(f"[sampling]\nmodel = 'm'\n{text}", encoding="utf-8-sig", newline="\r\n")
    return load_study(folder / "s.toml")


def test_clear_spellings_of_format_1_keep_their_values(tmp_path):
    text = "n = '8'\nlimit = 1_000\nseed = 2.0\ntemperature = 1.000\nproblems = 'C:\\new\\t.csv'\nrun = '007'"
    run = load_text(tmp_path, text).sampling
    assert (run.n, run.limit, run.seed, run.temperature, run.problems, run.run) == (
        8,
        1000,
        2,
        1,
        r"C:\new\t.csv",
        "007",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (r'problems = "C:\Users\me.csv"', "line 3.*single quotes"),
        (r'problems = "D:\my.csv"', "line 3.*single quotes"),
        ("n =\u00a08", "line 3.*no-break space"),
        ("```", "code fence"),
        ("temperature = 0,7", "decimal point"),
        ("n = " + "[" * 50_000, "not TOML"),
    ],
    ids=lambda text: text[:24],
)
def test_what_is_not_toml_is_refused_with_its_likely_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_text(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "value", "note"),
    [
        ("sampling.limit = 1.000", 1, "sampling.limit = 1.000 is read as 1. For thousands, write 1000"),
        ("sampling.budgets = [500, '2.000']", (2, 500), "write 2000"),
        ("simulation.tasks = 10.000", 10, "write 10000"),
        ("sampling.retries = false", 0, "false is read as 0"),
        ("sampling.budgets = [true]", (1,), "true is read as 1"),
        (r'sampling.problems = "C:\new.csv"', "C:\new.csv", "control character.*single quotes"),
        ("greedy = 1.000", True, None),
        ("version = 1.0", 1, None),
        ("level = 0.500", 0.5, None),
        ("sampling.n = 3  " + "#" * 2**21, 3, None),
        ("simulation.step_size = '1e-30'", 1e-12, None),
        ("sampling.template = 'regression'", "./regression", None),
    ],
    ids=lambda value: str(value)[:24],
)
def test_every_file_that_the_first_release_opened_opens(text, value, note, tmp_path, monkeypatch, recwarn):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "regression").write_text("My own prompt: {problem}")
    (tmp_path / "s.toml").write_text(f"sampling.model = 'm'\n{text}")
    read = attrgetter(text.partition(" ")[0])(load_study("s.toml"))
    assert (read, type(read)) == (value, type(value))
    assert [bool(re.search(note, str(warning.message))) for warning in recwarn] == ([True] if note else [])


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "s.toml").open("wb") as file:
        file.truncate(2**26 + 1)
    with pytest.raises(InputError, match="too large"):
        load_study(tmp_path / "s.toml")


def test_a_top_level_setting_that_fell_into_the_last_table_is_noticed(tmp_path):
    with pytest.warns(UserWarning, match="baseline is still drawn"):
        assert load_text(tmp_path, "[simulation]\ngreedy = false").greedy
    with pytest.raises(ValidationError, match=r"sampling\.greedy"):
        load_text(tmp_path, "greedy = false")


def test_a_later_format_asks_for_a_later_release():
    with pytest.raises(InputError, match=r"format 2.*upgrade"):
        load_study("demo", {"version": 2, "newer": 1})
