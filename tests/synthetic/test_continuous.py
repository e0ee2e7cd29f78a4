from itertools import combinations

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.stats import ks_2samp

from synthetic import Continuous, SimulationError, rates, risks
from synthetic.attention import Layer, decode
from synthetic.continuous import Noisy, draw_tasks
from synthetic.continuous.paths import draw_paths
from synthetic.continuous.tasks import Modes


def small(**changes):
    settings = {"examples": 3, "dim": 6, "spectrum": "power:1", "step_size": 0.3, "noise_variance": 0.1, "tasks": 2}
    return Continuous(**settings | {"budgets": (2, 6)} | changes)


def rows(table, method, **where):
    return table.query(" and ".join(f"{key} == {value!r}" for key, value in {"method": method, **where}.items()))


def brute_force(settings, x, y, truth):
    """The risks of the mean path and of one path at the last budget, from whole moments in the original basis."""
    dim, v, covariance = settings.dim, settings.variance, np.diag(settings.eigenvalues)
    kept, drive = np.eye(dim) - settings.step_size * x.T @ x / len(x), settings.step_size * x.T @ y / len(x)
    mean, second = np.zeros(dim), np.zeros((dim, dim))
    for _ in range(settings.budgets[-1]):
        spread, mean = kept @ (second - np.outer(mean, mean)) @ kept, kept @ mean + drive
        second = spread + np.outer(mean, mean)
        if settings.noise == "linear":  # Isserlis: E[xi xi' S xi xi'] = v^2 (2 S + tr(S) I)
            mean, second = (1 - v) * mean, (1 - 2 * v) * second + v**2 * (2 * second + np.trace(second) * np.eye(dim))
        else:
            second = second + v * np.eye(dim)
    of_mean = (mean - truth) @ covariance @ (mean - truth) / 2
    return np.array([of_mean, of_mean + np.trace(covariance @ (second - np.outer(mean, mean))) / 2])


@pytest.mark.parametrize("examples", [3, 5, 6, 9])
@pytest.mark.parametrize("noise", ["constant", "linear", lambda xi, w: xi * np.abs(w)])
def test_fast_paths_have_the_distribution_of_the_literal_model(noise, examples):
    settings = small(noise=noise, examples=examples, n=3000)
    task = next(draw_tasks(settings))
    x, y = np.tile(task.x, (3000, 1, 1)), np.tile(task.y, (3000, 1))
    literal = decode(Layer.descent(6, 0.3), x, y, steps=6, sampler=Noisy(noise, 0.1), rng=0)
    modes = Modes([task], settings)
    for budget, paths in zip((2, 6), draw_paths(modes, settings, np.random.default_rng(1)), strict=True):
        views = [
            np.column_stack([w, w.sum(axis=1), (w**2).sum(axis=1)])
            for w in ((modes.basis @ paths)[0].T, literal[:, budget])
        ]
        assert ks_2samp(*views, method="asymp").pvalue.min() > 1e-5


@pytest.mark.parametrize("examples", [3, 9])
@pytest.mark.parametrize("noise", ["constant", "linear"])
def test_exact_risks_are_those_of_the_whole_moments(noise, examples):
    settings = small(noise=noise, examples=examples, signal=2, label_noise=0.7, n=4, step_size=0.5)
    tasks, table = list(draw_tasks(settings)), risks(settings)

    def mean_over_tasks(cases):
        return np.mean([sum(brute_force(settings, task.x, *case) for case in cases(task)) for task in tasks], axis=0)

    as_drawn = mean_over_tasks(lambda task: [(task.y, task.truth)])
    # Risks are quadratic in the truth and the label noise, so an average over them is a sum over a basis.
    floor = mean_over_tasks(lambda task: [(np.zeros(examples), np.zeros(6))])
    from_truth = mean_over_tasks(lambda task: [(task.x @ w, w) for w in 2 * np.eye(6)]) - 6 * floor
    from_labels = mean_over_tasks(lambda task: [(y, np.zeros(6)) for y in 0.7 * np.eye(examples)]) - examples * floor
    averaged = from_truth + from_labels + floor
    for row in rows(table, "ensemble", budget=6).itertuples():
        assert row.exact == pytest.approx(as_drawn[0] + (as_drawn[1] - as_drawn[0]) / row.n)
        assert row.expected == pytest.approx(averaged[0] + (averaged[1] - averaged[0]) / row.n)
        assert (row.bias, row.variance) == pytest.approx((from_truth[0], from_labels[0]))
        assert row.expected == pytest.approx(row.bias + row.variance + row.fluctuation)


def test_descent_is_the_literal_model_without_a_sampler():
    settings, found = small(), []
    for task in draw_tasks(settings):
        errors = decode(Layer.descent(6, 0.3), task.x, task.y, steps=6)[[2, 6]] - task.truth
        found.append(errors**2 @ settings.eigenvalues / 2)
    np.testing.assert_allclose(rows(risks(settings), "descent")["risk"], np.mean(found, axis=0))


