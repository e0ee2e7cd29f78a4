"""The gap of equation 5.1: how much likelier one chain is to give the truth than its likeliest rival."""

import numpy as np
import pandas as pd

from synthetic.arrays import Floats
from synthetic.binary import markov
from synthetic.binary.settings import Binary
from synthetic.binary.tables import grid, simulate
from synthetic.threads import one_thread


@one_thread()
def gaps(settings: Binary, *, progress: bool = False) -> pd.DataFrame:
    """Delta_t for each task and budget. An unlimited vote is right exactly where it is positive.

    It comes from the Markov chain where there are at most 1,000 answers, and otherwise from `settings.n` chains.
    That estimate is low on average, since the rival is the largest of many noisy shares.

    Returns
    -------
    DataFrame
        problem, budget, `chance` (of the truth), `rival` (the largest other chance), `gap`, and `exact` (a flag).

    Examples
    --------
    >>> table = gaps(Binary(examples=1, dim=10, step_size=1, label_noise=0, budgets=(100,), tasks=200))
    >>> bool((table["gap"] > 0).mean() > 0.95)
    True
    """
    solvable = markov.widest(settings) <= markov.MAX_STATES
    chance, rival = (_solved if solvable else tally)(settings, progress=progress)[:2]
    columns = {"chance": chance.ravel(), "rival": rival.ravel(), "gap": (chance - rival).ravel(), "exact": solvable}
    return pd.DataFrame(grid(settings, 1) | columns)


def tally(settings: Binary, *, progress: bool = False) -> Floats:
    """From sampled chains: the truth's share, its leading rival's, and the credit of their vote. (3, task, budget)."""
    samples = simulate(settings, progress=progress)
    cells = settings.tasks * len(settings.budgets)
    chains = len(samples) // cells
    votes = samples.assign(cell=np.arange(cells).repeat(chains)).groupby(["cell", "answer"], observed=True)["correct"]
    right, counts = votes.sum(), votes.size()
    chance, rival = right.groupby("cell").sum(), (counts - right).groupby("cell").max()
    leaders = (counts == counts.groupby("cell").transform("max")).groupby("cell").sum()
    credit = (chance >= rival).to_numpy() / leaders.to_numpy()
    return np.array([chance / chains, rival / chains, credit]).reshape(3, settings.tasks, -1)


def _solved(settings: Binary, *, progress: bool = False) -> Floats:
    parts = []
    for truth, chances in markov.distributions(settings, progress=progress):
        is_truth = (truth[:, None] == np.arange(chances.shape[-1]))[:, None]
        parts.append([(chances * is_truth).sum(axis=2), (chances * ~is_truth).max(axis=2)])
    return np.concatenate(parts, axis=1)
