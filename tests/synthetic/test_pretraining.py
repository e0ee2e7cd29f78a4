"""The talk's linear attention, against simulations that share no code with it."""

import tracemalloc

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.stats import ks_2samp
from threadpoolctl import threadpool_limits

from synthetic import SimulationError
from synthetic.pretraining import (
    Regression,
    context_risks,
    levels,
    optimal_step,
    pretrain,
    pretraining_risks,
    safe_step_size,
    sgd,
    solve,
    step_risk,
)
from synthetic.pretraining.tasks import draw_summaries, held_out

SKEWED = Regression(dim=3, spectrum=(2, 0.7, 0.2), signal=1.3, label_noise=0.8, examples=5)
SINGULAR = SKEWED.but(spectrum=(2, 0.7, 0))


def by_definition(settings, examples, count=200_000):
    """x, y, the query, its noiseless label, and its label."""
    rng = np.random.default_rng(1)
    beta = rng.normal(0, settings.signal, (count, settings.dim))
    x = rng.normal(0, settings.eigenvalues**0.5, (count, examples + 1, settings.dim))
    clean = np.einsum("tnd,td->tn", x, beta)
    y = rng.normal(clean, settings.label_noise)
    return x[:, :-1], y[:, :-1], x[:, -1], clean[:, -1], y[:, -1]


def moment(x, y):
    return np.einsum("tnd,tn->td", x, y) / y.shape[1]


def ridge(x, y, query, penalty):
    return np.vecdot(np.linalg.solve(x.mT @ x + penalty * np.eye(x.shape[2]), x.mT @ y[..., None])[..., 0], query)


def least_squares(x, y, query):
    return np.vecdot((np.linalg.pinv(x) @ y[..., None])[..., 0], query)


def mean_of(draws):
    return pytest.approx(draws.mean(), abs=4 * draws.std() / len(draws) ** 0.5 + 1e-12)


def test_linear_attention_is_one_step_with_a_matrix_step_size():
    rng = np.random.default_rng(0)
    [x], [y], [query], *_ = by_definition(SKEWED, 5, count=1)
    value, key_query = rng.normal(size=(2, 4, 4))
    value[3, :3] = key_query[3, :3] = 0
    z = np.block([[x.T, query[:, None]], [y, 0]])
    output = (z + value @ z @ (z.T @ key_query @ z) / 5)[-1, -1]
    assert output == pytest.approx(value[3, 3] * key_query[:3, :3].T @ (x.T @ y / 5) @ query)


@pytest.mark.parametrize(("settings", "examples"), [(SKEWED, 1), (SKEWED, 5), (SKEWED, 12), (SINGULAR, 3)])
def test_the_risk_of_any_step_at_any_length(settings, examples):
    x, y, query, clean, _ = by_definition(settings, examples)
    for step in optimal_step(settings), np.random.default_rng(2).normal(0, 0.3, (3, 3)):
        errors = (np.vecdot(moment(x, y) @ step.T, query) - clean) ** 2
        assert step_risk(settings, step, examples=examples) == mean_of(errors)


def test_the_optimal_step_is_the_least_squares_fit_of_all_its_entries():
    x, y, query, _, label = by_definition(SKEWED, 5, count=400_000)
    features = np.einsum("ti,tj->tij", query, moment(x, y)).reshape(-1, 9)
    assert np.linalg.lstsq(features, label)[0].reshape(3, 3) == pytest.approx(optimal_step(SKEWED), abs=0.02)


def test_the_least_risk_is_about_dim_times_the_talks_bound():
    settings = Regression(dim=20, signal=1, examples=10_000)
    assert step_risk(settings, optimal_step(settings)) / (21 / 10_000) == pytest.approx(21, rel=0.01)


@pytest.mark.parametrize("settings", [SKEWED, SKEWED.but(label_noise=0, examples=1), SINGULAR])
def test_summaries_are_distributed_as_those_of_whole_tasks(settings):
    x, y, query, _, label = by_definition(settings, settings.examples, count=40_000)
    whole, short = (moment(x, y), query, label), draw_summaries(settings, 40_000, np.random.default_rng(3))
    for statistic in (
        lambda u, x, y: u[:, 0],
        lambda u, x, y: u[:, 0] * u[:, 1],
        lambda u, x, y: np.vecdot(u, x) * y,
        lambda u, x, y: np.vecdot(u, x) - y,
    ):
        assert ks_2samp(statistic(*whole), statistic(*short)).pvalue > 1e-3


