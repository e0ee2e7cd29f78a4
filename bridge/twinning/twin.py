"""Fit a twin to a run's pilot, and hold it against everything that the run measured."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.errors import InputError
from bridge.forecasting.backtest import Backtest, papers_backtest
from bridge.forecasting.laws import Algorithm3
from bridge.loading import validate
from bridge.loading.simulated import Binary, simulated
from bridge.measuring.cells import Cells, budget_column, for_each_run
from bridge.measuring.curves import curves_of, short_notes
from bridge.measuring.gaps import gaps
from bridge.results import Result, stack_results
from bridge.twinning import verdicts
from bridge.twinning.search import between_steps, closest

FEWEST_PROBLEMS, FEWEST_SAMPLES = 10, 4
MOST_SAMPLES = 1024  # of each of the twin's tasks
_NAMED = ("examples", "dim", "step_size", "label_noise", "tasks")


@dataclass(frozen=True)
class Twin(Result):
    """What `twin` found. Each table starts with `run` where the samples have labels.

    Attributes
    ----------
    setting
        The simulator's `examples`, `dim`, `step_size`, `label_noise` and `tasks`; `tokens_per_step`, and the `delay`
        in tokens before the first; the mean absolute error on the pilot (`fit_error`) and on the held-back cells
        (`error`); and the `command` that simulates it.
    checks
        Each `aspect` of the run, its value for the `model` and the `twin`, and whether the theory `holds` there.
    laws
        Algorithm 3's `gamma`, `kappa` and `mu` (a token) for each `side`, fitted on the whole surface.
    surface
        `budget, n`; the run's accuracy (`value`), the `twin`'s, their `difference`; and whether it was `held_back`.
    gaps
        For each `side` and `budget`: the mean `gap` between the right answer's share and the likeliest wrong one's,
        the share of problems where the right one is `ahead`, its mean `lead` there, and Algorithm 3's `fitted` gap.
    notes
        In words, where the theory describes the run and where it fails.
    """

    setting: pd.DataFrame
    checks: pd.DataFrame
    laws: pd.DataFrame
    surface: pd.DataFrame
    gaps: pd.DataFrame
    notes: tuple[str, ...]


def twin(samples: pd.DataFrame) -> Twin:
    """Find the simulation of the paper's binary case that behaves most like a run, and test the likeness.

    The twin is fitted to the vote's accuracy on the pilot of a backtest (to pass@N where there are no answers),
    and tested on the cells that the backtest holds back. A run needs 10 problems, with 4 samples each.

    Examples
    --------
    >>> import bridge
    >>> twin(bridge.read("example")).laws["side"].tolist()  # doctest: +SKIP
    ['model', 'twin']
    """
    return stack_results(for_each_run(validate(samples), lambda rows: twin_of(Cells(rows))))


def twin_of(cells: Cells, trial: Backtest | None = None) -> Twin:
    """One run's twin. `trial` is its `papers_backtest`, if that is at hand."""
    if cells.comparable is not cells:
        cells, trial = cells.comparable, None
    if cells.greedy or cells.problems[0] < FEWEST_PROBLEMS or cells.reach.max() < FEWEST_SAMPLES:
        raise InputError(f"A twin needs {FEWEST_PROBLEMS} problems or more, with {FEWEST_SAMPLES} samples of each.")
    metric = "majority" if "answer" in cells.rows else "pass"
    trial = trial or papers_backtest(cells, metric)
    lengths = _lengths(cells)
    pilot = trial.seen
    match = closest(lengths[cells.steps_of(pilot)], pilot["n"].to_numpy(), pilot["value"].to_numpy(), metric)

    setting = _covering(match.setting, match.steps(lengths).max(), n=min(int(cells.reach.max()), MOST_SAMPLES))
    simulation = _Simulation(Cells(simulated(setting)), match.steps(lengths))
    surfaces = {name: simulation.beside(cells, name) for name in dict.fromkeys([metric, "pass"])}
    surface = surfaces[metric]
    seen = pilot.groupby(cells.steps_of(pilot))["n"].max().reindex(range(len(lengths)), fill_value=0).to_numpy()
    surface["held_back"] = surface["n"] > seen[cells.steps_of(surface)]

    fits = {
        side: _algorithm3(lengths[cells.steps_of(surface)], surface, column)
        for side, column in (("model", "value"), ("twin", "twin"))
    }
    laws = [(side, fit.gap.top, fit.gap.drop, fit.gap.rate) for side, fit in fits.items() if not isinstance(fit, str)]
    gap_table = pd.concat(_gaps(cells, simulation, fits, lengths), ignore_index=True)
    checks = verdicts.checks(surfaces, gap_table, problems=int(cells.problems[0]))
    errors = surface["difference"].abs().groupby(surface["held_back"]).mean()
    row = setting.model_dump(include=set(_NAMED)) | {"tokens_per_step": match.pace, "delay": match.delay}
    row |= {"fit_error": errors[False], "error": errors.get(True, np.nan), "command": _command(setting)}
    notes = [*verdicts.sentences(surface, checks, trial, problems=int(cells.problems[0]))]
    if cells.thin.any():
        notes += short_notes(curves_of(cells, "pass"))
    for reason in dict.fromkeys(fit for fit in fits.values() if isinstance(fit, str)):
        sides = " or the ".join(side for side, fit in fits.items() if fit == reason)
        notes.append(f"No gap is fitted for the {sides}. {reason}")
    return Twin(
        pd.DataFrame([row]),
        checks,
        pd.DataFrame(laws, columns=["side", "gamma", "kappa", "mu"]),
        cells.with_mode(surface),
        gap_table,
        tuple(notes),
    )


