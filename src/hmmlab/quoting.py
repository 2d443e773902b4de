"""The user's names and values, as messages show them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hmmlab.arrays import Array


def listing(names: Sequence[Any] | Array, most: int = 12) -> str:
    """Some names, for a message."""
    shown = ", ".join(quote(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown}, ... ({len(names):,} in all)"


def quote(name: Any) -> str:
    text = repr(name.item() if isinstance(name, np.generic) else name)
    return text if len(text) <= 60 else f"{text[:40]}...{text[-1]}"
