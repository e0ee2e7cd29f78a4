import json
import math
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llm_eval.grading import Grade, canonical, grade

# Each list is one value, and no two lists are the same value.
CLASSES = [
    ["1250", "1,250", "$1,250.00", r"\$1{,}250", r"1,\!250", "1 250", "01250", "+1250", "1.25e3", "x = 1,250"],
    ["2500000", "2.5 million", r"2.5\text{ million}", r"2.5 \times 10^6", "$2.5 million dollars"],
    ["48", "48 m^2", r"48\,\text{cm}^2", "48%", r"48^{\circ}", "48°", "**48**", "48kg", "48th", r"48^{\text{th}}"],
    ["-40", "-$40", "$-40", "\N{MINUS SIGN}40", "- 40", "(-40)", "-40 degrees Celsius"],
    ["3/8", ".375", r"\frac38", r"\dfrac{6}{16}", r"\tfrac 3{8}", "3 ÷ 8", r"3 \div 8", "3 over 8", r"3 \cdot 2^{-3}"],
    ["13/4", "3 1/4", r"3\frac14", "3¼", "3.25"],
    ["-13/4", "-3 1/4", r"-3\frac{1}{4}"],
    ["1/3", "⅓"],
    ["10000", "10⁴", "10^4", "100 squared"],
    ["1000", "10 cubed"],
    ["2000000", "$2M"],
    ["|x|", r"\lvert x \rvert"],
    ["0.01", "10⁻²"],
    ["0.333333333333"],
    [r"2\sqrt3", r"\sqrt{12}", r"\frac{6}{\sqrt{3}}", "2*sqrt(3)", "2√3", r"\sqrt2\sqrt6", "12^{1/2}"],
    [r"\sqrt2-1", r"\frac{1}{1+\sqrt{2}}"],
    ["-2", r"\sqrt[3]{-8}", "2i^2"],
    ["1-2i", r"1-\sqrt{-4}", r"\frac{5}{1+2i}", r"-2\text{i} + 1"],
    [r"\frac{\pi}{2}", "pi/2", "0.5π", r"\frac\pi2 \text{ radians}", r"\frac12 \pi"],
    ["x^2-9", "(x-3)(x+3)", "-9 + x²", "y = x^{2} - 9", "f(x) = x**2-9"],
    [r"\frac{1}{x+1}", "1/(1+x)"],
    ["x"],
    [r"\sqrt{x^2}"],
    ["R-r"],
    ["0", "-0.0", "r-r"],
    ["2x+4y=6", "3-x-2y=0"],
    ["x=1, y=2", "y = 2, x = 1"],
    ["x=2, y=1"],
    ["2,5", "5, 2", "2 and 5", r"x=5 \text{ or } x=2", r"\{2,5\}"],
    ["25"],
    ["2 5"],
    ["(2,5)", r"\left( 2.0, \frac{10}{2} \right)", r"\begin{pmatrix} 2 \\ 5 \end{pmatrix}"],
    ["(5,2)"],
    ["(2,5]", r"x \in (2, 5]"],
    [r"\begin{pmatrix}1&2\\3&4\end{pmatrix}", r"\begin{bmatrix} 1 & 4/2 \\ 3 & 4 \\ \end{bmatrix}"],
    [r"\begin{pmatrix}1&3\\2&4\end{pmatrix}"],
    [r"(-\infty,0)\cup[1,\infty)", r"[1, +\infty) \cup (-∞, 0)"],
    [r"\{1\pm\sqrt5,-2\}", r"-2, 1-\sqrt{5}, 1+\sqrt{5}"],
    ["9 a.m.", r"9\text{ a.m.}", "9AM"],
    ["9 p.m.", r"9 \text{ PM}"],
    ["9", "Nine", "[9]", "≈ 9", r"x \approx 9", "\N{FULLWIDTH DIGIT NINE}", r"\$9\text{/day}", "3 x 3 = 9"],
    ["3 + 6"],
    ["101_2", "101_{2}"],
    ["101"],
    ["C", "(C)", r"\textbf{(C)}"],
    ["no", r"\text{No}"],
    ["on"],
    ["right", r"\text{Right}"],
    [r"\sin 3x", r"\sin  3x"],
    ["2^x", "2^{x}"],
]

