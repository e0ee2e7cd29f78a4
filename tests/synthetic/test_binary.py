from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.stats import binom

from synthetic import Binary, exact, simulate
from synthetic.attention import Layer, prompt
from synthetic.binary import chains
from synthetic.binary.decoding import decode
from synthetic.binary.tasks import Descent, draw_tasks


def small(**changes):
    settings = {"examples": 2, "dim": 5, "step_size": 1, "label_noise": 0.3, "budgets": (1, 2, 4), "tasks": 6}
    return Binary(**settings | changes)


def name(entries):
    return "{" + ", ".join(map(str, sorted(entries))) + "}"


def indicator(entries, dim):
    return np.isin(np.arange(dim), entries).astype(float)


def attend(x, y, path, step_size):
    return Layer.descent(x.shape[1], step_size)(prompt(x, y, path), len(x))[x.shape[1] + 1 : -1, -1]


def algorithm2(output, sparsity):
    """The chance of each set, by listing every order of picking."""
    chances = Counter()
    for order in permutations(range(len(output)), sparsity):
        chance, left = 1.0, list(range(len(output)))
        for entry in order:
            total = sum(max(output[other], 0) for other in left)
            chance *= max(output[entry], 0) / total if total else 1 / len(left)
            left.remove(entry)
        chances[tuple(sorted(order))] += chance
    return chances


@pytest.fixture(params=["walk", "hop", "jump"])
def each_way(request, monkeypatch):
    monkeypatch.setattr(chains, "_ways", lambda settings: [(0, getattr(chains, request.param), 100_000)])


@pytest.mark.parametrize("sparsity", [1, 3])
def test_the_fast_step_is_the_attention_layer(sparsity):
    [tasks] = draw_tasks(small(sparsity=sparsity, examples=7), 100)
    descent, rng = Descent(tasks, 0.3), np.random.default_rng(0)
    for task in range(len(tasks)):
        path, ones = [], np.array([], dtype=int)
        for _ in range(4):
            path.append(indicator(ones, 5))
            literal = attend(tasks.x[task], tasks.y[task], np.array(path), 0.3)
            np.testing.assert_allclose(descent(np.array([task]), ones[:, None])[:, 0], literal, atol=1e-12)
            ones = rng.permutation(5)[:sparsity]


@pytest.mark.parametrize("sparsity", [1, 2, 4])
def test_exact_is_the_attention_layer_with_every_order_of_picking(sparsity):
    settings = small(sparsity=sparsity, budgets=(1, 3, 16))
    table = exact(settings).set_index(["problem", "budget", "answer"])
    [tasks] = draw_tasks(settings, 100)
    for task in range(len(tasks)):
        moves = {
            state: algorithm2(attend(tasks.x[task], tasks.y[task], indicator(state, 5)[None], 1), sparsity)
            for state in [(), *combinations(range(5), sparsity)]
        }
        now = {(): 1.0}
        for step in range(1, 17):
            now = {new: sum(chance * moves[old][new] for old, chance in now.items()) for new in moves[()]}
            for state in now if step in settings.budgets else ():
                row = table.loc[f"task-{task}", step, name(state)]
                assert row["probability"] == pytest.approx(now[state], abs=1e-12)
                assert row["correct"] == (state == tuple(tasks.truth[:, task]))


@pytest.mark.parametrize("sparsity", [1, 2, 3, 4])
def test_samples_follow_the_exact_distribution(each_way, sparsity):
    settings = small(sparsity=sparsity, n=4001)
    keys = ["problem", "budget", "answer", "correct"]
    counts = simulate(settings).value_counts(keys).rename("count")
    table = exact(settings).join(counts, on=keys).fillna({"count": 0})
    low, high = binom.interval(1 - 1e-6, settings.n, table["probability"].clip(0, 1))
    assert table["count"].sum() == settings.n * settings.tasks * len(settings.budgets)
    assert table["count"].between(low, high).all()


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("each_way", ["hop"], indirect=True)
def test_states_that_want_the_same_slot_keep_their_own_odds(each_way, slots, monkeypatch):
    monkeypatch.setattr(chains, "_slots", lambda settings: slots)
    test_samples_follow_the_exact_distribution(each_way, 3)


def test_budgets_are_cuts_of_one_chain(each_way):
    # Without label noise the truth is a fixed point, so a chain that has found it keeps it.
    table = simulate(small(label_noise=0, budgets=(1, 2, 3, 9), n=200))
    correct = table.pivot(index=["problem", "sample"], columns="budget", values="correct").to_numpy(dtype=int)
    assert set(np.diff(correct).ravel()) == {0, 1}


