"""What every emission family provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from hmmlab.arrays import Array, Bools, Floats, Ints
from hmmlab.columns import Values, as_numbers
from hmmlab.emissions.estimates import Rules
from hmmlab.emissions.marginals import Marginals
from hmmlab.engine.inputs import Computed, Evidence, Statistics, Table, Tabulated
from hmmlab.engine.recode import FEW, all_finite
from hmmlab.engine.tensors import Tensor, as_floats, is_tensor
from hmmlab.engine.threads import spread
from hmmlab.errors import InputError, StepError
from hmmlab.quoting import listing

FAMILIES: dict[str, type["Family"]] = {}
"""Every family that has been defined, by name."""

_CHUNK = 2**16  # rows checked at a time: a whole table of distinct ones


class Encoded(NamedTuple):
    """Checked observations, which suit every family of the same kind, shape and symbols."""

    values: Array  # a row for each step or, with `rows`, for each distinct observation
    rows: Ints | None = None

    def at(self, steps: slice | Ints) -> "Encoded":
        """Some of the steps."""
        return Encoded(self.values[steps]) if self.rows is None else Encoded(self.values, self.rows[steps])

    def by_step(self) -> Array:
        return self.values if self.rows is None else self.values[self.rows]


class Family(ABC):
    """The distribution of an observation in each of K states. It is immutable.

    A family of your own needs a `name`, the names of its `PARAMETERS`, and the five abstract methods.
    The constructor takes the parameters by name, and keeps each as an attribute whose first axis is the state.
    """

    name: ClassVar[str]
    """In model files and in `fit(emissions=...)`."""
    PARAMETERS: tuple[str, ...]
    SETTINGS: ClassVar[tuple[str, ...]] = ()
    """The constructor's other arguments, which are also attributes, and which fitting leaves alone."""
    DISCRETE: bool = False
    """Whether observations repeat, so that each distinct one should be scored once."""
    LATENT: bool = False
    """Whether the fit has several optima even when the states are known, as a mixture's has."""
    GAPS: ClassVar[bool] = False
    """Whether the methods cope with NaN. If not, they never see a step with a missing value."""
    PRIORS: ClassVar[bool] = False
    """Whether `reestimate` heeds `rules.prior`."""
    TENSORS: ClassVar[bool] = False
    """Whether `log_density`, `statistics` and `invalid` take tensors on a GPU too. Needs GAPS; is not inherited."""

    def __init_subclass__(cls) -> None:
        cls.TENSORS = vars(cls).get("TENSORS", False)
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    @classmethod
    @abstractmethod
    def blank(cls, values: Values, states: int) -> Self:
        """Any valid family of the right shape for the data. Fitting replaces its parameters."""

    @abstractmethod
    def log_density(self, x: Array) -> Floats:
        """(n, K): the log-likelihood of each of n observations in each state."""

    @abstractmethod
    def statistics(self, x: Array, weights: Floats) -> Statistics:
        """Sums over n observations with (n, K) weights, from which `reestimate` works."""

    @abstractmethod
    def reestimate(self, statistics: Statistics, rules: Rules) -> Mapping[str, Floats]:
        """The most likely parameters, by name. An entry that is NaN, or frozen, keeps its old value."""

    @abstractmethod
    def sample(self, states: Ints, rng: np.random.Generator) -> Any:
        """An observation from each of the states."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one observation: () for a scalar, (D,) for a vector."""
        return tuple(getattr(self, self.PARAMETERS[0]).shape[1:2])

    @property
    def n_states(self) -> int:
        return len(getattr(self, self.PARAMETERS[0]))

    @property
    def parameters(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in self.PARAMETERS}

    @property
    def arguments(self) -> dict[str, Any]:
        """What the constructor needs to make this family again."""
        return {name: getattr(self, name) for name in (*self.PARAMETERS, *self.SETTINGS)}

    @property
    def centres(self) -> Floats:
        """(K, F): numbers that place each state, such as its mean. A search sorts its states by them."""
        return np.reshape(self.parameters[self.PARAMETERS[0]], (self.n_states, -1))

    def replace(self, **parameters: Any) -> Self:
        """The family with other parameters."""
        return type(self)(**self.arguments | parameters)

    def take(self, states: Sequence[int] | Ints) -> Self:
        """The family of the given states, in that order."""
        return self.replace(**{name: values[np.asarray(states)] for name, values in self.parameters.items()})

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise AttributeError(f"a family is immutable: use replace({name}=...)")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return self.arguments

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        type(self).__init__(self, **arguments)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.arguments.items())})"

    # From data to evidence.

    def check_columns(self, columns: Sequence[Any] | None) -> tuple[Any, ...] | None:
        """A model's columns, checked."""
        if columns is None:
            return None
        names = tuple([columns] if isinstance(columns, str) else columns)
        if len(set(names)) != len(names) or len(names) != math.prod(self.shape):
            raise InputError(f"the emissions take {math.prod(self.shape)} distinct columns, not [{listing(names)}]")
        return names

    def invalid(self, x: Array) -> tuple[Bools, str]:
        """The entries that cannot be observed in any state, and what they should be. NaN is allowed."""
        return cast(Tensor, x).isinf() if is_tensor(x) else np.isinf(x[:0] if all_finite(x) else x), "a finite number"

    def encode(self, values: Values, unknown: str = "error") -> Encoded:
        x = as_numbers(values)
        width = math.prod(self.shape)
        if len(x) and x.shape[1:] != self.shape and (width > 1 or x.shape[1:] not in ((), (1,))):
            if x.ndim == 1 and x.dtype.kind == "f" and np.isnan(x).all():
                return Encoded(np.full((len(x), *self.shape), np.nan))
            advice = "; if each row is a sequence, write hl.Sequences(x)" if x.ndim > len(self.shape) + 1 else ""
            raise InputError(
                f"each observation should be {width} number{'s' * (width > 1)}, "
                f"but the data has the shape {x.shape}{advice}"
            )
        encoded = self.tabulate(x.reshape(len(x), *self.shape))

        def check(first: int) -> None:
            chunk = encoded.values[first : first + _CHUNK]
            bad, should_be = self.invalid(chunk)
            if bad.any():
                rows = np.asarray(bad.reshape(len(bad), -1).any(axis=1))
                position = int(rows.argmax() if encoded.rows is None else rows[encoded.rows].argmax())
                row = position if encoded.rows is None else encoded.rows[position]
                raise StepError(f"{chunk[row][bad[row]][0]:g} is not {should_be}", first + position)

        spread(check, range(0, len(encoded.values), _CHUNK))
        return encoded

    def encode_tensor(self, x: Tensor) -> Encoded | None:
        """A short cut to `encode` that leaves x on its GPU. None sends it the long way, which names what is wrong."""
        fits = self.TENSORS and x.shape[1:] == self.shape and not x.is_complex()
        return Encoded(x) if fits and not self.invalid(x)[0].any() else None

    def tabulate(self, x: Array, steps: int | None = None) -> Encoded:
        """Discrete observations as a table, if few are distinct for data of so many steps: by default, x's."""
        steps = len(x) if steps is None else steps
        if self.DISCRETE and steps >= FEW:
            from hmmlab.engine.distinct import distinct

            return Encoded(*distinct(x, steps) or (x,))
        return Encoded(x)

    def evidence(self, encoded: Encoded) -> Evidence:
        if encoded.rows is None:
            return Computed(encoded.values, self.score, self.TENSORS)
        return Tabulated(Table(encoded.values, self.score(encoded.values)), encoded.rows)

    def score(self, x: Array) -> Floats:
        """`log_density`, for observations of any numeric type that may be missing."""
        x = as_floats(x)
        if self.GAPS:
            return self.log_density(x)
        seen, logs = complete(x), np.zeros((len(x), self.n_states), order="F")
        logs[seen] = self.log_density(x[seen])
        if not (logs < np.inf).all():
            raise InputError(
                f"{type(self).__name__}.log_density gave NaN or +inf for {x[(logs < np.inf).all(axis=1).argmin()]}"
            )
        return logs

    def score_one(self, x: Any) -> Floats | None:
        """(K,): a stream's short cut to one observation's `score`. None sends it the long way, which checks it."""
        return None

    # Predicting observations.

    def marginals(self, x: Array | None = None) -> Marginals:
        """Each number's distribution in each state, for forecasts and residuals; a frozen `scipy.stats` one will do.

        If `DISCRETE`, it is of whole numbers. A family that takes something as given, such as a multinomial's
        total, finds that in the n observations x, and its parameters are then (n, K, ...).
        """
        raise InputError(f"the family {self.name!r} has no `marginals`, which predicted observations need")

    # Learning.

    def collect(self, x: Array, weights: Floats) -> Statistics:
        """`statistics`, for observations of any numeric type that may be missing."""
        x = as_floats(x)
        return self.statistics(x, weights) if self.GAPS else self.statistics(x[seen := complete(x)], weights[seen])

    def update(self, statistics: Statistics, rules: Rules = Rules()) -> Self:  # noqa: B008
        """The M-step."""
        if rules.prior is not None and not self.PRIORS:
            raise InputError(f"the family {self.name!r} takes no prior")
        with np.errstate(divide="ignore", invalid="ignore"):
            new = dict(self.reestimate(statistics, rules))
        old = self.parameters
        for name, values in new.items():
            stays = np.isnan(values) | rules.frozen.get(name, False)
            if stays.any():
                new[name] = np.where(stays, old[name], values)
        return self.replace(**new)

    def log_prior(self, prior: Any, statistics: Statistics) -> float:
        """The prior's log-density at these parameters, up to a constant, or NaN. A search ranks its runs with it.

        The statistics say what the data as a whole is like, which a pseudocount imitates.
        """
        return math.nan

    def guess(self, x: Array, weights: Floats, rng: np.random.Generator) -> Self:
        """A first guess, from a rough (n, K) assignment of the observations to the states."""
        return self.update(self.collect(x, weights))

    def free_parameters(self, frozen: Mapping[str, Bools]) -> int:
        """How many numbers a fit that starts from this family chooses."""
        return sum(
            int((~frozen[name]).sum()) if name in frozen else values.size for name, values in self.parameters.items()
        )

    def domains(self) -> dict[str, str]:
        """Where each parameter lives, which speeds up a search: "real", "positive", "unit" (0 to 1) or "shares"."""
        return dict.fromkeys(self.PARAMETERS, "unknown")

    def missing(self, x: Array) -> Bools:
        """The observations that say nothing."""
        if all_finite(x):  # far quicker than a test of each short row
            return np.zeros(len(x), np.bool_)
        return np.asarray(np.isnan(as_matrix(x)).all(axis=1)) if self.GAPS else ~complete(x)

    def structural(self) -> dict[str, Bools]:
        """The entries that no fit from this family changes, such as probabilities of zero."""
        return {}

    def collapsed(self, statistics: Statistics) -> Bools:
        """(K,): the states whose likelihood owes to a vanishing variance."""
        return np.zeros(self.n_states, np.bool_)


def complete(x: Array) -> Bools:
    """The rows in which nothing is missing."""
    return np.asarray(~np.isnan(x).any(axis=tuple(range(1, x.ndim))))


def as_matrix(x: Array) -> Array:
    """Scalars as vectors of one number."""
    return x[:, None] if x.ndim == 1 else x


def shape_of(values: Values) -> tuple[int, ...]:
    """The shape of one numeric observation in the data; a single column counts as a scalar."""
    x = as_numbers(values)
    if x.ndim > 2:
        raise InputError(f"the data has the shape {x.shape}; if its first axis counts sequences, write hl.Sequences(x)")
    return () if x.shape[1:] == (1,) else x.shape[1:]
