"""The bounds of section 5 beside what is measured. Each is taken over the tasks that meet its conditions."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthetic.arrays import Floats
from synthetic.binary import markov
from synthetic.binary.gaps import gaps, tally
from synthetic.binary.settings import Binary
from synthetic.binary.tasks import batches
from synthetic.intervals import mean_interval
from synthetic.theorems import Theorems
from synthetic.threads import one_thread

_COLUMNS = ["result", "quantity", "budget", "side", "bound", "value", "low", "high", "tasks"]


class _Measured(NamedTuple):
    """Each is (task, budget)."""

    gap: Floats
    vote: Floats
    greedy: Floats


class _Claim(NamedTuple):
    """`bound` and `covered`, which marks the tasks that the claim is about, broadcast to `measured`."""

    quantity: str
    measured: Floats
    side: str
    bound: Floats | float
    covered: NDArray[np.bool_] | bool = True


@one_thread()
def bounds(settings: Binary, *, progress: bool = False) -> Theorems:
    """Proposition 5.1 and Theorems 5.2 and 5.3, where their conditions hold. Needs at most 1,000 possible answers.

    Returns
    -------
    Theorems
        A row of its table says that `quantity` is at least or at most (`side`) the `bound` at a `budget`. The measured
        `value` is a mean over the `tasks` that the claim covers, with its 90% interval. Votes are of `settings.n`.

    Examples
    --------
    >>> found = bounds(Binary(examples=1, dim=10, step_size=1, label_noise=0, budgets=(100,)))
    >>> found.table["result"].unique().tolist()
    ['Proposition 5.1', 'Theorem 5.3']
    >>> found.notes
    ('Theorem 5.2 needs step_size 1 and at least 1,296 examples.',)
    """
    markov.require_few_states(settings)
    sampled = settings.but(greedy=False)
    gap = gaps(sampled, progress=progress)["gap"].to_numpy().reshape(settings.tasks, -1)
    vote, greedy = (tally(each, progress=progress)[2] for each in (sampled, settings.but(greedy=True)))
    measured = _Measured(gap, vote, greedy)
    claims = {"Proposition 5.1": [_Claim("vote", measured.vote, "at least", _hoeffding(sampled, gap), gap > 0)]}
    notes = []
    # Neither theorem states the step, but both proofs take it as 1.
    enough = math.ceil((6 * settings.sparsity + 3 * settings.label_noise) ** 4)
    if settings.step_size == 1 and settings.examples >= enough:
        claims["Theorem 5.2"] = list(_many_examples(sampled, measured))
    else:
        notes.append(f"Theorem 5.2 needs step_size 1 and at least {enough:,} examples.")
    if (settings.step_size, settings.examples, settings.sparsity, settings.label_noise) == (1, 1, 1, 0):
        claims["Theorem 5.3"] = list(_one_example(sampled, measured))
    else:
        notes.append("Theorem 5.3 needs step_size 1, one example, sparsity 1 and no label noise.")

    rows = []
    for result, claim in ((result, claim) for result, some in claims.items() for claim in some):
        columns = np.broadcast_arrays(claim.measured, claim.bound, claim.covered)
        for budget, values, bound, covered in zip(settings.budgets, *(part.T for part in columns), strict=True):
            if covered.sum() < 2:
                notes.append(f"{result} ({claim.quantity}) covers fewer than two tasks at budget {budget}.")
                continue
            interval = np.clip(mean_interval(values[covered]), 0, 1)
            rows.append((result, claim.quantity, budget, claim.side, bound[covered].mean(), *interval, covered.sum()))
    return Theorems(pd.DataFrame(rows, columns=_COLUMNS), tuple(notes))


def _hoeffding(settings: Binary, gap: Floats) -> Floats:
    return np.maximum(1 - math.comb(settings.dim, settings.sparsity) * np.exp(-settings.n * gap**2 / 2), 0)


def _many_examples(settings: Binary, measured: _Measured) -> Iterator[_Claim]:
    """The theorem's delta(n) has an unknown constant. It is the chance of failing Lemma E.1, which can be checked."""
    root, noise, sparsity = settings.examples**0.25, settings.label_noise, settings.sparsity
    arrives = (1 - (2 * sparsity + noise) / (root - 2 * sparsity - noise)) * float(settings.dim) ** -sparsity
    stays = (1 - noise / (root - noise)) * ((root - noise) / (root - noise + settings.dim * noise)) ** sparsity
    gap = arrives / (arrives + (1 - stays)) * (1 - (stays - arrives) ** (np.array(settings.budgets) - 1))
    covered = np.concatenate(list(_concentrated(settings)))[:, None]
    yield _Claim("greedy", measured.greedy, "at least", 1, covered)
    yield _Claim("gap", measured.gap, "at least", gap, covered)
    yield _Claim("vote", measured.vote, "at least", _hoeffding(settings, gap), covered)


def _concentrated(settings: Binary) -> Iterator[NDArray[np.bool_]]:
    """Whether X'X / n is within n^(-1/4) of I, and X' noise / n within label_noise times that of 0."""
    margin = settings.examples**-0.25
    for tasks in batches(settings, 1):
        noise = tasks.y - np.take_along_axis(tasks.x, tasks.truth.T[:, None], axis=2).sum(axis=2)
        skew = np.abs(tasks.x.mT @ tasks.x / settings.examples - np.eye(settings.dim)).max(axis=(1, 2))
        drift = np.abs(noise[:, None] @ tasks.x / settings.examples).max(axis=(1, 2))
        yield (skew <= margin) & (drift <= settings.label_noise * margin)


def _one_example(settings: Binary, measured: _Measured) -> Iterator[_Claim]:
    """Zeta is a task's least chance, from any state, of the truth two steps later. No one zeta serves all tasks."""
    parts = []
    for tasks in batches(settings, markov.cells(settings)):
        _, matrices = markov.transitions(tasks, settings)
        to_truth = np.take_along_axis(matrices, markov.true_state(tasks, settings)[:, None, None], axis=2)
        parts.append((matrices @ to_truth).min(axis=1))
    zeta, rare = np.concatenate(parts), 2.0 ** (1 - settings.dim)
    long_enough = (1 - zeta) ** ((np.array(settings.budgets) - 1) // 2) < 0.5
    yield _Claim("greedy", measured.greedy, "at most", min(2 / settings.dim + rare, 1))
    yield _Claim("zeta > 0", (zeta > 0) * np.ones_like(measured.gap), "at least", 1 - rare)
    yield _Claim("unlimited vote", (measured.gap > 0).astype(float), "at least", 1, long_enough)