REPLIES = [
    ("We have token limits 50. 4 * 6 = 24. The answer is ##24##. [END] The answer is ##3##.", "24"),
    ("We have token limits 50.", None),
    ("My budget is 50 tokens. The answer is ##your answer##.", None),
    ("She keeps 14. That was within a budget of 50 tokens.", "14"),
    ("So her budget is 50 dollars.", "50"),
    ("We have token limits 50. The answer is ##your answer##.", None),
    ("The answer is ##$1,400##", "1400"),
    ("The answer is ##14", "14"),
    ("## Solution ##\nShe keeps 14.", "14"),
    ("#### 1. Add them\nThat makes 14.", "14"),
    ("So 14 are left after 2 days.\r\n#### 14\r\nIt took 3 steps.", "14"),
    ("<answer> 14 </answer> in 2 steps", "14"),
    ("The answer is 14! It took 2 steps.", "14"),
    ("The answer is 14. Check: 7 + 7, so the answer is correct.", "14"),
    ("The answer is 12. No, the answer should be 14.", "14"),
    ("The answer is not 12. She has 14.", "14"),
    ("The answer is 20 - 6 = 14.", "14"),
    ("The answer is 20 - 6.", "20-6"),
    ("The answer is 14 (7 x 2).", "14"),
    ("The answer is 14, and 3 remain.", "14"),
    ("The answer is 15, 14, and 13.", "13, 14, 15"),
    ("The answer is a total of 14. It took 3 steps.", "14"),
    ("The answer is 14 or 15.", "14, 15"),
    ("The answer is $14$ or $15$.", "14, 15"),
    ("The answer is approximately 14 after 3 days.", "14"),
    ("**Final Answer:** 14 apples\nThat is 2 each.", "14"),
    ("Answer: She starts with 20. She eats 6, and has 14.", "14"),
    ("The final answer is:\n\\[\n\\frac{1}{2}\n\\]\nfor all 3.", "1/2"),
    (r"The answer is exactly $2\sqrt{2}$ for us.", r"2*\sqrt{2}"),
    (r"The side is \(s = 2\sqrt{2}\).", r"2*\sqrt{2}"),
    ("It was $5 and now it is $6.", "6"),
    ("There are 2^10 of them.", "1024"),
    ("It falls to -3.", "-3"),
    ("It takes days 2-3.", "3"),
    ("The area is 14 m^2.", "14"),
    ("The answer is (B) 14.", "14"),
    ("The answer is Tuesday, after 3 days.", "tuesday"),
    ("B", "b"),
    ("...", None),
    (r"\boxed{\{1, 2\}}", "1, 2"),
    (r"\boxed{14} and the answer is 2 more than before", "14"),
    ("7 + 7 = 14.\n\nQ: What is 1 + 1?\nA: The answer is 2.", "14"),
    ("Let me add 7 and 7.\nProblem: add 7 and 7.\nThat makes 14.", "14"),
    ("Step 1: read it.\n**Problem:** add 7 and 7.\nThe answer is 14.", "14"),
    (r"Maybe \boxed{12}.</think>I am not sure.", None),
    (r"<think>The answer is 12. ", None),
]

CUT_OFF = [
    (r"The final answer is $\boxed{wait, first take", None),
    ("She has 20 - 6 = 14 apples, and", None),
    ("The answer is 14", None),
    ("The answer is 14.", None),
    ("The answer is ##14", None),
    ("#### 14", None),
    (r"\boxed{14", None),
    (r"The answer is $\frac{1}{", None),
    ("The answer is 14. To check, 7 + 6", "14"),
    ("The answer is 14. Again, the answer is 1", "14"),
    ("The answer is ##14##", "14"),
    ("#### 14\nNow 3", "14"),
    (r"\boxed{14}, that is \boxed{1", "14"),
    ("That leaves 14.\n\nQuestion: Tom has 3", "14"),
]

TOKENS = r"""0 1 2 12 000 . , + - * / ^ ( ) [ ] { } = x y i e m A _ $ % & \\ \{ \} \pi \pm \cup \frac \sqrt \text{
\boxed{ \left \begin{pmatrix} \end{pmatrix} ## and million pm th cats two \le \in \circ \approx ² İ ß
\ln \sin ! | < √ dozen or : _ \overline{"""
PIECES = [*TOKENS.split(), " ", " ", "\n", "The answer is "]


@pytest.mark.parametrize("spellings", CLASSES, ids=lambda spellings: spellings[0])
def test_spellings_of_one_value_are_one_class(spellings):
    form = canonical(spellings[0])
    assert {spelling: canonical(spelling) for spelling in [*spellings, form]} == dict.fromkeys([*spellings, form], form)
    assert all(grade(rf"So it is $\boxed{{{spelling}}}$.", spellings[0]).correct for spelling in spellings)


def test_different_values_are_different_classes():
    assert len({canonical(spellings[0]) for spellings in CLASSES}) == len(CLASSES)


@pytest.mark.parametrize(("text", "answer"), REPLIES)
def test_the_final_answer_is_found(text, answer):
    assert grade(text, "14").answer == answer


