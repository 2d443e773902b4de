"""Cutting long sequences in time, so that one sequence fills the lanes and the threads.

A piece needs the forward vector at its first step, and the backward one at its last. Most chains forget:
a run from a flat guess, a little earlier, arrives at the true vector. That is checked at every seam, and
mended where it failed. For chains that do not forget, the vectors come from each piece's transfer
matrix or, with many states, from a pass through the pieces in order.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from hmmlab.arrays import Bools, Floats, Ints
from hmmlab.engine.compiler import inline, jit
from hmmlab.engine.inputs import Chain

SHORTEST_CUT = 512  # steps
CACHED = 2**15  # states times steps of a piece whose group's table stays in the cache
KEPT = 2**19  # states times steps of a piece, at most: its group's table is then 32 MB
ALONE = 8  # times as many, for a chain that has no group
FIRST_WARM_UP = 32  # steps
SEAM = 2e-13  # the relative error allowed in each entry at a seam; later steps cannot enlarge it
ROUNDS = 3  # of mending all bad seams at once, before going through them in order

NO_ROWS = np.empty((0, 0))
_NO_SCALES = np.empty(0)


class Pieces(NamedTuple):
    """Stretches of sequences. Neighbours in a sequence share a step, which belongs to the later one."""

    begin: Any
    length: Any  # at least 1
    opens: Any  # whether the piece starts its sequence
    closes: Any  # whether it ends it

    def reversed(self) -> "Pieces":
        return Pieces(self.begin, self.length, self.closes, self.opens)


class Seams(NamedTuple):
    """Each piece's vectors at its two ends, as logarithms. One row serves all the pieces."""

    entries: Any  # `predicted` at the first step
    closings: Any  # beta at the last step
    exits: Any  # out: `predicted` at the last step, rescaled; empty if not wanted
    scales: Any  # out: the log of what `exits` was divided by
    totals: Any  # out: the log of alpha . closing at the last step


class Job(Protocol):
    """What the cuts need of a device, for one question about one chain and its evidence."""

    chain: Chain
    size: int  # the number of states
    maximising: bool  # whether the sum over paths is Viterbi's maximum
    chains: int  # the fewest pieces that keep the device busy
    worth_cutting: float  # the steps of a sequence from which cuts repay their cost
    transfer: int  # transfer matrices pay while they multiply the longest sequence's work by less than this
    shortest_transfer: int  # the fewest steps of a piece that is worth a transfer matrix
    patience: float  # the longest warm-up that is worth looking for

    def sweep(self, pieces: Pieces, seams: Seams, ids: Ints | None = None, *, reverse: bool = False) -> None:
        """Run the forward recursion on some of the pieces, or on all, and fill in their seams."""


class Part(NamedTuple):
    """Pieces to run together: of whole sequences, or of cut ones."""

    pieces: Pieces
    sequences: Ints  # the one that each piece belongs to
    cut: bool = False
    warm_up: int | None = None  # the steps in which the chain forgets, if it does


def whole(begin: Ints, length: Ints) -> Pieces:
    yes = np.empty(len(begin), np.bool_)
    yes.fill(True)
    return Pieces(begin, length, yes, yes)


