"""The backward recursion, and with it the posterior and Baum-Welch's expected counts.

    beta[t] = A @ (evidence[t + 1] * beta[t + 1])        gamma[t] = alpha[t] * beta[t] / Z[t]
    xi[t, i, j] = alpha[t, i] * A[i, j] * evidence[t + 1, j] * beta[t + 1, j] / Z[t]

Z[t] = alpha[t] . beta[t] is worked out anew after each rescaling, so the scales of alpha and beta need no record.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from hmmlab.engine.cpu.forward import AHEAD, NORMALISER, Forward, rescales
from hmmlab.engine.cpu.group import Block, Group, Variant
from hmmlab.engine.cpu.operators import Moves, Pairs
from hmmlab.engine.cpu.states import Span, Vector
from hmmlab.engine.cpu.tracing import Buffer, Kernel, Value, leave, loop, splat, when, where
from hmmlab.engine.pieces import Pieces, Seams


class Backward:
    def __init__(self, group: Group[Any], forward: Forward[Any], moves: Moves, exits: Buffer) -> None:
        self.group, self.forward, self.exits, self.operator = group, forward, exits, group.operator(moves)
        self.beta, self.ahead = group.vector(), group.vector()  # ahead: evidence * beta, one step later

    def steps(self) -> Iterator[tuple[Value, Any]]:
        """Run forward, then yield each step from the last to the first, with its 1 / Z."""
        group, beta, ahead = self.group, self.beta, self.ahead
        self.forward.run()
        one = group.number.of(splat(1.0, group.width))
        for span in beta.spans():
            beta[span] = ahead[span] = one
        share, first = Vector(group.number, 1, group.width), splat(0)
        for back in loop(group.steps):
            t = group.steps - 1 - back
            with group.ending(t) as ending:
                for span in beta.spans():
                    entry = self.forward.closing[span].masked(ending, beta[span])
                    beta.settle()  # or LLVM makes it a masked store, which is very slow on AMD's processors
                    beta[span] = entry
            with when(rescales(t + 1) | group.may_end(t)):
                normaliser = self.forward.alpha(t).dot(beta)
                normaliser.require(NORMALISER, t <= group.last)
                share[first] = one / normaliser
            yield t, share[first]
            with when(rescales(t)):
                beta.rescale()
            leave(t.equals(0))
            for j, evidence in group.evidence(t):
                ahead[j] = beta[j] * evidence
            self.operator.advance(ahead, beta)
        if group.variant.exits:
            group.write(self.exits, beta, group.real)


def _passes(
    variant: Variant, block: Block, pieces: Pieces, seams: Seams, moves: Moves, back: Moves, exits: Buffer
) -> Backward:
    group: Group[Any] = Group(variant, block, pieces, seams.entries.shape[1])
    return Backward(group, Forward(group, moves, seams, keep=True), back, exits)


@Kernel
def posterior(
    variant: Variant, block: Block, pieces: Pieces, seams: Seams, moves: Moves, back: Moves, exits: Buffer, out: Buffer
) -> None:
    """Write gamma to each step's row of `out`."""
    backward = _passes(variant, block, pieces, seams, moves, back, exits)
    for _ in backward.group:
        for t, share in backward.steps():
            alpha = backward.forward.alpha(t)
            if not backward.beta.in_registers:  # with fewer states, the processor fetches in time by itself
                backward.operator.soon = backward.group.near(out, t - AHEAD)
            backward.group.emit(out, t, lambda j: (alpha[j] * share * backward.beta[j]).plain())


class Tally(NamedTuple):
    weights: Any  # of each piece
    rows: Any  # out: gamma, summed by row of the evidence table
    ends: Any  # out: gamma, summed over the sequences' first steps (row 0) and their last steps (row 1)


@Kernel
def expected_counts(
    variant: Variant,
    block: Block,
    pieces: Pieces,
    seams: Seams,
    moves: Moves,
    back: Moves,
    exits: Buffer,
    tally: Tally,
    pairs: Pairs,
) -> None:
    """Add gamma to the tally and xi to the pairs."""
    backward = _passes(variant, block, pieces, seams, moves, back, exits)
    group, before = backward.group, backward.group.vector()
    backward.operator.open_pairs(pairs)
    for _ in group:
        weight = group.number.of(group.field(tally.weights))
        for t, unweighted in backward.steps():
            alpha, share = backward.forward.alpha(t), (unweighted * weight).masked(t < group.owned)

            def gamma(j: Value | Span) -> Value:
                value: Value = (alpha[j] * share * backward.beta[j]).plain()
                return value

            def add_to_end(row: int, lanes: Value) -> None:
                for j in before.states():
                    tally.ends.row(row)[j] += where(lanes, gamma(j), 0.0).sum()

            group.prefetch(t - AHEAD, group.shaped(tally.rows))
            group.scatter(group.rows(group.shaped(tally.rows), t), gamma, add=True)
            with when(t.equals(0), rarely=True):
                add_to_end(0, group.field(pieces.opens) > 0)
            with group.ending(t) as ending:
                add_to_end(1, ending)
            moving = share.masked(t < group.last)
            for j in before.spans():
                before[j] = alpha[j] * moving
            backward.operator.add_pairs(before, backward.ahead)
    backward.operator.close_pairs()
