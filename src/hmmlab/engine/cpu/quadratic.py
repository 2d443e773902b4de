"""Quadratic forms and weighted second moments of many rows, with a row in each lane. NaN is skipped."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Floats
from hmmlab.engine.cpu.numbers import Real
from hmmlab.engine.cpu.operators import LANES
from hmmlab.engine.cpu.rows import gather
from hmmlab.engine.cpu.tracing import (
    Buffer,
    Kernel,
    Size,
    Value,
    Variable,
    blocks,
    branches,
    join,
    loop,
    minimum,
    scratch,
    splat,
    when,
    where,
)
from hmmlab.engine.recode import all_finite

_UNROLLED = 4  # dimensions


def _columns(matrix: Buffer, first: Value, *, inside: bool = False) -> Iterator[tuple[Value, Value]]:
    """Each column of LANES rows; unless they are known to be `inside`, the last row stands in for those past it."""
    rows = [matrix.row(first + lane if inside else minimum(first + lane, matrix.length - 1)) for lane in range(LANES)]
    return ((d, entry.value) for d, entry in gather(rows, Real, matrix.shape[1]))


class _Shape(NamedTuple):
    full: bool
    size: int | None  # the number of dimensions, where there are so few that a point should live in registers


@Kernel
def _forms(shape: _Shape, x: Buffer, centres: Buffer, scales: Buffer, constants: Buffer, out: Buffer) -> None:
    size = shape.size or x.shape[1]
    x, centres = x.viewed(x.length, size), centres.viewed(centres.length, size)
    scales = scales.viewed(scales.length, *[size] * (1 + shape.full))
    point, offset, sums = scratch(size, LANES), scratch(size, LANES), scratch(centres.length)
    for k in loop(centres.length):
        sums[k] = Real.total(lambda: (Real(constants.row(k)[d]) for d in loop(size)), 1).value

    def full(at: Value) -> None:
        for k in loop(centres.length):
            for d in loop(size):
                offset.row(d)[0] = point.row(d).load(0, LANES) - centres.row(k)[d]
            total = Variable(sums[k], LANES)
            for d, count in blocks(size, 4):
                zs = [Variable(0.0, LANES) for _ in range(count)]
                for e in loop(size if shape.size else d + count):
                    for i, z in enumerate(zs):
                        z.value += offset.row(e).load(0, LANES) * scales.row(k).row(d + i)[e]
                for z in zs:
                    total.value -= z.value * z.value
            out.row(k)[at] = where(total.value.equals(total.value), total.value, -np.inf)  # NaN from an overflow

    def diagonal(at: Value, gaps: bool) -> None:
        for k, count in blocks(centres.length, 1 if gaps or shape.size else 4):
            totals = [Variable(splat(0.0) if gaps else sums[k + i], LANES) for i in range(count)]
            for d in loop(size):
                column = point.row(d).load(0, LANES)
                for i, total in enumerate(totals):
                    y = (column - centres.row(k + i)[d]) * scales.row(k + i)[d]
                    if gaps:
                        total.value += where(column.equals(column), constants.row(k + i)[d] - y * y, 0.0)
                    else:
                        total.value -= y * y
            for i, total in enumerate(totals):
                out.row(k + i)[at] = total.value

    for first in loop(x.length, step=LANES):
        at, check = minimum(first, x.length - LANES), Variable(0.0, LANES)
        for d, column in _columns(x, at, inside=True):
            point.row(d)[0] = column
            check.value += column
        if shape.full:
            full(at)
        else:
            for gaps in branches((~check.value.equals(check.value)).any()):
                diagonal(at, gaps)


def forms(x: Array, centres: Floats, scales: Floats, constants: Floats) -> Floats:
    """(n, K), column-major: the sum over d of constants[k, d] - (scales[k] @ (x - centres[k]))[d]^2.

    `scales` is (K, D), or lower triangular (K, D, D), in which case x has no NaN.
    """
    (count, size), out = x.shape, np.empty((len(centres), max(len(x), LANES)))
    rows = np.ascontiguousarray(x if count >= LANES else np.resize(x, (LANES, size)), np.float64)
    shape = _Shape(scales.ndim == 3, size if size <= _UNROLLED else None)
    _forms(shape, rows, *map(np.ascontiguousarray, (centres, scales, constants)), out)
    return out.T[:count]


def _sums(count: Size, length: Value, term: Callable[[Value, Value], Value]) -> Iterator[tuple[Value, Value]]:
    """Each d below `count`, with the sum of term(d, t) over all rows; four at a time hide the latency."""
    for first, size in blocks(count, 4):
        totals = [Variable(0.0, LANES) for _ in range(size)]
        for t in loop(length, step=LANES):
            for i, total in enumerate(totals):
                total.value += term(first + i, t)
        for i, total in enumerate(totals):
            yield first + i, total.value.sum()


@Kernel
def _moments(kind: str, x: Buffer, weights: Buffer, counts: Buffer, means: Buffer, scatters: Buffer) -> None:
    size, states, n = x.shape[1], weights.shape[1], x.length
    stride = (n // (2 * LANES) * 2 + 3) * LANES  # an odd number of cache lines keeps the rows in different sets
    by_column, by_state, centred = scratch(size, stride), scratch(states, stride), scratch(size, stride)
    for t in loop(n, step=LANES):
        for d, column in _columns(x, t):
            by_column.row(d)[t] = column
        for k, column in _columns(weights, t):
            by_state.row(k)[t] = where(join([t + lane for lane in range(LANES)]) < n, column, 0.0)
    for k in loop(states):
        count, mean, scatter = counts.row(k), means.row(k), scatters.row(k)

        def weighted(d: Value, t: Value, term: Callable[[Value], Value]) -> Value:
            column = by_column.row(d).load(t, LANES)
            value = where(column.equals(column), term(column), 0.0) if kind == "gaps" else term(column)
            return by_state.row(k).load(t, LANES) * value

        for d, total in _sums(
            size if kind == "gaps" else 1, n, lambda d, t: weighted(d, t, lambda _: splat(1.0, LANES))
        ):
            count[d] = total
        for d, total in _sums(size, n, lambda d, t: weighted(d, t, lambda column: column)):
            count[d] = count[d if kind == "gaps" else 0]
            with when(count[d] > 0):
                mean[d] = total / count[d]
        if kind != "full":
            for d, total in _sums(size, n, lambda d, t: weighted(d, t, lambda column: (y := column - mean[d]) * y)):
                scatter[d] = total
            continue
        for d in loop(size):
            for t in loop(n, step=LANES):
                centred.row(d)[t] = by_column.row(d).load(t, LANES) - mean[d]

            def product(e: Value, t: Value) -> Value:
                return by_state.row(k).load(t, LANES) * centred.row(d).load(t, LANES) * centred.row(e).load(t, LANES)

            for e, total in _sums(d + 1, n, product):
                scatter[d * size + e] = scatter[e * size + d] = total


def moments(x: Array, weights: Floats, *, full: bool) -> tuple[Floats, Floats, Floats]:
    """For each of K columns of weights: (K, D) total weights and means, and the scatter about those means.

    The scatter is (K, D), or (K, D, D) if `full`, in which case x has no NaN.
    """
    x, shape = np.ascontiguousarray(x, np.float64), (weights.shape[1], x.shape[1])
    counts, means, scatters = np.zeros(shape), np.zeros(shape), np.zeros((*shape, shape[1]) if full else shape)
    kind = "full" if full else "whole" if all_finite(x) else "gaps"
    _moments(kind, x, np.ascontiguousarray(weights), counts, means, scatters.reshape(shape[0], -1))
    return counts, means, scatters