@dataclass(frozen=True)
class _Simulation:
    cells: Cells
    steps: Floats  # What each of the run's budgets amounts to.

    def beside(self, run: Cells, metric: str) -> pd.DataFrame:
        real = curves_of(run, metric)[["budget", "n", "value"]]
        real = real[real["n"] <= self.cells.depth[0]].reset_index(drop=True)
        ns, column = np.unique(real["n"], return_inverse=True)
        accuracy = curves_of(self.cells, metric, ns)["value"].to_numpy().reshape(-1, len(ns))
        values = between_steps(accuracy, tuple(self.cells.budgets), self.steps[run.steps_of(real)], column)
        return real.assign(twin=values, difference=values - real["value"])

    def gaps(self) -> pd.DataFrame:
        table, steps = gaps(self.cells).fillna(0), tuple(self.cells.budgets)
        shares = between_steps(table[["gap", "ahead"]].to_numpy(), steps, self.steps[:, None], np.arange(2))
        # Chains that have not yet answered lead nowhere, so they do not count towards the mean lead.
        return pd.DataFrame(shares, columns=["gap", "ahead"]).assign(lead=np.interp(self.steps, steps, table["lead"]))


def _lengths(cells: Cells) -> Floats:
    """How long each budget lets a sample think. A table without budgets has one, of any length."""
    return cells.lengths if cells.lengths.max() > 0 else np.ones(len(cells.budgets))


def _covering(setting: Binary, steps: float, n: int) -> Binary:
    """The setting, read at no more steps than the run needs."""
    needed = int(np.searchsorted(setting.budgets, steps - 1e-9)) + 1
    return setting.but(budgets=setting.budgets[:needed], n=n)


def _algorithm3(lengths: Floats, surface: pd.DataFrame, column: str) -> Algorithm3 | str:
    try:
        return Algorithm3.from_arrays(lengths, surface["n"].to_numpy(float), surface[column].to_numpy())
    except InputError as error:
        return str(error)


def _gaps(
    cells: Cells, simulation: _Simulation, fits: dict[str, Algorithm3 | str], lengths: Floats
) -> Iterator[pd.DataFrame]:
    for side, fit in fits.items():
        table = pd.DataFrame({"side": side, "budget": budget_column(cells.budgets)})
        if "answer" in cells.rows:
            table = table.join(gaps(cells) if side == "model" else simulation.gaps())
        yield table.assign(fitted=np.nan if isinstance(fit, str) else fit.gap(lengths).clip(0, 1))


def _command(setting: Binary) -> str:
    options = {name: getattr(setting, name) for name in _NAMED}
    options |= {"budgets": ",".join(map(str, setting.budgets)), "n": setting.n, "out": "twin.parquet"}
    words = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    return shlex.join(["ttc", "simulate", "binary", *words])
