"""The arithmetics that the recursions run in. Each holds one number in each lane.

- `Real`: probabilities as plain floats, rescaled now and then. The fastest, and exact while nothing
  that matters underflows. A kernel gives up when it cannot be sure of that.
- `Crisp`: the same, for models with zeros. It gives up long before underflow, so that a zero is a true one.
- `Wide`: probabilities with an exponent that cannot underflow. Always exact.
- `Best`: log-probabilities, with max for the sum: Viterbi's arithmetic.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Self, TypeVar

import numpy as np

from hmmlab.arrays import Floats, log
from hmmlab.engine.cpu.tracing import Value, Variable, give_up, maximum, minimum, splat, where

# Underflow changes a prediction by at most K * 1e-308 of a rescaled vector. An entry above this floor
# is therefore right to the last bit, and if all entries are, nothing that was lost can ever matter.
FLOOR = 1e-250

# In `Crisp`, what is not zero is above these: a prediction or an observation's likelihood, and a transition.
# Their product, after a rescaling by as many as 1e7 states, cannot underflow.
FAINTEST, FAINTEST_MOVE = 1e-135, 1e-30

# Viterbi scores are multiples of this. Their sums are then exact (below 2^17), so the path does not
# depend on where a sequence is cut. It is within 2 * T * GRID of the best path's log-probability.
GRID = 2.0**-36

_LN2 = math.log(2)
_ROUNDER = 1.5 * 2.0**52  # adding it rounds a float to a whole number, which lands in the lowest bits


def _power_of_two(exponent: Value) -> Value:
    """2^exponent for whole numbers up to 1023; zero below -1022 and for NaN."""
    return ((maximum(exponent, -1023.0) + (_ROUNDER + 1023)).reinterpreted() << 52).reinterpreted()


def _exponent(x: Value) -> Value:
    """floor(log2(x)) as a float; -1023 for zero."""
    return ((x.reinterpreted() >> 52) | splat(2.0**52).reinterpreted()).reinterpreted() - (2.0**52 + 1023)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The even and the odd terms by Horner's rule, side by side, which halves the wait."""
    square = x * x
    even, odd = (
        functools.reduce(lambda total, c: total * square + c, terms[-2::-1], splat(terms[-1]))
        for terms in (coefficients[::2], coefficients[1::2])
    )
    return odd * x + even


def _exp2(x: Value) -> Value:
    """2^x for x from -0.5 to 0.5, to the last bit: Taylor's series, economised."""
    from numpy.polynomial import Chebyshev, Polynomial

    tail = Polynomial([_LN2**n / math.factorial(n) for n in range(2, 16)])
    shorter = tail.convert(kind=Chebyshev, domain=[-0.5, 0.5]).truncate(10).convert(kind=Polynomial)
    return _polynomial(x, [1.0, _LN2, *np.asarray(shorter.coef, np.float64)])


class Number(ABC):
    """A number of some semiring, stored as `PARTS` floats."""

    PARTS: ClassVar[int] = 1
    ZERO: ClassVar[tuple[float, ...]]

    def __init__(self, *parts: Value) -> None:
        self.parts = parts
        self.value = parts[0]

    @classmethod
    def zero(cls, width: int) -> Self:
        return cls(*(splat(part, width) for part in cls.ZERO))

    def masked(self, keep: Value, other: Self | None = None) -> Self:
        """This number in the lanes to keep, and `other`, or zero, in the rest."""
        rest: Sequence[Value | float] = other.parts if other else self.ZERO
        return type(self)(*(where(keep, a, b) for a, b in zip(self.parts, rest, strict=True)))

    def require(self, floor: float, lanes: Value | None = None) -> None:  # noqa: B027
        """Give up if underflow could have spoilt a number below `floor`, in the given lanes."""

    @abstractmethod
    def __mul__(self, other: Self) -> Self: ...

    @classmethod
    @abstractmethod
    def total(cls, terms: Callable[[], Iterator[Self]], width: int) -> Self:
        """The sum of the terms that a loop yields."""

    @abstractmethod
    def folded(self) -> Self:
        """The sum of the lanes."""

    @classmethod
    @abstractmethod
    def from_log(cls, x: Value) -> Self: ...

    @abstractmethod
    def log(self) -> Value: ...

    def magnitude(self) -> Value:
        """What `scaling` needs to know of a vector's largest entry. It grows with the number."""
        return self.parts[-1]

    @classmethod
    @abstractmethod
    def scaling(cls, top: Value) -> tuple[Value, Callable[[Self], Self]]:
        """The log of a divisor that brings a `magnitude` close to one, and the division, which does not round."""

    @staticmethod
    @abstractmethod
    def stored(probabilities: Floats) -> Floats:
        """Probabilities in this arithmetic, with the parts on a new last axis."""


class Simple(Number):
    """A number of one float, whose sums can be kept in a register."""

    @abstractmethod
    def __add__(self, other: Self) -> Self: ...

    @classmethod
    def total(cls, terms: Callable[[], Iterator[Self]], width: int) -> Self:
        total = Variable(cls.zero(width).value)
        for term in terms():
            total.value = (term + cls(total.value)).value
        return cls(total.value)

    def folded(self) -> Self:
        kind = type(self)
        return kind(self.value.fold(lambda a, b: (kind(a) + kind(b)).value))


class Probability(Number):
    """A number of the sum-product semiring."""

    @classmethod
    @abstractmethod
    def of(cls, x: Value) -> Self: ...

    @abstractmethod
    def plain(self) -> Value: ...

    @abstractmethod
    def __truediv__(self, other: Self) -> Self: ...


