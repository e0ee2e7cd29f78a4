import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge

BUDGETS, NS = np.array([50, 100, 200, 400]), [1, 2, 4, 8, 16, 32]


def law(budget, n, gamma=0.5, kappa=0.4, mu=0.004):
    """The paper's Eq 6.2 for one sample, and its Eq 6.3 with Eq 6.1 for more."""
    gap = gamma - kappa * np.exp(-mu * budget)
    return 0.6 - 0.45 * np.exp(-mu * budget) if n == 1 else 0.9 - 0.5 * np.exp(-(gap**2) * n / 2)


def accuracies(budgets=BUDGETS, ns=NS, **parameters):
    rows = [(budget, n, law(budget, n, **parameters)) for budget in budgets for n in ns]
    return pd.DataFrame(rows, columns=["T", "N", "accuracy"])


@given(gamma=st.floats(0.35, 0.8), kappa=st.floats(0.1, 0.3), mu=st.floats(0.001, 0.01))
def test_the_parameters_of_its_own_law_are_recovered(gamma, kappa, mu):
    fit = bridge.Algorithm3.fit(accuracies(gamma=gamma, kappa=kappa, mu=mu))
    assert (fit.gap.top, fit.gap.drop, fit.gap.rate) == pytest.approx((gamma, kappa, mu), rel=1e-4)
    assert (fit.single.top, fit.single.drop) == pytest.approx((0.6, 0.45), rel=1e-4)
    assert [anchor.budget for anchor in fit.anchors] == [200, 400]


def test_cells_beyond_the_table_follow_the_law():
    table = bridge.forecast(accuracies(), n=[1, 8, 64, 10_000], budget=[400, 1600], method="algorithm3").table
    assert table.value.tolist() == pytest.approx(
        [law(*cell) for cell in zip(table.budget, table.n, strict=True)], abs=1e-6
    )
    assert table.ceiling.tolist() == pytest.approx([0.9] * 8, abs=1e-6)


@pytest.mark.parametrize("unit", [1e-5, 7, 1e6])
def test_the_unit_of_length_does_not_matter(unit):
    noisy = accuracies()
    noisy["accuracy"] += np.random.default_rng(0).normal(0, 0.004, len(noisy))
    plain = bridge.forecast(noisy, n=16, budget=900, method="algorithm3").table
    scaled = bridge.forecast(noisy.assign(T=noisy["T"] * unit), n=16, budget=900 * unit, method="algorithm3").table
    assert scaled.value[0] == pytest.approx(plain.value[0], abs=1e-6)


def test_one_budget_follows_eq_6_3_alone():
    result = bridge.forecast(accuracies([100]).drop(columns="T"), n=200, method="algorithm3")
    assert result.table.value[0] == pytest.approx(law(100, 200), abs=1e-6)
    assert "Eq 6.3 alone" in result.notes[0]


@pytest.mark.parametrize(
    ("table", "missing"),
    [
        (accuracies([50, 100]), r"N = 1\) at 3 or more budgets"),
        (accuracies(ns=[2, 4, 8]), r"N = 1\) at 3 or more budgets"),
        (accuracies(ns=[1, 2]), "two anchor budgets"),
        (accuracies().assign(accuracy=0.5), "equally accurate at every budget"),
        (accuracies().assign(accuracy=lambda t: t["T"] / 1000), "does not change with N"),
    ],
)
def test_an_unidentified_fit_says_what_is_missing(table, missing):
    with pytest.raises(bridge.InputError, match=missing):
        bridge.forecast(table, n=64, budget=1000, method="algorithm3")


@pytest.fixture(scope="module")
def samples(draw_pool):
    rng = np.random.default_rng(0)
    skill = rng.uniform(0.3, 1, 200)
    rights = {budget: skill * (0.8 - 0.6 * np.exp(-budget / 200)) for budget in BUDGETS}
    return pd.concat(
        draw_pool(np.c_[right, np.outer(1 - right, [0.4, 0.3, 0.2, 0.1])], 16, rng).assign(budget=budget)
        for budget, right in rights.items()
    )


def test_a_sample_table_gives_the_fit_of_its_curves(samples):
    curve = bridge.curves(samples, n=[1, 2, 3, 4, 6, 8, 12, 16])[["budget", "n", "value"]]
    row = bridge.forecast(samples, n=64, budget=800, method="algorithm3").table.iloc[0]
    assert row.value == pytest.approx(bridge.Algorithm3.fit(curve).predict(800, 64))
    assert 0 <= row.low < row.value < row.high <= 1


def test_prompted_runs_are_fitted_on_the_tokens_used(samples):
    asked = dict(zip(BUDGETS, [10, 11, 500, 9000], strict=True))
    prompted = samples.assign(tokens=samples.budget, budget=samples.budget.map(asked), mode="prompted")
    by_tokens, by_budget = (bridge.forecast(t, n=32, method="algorithm3").table for t in (prompted, samples))
    assert by_tokens.value.tolist() == pytest.approx(by_budget.value.tolist())


def test_it_runs_on_the_recorded_grids(shared):
    for path in sorted((shared / "data" / "grids").glob("*.parquet"))[::3]:
        table = bridge.forecast(bridge.read(path), n=256, method="algorithm3").table
        assert len(table) == 12
        assert table.value.between(0, 1).all()
