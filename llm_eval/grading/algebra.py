"""Exact evaluation of a LaTeX or plain expression to a sum of monomials, within fixed limits of work."""

import math
import re
from collections import defaultdict
from fractions import Fraction

# A base is a symbol, a part that cannot be expanded, or a prime under a root:
# sqrt(12) x is {((3, 1/2), ("x", 1)): 2}.
Monomial = tuple[tuple[int | str, Fraction], ...]
Value = dict[Monomial, Fraction]

MAX_BITS = 4096
MAX_PRODUCTS = 128
MAX_EXPANDED_POWER = 12
ONE = Fraction(1)

_TOKEN = re.compile(r"[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]{1,3}(?![0-9]))?|\.[0-9]+|\\[a-zA-Z]+|pi|sqrt|[a-zA-Z]+|\S")
_CLOSERS = {"(": ")", "{": "}"}
_SYMBOL = re.compile(r"[a-zA-Z]|\\(?:pi|infty|alpha|beta|gamma|theta|lambda|omega|phi)")


class NotAlgebraError(ValueError):
    """The text is no expression that is understood here, or its value is too large."""


def evaluate(text: str) -> Value:
    """The value of an expression with numbers, symbols, + - * /, powers, fractions and roots."""
    parser = _Parser(text)
    value = parser.sum()
    parser.expect("")
    return value


def spell(value: Value) -> str:
    """Write a value in a way that `evaluate` reads back."""
    terms = sorted(("*".join(_factors(monomial)), weight) for monomial, weight in value.items())
    text = ""
    for factors, weight in terms:
        size = str(abs(weight))
        text += ("-" if weight < 0 else "+") + (factors if factors and size == "1" else f"{size}*{factors}".rstrip("*"))
    return text.removeprefix("+") or "0"


def monic(value: Value) -> tuple[Fraction, Value]:
    """Split off a rational factor, so that all multiples of a value leave the same rest."""
    lead = value[max(value, key=_factors)] if value else ONE
    return lead, {monomial: weight / lead for monomial, weight in value.items()}


def _factors(monomial: Monomial) -> list[str]:
    radicand = math.prod(base for base, power in monomial if isinstance(base, int) and power * 2 == 1)
    others = [(base, power) for base, power in monomial if isinstance(base, str) or power * 2 != 1]
    root = [rf"\sqrt{{{radicand}}}"] if radicand > 1 else []
    return root + [str(base) if power == 1 else f"{base}^{{{power}}}" for base, power in others]


def _number(value: Fraction | int) -> Value:
    return {(): Fraction(value)} if value else {}


def _symbol(name: str) -> Value:
    return _term(ONE, ((name, ONE),))


def _add(*values: Value) -> Value:
    total: defaultdict[Monomial, Fraction] = defaultdict(Fraction)
    for value in values:
        for monomial, weight in value.items():
            total[monomial] += weight
    if any(_bits(weight) > MAX_BITS for weight in total.values()):
        raise NotAlgebraError
    return {monomial: weight for monomial, weight in total.items() if weight}


def _bits(number: Fraction) -> int:
    return max(abs(number.numerator), number.denominator).bit_length()


def _whole_power(base: Fraction, power: int) -> Fraction:
    if (_bits(base) - 1) * abs(power) > MAX_BITS:
        raise NotAlgebraError
    return base**power


def _term(weight: Fraction, factors: Monomial) -> Value:
    """Collect equal bases, and move whole powers of primes and of i into the weight."""
    powers: defaultdict[int | str, Fraction] = defaultdict(Fraction)
    for base, power in factors:
        powers[base] += power
    for base, power in powers.items():
        if _bits(power) > 64 or len(str(base)) > MAX_BITS:
            raise NotAlgebraError
        if isinstance(base, int):
            whole, powers[base] = divmod(power, 1)
            weight *= _whole_power(Fraction(base), whole)
        elif base == "i":
            pairs, powers[base] = divmod(power, 2)
            weight *= -1 if pairs % 2 else 1
    return {tuple(sorted(((base, power) for base, power in powers.items() if power), key=str)): weight}


def _multiply(left: Value, right: Value) -> Value:
    if len(left) * len(right) > MAX_PRODUCTS:
        raise NotAlgebraError
    return _add(*(_term(a * b, first + second) for first, a in left.items() for second, b in right.items()))


