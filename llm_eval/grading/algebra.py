"""The normal form of an expression: an exact sum of monomials, within fixed limits of work.

It gives numbers, roots and polynomials one spelling. It knows no identities: those are left to Math-Verify.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from functools import reduce

from llm_eval.grading.expressions import FUNCTIONS, NotAlgebraError, Tree, parse

# A base is a symbol, a part that cannot be expanded, or a prime under a root:
# sqrt(12) x is {((3, 1/2), ("x", 1)): 2}.
Monomial = tuple[tuple[int | str, Fraction], ...]
Value = dict[Monomial, Fraction]

MAX_BITS = 4096
MAX_PRODUCTS = 128
MAX_EXPANDED_POWER = 12
MAX_FACTORIAL = 200
ONE = Fraction(1)
_COUNTING: dict[str, Callable[..., int]] = {"factorial": math.factorial, "binomial": math.comb}


def evaluate(text: str) -> Value:
    """The normal form of an expression. What is not a polynomial in symbols and roots stays whole, as one symbol."""
    return _expand(parse(text))


def is_unique(value: Value) -> bool:
    """Whether no part stayed whole. Two such values are equal only if they are spelled alike."""
    return not any(isinstance(base, str) and set(base) & set("({") for monomial in value for base, _ in monomial)


def spell(value: Value) -> str:
    """Write a value in a way that `evaluate` reads back."""
    terms = sorted(("*".join(_factors(monomial)), weight) for monomial, weight in value.items())
    text = ""
    for factors, weight in terms:
        size = str(abs(weight))
        text += ("-" if weight < 0 else "+") + (factors if factors and size == "1" else f"{size}*{factors}".rstrip("*"))
    return text.removeprefix("+") or "0"


def solved(value: Value) -> str:
    """The equation ``value = 0``, written alike for all its multiples. A graph, y = f(x), is written as f(x)."""
    y: Monomial = (("y", ONE),)
    rest = {monomial: weight for monomial, weight in value.items() if monomial != y}
    if y in value and {base for monomial in rest for base, _ in monomial if isinstance(base, str)} == {"x"}:
        return spell(_multiply(rest, _number(-1 / value[y])))
    lead = value[max(value, key=_factors)] if value else ONE
    return spell(_multiply(value, _number(1 / lead))) + "=0"


def _expand(tree: Tree) -> Value:
    if not isinstance(tree, tuple):
        return _symbol(tree) if isinstance(tree, str) else _number(tree)
    operation, values = tree[0], [_expand(operand) for operand in tree[1]]
    if operation == "+":
        return _add(*values)
    if operation == "*":
        return reduce(_multiply, values)
    if operation == "^":
        return _power(*values)
    spelled = tuple(map(spell, values))
    if operation in _COUNTING and all(number.isdigit() and int(number) <= MAX_FACTORIAL for number in spelled):
        return _number(_COUNTING[operation](*map(int, spelled)))
    return _symbol(FUNCTIONS[operation] % spelled)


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
    """Factors of number ** power. What trial division leaves over counts as a prime, or as the square of one."""
    found = []
    for prime in range(2, min(1000, math.isqrt(number) + 1)):
        while number % prime == 0:
            number //= prime
            found.append(prime)
    root = math.isqrt(number)
    found += [root, root] if root * root == number else [number]
    if root * root != number and number > 1000**3:
        raise NotAlgebraError  # it may still hold a square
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
        return _term(ONE, ((f"({spell(base)})", power),))
    [(monomial, weight)] = base.items()
    factors = tuple((name, old * power) for name, old in monomial)
    if whole:
        return _term(_whole_power(weight, int(power)), factors)
    if any(isinstance(name, str) and (weight < 0 or old.numerator % 2 == 0) for name, old in monomial):
        return _term(ONE, ((f"({spell(base)})", power),))  # the root of x^2 is not x
    factors += _primes(abs(weight.numerator), power) + _primes(weight.denominator, -power)
    if weight < 0 and power.denominator % 2 == 0:
        return _term(ONE, (*factors, ("i", 2 * power)))
    return _term(-ONE if weight < 0 and power.numerator % 2 else ONE, factors)
