"""Symbols from a finite alphabet."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.columns import Values, as_labels
from hmmlab.emissions.base import Encoded, Family
from hmmlab.emissions.estimates import Rules, free_shares, log_product, pseudocounts, shares
from hmmlab.emissions.marginals import Codes
from hmmlab.engine.inputs import Evidence, Statistics, Table, Tabulated
from hmmlab.engine.tensors import Tensor
from hmmlab.errors import InputError
from hmmlab.quoting import quote
from hmmlab.vocabulary import Vocabulary, single_column

_RATINGS = 20  # so few distinct fractions, each seen many times, are a scale of ratings


class Proportions(Family):
    """A family whose parameter is a (K, V) table of probabilities, estimated by counting."""

    PARAMETERS = ("probs",)
    DISCRETE = GAPS = PRIORS = True
    probs: Floats

    @property
    def centres(self) -> Floats:
        return np.column_stack([self.probs @ np.arange(self.probs.shape[1]), self.probs])

    def reestimate(self, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
        return {"probs": shares(statistics[0], self.probs, rules.prior, rules.frozen.get("probs"))}

    def log_prior(self, prior: Any, statistics: Statistics) -> float:
        return log_product(self.probs, pseudocounts(prior, self.probs.shape))

    def free_parameters(self, frozen: Mapping[str, Bools]) -> int:
        return free_shares(self.probs, frozen.get("probs"))

    def domains(self) -> dict[str, str]:
        return {"probs": "shares"}

    def structural(self) -> dict[str, Bools]:
        return {"probs": self.probs == 0}


class Categorical(Proportions):
    """One of V symbols at each step.

    Args:
        probs: (K, V), a row for each state.
        symbols: Strings or numbers; 0, 1, ... by default.
    """

    name = "categorical"
    SETTINGS = ("symbols",)
    shape = ()

    def __init__(self, probs: Any, symbols: Sequence[Any] | None = None) -> None:
        self.probs = checks.distributions(probs, "emission probs")
        self.vocabulary = Vocabulary(symbols, self.probs.shape[1], "symbol")
        self.symbols = self.vocabulary.names

    @classmethod
    def blank(cls, values: Values, states: int) -> Self:
        """Its symbols are those in the data, sorted: numbers first, then strings."""
        labels = as_labels(single_column(values, "symbols"))
        symbols = labels.used()
        fractions = [
            symbol for symbol in symbols if isinstance(symbol, float | np.floating) and not float(symbol).is_integer()
        ]
        if fractions and (len(symbols) > _RATINGS or len(labels) < 10 * len(symbols)):
            raise InputError(
                f"the data has continuous numbers, such as {quote(fractions[0])}, which the categorical family would "
                'take for unrelated symbols: use emissions="gaussian" (or pass strings, if they are symbols)'
            )
        symbols = [int(s) if isinstance(s, float | np.floating) and not fractions else s for s in symbols]
        if not symbols:
            raise InputError("there is nothing to fit: every observation is missing")
        names = Vocabulary(symbols, len(symbols), "symbol").names
        return cls(np.full((states, len(names)), 1 / len(names)), sorted(names, key=lambda s: (isinstance(s, str), s)))

    def replace(self, **parameters: Any) -> Self:
        if parameters.keys() != {"probs"} or np.shape(parameters["probs"])[1:] != self.probs.shape[1:]:
            return super().replace(**parameters)
        other = type(self).__new__(type(self))  # shares the vocabulary, which is slow to build for many symbols
        other.probs, other.vocabulary, other.symbols = (
            checks.distributions(parameters["probs"], "emission probs"),
            self.vocabulary,
            self.symbols,
        )
        return other

    @cached_property
    def _table(self) -> Table:
        """A row for each symbol's code, and a last one for a missing observation."""
        logs = np.zeros((self.n_states, len(self.symbols) + 1))
        with np.errstate(divide="ignore"):
            np.log(self.probs, out=logs[:, :-1])
        return Table(np.arange(len(self.symbols) + 1.0), logs.T)

    def encode(self, values: Values, unknown: str = "error") -> Encoded:
        return Encoded(self._table.values, self.vocabulary.encode(values, unknown))

    def encode_tensor(self, x: Tensor) -> Encoded | None:
        codes = self.vocabulary.encode_tensor(x)
        return None if codes is None else Encoded(self._table.values, codes)

    def _is_table(self, x: Array) -> bool:
        return x is self._table.values or np.array_equal(x, self._table.values)

    def evidence(self, encoded: Encoded) -> Evidence:
        if encoded.rows is not None and self._is_table(encoded.values):
            return Tabulated(self._table, encoded.rows)
        return super().evidence(encoded)

    def missing(self, x: Array) -> Bools:
        return np.asarray(x == len(self.symbols))

    def log_density(self, x: Array) -> Floats:
        return self._table.logs.T.take(x.astype(np.intp), axis=1).T

    def statistics(self, x: Array, weights: Floats) -> Statistics:
        if self._is_table(x):
            return (np.ascontiguousarray(weights[:-1].T),)  # sums along a strided row are several times slower
        codes, size = x.astype(np.intp), len(self.symbols)
        return (np.array([np.bincount(codes, column, size + 1)[:size] for column in weights.T], np.float64),)

    def marginals(self, x: Array | None = None) -> Codes:
        return Codes(self.probs)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        from hmmlab.engine.sampling import draw

        return self.vocabulary.decode(draw(self.probs, states, rng))
