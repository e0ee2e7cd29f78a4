import json
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bridge
import synthetic
from bridge.cli import app
from bridge.errors import InputError
from bridge.forecasting.appendix import AppendixA
from bridge.reporting.charts import Chart, Series
from bridge.studies.figures import accuracies, paper, risks
from bridge.studies.figures.sheet import Sheet
from bridge.studies.figures.writing import write_sheets


def ttc(line):
    return CliRunner().invoke(app, line.split())


def printed(line):
    result = ttc(f"{line} --json")
    assert result.exit_code == 0, result.output
    return pd.DataFrame(json.loads(result.stdout))


def test_the_commands_give_the_tables_of_the_library():
    binary = synthetic.Binary(examples=1, dim=4, step_size=1, label_noise=0, budgets=(1, 2, 9), tasks=30, n=8, seed=3)
    line = (
        "simulate binary --examples 1 --dim 4 --step-size 1 --label-noise 0 --budgets 1,2,9 --tasks 30 --n 8 --seed 3"
    )
    assert list(printed(line)["answer"]) == list(synthetic.simulate(binary)["answer"])
    assert list(printed(f"{line} --table gaps")["gap"]) == list(synthetic.gaps(binary)["gap"])
    assert list(printed(f"{line} --table exact")["probability"]) == list(synthetic.exact(binary)["probability"])
    assert list(printed(f"{line} --table bounds")["bound"]) == list(synthetic.bounds(binary).table["bound"])
    assert list(printed(f"{line} --table fits")["along"]) == ["n"] * 3 + ["budget"] * 4

    continuous = synthetic.Continuous(dim=3, spectrum=(1, 0.5, 0.1), signal=2, noise="linear", budgets=(9,), tasks=2)
    line = "simulate continuous --dim 3 --spectrum 1,0.5,0.1 --signal 2 --noise linear --budgets 9 --tasks 2"
    assert list(printed(f"{line} --reward fit")["risk"]) == list(synthetic.risks(continuous, reward="fit")["risk"])
    assert list(printed(f"{line} --table rates")["rate"]) == list(synthetic.rates(continuous).table["rate"])
    assert list(printed(f"{line} --table trace")["w0"]) == list(synthetic.trace(continuous)["w0"])


def test_own_noise_and_reward_come_from_a_file_in_the_folder(tmp_path, monkeypatch):
    (tmp_path / "own_parts.py").write_text("forget = lambda xi, w: -w\nflat = lambda paths, task: paths[:, 0]")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    result = ttc("simulate continuous --noise own_parts:forget --reward own_parts:flat --budgets 2 --out risks.csv")
    assert result.exit_code == 0, result.output
    truths = [task.truth for task in synthetic.continuous.draw_tasks(synthetic.Continuous())]
    at_zero = np.square(truths).sum(axis=1).mean() / 2
    np.testing.assert_allclose(pd.read_csv("risks.csv").query("method != 'descent'")["risk"], at_zero)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("continuous --step-size 1", "Descent diverges"),
        ("continuous --noise linear --noise-variance 4", "grows without bound"),
        ("continuous --noise json:absent", "cannot load json:absent"),
        ("continuous --noise math:sqrt", "math:sqrt failed with TypeError"),
        ("continuous --reward os:sep", "os:sep failed with TypeError"),
        ("continuous --out absent.docx", "absent.docx"),
        ("continuous --spectrum steep", "spectrum must be"),
        ("binary", "name a file with --out"),
        ("binary --table bounds --sparsity 5", "too many"),
        ("binary --table fits --budgets 5", "3 or more budgets"),
        ("binary --table fits", "must rise with the budget"),
        ("binary --table trace --budgets 9000", "5,000 at most"),
    ],
)
def test_a_refusal_is_a_message(line, message):
    result = ttc(f"simulate {line}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("binary --tasks 9", "Tasks"),
        ("binary --tasks 9 --table exact", "Tasks"),
        ("binary --tasks 9 --table bounds", "Tasks"),
        ("continuous --tasks 2", "Tasks"),
        ("pretraining --tasks 10", "SGD on 10 tasks"),
        ("context --tasks 2", "Lengths"),
    ],
)
def test_a_terminal_gets_a_bar_unless_quiet(line, label, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    loud, quiet = ttc(f"simulate {line} --json"), ttc(f"simulate {line} --json --quiet")
    assert (label in loud.stderr, label in quiet.stderr, loud.stdout) == (True, False, quiet.stdout)


@pytest.mark.parametrize("unit", [1, 1e5])
def test_appendix_a_recovers_its_own_laws_in_any_unit(unit):
    steps, laws = np.array([1, 2, 4, 8, 16]), {4: (0.9, 0.8, 3), 16: (0.97, 0.9, 7)}
    single = 0.7 - 0.5 * np.exp(-0.3 * steps)
    values = {1: single} | {n: top - drop * np.exp(-rate * single**2) for n, (top, drop, rate) in laws.items()}
    fit = AppendixA.fit(
        pd.concat(pd.DataFrame({"budget": steps * unit, "n": n, "accuracy": values[n]}) for n in values)
    )
    found = fit.table.query("along == 'budget'")[["alpha", "beta", "rate"]]
    np.testing.assert_allclose(found, [(0.7, 0.5, 0.3 / unit), *laws.values()], rtol=1e-4)
    np.testing.assert_allclose(fit.in_budget(steps * unit, 16), values[16], rtol=1e-5)


@pytest.mark.parametrize("settings", [paper.FIGURE_2G, paper.FIGURE_2H])
def test_appendix_a_describes_figure_2g_and_2h(settings):
    table = bridge.curves(synthetic.simulate(settings.but(tasks=300)), n=paper.ODD)
    fit = AppendixA.fit(table)
    for row in table.itertuples():
        assert fit.in_n(row.budget, row.n) == pytest.approx(row.value, abs=0.03)
        assert fit.in_budget(row.budget, row.n) == pytest.approx(row.value, abs=0.02)


def test_every_panel_of_the_paper_has_its_data(monkeypatch):
    def shrunk(run):
        return lambda settings: run(settings.but(tasks=30, budgets=tuple(min(t, 100) for t in settings.budgets)))

    for module, name in [(accuracies, "simulate"), (accuracies, "bounds"), (risks, "risks")]:
        monkeypatch.setattr(module, name, shrunk(getattr(module, name)))
    sheets = [*paper.figure1(0), *paper.figure2(0), *paper.theorems(0)]
    assert [chart.title[1] for chart in sheets[1].charts] == list("abcdefgh")
    for sheet in sheets:
        assert list(sheet.table["panel"].unique()) == [chart.title for chart in sheet.charts]
        assert all(len(series.rows) for chart in sheet.charts for series in chart.series)
        assert np.isfinite(sheet.table["value"]).all()


def sheet(name, value):
    rows = pd.DataFrame({"n": [1, 2], "value": [0.1, value]})
    return Sheet.of(name, [Chart("Panel", "n", "N", [Series(rows, "points", "black", "Vote")])])


def test_figures_replace_only_their_own_unedited_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_sheets([sheet("one", 0.2)], tmp_path)
    assert [path.name for path in write_sheets([sheet("one", 0.3)], tmp_path)] == ["one.png", "one.svg", "one.csv"]
    assert list(pd.read_csv(tmp_path / "one.csv")["value"]) == [0.1, 0.3]

    for name in ("two.csv", "one.svg"):
        (tmp_path / name).write_text("mine")
        before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(InputError, match=name):
            write_sheets([sheet("one", 0.4), sheet("two", 0.4)], tmp_path)
        assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
