"""The published methods, which work on the mean curve: the paper's Algorithm 3, and assuming no gain."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bridge import arguments
from bridge.arrays import Floats, Ints
from bridge.errors import InputError
from bridge.forecasting.contract import UNLIMITED, Question, Surface
from bridge.forecasting.laws import POINTS_NEEDED, Algorithm3, VoteLaw
from bridge.forecasting.lengths import expected_tokens
from bridge.measuring.cells import Cells
from bridge.measuring.curves import accuracies

REFITS = 100


@dataclass(frozen=True)
class Points:
    """Measured accuracies, with redrawn copies (refit, point) that show the pilot's noise."""

    budgets: Floats
    ns: Floats
    values: Floats
    redrawn: Floats


def no_gain(cells: Cells, question: Question) -> Surface:
    """The measured accuracy at the nearest setting that costs no more."""
    steps = np.maximum(np.searchsorted(cells.budgets, question.budgets, side="right") - 1, 0)
    points = _measure(cells, question.metric, np.unique(np.minimum.outer(question.ns, cells.reach[steps])))
    place = {point: index for index, point in enumerate(zip(points.budgets, points.ns, strict=True))}
    nearest = [
        [place[cells.budgets[step], min(n, cells.reach[step])] for n in (*question.ns, UNLIMITED)] for step in steps
    ]
    return _with_band(lambda values: values[np.array(nearest)], points, question.level)


def algorithm3(cells: Cells, question: Question) -> Surface:
    doublings = arguments.doublings(cells.reach.max())
    points = _measure(cells, question.metric, np.unique(np.r_[doublings, 3 * doublings]))
    asked = question.budgets.astype(float)
    if cells.by_tokens_used:
        used = cells.lengths
        if len(np.unique(used.round(6))) < len(used):
            raise InputError(
                "Two prompted budgets used the same number of tokens, which is the length that Algorithm 3 fits on. "
                "The model may be ignoring the budget; try the forced mode."
            )
        points = replace(points, budgets=used[np.searchsorted(cells.budgets, points.budgets)])
        asked = expected_tokens(cells, question.budgets)
    return algorithm3_on_points(points, asked, question.ns, question.level)


def algorithm3_on_points(points: Points, budgets: Floats, ns: Ints, level: float) -> Surface:
    asked = (*ns.tolist(), UNLIMITED)
    measured = np.unique(points.budgets)
    if len(measured) < POINTS_NEEDED and np.isin(budgets, measured).all():

        def in_n_alone(values: Floats) -> Floats:
            laws = (VoteLaw.fit(at, points.ns[points.budgets == at], values[points.budgets == at]) for at in budgets)
            return np.array([[law.accuracy(n) for n in asked] for law in laws])

        note = f"With fewer than {POINTS_NEEDED} budgets, Algorithm 3 is Eq 6.3 alone, fitted at each budget."
        return replace(_with_band(in_n_alone, points, level), notes=(note,))

    def in_both(values: Floats) -> Floats:
        fit = Algorithm3.from_arrays(points.budgets, points.ns, values)
        return np.column_stack([fit.predict(budgets, n) for n in asked])

    fit = Algorithm3.from_arrays(points.budgets, points.ns, points.values)
    surface = _with_band(in_both, points, level)
    return replace(surface, notes=tuple(_doubts(fit, measured, budgets[np.isin(surface.value, (0, 1)).any(axis=1)])))


def _doubts(fit: Algorithm3, budgets: Floats, clipped: Floats) -> list[str]:
    first, second = (anchor.budget for anchor in fit.anchors)
    doubts = []
    if fit.single.top >= 1 or fit.single.rate * budgets.max() < 0.1:
        doubts.append(
            "One sample's accuracy has not begun to level off, so Eq 6.2's rate is not identified. "
            f"Sample a budget well above {budgets.max():g}."
        )
    if not fit.gaps_differ:
        doubts.append(
            f"The anchors {first:g} and {second:g} have the same gap, so Part 2 cannot tell budgets apart and gives "
            "their mean. Take more samples at two budgets that lie further apart."
        )
    if len(clipped):
        doubts.append(
            f"At T = {', '.join(f'{budget:g}' for budget in clipped)}, the law through the anchors {first:g} and "
            f"{second:g} leaves the range of accuracies, and is cut off at 0 or 1. Do not rely on it there."
        )
    return doubts


def _with_band(predict: Callable[[Floats], Floats], points: Points, level: float) -> Surface:
    """A prediction, and how far it moves with the pilot's noise. Error in the method's own assumptions is not in it."""
    value, refits = predict(points.values), []
    for values in points.redrawn:
        with suppress(InputError):
            refits.append(predict(values))
    if refits:
        low, high = np.quantile(refits, [(1 - level) / 2, (1 + level) / 2], axis=0)
    else:
        low = high = np.full_like(value, np.nan)
    return Surface(value[:, :-1], np.minimum(low, value)[:, :-1], np.maximum(high, value)[:, :-1], value[:, -1])


def _measure(cells: Cells, metric: str, ns: Ints) -> Points:
    """The curves at these N and at each budget's largest.

    Half the difference between a cell's odd and even samples is as noisy as the whole cell, and has mean zero.
    Giving each problem's difference a random sign therefore redraws the noise, with its correlation across budgets.
    """
    ns = np.unique(np.r_[ns[ns < cells.reach.max()], cells.reach])
    accuracy = accuracies(cells, metric, ns, cells.thin)
    half_ns = np.minimum.outer(np.maximum(cells.reach // 2, 1), ns)
    odd, even = (accuracies(half, metric, np.unique(half_ns), cells.thin) for half in cells.halves)
    columns = np.searchsorted(np.unique(half_ns), half_ns)[cells.step]
    noise = np.take_along_axis(odd - even, columns, axis=1) / 2
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (REFITS, len(cells.names)))

    steps = range(len(cells.budgets))
    values = np.array([accuracy[cells.at(step)].mean(axis=0) for step in steps])
    shifts = np.stack([signs[:, cells.problem[cells.at(step)]] @ noise[cells.at(step)] for step in steps], axis=1)
    step, column = np.nonzero(ns <= cells.reach[:, None])
    redrawn = (values + shifts / cells.problems[:, None]).clip(0, 1)[:, step, column]
    return Points(cells.budgets[step].astype(float), ns[column].astype(float), values[step, column], redrawn)
