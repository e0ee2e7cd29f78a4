from collections import Counter

import numpy as np
import pytest

from synthetic import Binary, SimulationError, bounds, exact, gaps, simulate
from synthetic.binary import markov
from synthetic.binary.gaps import tally

ONE_EXAMPLE = Binary(examples=1, dim=10, step_size=1, label_noise=0, budgets=(5, 100), tasks=4000)
SMALL = Binary(examples=3, dim=5, sparsity=2, step_size=1, budgets=(1, 4), tasks=8)


def test_the_gap_is_the_lead_of_the_truth_in_the_exact_table():
    leading = exact(SMALL).groupby(["problem", "budget", "correct"])["probability"].max().unstack()
    np.testing.assert_allclose(gaps(SMALL)["gap"], leading[True] - leading[False])


def test_with_too_many_states_the_gap_is_simulated(monkeypatch):
    solved = gaps(SMALL)
    monkeypatch.setattr(markov, "MAX_STATES", 1)
    simulated = gaps(SMALL.but(n=10_000))
    assert solved["exact"].all()
    assert not simulated["exact"].any()
    np.testing.assert_allclose(simulated[["chance", "rival"]], solved[["chance", "rival"]], atol=0.025)


def test_a_tied_vote_shares_the_credit():
    settings, credits = SMALL.but(n=4, tasks=10), []
    for _, cell in simulate(settings).groupby(["problem", "budget"]):
        counts = Counter(cell["answer"])
        leaders = [answer for answer in counts if counts[answer] == max(counts.values())]
        credits.append((cell["gold"].iloc[0] in leaders) / len(leaders))
    assert {0, 1} < set(credits)
    assert tally(settings)[2].ravel().tolist() == credits


def test_greedy_sticks_near_2_over_d_while_the_vote_tends_to_1():
    table = bounds(ONE_EXAMPLE).table.query("result == 'Theorem 5.3'").set_index("quantity")
    assert list(table["bound"]["greedy"]) == pytest.approx([0.2 + 1 / 512] * 2)
    assert list(table["value"]["greedy"]) == pytest.approx([0.2, 0.2], abs=0.02)
    assert (table["value"]["zeta > 0"] >= table["bound"]["zeta > 0"]).all()
    assert list(table["value"]["unlimited vote"]) == [1, 1]
    assert 0 < table["tasks"]["unlimited vote"].iloc[0] < table["tasks"]["unlimited vote"].iloc[1] < 4000
    assert list(tally(ONE_EXAMPLE.but(tasks=1000, n=256))[2].mean(axis=0)) == pytest.approx([0.72, 0.98], abs=0.03)


@pytest.mark.parametrize("n", [16, 256])
def test_proposition_5_1_bounds_the_vote_where_the_gap_is_positive(n):
    settings = Binary(examples=5, dim=10, step_size=1, label_noise=0.1, budgets=(20,), n=n)
    [row], gap = bounds(settings).table.itertuples(), gaps(settings).query("gap > 0")["gap"]
    assert row.tasks == len(gap) < 500
    assert row.bound == pytest.approx((1 - 10 * np.exp(-n * gap**2 / 2)).clip(lower=0).mean())
    assert 0.2 < row.bound < row.low


def test_theorem_5_2_holds_with_enough_examples():
    settings = Binary(examples=7**4, dim=6, step_size=1, label_noise=0.25, budgets=(1, 2, 50), tasks=20, n=256)
    table = bounds(settings).table.query("result == 'Theorem 5.2'").set_index("quantity")
    arrives, stays = (1 - 2.25 / 4.75) / 6, (1 - 0.25 / 6.75) * 6.75 / 8.25
    assert list(table["bound"]["gap"]) == pytest.approx([0, arrives, arrives / (arrives + 1 - stays)])
    assert (gaps(settings).groupby("budget")["gap"].min().to_numpy() > table["bound"]["gap"].to_numpy()).all()
    assert (table["value"] >= table["bound"]).all()
    assert set(table["tasks"]) == {20}


def test_theorem_5_2_does_not_cover_figure_2e():
    found = bounds(Binary(examples=40, dim=30, sparsity=2, step_size=1 / 40, label_noise=0.1, tasks=3))
    assert set(found.table["result"]) == {"Proposition 5.1"}
    assert "Theorem 5.2 needs step_size 1 and at least 22,889 examples." in found.notes


def test_bounds_need_the_exact_chain():
    with pytest.raises(SimulationError, match="too many"):
        bounds(Binary(dim=100, sparsity=3))
