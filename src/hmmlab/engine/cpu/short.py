"""One short sequence of symbols needs no plan, which would take several times longer than its kernel."""

from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.engine.cpu.evidence import table_rows
from hmmlab.engine.cpu.group import Block, Variant
from hmmlab.engine.cpu.layouts import moves_of, variant_for
from hmmlab.engine.cpu.numbers import Number
from hmmlab.engine.cpu.operators import Moves
from hmmlab.engine.cuts import SHORTEST_CUT
from hmmlab.engine.inputs import Chain, Evidence, Tabulated
from hmmlab.engine.pieces import NO_ROWS, Pieces, Seams

_ZERO, _YES, _NOTHING = np.zeros(1, np.int64), np.ones(1, np.bool_), np.empty(0)
_MOST_STATES = 1000  # with more, even a short sequence may need cutting to bound its memory


class Call(NamedTuple):
    """The arguments with which every kernel begins."""

    variant: Variant
    block: Block
    pieces: Pieces
    seams: Seams
    moves: Moves


def short(chain: Chain, evidence: Evidence, offsets: Ints, number: type[Number], output: str = "") -> Call | None:
    """The kernel's arguments, or None if the data is not one short sequence of symbols."""
    if not (len(offsets) == 2 and isinstance(evidence, Tabulated) and 0 < len(evidence.rows) <= SHORTEST_CUT):
        return None
    table, rows = evidence
    key = (number, rows.dtype.char, output)
    if key not in chain.layouts:
        if len(chain.start) > _MOST_STATES:
            return None
        variant = variant_for(chain, number, 1, rows.dtype.char, output)
        chain.layouts[key] = variant, moves_of(chain, variant, False)
    variant, moves = chain.layouts[key]
    block = Block(_ZERO, _ZERO, rows, *table_rows(table, number))
    seams = Seams(chain.log_start[None], chain.log_end[None], NO_ROWS, _NOTHING, np.empty(1))
    return Call(variant, block, Pieces(_ZERO, offsets[1:], _YES, _YES), seams, moves)
