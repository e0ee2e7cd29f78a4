"""SGD pretraining against a plain NumPy loop, and how long each model takes to train.

python benchmarks/pretraining.py
"""

import time
from functools import partial

import numpy as np

from synthetic.pretraining import MODELS, Regression, Training, pretraining_risks, safe_step_size, train, train_layer

TASKS, REPEATS = 20_000, 16


def plain_loop(settings):
    """The talk's loop on whole tasks, with all the repeats in one batch."""
    rng, dim, examples = np.random.default_rng(0), settings.dim, settings.examples
    root, size = np.sqrt(settings.eigenvalues), safe_step_size(settings)
    step, phase = np.zeros((REPEATS, dim, dim)), np.ceil(TASKS / np.log2(TASKS))
    for task in range(TASKS):
        beta = settings.signal * rng.standard_normal((REPEATS, dim, 1))
        x = root * rng.standard_normal((REPEATS, examples + 1, dim))
        y = x @ beta + settings.label_noise * rng.standard_normal((REPEATS, examples + 1, 1))
        moment, query = x[:, :-1].mT @ y[:, :-1] / examples, x[:, -1:]
        step -= (size / 2 ** (task // phase) * (query @ step @ moment - y[:, -1:]) * query.mT) * moment.mT
    return step


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


pretraining_risks(Regression(), tasks=1)  # compiles the loop, or loads it
for settings in Regression(), Regression(dim=20, signal=1, examples=40):
    ours = seconds(partial(pretraining_risks, settings, tasks=TASKS, repeats=REPEATS))
    plain = seconds(partial(plain_loop, settings))
    print(f"d = {settings.dim}, N = {settings.examples}: {ours:.2f} s against {plain:.2f} s, {plain / ours:.0f} times")

train("softmax", Regression(), Training(steps=1), progress=False)  # loads PyTorch
for model in MODELS:
    print(f"training {model}: {seconds(partial(train, model, Regression(), progress=False)):.0f} s")
print(f"training the layer: {seconds(partial(train_layer, Regression(), progress=False)):.0f} s")
