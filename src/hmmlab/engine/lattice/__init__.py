"""The tagger's HMM, which is decoded over a few candidate states for each word.

| module | holds |
|---|---|
| `spelling` | a word's key, its family, and the clues in its letters |
| `guesser` | emissions: from clues and counts to candidate states |
| `transitions` | the states, and the smoothed moves between them |
| `decoding` | Viterbi and forward-backward |
| `training`, `parameters` | from a corpus to the arrays that those read |
| `keys`, `trie` | how the arrays are searched |

Numba compiles `np.empty` and its kin anew for each type, so the kernels of training are given their arrays.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from hmmlab.arrays import Bools, Floats, Ints
from hmmlab.engine.compiler import compiled
from hmmlab.engine.lattice import decoding, spelling
from hmmlab.engine.lattice.keys import hashed, spans_of
from hmmlab.engine.lattice.parameters import DTYPES, Parameters
from hmmlab.engine.lattice.training import train
from hmmlab.engine.lattice.transitions import TAG

__all__ = ["DTYPES", "MOST_TAGS", "Lattice", "Parameters", "train"]

MOST_TAGS = TAG
_UNBROKEN = np.empty(0, np.intp)


@functools.cache
def _entry(kernel: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[..., Any]:
    """The kernel with no check of its arguments' types, which would take longer than tagging a sentence."""
    return compiled(kernel, signature).overloads[signature].entry_point


class Lattice:
    """Parameters, ready to decode with. A `text` is `count` words in "utf-32", with a NUL after each."""

    def __init__(self, parameters: Parameters, n_tags: int) -> None:
        self.parameters = p = parameters
        self._tables = decoding.Tables(
            hashed(p.word_keys, spans_of(p.word_sizes)),
            p.candidates,
            hashed(p.clue_keys, spans_of(p.clue_sizes)),
            p.weights,
            spelling.spelling_of(p.family_keys, p.families),
            p.nodes,
            n_tags,
        )

    def _bound(self, kernel: Callable[..., Any], *types: Any) -> Callable[..., Any]:
        return functools.partial(_entry(kernel, (numba.typeof(self._tables), numba.typeof(b""), *types)), self._tables)

    @functools.cached_property
    def _viterbi(self) -> Callable[..., Any]:
        return self._bound(decoding.viterbi, numba.intp[::1], numba.intp[::1])

    @functools.cached_property
    def _posterior(self) -> Callable[..., Any]:
        return self._bound(decoding.posterior, numba.intp)

    def viterbi(self, text: bytes, count: int, lengths: list[int] | None = None) -> Ints:
        """The tags on the most probable path of one sentence, or of each of these lengths, end to end."""
        out = np.empty(count, np.intp)
        self._viterbi(text, _UNBROKEN if lengths is None else np.cumsum(lengths[:-1], dtype=np.intp), out)
        return out

    def posterior(self, text: bytes, count: int) -> tuple[Ints, Ints, Floats]:
        """How many candidate tags each word has; then those tags, likeliest first, and P(tag | the sentence)."""
        starts, candidates, probabilities = self._posterior(text, count)
        sizes = np.diff(starts)
        order = 1 + np.lexsort((-probabilities[1:-1], np.repeat(np.arange(count), sizes)))  # less the boundaries
        return sizes, candidates["column"][order] & TAG, probabilities[order]

    def knows(self, text: bytes, count: int) -> Bools:
        """Whether each word was seen in training."""
        return np.isin(spelling.identify(text, count)[0], self.parameters.word_keys)
