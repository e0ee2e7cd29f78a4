"""Symbolic equality: vote classes, outcomes, and the limits of the process that runs Math-Verify."""

import itertools
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from llm_eval.grading import Grade, canonical, grade, grade_all, is_usable, symbolic

# Each list is one value, and no two lists are the same value. Spelling alone does not join them.
IDENTITIES = [
    [r"\ln 4", r"2\ln 2", r"\ln 8 - \ln 2"],
    [r"1+\sqrt2", r"\sqrt{3+2\sqrt2}"],
    [r"\frac{2}{2x+2}", "1/(1+x)", r"\frac{x-1}{x^2-1}"],
    [r"\cot x", r"\frac{\cos x}{\sin x}"],
    [r"(\ln 9, 1)", r"(2\ln 3, \sin^2 x+\cos^2 x)"],
    [r"\ln 9, 1", r"\log_5 5, 2\ln 3"],
    ["0", r"\sin\pi"],
    ["|x|", r"\sqrt{x^2}"],
    ["x", r"\frac{x^2+x}{x+1}"],
]


def run_script(folder, script):
    """As users write them: no main guard, and beside a file that shadows a module of the worker."""
    (folder / "sympy.py").write_text("raise SystemExit(9)")
    (folder / "scripts").mkdir()
    (folder / "scripts/mine.py").write_text("from llm_eval.grading import *\n" + script)
    done = subprocess.run([sys.executable, "scripts/mine.py"], cwd=folder, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("gold", ["7", r"\ln 2 + \ln 2", "0.7 within 0.7"])
def test_equal_answers_vote_together_in_any_order(gold):
    value_of = {answer: value for value, answers in enumerate(IDENTITIES) for answer in answers}
    answers, results = list(value_of), []
    for seed in range(3):
        random.Random(seed).shuffle(answers)
        results.append(dict(zip(answers, grade_all(answers, [gold] * len(answers), extracted=True), strict=True)))
    assert results[0] == results[1] == results[2]
    for first, second in itertools.combinations(answers, 2):
        one, other = results[0][first], results[0][second]
        assert (one.answer == other.answer) == (one == other) == (value_of[first] == value_of[second])


def test_each_outcome_is_told_apart():
    cases = [("It is 4.", "4"), ("It is 5.", "4"), ("No idea.", "4"), ("It is 4.", " ")]
    assert [grade(*case).outcome for case in cases] == ["right", "wrong", "no answer", "bad gold"]


@pytest.mark.parametrize("gold", ["", "$", r"\frac{1}{2", "2 + 2 = 4 #### 4", "9" * 401, "4 within -1", "x within 1"])
def test_a_bad_gold_is_named(gold):
    assert not is_usable(gold)
    assert grade("It is 4.", gold) == Grade("4", False, "bad gold")


def test_words_with_within_are_no_tolerance():
    assert grade(r"\boxed{\text{Lies within the circle}}", "lies within the circle").correct


def test_cells_of_a_table_may_be_numbers_or_missing():
    grades = grade_all([4.0, float("nan"), "None", "4"], [4, 4, "None", None], extracted=True)
    assert [each.outcome for each in grades] == ["right", "no answer", "right", "bad gold"]
    with pytest.raises(ValueError, match="one gold answer"):
        grade_all(["4", "5"], ["4"])
    with pytest.raises(TypeError, match="use grade"):
        grade_all("4", "4")


@pytest.mark.skipif(sys.platform != "linux", reason="The limits on memory and CPU time need Linux")
def test_a_comparison_without_end_times_out_in_a_thread_and_the_next_one_works():
    answer, gold = "(x+1)^{20000}", "(x^2+2x+1)^{10000}+1"
    with ThreadPoolExecutor(1) as pool:
        verdict = pool.submit(grade, rf"\boxed{{{answer}}}", gold).result()
    assert verdict == Grade(canonical(answer), False, "timed out")
    assert grade(r"\boxed{\ln 25}", r"2\ln 5").correct
    import resource

    assert resource.prlimit(symbolic._WORKER.process.pid, resource.RLIMIT_AS) == (1 << 30, 1 << 30)


def test_a_fault_in_math_verify_is_no_time_out(tmp_path):
    (tmp_path / "faulty").mkdir()
    (tmp_path / "faulty/math_verify.py").write_text("""
import os, sys, time
def verify(first, second, **options):
    if first.has(101): raise RuntimeError
    if first.has(102): raise MemoryError
    if first.has(103): os._exit(1)
    if first.has(104):
        sys.modules["__main__"].WALL_SECONDS = 0.01
        sys.modules["__main__"]._limit_time(on=True)
        time.sleep(100)
    return True
""")
    script = r"""
import os, sys
sys.path.insert(0, os.path.abspath("faulty"))
for n in range(101, 105):
    verdict = grade(rf"\boxed{{\ln 4 + {n}}}", rf"2\ln 2 + {n}")
    print(verdict.outcome, verdict.correct)
"""
    assert run_script(tmp_path, script).splitlines() == ["failed False"] * 3 + ["timed out False"]


def test_a_process_killed_from_outside_costs_no_verdict():
    assert grade(r"\boxed{\ln 49}", r"2\ln 7").correct
    symbolic._WORKER.process.kill()
    assert grade(r"\boxed{\ln 121}", r"2\ln 11").correct


@pytest.mark.parametrize(
    ("gold", "classes"),
    [
        ("12", {"12": ["(B) 12", "12", "12 (B)"], "15": ["(C) 15", "15", "(D) 15"], "b": ["B"]}),
        ("B", {"b": ["(B) 12", "B", "(B) twelve cats"], "c": ["(C) 15", "C", "(C) 12"], "12": ["12"]}),
        ("(B) 12", {"b": ["(B) 12", "B", "12"], "c": ["(C) 15", "C"]}),
        ("3/8", {"3/8": ["3 out of 8", "6 out of 16", "0.375"], "5/8": ["5 out of 8", "5/8"], "3": ["3"]}),
        ("3", {"3": ["3 out of 8", "3 out of 9", "3"], "6": ["6 out of 16", "6"], "3/8": ["3/8"]}),
        ("2", {"2": ["2 hours (120 minutes)", "2"], "3": ["180 minutes, or 3 hours", "3"], "120": ["120"]}),
        ("120", {"120": ["2 hours (120 minutes)", "120"], "180": ["3 hours (180 minutes)", "180"], "2": ["2"]}),
        ("25", {"25": ["0.25, or 25%", "25%"], "30": ["30% (0.3)", "30"], "12, 25": ["12 or 25", "25 (or 12)"]}),
        ("7", {r"\ln(4)": [r"(A) \ln 4", r"2\ln 2", r"(C) 2\ln 2"]}),
    ],
)
def test_right_and_wrong_answers_with_two_readings_vote_with_their_equals(gold, classes):
    expected = {answer: name for name, answers in classes.items() for answer in answers}
    boxed = [rf"\boxed{{{answer}}}" for answer in expected]
    for texts, extracted in (boxed, False), (list(expected), True):
        grades = grade_all(texts, [gold] * len(texts), extracted=extracted)
        assert [each.answer for each in grades] == list(expected.values())


def test_threads_get_their_own_replies():
    # Estimates cannot tell the root of a square from its base, so Math-Verify decides all of these.
    cases = [(rf"\boxed{{{n}\sqrt{{x^2}}}}", f"{n}|x|" if n % 2 else f"{n}x") for n in range(1, 17)]
    with ThreadPoolExecutor(8) as pool:
        assert [each.correct for each in pool.map(grade, *zip(*cases, strict=True))] == [True, False] * 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork")
def test_an_unguarded_script_runs_once_and_may_fork(tmp_path):
    script = r"""
import os, sys
print(grade(r"\boxed{\ln 4}", r"2\ln 2").outcome, flush=True)
if os.fork() == 0:
    print(grade(r"\boxed{\ln 9}", r"2\ln 3").outcome)
    sys.exit()
os.wait()
print(grade(r"\boxed{\ln 25}", r"2\ln 5").outcome, "sympy" in sys.modules)
"""
    assert run_script(tmp_path, script) == "right\nright\nright False\n"


def test_math_verify_is_not_asked_where_estimates_differ(monkeypatch):
    monkeypatch.setattr(symbolic._WORKER, "ask", pytest.fail)
    answers = [rf"\ln {n}" for n in range(2, 200)] + ["9^{9^{9^9}}", r"\sin x", "2004!", r"\ln(1+10^{-10^{13}}i)"]
    grades = grade_all(answers, ["4"] * len(answers), extracted=True)
    assert len({each.answer for each in grades if each.outcome == "wrong"}) == len(answers)


def test_text_is_never_run(tmp_path):
    code = f"__import__('pathlib').Path('{tmp_path}/ran').touch()"
    for answer in (code, rf"\sin({code})", rf"\ln 4 + 0*{code}", rf"\operatorname{{{code}}}(2)"):
        assert grade(rf"\boxed{{{answer}}}", r"2\ln 2").outcome == "wrong"
    assert symbolic.verify(((code, "1"),)) == "failed"  # even the worker itself only parses it, and gives up
    assert not list(tmp_path.iterdir())
