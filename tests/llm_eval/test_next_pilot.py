import shlex

import pytest
from typer.testing import CliRunner

import bridge
from bridge.cli import app
from bridge.loading.runs import read_replies, reproducing_command


@pytest.mark.parametrize("mode", ["forced", "capped", "prompted"])
def test_the_planners_next_pilot_tops_the_run_up(run, tmp_path, mode):
    folder = "it's a $run"
    awkward = {"run": "a; b", "top_p": 0.9, "seed": 3, "server_args": ("--tp", "2")}
    before = run(folder, mode=mode, budgets=(10, 20), n=2, limit=2, **awkward)

    program, *arguments = shlex.split(bridge.plan(tmp_path / folder, tokens=10**5, budget=40).choice.next_pilot[0])
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert (program, result.exit_code) == ("ttc", 0), result.stderr
    after = bridge.read(tmp_path / folder)
    assert after.groupby("budget").size().to_dict() == {10: 2 * 2, 20: 2 * 8, 40: 2 * 8}
    assert set(after.run) == set(before.run) == {"a; b"}


def test_the_reproducing_command_names_no_server_and_no_folder(run, tmp_path):
    run(n=2, top_p=0.9, server_args=("--tp", "2"))
    assert reproducing_command(tmp_path / "run") == (
        "ttc sample --model tiny --problems problems.jsonl --limit 1 --mode capped --set top_p=0.9 "
        "--budgets 20 --n 2 --out DIR"
    )


def test_replies_can_be_read_for_one_problem(run, tmp_path):
    table = run(mode="forced", budgets=(5, 10), n=2, limit=3)
    last = table[table.problem == table.problem.iloc[-1]]
    replies = read_replies(tmp_path / "run", {last.problem.iloc[0]})
    assert list(replies.text) == list(last.text)
    assert replies.question.str.startswith("Case").all()
