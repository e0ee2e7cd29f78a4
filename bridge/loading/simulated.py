"""The simulator as a source of tables, for code that may not import it."""

import numpy as np
import pandas as pd

import synthetic
from bridge.arrays import Floats, Ints
from bridge.loading.samples import validate
from synthetic import Binary

__all__ = ["Binary", "answer_chances", "simulated"]


def simulated(setting: Binary) -> pd.DataFrame:
    return validate(synthetic.simulate(setting).drop(columns="run"))


def answer_chances(setting: Binary) -> tuple[Floats, Ints]:
    """The exact chance of each answer, (task, budget, answer), and each task's right answer."""
    table, shape = synthetic.exact(setting), (setting.tasks, len(setting.budgets), -1)
    right = table["correct"].to_numpy().reshape(shape)[:, 0].argmax(axis=1)
    return table["probability"].to_numpy(np.float64).reshape(shape), right
