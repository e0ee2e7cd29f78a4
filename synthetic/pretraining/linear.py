"""Linear attention as one step of descent with a matrix step size: y = <Gamma X'Y / M, x>, in closed form.

H is diagonal, and so are the matrices that follow from it. Those are passed around as their diagonals.
Every risk in this package leaves out the label noise sigma^2, which no method can avoid.
"""

import numpy as np

from synthetic.arrays import Floats
from synthetic.errors import SimulationError
from synthetic.pretraining.settings import Regression


def feature_spectrum(settings: Regression, examples: int) -> Floats:
    """The eigenvalues of H~, the second moment of X'Y / M."""
    return settings.signal**2 * settings.eigenvalues * _inverse_step(settings, examples)


def optimal_step(settings: Regression) -> Floats:
    """The best step for the context length N: Gamma* = ((N + 1) / N H + (tr H + sigma^2 / psi^2) / N I)^-1.

    Examples
    --------
    >>> optimal_step(Regression(dim=2, examples=3, label_noise=0)).tolist()
    [[0.5, 0.0], [0.0, 0.5]]
    """
    return np.diag(1 / _inverse_step(settings, settings.examples))


def least_risk(settings: Regression, examples: int) -> float:
    """The risk of the best step for this length: psi^2 tr(Gamma* H (H + (tr H + sigma^2 / psi^2) I)) / M."""
    eigenvalues = settings.eigenvalues
    terms = eigenvalues * (eigenvalues + eigenvalues.sum() + settings.penalty) / _inverse_step(settings, examples)
    return settings.signal**2 * float(terms.sum()) / examples


def excess_risk(settings: Regression, step: Floats, examples: int) -> float:
    """How far a step's risk is above the least: <H, (Gamma - Gamma*) H~ (Gamma - Gamma*)'>."""
    error = step - np.diag(1 / _inverse_step(settings, examples))
    return float((np.outer(settings.eigenvalues, feature_spectrum(settings, examples)) * error**2).sum())


def step_risk(settings: Regression, step: Floats, *, examples: int | None = None) -> float:
    """The exact risk of linear attention with any step Gamma, less sigma^2.

    Parameters
    ----------
    step
        Gamma, (dim, dim).
    examples
        The context length M. By default it is that of pretraining.

    Examples
    --------
    >>> step_risk(Regression(), optimal_step(Regression()))
    0.36
    """
    examples = settings.examples if examples is None else examples
    if np.shape(step) != (settings.dim, settings.dim) or not np.isfinite(step).all():
        raise SimulationError(f"The step must be a finite {settings.dim} x {settings.dim} matrix.")
    if examples < 1:
        raise SimulationError(f"examples must be at least 1, not {examples}.")
    return least_risk(settings, examples) + excess_risk(settings, step, examples)


def _inverse_step(settings: Regression, examples: int) -> Floats:
    eigenvalues = settings.eigenvalues
    return eigenvalues + (eigenvalues + eigenvalues.sum() + settings.penalty) / examples
