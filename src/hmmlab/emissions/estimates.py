"""The arithmetic of M-steps. NaN in an estimate means "no evidence: keep the old value"."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.emissions.priors import Dirichlet, Prior
from hmmlab.errors import InputError

STARVED = 1e-240  # an expected count below this has lost digits to underflow

P = TypeVar("P", bound=Prior)


class Rules(NamedTuple):
    """What constrains a family's M-step."""

    prior: Any = None  # a pseudocount, or a conjugate prior
    frozen: Mapping[str, Any] = MappingProxyType({})  # by parameter, a mask of the entries that stay


def prior_of(given: Any, kind: type[P]) -> P | float:
    """The prior, or else the pseudocount, which is zero for none."""
    if isinstance(given, kind):
        return given
    if isinstance(given, Prior | Mapping):
        raise InputError(f"this prior must be a pseudocount or a {kind.__name__}, not a {type(given).__name__}")
    return 0.0 if given is None else float(checks.numbers(given, "a pseudocount", [0], least=0))


def ratio(sums: Array, counts: Array) -> Floats:
    return np.asarray(sums / np.where(counts < STARVED, np.nan, counts))


def pseudocounts(prior: Any, shape: tuple[int, ...]) -> Floats | float:
    """What a Dirichlet prior, or a pseudocount, adds to counts of this shape."""
    prior = prior_of(prior, Dirichlet)
    return prior.shaped("concentration", shape) - 1 if isinstance(prior, Dirichlet) else prior


def log_product(values: Floats, powers: Floats | float) -> float:
    """log of the product of values ** powers, for a prior; NaN if it has no bound, as with a negative power.

    The zeros are left out: they are frozen, or the first step lifts them.
    """
    return float((powers * np.log(np.where(values > 0, values, 1))).sum()) if np.min(powers, initial=0) >= 0 else np.nan


def shares(
    counts: Floats, old: Floats, prior: Any = None, frozen: Bools | None = None, rows: Ints | None = None
) -> Floats:
    """Rows of probabilities in proportion to the counts. Frozen entries, and rows with no counts, stay.

    A row is the last axis or, for the entries of a sparse matrix, what `rows` says.
    """

    def row_sums(values: Floats) -> Floats:
        return np.asarray(values.sum(axis=-1, keepdims=True) if rows is None else np.bincount(rows, values)[rows])

    if prior is not None:
        counts = np.maximum(counts + pseudocounts(prior, counts.shape), 0)
    if frozen is not None:
        counts = np.where(frozen, 0, counts)
    totals = row_sums(counts)
    if frozen is None and totals.min() >= STARVED:
        return counts / totals
    new = ratio(counts, totals)
    if frozen is not None:
        new = np.where(frozen, old, new * np.minimum(row_sums(np.where(frozen, 0, old)), 1))
    return np.where(np.isnan(new), old, new)


def free_shares(probs: Floats, frozen: Bools | None) -> int:
    """The free parameters in rows of probabilities, whose zeros are structural."""
    free = probs > 0 if frozen is None else (probs > 0) & ~frozen
    return int(np.maximum(free.sum(axis=-1) - 1, 0).sum())
