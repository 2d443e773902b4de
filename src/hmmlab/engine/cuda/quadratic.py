"""Quadratic forms and weighted second moments of a tensor's rows. `cpu.quadratic` documents both functions."""

# Triton reads a kernel's annotations, and knows only its own types.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import numpy as np
import triton
import triton.language as tl

from hmmlab.arrays import Floats
from hmmlab.engine.cuda import device
from hmmlab.engine.cuda.tiles import NEVER
from hmmlab.engine.tensors import Tensor, host

_TILE = 2**10  # numbers: BLOCK steps by WIDTH states
_PROGRAMS = 2**12  # that keep a card busy


def _tile(states: int) -> tuple[int, int]:
    width = min(triton.next_power_of_2(states), 64)
    return width, _TILE // width


@triton.jit(do_not_specialize=["n", "states", "size"])
def _forms(
    x, n, states, size, centres, scales, constants, out, FULL: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr
):
    """The parameters have the state as their last axis."""
    step = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)[:, None]
    state = tl.program_id(1).to(tl.int64) * WIDTH + tl.arange(0, WIDTH)[None, :]
    point, k = x + tl.minimum(step, n - 1) * size, tl.minimum(state, states - 1)
    total = tl.zeros([BLOCK, WIDTH], tl.float64)
    for d in range(size):
        value = tl.load(point + d)
        if FULL:
            z = tl.zeros([BLOCK, WIDTH], tl.float64)
            for e in range(d + 1):
                z += (tl.load(point + e) - tl.load(centres + e * states + k)) * tl.load(
                    scales + (d * size + e) * states + k
                )
        else:
            z = (value - tl.load(centres + d * states + k)) * tl.load(scales + d * states + k)
        total += tl.where(value == value, tl.load(constants + d * states + k) - z * z, 0.0)
    total = tl.where(total == total, total, NEVER)  # NaN from an overflow
    tl.store(out + step * states + state, total, mask=(step < n) & (state < states))


def forms(x: Tensor, centres: Floats, scales: Floats, constants: Floats) -> Tensor:
    """(n, K), on the device."""
    (n, size), states = x.shape, len(centres)
    out, (width, block) = x.new_empty((n, states)), _tile(states)
    parameters = [device.upload(np.moveaxis(array, 0, -1), x.device) for array in (centres, scales, constants)]
    grid = triton.cdiv(n, block), triton.cdiv(states, width)
    device.launch(
        _forms, grid, x.device, x.contiguous(), n, states, size, *parameters, out, scales.ndim == 3, width, block
    )
    return out


@triton.jit(do_not_specialize=["n", "states", "size"])
def _sums(x, weights, n, states, size, columns, centres, out, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """For a pair of columns a and b, less their centres, a share of the sums of w, w * a and w * a * b."""
    pair, share, shares = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64), tl.num_programs(1)
    state = tl.program_id(2) * WIDTH + tl.arange(0, WIDTH)
    d, e, k = tl.load(columns + 2 * pair), tl.load(columns + 2 * pair + 1), tl.minimum(state, states - 1)[None, :]
    centre_d, centre_e = tl.load(centres + k * size + d), tl.load(centres + k * size + e)
    count = tl.zeros([BLOCK, WIDTH], tl.float64)
    total, square = tl.zeros_like(count), tl.zeros_like(count)
    for first in range(share * BLOCK, n, shares * BLOCK):
        step = first + tl.arange(0, BLOCK).to(tl.int64)[:, None]
        at = tl.minimum(step, n - 1)
        a, b = tl.load(x + at * size + d), tl.load(x + at * size + e)
        seen = (step < n) & (a == a)
        weight = tl.where(seen, tl.load(weights + at * states + k), 0.0)
        term = weight * tl.where(seen, a - centre_d, 0.0)
        count += weight
        total += term
        square += term * tl.where(seen, b - centre_e, 0.0)
    cells = out + ((share * states + state) * tl.num_programs(0) + pair) * 3
    tl.store(cells, tl.sum(count, 0), mask=state < states)
    tl.store(cells + 1, tl.sum(total, 0), mask=state < states)
    tl.store(cells + 2, tl.sum(square, 0), mask=state < states)


def moments(x: Tensor, weights: Tensor, *, full: bool) -> tuple[Floats, Floats, Floats]:
    """As NumPy arrays."""
    x, weights = x.contiguous(), weights.contiguous()
    (n, size), states = x.shape, weights.shape[1]
    width, block = _tile(states)

    def sums(left: np.ndarray, right: np.ndarray, centres: Floats) -> Floats:
        shares = max(min(_PROGRAMS // len(left), n // (8 * block)), 1)
        out = x.new_empty((shares, states, len(left), 3))
        columns, about = (device.upload(array, x.device) for array in (np.column_stack([left, right]), centres))
        grid = len(left), shares, triton.cdiv(states, width)
        device.launch(_sums, grid, x.device, x, weights, n, states, size, columns, about, out, width, block)
        return np.moveaxis(host(out.sum(0)), -1, 0)

    diagonal = np.arange(size)
    counts, totals, _ = sums(diagonal, diagonal, np.zeros((states, size)))
    means = totals / np.where(counts > 0, counts, 1)
    if not full:
        return counts, means, sums(diagonal, diagonal, means)[2]
    scatters, (left, right) = np.empty((states, size, size)), np.tril_indices(size)
    scatters[:, left, right] = scatters[:, right, left] = sums(left, right, means)[2]
    return counts, means, scatters
