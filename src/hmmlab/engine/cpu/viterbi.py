"""Viterbi: the forward recursion in max-plus arithmetic, then the way back.

No back-pointers are kept: the one argmax that lies on the path is worked out again from the scores.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from hmmlab.engine.cpu.forward import Forward
from hmmlab.engine.cpu.group import Block, Group, Variant
from hmmlab.engine.cpu.numbers import Best
from hmmlab.engine.cpu.operators import Moves, Operator, argmax
from hmmlab.engine.cpu.tracing import (
    BYTE,
    INT32,
    Kernel,
    Value,
    Variable,
    blocks,
    loop,
    minimum,
    scratch,
    splat,
    when,
    where,
)
from hmmlab.engine.pieces import Pieces, Seams


class Paths(NamedTuple):
    states: Any  # out: for each step
    lasts: Any  # out: each piece's state at its last step, which the next piece may own
    scores: Any  # out: the log-probability of each piece's share of the path, not rounded


@Kernel
def viterbi(variant: Variant, block: Block, pieces: Pieces, seams: Seams, moves: Moves, paths: Paths) -> None:
    group: Group[Best] = Group(variant, block, pieces, seams.entries.shape[1])
    forward = Forward(group, moves, seams, keep=True)
    trail = scratch(group.longest, group.width, element=BYTE if variant.size else INT32)
    for _ in group:
        forward.run()
        state = Variable(0, group.width)
        for back in loop(group.steps):
            t = group.steps - 1 - back
            delta = forward.alpha(t)
            state.value = forward.operator.predecessors(delta, state.value)
            with group.ending(t) as ending:
                best = argmax(((j, delta[j] * forward.closing[j]) for j in delta.states()), group.width)
                state.value = where(ending, best, state.value)
            trail.row(t)[0] = state.value
        for lane, place in group.lanes():
            _write(group, seams, paths, forward.operator, place, lambda t: trail.row(t)[lane])


def _write(
    group: Group[Best],
    seams: Seams,
    paths: Paths,
    operator: Operator[Best],
    place: Value,
    state_at: Callable[[Value], Value],
) -> None:
    """Write one piece's path, and add up its exact log-probability."""
    block, pieces = group.block, group.pieces
    i = block.ids[place]
    begin, first, last = pieces.begin[i], block.firsts[place], pieces.length[i] - 1
    state, score = Variable(state_at(splat(0))), Variable(0.0)

    def own(t: Value) -> Value:
        paths.states[begin + t] = state.value
        return block.logs.row(state.value)[block.rows[first + t]]

    with when(pieces.opens[i] > 0):
        score.value = seams.entries.row(minimum(i, seams.entries.length - 1))[state.value]
    for t, count in blocks(last, 8 if group.variant.size else 1):
        terms = []
        for step in range(count):
            following = state_at(t + step + 1)
            terms.append(own(t + step) + operator.log_move(state.value, following))
            state.value = following
        score.value += functools.reduce(Value.__add__, terms)  # apart, as each addition to the score waits for the last
    with when(pieces.closes[i] > 0):
        score.value += own(last) + seams.closings.row(minimum(i, seams.closings.length - 1))[state.value]
    paths.lasts[i], paths.scores[i] = state.value, score.value
