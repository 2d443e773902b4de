"""The engine on the processor. `hmmlab.engine` documents these functions."""

import functools
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.engine.cpu import backward
from hmmlab.engine.cpu import viterbi as max_plus
from hmmlab.engine.cpu.evidence import Source
from hmmlab.engine.cpu.forward import forward as forward_kernel
from hmmlab.engine.cpu.group import Block, Variant
from hmmlab.engine.cpu.job import Job
from hmmlab.engine.cpu.layouts import moves_of, transition_counts
from hmmlab.engine.cpu.numbers import Best, Real
from hmmlab.engine.cpu.short import Call, short
from hmmlab.engine.cuts import divide, halves
from hmmlab.engine.inputs import Chain, Collect, Counts, Evidence, Statistics, Tabulated, added, logs_at
from hmmlab.engine.pieces import NO_ROWS, Part, add_up, empty_totals
from hmmlab.engine.seams import Direction
from hmmlab.engine.settings import thread_count
from hmmlab.engine.threads import spread


def forward(
    chain: Chain, evidence: Evidence, offsets: Ints, output: str = "", out: Floats = NO_ROWS, reverse: bool = False
) -> Floats:
    if not reverse and (call := short(chain, evidence, offsets, Real, output)) and forward_kernel(*call, False, out):
        return call.seams.totals
    job, totals = Job(chain, evidence), empty_totals(chain, offsets)
    closing = (chain.log_start if reverse else chain.log_end)[None]
    for part in divide(job, offsets):
        if not (output or reverse) and _serial(job, part) and part.pieces.length.sum() > job.worth_halving:
            totals[part.sequences[0]] = _from_both_ends(job, part)
            continue
        way = Direction(job, part, reverse=reverse)
        if way.swept and not output:
            way.add_totals(way.swept, totals)
            continue
        seams = way.seams(closing)
        sweep = functools.partial(job.sweep, way.pieces, seams, reverse=reverse, output=output, out=out)
        sweep()
        way.mend(sweep)
        way.add_totals(seams, totals)
    return totals


def _serial(job: Job, part: Part) -> bool:
    """Whether the part is one sequence, whose steps can only be taken in order."""
    return bool(part.warm_up is None and job.size > job.transfer and part.sequences[0] == part.sequences[-1])


def _from_both_ends(job: Job, part: Part) -> float:
    """A sequence's log-likelihood, from a forward and a backward pass that meet at its middle step."""
    first, second = halves(part)
    ahead, back = spread(lambda half: Direction(job, half, reverse=half is second), [first, second])
    middle = ahead.exits[-1] + logs_at(job.evidence, second.pieces.begin[:1])[0] + back.exits[0]
    return float(ahead.log_divisor() + back.log_divisor() + np.logaddexp.reduce(middle))


def _both_ways(job: Job, part: Part) -> list[Direction]:
    """Forward and backward: side by side, if each is a pass through the pieces of one sequence in order.

    Viterbi finds the same path without the backward vectors, so it makes a pass for them only on a spare thread.
    """
    if part.cut and _serial(job, part) and thread_count() > 1:
        return spread(lambda reverse: Direction(job, part, reverse=reverse), [False, True])
    return [Direction(job, part), Direction(job, part, reverse=True, proposals=job.maximising)]


def posterior(chain: Chain, evidence: Evidence, offsets: Ints, out: Floats) -> Floats:
    call = short(chain, evidence, offsets, Real)
    if call and backward.posterior(*call, moves_of(chain, call.variant, True), NO_ROWS, out):
        return call.seams.totals
    job, totals = Job(chain, evidence, passes=3), empty_totals(chain, offsets)
    for part in divide(job, offsets):
        ahead, back = _both_ways(job, part)
        seams = ahead.seams(back.entries)

        def launch(variant: Variant, block: Block, _: Source) -> bool:
            moves = moves_of(chain, variant, False), moves_of(chain, variant, True)
            return backward.posterior(variant, block, part.pieces, seams, *moves, back.exits, out)

        job.run(launch, part.pieces, seams, job.plan(part.pieces))
        if part.cut and np.count_nonzero(mended := ahead.mend() | back.mend()):
            job.run(launch, part.pieces, seams, job.plan(part.pieces, np.flatnonzero(mended)))
        ahead.add_totals(seams, totals)
    return totals


