"""The rates of section 4 and appendix C. They hold up to constants that the paper does not give, taken here as 1."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from synthetic import spectra
from synthetic.continuous.settings import Continuous
from synthetic.theorems import Theorems


class _Rate(NamedTuple):
    result: str
    method: str
    bias: float
    variance: float
    fluctuation: float = 0
    samples: float = math.nan
    unmet: str = ""


def rates(settings: Continuous) -> Theorems:
    """Theorems C.1 and C.2 for any spectrum, and Proposition 4.1 and Theorem 4.2 for "power:A", where A = r + 1.

    Returns
    -------
    Theorems
        Its table has `result`, `method`, `budget`, `n` (`settings.n` for the ensemble), and the `rate`, which is the
        sum of `bias`, `variance` and `fluctuation`. Theorem 4.2's rows also have `samples`: the N of (C.4) or (C.5),
        from which on the fluctuation no longer leads. Compare with `expected` in `risks`.

    Examples
    --------
    >>> rates(Continuous(spectrum="power:2", step_size=0.5, budgets=(100,))).table["result"].tolist()
    ['Theorem C.1', 'Theorem C.2', 'Proposition 4.1', 'Theorem 4.2']
    """
    rows, notes = [], []
    if settings.step_size * settings.eigenvalues[0] > 1:
        notes.append(f"Every rate needs step_size of at most 1 / |H| = {1 / settings.eigenvalues[0]:.3g}.")
    else:
        for budget in settings.budgets:
            for result, method, bias, variance, of_one, samples, unmet in _rates_at(settings, budget):
                n = settings.n if method == "ensemble" else 1
                if unmet:
                    notes.append(f"{result} needs {unmet}.")
                else:
                    rate = bias + variance + of_one / n
                    rows.append((result, method, budget, n, rate, bias, variance, of_one / n, samples))
    columns = ["result", "method", "budget", "n", "rate", "bias", "variance", "fluctuation", "samples"]
    return Theorems(pd.DataFrame(rows, columns=columns), tuple(dict.fromkeys(notes)))


def _rates_at(settings: Continuous, budget: int) -> Iterator[_Rate]:
    """Descent acts like ridge with penalty 1 / (eta t). Linear noise keeps the penalty from falling to 0."""
    penalty, noise = 1 / (settings.step_size * budget), settings.variance
    yield _Rate("Theorem C.1", "descent", *_any_spectrum(settings, penalty, penalty))

    for_bias = for_variance = penalty
    linear = settings.noise == "linear"
    if unmet := _unmet_by_noise(settings, budget):
        fluctuation = math.nan
    elif linear:
        for_variance = noise / (1 - noise) / settings.step_size
        for_bias = 2 * penalty + for_variance * (1 + 2 / budget)
        fluctuation = _varsigma(settings)
    else:
        fluctuation = _vartheta(settings, budget)
    yield _Rate("Theorem C.2", "ensemble", *_any_spectrum(settings, for_bias, for_variance), fluctuation, unmet=unmet)

    exponent = spectra.power(settings.spectrum) or 0
    # The print has eta on the other side, which (D.1) and (D.2) do not give.
    longest = exponent / 2 * math.log(max(exponent, 1) * settings.examples) - math.log(settings.step_size)
    too_long = f"budgets up to {math.exp(longest):,.0f}" if math.log(budget) > longest + 1e-12 else ""
    too_flat = "the spectrum power:A, with A of at least {}"
    own = too_flat.format(2) if exponent < 2 else too_long
    yield _Rate("Proposition 4.1", "descent", *_power_law(settings, penalty, penalty), unmet=own)

    own = too_flat.format(1) if exponent < 1 else unmet or ("" if linear else too_long)
    floor = sum(_power_law(settings, for_variance, for_variance))
    samples = fluctuation / floor if floor else math.nan
    yield _Rate("Theorem 4.2", "ensemble", *_power_law(settings, for_bias, for_variance), fluctuation, samples, own)


def _unmet_by_noise(settings: Continuous, budget: int) -> str:
    if callable(settings.noise):
        return "constant or linear noise"
    if settings.noise == "constant":
        return ""
    if not 0 < settings.variance <= 1 / (settings.dim + 1):
        return f"linear noise of variance above 0 and at most 1 / (dim + 1) = {1 / (settings.dim + 1):.3g}"
    shortest = math.log(2) / settings.variance
    return f"budgets above log 2 / noise_variance = {shortest:,.1f}" if budget <= shortest else ""


def _any_spectrum(settings: Continuous, for_bias: float, for_variance: float) -> tuple[float, float]:
    """Ridge's bias and variance, each at its own penalty. (C.1) splits the spectrum into a head and a tail."""
    values, examples = settings.eigenvalues, settings.examples
    tails = np.append(values[::-1].cumsum()[::-1], 0)

    def split(penalty: float) -> tuple[int, float]:
        head = int(np.argmax(examples * np.append(values, 0) <= examples * penalty + tails))
        return head, penalty + tails[head] / examples

    head, effective = split(for_bias)
    bias = effective * (effective / values[:head]).sum() + tails[head]
    head, effective = split(for_variance)
    variance = (head + ((values[head:] / effective) ** 2).sum()) / examples
    return settings.signal**2 * bias, settings.label_noise**2 * variance


def _power_law(settings: Continuous, for_bias: float, for_variance: float) -> tuple[float, float]:
    share = 1 / max(spectra.power(settings.spectrum) or 1, 1)
    variance = settings.label_noise**2 / settings.examples * for_variance**-share
    return settings.signal**2 * for_bias ** (1 - share), variance


def _vartheta(settings: Continuous, budget: int) -> float:
    """(C.2), with log(poly(n)) read as log n."""
    values = settings.eigenvalues
    deviation = math.sqrt(max(values.sum() / values[0], math.log(settings.examples)) / settings.examples)
    return settings.variance * settings.dim * (budget * deviation + 1 / settings.step_size)


def _varsigma(settings: Continuous) -> float:
    """(C.3)."""
    values = settings.eigenvalues
    labels = settings.step_size * settings.label_noise**2 * settings.dim / (settings.examples * settings.variance)
    return (labels * values.sum() + settings.signal**2) * values[0]
