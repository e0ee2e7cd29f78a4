import heapq
import json
import random
import threading
from collections import defaultdict
from statistics import fmean, stdev

import pytest
from typer.testing import CliRunner

import llm_eval
from bridge.cli import app
from llm_eval import IncompleteRunError, read_run
from llm_eval.store.grids import Grid, Shard
from llm_eval.store.ledger import SampleSet
from llm_eval.store.settling import settled


def interrupted(grid, rng, slots, deadline):
    """A server with so many slots. Half of the replies are right and take 1 s, and the others take 10 s."""
    free, finished = [0] * slots, {}
    for name, _ in grid.chains():
        right = rng.random() < 0.5
        end = free[0] + (1 if right else 10)
        heapq.heapreplace(free, end)
        if end <= deadline:
            finished[name.problem, name.sample] = right
        if free[0] >= deadline:
            break
    return finished


def accuracy(finished, keep):
    by_problem = defaultdict(list)
    for (problem, index), right in finished.items():
        if keep(problem, index):
            by_problem[problem].append(right)
    return fmean(map(fmean, by_problem.values())) if by_problem else None


def unbroken(finished):
    return lambda problem, index: all((problem, earlier) in finished for earlier in range(index))


def ours(grid, finished):
    present = SampleSet()
    for problem, index in finished:
        present.add(problem, 1, index)
    kept = settled([grid], present).kept
    return lambda problem, index: kept.has(problem, 1, index)


def test_by_simulation_the_kept_samples_are_unbiased_and_simpler_rules_are_not():
    grid = Grid(problems=tuple(map(str, range(50))), budgets=(1,), n=64, prompted=False)
    rng, estimates, shares = random.Random(0), defaultdict(list), []
    for _ in range(400):
        finished = interrupted(grid, rng, slots=256, deadline=rng.uniform(12, 20))
        keep = ours(grid, finished)
        shares.append(fmean(keep(*sample) for sample in finished))
        for rule, kept in {"all": lambda *_: True, "unbroken": unbroken(finished), "ours": keep}.items():
            estimates[rule].append(accuracy(finished, kept))
    error = stdev(estimates["ours"]) / 400**0.5
    print({rule: fmean(values) for rule, values in estimates.items()}, error, fmean(shares))  # For docs/sampling.md.
    assert abs(fmean(estimates["ours"]) - 0.5) < 3 * error < 0.005
    assert fmean(estimates["all"]) > 0.6
    assert fmean(estimates["unbroken"]) > 0.5 + 6 * error
    assert fmean(shares) > 0.5


def test_by_simulation_nothing_is_kept_before_a_long_reply_could_have_finished():
    grid, rng = Grid(problems=("a", "b"), budgets=(1,), n=500, prompted=False), random.Random(0)
    for _ in range(100):
        finished = interrupted(grid, rng, slots=64, deadline=9)
        assert set(finished.values()) == {True}
        assert accuracy(finished, ours(grid, finished)) is None


def test_by_simulation_a_resume_that_ignores_seeds_has_the_documented_bias():
    grid, rng = Grid(problems=tuple(map(str, range(50))), budgets=(1,), n=32, prompted=False), random.Random(0)
    estimates = []
    for _ in range(200):
        finished = interrupted(grid, rng, slots=64, deadline=rng.uniform(60, 100))
        estimates.append((sum(finished.values()) + 0.5 * (grid.size - len(finished))) / grid.size)
    expected = 64 / grid.size * (1 / 2 - 1 / 11)
    assert fmean(estimates) - 0.5 == pytest.approx(expected, abs=3 * stdev(estimates) / 200**0.5)


def present_but(grids, missing):
    present = SampleSet()
    for grid in grids:
        for name, budgets in grid.chains():
            for budget in budgets:
                if (name.problem, budget, name.sample) not in missing:
                    present.add(name.problem, budget, name.sample)
    return present


PROBLEMS = tuple(map(str, range(50)))


def test_a_chain_that_lacks_its_long_budget_ends_the_run_at_every_budget():
    grid = Grid(problems=PROBLEMS, budgets=(1, 2), n=8, prompted=False)
    kept = settled([grid], present_but([grid], {("40", 2, 4)})).kept
    # The gap is in turn 90, so turns 0 to 57 stay: all problems' first four samples, and eight problems' next four.
    for budget in (1, 2):
        assert [sum(kept.has(problem, budget, i) for i in range(8)) for problem in PROBLEMS] == [8] * 8 + [4] * 42


def test_an_interrupted_top_up_takes_nothing_from_earlier_calls_and_gets_no_margin_from_them():
    first = Grid(problems=PROBLEMS[:40], budgets=(1,), n=4, prompted=False)
    second = first.model_copy(update={"problems": PROBLEMS})
    assert len(settled([first, second], present_but([second], {("45", 1, 0)})).kept) == first.size


def test_an_unfinished_shard_leaves_the_others_whole():
    grids = [Grid(problems=PROBLEMS, budgets=(1,), n=8, prompted=False, shard=Shard(i, 2)) for i in (1, 2)]
    kept = settled(grids, present_but(grids, {("40", 1, grids[1].indices("40")[0])})).kept
    assert (kept.count_missing(grids[0]), kept.count_missing(grids[1])) == (0, 4 * 42)


