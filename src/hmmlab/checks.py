"""Checks of parameters, whose errors name the entry."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Bools, Floats, frozen
from hmmlab.errors import InputError
from hmmlab.quoting import quote

ROUNDING = 1e-12  # a row this close to 1 keeps its bits
PRINTED = 0.002 + ROUNDING  # a row this close was rounded for print, and is renormalised


def numbers(
    given: Any, what: str, dimensions: Sequence[int], *, least: float = -np.inf, most: float = np.inf
) -> Floats:
    """A read-only copy: finite floats within bounds, with one of the given numbers of axes, none empty."""
    try:
        raw = np.asarray(given)
        if raw.dtype.kind not in "biufO":
            raise TypeError
        array = raw.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numbers, in rows of equal length") from None
    if array.ndim not in dimensions or not array.size:
        axes = " or ".join(map(str, dimensions))
        raise InputError(
            f"{what} must have {axes} {'axis' if axes == '1' else 'axes'}, none empty, not the shape {array.shape}"
        )
    low, high = array.min(), array.max()
    if not (least <= low and high <= most and -np.inf < low and high < np.inf):
        bounds = (
            f"from {least:g} to {most:g}" if most < np.inf else f"{least:g} or more" if least > -np.inf else "finite"
        )
        refuse(array, ~(np.isfinite(array) & (least <= array) & (array <= most)), what, bounds)
    return frozen(array)


def refuse(array: Array, bad: Bools, what: str, should_be: str) -> None:
    """Raise about the first bad entry, if there is one."""
    if bad.any():
        place = tuple(np.argwhere(bad)[0].tolist())
        raise InputError(f"{what}{list(place) if place else ''} is {array[place]:g}, but must be {should_be}")


def divisors(
    sums: Floats, describe: Callable[[int], str], column_sums: Callable[[], Floats] | None = None
) -> Floats | None:
    """What to divide each row by so that it sums to 1, or None if all do."""
    gaps = np.abs(sums - 1)
    if gaps.max() <= ROUNDING:
        return None
    if gaps.max() > PRINTED:
        row = int((gaps > PRINTED).argmax())
        transposed = column_sums is not None and np.abs(column_sums() - 1).max() <= PRINTED
        hint = "; its columns sum to 1 instead, so pass the transpose (a row is a state)" if transposed else ""
        raise InputError(f"{describe(row)} sums to {sums[row]:.6g}, not 1{hint}")
    return np.where(gaps > ROUNDING, sums, 1)


def distributions(
    given: Any, what: str, dimensions: Sequence[int] = (2,), names: Sequence[Any] | None = None
) -> Floats:
    """Read-only probabilities that sum to 1 along the last axis."""
    array = numbers(given, what, dimensions, least=0)
    rows = np.atleast_2d(array)

    def describe(row: int) -> str:
        return what if array.ndim == 1 else f"{what} row {quote(names[row] if names else row)}"

    by = divisors(rows.sum(axis=1), describe, (lambda: rows.sum(axis=0)) if array.ndim > 1 else None)
    return array if by is None else frozen((rows / by[:, None]).reshape(array.shape))


def weights(given: Any, count: int) -> Floats:
    """How many times each of so many sequences counts."""
    found = np.atleast_1d(numbers(given, "weights", [0, 1], least=0))
    if len(found) != count:
        raise InputError(f"there are {len(found):,} weights for {count:,} sequences")
    return found


def whole(given: Any, what: str, least: int = 0) -> int:
    """A whole number, `least` or more."""
    if isinstance(given, bool) or not hasattr(given, "__index__") or np.ndim(given) or operator.index(given) < least:
        raise InputError(f"{what} must be a whole number, {least} or more, not {quote(given)}")
    return operator.index(given)


def one_of(given: Any, what: str, choices: Sequence[str]) -> str:
    if not isinstance(given, str) or given not in choices:
        raise InputError(f"{what} must be one of {', '.join(map(repr, choices))}, not {quote(given)}")
    return given


def generator(seed: Any, what: str = "seed") -> "np.random.Generator":
    """The random numbers of a seed. A `Generator` stands for itself, and None for a fresh one."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a whole number, 0 or more, or a NumPy Generator, not {quote(seed)}") from None
