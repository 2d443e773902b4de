"""Which sequences repeat, and which steps make a part of large data. Neither depends on where the data is."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Floats, Ints, spans

_WINDOWS = 256  # into which a part of long sequences is cut: fewer would miss the rare states of uneven data
_MANY = 64  # sequences, of which a part can take some whole
_FEW = 16  # sequences, among which repeats are not worth a look


class Stretches(NamedTuple):
    """Stretch i has sizes[i] steps of sequence owners[i], `stride` apart, from position begins[i]. Owners ascend."""

    owners: Ints
    begins: Ints
    sizes: Ints
    stride: int = 1

    def at(self, chosen: slice | Ints) -> "Stretches":
        return Stretches(self.owners[chosen], self.begins[chosen], self.sizes[chosen], self.stride)


def unrepeated(keys: Callable[[], Iterable[bytes]], weights: Floats) -> tuple[Ints, Floats] | None:
    """The first sequence with each key, and the sum of the weights with that key; None if few repeat."""
    if len(weights) < _FEW:
        return None
    first_of = dict[bytes, int]()
    firsts = [first_of.setdefault(key, i) for i, key in enumerate(keys())]
    kept = np.array(list(first_of.values()))
    return None if len(kept) > 0.9 * len(firsts) else (kept, np.bincount(firsts, weights)[kept])


def choose(
    lengths: Ints, steps: int, rng: np.random.Generator, ordered: bool, lowest: Callable[[Stretches], Ints] | None
) -> Stretches | None:
    """About so many steps, or None if there are not many more. `lowest` gives the lowest label of each stretch."""
    total, window = int(lengths.sum()), steps // _WINDOWS
    if total <= 1.5 * steps:
        return None
    if ordered and lowest is None and len(lengths) < _MANY:  # every n-th step
        stride = total // steps
        return Stretches(np.arange(len(lengths)), np.zeros_like(lengths), -(-lengths // stride), stride)
    # One stretch from each of many equal shares of the data: a whole sequence, or a window of a long one.
    counts = np.minimum(lengths, 1) if ordered else -(-lengths // window)
    owners, begins = np.repeat(np.arange(len(counts)), counts), spans(np.zeros_like(counts), counts) * window
    every = Stretches(owners, begins, lengths[owners] if ordered else np.minimum(lengths[owners] - begins, window))
    wanted = min(max(round(len(owners) * steps / total), 8), len(owners))
    chosen = np.unique(((np.arange(wanted) + rng.random(wanted)) * len(owners) / wanted).astype(np.int64))
    if lowest is not None:  # the known states must not be left out
        labels = lowest(every)
        chosen = np.union1d(chosen, rng.permutation(np.flatnonzero(labels < labels.max()))[:wanted])
    return every.at(chosen)
