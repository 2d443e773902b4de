"""The forward recursion, in either direction of time, as one kernel.

    alpha[t] = predicted[t] * evidence[t]        predicted[t + 1] = alpha[t] @ A

In reverse, on the transposed matrix, `predicted` is beta, and it turns the stored alpha into gamma and xi.

The guard is the processor's, made finer, as leaving the card is dear. Plain floats are exact if no product
underflows, and they are also exact if every prediction is far above what underflow can take away. So a
piece is given up only if it has met both a faint product and a small prediction: zeros alone do no harm.
"""

# Triton reads a kernel's annotations, and knows only its own types.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import math
from typing import NamedTuple

import triton
import triton.language as tl

from hmmlab.engine.cpu import forward, numbers
from hmmlab.engine.cuda.tiles import NEVER, first_step, from_logs, pieces_of, read, rows_at, write
from hmmlab.engine.tensors import Tensor

FAINT = 1e-290  # a product above this is a normal float, with room for the rescaling

_FLOOR, _NORMALISER = tl.constexpr(numbers.FLOOR), tl.constexpr(forward.NORMALISER)
_LN2 = tl.constexpr(math.log(2))


class Moves(NamedTuple):
    matrix: Tensor  # (WIDTH, WIDTH), transposed if time runs in reverse
    faint: Tensor  # one number: below it, an entry of alpha times some transition is below FAINT


class Tally(NamedTuple):
    weights: Tensor  # of each piece
    pairs: Tensor  # out: (programs, WIDTH, WIDTH) sums of xi, still to be multiplied by the transitions


@triton.jit
def _product(left, right, WIDTH: tl.constexpr):
    """The matrix product: on the tensor cores, if the tile is wide enough for them."""
    if WIDTH >= 16:
        result = tl.dot(left, right, input_precision="ieee", out_dtype=tl.float64)
    else:
        result = tl.sum(left[:, :, None] * right[None, :, :], 1)
    return result


@triton.jit
def _evidence(steps, rows, K: tl.constexpr, WIDTH: tl.constexpr):
    if steps.rows is None:
        likelihoods, shift = from_logs(read(steps.logs, rows, NEVER, K, WIDTH))
    else:
        likelihoods, shift = read(steps.likelihoods, rows, -1.0, K, WIDTH), tl.load(steps.shifts + rows)
    return likelihoods, shift


@triton.jit
def _times(vector, factors, faint):
    """The product with factors from `from_logs`, and where it is faint but not truly zero."""
    product = vector * tl.where(factors > 0, factors, 0.0)
    return product, (product < faint) & (vector > 0) & (factors >= 0)


