"""What the kinds of path share: their probabilities, and the chain of what is possible at all."""

import numpy as np

from hmmlab import joint
from hmmlab.arrays import Floats, Ints
from hmmlab.engine.inputs import Chain
from hmmlab.observed import Observed


def log_probs(chain: Chain, seen: Observed, states: Ints) -> Floats:
    """Each sequence's log P(states, observations)."""
    return joint.log_emissions(seen, states) + joint.log_path(chain, seen.sequences.offsets, states)


def allowed(chain: Chain, weight: float = 1) -> Chain:
    """A chain in which every possible start, move and end has the same weight."""
    end = None if chain.end is None else np.where(chain.end > 0, weight, 0.0)
    return Chain(np.where(chain.start > 0, weight, 0.0), chain.on_edges(np.full(chain.n_edges, float(weight))), end)
