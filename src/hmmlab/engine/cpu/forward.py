"""The forward recursion, in any arithmetic and either direction of time.

    alpha[t] = predicted[t] * evidence[t]        predicted[t + 1] = alpha[t] @ A

Run in reverse, on the transposed matrix and from the end probabilities, `predicted` is the textbook's beta.
"""

from collections.abc import Iterator
from typing import Any, Generic

from hmmlab.engine.cpu.group import Block, Group, Variant
from hmmlab.engine.cpu.numbers import FLOOR, N
from hmmlab.engine.cpu.operators import LANES, Moves
from hmmlab.engine.cpu.rows import put
from hmmlab.engine.cpu.states import Vector
from hmmlab.engine.cpu.tracing import Buffer, Kernel, Value, Variable, leave, loop, scratch, splat, when, where
from hmmlab.engine.pieces import Pieces, Seams

AHEAD = 4  # steps by which rows are fetched early
RESCALE = 8  # steps between rescalings; a vector that falls too far between two trips the guard

# Products under 1e-308 are lost. Normalised by no less than this, they are probabilities under 1e-258.
NORMALISER = 1e-50


def rescales(t: Value) -> Value:
    return (t % RESCALE).equals(RESCALE - 1)


class Forward(Generic[N]):
    def __init__(self, group: Group[N], moves: Moves, seams: Seams, *, keep: bool) -> None:
        self.group, self.seams, self.operator = group, seams, group.operator(moves)
        self.predicted, self.closing, self._latest = group.vector(), group.vector(), group.vector()
        row = group.size * (group.number.PARTS * group.width)
        row = (row + (LANES - 1)) // LANES * LANES if group.variant.across else row  # whole tiles are read
        self._kept = scratch(group.longest, row) if keep else None

    def alpha(self, t: Value) -> Vector[N]:
        """The vector of step t, which must be the latest unless all are kept."""
        return self._latest if self._kept is None else self.group.vector(self._kept.row(t))

    def steps(self) -> Iterator[Value]:
        """Advance the group from its entries, and yield each step while its vectors are at hand."""
        group, seams, predicted = self.group, self.seams, self.predicted
        group.read(seams.entries, predicted)
        group.read(seams.closings, self.closing)
        scale, exit_scale, total = (Variable(0.0, group.width) for _ in range(3))
        for t in loop(group.steps):
            with when(rescales(t)):
                scale.value += predicted.rescale()
            if group.variant.exits:
                with group.ending(t) as ending:
                    divisor = scale.value + group.write(seams.exits, predicted, ending)
                    exit_scale.value = where(ending, divisor, exit_scale.value)
            group.prefetch(t + AHEAD)
            group.add_shift(t, scale)
            alpha = self.alpha(t)
            for j, evidence in group.evidence(t):
                alpha[j] = predicted[j] * evidence
            yield t
            with group.ending(t) as ending:
                likelihood = alpha.dot(self.closing)
                likelihood.require(FLOOR, ending)
                total.value = where(ending, scale.value + likelihood.log(), total.value)
            leave(t + 1 >= group.steps)
            self.operator.advance(alpha, predicted)
        group.record(seams.totals, total.value)
        if group.variant.exits:
            group.record(seams.scales, exit_scale.value)

    def run(self) -> None:
        for _ in self.steps():
            pass


@Kernel
def forward(
    variant: Variant, block: Block, pieces: Pieces, seams: Seams, moves: Moves, reverse: Value, out: Buffer
) -> None:
    """The seams' outputs, and for each step a row of `out`, as `variant.output` says.

    - "filtered": P(state | the observations up to this one)
    - "predicted": log P(state | the observations before this one)
    - "scores": log P(this observation | those before it), in one column
    """
    group: Group[Any] = Group(variant, block, pieces, seams.entries.shape[1], reverse)
    recursion = Forward(group, moves, seams, keep=False)
    predicted = recursion.predicted
    for _ in group:
        for t in recursion.steps():
            alpha = recursion.alpha(t)
            if variant.output in ("filtered", "scores"):
                mass = alpha.sum()
                mass.require(NORMALISER, t < group.owned)
            if variant.output == "filtered":
                share = group.number.of(splat(1.0)) / mass
                group.emit(out, t, lambda j: (alpha[j] * share).plain())
            if variant.output == "scores":
                group.add_shift(t, score := Variable((mass / predicted.sum()).log()))
                put(group.places(out, t), splat(0), [score.value])
            if variant.output == "predicted":
                for j in predicted.states():
                    predicted[j].require(FLOOR)  # an entry vector has not been through the guard
                share = group.number.of(splat(1.0)) / predicted.sum()
                group.emit(out, t, lambda j: (predicted[j] * share).log())
