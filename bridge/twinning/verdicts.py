"""Where the theory describes a run and where it fails, in numbers and in words."""

from collections.abc import Iterator

import pandas as pd

from bridge.forecasting.backtest import Backtest

TOLERANCE, TOLERATED_PROBLEMS = 0.03, 2


def tolerance(problems: int) -> float:
    """The largest difference that counts as agreement. On a small set, one problem alone is worth several points."""
    return max(TOLERANCE, TOLERATED_PROBLEMS / problems)


def checks(surfaces: dict[str, pd.DataFrame], gaps: pd.DataFrame, problems: int) -> pd.DataFrame:
    """`surfaces` has the fitted metric first. Rows of the longest budget come last in every table."""
    sides = ["value", "twin"]
    fitted = next(iter(surfaces.values()))
    single = fitted.loc[fitted["n"] == 1, sides].to_numpy()
    deepest = {metric: surface[sides].to_numpy()[-1] for metric, surface in surfaces.items()}
    n = fitted["n"].iloc[-1]
    aspects = {}
    if len(single) > 1:
        aspects["one sample at the shortest budget"] = single[0]
    aspects["one sample at the longest budget" if len(single) > 1 else "one sample"] = single[-1]
    if "majority" in deepest and n > 1:
        aspects[f"the gain from a vote of {n:,}"] = deepest["majority"] - single[-1]
        aspects["what a perfect verifier adds to that vote"] = deepest["pass"] - deepest["majority"]
        aspects["the right answer's lead, where it leads"] = gaps.groupby("side").tail(1)["lead"].fillna(0).to_numpy()
    elif n > 1:
        aspects[f"the gain from pass@{n:,}"] = deepest["pass"] - single[-1]
    table = pd.DataFrame([(name, *values) for name, values in aspects.items()], columns=["aspect", "model", "twin"])
    return table.assign(holds=(table["twin"] - table["model"]).abs() <= tolerance(problems))


def sentences(surface: pd.DataFrame, checked: pd.DataFrame, trial: Backtest, problems: int) -> Iterator[str]:
    allowed = tolerance(problems)
    hidden = surface[surface["held_back"]]
    if len(hidden):
        misses = hidden["difference"].abs()
        # The twin may stop at a smaller N than the run does, and both are scored on the same cells.
        rival = trial.cells[(trial.cells["method"] == "auto") & (trial.cells["n"] <= surface["n"].max())]
        rival_error = (rival["value"] - rival["truth"]).abs().mean()
        yield (
            f"On the {len(hidden):,} held-back cells the twin errs by {100 * misses.mean():.1f} points on average"
            + (f" (the default forecast: {100 * rival_error:.1f})" if len(rival) else "")
            + f", and it is within {100 * allowed:.1f} points on {(misses <= allowed).sum() or 'none'} of them."
        )
    else:
        yield f"The twin is untested: it is simulated up to N = {surface['n'].max():,}, and its fit saw all of that."
    worst = surface.iloc[surface["difference"].abs().argmax()]
    if abs(worst["difference"]) > allowed:
        where = ("" if pd.isna(worst["budget"]) else f"T = {worst['budget']:,}, ") + f"N = {worst['n']:,}"
        yield f"It is furthest off at {where}: {worst['twin']:.1%}, where the run has {worst['value']:.1%}."
    if checked["holds"].any():
        yield f"The theory holds for {'; '.join(checked.loc[checked['holds'], 'aspect'])}."
    for row in checked[~checked["holds"]].to_dict("records"):
        yield f"It fails on {row['aspect']}: {row['twin']:.1%} in the twin, against {row['model']:.1%}."
