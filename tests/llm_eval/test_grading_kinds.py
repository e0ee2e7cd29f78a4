"""Each kind of reply, graded against its right gold answer and against tempting wrong ones."""

import random
from pathlib import Path

import pytest

from llm_eval.grading import grade, grade_all
from llm_eval.grading.extraction import extract


def read_cases():
    kinds = {}
    for block in Path(__file__).with_name("grading_replies.txt").read_text(encoding="utf-8").split("\n\n")[1:]:
        kind, *lines = block.splitlines()
        pairs = (line.replace("⏎", "\n").split(" ==> ") for line in lines)
        kinds[kind.strip("[]")] = [(reply, *golds.split(" =/= ")) for reply, golds in pairs]
    return kinds


KINDS = read_cases()


@pytest.mark.parametrize("kind", KINDS)
def test_replies_of_a_kind(kind):
    expected = {}
    for reply, right, *wrong in KINDS[kind]:
        if right != "?":
            expected[reply, right] = "no answer" if right == "nothing" else "right"
        expected |= {(reply, gold): "wrong" for gold in wrong}
    assert {case: grade(*case).outcome for case in expected} == expected


def test_one_at_a_time_all_at_once_and_in_two_steps_agree():
    replies, golds = zip(
        *((reply, gold) for cases in KINDS.values() for reply, *all_ in cases for gold in all_), strict=True
    )
    together = grade_all(replies, golds)
    assert [each.outcome for each in together] == [grade(*case).outcome for case in zip(replies, golds, strict=True)]
    assert together == grade_all([extract(reply, truncated=False) for reply in replies], golds, extracted=True)


def test_numbers_keep_their_value_in_any_dress():
    rng = random.Random(0)
    frames = [
        "The answer is %s.",
        r"So $\boxed{%s}$.",
        "##%s## [END]",
        "**Answer:** %s",
        "In all she has %s.",
        "#### %s",
    ]
    for _ in range(1500):
        sign, size = rng.choice(["", "", "-"]), rng.randrange(1, 10 ** rng.randint(1, 9))
        digits = rng.choice([str(size), f"{size:,}", f"{size:,}.00", f"{size:,}".replace(",", "{,}"), f"{size}.0"])
        dress = rng.choice(["%s%s", "%s$%s", r"%s\$%s", "%s%s dollars", "%s%s cm^2", "%s%s%%", "**%s%s**", "%s%s°"])
        reply = "First, 3 + 4 = 7.\n" + rng.choice(frames) % (dress % (sign, digits))
        assert grade(reply, "0").answer == f"{sign}{size}", reply
