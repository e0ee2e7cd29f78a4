"""What to simulate."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from synthetic.arrays import Floats
from synthetic.continuous.noise import TRANSFORMS, Noise
from synthetic.settings import Budgets, Settings
from synthetic.spectra import Spectrum, eigenvalues

MAX_STEPS = 1_000_000
MAX_COORDINATES = 10_000_000
MAX_CELLS = 1_000_000


class Continuous(Settings):
    """In-context regression with a Gaussian coefficient (section 3.2 of arXiv 2508.07571).

    The defaults are those of the paper's Figure 1.

    Attributes
    ----------
    examples, dim : int
        In-context examples of each task, and their dimension (the paper's n and d).
    spectrum : str or tuple of float
        The eigenvalues of the covariance H: "identity", "power:A", "exponential:B", "uniform:S", or `dim` numbers.
    signal, label_noise : float
        The standard deviations of each entry of the true coefficient (omega), and of the noise on the labels.
    step_size : float
        The step of gradient descent that the attention layer takes (eta).
    noise : "constant", "linear" or callable
        What Algorithm 1 adds at each step; see `Noisy`.
    noise_variance : float, optional
        Its sigma squared. By default 1 / (dim + 1) for linear noise, the most that the theory allows,
        and otherwise 4 step_size^2, which is noise of variance 4 on the gradient.
    budgets : tuple of int
        The numbers of reasoning steps. Kept sorted and distinct.
    tasks, n : int
        Random tasks, and paths for each of them.
    seed : int
        Fixes tasks and paths. The tasks do not depend on the step, the noise, `budgets` or `n`.
    """

    examples: int = Field(default=36, ge=1, le=100_000)
    dim: int = Field(default=72, ge=1, le=1000)
    spectrum: Spectrum = "identity"
    signal: float = Field(default=1, ge=0, le=1e6)
    label_noise: float = Field(default=1, ge=0, le=1e6)
    step_size: float = Field(default=1e-3, ge=1e-12, le=1e6)
    noise: Noise = "constant"
    noise_variance: float | None = Field(default=None, ge=0, le=1e6)
    budgets: Budgets = (950,)
    tasks: int = Field(default=20, ge=2)
    n: int = Field(default=64, ge=1)

    @property
    def variance(self) -> float:
        """The sigma squared in use."""
        if self.noise_variance is not None:
            return self.noise_variance
        return 1 / (self.dim + 1) if self.noise == "linear" else 4 * self.step_size**2

    @property
    def eigenvalues(self) -> Floats:
        return eigenvalues(self.spectrum, self.dim)

    @field_validator("noise", mode="before")
    @classmethod
    def _known(cls, noise: object) -> object:
        if not (callable(noise) or noise in tuple(TRANSFORMS)):
            raise ValueError("choose constant, linear, or a function of the noise and the coefficient")
        return noise

    @model_validator(mode="after")
    def _feasible(self) -> Self:
        eigenvalues(self.spectrum, self.dim)
        if self.noise != "constant" and self.budgets[-1] > MAX_STEPS:
            raise ValueError(f"this noise is simulated step by step, so budgets may be {MAX_STEPS:,} at most")
        if self.n * self.dim > MAX_COORDINATES:
            raise ValueError(f"n x dim is {self.n * self.dim:,}; the limit is {MAX_COORDINATES:,}")
        if self.tasks * len(self.budgets) > MAX_CELLS:
            raise ValueError(f"tasks x budgets is {self.tasks * len(self.budgets):,}; the limit is {MAX_CELLS:,}")
        return self
