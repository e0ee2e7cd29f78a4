"""The process that runs Math-Verify: it reads pairs of expressions, a line at a time, and prints the outcome.

Math-Verify's own parsers hand text to SymPy's `parse_expr`, which calls `eval`. They are not used: SymPy's objects
are built from our trees, which hold only numbers, symbols and a fixed list of functions.
"""

import faulthandler
import json
import signal
import sys
from fractions import Fraction

import sympy
from math_verify import verify

from llm_eval.grading.expressions import Tree, parse

CPU_SECONDS = 3  # not wall time, so that a verdict does not depend on how busy the machine is
WALL_SECONDS = 60
MEMORY = 1 << 30
DIGITS = 300

_CONSTANTS = {r"\pi": sympy.pi, "e": sympy.E, "i": sympy.I}
_NAMES = {"+": "Add", "*": "Mul", "^": "Pow", "fabs": "Abs", "ceil": "ceiling"}


def _build(tree: Tree) -> sympy.Expr:
    if isinstance(tree, Fraction):
        return sympy.Rational(tree.numerator, tree.denominator)
    if isinstance(tree, str):
        return _CONSTANTS.get(tree) or sympy.Symbol(tree, real=True)
    return getattr(sympy, _NAMES.get(tree[0], tree[0]))(*map(_build, tree[1]))


def _equal(first: str, second: str) -> bool:
    # Math-Verify compares a lone number or symbol by its looks, so both sides get one more term.
    term = sympy.Dummy()
    sides = [_build(parse(text)) + term for text in (first, second)]
    return verify(*sides, numeric_precision=DIGITS, timeout_seconds=None, raise_on_error=True)


def _limit_time(*, on: bool) -> None:
    """Both timers end the process, which works even in the middle of one long multiplication."""
    if on:
        faulthandler.dump_traceback_later(WALL_SECONDS, exit=True, file=sys.stdout)  # its first word is "Timeout"
    else:
        faulthandler.cancel_dump_traceback_later()
    if sys.platform != "win32":
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS if on else 0)


def main() -> None:
    if sys.platform == "linux":
        import resource

        inherited = resource.getrlimit(resource.RLIMIT_AS)[0]
        limit = MEMORY if inherited == resource.RLIM_INFINITY else min(MEMORY, inherited)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    print("ready", flush=True)
    for line in sys.stdin:
        _limit_time(on=True)
        try:
            outcome = "right" if all(_equal(*pair) for pair in json.loads(line)) else "wrong"
        except Exception:  # SymPy raises errors of every type
            outcome = "failed"
        _limit_time(on=False)
        print(outcome, flush=True)


if __name__ == "__main__":
    main()