class Real(Simple, Probability):
    ZERO = (0.0,)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.value + other.value)

    def __mul__(self, other: Self) -> Self:
        return type(self)(self.value * other.value)

    def __truediv__(self, other: Self) -> Self:
        return type(self)(self.value / other.value)

    def require(self, floor: float, lanes: Value | None = None) -> None:
        give_up(self.value < floor if lanes is None else (self.value < floor) & lanes)

    @classmethod
    def of(cls, x: Value) -> Self:
        return cls(x)

    def plain(self) -> Value:
        return self.value

    @classmethod
    def from_log(cls, x: Value) -> Self:
        bits = maximum(x * (1 / _LN2), -1023.0)
        biased = bits + (_ROUNDER + 1023)
        return cls(_exp2(bits - (biased - (_ROUNDER + 1023))) * (biased.reinterpreted() << 52).reinterpreted())

    def log(self) -> Value:
        return Wide.of(self.value).log()

    @classmethod
    def scaling(cls, top: Value) -> tuple[Value, Callable[[Self], Self]]:
        exponent = _exponent(top)
        factor = cls(_power_of_two(0 - exponent))
        return exponent * _LN2, lambda entry: entry * factor

    @staticmethod
    def stored(probabilities: Floats) -> Floats:
        return probabilities[..., None]


class Crisp(Real):
    @classmethod
    def from_log(cls, x: Value) -> Self:
        give_up((x < math.log(FAINTEST)) & (x > -math.inf))
        return super().from_log(x)

    def faint(self) -> Value:
        """1 where the number is too small, and not zero; else 0."""
        return where((self.value < FAINTEST) & (self.value > 0), 1.0, 0.0)


class Wide(Probability):
    """value * 2^exponent. The exponent is a whole float, or -inf for zero; the value stays near 1."""

    PARTS = 2
    ZERO = (0.0, -math.inf)

    @property
    def exponent(self) -> Value:
        return self.parts[1]

    def __mul__(self, other: Self) -> Self:
        return type(self)(self.value * other.value, self.exponent + other.exponent)

    def __truediv__(self, other: Self) -> Self:
        return type(self)(self.value / other.value, self.exponent - other.exponent)

    def shifted(self, exponent: Value) -> Self:
        """This number times 2^exponent."""
        return type(self)(self.value, self.exponent + exponent)

    def tidied(self) -> Self:
        """The same number, with its value between 0.7 and 1.42."""
        excess = _exponent(self.value * math.sqrt(2))
        return type(self)(self.value * _power_of_two(0 - excess), self.exponent + excess)

    @classmethod
    def total(cls, terms: Callable[[], Iterator[Self]], width: int) -> Self:
        top = Best.total(lambda: (Best(term.exponent) for term in terms()), width).value
        value = Real.total(lambda: (Real(term.value * _power_of_two(term.exponent - top)) for term in terms()), width)
        return cls(value.value, top)

    def folded(self) -> Self:
        top = self.exponent.fold(maximum)
        return type(self)(self.shifted(0 - top).plain().sum(), top)

    @classmethod
    def of(cls, x: Value) -> Self:
        return cls(x, where(x > 0, 0.0, -math.inf)).tidied()

    @classmethod
    def of_normal(cls, x: Value, exponent: Value) -> Self:
        """x * 2^exponent, with a value from 1 to 2, for an x that is far from zero."""
        return cls(((x.reinterpreted() & (2**52 - 1)) | (1023 << 52)).reinterpreted(), _exponent(x) + exponent)

    def plain(self) -> Value:
        return self.value * _power_of_two(self.exponent)

    @classmethod
    def from_log(cls, x: Value) -> Self:
        bits = x * (1 / _LN2)
        whole = (bits + _ROUNDER) - _ROUNDER
        rest = minimum(maximum(bits - whole, -0.5), 0.5)  # NaN for -inf, and noise beyond 2^51
        return cls(_exp2(rest), whole)

    def log(self) -> Value:
        tidy = self.tidied()
        s = (tidy.value - 1) / (tidy.value + 1)  # log(value) = 2 atanh(s), and |s| < 0.172
        return s * _polynomial(s * s, [2 / n for n in range(1, 21, 2)]) + tidy.exponent * _LN2

    @classmethod
    def scaling(cls, top: Value) -> tuple[Value, Callable[[Self], Self]]:
        return top * _LN2, lambda entry: entry.shifted(0 - finite(top)).tidied()

    @staticmethod
    def stored(probabilities: Floats) -> Floats:
        value, exponent = np.frexp(probabilities)
        return np.stack([2 * value, np.where(value > 0, exponent - 1, -np.inf)], axis=-1)


class Best(Simple):
    ZERO = (-math.inf,)

    def __add__(self, other: Self) -> Self:
        return type(self)(maximum(other.value, self.value))

    def __mul__(self, other: Self) -> Self:
        return type(self)(self.value + other.value)

    @classmethod
    def from_log(cls, x: Value) -> Self:
        return cls((x + _ROUNDER * GRID) - _ROUNDER * GRID)

    def log(self) -> Value:
        return self.value

    @classmethod
    def scaling(cls, top: Value) -> tuple[Value, Callable[[Self], Self]]:
        return top, lambda entry: cls(entry.value - finite(top))

    @staticmethod
    def stored(probabilities: Floats) -> Floats:
        return ((log(probabilities) + _ROUNDER * GRID) - _ROUNDER * GRID)[..., None]


def finite(top: Value) -> Value:
    """A maximum that is safe to subtract: zero where it is -inf."""
    return where(top > -math.inf, top, 0.0)


N = TypeVar("N", bound=Number)
