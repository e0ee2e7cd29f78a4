import numpy as np
import pytest
from scipy.stats import binom

from synthetic import Binary, Continuous, SimulationError, exact, risks, simulate, trace
from synthetic.attention import Layer, decode, prompt
from synthetic.binary import Sparse
from synthetic.binary.tasks import draw_tasks


@pytest.fixture
def task():
    rng = np.random.default_rng(0)
    return rng.standard_normal((4, 3)), rng.standard_normal(4)


def test_any_weights_decode_as_definition_3_1_says(task):
    x, y = task
    value, key_query = np.random.default_rng(1).standard_normal((2, 8, 8)) / 8
    tokens = np.block([[x.T, np.zeros((3, 1))], [y, 0], [np.zeros((3, 5))], [np.zeros(4), 1]])
    np.testing.assert_array_equal(prompt(x, y), tokens)
    for _ in range(4):
        output = tokens + value @ tokens @ (tokens.T @ key_query @ tokens) / 4
        np.testing.assert_allclose(Layer(value, key_query)(tokens, 4), output, atol=1e-12)
        tokens = np.column_stack([tokens, [0, 0, 0, 0, *np.tanh(output[4:7, -1]), 1]])
    path = decode(Layer(value, key_query), x, y, steps=4, sampler=lambda w, rng: np.tanh(w))
    np.testing.assert_allclose(path, tokens[4:7, 4:].T, atol=1e-12)


def test_proposition_3_2_each_token_is_a_noisy_gradient_step(task):
    x, y = task
    path = decode(Layer.descent(3, 0.3), x, y, steps=6, sampler=lambda w, rng: w + rng.random(3), rng=5)
    stepped = path[:-1] - 0.3 / 4 * (path[:-1] @ x.T - y) @ x
    np.testing.assert_allclose(path[1:] - stepped, np.random.default_rng(5).random((6, 3)), atol=1e-12)


def test_the_literal_model_with_algorithm_2_follows_the_exact_chain():
    settings, paths = Binary(examples=2, dim=4, sparsity=2, step_size=1, budgets=(3,), tasks=3), 3000
    [tasks] = draw_tasks(settings, 3)
    x, y = tasks.x[:, None].repeat(paths, axis=1), tasks.y[:, None].repeat(paths, axis=1)
    last = decode(Layer.descent(4, 1), x, y, steps=3, sampler=Sparse(2), rng=0)[:, :, -1]
    for row in exact(settings).itertuples():
        count = last[int(row.problem[-1])][:, [int(row.answer[1]), int(row.answer[4])]].all(axis=1).sum()
        low, high = binom.interval(1 - 1e-6, paths, min(row.probability, 1))
        assert low <= count <= high


def test_a_trace_is_the_first_task_of_the_fast_path():
    greedy = Binary(examples=3, dim=6, step_size=1, budgets=(1, 2, 5), tasks=1, greedy=True)
    chosen = trace(greedy).filter(regex=r"w\d").idxmax(axis=1)
    assert [f"{{{name[1:]}}}" for name in chosen] == list(simulate(greedy)["answer"])

    quiet = Continuous(examples=3, dim=5, spectrum="power:1", step_size=0.2, noise_variance=0, budgets=(7,), tasks=2)
    descent = risks(quiet).iloc[0]
    # The t interval of two tasks lies 6.3138 times their distance from the mean away from it.
    assert abs(trace(quiet)["risk"].item() - descent.risk) == pytest.approx(
        (descent.high - descent.risk) / 6.3138, 1e-4
    )


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        (Layer.descent(3, 1e30), {"steps": 50}, "A path diverged"),
        (Layer.descent(3, 1), {"steps": 2, "sampler": lambda w, rng: w * np.nan}, "at step 1"),
        (Layer.descent(2, 1), {"steps": 1}, "must be 8 x 8"),
        (Layer.descent(3, 1), {"steps": -1}, "must not be negative"),
        (Layer.descent(3, 1), {"steps": 1, "sampler": Sparse(4)}, "sparsity must be"),
    ],
)
def test_decoding_explains_what_it_cannot_do(task, layer, options, message):
    with pytest.raises(SimulationError, match=message):
        decode(layer, *task, **options)
