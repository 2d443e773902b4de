"""Which operator a chain gets, and the matrix and its counts in that operator's layout."""

from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engine.cpu.dense import Dense, Pruned
from hmmlab.engine.cpu.numbers import Best, Number, Wide
from hmmlab.engine.cpu.operators import Moves, Operator
from hmmlab.engine.cpu.sparse import Mixed, Sparse
from hmmlab.engine.inputs import Chain


def choose(chain: Chain, number: type[Number]) -> type[Operator[Any]]:
    """The cheapest operator. An edge costs about four entries of a tile, and in `Wide` about ten."""
    size = len(chain.start)
    if number is Wide:
        return Sparse if 10 * chain.n_edges <= size * (size + 30) else Mixed
    if size > 8 and 4 * chain.n_edges <= size * size:
        return Sparse
    return Pruned if number is Best and size >= 150 else Dense


def moves_of(chain: Chain, variant: Any, reverse: bool) -> Moves:
    """The chain's matrix for a kernel variant, laid out once."""
    key = (variant.number, variant.width, reverse)
    if key not in chain.layouts:
        chain.layouts[key] = variant.operator.arrange(chain, variant.number, variant.width, reverse)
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
