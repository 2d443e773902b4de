"""Answers that wait for some later steps: online Viterbi, and fixed-lag smoothing."""

import math
from collections.abc import Iterator
from typing import Any

from hmmlab.arrays import Ints
from hmmlab.engine.compiler import jit
from hmmlab.engine.cpu.forward import NORMALISER, RESCALE
from hmmlab.engine.cpu.kernel import Kernel
from hmmlab.engine.cpu.numbers import Best, Vector, finite
from hmmlab.engine.cpu.operators import Moves, argmax
from hmmlab.engine.cpu.rows import gather, scatter
from hmmlab.engine.cpu.steps import Variant, absorb, by_step
from hmmlab.engine.cpu.vectors import (
    INT,
    Buffer,
    Size,
    Value,
    Variable,
    branches,
    loop,
    minimum,
    scratch,
    splat,
    when,
    where,
)

# The entries of `marks`. After them comes, for each state, where its best path was at step FIRST.
FIRST, NEXT, FORCED, MAX_DELAY, MARKS = range(5)


def _tail(vector: Buffer, first: Size) -> Buffer:
    return Buffer(vector.row(first).pointer, vector.element, [vector.length - first])


def _agree(states: Buffer, size: Size, best: Value) -> Value:
    differences = Variable(0)
    for j in loop(size):
        differences.value += where(states[j].equals(states[best]), 0, 1)
    return differences.value.equals(0)


@Kernel
def survivors(variant: Variant, moves: Moves, scores: Buffer, marks: Buffer, trellis: Buffer, logs: Buffer) -> None:
    """Viterbi over some more steps, which settles the states on which the best paths into all states agree.

    Row t of `trellis` has each state's predecessor and then, before row FIRST, the settled state. NEXT is the
    row of the next step. `scores` has the latest delta and its prediction. `logs` is flat.
    """
    size = trellis.shape[1] - 1
    logs = by_step(logs, size)
    delta, predicted = Vector(Best, size, 1, scores), Vector(Best, size, 1, _tail(scores, size))
    operator, roots, at = variant.on(moves, size), _tail(marks, MARKS), scratch(size, element=INT)
    for step in loop(logs.length):
        first, t = marks[FIRST], marks[NEXT]
        absorb(predicted, logs.row(step), delta)
        best = argmax(((j, delta[j]) for j in delta.states()), 1)

        def living(j: Value) -> Value:
            return where(delta[j].value > -math.inf, j, best)

        for j in loop(size):
            at[j] = where(first < t, roots[trellis.row(t)[living(j)]], living(j))
        for j in loop(size):
            roots[j] = at[j]
        agreed, delay = _agree(roots, size, best), marks[MAX_DELAY]
        with when(agreed | (t - first >= delay)):
            # Forcing a share of the steps at once keeps the cost of the way back constant for each step.
            forced = where(agreed, 0, delay // 16 + 1)
            marks[FORCED] += forced
            for j in loop(size):
                at[j] = living(j)
            for back in loop(t + 1 - first):
                s = t - back
                with when(s >= marks[FIRST]):
                    for settles in branches((s < first + forced) | _agree(at, size, best)):
                        if settles:
                            marks[FIRST] = s + 1
                        else:
                            for j in loop(size):
                                roots[j], at[j] = at[j], trellis.row(s)[at[j]]
                with when(s < marks[FIRST]):
                    trellis.row(s)[size], at[best] = at[best], trellis.row(s)[at[best]]
        for j in loop(size):
            trellis.row(t + 1)[j] = operator.predecessors(delta, j)
        operator.apply(delta, predicted)
        marks[NEXT] = t + 1


@jit
def trace_back(trellis: Ints, state: int, out: Ints) -> None:
    """The best path over the rows of a trellis into a state at the last."""
    for t in range(len(out) - 1, -1, -1):
        out[t] = state
        state = trellis[t, state]


@Kernel
def fixed_lag(variant: Variant, back: Moves, alphas: Buffer, logs: Buffer, out: Buffer) -> None:
    """out[t] = P(state at t | the steps up to t + lag), where `logs` has `lag` more rows than `out`.

    `alphas` are logs, up to a constant for each step. Each lane runs backward over a window of its own.
    """
    number: Any = variant.number
    size, width, lag = out.shape[1], variant.width, logs.length - out.length
    operator, beta, ahead = variant.on(back, size), variant.vector(size), variant.vector(size)
    evidence = scratch(size, number.PARTS, logs.length)

    def starts(table: Buffer) -> Iterator[Value]:
        return (minimum(t, table.length - width) for t in loop(table.length, step=width))

    def read(table: Buffer, t: Value) -> Iterator[tuple[Value, Any]]:
        rows = [table.row(t + lane) for lane in range(width)]
        top = finite(Best.total(lambda: (entry for _, entry in gather(rows, Best, size)), width).value)
        return ((j, number.from_log(entry.value - top)) for j, entry in gather(rows, Best, size))

    for t in starts(logs):
        for j, entry in read(logs, t):
            for k, part in enumerate(entry.parts):
                evidence.row(j).row(k)[t] = part
    one = number.of(splat(1.0, width))
    for t in starts(out):
        for j in beta.states():
            beta[j] = one
        for s in loop(lag):
            for j in beta.states():
                parts = (evidence.row(j).row(k).load(t + lag - s, width) for k in range(number.PARTS))
                ahead[j] = beta[j] * number(*parts)
            operator.advance(ahead, beta)
            with when(((lag - 1 - s) % RESCALE).equals(0)):
                number.rescale(beta)
        for j, alpha in read(alphas, t):
            ahead[j] = alpha * beta[j]
        normaliser = ahead.sum()
        normaliser.require(NORMALISER)
        share = one / normaliser
        scatter([out.row(t + lane) for lane in range(width)], size, lambda j: (ahead[j] * share).plain())
