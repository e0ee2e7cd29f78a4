"""What all results share: tables with a block for each run, notes, and `.plot()`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from html import escape
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 60


@dataclass(frozen=True)
class Result:
    """Tables, and notes on them."""

    def plot(self) -> "Figure":
        """Draw the result. A notebook shows the figure; elsewhere, call its `savefig`."""
        from bridge.reporting.plots import plot

        return plot(self)

    def _repr_html_(self) -> str:
        parts = []
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, pd.DataFrame):
                table = value.to_html(index=False, max_rows=MOST_ROWS, na_rep="", float_format="{:.6g}".format)
                parts.append(f"<p><b>{field.name}</b></p>{table}")
            elif field.name == "notes":
                parts += [f"<p>{escape(note)}</p>" for note in value]
        # MathJax would read what lies between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


Kind = TypeVar("Kind", bound=Result)


def stack_tables(tables: Mapping[str | None, pd.DataFrame]) -> pd.DataFrame:
    """One table from each run's, led by a `run` column where the runs have labels."""
    if None in tables:
        return tables[None]
    return pd.concat(tables, names=["run"]).reset_index("run").reset_index(drop=True)


def stack_results(results: Mapping[str | None, Kind]) -> Kind:
    """One result from each run's. Where there are several runs, each note is led by its label."""
    first = next(iter(results.values()))
    stacked: dict[str, Any] = {
        name: stack_tables({run: getattr(result, name) for run, result in results.items()})
        for name, value in vars(first).items()
        if isinstance(value, pd.DataFrame)
    }
    notes = ((run, note) for run, result in results.items() for note in vars(result)["notes"])
    stacked["notes"] = tuple(f"{run}: {note}" if len(results) > 1 else note for run, note in notes)
    return replace(first, **stacked)


def plottable(table: pd.DataFrame) -> pd.DataFrame:
    """Make `table.plot()` draw accuracy against N and T. With arguments, it is still pandas' own.

    The accessor is set on the one table, since a subclass would not compare equal to a plain DataFrame.
    """
    object.__setattr__(table, "plot", _CurvesPlot(table))
    return table


class _CurvesPlot(pd.plotting.PlotAccessor):  # type: ignore[misc,unused-ignore]
    def __init__(self, table: pd.DataFrame) -> None:
        super().__init__(table)
        self._table = table

    def __call__(self, *args: object, **options: object) -> object:  # type: ignore[override]
        if args or options:
            return super().__call__(*args, **options)  # type: ignore[call-overload]
        from bridge.reporting.plots import plot

        return plot(self._table)