@pytest.mark.parametrize(("text", "answer"), CUT_OFF)
def test_a_cut_off_reply_needs_a_complete_explicit_answer(text, answer):
    assert grade(text, "14", truncated=True).answer == answer


def test_no_answer_does_not_match_a_blank_gold():
    assert canonical(" $ $ ") is None
    assert grade("", "") == Grade(None, False, "bad gold")


@given(st.fractions(max_denominator=10**6), st.integers(1, 50))
def test_fractions_keep_their_value(value, scale):
    assert Fraction(canonical(rf"\frac{{{value.numerator * scale}}}{{{value.denominator * scale}}}")) == value


def random_expression(rng, depth):
    """LaTeX, and its value in floating point at x = 1.7."""
    if depth == 0:
        number = rng.randint(1, 30)
        return rng.choice([(str(number), number), (rf"\sqrt{{{number}}}", math.sqrt(number)), ("x", 1.7), ("i", 1j)])
    (left, a), (right, b) = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    choices = [(f"({left})-({right})", a - b), (f"({left})+({right})", a + b), (f"({left})({right})", a * b)]
    choices.append((f"({left})^2", a**2))
    return rng.choice([*choices, (rf"\frac{{{left}}}{{{right}}}", a / b)] if abs(b) > 1e-6 else choices)


def test_rewriting_keeps_the_value_of_an_expression():
    rng = random.Random(0)
    for _ in range(400):
        text, value = random_expression(rng, 3)
        python = canonical(text).replace(r"\sqrt", "sqrt").translate(str.maketrans({"{": "(", "}": ")", "^": "**"}))
        assert eval(python, {"sqrt": math.sqrt, "x": 1.7, "i": 1j}) == pytest.approx(value, rel=1e-6, abs=1e-6), text


def test_any_text_is_graded_and_canonical_forms_are_their_own():
    rng = random.Random(0)
    for _ in range(1500):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 9)))
        for form in {canonical(text), grade(text, "1").answer} - {None}:
            assert canonical(form) == form, text


@given(st.text())
def test_canonical_is_idempotent_on_any_characters(text):
    form = canonical(text)
    assert form is None or canonical(form) == form


def test_degenerate_replies_finish_without_heavy_imports():
    script = r"""
import sys
from llm_eval.grading import canonical, grade
loops = ["9", "1,", "1 ", " ", "\n", "#", "## ", "$", "{", "\\(", "\\boxed{", "answer is ", "\nQ:", "<think>", "a"]
loops += ["1 or ", "3 out of ", "2 hours (", "(B) ", "least is 1 at ", "is 1-"]
for loop in loops:
    for start in ("", "The answer is ", "\\boxed{"):
        assert not grade(start + loop * (300_000 // len(loop)), "4").correct
hard = ["9^{9^{9^{9}}}", "9^" * 190 + "9", "(" * 199 + "9" + ")" * 199, "-" * 390 + "9", "(a+b+c+d)^{12}" * 25]
hard += ["1/((a+b+c)*" * 25 + "x" + "+1)" * 25, "2^" * 150 + "x", "\\sqrt{7^{1400}+2}" * 20, "1\\pm 1," * 55, "1/0"]
hard += ["1e999^999", "0^0"]
for answer in hard:
    assert grade("\\boxed{" + answer + "}", answer).correct and canonical(answer) != "4"
assert not {"sympy", "numpy", "pandas"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_threads_agree():
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda number: grade(rf"\boxed{{\sqrt{{{number**2}}}}}", "").answer, range(300))
    assert list(answers) == [str(number) for number in range(300)]


def test_the_recorded_cases(shared):
    cases = [json.loads(line) for line in (shared / "grading_cases.jsonl").read_text().splitlines()]
    assert cases
    assert [case for case in cases if grade(case["text"], case["gold"]).correct != case["correct"]] == []


def test_every_published_gold_equals_itself(shared):
    golds = list(pd.read_csv(shared / "data/math_test_golds.csv", dtype=str, keep_default_na=False)["gold"])
    golds += list(pd.read_json(shared / "data/gsm8k_test.jsonl", lines=True)["answer"].str.split("####").str[-1])
    assert len(golds) == 5000 + 1319
    assert [gold for gold in golds if not grade(rf"It is $\boxed{{{gold}}}$.", gold).correct] == []


def test_verdicts_agree_with_the_publishers(shared):
    replies = pd.concat(map(pd.read_parquet, sorted((shared / "data/completions").glob("*.parquet"))))
    grades = [(row, grade(row.text, row.gold)) for row in replies.itertuples()]
    differences = [(ours.answer, row.gold, row.correct) for row, ours in grades if ours.correct != row.correct]
    assert len(replies) == 6076
    assert differences == [("10000", "10{,}000", False)]  # the publisher's slip
