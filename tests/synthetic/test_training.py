import gc
import sys

import numpy as np
import pytest
import torch
from scipy.special import softmax

from synthetic import SimulationError
from synthetic.attention import Layer, decode, prompt
from synthetic.binary import Sparse
from synthetic.continuous import Noisy
from synthetic.pretraining import Regression, Training, context_risks, decoding_risks, train, train_layer
from synthetic.pretraining.networks import Reasoner, SoftmaxAttention, Transformer
from synthetic.pretraining.training import fit

SMALL = Regression(dim=2, signal=1, examples=8)
BRIEF = Training(steps=5, batch=8)


def scrambled(model):
    """In double precision, with every weight in play."""
    rng = np.random.default_rng(0)
    for weights in model.double().requires_grad_(False).parameters():
        weights.copy_(torch.from_numpy(rng.normal(0, 0.4, weights.shape)))
    return model


def test_the_softmax_layer_is_the_talks_formula_at_every_length():
    model, rng = scrambled(SoftmaxAttention(SMALL)), np.random.default_rng(1)
    x, y = rng.normal(size=(6, 2)), rng.normal(size=5)
    q, k, v = (part.weight.numpy() for part in (model.queries, model.keys, model.value))
    literal = []
    for n in range(1, 6):
        z = np.block([[x[: n + 1].T], [y[:n], 0]])
        literal.append(z[-1, -1] + (v @ z @ softmax((q @ z).T @ (k @ z), axis=0))[-1, -1])
    assert model(model.tensor(x[None]), model.tensor(y[None]))[0].tolist() == pytest.approx(literal)


def test_the_transformer_never_sees_the_label_that_it_predicts():
    model, rng = scrambled(Transformer(SMALL)), np.random.default_rng(1)
    x, y = model.tensor(rng.normal(size=(1, 6, 2))), model.tensor(rng.normal(size=(1, 5)))
    alone = [model(x[:, : n + 1], y[:, :n])[0, -1].item() for n in range(1, 6)]
    assert model(x, y)[0].tolist() == pytest.approx(alone)


def test_the_layer_in_training_is_the_literal_one():
    model, rng = scrambled(Reasoner(SMALL, step_size=0.1, steps=3)), np.random.default_rng(1)
    tokens = prompt(rng.normal(size=(8, 2)), rng.normal(size=8), rng.normal(size=(3, 2)))
    literal = np.stack([model.layer()(tokens[:, :end], 8)[:, -1] for end in (9, 10, 11)], axis=1)
    assert model(model.tensor(tokens[:, :8]), model.tensor(tokens[:, 8:])).numpy() == pytest.approx(literal)


def test_the_networks_learn_in_context():
    table = context_risks(SMALL, lengths=[2, 8], train=["softmax", "transformer"], training=Training(steps=400))
    risks = table.pivot(index="n", columns="method", values="risk")
    assert (risks["transformer"] < np.minimum(2 * risks["ridge"], risks["linear attention"])).all()
    assert risks["softmax"][8] < min(risks["softmax"][2], 0.6 * SMALL.signal_variance)


def test_a_layer_trained_from_random_weights_decodes_as_the_papers_does():
    trained, constructed = train_layer(SMALL, Training(steps=800), step_size=0.2), Layer.descent(2, 0.2)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 8, 2)), rng.normal(size=(50, 8))
    for sampler in None, Noisy("linear", 0.1), Sparse(1):
        ours, theirs = (decode(layer, x, y, steps=40, sampler=sampler, rng=0) for layer in (trained, constructed))
        assert ours == pytest.approx(theirs, abs=1e-3)


def test_decoding_risks_follow_descent_and_show_an_untrained_layer():
    table = decoding_risks(SMALL, BRIEF, budgets=[1, 3], step_size=0.1, tasks=20_000).set_index(["method", "budget"])
    # One step from 0 is linear attention with the step 0.1 I: tr(H - 2 eta H^2 + eta^2 H~ H), where H~ = 1.5 I.
    assert table["risk"]["constructed", 1] == pytest.approx(2 * (1 - 0.2 + 0.01 * 1.5), rel=0.03)
    assert table["distance"]["trained", 3] > 0.05


def test_averaging_paths_divides_constant_noise():
    def risk(**options):
        return decoding_risks(SMALL, BRIEF, budgets=1, tasks=5000, **options)["risk"][0]

    assert risk(sampler=Noisy("constant", 8), n=4) - risk() == pytest.approx(2 * 8 / 4, rel=0.08)


@pytest.mark.parametrize("model", ["softmax", "transformer"])
def test_a_seed_fixes_a_model_whatever_the_threads(model):
    task = np.ones((1, 3, 2)), np.ones((1, 3)), np.ones((1, 2))

    def prediction(threads, seed=0):
        torch.set_num_threads(threads)
        state = torch.get_rng_state()
        found = train(model, SMALL.but(seed=seed), Training(steps=3, batch=512))(*task)
        assert torch.get_num_threads() == threads
        assert torch.equal(torch.get_rng_state(), state)
        return found.item()

    before = torch.get_num_threads()
    assert prediction(3) == prediction(1) != prediction(before, seed=1)


def test_no_step_leaves_a_tensor_behind():
    alive = []

    class Watched(SoftmaxAttention):
        calls = 0

        def loss(self, batch, rng):
            self.calls += 1
            if self.calls in (3, 30):
                gc.collect()
                alive.append(sum(type(thing) is torch.Tensor for thing in gc.get_objects()))
            return super().loss(batch, rng)

    fit(Watched, SMALL, Training(steps=30, batch=2), label="", progress=False)
    assert alive[0] == alive[1]


def test_a_missing_extra_prints_its_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SimulationError, match=r'pip install "\.\[local\]"'):
        train("transformer", SMALL)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: train("mamba", SMALL), "softmax and transformer, not 'mamba'"),
        (lambda: train("softmax", SMALL, Training(device="cuda:99")), "cannot use the device"),
        (lambda: train("softmax", SMALL.but(examples=300)), "at most 256"),
        (lambda: train("softmax", SMALL.but(examples=200), Training(batch=60_000)), "Lower the batch"),
        (lambda: train("transformer", SMALL, Training(steps=3, learning_rate=1)), "diverged"),
        (lambda: context_risks(SMALL, lengths=2000, train=["softmax"]), "at most 1,024"),
        (lambda: train_layer(SMALL, step_size=3), "diverges past"),
        (lambda: decoding_risks(SMALL, sampler=Noisy("linear", 0.6)), "by itself diverges"),
        (lambda: decoding_risks(SMALL, BRIEF, sampler=Noisy("constant", 1e6)), "trained layer failed.*Train for more"),
        (lambda: decoding_risks(SMALL, BRIEF, sampler=lambda w, rng: 100 * w), "constructed layer failed"),
        (lambda: decoding_risks(SMALL, budgets=10**6), "budgets must be"),
    ],
)
def test_impossible_requests_are_named(call, message):
    with pytest.raises(SimulationError, match=message):
        call()
