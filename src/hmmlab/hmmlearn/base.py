"""What the estimators share. Each call reads their attributes into an `HMM`, and asks that."""

import math
from typing import Any, Self

import numpy as np

from hmmlab import checks, engine
from hmmlab.arrays import Array, Floats, Ints
from hmmlab.emissions import Categorical
from hmmlab.errors import InputError
from hmmlab.extras import needing
from hmmlab.hmmlearn.attributes import Attributes
from hmmlab.hmmlearn.monitor import ConvergenceMonitor
from hmmlab.hmmlearn.training import train
from hmmlab.model import HMM
from hmmlab.sequences import Sequences

with needing("sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.utils import check_array, check_random_state

__all__ = ["DECODER_ALGORITHMS", "BaseHMM", "ConvergenceMonitor"]

DECODER_ALGORITHMS = ("viterbi", "map")
N_ITER = 1000

_TOL = 1e-2  # what the monitor goes by, unless the user says
_HOOKS = {
    "_accumulate_sufficient_statistics",
    "_compute_likelihood",
    "_compute_log_likelihood",
    "_do_mstep",
    "_generate_sample_from_state",
    "_init",
}


class BaseHMM(Attributes, BaseEstimator):  # type: ignore[misc]
    """The methods of all five estimators.

    `X` has a row for each step. With `lengths`, it is several sequences laid end to end.
    """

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

    def _criterion(self, X: Any, lengths: Any, price: float) -> float:
        return -2 * self.score(X, lengths) + price * self._count(np.shape(self._get(self._CENTRES))[-1])

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's criterion; lower is better."""
        return self._criterion(X, lengths, 2)

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion; lower is better."""
        return self._criterion(X, lengths, math.log(max(len(X), 1)))