class _Sums(NamedTuple):
    """Counts as the kernels leave them. None stands for zeros."""

    ends: Floats
    dense: Floats | None
    edges: Floats | None
    emissions: Statistics

    def plus(self, other: "_Sums") -> "_Sums":
        def add(a: Floats | None, b: Floats | None) -> Floats | None:
            return b if a is None else a if b is None else np.add(a, b, out=a)

        emissions = added(self.emissions, other.emissions)
        return _Sums(self.ends + other.ends, add(self.dense, other.dense), add(self.edges, other.edges), emissions)


def expect(chain: Chain, evidence: Evidence, offsets: Ints, collect: Collect, weights: Floats) -> tuple[Floats, Counts]:
    table, size = evidence.table if isinstance(evidence, Tabulated) else None, len(chain.start)
    values = evidence.table.values if isinstance(evidence, Tabulated) else evidence.values

    def count(call: Call, exits: Floats, shares: Floats, values: Array) -> _Sums | None:
        tally = backward.Tally(shares, np.zeros((len(call.block.table), size)), np.zeros((2, size)))
        pairs = call.variant.operator.no_pairs(chain)
        if not backward.expected_counts(*call, moves_of(chain, call.variant, True), exits, tally, pairs):
            return None
        rows = tally.rows[: len(values)]
        return _Sums(tally.ends, *pairs, (rows,) if table else collect(values, rows))

    def counts(sums: _Sums) -> Counts:
        emissions = collect(values, sums.emissions[0]) if table else sums.emissions
        return Counts(sums.ends[0], transition_counts(chain, sums.dense, sums.edges), sums.ends[1], emissions)

    call = short(chain, evidence, offsets, Real)
    if call and (all_sums := count(call, NO_ROWS, np.ascontiguousarray(weights, np.float64), values)):
        return call.seams.totals, counts(all_sums)
    job, totals = Job(chain, evidence, passes=4), empty_totals(chain, offsets)
    held = chain.n_edges + (table.logs.size if table else 0)
    found: list[_Sums] = []
    for part in divide(job, offsets):
        ahead, back = _both_ways(job, part)
        seams, shares = ahead.seams(back.entries), weights[part.sequences]

        def launch(variant: Variant, block: Block, source: Source) -> _Sums | None:
            call = Call(variant, block, part.pieces, seams, moves_of(chain, variant, False))
            return count(call, back.exits, shares, source.values)

        plan = job.plan(part.pieces, held=held)
        sums = job.run(launch, part.pieces, seams, plan, add=_Sums.plus)
        if part.cut and np.count_nonzero(mended := ahead.mend() | back.mend()):
            stale = [i for i, task in enumerate(plan.tasks) if any(mended[ids].any() for ids in task)]
            fresh = job.run(
                launch, part.pieces, seams, plan._replace(tasks=[plan.tasks[i] for i in stale]), add=_Sums.plus
            )
            for i, task in zip(stale, fresh, strict=True):
                sums[i] = task
        found += sums
        ahead.add_totals(seams, totals)
    if not found:
        none = np.zeros((2, size))
        return totals, Counts(none[0], transition_counts(chain, None, None), none[1], collect(values[:0], none[:0]))
    return totals, counts(functools.reduce(_Sums.plus, found))


def viterbi(chain: Chain, evidence: Evidence, offsets: Ints, out: Ints) -> Floats:
    if call := short(chain, evidence, offsets, Best):
        paths = max_plus.Paths(out, np.empty(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1))
        max_plus.viterbi(*call, paths)
        return paths.scores
    job, totals = Job(chain, evidence, Best, passes=2), empty_totals(chain, offsets)
    for part in divide(job, offsets):
        pieces, count = part.pieces, len(part.sequences)
        ahead, back = _both_ways(job, part)
        seams, paths = ahead.seams(back.entries), max_plus.Paths(out, np.empty(count, np.int64), np.empty(count))

        def launch(variant: Variant, block: Block, _: Source) -> bool:
            return max_plus.viterbi(variant, block, pieces, seams, moves_of(chain, variant, False), paths)

        def decode(ids: Ints | None = None) -> None:
            job.run(launch, pieces, seams, job.plan(pieces, ids))

        def astray(ids: Ints) -> Bools:
            return np.asarray(paths.lasts[ids] != out[pieces.begin[ids + 1]])

        def stitch(ids: Ints) -> None:
            back.entries[ids] = -np.inf
            back.entries[ids, out[pieces.begin[ids + 1]]] = 0
            decode(ids)

        decode()
        if part.cut:  # the backward scores only propose each piece's last state; the next piece decides it
            ahead.mend(decode)
            back.repair(astray, stitch)
        add_up(part, paths.scores, totals)
    return totals
