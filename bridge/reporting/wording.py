"""The report's names for things, and how it writes numbers."""

import re
from pathlib import PurePath
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

METRICS = {"majority": "Majority vote", "pass": "Pass@N"}
METHODS = {"auto": "Default forecast", "algorithm3": "Algorithm 3", "no-gain": "No gain"}
MODES = {
    "prompted": "The prompt asks for about T tokens, and the model may not comply. Each budget is sampled afresh.",
    "capped": "The reply is cut off after T tokens. Every budget is a cut of the same chain.",
    "forced": "The reasoning is cut off after T tokens, and the model must answer. Every budget is a cut of one chain.",
    "steps": "T is a number of reasoning steps of a one-layer transformer that solves a regression in context.",
}
EXCERPT = 1000  # characters


def unit(mode: str | None) -> str:
    return {"steps": "steps", "prompted": "tokens asked for"}.get(mode or "", "tokens")


def percent(share: Any) -> str:
    return "\N{EN DASH}" if pd.isna(share) else f"{share:.1%}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}".replace("-", "\N{MINUS SIGN}")


def cell(value: Any) -> str:
    """Anything that a table holds."""
    if pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, str | bool):
        return str(value)
    return f"{value:.3g}" if isinstance(value, float) and abs(value) < 1000 else f"{value:,.0f}"


def excerpt(text: str) -> str:
    """The start and the end of a long text, since a reply's answer comes last."""
    left_out = len(text) - 2 * EXCERPT
    return text if left_out < 100 else f"{text[:EXCERPT]}\n\n[{left_out:,} characters left out]\n\n{text[-EXCERPT:]}"


def number(value: Any) -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"


def sentence(text: str) -> Markup:
    """A message, escaped, with what it quotes in backticks set as code."""
    text = text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def setting(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    # A page is passed on, and where a file lies is nobody else's business.
    path = PurePath(str(value))
    return path.name if path.is_absolute() or str(value).startswith("~") else str(value)