@pytest.mark.parametrize("sparsity", [1, 3])
@pytest.mark.parametrize("each_way", ["walk", "jump"], indirect=True)
def test_greedy_is_one_chain_of_the_largest_entries(each_way, sparsity):
    settings = small(sparsity=sparsity, greedy=True, budgets=(1, 2, 3, 4), n=8, tasks=20)
    [tasks] = draw_tasks(settings, 100)
    expected = []
    for x, y in zip(tasks.x, tasks.y, strict=True):
        path = [np.zeros(5)]
        for _ in range(4):
            largest = attend(x, y, np.array(path), 1).argsort()[-sparsity:]
            path.append(indicator(largest, 5))
            expected.append(name(largest))
    table = simulate(settings)
    assert list(table["answer"]) == list(exact(settings).query("probability == 1")["answer"]) == expected
    assert set(table["run"]) == {"greedy"}


def test_missing_places_are_filled_uniformly_from_the_clipped_entries():
    output = np.tile([[-9.0], [0.2], [0.0], [-0.1]], 30_000)
    first, second = decode(output, 2, np.random.default_rng(0), greedy=False)
    assert set(first) == {1}
    np.testing.assert_allclose(np.bincount(second) / 30_000, [1 / 3, 0, 1 / 3, 1 / 3], atol=0.012)


@pytest.mark.parametrize(
    ("task", "budget", "tasks", "greedy", "one_path", "unlimited_vote"),
    [
        ((4, 1, 48, 1 / 4, 0.5), 20, 2000, 0.28, 0.08, 0.43),
        ((40, 2, 30, 1 / 40, 0.1), 100, 100, 0.98, 0.47, 1.00),
        ((1, 1, 10, 1, 0), 5, 2000, 0.20, 0.39, 0.72),
        ((1, 1, 10, 1, 0), 100, 2000, 0.20, 0.90, 0.98),
        ((1, 1, 2, 1, 0.1), 20, 8000, 0.79, 0.81, 0.82),
        ((5, 1, 10, 1, 0.1), 20, 2000, 0.75, 0.63, 0.99),
    ],
)
def test_the_settings_of_the_paper(task, budget, tasks, greedy, one_path, unlimited_vote):
    given = dict(zip(["examples", "sparsity", "dim", "step_size", "label_noise"], task, strict=True))
    given |= {"budgets": (budget,), "tasks": tasks, "n": 32}
    truth = exact(Binary(**given))
    likeliest = truth.loc[truth.groupby("problem")["probability"].idxmax()]
    assert simulate(Binary(**given, greedy=True))["correct"].mean() == pytest.approx(greedy, abs=0.03)
    assert simulate(Binary(**given))["correct"].mean() == pytest.approx(one_path, abs=0.03)
    assert likeliest["correct"].mean() == pytest.approx(unlimited_vote, abs=0.03)


def test_the_sample_table():
    table = simulate(small(budgets=[4, 1, 4], n=3, sparsity=2))
    assert " ".join(table) == "problem budget sample answer correct gold tokens mode run"
    assert len(table) == len(table.drop_duplicates(["problem", "budget", "sample"])) == 6 * 2 * 3
    assert table["correct"].equals(table["answer"].astype(str) == table["gold"].astype(str))
    assert list(table["tokens"]) == list(table["budget"]) == [1, 1, 1, 4, 4, 4] * 6
    assert set(zip(table["mode"], table["run"], strict=True)) == {("steps", "sampled")}


def test_a_seed_fixes_the_samples():
    pd.testing.assert_frame_equal(simulate(small()), simulate(small()))
    assert list(simulate(small())["answer"]) != list(simulate(small(seed=1))["answer"])


def test_tasks_depend_on_nothing_but_the_seed(monkeypatch):
    def golds(**changes):
        return list(simulate(small(dim=30, **changes)).drop_duplicates("problem")["gold"])[:6]

    expected, truth = golds(), exact(small())
    monkeypatch.setattr("synthetic.binary.tasks.CHUNK", 50)
    assert golds(n=5) == golds(budgets=(7,)) == golds(greedy=True) == golds(tasks=9) == expected
    assert list(exact(small(n=1, tasks=9))["probability"][: len(truth)]) == pytest.approx(list(truth["probability"]))


def test_more_answers_than_an_integer_can_number():
    table = simulate(Binary(examples=3000, dim=200, sparsity=20, step_size=1, budgets=(3,), tasks=2, greedy=True))
    assert table["correct"].all()
    assert [answer.count(",") for answer in set(table["answer"])] == [19, 19]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sparsity": 5}, "less than dim"),
        ({"budgets": ()}, "budgets"),
        ({"budgets": (0,)}, "budgets"),
        ({"step_size": float("nan")}, "step_size"),
        ({"step_size": 1e-320}, "step_size"),
        ({"label_noise": -1}, "label_noise"),
        ({"seed": -1}, "seed"),
        ({"tasks": 10**6}, "the limit is 20,000,000"),
        ({"examples": 100_000, "dim": 1000}, "examples x dim"),
        ({"dims": 3}, "dims"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(ValidationError, match=message):
        small(**changes)


@pytest.mark.parametrize(
    "changes", [{"dim": 100, "sparsity": 3}, {"dim": 40, "sparsity": 39}, {"dim": 999, "tasks": 10**4}]
)
def test_exact_refuses_what_is_too_large(changes):
    with pytest.raises(ValueError, match=r"too many|the limit is"):
        exact(small(**changes))
