"""Numerical values of expressions. They show cheaply that two answers differ, so Math-Verify is seldom needed."""

import threading
import zlib
from fractions import Fraction
from typing import Any

import mpmath

from llm_eval.grading.expressions import NotAlgebraError, Tree

DIGITS = 30
MAX_ARGUMENT = 10**15  # of a function or an exponent: beyond it, even an estimate takes long
MAX_MAGNITUDE = 1 << 18  # bits before or after the point, since mpmath adds some numbers exactly

_CONTEXT = mpmath.MPContext()
_LOCK = threading.Lock()  # mpmath changes a context's precision while it works
_CONSTANTS = {r"\pi": _CONTEXT.pi, "e": _CONTEXT.e, "i": _CONTEXT.j}


def fingerprint(tree: Tree) -> str:
    """Text that equal expressions share: their value where each variable has a fixed, unremarkable value."""
    with _LOCK:
        # An irrational factor keeps short decimals away from the places where rounding flips.
        return " ".join(_CONTEXT.nstr(part * _CONTEXT.euler, DIGITS) for part in _parts(tree))


def real_value(tree: Tree) -> Fraction:
    """The value of a real constant, to `DIGITS` digits."""
    with _LOCK:
        real, imaginary = _parts(tree)
        if imaginary or _has_variables(tree) or (real and abs(_CONTEXT.mag(real)) > 4096):
            raise NotAlgebraError
        return Fraction(_CONTEXT.nstr(real, DIGITS))


def _has_variables(tree: Tree) -> bool:
    if isinstance(tree, tuple):
        return any(map(_has_variables, tree[1]))
    return isinstance(tree, str) and tree not in _CONSTANTS


def _parts(tree: Tree) -> list[Any]:
    """The real and the imaginary part. One that changes with the precision is the rounding error of a zero."""
    values = []
    for _CONTEXT.dps in (3 * DIGITS, 6 * DIGITS):
        try:
            values.append(_CONTEXT.mpc(_value(tree)))
        except ArithmeticError as error:
            raise NotAlgebraError from error
    rough, fine = values
    return [
        b if abs(a - b) < abs(b) / 1000 else _CONTEXT.zero
        for a, b in ((rough.real, fine.real), (rough.imag, fine.imag))
    ]


def _value(tree: Tree) -> Any:
    if isinstance(tree, Fraction):
        return _CONTEXT.mpf(tree.numerator) / tree.denominator
    if isinstance(tree, str):
        if tree == r"\infty":
            raise NotAlgebraError
        return +_CONSTANTS.get(tree, _CONTEXT.mpf(zlib.crc32(tree.encode())) / 2**32 + 0.25)
    operation, values = tree[0], [_value(operand) for operand in tree[1]]
    if operation in ("+", "*"):
        value = _CONTEXT.fsum(values) if operation == "+" else _CONTEXT.fprod(values)
    elif any(abs(argument) > MAX_ARGUMENT for argument in (values[1:] if operation == "^" else values)):
        raise NotAlgebraError
    else:
        value = getattr(_CONTEXT, "power" if operation == "^" else operation)(*values)
    sizes = (abs(_CONTEXT.mag(part)) for part in (value.real, value.imag) if part)
    if not _CONTEXT.isfinite(value) or any(size > MAX_MAGNITUDE for size in sizes):
        raise NotAlgebraError
    return value
