"""Parse a LaTeX or plain expression into a tree. This is the only way from a model's text to arithmetic."""

import re
from fractions import Fraction
from typing import TypeAlias

# A number, a symbol, or an operation with its operands: 2x is ("*", (Fraction(2), "x")).
Tree: TypeAlias = "Fraction | str | tuple[str, tuple[Tree, ...]]"

MAX_DEPTH = 60
TRIGONOMETRY = ("sin", "cos", "tan", "cot", "sec", "csc")
# How each function is written. They are named as mpmath names them.
FUNCTIONS = {name: rf"\{name}(%s)" for name in (*TRIGONOMETRY, "sinh", "cosh", "tanh", "ln")} | {
    **{f"a{name}": rf"\arc{name}(%s)" for name in TRIGONOMETRY},
    "fabs": "abs(%s)",
    "floor": r"\lfloor(%s)\rfloor",
    "ceil": r"\lceil(%s)\rceil",
    "factorial": "(%s)!",
    "binomial": r"\binom{%s}{%s}",
}

_CALLS = {form[:-4].lstrip("\\"): name for name, form in FUNCTIONS.items() if form.endswith("(%s)")}
_CALLS |= {"log": "log", "exp": "exp"}
_BRACKETS = {"(": (")", ""), "{": ("}", ""), "[": ("]", ""), "|": ("|", "fabs")}
_BRACKETS |= {r"\lfloor": (r"\rfloor", "floor"), r"\lceil": (r"\rceil", "ceil")}
_ENDS = ("", "+", "-", ")", "}", "]", r"\rfloor", r"\rceil")
_TOKEN = re.compile(
    r"[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]{1,3}(?![0-9]))?|\.[0-9]+|\\[a-zA-Z]+|pi|sqrt"
    r"|[a-zA-Z]_(?:[0-9]+|[a-zA-Z])|[a-zA-Z]+|\S"
)
_SYMBOL = re.compile(r"[a-zA-Z](?:_\w+)?|\\(?:pi|infty|alpha|beta|gamma|delta|theta|lambda|mu|rho|sigma|tau|omega|phi)")
_MINUS_ONE = Fraction(-1)


class NotAlgebraError(ValueError):
    """The text is no expression that is understood here, or its value is too large."""


def parse(text: str) -> Tree:
    """The tree of an expression with numbers, symbols, + - * /, powers, roots and `FUNCTIONS`."""
    return _Parser(text).closed_by("")


def _quotient(top: Tree, bottom: Tree) -> Tree:
    return "*", (top, ("^", (bottom, _MINUS_ONE)))


class _Parser:
    """Recursive descent over a stack of tokens, the next one on top and "" at the bottom."""

    def __init__(self, text: str) -> None:
        self.tokens = ["", *reversed(_TOKEN.findall(text))]
        self.open: list[str] = []  # the token that starts each part now being read

    def accept(self, *choices: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in choices else ""

    def at_end(self) -> bool:
        return self.tokens[-1] in _ENDS or (self.tokens[-1] == "|" and "|" in self.open)

    def closed_by(self, closer: str) -> Tree:
        terms = [self.product()]
        while self.tokens[-1] in ("+", "-"):
            terms.append(self.product())
        if self.tokens.pop() != closer:
            raise NotAlgebraError
        return terms[0] if len(terms) == 1 else ("+", tuple(terms))

    def product(self, *, argument: bool = False) -> Tree:
        r"""A run of factors. As the `argument` in ``\sin 2x \cos x``, it stops at an operator or a function."""
        factors = [self.factor()]
        while not self.at_end() and not (argument and self.tokens[-1].lstrip("\\") in (*_CALLS, "*", "/")):
            operator = self.accept("*", "/")
            if not operator and self.tokens[-1][0] in ".0123456789":
                raise NotAlgebraError  # "2 3" is not 6
            factors.append(("^", (self.factor(), _MINUS_ONE)) if operator == "/" else self.factor())
        return factors[0] if len(factors) == 1 else ("*", tuple(factors))

    def factor(self) -> Tree:
        self.enter("")
        if sign := self.accept("+", "-"):
            tree: Tree = "*", (Fraction(sign + "1"), self.factor())
        else:
            tree = self.atom()
            if self.accept("!"):
                tree = "factorial", (tree,)
            if self.accept("^"):
                tree = "^", (tree, self.factor())
        self.open.pop()
        return tree

    def enter(self, token: str) -> None:
        self.open.append(token)
        if len(self.open) > MAX_DEPTH:
            raise NotAlgebraError

    def atom(self) -> Tree:
        self.enter(self.tokens[-1])
        tree = self.starting_with(self.tokens.pop())
        self.open.pop()
        return tree

    def starting_with(self, token: str) -> Tree:
        if re.match(r"\.?[0-9]", token):
            return Fraction(token)
        if token in _BRACKETS:
            closer, function = _BRACKETS[token]
            inside = self.closed_by(closer)
            return (function, (inside,)) if function else inside
        if token == r"\frac":
            return _quotient(self.atom(), self.atom())
        if token == r"\binom":
            return "binomial", (self.atom(), self.atom())
        if token in (r"\sqrt", "sqrt"):
            degree = self.closed_by("]") if self.accept("[") else Fraction(2)
            return "^", (self.atom(), ("^", (degree, _MINUS_ONE)))
        if name := _CALLS.get(token.lstrip("\\")):
            return self.call(name)
        if token == "pi" or _SYMBOL.fullmatch(token):
            return r"\pi" if token == "pi" else token
        if re.fullmatch("[a-zA-Z]{2}|abcd?|xyz", token):  # "ab" is a product; most longer runs are words
            self.tokens.append(token[1:])
            return token[0]
        raise NotAlgebraError

    def call(self, name: str) -> Tree:
        base = self.atom() if name == "log" and self.accept("_") else Fraction(10)
        power = self.atom() if self.accept("^") else None
        if name in TRIGONOMETRY and power == ("*", (_MINUS_ONE, Fraction(1))):
            name, power = f"a{name}", None
        argument = self.atom() if self.tokens[-1] in ("(", "{") else self.product(argument=True)
        tree: Tree = name, (argument,)
        if name == "log":
            tree = _quotient(("ln", (argument,)), ("ln", (base,)))
        elif name == "exp":
            tree = "^", ("e", argument)
        return tree if power is None else ("^", (tree, power))
