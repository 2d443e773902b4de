"""The recursions for one chain that is carried from call to call, in the engine's arithmetics and operators.

A call costs a tenth of a microsecond for each array that it is given, so these kernels take few.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engine.cpu.layouts import choose, moves_of
from hmmlab.engine.cpu.numbers import Best, Number, Wide, finite
from hmmlab.engine.cpu.operators import Moves, Operator
from hmmlab.engine.cpu.states import Vector
from hmmlab.engine.cpu.tracing import Buffer, Kernel, Size, Variable, give_up, loop, splat, where
from hmmlab.engine.inputs import Chain, Evidence, logs_at

BLOCK = 2**16  # log-likelihoods worked out at a time, which stay in the cache


class Variant(NamedTuple):
    number: type[Number]
    operator: type[Operator[Any]]
    width: int

    def on(self, moves: Moves, size: Size) -> Operator[Any]:
        return self.operator(self.number, moves, size, self.width)

    def vector(self, size: Size) -> Vector[Any]:
        return Vector(self.number, size, self.width)


def bound(
    kernel: Kernel, chain: Chain, number: type[Number], width: int = 1, *, reverse: bool = False
) -> Callable[..., bool]:
    """The kernel with its first two arguments: the variant that suits the chain, and its moves."""
    variant = Variant(number, choose(chain, number, width), width)
    return functools.partial(kernel, variant, moves_of(chain, variant, reverse))


def by_step(table: Buffer, size: Size) -> Buffer:
    """A flat table as rows. One observation's numbers can then be passed as they are."""
    return Buffer(table.pointer, table.element, (table.length // size, size))


@Kernel
def filter_steps(variant: Variant, moves: Moves, memory: Buffer, logs: Buffer, out: Buffer) -> None:
    """Forward steps in `Wide`, which write the filtered probabilities. It gives up before an impossible one.

    `memory` holds K logs of `predicted`, K logs of the filtered probabilities, the call's score and the total.
    `logs` and `out` are flat.
    """
    size = memory.length // 2 - 1
    operator, alpha, predicted = variant.on(moves, size), variant.vector(size), variant.vector(size)
    logs, out, score = by_step(logs, size), by_step(out, size), Variable(0.0)
    for t in loop(logs.length):
        row = logs.row(t)
        # Shifting by a state that cannot be reached would cost the others their digits.
        top = Best.total(lambda: (Best(where(memory[j] > -math.inf, row[j], -math.inf)) for j in loop(size)), 1).value
        give_up(top.equals(-math.inf))
        for j in alpha.states():
            alpha[j] = Wide.from_log(memory[j] + (row[j] - top))
        mass = alpha.sum()
        share = Wide.of(splat(1.0)) / mass
        for j in alpha.states():
            alpha[j] = entry = alpha[j] * share
            out.row(t)[j] = entry.plain()
        operator.apply(alpha, predicted)
        for j in alpha.states():
            memory[j] = predicted[j].log()
        score.value += mass.log() + top
    for j in alpha.states():
        memory[size + j] = alpha[j].log()
    memory[2 * size] = score.value
    memory[2 * size + 1] += score.value


def absorb(predicted: Vector[Best], logs: Buffer, delta: Vector[Best]) -> None:
    """Viterbi's delta from its prediction and a step's log-likelihoods, rounded as the engine rounds them."""
    top = Best.from_log(finite(Best.total(lambda: (Best(logs[j]) for j in delta.states()), 1).value)).value
    for j in delta.states():
        delta[j] = predicted[j] * Best.from_log(logs[j] - top)
    delta.rescale()


@Kernel
def _deltas(
    variant: Variant, moves: Moves, start: Buffer, opens: Buffer, carried: Buffer, logs: Buffer, out: Buffer
) -> None:
    size = start.length
    operator, predicted, delta = variant.on(moves, size), Vector(Best, size, 1, carried), variant.vector(size)
    for t in loop(logs.length):
        for j in loop(where(opens[t] > 0, size, 0)):
            predicted[j] = Best.from_log(start[j])
        absorb(predicted, logs.row(t), delta)
        for j in delta.states():
            out.row(t)[j] = delta[j].value
        operator.apply(delta, predicted)


def spacious(size: int) -> Floats:
    """Zeros for a vector that an operator writes: the dense product writes whole tiles."""
    return np.zeros(size + 8)


def deltas(chain: Chain, evidence: Evidence, opens: Any, out: Floats) -> None:
    """Fill a (T, K) table with Viterbi's scores, up to a constant for each step. `opens` marks the first steps."""
    size = len(chain.start)
    run, carried = bound(_deltas, chain, Best), spacious(size)
    for first in range(0, len(out), chunk := BLOCK // size + 1):
        at = slice(first, first + chunk)
        run(chain.log_start, opens[at].view(np.uint8), carried, np.ascontiguousarray(logs_at(evidence, at)), out[at])
