"""Between an estimator's attributes, in hmmlearn's shapes, and an `HMM` with its priors."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Floats
from hmmlab.emissions import Family
from hmmlab.emissions.priors import Dirichlet
from hmmlab.errors import InputError
from hmmlab.extras import needing
from hmmlab.model import HMM

with needing("sklearn"):
    from sklearn.exceptions import NotFittedError

Values = dict[str, Floats]
"""Parameters in hmmlearn's shapes, by their letters in `params`."""

_FORM = ("n_components", "n_features", "n_mix", "n_trials", "covariance_type")
_BUILT: WeakKeyDictionary["Attributes", tuple[bytes, HMM]] = WeakKeyDictionary()  # apart, so that no pickle holds them


class Attributes(ABC):
    """The parameters of an estimator, which its user may set or edit at any time."""

    _EMISSIONS: ClassVar[Mapping[str, str]]
    """The attribute of each letter, in the order of the family's `PARAMETERS`."""
    _CENTRES: ClassVar[str]
    """The letter of the parameter that tells the states apart, and has an entry for each feature."""

    n_components: int
    n_features: int | None
    startprob_prior: Any
    transmat_prior: Any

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