@triton.jit(do_not_specialize=["count", "reverse"])
def sweep(
    lanes,
    count,
    steps,
    moves,
    reverse,
    out,
    tally,
    OUTPUT: tl.constexpr,
    K: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
):
    """The exits; as notes, the log of alpha . closing and whether the piece is given up; and rows of `out`.

    - "filtered": P(state | the observations up to this one)
    - "alpha": the same, up to a factor
    - "gamma", in reverse: the "alpha" that `out` holds becomes the posterior, times the tally's weight if there is one
    """
    lane, real, begin, last, _, closes = pieces_of(lanes, count, LANES)
    state = tl.arange(0, WIDTH)
    square = state[:, None] * WIDTH + state[None, :]
    matrix, faint = tl.load(moves.matrix + square), tl.load(moves.faint)
    floor, normaliser = tl.full([], _FLOOR, tl.float64), tl.full([], _NORMALISER, tl.float64)

    entry, scale = from_logs(read(lanes.entries, lane, NEVER, K, WIDTH))
    predicted, lost = _times(tl.full([LANES, WIDTH], 1.0, tl.float64), entry, faint)
    small, spoilt = tl.zeros([LANES, WIDTH], tl.int1), tl.zeros([LANES], tl.int1)
    alpha, shift, doublings = tl.zeros_like(predicted), tl.zeros_like(scale), tl.zeros([LANES], tl.int64)
    if tally is not None:
        weight, ahead = tl.load(tally.weights + lane), tl.zeros_like(predicted)
        pairs = tl.zeros([WIDTH, WIDTH], tl.float64) if WIDTH >= 16 else tl.zeros([LANES, WIDTH, WIDTH], tl.float64)

    at, stride = first_step(begin, last, reverse)
    rows, stop = rows_at(steps, at), tl.where(closes, begin + last + 1, begin + last)
    for turn in range(tl.max(last, 0) + 1):
        moving, owned = turn < last, real & (turn <= last) & (at < stop)
        likelihoods, shift = _evidence(steps, rows, K, WIDTH)
        # A lane that has ended repeats its last step. The row is fetched a step early, which hides the wait,
        # and keeps Triton 3.6 from laying the product out for the bytes of `rows`, which fails in float64.
        onward = tl.where(moving, at + stride, at)
        rows = rows_at(steps, onward)
        alpha, faded = _times(predicted, likelihoods, faint)
        mass = tl.sum(alpha, 1)
        following = _product(alpha, matrix, WIDTH)
        lost |= faded
        small |= (following < floor) & moving[:, None] & (state < K)[None, :]

        if OUTPUT == "filtered":
            small |= (mass < normaliser)[:, None]
            write(out, at, alpha * (1.0 / mass)[:, None], owned, K, WIDTH)
        if OUTPUT == "alpha":
            write(out, at, alpha, owned, K, WIDTH)
        if OUTPUT == "gamma":
            mine = owned[:, None] & (state < K)[None, :]
            before = tl.load(out + at[:, None] * K + state[None, :], mask=mine, other=0.0)
            joint = tl.sum(before * predicted, 1)
            spoilt |= owned & (joint < normaliser)
            share = tl.where(owned, 1.0 / joint, 0.0)
            if tally is not None:
                before *= (share * weight)[:, None]
                if WIDTH >= 16:
                    pairs = tl.dot(tl.trans(before), ahead, pairs, input_precision="ieee", out_dtype=tl.float64)
                else:
                    pairs += before[:, :, None] * ahead[:, None, :]
            else:
                before *= share[:, None]
            tl.debug_barrier()  # other threads than those that write a cell may have to read it first
            write(out, at, before * predicted, owned, K, WIDTH)

        # Dividing by a power of two does not round, and needs no logarithm.
        exponent = (mass.to(tl.int64, bitcast=True) >> 52) - 1023
        factor = ((1023 - exponent) << 52).to(tl.float64, bitcast=True)[:, None]
        predicted = tl.where(moving[:, None], following * factor, predicted)
        at = onward
        doublings += tl.where(moving, exponent, 0)
        scale += tl.where(moving, shift, 0.0)
        if tally is not None:
            ahead = alpha * factor

    closing, top = from_logs(read(lanes.closings, lane, NEVER, K, WIDTH))
    ending, faded = _times(alpha, closing, faint)
    likelihood = tl.sum(ending, 1)
    lost |= faded
    small |= (closes & (likelihood < floor))[:, None]
    spoilt |= (tl.max(lost.to(tl.int32), 1) > 0) & (tl.max(small.to(tl.int32), 1) > 0)
    scale += doublings.to(tl.float64) * tl.full([], _LN2, tl.float64)
    write(lanes.exits, lane, tl.log(predicted), real, K, WIDTH)
    tl.store(lanes.notes + 3 * lane, scale, mask=real)
    tl.store(lanes.notes + 3 * lane + 1, scale + shift + top + tl.log(likelihood), mask=real)
    tl.store(lanes.notes + 3 * lane + 2, spoilt.to(tl.float64), mask=real)
    if tally is not None:
        summed = pairs if WIDTH >= 16 else tl.sum(pairs, 0)
        tl.store(tally.pairs + tl.program_id(0).to(tl.int64) * (WIDTH * WIDTH) + square, summed)
