"""The command that says what to buy."""

from typing import Annotated

from typer import Option, Typer

import bridge
from bridge.cli.options import Columns, Json, Level, Source, column_names, integers
from bridge.cli.printing import show, show_line

commands = Typer()


@commands.command()
def plan(
    path: Source,
    tokens: Annotated[float | None, Option(help="The most to spend on each problem: prompts and replies.")] = None,
    money: Annotated[float | None, Option(help="The most to spend on each problem, at the prices given.")] = None,
    accuracy: Annotated[float | None, Option(help="The accuracy to reach, such as 0.8.")] = None,
    probability: Annotated[float, Option(help="How likely reaching it must be.")] = 0.5,
    within: Annotated[float | None, Option(help="Or: the cheapest this close to the best, such as 0.01.")] = None,
    prompt_price: Annotated[float | None, Option(help="The price of a million prompt tokens.")] = None,
    generated_price: Annotated[float | None, Option(help="The price of a million generated tokens.")] = None,
    budget: Annotated[
        str | None,
        Option("--budget", "--budgets", metavar="T,T,...", help="By default those sampled, and up to twice."),
    ] = None,
    max_n: Annotated[int, Option(help="The most samples to consider.")] = 1024,
    metric: Annotated[str, Option(help="majority (the vote) or pass (pass@N).")] = "majority",
    level: Level = 0.9,
    frontier: Annotated[bool, Option("--frontier", help="Print the frontier, in place of the choice.")] = False,
    column: Columns = None,
    as_json: Json = False,
) -> None:
    """Find the best (T, N) for a limit, or the cheapest that reaches an accuracy.

    Example: `ttc plan runs/pilot --tokens 100000`
    """
    if (prompt_price is None) != (generated_price is None):
        raise bridge.InputError("give both --prompt-price and --generated-price; either may be 0")
    prices = None if prompt_price is None or generated_price is None else bridge.Prices(prompt_price, generated_price)
    result = bridge.plan(
        path,
        tokens=tokens,
        money=money,
        accuracy=accuracy,
        probability=probability,
        within=within,
        prices=prices,
        budget=integers(budget, "--budget"),
        max_n=max_n,
        metric=metric,
        level=level,
        columns=column_names(column),
    )
    terms = f"with {100 * level:g}% intervals for these problems. The cost is in {result.unit} a problem."
    if frontier:
        show(result.frontier, as_json=as_json, caption=f"The frontier ({metric}), {terms}", notes=result.notes)
    elif as_json:
        show(result.choice, as_json=True, notes=result.notes)
    else:
        show(result.choice.drop(columns="next_pilot"), caption=f"The choice ({metric}), {terms}", notes=result.notes)
        for command in result.choice["next_pilot"].unique():
            show_line("To test it, sample next:", command)
