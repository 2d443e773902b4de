"""Names and numbers as they are shown to people."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

GAP = "..."
_LONGEST = 48  # characters of a name


def label(name: Any, most: int = _LONGEST) -> str:
    """A name on one line, with its control characters spelt out, and its middle left out if it is long."""
    text = str(name)
    if text != text.strip() or not text:
        text = f"'{text}'"
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    tail = (most - len(GAP)) // 3
    return text if len(text) <= most else text[: most - len(GAP) - tail] + GAP + text[len(text) - tail :]


def labels(names: Iterable[Any], most: int = _LONGEST) -> list[str]:
    return [label(name, most) for name in names]


def number(value: float, digits: int = 4) -> str:
    """So many significant digits, but all those before the point."""
    if 1 <= abs(value) < 1e15:
        digits = max(digits, len(str(round(abs(value)))))
    return f"{value + 0.0:.{digits}g}"


def probability(value: float, digits: int = 4) -> str:
    """As `number`, with more digits just under 1, so that 0.99998 does not pass for certainty.

    What EM leaves of a zero gets one digit, so that it does not crowd a table.
    """
    if value < 1e-12:
        digits = 1
    if 1e-8 < 1 - value < 10.0**-digits:
        digits = math.ceil(-math.log10(1 - value))
    return number(value, digits)


def enough_digits(values: ArrayLike, digits: int) -> int:
    """So many, or more where the values are close together and far from zero."""
    finite = np.extract(np.isfinite(values), values)
    if not len(finite) or not 0 < (spread := float(finite.max()) - float(finite.min())) < math.inf:
        return digits
    return min(15, digits + max(0, int(math.log10(np.abs(finite).max() / spread))))


def numbers(values: Any, digits: int = 4) -> list[str]:
    """As `number`, with enough digits to tell the values apart."""
    digits = enough_digits(values, digits)
    return [number(value, digits) for value in values]


def counted(count: float, noun: str) -> str:
    return f"{count:,.15g} {noun}{'s' * (count != 1)}"


def some(count: int, most: int) -> list[int]:
    """The indices to show of so many: all, or the first ones and the last few."""
    return list(range(count)) if count <= most else [*range(most - most // 4), *range(count - most // 4, count)]
