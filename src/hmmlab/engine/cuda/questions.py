"""The engine on a GPU. `hmmlab.engine` documents these functions.

The processor answers for the sequences that plain floats cannot do, for models of more states than a
tile holds, and for the outputs that have no kernel.
"""

import functools
import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from hmmlab.arrays import Array, Bools, Floats, Ints, spans
from hmmlab.engine.cpu import questions as cpu
from hmmlab.engine.cuda import device, tally
from hmmlab.engine.cuda.job import MOST_STATES, Job, UnderflowError
from hmmlab.engine.cuda.windows import Window, blocks
from hmmlab.engine.cuts import divide
from hmmlab.engine.inputs import Chain, Collect, Counts, Evidence, Statistics, Tabulated, added, on_host, part
from hmmlab.engine.pieces import NO_ROWS, Part, add_up, empty_totals
from hmmlab.engine.seams import Direction
from hmmlab.engine.tensors import Tensor, host, is_tensor
from hmmlab.engine.threads import spread

Result = TypeVar("Result")

ATTEMPTS = 3  # on the card, each without the sequences that spoilt the one before

# One question at a time: each may fill the card's memory, and Triton's interpreter is not safe under threads.
_card = threading.Lock()


class _Rest(NamedTuple):
    """The sequences that are left for the processor."""

    sequences: Ints
    steps: slice | Ints
    evidence: Evidence
    offsets: Ints

    def fill(self, out: Array | Tensor, question: Callable[[Array], Floats]) -> Floats:
        """Have a question write these steps' rows of `out`, and return its totals."""
        if isinstance(out, np.ndarray) and (isinstance(self.steps, slice) or not out.size):
            return question(out)
        rows = np.empty((int(self.offsets[-1]), *out.shape[1:]), host(out[:0]).dtype)
        totals = question(rows)
        if is_tensor(out):
            at = self.steps if isinstance(self.steps, slice) else device.upload(self.steps, device.place(out))
            out[at] = device.upload(rows, device.place(out))
        else:
            out[self.steps] = rows
        return totals


def _everything(evidence: Evidence, offsets: Ints) -> _Rest:
    return _Rest(np.arange(len(offsets) - 1), slice(None), on_host(evidence), offsets)


def _attempt(
    work: Callable[[Job, Part], Result], chain: Chain, evidence: Evidence, offsets: Ints, *, maximising: bool = False
) -> tuple[list[Result], _Rest | None]:
    """The result of `work` on each part of the sequences that the card can do, and the rest."""
    if len(chain.start) > MOST_STATES or not offsets[-1]:
        return [], _everything(evidence, offsets)
    left = np.empty(0, np.int64)
    with _card:
        job = Job(chain, evidence, maximising=maximising)
        for _ in range(ATTEMPTS):
            try:
                results = [work(job, some) for some in divide(job, offsets, left)]
                break
            except UnderflowError as error:
                left = np.union1d(left, np.searchsorted(offsets, error.steps, side="right") - 1)
        else:
            results = []
    if not results:
        return [], _everything(evidence, offsets)
    if not len(left):
        return results, None
    lengths = np.diff(offsets)[left]
    steps = spans(offsets[left], lengths)
    return results, _Rest(left, steps, on_host(part(evidence, steps)), np.append(0, np.cumsum(lengths)))


def forward(
    chain: Chain, evidence: Evidence, offsets: Ints, output: str = "", out: Floats = NO_ROWS, reverse: bool = False
) -> Floats:
    if reverse or output not in ("", "filtered"):
        return cpu.forward(chain, on_host(evidence), offsets, output, out, reverse)
    totals = empty_totals(chain, offsets)

    def work(job: Job, some: Part) -> None:
        way = Direction(job, some)
        seams = way.seams(chain.log_end[None])

        def filtered(ids: Ints | None = None) -> None:
            for window in job.windows.of(some.pieces, ids):
                with window.writing(out) as table:
                    job.advance(window, seams, output, table)

        run = filtered if output else functools.partial(job.sweep, some.pieces, seams)
        run()
        way.mend(run)
        way.add_totals(seams, totals)

    if rest := _attempt(work, chain, evidence, offsets)[1]:
        totals[rest.sequences] = rest.fill(
            out, functools.partial(cpu.forward, chain, rest.evidence, rest.offsets, output)
        )
    return totals


class _Passes:
    """Forward, then backward. Their guesses at the seams are checked afterwards."""

    def __init__(self, job: Job, some: Part) -> None:
        self.job, self.ahead, self.back = job, Direction(job, some), Direction(job, some, reverse=True)
        self.seams = self.ahead.seams(job.chain.log_end[None])

    def smooth(self, window: Window, table: Tensor, weights: Floats | None = None) -> Tensor:
        """Write gamma to the table, and return what `Job.advance` does."""
        self.job.advance(window, self.seams, "alpha", table)
        return self.job.advance(window, self.back.seams(), "gamma", table, reverse=True, weights=weights)

    def mend(self) -> Bools:
        """The pieces that were smoothed from a wrong guess, and now have the right vectors."""
        return self.ahead.mend() | self.back.mend()


