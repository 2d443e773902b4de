"""Online Viterbi: the best path into each state, as far back as they differ."""

import math

from hmmlab.arrays import Ints
from hmmlab.engine.compiler import jit
from hmmlab.engine.cpu.numbers import Best
from hmmlab.engine.cpu.operators import Moves, argmax
from hmmlab.engine.cpu.states import Vector
from hmmlab.engine.cpu.steps import Variant, absorb, by_step
from hmmlab.engine.cpu.tracing import (
    INT,
    Buffer,
    Kernel,
    Size,
    Value,
    Variable,
    give_up,
    loop,
    scratch,
    splat,
    when,
    where,
)

# The entries of `marks`. Its K roots follow them.
FIRST, FOLDED, NEXT, FORCED, MAX_DELAY, MARKS = range(6)


def _tail(vector: Buffer, first: Size) -> Buffer:
    return Buffer(vector.row(first).pointer, vector.element, [vector.length - first])


@Kernel
def survivors(variant: Variant, moves: Moves, scores: Buffer, marks: Buffer, trellis: Buffer, logs: Buffer) -> None:
    """Viterbi over some more steps, which settles the states on which the best paths into all states agree.

    `scores` has the latest delta and its prediction, and `logs` is flat. Row t of `trellis` has

    - each state's predecessor, up to the row of the next step, NEXT;
    - before row FOLDED, the state at t of the best path into each state of row FOLDED - 1;
    - before row FIRST, the settled state.

    A state's root is where its best path was at row FOLDED - 1. So two look-ups find a path's oldest waiting state,
    and as each row is folded once, a step costs the same however long the paths take to merge.

    A state that has waited MAX_DELAY steps is forced: it is taken from the best path, and the paths that do not
    pass through it are dropped. The kernel gives up before a step that none of the paths can take.
    """
    size = trellis.shape[1] // 2
    logs = by_step(logs, size)
    delta, predicted = Vector(Best, size, 1, scores), Vector(Best, size, 1, _tail(scores, size))
    operator, roots, moved = variant.on(moves, size), _tail(marks, MARKS), scratch(size, element=INT)

    def folded(row: Value) -> Buffer:
        return _tail(trellis.row(row), size)

    for step in loop(logs.length):
        t, evidence = marks[NEXT], logs.row(step)
        top = Best.total(lambda: (predicted[j] * Best(evidence[j]) for j in delta.states()), 1)
        give_up(top.value.equals(-math.inf))
        absorb(predicted, evidence, delta)
        best = argmax(((j, delta[j]) for j in delta.states()), 1)

        def living(j: Value) -> Value:
            return where(delta[j].value > -math.inf, j, best)

        for j in loop(size):
            moved[j] = roots[trellis.row(t)[living(j)]]
        for j in loop(size):
            roots[j] = moved[j]
        stop = Variable(t + 1)
        for s in loop(stop, start=marks[FIRST]):
            with when(s >= marks[FOLDED]):
                marks[FOLDED] = t + 1
                for j in loop(size):
                    roots[j], folded(t)[j] = living(j), j
                for back in loop(t - s):
                    for j in loop(size):
                        folded(t - back - 1)[j] = trellis.row(t - back)[folded(t - back)[j]]
            root, others = roots[best], Variable(0)
            state = folded(s)[root]
            for j in loop(size):
                others.value += where(folded(s)[roots[j]].equals(state), 0, 1)
            with when((others.value > 0) & (t - s >= marks[MAX_DELAY]), rarely=True):
                marks[FORCED] += 1
                others.value = splat(0)
                for j in loop(size):
                    with when(~folded(s)[roots[j]].equals(state)):
                        delta[j], roots[j] = Best(splat(-math.inf)), root
            trellis.row(s)[2 * size] = state
            stop.value = where(others.value > 0, s, stop.value)
        marks[FIRST], marks[NEXT] = stop.value, t + 1
        for j in loop(size):
            trellis.row(t + 1)[j] = operator.predecessors(delta, j)
        operator.apply(delta, predicted)


@jit
def trace_back(trellis: Ints, state: int, out: Ints) -> None:
    """The best path over the rows of a trellis into a state at the last."""
    for t in range(len(out) - 1, -1, -1):
        out[t] = state
        state = trellis[t, state]
