"""What the settings of the paper's two cases share."""

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

MAX_COVARIATES = 10_000_000

ascending = AfterValidator(lambda budgets: tuple(sorted(set(budgets))))
Budgets = Annotated[tuple[Annotated[int, Field(ge=1, le=10**12)], ...], Field(min_length=1), ascending]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    examples: int
    dim: int
    seed: int = Field(default=0, ge=0)

    def but(self, **changes: object) -> Self:
        """These settings with some changed, and checked again."""
        return self.model_validate(dict(self) | changes)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.examples * self.dim > MAX_COVARIATES:
            raise ValueError(f"examples x dim is {self.examples * self.dim:,}; the limit is {MAX_COVARIATES:,}")
        return self