def posterior(chain: Chain, evidence: Evidence, offsets: Ints, out: Floats) -> Floats:
    totals = empty_totals(chain, offsets)

    def work(job: Job, some: Part) -> None:
        passes = _Passes(job, some)

        def run(ids: Ints | None = None) -> None:
            for window in job.windows.of(some.pieces, ids):
                with window.writing(out) as table:
                    passes.smooth(window, table)

        run()
        if (mended := passes.mend()).any():
            run(np.flatnonzero(mended))
        passes.ahead.add_totals(passes.seams, totals)

    if rest := _attempt(work, chain, evidence, offsets)[1]:
        totals[rest.sequences] = rest.fill(out, functools.partial(cpu.posterior, chain, rest.evidence, rest.offsets))
    return totals


def _emissions(job: Job, span: slice, gamma: Tensor, collect: Collect) -> Statistics:
    """A window's statistics; or, for a table, gamma summed by row."""
    windows, evidence = job.windows, job.windows.evidence
    if isinstance(evidence, Tabulated):

        def sort() -> tally.Sorting:
            return tally.sort(windows.values(span))

        rows = np.zeros(evidence.table.logs.shape)
        tally.add_by_row(gamma, device.kept(windows.data, (job.place, "sort"), sort) if windows.whole else sort(), rows)
        return (rows,)
    if evidence.portable:
        return collect(windows.values(span), gamma)
    values = host(evidence.values[span])
    return functools.reduce(added, spread(lambda at: collect(values[at], host(gamma[at])), blocks(*gamma.shape)))


def expect(chain: Chain, evidence: Evidence, offsets: Ints, collect: Collect, weights: Floats) -> tuple[Floats, Counts]:
    totals = empty_totals(chain, offsets)

    def work(job: Job, some: Part) -> Statistics:
        passes, shares = _Passes(job, some), weights[some.sequences]

        def count(window: Window) -> Statistics:
            gamma = window.empty(job.size).zero_()  # the steps of other pieces count for nothing
            pairs = passes.smooth(window, gamma, shares)
            begin, length, opens, closes = window.packed.T
            start, end = (
                (gamma[at] * own[:, None]).sum(0) for at, own in ((begin, opens), (begin + length - 1, closes))
            )
            return host(start), host(pairs), host(end), _emissions(job, window.span, gamma, collect)

        sums = functools.reduce(added, map(count, job.windows.of(some.pieces)))
        if passes.mend().any():
            sums = functools.reduce(added, map(count, job.windows.of(some.pieces)))
        passes.ahead.add_totals(passes.seams, totals)
        return sums

    sums, rest = _attempt(work, chain, evidence, offsets)
    found = []
    if sums:
        start, pairs, end, emissions = functools.reduce(added, sums)
        sources, targets, probs = chain.edges
        emissions = collect(evidence.table.values, emissions[0]) if isinstance(evidence, Tabulated) else emissions
        found.append(Counts(start, chain.on_edges(pairs[sources, targets] * probs), end, emissions))
    if rest:
        totals[rest.sequences], counts = cpu.expect(
            chain, rest.evidence, rest.offsets, collect, weights[rest.sequences]
        )
        found.append(counts)
    return totals, functools.reduce(Counts.plus, found)


def viterbi(chain: Chain, evidence: Evidence, offsets: Ints, out: Ints) -> Floats:
    totals = empty_totals(chain, offsets)

    def work(job: Job, some: Part) -> None:
        ahead, back = Direction(job, some), Direction(job, some, reverse=True)
        seams, ends = ahead.seams(back.entries), np.empty((3, len(some.sequences)))
        firsts, lasts, scores = ends

        def decode(ids: Ints | None = None) -> None:
            for window in job.windows.of(some.pieces, ids):
                with window.writing(out) as path:
                    ends[:, window.ids] = job.decode(window, seams, path)

        def stitch(ids: Ints) -> None:
            back.entries[ids] = -np.inf
            back.entries[ids, firsts[ids + 1].astype(np.int64)] = 0
            decode(ids)

        decode()
        if some.cut:  # the backward scores only propose each piece's last state; the next piece decides it
            ahead.mend(decode)
            if ahead.certain and not back.certain:  # the chain only seemed to forget, so the proposals are wrong too
                back.transfer()
                decode()
            back.repair(lambda ids: lasts[ids] != firsts[ids + 1], stitch)
        add_up(some, scores, totals)

    if rest := _attempt(work, chain, evidence, offsets, maximising=True)[1]:
        totals[rest.sequences] = rest.fill(out, functools.partial(cpu.viterbi, chain, rest.evidence, rest.offsets))
    return totals
