"""What the kernels share. A program advances a tile: a piece in each of LANES rows, a state in each of WIDTH columns.

WIDTH is the number of states K, rounded up to a power of two; the columns past K hold probability zero.
Triton makes a Python float a float32 in some places, so every literal here is exact in both types or
goes through `tl.full`. Offsets into tables of steps are int64.
"""

# Triton reads a kernel's annotations, and knows only its own types.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

from typing import NamedTuple

from hmmlab.engine.cpu import numbers
from hmmlab.engine.tensors import Tensor
from hmmlab.extras import needing

with needing("gpu"):
    import triton
    import triton.language as tl

NEVER = tl.constexpr(float("-inf"))
_ROUNDER = tl.constexpr(1.5 * 2.0**52 * numbers.GRID)


class Lanes(NamedTuple):
    """The pieces of a launch, longest first."""

    pieces: Tensor  # (n, 4) int64: begin, length, opens, closes
    entries: Tensor  # (n, K) logs of `predicted` at the first step
    closings: Tensor  # (n, K) logs of beta at the last step
    exits: Tensor  # out: (n, K) logs of `predicted` at the last step
    notes: Tensor  # out: (n, 3): the log of what `exits` was divided by, and two numbers that each kernel describes


class Steps(NamedTuple):
    """The evidence. Step t has row `rows[t]` of the tables or, if `rows` is None, row t of `logs`."""

    logs: Tensor
    rows: Tensor = None
    likelihoods: Tensor = None  # as `from_logs` gives them
    shifts: Tensor = None


@triton.jit
def pieces_of(lanes, count, LANES: tl.constexpr):
    """Each lane's number, whether it is real, and its piece. Spare lanes repeat the last piece."""
    lane = tl.program_id(0).to(tl.int64) * LANES + tl.arange(0, LANES)
    piece = lanes.pieces + 4 * tl.minimum(lane, count - 1)
    begin, last = tl.load(piece), (tl.load(piece + 1) - 1).to(tl.int32)
    return tl.minimum(lane, count - 1), lane < count, begin, last, tl.load(piece + 2) > 0, tl.load(piece + 3) > 0


@triton.jit
def first_step(begin, last, reverse):
    """Where each lane starts, and the way that it goes."""
    return begin + last * reverse, (1 - 2 * reverse).to(tl.int64)


@triton.jit
def read(table, rows, spare: tl.constexpr, K: tl.constexpr, WIDTH: tl.constexpr):
    """Some rows of an (n, K) table, with `spare` in the columns past K."""
    state = tl.arange(0, WIDTH)[None, :]
    return tl.load(table + rows[:, None] * K + state, mask=state < K, other=spare)


@triton.jit
def write(table, rows, tile, wanted, K: tl.constexpr, WIDTH: tl.constexpr):
    state = tl.arange(0, WIDTH)[None, :]
    tl.store(table + rows[:, None] * K + state, tile, mask=wanted[:, None] & (state < K))


@triton.jit
def rows_at(steps, at):
    if steps.rows is not None:
        at = tl.load(steps.rows + at).to(tl.int64)
    return at


@triton.jit
def highest(logs):
    """Each row's maximum, which is safe to subtract: zero where it is -inf."""
    top = tl.max(logs, 1)
    return tl.where(top > NEVER, top, 0.0)


@triton.jit
def from_logs(logs):
    """Probabilities divided by each row's largest, and its log. A true zero is -1, to tell it from an underflow."""
    top = highest(logs)
    return tl.where(logs > NEVER, tl.exp(logs - top[:, None]), -1.0), top


@triton.jit
def on_grid(logs):
    """Viterbi's scores, rounded as on the processor, so that both find the same path."""
    return (logs + _ROUNDER) - _ROUNDER
