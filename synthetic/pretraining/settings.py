"""The distribution of tasks, and how a model is pretrained on it."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from synthetic.arrays import Floats
from synthetic.settings import Settings
from synthetic.spectra import Spectrum, eigenvalues

MAX_EXAMPLES = 10_000


class Regression(Settings):
    """Linear regression with a Gaussian prior: beta ~ N(0, psi^2 I), x ~ N(0, H), y ~ N(beta'x, sigma^2).

    By default psi^2 tr(H) equals sigma^2, which is the regime of the talk's theorems.

    Attributes
    ----------
    dim : int
        The dimension d.
    spectrum : str or tuple of float
        The eigenvalues of H: "identity", "power:A", "exponential:B", "uniform:S", or `dim` numbers.
    signal, label_noise : float
        The standard deviations psi and sigma.
    examples : int
        The context length N of pretraining.
    seed : int
        Fixes everything that is drawn.
    """

    dim: int = Field(default=4, ge=1, le=1000)
    spectrum: Spectrum = "identity"
    signal: float = Field(default=0.5, ge=1e-6, le=1e6)
    label_noise: float = Field(default=1.0, ge=0, le=1e6)
    examples: int = Field(default=16, ge=1, le=MAX_EXAMPLES)

    @model_validator(mode="after")
    def _usable_spectrum(self) -> Self:
        if self.eigenvalues[0] < 1e-12:
            raise ValueError("the spectrum's largest value must be at least 1e-12")
        return self

    @property
    def eigenvalues(self) -> Floats:
        return eigenvalues(self.spectrum, self.dim)

    @property
    def signal_variance(self) -> float:
        """The variance of a noiseless label, psi^2 tr(H). It is the risk of always answering 0."""
        return self.signal**2 * float(self.eigenvalues.sum())

    @property
    def penalty(self) -> float:
        """The ridge penalty that is Bayes-optimal, sigma^2 / psi^2."""
        return (self.label_noise / self.signal) ** 2


class Training(BaseModel):
    """How a network is trained: Adam on fresh tasks, with a short warm-up and then a cosine decay to zero.

    Attributes
    ----------
    steps, batch : int
        Updates, and the tasks in each.
    learning_rate : float
        Adam's peak rate.
    device : str
        "cpu", or another device of PyTorch, such as "cuda".
    """

    model_config = Settings.model_config

    steps: int = Field(default=2000, ge=1, le=100_000_000)
    batch: int = Field(default=64, ge=1, le=65_536)
    learning_rate: float = Field(default=0.01, gt=0, le=1)
    device: str = "cpu"
