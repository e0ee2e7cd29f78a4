"""What to simulate."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from synthetic.settings import Settings, ascending

MAX_ROWS = 20_000_000
MAX_PICKS = 50_000_000
SMALLEST_STEP = 1e-12

Steps = Annotated[int, Field(ge=1, le=100_000)]


class Binary(Settings):
    """In-context regression with a sparse 0/1 coefficient (section 3.3 of arXiv 2508.07571).

    The defaults are those of the paper's Figure 1.

    Attributes
    ----------
    examples : int
        In-context examples of each task (the paper's n).
    dim, sparsity : int
        The coefficient has `sparsity` ones among `dim` entries (k and d).
    step_size : float
        The step of gradient descent that the attention layer takes (eta).
    label_noise : float
        The standard deviation of the noise on the labels.
    budgets : tuple of int
        The numbers of reasoning steps at which each chain is read. Kept sorted and distinct.
    tasks, n : int
        Random tasks, and chains for each of them.
    seed : int
        Fixes tasks and chains. The tasks do not depend on `budgets`, `n` or `greedy`, and more tasks extend fewer.
    greedy : bool
        Take the likeliest entries at each step instead of sampling. That gives one chain a task, whatever `n` is.
    """

    examples: int = Field(default=4, ge=1, le=100_000)
    dim: int = Field(default=48, ge=2, le=1000)
    sparsity: int = Field(default=1, ge=1)
    step_size: float = Field(default=0.25, ge=SMALLEST_STEP, le=1e6)
    label_noise: float = Field(default=0.5, ge=0, le=1e6)
    budgets: Annotated[tuple[Steps, ...], Field(min_length=1), ascending] = (1, 2, 5, 10, 20)
    tasks: int = Field(default=500, ge=1)
    n: int = Field(default=64, ge=1)
    greedy: bool = False

    @model_validator(mode="after")
    def _feasible(self) -> Self:
        if self.sparsity >= self.dim:
            raise ValueError(f"sparsity ({self.sparsity}) must be less than dim ({self.dim})")
        rows, most = self.tasks * self.n * len(self.budgets), min(MAX_ROWS, MAX_PICKS // self.sparsity)
        if rows > most:
            raise ValueError(f"tasks x n x budgets is {rows:,} rows; the limit is {most:,}")
        return self
