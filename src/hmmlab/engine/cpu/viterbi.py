"""Viterbi: the forward recursion in max-plus arithmetic, then the way back.

No back-pointers are kept: the one argmax that lies on the path is worked out again from the scores.
"""

from typing import Any, NamedTuple

from hmmlab.engine.cpu.forward import Forward, Seams
from hmmlab.engine.cpu.group import Block, Group, Pieces, Variant
from hmmlab.engine.cpu.kernel import Kernel
from hmmlab.engine.cpu.numbers import Best
from hmmlab.engine.cpu.operators import Moves, argmax
from hmmlab.engine.cpu.vectors import Variable, join, loop, when, where


class Paths(NamedTuple):
    states: Any  # out: for each step
    lasts: Any  # out: each piece's state at its last step, which the next piece may own
    scores: Any  # out: the log-probability of each piece's own emissions and its moves, not rounded


@Kernel
def viterbi(variant: Variant, block: Block, pieces: Pieces, seams: Seams, moves: Moves, paths: Paths) -> None:
    group: Group[Best] = Group(variant, block, pieces, seams.entries.shape[1])
    forward = Forward(group, moves, seams, keep=True)
    lanes = range(group.width)
    for _ in group:
        forward.run()
        state, last, score = Variable(0, group.width), Variable(0, group.width), Variable(0.0, group.width)
        for back in loop(group.steps):
            t = group.steps - 1 - back
            delta = forward.alpha(t)
            state.value, move = forward.operator.predecessors(delta, state.value)
            with group.ending(t) as ending:
                best = argmax(((j, delta[j] * forward.closing[j]) for j in delta.states()), group.width)
                state.value, last.value = where(ending, best, state.value), where(ending, best, last.value)
            emission = join(
                [block.logs.row(state.value[lane])[row] for lane, row in zip(lanes, group.rows(t), strict=True)]
            )
            score.value += where(t < group.last, move, 0.0) + where(
                t < group.last + where(group.closes, 1, 0), emission, 0.0
            )
            for lane in lanes:
                with when(t < group.owned[lane]):
                    paths.states[group.begin[lane] + t] = state.value[lane]
        group.record(paths.lasts, last.value)
        group.record(paths.scores, score.value)
