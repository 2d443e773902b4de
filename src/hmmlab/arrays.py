"""Array types, and the check that an array can exist before it is allocated."""

import contextlib
import functools
import math
import os
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hmmlab.errors import TooLargeError

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_Array = TypeVar("_Array", bound=Array)


def frozen(array: _Array) -> _Array:
    """The same array, read-only."""
    array.flags.writeable = False
    return array


def log(probabilities: Array) -> Floats:
    """The logarithm, with no warning for the -inf of a zero."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probabilities))


def aligned(*shape: int) -> Floats:
    """An empty array that begins on a cache line, unless it is tiny: a load across two lines costs double."""
    size = math.prod(shape)
    if size < 256:
        return np.empty(shape)
    space = np.empty(size + 7)
    return space[-space.__array_interface__["data"][0] // 8 % 8 :][:size].reshape(shape)


def aligned_copy(array: Array) -> Floats:
    copy = aligned(*array.shape)
    copy[...] = array
    return copy


def spans(begins: Ints, lengths: Ints) -> Ints:
    """The ranges begins[i], ..., begins[i] + lengths[i] - 1, end to end."""
    ends = np.cumsum(lengths)
    return np.repeat(begins - ends + lengths, lengths) + np.arange(lengths.sum())


@functools.cache
def memory() -> float:
    """The bytes that this process could ever hold: the machine's, or its container's."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def require(size: float, what: str, advice: str) -> None:
    """Refuse `what` if it needs more bytes than there are."""
    if size > memory():
        raise TooLargeError(f"{what} needs {size / 1e9:,.1f} GB, and there is {memory() / 1e9:,.1f} GB; {advice}")


def allocate(shape: tuple[int, ...], what: str, advice: str, dtype: DTypeLike = np.float64) -> Array:
    """An empty array, or a refusal that gives its size and the way out."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > memory():
        require(size, f"{what} ({' x '.join(f'{n:,}' for n in shape)})", advice)
    return np.empty(shape, dtype)
