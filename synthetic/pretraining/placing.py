"""The talk's four levels of in-context learning, as measurements."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from synthetic.errors import SimulationError
from synthetic.pretraining.contexts import RIDGE, context_risks, doublings
from synthetic.pretraining.settings import MAX_EXAMPLES, Regression, Training
from synthetic.pretraining.trained import Predictor

# A consistent method's risk falls to 0 as N grows. The evidence asked for is that doubling N cuts it to this share.
FALLING = 0.9


def levels(
    settings: Regression,
    *,
    models: Callable[[Regression], Mapping[str, Predictor]] | None = None,
    train: Sequence[str] = (),
    training: Training | None = None,
    factor: float = 2.0,
    tasks: int = 2000,
    progress: bool = True,
) -> pd.DataFrame:
    """Place ridge, least squares, linear attention and any other models on the four levels.

    1. Consistent: the risk at M = N falls as N grows.
    2. Optimal at M = N: the risk is within `factor` of ridge's, which is the least possible.
    3. Optimal at every M up to N.
    4. Optimal past N too, here at 2N and 4N.

    The talk's levels are about limits and rates, so measurements at one size are evidence and no proof.

    Parameters
    ----------
    models
        Pretrains your own models for the settings that it is given. It is called at the lengths N and N / 2.
    train, training, tasks, progress
        As for `context_risks`. Each network is trained at both lengths.

    Returns
    -------
    DataFrame
        A row a method: risk (at M = N), doubled (that risk over the one at half the length), its largest ratios to
        ridge's risk (at_length, up_to_length, past_length), and level: the last of an unbroken run, or 0.

    Raises
    ------
    SimulationError
        If N examples are too few for even ridge to learn much, since the levels would then say nothing.

    Examples
    --------
    >>> levels(Regression()).set_index("method")["level"].to_dict()
    {'ridge': 4, 'least squares': 2, 'linear attention': 2}
    """
    length = settings.examples
    if not 1 <= factor < np.inf:
        raise SimulationError(f"The factor must be a number from 1 up, not {factor}.")
    if not 2 <= length <= MAX_EXAMPLES // 4:
        raise SimulationError(f"Levels need from 2 to {MAX_EXAMPLES // 4:,} examples, to test N / 2 and 4N.")
    if settings.label_noise < 1e-6 * settings.signal:
        raise SimulationError("Levels need label noise: without it ridge's risk falls to 0, and no ratio is finite.")
    _require_learning(settings, tasks)

    def measure(at: Regression, lengths: list[int]) -> pd.DataFrame:
        own = models(at) if models else None
        table = context_risks(
            at, lengths=lengths, models=own, train=train, training=training, tasks=tasks, progress=progress
        )
        return table.pivot(index="n", columns="method", values="risk")[table["method"].unique()]

    half = settings.but(examples=length // 2)
    # The peak of least squares is narrow, and doubling could step over it.
    risks = measure(settings, [*doublings(settings), min(int(np.count_nonzero(settings.eigenvalues)), 4 * length)])
    ratios = risks.div(risks[RIDGE], axis="index")
    table = pd.DataFrame(
        {
            "risk": risks.loc[length],
            "doubled": risks.loc[length] / measure(half, [half.examples]).iloc[0],
            "at_length": ratios.loc[length],
            "up_to_length": ratios.loc[:length].max(),
            "past_length": ratios.loc[length + 1 :].max(),
        }
    )
    passed = table[["doubled", "at_length", "up_to_length", "past_length"]] <= [FALLING, factor, factor, factor]
    return table.assign(level=passed.cumprod(axis="columns").sum(axis="columns")).reset_index()


def _require_learning(settings: Regression, tasks: int) -> None:
    """Otherwise ridge, which is optimal by construction, fails level 1, or always answering 0 is as good as optimal."""
    table = context_risks(settings, lengths=[settings.examples // 2, settings.examples], tasks=tasks, progress=False)
    at_half, at_length = table.loc[table["method"] == RIDGE, "risk"]
    if at_length > min(FALLING * at_half, settings.signal_variance / 2):
        raise SimulationError(
            f"{settings.examples:,} examples are too few to tell the levels apart. Even ridge keeps "
            f"{at_length / settings.signal_variance:.0%} of the risk of answering 0, and {at_length / at_half:.0%} of "
            f"its risk at half the length; these must be at most 50% and {FALLING:.0%}. Use more examples."
        )
