"""Choosing the budget and the number of samples to pay for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bridge import arguments
from bridge.errors import InputError
from bridge.forecasting.contract import Question
from bridge.forecasting.reach import overreach
from bridge.loading import read, sampling_command, validate
from bridge.measuring.cells import NO_BUDGET, Cells, for_each_run
from bridge.measuring.curves import METRICS
from bridge.planning.offers import Prices, Shop, by_cost, chance_of_reaching, frontier
from bridge.planning.pilot import MOSTLY, next_pilot, still_thinking
from bridge.results import Result, stack_results


@dataclass(frozen=True)
class Plan(Result):
    """What `plan` recommends. Every cost is for one problem.

    Attributes
    ----------
    choice
        One row for each run: the columns of `frontier`, and `next_pilot`, the command that would best test the choice.
    frontier
        The affordable settings that no cheaper one matches: `[run,] budget, n, value, low, high, tokens`;
        the expected `cost` of all N samples, in `unit`; `money`, given prices; and the `probability` of reaching the
        accuracy, given one.
    unit
        "tokens", prompt and generated together, or "samples" for a table without token counts.
    notes
        Where the choice rests on more than the data supports.
    """

    choice: pd.DataFrame
    frontier: pd.DataFrame
    unit: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Order:
    """The checked arguments of `plan`. `limits` are on the columns "cost" and "money"."""

    limits: dict[str, float]
    accuracy: float | None
    within: float | None
    max_n: int
    metric: str
    level: float
    probability: float = 0.5
    prices: Prices | None = None
    budget: arguments.Several | None = None


def plan(
    samples: pd.DataFrame | str | Path,
    *,
    tokens: float | None = None,
    money: float | None = None,
    accuracy: float | None = None,
    probability: float = 0.5,
    within: float | None = None,
    prices: Prices | None = None,
    budget: arguments.Several | None = None,
    max_n: int = 1024,
    metric: str = "majority",
    level: float = 0.9,
    columns: Mapping[str, str] | None = None,
) -> Plan:
    """Find the most accurate (T, N) within a limit, or the cheapest that reaches an accuracy.

    Parameters
    ----------
    samples
        A sample table, or its path. From a run folder, the next pilot is a command that tops that folder up.
    tokens, money
        The most to spend on each problem, on average. Money needs `prices`.
    accuracy, probability
        The accuracy to reach, and how likely that must be. With a limit too, only settings within it are considered.
    within
        In place of an accuracy: take the cheapest setting that comes this close to the best one, such as 0.01.
    prices
        With these, "cheapest" is by money.
    budget
        The budgets to choose from. The default is those sampled and, given several, 1.5 and 2 times the longest.
    max_n
        The most samples to consider.
    metric, level
        As in `forecast`.
    columns
        As in `read`, for a path.

    Examples
    --------
    >>> pilot = pd.DataFrame({"problem": [*"aaaabbbb"], "answer": [*"77797897"], "gold": "7", "tokens": 100})
    >>> plan(pilot, tokens=350).choice[["n", "cost"]].to_numpy().tolist()
    [[3.0, 300.0]]
    """
    limits = {"cost": ("tokens", tokens), "money": ("money", money)}
    goal = Order(
        {column: arguments.number(name, limit) for column, (name, limit) in limits.items() if limit is not None},
        None if accuracy is None else arguments.share("accuracy", accuracy, up_to_one=True),
        None if within is None else arguments.share("within", within),
        int(arguments.whole_numbers("max_n", max_n, least=1, most=arguments.LARGEST_N)[0]),
        metric,
        arguments.share("level", level),
        arguments.share("probability", probability),
        prices,
        budget,
    )
    arguments.choice("metric", metric, METRICS)
    if accuracy is not None and within is not None:
        raise InputError("Give an `accuracy` to reach or a distance to come `within` of the best, not both.")
    if not goal.limits and accuracy is None and within is None:
        raise InputError(
            "A plan needs a goal: `tokens` or `money` to spend on each problem, or an `accuracy` to reach."
        )
    if (money is not None or prices is not None) and not isinstance(prices, Prices):
        raise InputError("Money needs the prices of prompt tokens and of generated tokens, as `Prices`.")

    source = samples if isinstance(samples, str | Path) else None
    runs = for_each_run(
        validate(read(samples, columns=columns) if isinstance(samples, str | Path) else samples),
        lambda rows: plan_of(Cells(rows), goal, source),
    )
    if len({result.unit for result in runs.values()}) > 1:
        raise InputError(
            "Some runs have token counts and some have none, so their costs differ in kind. Plan each alone."
        )
    return stack_results(runs)


def plan_of(sampled: Cells, goal: Order, source: str | Path | None = None) -> Plan:
    """`plan` for one run that is already checked."""
    cells = sampled.comparable
    shop = Shop.open(cells, goal.budget, goal.prices)
    # More samples of a greedy run are copies, and where none was right only the prior would speak for more.
    max_n = goal.max_n if cells.right.any() and not cells.greedy else 1
    offers = shop.offers(cells, goal.metric, goal.level, max_n, goal.limits)
    if goal.accuracy is not None:
        offers["probability"] = chance_of_reaching(offers, goal.accuracy, goal.level)
    offers = cells.with_mode(_affordable(offers, goal.limits, shop.unit))
    front = frontier(offers)
    choice, notes = _choose(offers, front, goal)

    budget, n = choice["budget"].to_numpy(np.int64, na_value=NO_BUDGET), choice["n"].to_numpy()
    notes += overreach(cells, Question(budget, n, goal.metric, goal.level))
    notes += _caveats(sampled, shop.unit)
    pilot = next_pilot(cells, int(budget[0]), int(n[0]), goal.metric)
    command = sampling_command(source, cells.mode, *pilot)
    return Plan(choice.assign(next_pilot=command), front, shop.unit, tuple(notes))


def _caveats(sampled: Cells, unit: str) -> Iterator[str]:
    cells = sampled.comparable
    if cells is not sampled:
        yield (
            f"Some budgets lack some problems, so the plan compares the {cells.problems[0]:,} problems that "
            f"budgets {', '.join(map(str, cells.budgets))} share."
        )
    if not cells.right.any():
        yield "No sample is correct, so the pilot cannot tell one setting from another."
    if (going := still_thinking(cells)) > MOSTLY:
        yield f"{going:.0%} of the chains were cut short at the longest budget. A far longer one may do much better."
    if unit == "samples":
        yield "The table has no `tokens` column, so costs and limits count samples, whatever their length."
    elif cells.mode != "steps" and np.isnan(cells.column_mean("prompt_tokens")).any():
        yield "The table has no `prompt_tokens`, so costs leave the prompt out."


def _affordable(offers: pd.DataFrame, limits: dict[str, float], unit: str) -> pd.DataFrame:
    for column, limit in limits.items():
        within = offers[column] <= limit * (1 + 1e-12)
        if not within.any():
            raise InputError(
                f"One sample costs at least {offers[column].min():,.6g} {unit if column == 'cost' else 'in money'} "
                f"a problem, which is over the limit of {limit:,.6g}."
            )
        offers = offers[within]
    return offers


def _choose(offers: pd.DataFrame, front: pd.DataFrame, goal: Order) -> tuple[pd.DataFrame, list[str]]:
    best = front[front["value"] >= front["value"].max() - (goal.within or 0)].head(1).reset_index(drop=True)
    if goal.accuracy is None:
        return best, []
    reaching = by_cost(offers[offers["probability"] >= goal.probability])
    if len(reaching):
        return reaching.head(1).reset_index(drop=True), []
    return best, [
        f"No setting reaches {goal.accuracy:.1%} with a probability of {goal.probability:.0%}. "
        f"The choice is the most accurate one instead, at {best['value'][0]:.1%}."
    ]
