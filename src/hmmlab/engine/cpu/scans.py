"""Single passes over a caller's large array, which is seldom in the cache: each fetches ahead."""

from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.engine.cpu.tracing import Buffer, Kernel, Value, Variable, give_up, loop, minimum

WIDTH = 16  # the fewest elements that a scan takes
_AHEAD = 1024  # elements


def _stretches(values: Buffer) -> Iterator[tuple[Value, Value]]:
    """Each place and the WIDTH elements from there. The last stretch overlaps the one before it."""
    last = values.length - WIDTH
    for first in loop(values.length, step=WIDTH):
        for line in range(0, WIDTH, 8):
            values.prefetch(minimum(first + _AHEAD, last) + line)
        yield (at := minimum(first, last)), values.load(at, WIDTH)


@Kernel
def _subtract(_: str, values: Buffer, low: Value, most: Value, out: Buffer) -> None:
    outside = Variable(0, WIDTH)
    for at, stretch in _stretches(values):
        out[at] = place = stretch - low
        outside.value |= place | (most - place)
    give_up(outside.value < 0)


def subtract(values: Ints, low: int, count: int, out: Ints) -> bool:
    """Write values - low, and return whether all are from 0 to count - 1. Negative values never count as such."""
    fits = len(values) >= WIDTH and low >= 0 and low + count - 1 <= np.iinfo(values.dtype).max
    return fits and _subtract(values.dtype.char + out.dtype.char, values, low, count - 1, out)


@Kernel
def finite(_: None, values: Buffer) -> None:
    """Gives up if a float is NaN or infinite."""
    zeros = Variable(0.0, WIDTH)
    for _at, stretch in _stretches(values):
        zeros.value += stretch * 0.0
    give_up(~zeros.value.equals(0.0))
