"""A job too small to cut or to share needs no plan, which would take several times longer than its kernel."""

import functools
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.engine.cpu import costs
from hmmlab.engine.cpu.evidence import whole_block
from hmmlab.engine.cpu.group import Block, Variant
from hmmlab.engine.cpu.layouts import moves_of, variant_for, width_for
from hmmlab.engine.cpu.numbers import Number
from hmmlab.engine.cpu.operators import LANES, Moves
from hmmlab.engine.cuts import SHORTEST_CUT
from hmmlab.engine.inputs import Chain, Evidence, Tabulated
from hmmlab.engine.pieces import NO_ROWS, Pieces, Seams, whole

_ZERO, _NOTHING = np.zeros(1, np.int64), np.empty(0)
_MOST_STATES = 1000  # with more, even a short sequence may need cutting to bound its memory


class Call(NamedTuple):
    """The arguments with which every kernel begins."""

    variant: Variant
    block: Block
    pieces: Pieces
    seams: Seams
    moves: Moves


@functools.lru_cache(maxsize=256)
def _shape(size: int, steps: int, alone: bool, tabulated: bool) -> tuple[Pieces, bool] | None:
    """If a job is small: all its steps as one piece, and whether it is worth unrolling."""
    step = costs.step_time(size, size * size, tabulated)
    most = costs.worth_cutting(size, step, tabulated)
    most = max(most, SHORTEST_CUT) if alone else min(most, costs.SHORTEST_BLOCK / step)
    if not 0 < steps <= most or size > _MOST_STATES:
        return None
    return whole(_ZERO, np.array([steps])), costs.worth_unrolling(1 if alone else LANES, steps, steps * step)


def short(chain: Chain, evidence: Evidence, offsets: Ints, number: type[Number], output: str = "") -> Call | None:
    """The kernel's arguments, or None if the job is not small, or has an empty sequence."""
    count = len(offsets) - 1
    if not (shape := _shape(len(chain.start), offsets.item(-1), count == 1, isinstance(evidence, Tabulated))):
        return None
    pieces, unroll = shape
    if count == 1:
        ids, firsts, width = _ZERO, _ZERO, 1
    else:
        pieces = whole(offsets[:-1], offsets[1:] - offsets[:-1])
        ids = (-pieces.length).argsort(kind="stable")
        firsts, width = offsets[ids], width_for(chain, number, count, groups=1)
        if not pieces.length[ids[-1]]:
            return None
    block = whole_block(evidence, number, ids, firsts)
    key = (number, width, block.rows.dtype.char, output, unroll)
    if key not in chain.layouts:
        variant = variant_for(chain, *key)
        chain.layouts[key] = variant, moves_of(chain, variant, False)
    variant, moves = chain.layouts[key]
    seams = Seams(chain.log_start[None], chain.log_end[None], NO_ROWS, _NOTHING, np.empty(count))
    return Call(variant, block, pieces, seams, moves)
