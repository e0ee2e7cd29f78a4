import json
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import bridge
from bridge.cli import app, options, printing

VOTES = "problem,answer,correct\na,1,true\na,1,true\na,2,false\nb,3,false\nb,3,false\nb,4,true\n"
SIMULATE = "simulate binary --examples 1 --dim 10 --sparsity 1 --step-size 1 --label-noise 0 --budgets 2,5,10,40 --n 16"


def ttc(line, **settings):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False, **settings)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "votes.csv").write_text(VOTES)


def test_help_loads_no_heavy_library():
    code = "import sys; from bridge.cli import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "curves" in words
    assert not {"numpy", "pandas", "pydantic", "torch"}.intersection(words)


def test_version():
    assert ttc("--version").stdout.startswith("ttc 0.")


def test_json_is_all_that_is_printed_and_unknowns_are_null():
    rows = json.loads(ttc("curves votes.csv --metric pass --n 1,2 --json").stdout, parse_constant=pytest.fail)
    assert [(row["budget"], row["n"], row["tokens"]) for row in rows] == [(None, 1, None), (None, 2, None)]
    assert [row["value"] for row in rows] == pytest.approx([1 / 2, (1 + 2 / 3) / 2])


def test_a_narrow_terminal_cuts_no_number():
    wide, narrow = (ttc("curves votes.csv", env={"COLUMNS": width}).stdout for width in ("200", "10"))
    assert "50.0%" in narrow
    assert narrow == wide


def test_a_huge_number_is_printed_short(capsys):
    printing.show(pd.DataFrame({"risk": [1.23456e130, 123456.7]}))
    assert capsys.readouterr().out.split() == ["risk", "1.235e+130", "123457"]


def test_labels_cannot_steer_the_terminal():
    bridge.write(pd.read_csv("votes.csv").assign(run="[/bold]\x1b]0;x\x07\nrun"), "odd.parquet")
    assert r"[/bold]\x1b]0;x\x07\nrun" in ttc("curves odd.parquet", color=True).stdout


def test_simulated_samples_go_through_every_analysis():
    assert ttc(f"{SIMULATE} --tasks 40 --out sim.csv").exit_code == 0
    samples = bridge.read("sim.csv")
    assert len(samples) == 40 * 4 * 16

    rows = json.loads(ttc("forecast sim.csv --n 256 --budgets 80 --method algorithm3 --json").stdout)
    expected = bridge.forecast(samples, n=256, budget=80, method="algorithm3").table
    assert [(row["budget"], row["n"], row["value"]) for row in rows] == [(80, 256, expected["value"].item())]

    result = ttc("backtest sim.csv --hide votes --cells --json")
    assert {row["n"] for row in json.loads(result.stdout)} == {8, 16}
    assert "Note:" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("curves absent.csv", "absent.csv: no such file"),
        ("curves ~runs/absent.csv", "~runs/absent.csv: no such file"),
        ("sample --model m --out run --problems ~runs/absent.csv", "neither a file"),
        ("study ~runs/absent.toml --out run", "neither a file"),
        ("curves votes.csv --n 1,000", "--n takes whole numbers"),
        ("curves votes.csv --metric median", "median"),
        ("forecast votes.csv --budget 8 --method no-gain", "no `budget` column"),
        (f"{SIMULATE} --tasks 2 --out votes.csv", "never overwritten"),
        (f"{SIMULATE} --tasks 2 --out votes.csv/sim.csv", "votes.csv"),
        (f"{SIMULATE} --tasks 0 --out sim.csv", "tasks: "),
        ("sample --model m --out run --n 0", "n: Input should be greater"),
        ("sample --model m --out run --set heat=1", "heat: there is no such setting"),
        ("sample --model m --out run --set server_args=--tp", "server_args: give a list"),
        ("sample --model m --out run --set heat", "KEY=VALUE"),
        ("sample --model m --out run --problems absent.jsonl", "absent.jsonl"),
        ("sample --model m --out run --server ftp://me:secret@127.0.0.1", "server: give an address"),
        ("report votes.csv --out votes.csv", "must end in .html"),
        ("study nothing --out run", "presets: demo"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(line, message, tmp_path):
    result = ttc(line)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert "secret" not in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"votes.csv": VOTES}


def test_an_interrupted_run_says_that_it_resumes(monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("llm_eval.collect", interrupted)
    result = ttc("sample --model m --out run")
    assert result.exit_code == 130
    assert "resumes" in result.stderr


def test_assignments_follow_options_and_keep_text_as_text():
    assignments = ["n=4", "run=a=b", "limit=none", "simulation.budgets=1,2", 'server-args=["--tp", "2"]']
    assert options.settings(assignments, n=8, seed=None, budgets="16, 32") == {
        "n": "4",
        "run": "a=b",
        "limit": None,
        "budgets": [16, 32],
        "simulation.budgets": [1, 2],
        "server_args": ["--tp", "2"],
    }
