"""The vectors at the seams of a cut sequence.

A piece needs the forward vector at its first step, and the backward one at its last. Most chains forget:
a run from a flat guess, a little earlier, arrives at the true vector. That is checked at every seam, and
mended where it failed. For chains that do not forget, the vectors come from each piece's transfer
matrix or, with many states, from a pass through the pieces in order.
"""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from hmmlab.arrays import Bools, Floats, Ints
from hmmlab.engine.compiler import inline, jit
from hmmlab.engine.pieces import NO_ROWS, Job, Part, Pieces, Seams, add_up, whole

SEAM = 2e-13  # the relative error allowed in each entry at a seam; later steps cannot enlarge it
ROUNDS = 3  # of mending all bad seams at once, before going through them in order

_NO_SCALES = np.empty(0)


# After a kernel has run, each of NumPy's functions takes some 20 microseconds to come back into the cache,
# so the bookkeeping that every call needs is in a few plain loops.


@inline
def row_maximum(rows: Floats, i: int) -> float:
    top = -np.inf
    for j in range(rows.shape[1]):
        top = max(top, rows[i, j])
    return top


@jit
def _put(rows: Floats, ids: Ints, out: Floats) -> None:
    """out[ids] = the rows, each with a maximum of zero. Impossible rows stay -inf."""
    for n in range(len(ids)):
        top = row_maximum(rows, n)
        for j in range(rows.shape[1]):
            out[ids[n], j] = rows[n, j] - top if top > -np.inf else top


@jit
def gaps(arrived: Floats, guessed: Floats, ids: Ints, step: int, out: Floats) -> float:
    """The largest relative difference between arrived[ids - step] and guessed[ids]: for each, and of all.

    The rows are logarithms, up to a constant, and their rounding is no difference. Nor is an impossible arrival.
    """
    worst = 0.0
    for n, i in enumerate(ids):
        top, other, out[n] = row_maximum(arrived, i - step), row_maximum(guessed, i), 0.0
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


def guesses_of(job: Job, begin: Ints, length: Ints, reverse: bool = False) -> Floats:
    """Where runs from a flat vector arrive."""
    return np.asarray(_exits(job, whole(begin, length), np.zeros((1, job.size)), reverse).exits)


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
        _put(guesses_of(self.job, first, run, self.reverse), self.joined, self.entries)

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
        found = np.empty(len(ids))
        gaps(self.exits, self.entries, ids, self.step, found)
        return found > SEAM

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

    def log_divisor(self) -> float:
        """After a pass through one sequence: the log of all that its last exit has been divided by."""
        return float(self.scales.sum() + self.exits[self.joined - self.step].max(axis=1).sum())

    def add_totals(self, seams: Seams, totals: Floats) -> None:
        """Write the log-likelihoods of the part's sequences."""
        if self.part.cut:
            shares = np.where(self.pieces.closes, seams.totals, self.scales + self.exits.max(axis=1))
            add_up(self.part, shares, totals)
        else:
            add_up(self.part, seams.totals, totals)
