"""What to simulate."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

MAX_ROWS = 20_000_000
MAX_PICKS = 50_000_000
MAX_COVARIATES = 10_000_000


class Binary(BaseModel):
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

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    examples: int = Field(default=4, ge=1, le=100_000)
    dim: int = Field(default=48, ge=2, le=1000)
    sparsity: int = Field(default=1, ge=1)
    step_size: float = Field(default=0.25, gt=0, le=1e6)
    label_noise: float = Field(default=0.5, ge=0, le=1e6)
    budgets: tuple[Annotated[int, Field(ge=1, le=100_000)], ...] = Field(default=(1, 2, 5, 10, 20), min_length=1)
    tasks: int = Field(default=500, ge=1)
    n: int = Field(default=64, ge=1)
    seed: int = Field(default=0, ge=0)
    greedy: bool = False

    @field_validator("budgets")
    @classmethod
    def _ascending(cls, budgets: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(budgets)))

    @model_validator(mode="after")
    def _feasible(self) -> Self:
        if self.sparsity >= self.dim:
            raise ValueError(f"sparsity ({self.sparsity}) must be less than dim ({self.dim})")
        if self.examples * self.dim > MAX_COVARIATES:
            raise ValueError(f"examples x dim is {self.examples * self.dim:,}; the limit is {MAX_COVARIATES:,}")
        rows, most = self.tasks * self.n * len(self.budgets), min(MAX_ROWS, MAX_PICKS // self.sparsity)
        if rows > most:
            raise ValueError(f"tasks x n x budgets is {rows:,} rows; the limit is {most:,}")
        return self
