"""Tables that kernels can search by 64-bit keys."""

from typing import cast

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.engine.compiler import inline, jit

_ODD = -0x61C8864680B583EB  # 2^64 over the golden ratio, which sends neighbours far apart
ENTRY = np.dtype([("column", "<i4"), ("value", "<f4")])  # of a sparse matrix
_SIZE_BITS = 16

ZERO = cast(int, np.int64(0))
"""What a counter starts from. Numba takes a plain 0 for a type of its own, and compiles each helper twice."""


def spans_of(sizes: Ints) -> Ints:
    """For rows of entries laid end to end, one number each that `bounds` reads. That of no row at all is 0."""
    return (np.cumsum(sizes, dtype=np.int64) - sizes) << _SIZE_BITS | sizes


@inline
def bounds(span: int) -> tuple[int, int]:
    """Where a row's entries begin and end."""
    begin = span >> _SIZE_BITS
    return begin, begin + (span & (1 << _SIZE_BITS) - 1)


@inline
def mix(key: int, number: int) -> int:
    """The key of a list of numbers, from the key of all but the last. Saved taggers depend on these bits."""
    key = (key + number + 1) * _ODD
    return key ^ ((key >> 32) & 0xFFFFFFFF)


@inline
def _find(slots: Ints, key: int) -> int:
    """The slot that holds `key`, or the empty one where it would go."""
    mask = len(slots) - 1
    slot = key & mask
    while slots[slot, 0] != key and slots[slot, 0] != 0:
        slot = (slot + 1) & mask
    return slot


@inline
def get(slots: Ints, key: int) -> int:
    """The value under `key`, or 0."""
    return slots[_find(slots, key), 1]


@jit
def _fill(slots: Ints, keys: Ints, values: Ints) -> None:
    for i in range(len(keys)):
        if keys[i]:
            slot = _find(slots, keys[i])
            slots[slot, 0], slots[slot, 1] = keys[i], values[i]


def hashed(keys: Ints, values: Ints) -> Ints:
    """(slots, 2): a hash table that is less than half full. The key 0 marks an empty slot, and is left out."""
    slots = np.zeros((2 << len(keys).bit_length(), 2), np.int64)
    _fill(slots, np.array(keys, np.int64), np.array(values, np.int64))
    return slots
