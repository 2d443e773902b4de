"""Which operator a chain gets, and the matrix and its counts in that operator's layout."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engine.cpu.banded import Banded, strips
from hmmlab.engine.cpu.dense import Dense
from hmmlab.engine.cpu.group import Variant
from hmmlab.engine.cpu.numbers import FAINTEST_MOVE, Best, Crisp, Number, Wide
from hmmlab.engine.cpu.operators import LANES, Moves, Operator
from hmmlab.engine.cpu.pruned import Pruned
from hmmlab.engine.cpu.sparse import Mixed, Sparse
from hmmlab.engine.cpu.states import HELD, REGISTER, SPAN
from hmmlab.engine.inputs import Chain

MANY = 32  # states, from which one chain alone fills the registers well
LARGE = 100  # states, from which a matrix is so slow to fetch that more chains should share it
WIDEST = max(LANES, 2 * REGISTER)  # chains of a group


def arithmetics(chain: Chain, first: type[Number]) -> Iterator[type[Number]]:
    """Those to try, in the order of their speed."""
    yield first
    if chain.edges.probs.min(initial=1) >= FAINTEST_MOVE:
        yield Crisp
    yield Wide


def choose(chain: Chain, number: type[Number], width: int) -> type[Operator[Any]]:
    """The cheapest operator for so many lanes.

    An edge costs about four entries of a tile, and in `Wide` about ten. With one chain, a tile still fills the
    registers and an edge does not; a strip, which is only for one chain, costs about four edges.
    """
    size, edges = len(chain.start), chain.n_edges
    if width == 1 and size >= MANY and 4 * edges <= size * size and 4 * len(strips(chain).sources) <= edges:
        return Banded
    if number is Wide:
        return Sparse if 10 * edges <= size * (size + 18) else Mixed
    if size > 8 and (16 if width == 1 else 4) * edges <= size * size:
        return Sparse
    # Pruning gives up the lanes, and with zeros in the matrix it may find little to leave out.
    # The wider the registers, the more states it needs to beat whole tiles.
    fewest = SPAN + 4 * REGISTER if width == 1 else 42 + 2 * REGISTER if edges == size * size else 150
    return Pruned if number is Best and size >= fewest else Dense


def width_for(chain: Chain, number: type[Number], chains: int, groups: int) -> int:
    """How many of so many chains should advance together, if they are to make at least so many groups."""
    size = len(chain.start)
    if chains == 1 or (together := choose(chain, number, LANES)) is Pruned:  # each chain prunes other states
        return 1
    if size < MANY:
        return 1 if chains == 2 else LANES
    if (chains <= 4 or size >= 512) and choose(chain, number, 1) is Banded:  # a group's vectors would outgrow the cache
        return 1
    if together is Dense and size >= LARGE and chains >= groups * WIDEST:
        return WIDEST
    return min(1 << ((chains - 1) // groups).bit_length(), LANES)


def variant_for(
    chain: Chain, number: type[Number], width: int, dtype: str, output: str, unroll: bool = False
) -> Variant:
    """With `unroll`, a model of few states gets kernels for its size, which keep its vectors in registers."""
    size, operator = len(chain.start), choose(chain, number, width)
    most = LANES if number is Wide else SPAN if width == 1 else max(LANES, HELD // LANES)
    fixed = size if unroll and size <= most else None
    return Variant(number, operator, width, width == 1 and size > LANES, fixed, dtype, output)


def moves_of(chain: Chain, variant: Any, reverse: bool) -> Moves:
    """The chain's matrix for a kernel variant, laid out once."""
    width = min(variant.width, LANES)  # wider groups use the same layout
    key = (variant.operator, variant.number, width, reverse)
    if key not in chain.layouts:
        chain.layouts[key] = variant.operator.arrange(chain, variant.number, width, reverse)
    moves: Moves = chain.layouts[key]
    return moves


def transition_counts(chain: Chain, dense: Floats | None, edges: Floats | None) -> Any:
    """The expected number of each transition, in a matrix of the same kind as the chain's."""
    if dense is None:
        return chain.on_edges(np.zeros(chain.n_edges) if edges is None else edges)
    if isinstance(chain.transitions, np.ndarray):
        return dense * chain.transitions if edges is None else dense * chain.transitions + chain.on_edges(edges)
    sources, targets, probs = chain.edges
    return chain.on_edges(dense[sources, targets] * probs + (0 if edges is None else edges))
