"""Viterbi's tables in full, for showing. Decoding keeps neither: see cpu/viterbi.py."""

import numpy as np

from hmmlab.arrays import Floats, Ints, log
from hmmlab.engine.compiler import jit
from hmmlab.engine.inputs import Chain

_TIE = 1e-11  # logarithms this close differ only by rounding


@jit
def _fill(sources: Ints, targets: Ints, moves: Floats, logs: Floats, delta: Floats, psi: Ints) -> None:
    for t in range(1, len(logs)):
        for edge in range(len(moves)):  # in the order of their sources, so a tie goes to the lowest
            score = delta[t - 1, sources[edge]] + moves[edge]
            if score > delta[t, targets[edge]] + _TIE:
                delta[t, targets[edge]], psi[t, targets[edge]] = score, sources[edge]
        for j in range(logs.shape[1]):
            delta[t, j] += logs[t, j]


def viterbi_tables(chain: Chain, logs: Floats, path: Ints) -> tuple[Floats, Ints]:
    """log delta and psi, both (T, K), from (T, K) log-likelihoods. psi is -1 where no state can come before.

    `path` is the decoded one, or its beginning. It settles the ties along it, so that psi leads back by it.
    """
    sources, targets, probs = chain.edges
    delta, psi = np.full(logs.shape, -np.inf), np.full(logs.shape, -1, np.int32)
    delta[0] = chain.log_start + logs[0]
    _fill(sources, targets, log(probs), np.array(logs, order="C"), delta, psi)
    psi[np.arange(1, len(path)), path[1:]] = path[:-1]
    return delta, psi
