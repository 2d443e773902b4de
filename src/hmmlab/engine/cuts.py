"""Where to cut long sequences in time, so that one sequence fills the lanes and the threads."""

import math
from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Bools, Ints
from hmmlab.engine.compiler import jit
from hmmlab.engine.pieces import Job, Part, Pieces, whole
from hmmlab.engine.seams import gaps, guesses_of

SHORTEST_CUT = 512  # steps
CACHED = 2**15  # states times steps of a piece whose group's table stays in the cache
KEPT = 2**19  # states times steps of a piece, at most: the table of eight such is then 32 MB
ALONE = 8  # times as many, for a chain that has no group
FIRST_WARM_UP = 32  # steps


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
    room = limit * (ALONE if len(length) <= 2 else 1)  # the steps that may stay whole
    if longest <= max(min(room, job.worth_cutting), min(limit, max(SHORTEST_CUT, min(total / job.chains, 4 * cached)))):
        yield Part(whole(begin, length), sequences)
        return
    transfer = job.size * total <= job.transfer * longest
    if job.chain.one_way:
        warm_up = None
    else:
        warm_up = _forgetting(
            job, int(begin[length.argmax()]), longest, int(min(longest // 16, limit // 2, job.patience))
        )
    share = total // job.chains + 1
    if warm_up is not None:
        size = min(limit, max(cached, 16 * warm_up), max(share, 2 * warm_up))
    elif transfer:
        size = min(limit, max(share, job.shortest_transfer))
    elif longest <= room:
        size = longest  # nothing to gain from cuts, and room to do without
    else:  # in order; a lone sequence's pieces are the shortest that are worth a launch each
        size = limit if len(length) > 1 else max(limit // 4, math.isqrt(longest))
    if total >= job.chains * size:  # a whole number of rounds of all the lanes
        size = math.ceil(total / (job.chains * math.ceil(total / (job.chains * size))))
    long = length > size + 1
    if np.count_nonzero(long) < len(long):
        yield Part(whole(begin[~long], length[~long]), sequences[~long])
        begin, length, sequences = begin[long], length[long], sequences[long]
    if len(length):
        # A warm-up that is short beside the pieces costs next to nothing, and a failed seam does.
        yield Part(*_cut(begin, length, sequences, size), True, warm_up and max(warm_up, size // 32))


def halves(part: Part) -> tuple[Part, Part]:
    """One sequence's pieces as two sequences, which share a step."""
    begin, length = part.pieces.begin, part.pieces.length
    pieces, sequences = part[:2] if part.cut else _cut(begin, length, part.sequences, int(length[0]) // 2)

    def half(at: slice) -> Part:
        opens = np.arange(len(sequences[at])) == 0
        return Part(Pieces(pieces.begin[at], pieces.length[at], opens, opens[::-1].copy()), sequences[at], True)

    return half(slice(len(sequences) // 2)), half(slice(len(sequences) // 2, None))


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


def _forgetting(job: Job, begin: int, length: int, most: float) -> int | None:
    """The steps after which a guess should have met the true vector, judged at four places of a sequence."""
    places = np.array([begin + i * ((length - 1) // 4) for i in range(1, 5)] * 2)
    steps = max(FIRST_WARM_UP, min(CACHED // 32 // job.size, most // 4))  # with few states, a longer trial is free
    while steps <= most:
        moves = np.array([2 * steps] * 4 + [steps] * 4)
        guesses = guesses_of(job, places - moves, moves + 1)
        gap = gaps(guesses, guesses, np.arange(4), -4, np.empty(4))
        if gap < 1e-4:  # it shrinks geometrically; aim far below SEAM, as other places forget more slowly
            return int(steps * math.log(1e-22) / math.log(max(gap, 1e-14)))
        steps *= 3
    return None
