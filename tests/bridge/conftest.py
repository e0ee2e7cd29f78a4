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


@pytest.fixture(scope="session")
def chains():
    """Chains of log-normal length, whose forced answer is right once they have nearly finished."""

    def draw(budgets, n=16, problems=200, seed=0):
        rng = np.random.default_rng(seed)
        length = np.ceil(np.exp(7 + rng.normal(0, 0.6, (problems, 1)) + rng.normal(0, 0.4, (problems, n)))).ravel()
        solves = (rng.random((problems, n)) < rng.beta(0.8, 0.4, (problems, 1))).ravel()
        mistake = rng.geometric(0.3, problems * n)
        problem, sample = np.divmod(np.arange(problems * n), n)
        return pd.concat(
            pd.DataFrame({"problem": problem, "sample": sample, "budget": budget, "mode": "forced"}).assign(
                correct=(right := solves & (budget > 0.7 * length)),
                answer=np.where(right, 0, mistake),
                tokens=np.minimum(length, budget),
                finished=length <= budget,
            )
            for budget in budgets
        )

    return draw
