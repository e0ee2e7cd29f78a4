import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def draw_pool():
    """Samples from known answer shares (problem, answer), where answer 0 is the right one."""

    def draw(shares, n, rng):
        answers = (shares.cumsum(axis=1)[:, None, :] < rng.random((len(shares), n, 1))).sum(axis=2).ravel()
        problem, sample = np.divmod(np.arange(len(answers)), n)
        return pd.DataFrame({"problem": problem, "sample": sample, "answer": answers, "correct": answers == 0})

    return draw