def test_sgd_is_the_plain_loop_with_halving_steps(monkeypatch):
    drawn = []
    monkeypatch.setattr(sgd, "draw_summaries", lambda *given: drawn.append(draw_summaries(*given)) or drawn[-1])
    found, step = pretrain(SKEWED, tasks=4096, step_size=0.002), np.zeros((3, 3))
    for index, (u, x, y) in enumerate(zip(*map(np.concatenate, zip(*drawn, strict=True)), strict=True)):
        step -= 0.002 / 2 ** (index // 342) * (step @ u @ x - y) * np.outer(x, u)  # 4096 / log2(4096), rounded up
    assert found == pytest.approx(step)


def test_sgd_approaches_the_optimal_step_within_the_bound():
    settings = Regression(dim=3, spectrum=(1, 0.7, 0.5), examples=8)
    tasks = [100, 3000, 100_000]
    distances = [np.linalg.norm(pretrain(settings, tasks=count) - optimal_step(settings)) for count in tasks]
    assert distances[0] > 2 * distances[1] > 4 * distances[2]
    assert distances[2] < 0.06 * np.linalg.norm(optimal_step(settings))
    table = pretraining_risks(settings, tasks=tasks)
    assert (table["low"] < table["bound"]).all()
    assert table["risk"][2] > table["bound"][2] / 20


def test_a_decaying_spectrum_needs_fewer_tasks_than_the_step_has_entries():
    settings = Regression(dim=100, spectrum="power:2", signal=1)
    [row] = pretraining_risks(settings, tasks=3000, repeats=4).itertuples()
    at_zero = settings.signal_variance - step_risk(settings, optimal_step(settings))
    assert row.risk < at_zero / 5
    assert row.effective_dim < 20


def test_the_bounds_terms_by_their_definition():
    x, y, *_ = by_definition(SKEWED, 5)
    curvatures = np.outer(SKEWED.eigenvalues, (moment(x, y) ** 2).mean(axis=0))
    [row] = pretraining_risks(SKEWED, tasks=256, step_size=0.004).itertuples()
    left = np.prod([1 - 0.004 / 2 ** (step // 32) * np.diag(curvatures) for step in range(256)], axis=0)
    effective = np.minimum(1, (0.004 * 32 * curvatures) ** 2).sum()
    expected = (
        np.diag(curvatures) @ (left * np.diag(optimal_step(SKEWED))) ** 2,
        (1.3**2 * 2.9 + 0.8**2) * effective / 32,
    )
    assert (row.bias, row.variance) == pytest.approx(expected, rel=0.03)


def test_the_default_step_is_stable_where_tails_are_heaviest():
    settings = Regression(dim=1, examples=1, label_noise=0, signal=1)
    # The feature is beta x^2 x', and a normal's moments are 1, 3, 15, 105.
    assert safe_step_size(settings) == pytest.approx((1 * 3 * 1) / (3 * 105 * 3))
    assert pretrain(settings, tasks=300_000) == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("step_size", [0.3, 1e9, np.inf])
def test_a_diverging_step_is_named(step_size):
    with pytest.raises(SimulationError, match="diverges at the step size"):
        pretrain(Regression(), tasks=100_000, step_size=step_size)


def test_memory_does_not_grow_with_the_tasks():
    def peak(tasks):
        tracemalloc.start()
        pretrain(Regression(), tasks=tasks)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    pretrain(Regression(), tasks=1)
    assert peak(500_000) < 1.2 * peak(5000)


@pytest.mark.parametrize(
    ("settings", "examples"),
    [
        (SKEWED, 9),
        (SINGULAR, 8),
        (Regression(dim=9), 3),
        (Regression(dim=9, spectrum="power:1"), 3),
        (SKEWED.but(label_noise=0), 2),
    ],
)
def test_risks_by_length_are_those_of_the_estimators_themselves(settings, examples):
    def shrunk(x, y, query):
        return 0.1 * np.vecdot(moment(x, y), query)

    table = context_risks(settings, lengths=examples, models={"mine": shrunk}, tasks=20_000)
    risks = table.set_index("method")["risk"]
    *task, clean, _ = by_definition(settings, examples, count=20_000)
    assert risks["ridge"] == mean_of((ridge(*task, settings.penalty or 1e-9) - clean) ** 2)
    assert risks["least squares"] == mean_of((least_squares(*task) - clean) ** 2)
    assert risks["mine"] == pytest.approx(step_risk(settings, 0.1 * np.eye(settings.dim), examples=examples), rel=0.04)
    assert risks["ridge"] == pytest.approx(risks.min())


def test_least_squares_peaks_at_the_rank_and_is_exact_without_noise():
    def risks(settings):
        return context_risks(settings, lengths=range(1, 8), tasks=2).query("method == 'least squares'")["risk"]

    assert np.isinf(risks(Regression())).tolist() == [False, False, True, True, True, False, False]
    assert np.isinf(risks(SINGULAR)).tolist() == [True, True, True, False, False, False, False]
    assert risks(Regression(signal=1, label_noise=0)).tolist() == [3, 2, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("examples", [2, 6])
def test_given_tasks_get_each_methods_answer_and_the_posterior_variance(examples):
    x, y, query, clean, _ = by_definition(SKEWED, examples, count=20_000)
    found = solve(SKEWED, x, y, query)
    np.testing.assert_allclose(found["ridge"], ridge(x, y, query, (0.8 / 1.3) ** 2), atol=1e-9)
    np.testing.assert_allclose(found["least squares"], least_squares(x, y, query), atol=1e-9)
    step = optimal_step(SKEWED.but(examples=examples))
    np.testing.assert_allclose(found["linear attention"], np.vecdot(moment(x, y) @ step, query), atol=1e-9)
    assert mean_of((found["ridge"] - clean) ** 2 / found["variance"]) == 1


def test_each_level_is_told_from_the_next():
    def models(settings):
        def optimal(x, y, query):
            return ridge(x, y, query, settings.penalty)

        return {
            "zero": lambda x, y, query: 0 * query[:, 0],
            "wasteful": lambda x, y, query: optimal(x[:, ::4], y[:, ::4], query),
            "short memory": lambda x, y, query: optimal(x[:, : settings.examples], y[:, : settings.examples], query),
        }

    found = levels(Regression(), models=models).set_index("method")["level"]
    assert found[["zero", "wasteful", "linear attention", "short memory", "ridge"]].tolist() == [0, 1, 2, 3, 4]


def test_a_seed_fixes_results_whatever_the_threads_and_batches():
    def results(threads, seed=0):
        settings = Regression(dim=150, examples=200, seed=seed)
        with threadpool_limits(threads):
            return [*context_risks(settings, lengths=200, tasks=4)["risk"], *pretrain(settings, tasks=99).ravel()]

    assert results(1) == results(4) != results(1, seed=1)
    one, many = ([batch.y for batch in held_out(SKEWED, 9, 4, room=room)] for room in (0, 10**6))
    assert (len(one), len(many), one[0].tolist()) == (1, 9, np.concatenate(many).tolist())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Regression(spectrum="1,2"), "spectrum must be"),
        (lambda: Regression(signal=0), "signal"),
        (lambda: pretrain(SKEWED, tasks=0), "tasks must be"),
        (lambda: pretrain(SKEWED, tasks=9, step_size=np.nan), "must be positive"),
        (lambda: pretraining_risks(SKEWED, repeats=1), "repeats must be"),
        (lambda: step_risk(SKEWED, np.ones(3)), "3 x 3 matrix"),
        (lambda: context_risks(SKEWED, lengths=[]), "lengths takes"),
        (lambda: context_risks(SKEWED, models={"mine": lambda x, y, query: y}), "one finite number"),
        (lambda: context_risks(SKEWED, models={"ridge": least_squares}), "is taken"),
        (lambda: levels(SKEWED.but(label_noise=0)), "need label noise"),
        (lambda: levels(SKEWED.but(label_noise=1e-200)), "need label noise"),
        (lambda: levels(Regression(dim=100), tasks=50), "Even ridge keeps 85% of the risk"),
        (lambda: levels(Regression(examples=4)), "too few to tell the levels apart"),
        (lambda: solve(SKEWED, [[[1]]], [[1]], [[1]]), "must be"),
    ],
)
def test_impossible_requests_are_named(call, message):
    with pytest.raises((SimulationError, ValidationError), match=message):
        call()
