"""What the estimators share. Each call reads their attributes into an `HMM`, and asks that."""

import math
import pickle
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np

from hmmlab import checks, engine
from hmmlab.arrays import Array, Floats, Ints
from hmmlab.emissions import Categorical, Family
from hmmlab.emissions.priors import Dirichlet
from hmmlab.errors import InputError
from hmmlab.extras import needing
from hmmlab.hmmlearn.monitor import ConvergenceMonitor
from hmmlab.hmmlearn.training import train
from hmmlab.model import HMM
from hmmlab.sequences import Sequences

with needing("sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
    from sklearn.utils import check_array, check_random_state

__all__ = ["DECODER_ALGORITHMS", "BaseHMM", "ConvergenceMonitor"]

DECODER_ALGORITHMS = ("viterbi", "map")
N_ITER = 1000

Values = dict[str, Floats]
"""Parameters in hmmlearn's shapes, by their letters in `params`."""

_TOL = 1e-2  # what the monitor goes by, unless the user says
_FORM = ("n_components", "n_features", "n_mix", "n_trials", "covariance_type")
_BUILT: WeakKeyDictionary["BaseHMM", tuple[bytes, HMM]] = WeakKeyDictionary()  # apart, so that no pickle holds them
_HOOKS = {
    "_accumulate_sufficient_statistics",
    "_compute_likelihood",
    "_compute_log_likelihood",
    "_do_mstep",
    "_generate_sample_from_state",
    "_init",
}


class BaseHMM(BaseEstimator, ABC):  # type: ignore[misc]
    """The methods of all five estimators.

    `X` has a row for each step. With `lengths`, it is several sequences laid end to end.
    """

    _EMISSIONS: ClassVar[Mapping[str, str]]
    """The attribute of each letter, in the order of the family's `PARAMETERS`."""
    _CENTRES: ClassVar[str]
    """The letter of the parameter that tells the states apart, and has an entry for each feature."""

    n_components: int
    n_features: int | None
    startprob_prior: Any
    transmat_prior: Any
    algorithm: str
    random_state: Any
    n_iter: int
    tol: float | None
    verbose: bool
    params: str
    init_params: str

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if hooks := sorted(_HOOKS & vars(cls).keys()):
            raise TypeError(
                f"{cls.__name__}.{hooks[0]} would never be called: hmmlab does not have hmmlearn's private methods; "
                "for emissions of your own, subclass hmmlab.Family"
            )

    def __post_init__(self) -> None:
        self.monitor_ = ConvergenceMonitor(_TOL if self.tol is None else self.tol, self.n_iter, self.verbose)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in ("n_iter", "tol", "verbose") and hasattr(self, "monitor_"):
            setattr(self.monitor_, name, _TOL if name == "tol" and value is None else value)

    # What each estimator provides.

    @abstractmethod
    def _blank(self, width: int) -> Values:
        """Valid emission parameters for so many features, the same in every state."""

    @abstractmethod
    def _family(self, values: Values) -> Family: ...

    @abstractmethod
    def _emission_prior(self, width: int) -> Any:
        """In the form that `hmmlab.fit` takes, or None if it would change nothing."""

    def _emission_values(self, family: Family) -> Values:
        """The inverse of `_family`."""
        return dict(zip(self._EMISSIONS, family.parameters.values(), strict=True))

    def _width(self, steps: Array) -> int:
        """The number of features of a model that is fitted to these steps."""
        return steps.shape[1]

    # Between attributes and models.

    @property
    def _attributes(self) -> dict[str, str]:
        return {"s": "startprob_", "t": "transmat_", **self._EMISSIONS}

    def _blanks(self, width: int) -> Values:
        size = checks.whole(self.n_components, "n_components", 1)
        return {"s": np.full(size, 1 / size), "t": np.broadcast_to(1 / size, (size, size)), **self._blank(width)}

    def _get(self, letter: str) -> Any:
        name = self._attributes[letter]
        if getattr(self, name, None) is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted: call fit, or set {name.lstrip('_')}")
        return getattr(self, name)

    def _value(self, letter: str, shape: tuple[int, ...]) -> Floats:
        """An attribute, which must have this shape."""
        name = self._attributes[letter].lstrip("_")
        value = checks.numbers(self._get(letter), name, range(6))
        if (1,) * (len(shape) - value.ndim) + value.shape != shape:
            raise InputError(f"{name} must have the shape {shape}, not {value.shape}")
        return value.reshape(shape)

    def _build(self, values: Values) -> HMM:
        return HMM(start=values["s"], transitions=values["t"], emissions=self._family(values))

    def _model(self) -> HMM:
        """The model that the attributes describe. It is built again when they change, even in place."""
        names = (*_FORM, *self._attributes.values())
        key = pickle.dumps([getattr(self, name, None) for name in names])
        if (built := _BUILT.get(self)) is None or built[0] != key:
            _BUILT[self] = built = key, self._read()
        return built[1]

    def _read(self) -> HMM:
        name = self._attributes[self._CENTRES]
        width = checks.numbers(self._get(self._CENTRES), name, [1, 2, 3]).shape[-1]
        model = self._build({letter: self._value(letter, a.shape) for letter, a in self._blanks(width).items()})
        self.n_features = width
        return model

    def _adopt(self, model: HMM) -> None:
        """Sets the attributes to copies that the user may edit."""
        values = {"s": model.start, "t": model.chain.dense, **self._emission_values(model.emissions)}
        for letter, name in self._attributes.items():
            setattr(self, name, np.array(values[letter]))
        self.n_features = values[self._CENTRES].shape[-1]

    def _priors(self, width: int) -> dict[str, Any]:
        size = self.n_components
        return {
            "start": self._dirichlet("startprob_prior", (size,)),
            "transitions": self._dirichlet("transmat_prior", (size, size)),
            "emissions": self._emission_prior(width),
        }

    def _dirichlet(self, name: str, shape: tuple[int, ...]) -> Dirichlet | None:
        concentration = self._spread(name, shape)
        return None if (concentration == 1).all() else Dirichlet(concentration)

    def _spread(self, name: str, shape: tuple[int, ...], default: float = 0, along: int = 0) -> Floats:
        """A prior's argument in this shape. A vector that NumPy cannot broadcast lies along the given axis."""
        given = getattr(self, name)
        value = checks.numbers(default if given is None else given, name, range(5))
        if value.ndim == 1 and shape and len(value) != shape[-1]:
            value = value.reshape(-1, *[1] * (len(shape) - 1 - along))
        try:
            return np.broadcast_to(value, shape)
        except ValueError:
            raise InputError(f"{name} has the shape {np.shape(given)}, which does not fit {shape}") from None

    def _sequences(self, X: Any, lengths: Any) -> Sequences:
        if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype.kind not in "biuf":
            X = check_array(X, ensure_all_finite=False)  # converts, or says what is wrong
        if X.dtype.kind == "f" and np.isnan(X.max()):
            raise InputError(
                f"X has NaN in row {np.isnan(X).any(axis=1).argmax()}; hmmlab.fit and hmmlab.HMM take missing values"
            )
        return Sequences.from_lengths(X, [len(X)] if lengths is None else lengths)

    # hmmlearn's methods.

    def fit(self, X: Any, lengths: Any = None) -> Self:
        """Learns the parameters in `params`. Those that are set, and not in `init_params`, are where EM starts."""
        train(self, self._sequences(X, lengths))
        return self

    def score(self, X: Any, lengths: Any = None) -> float:
        """log P(X)."""
        return float(self._model().log_likelihood(self._sequences(X, lengths)).sum())

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, Floats]:
        """log P(X), and (T, K): P(state at t | its whole sequence)."""
        model = self._model()
        totals, posterior = model.observe(self._sequences(X, lengths)).run(engine.posterior, model.chain)
        return float(totals.sum()), posterior

    def predict_proba(self, X: Any, lengths: Any = None) -> Floats:
        """(T, K): P(state at t | its whole sequence)."""
        return self.score_samples(X, lengths)[1]

    def decode(self, X: Any, lengths: Any = None, algorithm: str | None = None) -> tuple[float, Ints]:
        """A score, and each step's state.

        With "viterbi", the most probable path and log P(path, X). With "map", each step's most probable state and,
        as in hmmlearn, the sum of those states' probabilities.
        """
        if checks.one_of(algorithm or self.algorithm, "algorithm", DECODER_ALGORITHMS) == "viterbi":
            path = self._model().viterbi(self._sequences(X, lengths))
            return float(path.log_prob.sum()), np.asarray(path.states)
        posterior = self.predict_proba(X, lengths)
        states = posterior.argmax(axis=1)
        return float(np.take_along_axis(posterior, states[:, None], axis=1).sum()), states

    def predict(self, X: Any, lengths: Any = None) -> Ints:
        """Each step's state, by `algorithm`."""
        return self.decode(X, lengths)[1]

    def sample(self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None) -> tuple[Array, Ints]:
        """A random X and its states, of which the first is `currstate` if that is given."""
        model = self._model()
        if currstate is not None:
            model = model.replace(start={currstate: 1})
        drawn = model.sample(checks.whole(n_samples, "n_samples", 1), seed=self._generator(random_state))
        return drawn.observations.reshape(n_samples, -1), drawn.states

    def _generator(self, random_state: Any = None) -> np.random.Generator:
        """From a number, always the same; a `RandomState`, or NumPy's global one, gives the next of a series."""
        seed = self.random_state if random_state is None else random_state
        if seed is None or seed is np.random or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**63, dtype=np.int64)
        return checks.generator(seed, "random_state")

    def get_stationary_distribution(self) -> Floats:
        """(K,): the long-run share of each state."""
        size = self.n_components
        moves, silent = self._value("t", (size, size)), Categorical(np.ones((size, 1)))
        return HMM(start={0: 1}, transitions=moves, emissions=silent).stationary()

    def _count(self, width: int, letters: str | None = None) -> int:
        """The free numbers in the parameters with these letters, or in all. Zeros count too."""
        size, family = self.n_components, self._family(self._blank(width))
        chosen = set(self._attributes if letters is None else letters)
        left_out = {
            name: np.ones(values.shape, np.bool_)
            for letter, (name, values) in zip(self._EMISSIONS, family.parameters.items(), strict=True)
            if letter not in chosen
        }
        return (size - 1) * (("s" in chosen) + size * ("t" in chosen)) + family.free_parameters(left_out)

    def _criterion(self, X: Any, lengths: Any, price: float) -> float:
        return -2 * self.score(X, lengths) + price * self._count(np.shape(self._get(self._CENTRES))[-1])

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's criterion; lower is better."""
        return self._criterion(X, lengths, 2)

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion; lower is better."""
        return self._criterion(X, lengths, math.log(max(len(X), 1)))