def divide(job: Job, offsets: Ints, without: Ints | None = None) -> Iterator[Part]:
    """The sequences as pieces, `without` some of them, and without the empty ones."""
    begin = offsets[:-1]
    length, sequences = offsets[1:] - begin, np.arange(len(begin))
    total = int(offsets[-1])
    if without is not None:
        length[without] = 0
        total = int(length.sum())
    if np.count_nonzero(length) < len(length):
        sequences = np.flatnonzero(length)
        begin, length = begin[sequences], length[sequences]
    if not len(length):
        return
    longest = total if len(length) == 1 else int(length.max())
    limit = max(KEPT // job.size, math.isqrt(longest))
    cached = max(CACHED // job.size, SHORTEST_CUT)
    if longest <= min(limit, max(SHORTEST_CUT, job.worth_cutting, min(total / job.chains, 4 * cached))):
        yield Part(whole(begin, length), sequences)
        return
    transfer = job.size * total <= job.transfer * longest
    if transfer and job.size * total <= 10 * job.worth_cutting:  # the matrices cost less than finding out
        warm_up = None
    else:
        warm_up = _forgetting(
            job, int(begin[length.argmax()]), longest, int(min(longest // 16, limit // 2, job.patience))
        )
    share = total // job.chains + 1
    if warm_up is not None:
        size = min(limit, max(cached, 16 * warm_up), max(share, 2 * warm_up))
    else:
        size = min(limit, max(share, job.shortest_transfer) if transfer else longest)
    if warm_up is None and not transfer and len(length) <= 2 and longest <= ALONE * limit:
        size = longest  # nothing to gain from cuts, and room to do without
    if total >= job.chains * size:  # a whole number of rounds of all the lanes
        size = math.ceil(total / (job.chains * math.ceil(total / (job.chains * size))))
    long = length > size + 1
    if np.count_nonzero(long) < len(long):
        yield Part(whole(begin[~long], length[~long]), sequences[~long])
        begin, length, sequences = begin[long], length[long], sequences[long]
    if len(length):
        # A warm-up that is short beside the pieces costs next to nothing, and a failed seam does.
        yield Part(*_cut(begin, length, sequences, size), True, warm_up and max(warm_up, size // 32))


# After a kernel has run, each of NumPy's functions takes some 20 microseconds to come back into the cache,
# so the bookkeeping that every call needs is in a few plain loops.


def _cut(begin: Ints, length: Ints, sequences: Ints, size: int) -> tuple[Pieces, Ints]:
    """Each sequence in nearly equal pieces of at most `size` transitions, and each piece's sequence."""
    room = int(length.sum()) // size + len(length)
    numbers, flags = np.empty((3, room), np.int64), np.empty((2, room), np.bool_)
    count = _fill_cuts(begin, length, sequences, size, numbers, flags)
    return Pieces(*numbers[:2, :count], *flags[:, :count]), numbers[2, :count]


@jit
def _fill_cuts(begin: Ints, length: Ints, sequences: Ints, size: int, numbers: Ints, flags: Bools) -> int:
    n = 0
    for i in range(len(begin)):
        first, moves = begin[i], length[i] - 1
        for left in range((moves + size - 1) // size, 0, -1):
            own = (moves + left - 1) // left  # the longer pieces come first, as the lanes want them
            numbers[0, n], numbers[1, n], numbers[2, n] = first, own + 1, sequences[i]
            flags[0, n], flags[1, n] = first == begin[i], left == 1
            first, moves, n = first + own, moves - own, n + 1
    return n


@inline
def _top(rows: Floats, i: int) -> float:
    top = -np.inf
    for j in range(rows.shape[1]):
        top = max(top, rows[i, j])
    return top


@jit
def _put(rows: Floats, ids: Ints, out: Floats) -> None:
    """out[ids] = the rows, each with a maximum of zero. Impossible rows stay -inf."""
    for n in range(len(ids)):
        top = _top(rows, n)
        for j in range(rows.shape[1]):
            out[ids[n], j] = rows[n, j] - top if top > -np.inf else top


@jit
def _gaps(arrived: Floats, guessed: Floats, ids: Ints, step: int, out: Floats) -> float:
    """The largest relative difference between arrived[ids - step] and guessed[ids]: for each, and of all.

    The rows are logarithms, up to a constant, and their rounding is no difference. Nor is an impossible arrival.
    """
    worst = 0.0
    for n, i in enumerate(ids):
        top, other, out[n] = _top(arrived, i - step), _top(guessed, i), 0.0
        for j in range(arrived.shape[1] if top > -np.inf else 0):
            a, b = arrived[i - step, j] - top, guessed[i, j] - (other if other > -np.inf else 0.0)
            if a != b:
                out[n] = max(out[n], abs(a - b) + 1e-15 * max(a, b))
        worst = max(worst, out[n])
    return worst


def _exits(job: Job, pieces: Pieces, entries: Floats, reverse: bool) -> Seams:
    count = len(pieces.begin)
    seams = Seams(entries, np.zeros((1, job.size)), np.empty((count, job.size)), np.empty(count), np.empty(count))
    job.sweep(pieces, seams, reverse=reverse)
    return seams


def _guesses(job: Job, begin: Ints, length: Ints, reverse: bool = False) -> Floats:
    """Where runs from a flat vector arrive."""
    return np.asarray(_exits(job, whole(begin, length), np.zeros((1, job.size)), reverse).exits)


def _forgetting(job: Job, begin: int, length: int, most: float) -> int | None:
    """The steps after which a guess should have met the true vector, judged at four places of a sequence."""
    places = np.array([begin + i * ((length - 1) // 4) for i in range(1, 5)] * 2)
    steps = max(FIRST_WARM_UP, min(CACHED // 32 // job.size, most // 4))  # with few states, a longer trial is free
    while steps <= most:
        moves = np.array([2 * steps] * 4 + [steps] * 4)
        guesses = _guesses(job, places - moves, moves + 1)
        gap = _gaps(guesses, guesses, np.arange(4), -4, np.empty(4))
        if gap < 1e-4:  # it shrinks geometrically; aim far below SEAM, as other places forget more slowly
            return int(steps * math.log(1e-22) / math.log(max(gap, 1e-14)))
        steps *= 3
    return None


@jit
def _chain_together(entries: Floats, matrices: Floats, ids: Ints, step: int, maximising: bool) -> None:
    """In order, set the entry of piece ids[n] to that of the piece before it, times matrices[n], normalised."""
    for turn in range(len(ids)):
        n = turn if step > 0 else len(ids) - 1 - turn
        top = -np.inf
        for j in range(entries.shape[1]):
            total = -np.inf
            for i in range(entries.shape[1]):
                term = entries[ids[n] - step, i] + matrices[n, i, j]
                total = max(total, term) if maximising else np.logaddexp(total, term)
            entries[ids[n], j], top = total, max(top, total)
        for j in range(entries.shape[1]):
            entries[ids[n], j] -= top if top > -np.inf else 0.0


class Direction:
    """The vectors with which a part's pieces are entered, in one direction of time.

    If they are only `proposals`, they are flat where the chain does not forget.
    """

    swept: Seams | None = None
    """The results of all the pieces, where finding their entries took a pass through them."""

    def __init__(self, job: Job, part: Part, *, reverse: bool = False, proposals: bool = False) -> None:
        self.job, self.part, self.reverse = job, part, reverse
        self.pieces = part.pieces.reversed() if reverse else part.pieces
        self.step = -1 if reverse else 1
        count = len(part.sequences)
        first = job.chain.log_end if reverse else job.chain.log_start
        if not part.cut:
            self.entries, self.exits, self.scales = first[None], NO_ROWS, _NO_SCALES
            return
        self.entries, self.exits, self.scales = (
            np.empty((count, job.size)),
            np.empty((count, job.size)),
            np.empty(count),
        )
        self.entries[:] = first
        self.joined = (~self.pieces.opens).nonzero()[0]
        """The pieces that carry on from another."""
        self.certain = part.warm_up is None
        if part.warm_up is not None:
            self._warm_up(part.warm_up)
        elif proposals:
            self.entries[self.joined] = 0
        elif self._transfer_pays():
            self.transfer()
        else:
            self.swept = seams = self.seams((job.chain.log_start if reverse else job.chain.log_end)[None])
            job.sweep(self.pieces, seams, np.flatnonzero(self.pieces.opens), reverse=reverse)
            for ids in self._in_order():
                self._carry(ids)
                job.sweep(self.pieces, seams, ids, reverse=reverse)

    def seams(self, closings: Floats | None = None) -> Seams:
        closings = np.zeros((1, self.job.size)) if closings is None else closings
        return Seams(self.entries, closings, self.exits, self.scales, np.empty(len(self.part.sequences)))

    def _warm_up(self, steps: int) -> None:
        before = self.joined - self.step
        begin, length = self.pieces.begin[before], self.pieces.length[before]
        run = np.minimum(length, steps + 1)
        first = begin if self.reverse else begin + length - run
        _put(_guesses(self.job, first, run, self.reverse), self.joined, self.entries)

    def _transfer_pays(self) -> bool:
        return bool(self.job.size * len(self.entries) <= self.job.transfer * np.bincount(self.part.sequences).max())

    def transfer(self) -> None:
        """Run each piece from each single state, and chain the resulting matrices together."""
        size, before = self.job.size, self.joined - self.step
        units = np.tile(np.where(np.eye(size), 0.0, -np.inf), (len(before), 1))
        runs = whole(self.pieces.begin[before].repeat(size), self.pieces.length[before].repeat(size))
        seams = _exits(self.job, runs, units, self.reverse)
        scales = seams.scales.reshape(-1, size)
        _put(scales, np.arange(len(scales)), scales)
        matrices = seams.exits.reshape(-1, size, size) + scales[:, :, None]
        _chain_together(self.entries, matrices, self.joined, self.step, self.job.maximising)
        self.certain = True

    def _in_order(self) -> Iterator[Ints]:
        """The second pieces of all sequences, then the third, and so on."""
        ids = np.flatnonzero(self.pieces.opens)
        while len(ids := ids[~self.pieces.closes[ids]] + self.step):
            yield ids

    def _carry(self, ids: Ints) -> None:
        _put(self.exits[ids - self.step], ids, self.entries)

    def _broken(self, ids: Ints) -> Bools:
        gaps = np.empty(len(ids))
        _gaps(self.exits, self.entries, ids, self.step, gaps)
        return gaps > SEAM

    def mend(self, rerun: Callable[[Ints], None] | None = None) -> Bools:
        """After a run of all pieces, rerun those whose guess was wrong. Returns which they were."""
        if not self.part.cut or self.certain or not np.count_nonzero(self._broken(self.joined)):
            return np.zeros(len(self.part.sequences), np.bool_)
        run = rerun or functools.partial(self.job.sweep, self.pieces, self.seams(), reverse=self.reverse)

        def redo(ids: Ints) -> None:
            self._carry(ids)
            run(ids)

        # A chain can seem to forget, and not. Piece by piece is slow: stop once it has cost as much as the matrices.
        cost = self.job.size * len(self.entries) / self.job.chains if self._transfer_pays() else math.inf
        redone = self.repair(self._broken, redo, cost)
        if not (redone.any() and self._broken(self.joined).any()):
            return redone
        self.transfer()
        run(self.joined)
        return np.asarray(~self.pieces.opens)

    def repair(self, broken: Callable[[Ints], Bools], redo: Callable[[Ints], None], most: float = math.inf) -> Bools:
        """Redo pieces until none disagrees with the one that it carries on from, or `most` were redone in order."""
        redone, rounds = np.zeros(len(self.entries), np.bool_), 0

        def fix(ids: Ints) -> bool:
            ids = ids[broken(ids)]
            if len(ids):
                redo(ids)
                redone[ids] = True
            return bool(len(ids))

        if all(fix(self.joined) for _ in range(ROUNDS)):
            for ids in self._in_order():
                if rounds >= most:
                    break
                rounds += fix(ids)
        return redone

    def add_totals(self, seams: Seams, totals: Floats) -> None:
        """Write the log-likelihoods of the part's sequences."""
        if self.part.cut:
            shares = np.where(self.pieces.closes, seams.totals, self.scales + self.exits.max(axis=1))
            add_up(self.part, shares, totals)
        else:
            add_up(self.part, seams.totals, totals)


def empty_totals(chain: Chain, offsets: Ints) -> Floats:
    """The log-likelihood that each sequence keeps if it is empty."""
    totals = np.zeros(len(offsets) - 1)
    return totals if chain.end is None else totals - np.inf


def add_up(part: Part, shares: Floats, totals: Floats) -> None:
    """Write each sequence's sum of its pieces' shares."""
    if part.cut:
        firsts = part.pieces.opens.nonzero()[0]
        totals[part.sequences[firsts]] = np.add.reduceat(shares, firsts)
    else:
        totals[part.sequences] = shares