def test_a_very_long_descent_reaches_the_least_norm_solution():
    settings = small(budgets=(10**12,))
    errors = np.array([np.linalg.pinv(task.x) @ task.y - task.truth for task in draw_tasks(settings)])
    assert risks(settings)["risk"][0] == pytest.approx((errors**2 @ settings.eigenvalues).mean() / 2)


@pytest.mark.parametrize("noise", ["constant", "linear"])
def test_simulated_risks_estimate_the_exact_ones(noise):
    ensemble = rows(risks(small(noise=noise, n=40_000)), "ensemble")
    np.testing.assert_allclose(ensemble["risk"], ensemble["exact"], rtol=0.015)


def test_ensemble_and_best_are_means_over_all_subsets():
    settings, seen = small(n=6, budgets=(4,)), []

    def reward(paths, task):
        seen.append((paths, task.truth))
        return paths[:, 0]

    table = risks(settings, reward=reward)
    for n in (1, 2, 4, 6):
        subsets = [(np.array(some), truth) for paths, truth in seen for some in combinations(paths, n)]
        for method, choose in [("ensemble", lambda w: w.mean(axis=0)), ("best", lambda w: w[w[:, 0].argmax()])]:
            expected = np.mean([(choose(some) - truth) ** 2 @ settings.eigenvalues / 2 for some, truth in subsets])
            assert rows(table, method, n=n)["risk"].item() == pytest.approx(expected)


def test_constant_noise_does_not_help_the_ensemble():
    table = risks(Continuous(noise_variance=0.001, n=256))
    descent, ensemble = rows(table, "descent").iloc[0], rows(table, "ensemble")
    assert descent.expected == pytest.approx(22, rel=0.1)
    assert (ensemble["exact"] > descent.risk).all()
    assert (ensemble["risk"].iloc[:-2] > descent.risk).all()
    assert ensemble["risk"].iloc[-1] == pytest.approx(descent.risk, rel=0.01)


def test_the_printed_noise_of_figure_1_is_unusable():
    assert rows(risks(Continuous(noise_variance=4, n=1)), "ensemble")["expected"].item() == pytest.approx(
        93e3, rel=0.02
    )


def test_best_of_n_improves_with_n_and_beats_descent():
    table = risks(Continuous(n=256))
    best, descent = rows(table, "best")["risk"], rows(table, "descent")["risk"].item()
    assert (np.diff(best) < 0).all()
    assert best.iloc[0] > descent > best.iloc[-1] + 0.5


def test_linear_noise_helps_only_with_noisy_labels():
    settings = Continuous(noise="linear", noise_variance=0.004, n=8, tasks=10)
    clean, noisy = (risks(settings.but(label_noise=noise)).query("method != 'best'").iloc[[0, -1]] for noise in (1, 16))
    assert clean["risk"].is_monotonic_increasing
    assert list(noisy["risk"]) == pytest.approx([54, 34], rel=0.15)


def test_linear_noise_stops_overfitting():
    settings = Continuous(spectrum="power:2", step_size=0.5, noise="linear", budgets=(100, 1000, 10_000), n=4, tasks=8)
    table = risks(settings)
    descent, ensemble = rows(table, "descent"), rows(table, "ensemble", n=4)
    assert list(descent["expected"]) == pytest.approx([0.14, 0.30, 0.62], rel=0.3)
    assert list(ensemble["expected"]) == pytest.approx([0.12] * 3, rel=0.2)
    assert descent["risk"].iloc[-1] > 3 * descent["risk"].iloc[0]
    assert ensemble["risk"].max() < 1.2 * ensemble["risk"].min()


def test_rates_worked_by_hand():
    settings = Continuous(examples=4, dim=3, spectrum="power:2", step_size=0.5, signal=2, budgets=(8,), n=10)
    table = rates(settings).table.set_index("result")
    # k* = 1, since 4/4 <= 1 + 13/36 while 4 > 1 + 49/36. The effective penalty is 49/36.
    assert table["bias"]["Theorem C.1"] == pytest.approx(4 * ((49 / 36) ** 2 / 16 + 13 / 36))
    assert table["variance"]["Theorem C.1"] == pytest.approx(1 / 4 + 4 / (49 / 36) ** 2 * (1 / 16 + 1 / 81))
    assert table["rate"]["Proposition 4.1"] == pytest.approx(4 / 2 + 2 / 4)
    vartheta = 3 * (8 * np.sqrt(np.log(4) / 4) + 2)
    assert table["rate"]["Theorem C.2"] == pytest.approx(table["rate"]["Theorem C.1"] + vartheta / 10)
    assert table["samples"]["Theorem 4.2"] == pytest.approx(vartheta / 2.5)

    row = rates(settings.but(noise="linear", noise_variance=0.2)).table.iloc[-1]
    varsigma = 0.5 * 3 / (4 * 0.2) * 49 / 36 + 4
    assert (row.bias, row.variance, row.fluctuation) == pytest.approx((4 * 1.125**0.5, 2**0.5 / 4, varsigma / 10))
    assert row.samples == pytest.approx(varsigma / (4 * 0.5**0.5 + 2**0.5 / 4))