def _primes(number: int, power: Fraction) -> Monomial:
    """Factors of number ** power. What trial division leaves over is treated as a prime, or as the square of one."""
    found = []
    for prime in range(2, min(1000, math.isqrt(number) + 1)):
        while number % prime == 0:
            number //= prime
            found.append(prime)
    root = math.isqrt(number)
    found += [root, root] if root * root == number else [number]
    return tuple((prime, power * found.count(prime)) for prime in set(found) - {1})


def _power(base: Value, exponent: Value) -> Value:
    if exponent.keys() - {()}:
        return _symbol(f"(({spell(base)})^{{{spell(exponent)}}})")
    power = exponent.get((), Fraction(0))
    if not base:
        if power <= 0:
            raise NotAlgebraError
        return base
    whole = power.denominator == 1
    if len(base) > 1 and whole and 0 <= power <= MAX_EXPANDED_POWER:
        product = _number(1)
        for _ in range(int(power)):
            product = _multiply(product, base)
        return product
    if len(base) == 2 and whole and power < 0:
        (first, a), (second, b) = base.items()
        conjugate = {first: a, second: -b}
        if (norm := _multiply(base, conjugate)).keys() == {()}:
            return _power(_multiply(conjugate, _number(1 / norm[()])), _number(-power))
    if len(base) > 1:
        lead, rest = monic(base) if whole else (ONE, base)
        return _term(_whole_power(lead, power.numerator), ((f"({spell(rest)})", power),))
    [(monomial, weight)] = base.items()
    factors = tuple((name, old * power) for name, old in monomial)
    if whole:
        return _term(_whole_power(weight, int(power)), factors)
    if any(isinstance(name, str) and (weight < 0 or old.numerator % 2 == 0) for name, old in monomial):
        raise NotAlgebraError  # the root of x^2 is not x
    factors += _primes(abs(weight.numerator), power) + _primes(weight.denominator, -power)
    if weight < 0 and power.denominator % 2 == 0:
        return _term(ONE, (*factors, ("i", 2 * power)))
    return _term(-ONE if weight < 0 and power.numerator % 2 else ONE, factors)


class _Parser:
    """Recursive descent over a stack of tokens, the next one on top and "" at the bottom."""

    def __init__(self, text: str) -> None:
        self.tokens = ["", *reversed(_TOKEN.findall(text))]

    def accept(self, *choices: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in choices else ""

    def expect(self, token: str) -> None:
        if self.tokens.pop() != token:
            raise NotAlgebraError

    def sum(self) -> Value:
        terms = [self.product()]
        while self.tokens[-1] in ("+", "-"):
            terms.append(self.product())
        return _add(*terms)

    def product(self) -> Value:
        value = self.factor()
        while self.tokens[-1] not in ("", "+", "-", ")", "}", "]"):
            operator = self.accept("*", "/")
            if not operator and self.tokens[-1][0] in ".0123456789":
                raise NotAlgebraError  # "2 3" is not 6
            factor = self.factor()
            value = _multiply(value, _power(factor, _number(-1)) if operator == "/" else factor)
        return value

    def factor(self) -> Value:
        if sign := self.accept("+", "-"):
            return _multiply(_number(int(sign + "1")), self.factor())
        value = self.atom()
        return _power(value, self.factor()) if self.accept("^") else value

    def atom(self) -> Value:
        token = self.tokens.pop()
        if token in _CLOSERS:
            value = self.sum()
            self.expect(_CLOSERS[token])
            return value
        if token == r"\frac":
            return _multiply(self.atom(), _power(self.atom(), _number(-1)))
        if token in (r"\sqrt", "sqrt"):
            degree = _number(2)
            if self.accept("["):
                degree = self.sum()
                self.expect("]")
            return _power(self.atom(), _power(degree, _number(-1)))
        if token == "pi" or _SYMBOL.fullmatch(token):
            return _symbol(r"\pi" if token == "pi" else token)
        if re.fullmatch("[a-zA-Z]{2}", token):  # "ab" is a product; anything longer is a word
            self.tokens.append(token[1])
            return _symbol(token[0])
        if re.match(r"\.?[0-9]", token):
            return _number(Fraction(token))
        raise NotAlgebraError
