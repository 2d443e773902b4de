"""The estimators of symbols and counts."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Floats, Ints, require
from hmmlab.emissions import Categorical, Family, Multinomial, Poisson
from hmmlab.emissions.estimates import Rules, ratio
from hmmlab.emissions.priors import Gamma
from hmmlab.engine.inputs import Statistics
from hmmlab.errors import InputError
from hmmlab.hmmlearn.attributes import Values
from hmmlab.hmmlearn.base import N_ITER, BaseHMM
from hmmlab.model import HMM
from hmmlab.sequences import Sequences


@dataclass(eq=False, repr=False)
class CategoricalHMM(BaseHMM):
    """A symbol 0, 1, ... at each step, in the one column of X. `emissionprob_` ("e") is (K, n_features)."""

    n_components: int = 1
    startprob_prior: Any = 1.0
    transmat_prior: Any = 1.0
    _: KW_ONLY
    emissionprob_prior: Any = 1.0
    n_features: int | None = None
    algorithm: str = "viterbi"
    random_state: Any = None
    n_iter: int = N_ITER
    tol: float | None = None
    verbose: bool = False
    params: str = "ste"
    init_params: str = "ste"
    implementation: str = "log"

    _EMISSIONS: ClassVar = {"e": "emissionprob_"}
    _CENTRES = "e"

    def _blank(self, width: int) -> Values:
        if self.n_features not in (None, width):
            raise InputError(f"emissionprob_ has {width} columns, but n_features is {self.n_features}")
        return {"e": np.broadcast_to(1 / width, (self.n_components, width))}

    def _family(self, values: Values) -> Family:
        return Categorical(values["e"])

    def _emission_prior(self, width: int) -> Any:
        return self._dirichlet("emissionprob_prior", (self.n_components, width))

    def _width(self, steps: Array) -> int:
        if self.n_features is not None:
            return checks.whole(self.n_features, "n_features", 1)
        if "e" not in self.init_params and hasattr(self, "emissionprob_"):
            return checks.numbers(self.emissionprob_, "emissionprob_", [1, 2]).shape[-1]
        top = max(int(steps.max()), 0)
        # Each code up to the largest is a symbol, with a name and a probability in every state of every start.
        require(top * (200 + 80 * self.n_components), f"a model of the symbols 0 to {top:,}", "number them 0, 1, ...")
        return top + 1

    def _sequences(self, X: Any, lengths: Any) -> Sequences:
        sequences = super()._sequences(X, lengths)
        steps = np.asarray(sequences.values)
        if steps.dtype.kind not in "iu":
            raise InputError(f"the symbols in X must be integers, not {steps.dtype}")
        if steps.shape[1] == 1:
            return sequences
        warnings.warn(
            f"X has {steps.shape[1]} columns, which are read row after row as one; pass X.reshape(-1, 1)",
            DeprecationWarning,
            stacklevel=3,
        )
        return Sequences.from_lengths(steps.reshape(-1, 1), sequences.lengths * steps.shape[1])


@dataclass(eq=False, repr=False)
class MultinomialHMM(BaseHMM):
    """A row of counts at each step, which sum to `n_trials`. `emissionprob_` ("e") is (K, n_features)."""

    n_components: int = 1
    n_trials: Any = None
    startprob_prior: Any = 1.0
    transmat_prior: Any = 1.0
    algorithm: str = "viterbi"
    random_state: Any = None
    n_iter: int = N_ITER
    tol: float | None = None
    verbose: bool = False
    params: str = "ste"
    init_params: str = "ste"
    implementation: str = "log"

    _EMISSIONS: ClassVar = {"e": "emissionprob_"}
    _CENTRES = "e"

    def _blank(self, width: int) -> Values:
        return {"e": np.broadcast_to(1 / width, (self.n_components, width))}

    def _trials(self) -> int | None:
        """The total of every step, if they have the same."""
        if self.n_trials is None:
            return None
        totals = np.asarray(self.n_trials)
        return int(totals.flat[0]) if totals.min() == totals.max() else None

    def _family(self, values: Values) -> Family:
        trials = self._trials()
        return Multinomial(values["e"], 1 if trials is None else trials)

    def _emission_prior(self, width: int) -> None:
        return None

    def fit(self, X: Any, lengths: Any = None) -> Self:
        """As for the other estimators. It also checks `n_trials`, or sets it if the rows have the same total."""
        steps = np.asarray(self._sequences(X, lengths).values)
        totals = np.einsum("tv->t", steps, dtype=np.result_type(steps, np.int64))
        if self.n_trials is not None and (wrong := totals != self._spread("n_trials", totals.shape)).any():
            raise InputError(f"row {wrong.argmax()} of X sums to {totals[wrong.argmax()]:g}, which is not n_trials")
        super().fit(steps, lengths)
        if self.n_trials is None and totals.min() == totals.max():
            self.n_trials = np.int64(totals[0])
        return self

    def sample(self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None) -> tuple[Array, Ints]:
        """A random X and its states, of which the first is `currstate` if that is given."""
        self._get("e")
        if self._trials() is None:
            raise InputError("to sample, set n_trials to one number")
        return super().sample(n_samples, random_state, currstate)


class _PooledPoisson(Poisson):
    """hmmlearn weighs a state's prior against all the steps, where `Poisson` weighs it against the state's own."""

    def reestimate(self, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
        events, steps = statistics
        total = steps.sum(axis=0) + np.zeros_like(steps)
        return super().reestimate(statistics if rules.prior is None else (ratio(events, steps) * total, total), rules)

    log_prior = Family.log_prior  # that step is not the mode of any posterior


@dataclass(eq=False, repr=False)
class PoissonHMM(BaseHMM):
    """Independent counts at each step. `lambdas_` ("l") is (K, n_features)."""

    n_components: int = 1
    startprob_prior: Any = 1.0
    transmat_prior: Any = 1.0
    lambdas_prior: Any = 0.0
    lambdas_weight: Any = 0.0
    algorithm: str = "viterbi"
    random_state: Any = None
    n_iter: int = N_ITER
    tol: float | None = None
    verbose: bool = False
    params: str = "stl"
    init_params: str = "stl"
    implementation: str = "log"

    _EMISSIONS: ClassVar = {"l": "lambdas_"}
    _CENTRES = "l"

    def _blank(self, width: int) -> Values:
        return {"l": np.ones((self.n_components, width))}

    def _family(self, values: Values) -> Family:
        return _PooledPoisson(values["l"])

    def _read(self) -> HMM:
        model = super()._read()
        return model.replace(emissions=Poisson(**model.emissions.arguments))

    def _emission_prior(self, width: int) -> Gamma | None:
        events, steps = (self._spread(name, (self.n_components, width)) for name in ("lambdas_prior", "lambdas_weight"))
        return Gamma(events + 1, steps) if events.any() or steps.any() else None
