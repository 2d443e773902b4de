"""Viterbi: the forward recursion in max-plus arithmetic, then the way back.

No back-pointers are kept: the one argmax that lies on the path is worked out again from the scores.
The two are separate launches, so the second sees all that the first wrote.
"""

# Triton reads a kernel's annotations, and knows only its own types.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import triton
import triton.language as tl

from hmmlab.engine.cuda.tiles import NEVER, first_step, highest, on_grid, pieces_of, read, rows_at, write


@triton.jit(do_not_specialize=["count", "reverse"])
def sweep(lanes, count, steps, logs, reverse, out, K: tl.constexpr, WIDTH: tl.constexpr, LANES: tl.constexpr):
    """The exits; as a note, the best last state; and, if there is an `out`, each step's delta up to a constant.

    `logs` is the (WIDTH, WIDTH) logarithm of the matrix, transposed if time runs in reverse.
    """
    lane, real, begin, last, _, _ = pieces_of(lanes, count, LANES)
    state = tl.arange(0, WIDTH)
    matrix = on_grid(tl.load(logs + state[:, None, None] * WIDTH + state[None, None, :]))
    predicted = on_grid(read(lanes.entries, lane, NEVER, K, WIDTH))
    delta, scale = tl.zeros_like(predicted), tl.zeros([LANES], tl.float64)
    at, stride = first_step(begin, last, reverse)
    rows = rows_at(steps, at)
    for turn in range(tl.max(last, 0) + 1):
        evidence, moving = read(steps.logs, rows, NEVER, K, WIDTH), turn < last
        onward = tl.where(moving, at + stride, at)
        rows = rows_at(steps, onward)
        shift = on_grid(highest(evidence))
        delta = predicted + on_grid(evidence - shift[:, None])
        if out is not None:
            write(out, at, delta, real & moving, K, WIDTH)
        top = highest(delta)
        following = tl.max(tl.trans(delta)[:, :, None] + matrix, 0)
        predicted = tl.where(moving[:, None], following - top[:, None], predicted)
        at = onward
        scale += tl.where(moving, shift + top, 0.0)
    best = tl.argmax(delta + on_grid(read(lanes.closings, lane, NEVER, K, WIDTH)), 1, tie_break_left=True)
    write(lanes.exits, lane, predicted, real, K, WIDTH)
    tl.store(lanes.notes + 3 * lane, scale, mask=real)
    tl.store(lanes.notes + 3 * lane + 1, best.to(tl.float64), mask=real)


@triton.jit(do_not_specialize=["count"])
def trace(lanes, count, steps, into, deltas, path, ends, K: tl.constexpr, WIDTH: tl.constexpr, LANES: tl.constexpr):
    """Write the path back from the last state in the notes; and, as `ends`, its first state and exact score.

    Row j of `into` has the logs of the moves into state j.
    """
    lane, real, begin, last, opens, closes = pieces_of(lanes, count, LANES)
    state = tl.load(lanes.notes + 3 * lane + 1).to(tl.int32)
    tl.store(path + begin + last, state, mask=real & closes)
    own = tl.load(steps.logs + rows_at(steps, begin + last) * K + state)
    score = tl.where(closes, own + tl.load(lanes.closings + lane * K + state), 0.0)
    column = tl.arange(0, WIDTH)[None, :]
    for turn in range(tl.max(last, 0)):
        at, moving = begin + tl.maximum(last - 1 - turn, 0), turn < last
        delta = tl.load(deltas + at[:, None] * K + column, mask=moving[:, None] & (column < K), other=NEVER)
        source = tl.argmax(delta + on_grid(read(into, state, NEVER, WIDTH, WIDTH)), 1, tie_break_left=True)
        own = tl.load(steps.logs + rows_at(steps, at) * K + source)
        score += tl.where(moving, own + tl.load(into + state * WIDTH + source), 0.0)
        state = tl.where(moving, source, state)
        tl.store(path + at, state, mask=real & moving)
    score += tl.where(opens, tl.load(lanes.entries + lane * K + state), 0.0)
    tl.store(ends + 2 * lane, state.to(tl.float64), mask=real)
    tl.store(ends + 2 * lane + 1, score, mask=real)
