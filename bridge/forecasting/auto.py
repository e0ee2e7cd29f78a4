"""The default method: the measured curve where there is one, empirical Bayes in N, and the pilot's trend in T."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from bridge.arrays import Floats
from bridge.errors import InputError
from bridge.forecasting.borrowing import borrow
from bridge.forecasting.contract import UNLIMITED, Outlook, Question, Surface, deviations_for
from bridge.forecasting.passes import pass_outlook
from bridge.forecasting.reach import overreach
from bridge.forecasting.trend import Trend
from bridge.forecasting.votes import vote_outlook
from bridge.measuring.cells import Cells
from bridge.measuring.curves import METRICS
from bridge.measuring.threads import one_thread

MODELS = {"majority": vote_outlook, "pass": pass_outlook}


def auto(cells: Cells, question: Question) -> Surface:
    if question.metric not in MODELS:
        raise InputError(
            f"The default method forecasts {' and '.join(MODELS)}, not {question.metric}: it has no model of scores. "
            "`curves` measures it, and the method algorithm3 extends it."
        )
    with one_thread():
        model = _Model(cells, question)
        # A budget that was not sampled is found from its neighbours, which must be about the same problems.
        sampled = np.isin(question.budgets, cells.budgets)
        across = model if sampled.all() or cells.comparable is cells else _Model(cells.comparable, question)
        bands = [(model if own else across).band(at) for at, own in zip(question.budgets, sampled, strict=True)]
    value, low, high = np.stack(bands, axis=1)
    return Surface(value[:, :-1], low[:, :-1], high[:, :-1], value[:, -1], overreach(cells, question))


class _Model:
    """Bands are arrays of (value, low, high), with a column for each N and a last one for unlimited N."""

    def __init__(self, cells: Cells, question: Question) -> None:
        self.cells, self.metric = cells, question.metric
        self.ns = np.r_[question.ns, UNLIMITED]
        self.deviations = deviations_for(question.level)
        self.measured = np.c_[METRICS[self.metric](cells, question.ns), np.full(len(cells), np.nan)]
        self._outlooks: dict[int, Outlook] = {}
        self._bands: dict[int, Floats] = {}

    def band(self, budget: int) -> Floats:
        budgets = self.cells.budgets
        step = int(np.searchsorted(budgets, budget))
        if step == len(budgets):
            return self._beyond(budget)
        if budgets[step] == budget:
            return self.sampled(step)
        if step == 0:
            # Nothing was measured here, so anything from no accuracy to that of the shortest budget is possible.
            return self.sampled(0) * np.array([[budget / budgets[0]], [0], [1]])
        ends = np.array([budgets[step - 1], budget, budgets[step]])
        start, here, end = np.log(ends) if ends[0] > 0 else ends
        part = (here - start) / (end - start)
        below, above = self.sampled(step - 1), self.sampled(step)
        bend = self.deviations * part * (1 - part) * np.abs(above[0] - below[0]) / 2
        return _widen((1 - part) * below + part * above, bend, bend)

    def _beyond(self, budget: int) -> Floats:
        if self.cells.budgets[-1] == 0:
            raise InputError("Samples at budget 0 alone say nothing about thinking. Sample a budget above 0.")
        start = self.sampled(len(self.cells.budgets) - 1)
        ns = np.ones_like(self.ns) if self.cells.greedy else self.ns
        band = self.trend.carry(start, ns, budget)
        less, more = (self.trend.carry(start[0], ns, budget, side * self.deviations) for side in (-1, 1))
        return _widen(band, band[0] - less, more - band[0])

    @cached_property
    def trend(self) -> Trend:
        return Trend.fit(self.cells, self.metric)

    # Not functools.cache, whose cycle would keep each of a backtest's pilots in memory.
    def sampled(self, step: int) -> Floats:
        if step not in self._bands:
            self._bands[step] = self._sampled(step)
        return self._bands[step]

    def outlook(self, step: int) -> Outlook:
        if step not in self._outlooks:
            self._outlooks[step] = self._outlook(step)
        return self._outlooks[step]

    def _sampled(self, step: int) -> Floats:
        outlook = self.outlook(step)
        if self.metric == "majority":
            outlook = borrow(outlook, self.cells, step, self.ns, self.outlook)
        value, margin = outlook.values.mean(axis=0).clip(0, 1), self.deviations * np.sqrt(outlook.variance)
        return _widen(np.array([value] * 3), margin, margin)

    def _outlook(self, step: int) -> Outlook:
        cells, measured = self.cells, self.measured[self.cells.at(step)]
        if cells.greedy:
            verdicts = (cells.right / cells.total)[cells.at(step), None]
            return Outlook(np.where(np.isnan(measured), verdicts, measured), np.zeros(len(self.ns)))
        modelled = MODELS[self.metric](cells, step, self.ns)
        return Outlook(np.where(np.isnan(measured), modelled.values, measured), modelled.variance)


def _widen(band: Floats, down: Floats, up: Floats) -> Floats:
    """Add an independent error to each side of a band."""
    value, low, high = band
    return np.array([value, value - np.hypot(value - low, down), value + np.hypot(high - value, up)]).clip(0, 1)
