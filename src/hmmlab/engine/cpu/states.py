"""A number for each state: the vectors that the recursions carry from step to step."""

import functools
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

from hmmlab.engine.compiler import features
from hmmlab.engine.cpu.numbers import Best, N, Number
from hmmlab.engine.cpu.tracing import Buffer, Size, Value, loop, scratch, settle, splat

REGISTER = 8 if "+avx512f" in features() else 4 if "+avx," in features() + "," else 2  # floats in one
HELD = 12 * REGISTER  # floats of a vector that can live in registers; LLVM spills a larger one badly
SPAN = 16  # states of one chain that are taken at a time: enough registers to hide a sum's latency

M = TypeVar("M", bound=Number)


class Span(NamedTuple):
    """Neighbouring states. Several need a vector of one chain, and then each state has a lane."""

    first: Value
    count: int = 1  # type: ignore[assignment]


def stretches(size: Size) -> Iterator[tuple[int, Callable[[], Iterator[Span]]]]:
    """Cover the states with three loops, over ever shorter spans: each one's count, and what starts it."""

    def spans(start: Size, stop: Size, count: int) -> Iterator[Span]:
        return (Span(first, count) for first in loop(stop, start=start, step=count))

    start: Size = 0
    for count in (SPAN, 4, 1):
        stop = size // count * count
        yield count, functools.partial(spans, start, stop, count)
        start = stop


def spans_of(size: Size, across: bool = True) -> Iterator[Span]:
    """The states: several at a time if the work goes `across` them."""
    return (span for _, spans in stretches(size) for span in spans()) if across else map(Span, loop(size))


class Vector(Generic[N]):
    """A number for each of `size` states, in each of `width` lanes.

    With one chain of many states, the work on it goes `across` the states instead.
    """

    def __init__(
        self, number: type[N], size: Size, width: int, space: Buffer | None = None, *, across: bool = False
    ) -> None:
        self.number, self.size, self.width, self.across = number, size, width, across
        # With few lanes, the dense product writes whole tiles, which can reach past the last state.
        room = size * number.PARTS * width + max(8 - width, 0)
        self.in_registers = isinstance(room, int) and room <= HELD
        # A size that seems known only at run time puts the space on the heap.
        self.space = space or scratch(room if self.in_registers else splat(room))

    def settle(self) -> None:
        """Keep the vector in memory, unless it lives in registers."""
        if not self.in_registers:
            settle()

    def states(self) -> Iterator[Value]:
        return loop(self.size)

    def spans(self) -> Iterator[Span]:
        """The states, as many at a time as suits the vector."""
        return spans_of(self.size, self.across)

    def _places(self, at: Value | Span) -> tuple[list[Value], int]:
        """Where each part of some states' numbers begins, and its length. Part follows part."""
        first, count = at if isinstance(at, Span) else Span(at)
        return [(first + part * self.size) * self.width for part in range(self.number.PARTS)], count * self.width

    def __getitem__(self, at: Value | Span) -> N:
        places, length = self._places(at)
        return self.number(*(self.space.load(place, length) for place in places))

    def __setitem__(self, at: Value | Span, entry: N) -> None:
        places, length = self._places(at)
        for place, value in zip(places, entry.parts, strict=True):
            self.space[place] = splat(value, length)

    def total(self, kind: type[M], term: Callable[[Span], M]) -> M:
        """Each chain's sum of a term for every state, in some arithmetic."""
        if not self.across:
            return kind.total(lambda: map(term, self.spans()), self.width)
        sums = [kind.total(lambda: map(term, spans()), count).folded() for count, spans in stretches(self.size)]
        return kind.total(lambda: iter(sums), 1)

    def largest(self, key: Callable[[N], Value]) -> Value:
        return self.total(Best, lambda j: Best(key(self[j]))).value

    def sum(self) -> N:
        return self.total(self.number, self.__getitem__)

    def dot(self, other: "Vector[N]") -> N:
        return self.total(self.number, lambda j: self[j] * other[j])

    def rescale(self) -> Value:
        """Bring the largest entry close to one, without rounding, and return the log of the divisor."""
        log, shrunk = self.number.scaling(self.largest(self.number.magnitude))
        for j in self.spans():
            self[j] = shrunk(self[j])
        return log