@pytest.mark.parametrize("noise", ["constant", "linear"])
def test_each_rate_is_within_a_constant_of_the_exact_bias_and_variance(noise):
    settings = Continuous(spectrum="power:2", step_size=0.5, noise=noise, budgets=(10, 60, 140, 1000), n=1, tasks=5)
    both = rates(settings).table.merge(risks(settings), on=["method", "budget", "n"], suffixes=("_rate", ""))
    assert both["result"].nunique() == 4
    for part in ("bias", "variance"):
        assert (both[f"{part}_rate"] / both[part]).between(1, 6).all()
    assert (both["fluctuation_rate"] >= both["fluctuation"]).all()


@pytest.mark.parametrize(
    ("changes", "shown", "note"),
    [
        ({"step_size": 2}, [], "step_size of at most"),
        ({"spectrum": "identity"}, ["C.1", "C.2"], "power:A"),
        ({"budgets": (145,)}, ["C.1", "C.2"], "budgets up to 144"),
        ({"noise": "linear", "budgets": (50,)}, ["C.1", "4.1"], "budgets above"),
        ({"noise": "linear", "noise_variance": 0.02}, ["C.1", "4.1"], "at most 1 / (dim + 1)"),
        ({"noise": "linear", "noise_variance": 0}, ["C.1", "4.1"], "above 0"),
        ({"noise": np.add}, ["C.1", "4.1"], "constant or linear"),
    ],
)
def test_a_rate_is_shown_only_where_its_conditions_hold(changes, shown, note):
    found = rates(Continuous(spectrum="power:2", step_size=0.5, budgets=(100,)).but(**changes))
    assert [result.split()[1] for result in found.table["result"]] == shown
    assert note in " ".join(found.notes)


@pytest.mark.parametrize("variance", np.linspace(0.2, 0.6, 9))
def test_linear_noise_is_refused_exactly_where_the_second_moment_grows(variance):
    settings = small(noise="linear", noise_variance=variance + 0.01, budgets=(1,))
    growth = [
        brute_force(settings.but(budgets=(300,)), *vars(task).values())[1]
        / brute_force(settings.but(budgets=(200,)), *vars(task).values())[1]
        for task in draw_tasks(settings)
    ]
    if max(growth) > 2:
        with pytest.raises(SimulationError, match="grows without bound"):
            risks(settings)
    else:
        assert np.isfinite(risks(settings)["risk"]).all()


@pytest.mark.parametrize(
    ("changes", "reward", "message"),
    [
        ({"step_size": 50}, "oracle", "Descent diverges"),
        ({"noise": lambda xi, w: 9 * w, "budgets": (500,)}, "oracle", "A path diverged"),
        ({"noise": lambda xi, w: xi * np.nan}, "oracle", "at step 1"),
        ({"noise": lambda xi, w: xi.sum(axis=-1)}, "oracle", "keep their shape"),
        ({}, "best", "reward must be oracle, fit"),
        ({}, lambda paths, task: 1.0, "one number"),
        ({}, lambda paths, task: paths[:, 0] * np.nan, "64 NaNs"),
    ],
)
def test_what_diverges_or_misbehaves_is_explained(changes, reward, message):
    with pytest.raises(SimulationError, match=message):
        risks(small(**changes), reward=reward)


@pytest.mark.parametrize(
    "changes",
    [
        {"dim": 1, "examples": 1},
        {"spectrum": (1, 1, 0, 0, 0, 0)},
        {"spectrum": "exponential:1e100"},
        {"signal": 0, "label_noise": 0},
        {"noise_variance": 0},
        {"noise_variance": 1e-300, "step_size": 1e-12},
        {"n": 1},
    ],
)
@pytest.mark.parametrize("noise", ["constant", "linear"])
@pytest.mark.filterwarnings("error")
def test_degenerate_settings_give_numbers(noise, changes):
    settings = small(noise=noise, **changes)
    assert np.isfinite(risks(settings).query("method != 'best'").drop(columns="method")).all(axis=None)
    assert rates(settings).table["rate"].notna().all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spectrum": "power"}, "spectrum must be"),
        ({"spectrum": "power:nan"}, "spectrum must be"),
        ({"spectrum": (1, 2)}, "spectrum must be"),
        ({"spectrum": "1,1,1,1,1,-1"}, "from 0 to"),
        ({"noise": "cubic"}, "choose constant, linear"),
        ({"noise": "linear", "budgets": (10**7,)}, "step by step"),
        ({"n": 10**7}, "n x dim"),
        ({"tasks": 10**7}, "tasks x budgets"),
    ],
)
def test_impossible_settings_are_refused(changes, message):
    with pytest.raises(ValidationError, match=message):
        small(**changes)