def test_failures_of_long_replies_reach_no_curve_and_the_samples_stay_reachable(mock, run, tmp_path, caplog):
    mock.write = lambda text, rng: rng.choice([r"\boxed{7}", r"Hmm, no. \boxed{8}"])
    mock.fault = lambda request: (500, {}) if len(mock.generate(request)[1]["output_ids"]) > 15 else None
    with pytest.raises(IncompleteRunError):
        run(n=8, limit=2, retries=0)
    paid = read_run(tmp_path / "run", held_back=True)
    assert len(paid) > 3
    assert paid.correct.all()
    assert read_run(tmp_path / "run").empty
    assert f"{len(paid)} of the {len(paid)} samples" in caplog.text
    assert "Over 5% of the requests failed" in caplog.text
    assert "held back" in llm_eval.health(tmp_path / "run").notes[0]

    result = CliRunner().invoke(app, ["curves", str(tmp_path / "run")], catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "held back" in result.stderr
    CliRunner().invoke(app, ["export", str(tmp_path / "run"), "--held-back", "--out", str(tmp_path / "all.jsonl")])
    assert [json.loads(line)["sample"] for line in (tmp_path / "all.jsonl").read_text().splitlines()] == [
        *paid["sample"]
    ]

    mock.fault = lambda request: None
    assert len(run(n=8, limit=2)) == 16


@pytest.mark.parametrize(
    ("missing", "refused", "whole"),
    [
        ([(p, 0) for p in range(20)], (), True),
        ([(p, 0) for p in range(21)], (), False),
        ([(0, i) for i in range(8)] + [(p, 0) for p in range(1, 21)], (), True),
        ([(p, i) for p in range(9) for i in range(8)], (), False),
        ([(p, i) for p in range(9) for i in range(8)], PROBLEMS[:9], True),
        ([(p, i) for p in range(9) for i in range(7)], PROBLEMS[:9], False),
    ],
    ids=["5%", "more", "and one whole problem", "many problems", "refused ones", "refused now and then"],
)
def test_a_call_that_came_to_its_end_may_lack_a_twentieth_of_each_budget(missing, refused, whole):
    grid = Grid(problems=PROBLEMS, budgets=(1, 2), n=8, prompted=False, refused=refused)
    present = present_but([grid], {(str(problem), 2, index) for problem, index in missing})
    assert len(settled([grid], present).kept) == 0
    result = settled([grid, grid.model_copy(update={"tried": True})], present)
    assert (len(result.kept), len(result.failed)) == ((800 - len(missing), len(missing)) if whole else (0, 0))


@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize(("token_cap", "asked"), [(None, 30), (400, 20)])
def test_one_failed_request_is_one_missing_row(status, token_cap, asked, mock, settings, tmp_path, caplog):
    mock.fault = lambda request: (status, {}) if len(mock.requests) == 1 else None
    with pytest.raises(IncompleteRunError, match="others can be analysed now"):
        llm_eval.sample(settings(n=10, limit=3, retries=0, concurrency=1), tmp_path / "run", token_cap=token_cap)
    assert len(read_run(tmp_path / "run")) == len(mock.requests) - 1 == asked - 1
    assert f"by about {100 / asked:.1f} points at most" in caplog.text


def test_a_problem_that_always_times_out_is_left_out_by_name(mock, run, tokenizer, tmp_path, caplog):
    over = threading.Event()
    mock.fault = lambda request: over.wait() and None if "Case 0" in tokenizer.decode(request["input_ids"]) else None
    with pytest.raises(IncompleteRunError, match="in time"):
        run(n=4, limit=3, retries=0, timeout=1)
    over.set()
    table = read_run(tmp_path / "run")
    assert [*table.groupby("problem").size()] == [4, 4]
    assert "these problems, which are left out" in caplog.text


@pytest.mark.parametrize("token_cap", [None, 10**6])
def test_a_problem_that_fills_every_slot_does_not_block_the_rest_for_ever(
    token_cap, mock, settings, tokenizer, tmp_path
):
    over = threading.Event()
    mock.fault = lambda request: over.wait() and None if "Case 0" in tokenizer.decode(request["input_ids"]) else None
    asked = settings(n=12, limit=3, retries=0, timeout=0.5, concurrency=2)
    for outcome in ("are missing", "12 of 36 samples are missing.*others can be analysed now"):
        with pytest.raises(IncompleteRunError, match=outcome):
            llm_eval.sample(asked, tmp_path / "run", token_cap=token_cap, progress=False)
    assert len(read_run(tmp_path / "run")) == 24
    over.set()
    assert len(llm_eval.sample(asked, tmp_path / "run", token_cap=token_cap, progress=False)) == 36


def test_the_note_names_the_call_that_was_left_unfinished(mock, run, caplog):
    mock.fault = lambda request: (401, {}) if len(mock.requests) > 5 else None
    with pytest.raises(IncompleteRunError, match="5 more are held back"):
        run(n=8, limit=3, concurrency=1)
    mock.fault = lambda request: None
    assert set(run(budgets=(30,), n=2, limit=3).budget) == {30}
    assert "5 of the 11 samples" in caplog.text
    assert "with `--limit 3 --budgets 20 --n 8`" in caplog.text
    assert len(run(budgets=(20,), n=8, limit=3)) == 30


def test_a_refused_prompt_costs_only_its_own_problem(mock, run, tokenizer, tmp_path, caplog):
    mock.fault = lambda request: (400, {}) if "Case 0" in tokenizer.decode(request["input_ids"]) else None
    with pytest.raises(IncompleteRunError):
        run(n=2, limit=3)
    assert len(read_run(tmp_path / "run")) == 4
    assert "these problems, which are left out" in caplog.text
    mock.fault, _ = lambda request: None, caplog.clear()
    assert len(run(n=2, limit=3)) == 6
    assert "left out" not in caplog.text
