"""Hidden Markov models: exact, fast, and with nothing to tune.

Each name is imported when it is first used, so that `import hmmlab` costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hmmlab import cluster as cluster
    from hmmlab import plot as plot
    from hmmlab import torch as torch
    from hmmlab.emissions import Bernoulli as Bernoulli
    from hmmlab.emissions import Categorical as Categorical
    from hmmlab.emissions import Family as Family
    from hmmlab.emissions import Gaussian as Gaussian
    from hmmlab.emissions import GaussianMixture as GaussianMixture
    from hmmlab.emissions import Independent as Independent
    from hmmlab.emissions import Multinomial as Multinomial
    from hmmlab.emissions import Poisson as Poisson
    from hmmlab.emissions import Precomputed as Precomputed
    from hmmlab.emissions import priors as priors
    from hmmlab.engine.settings import using as using
    from hmmlab.errors import FitWarning as FitWarning
    from hmmlab.errors import ImpossibleError as ImpossibleError
    from hmmlab.errors import InputError as InputError
    from hmmlab.errors import TooLargeError as TooLargeError
    from hmmlab.explaining import brute_force as brute_force
    from hmmlab.explaining import explain as explain
    from hmmlab.io.model_file import load as load
    from hmmlab.io.model_file import save as save
    from hmmlab.io.reading import read as read
    from hmmlab.io.sources import DataWarning as DataWarning
    from hmmlab.io.writing import write as write
    from hmmlab.learning.fitting import fit as fit
    from hmmlab.learning.online import fit_online as fit_online
    from hmmlab.learning.result import Fit as Fit
    from hmmlab.learning.selection import Selection as Selection
    from hmmlab.learning.selection import select as select
    from hmmlab.model import HMM as HMM
    from hmmlab.path import Path as Path
    from hmmlab.path import Sample as Sample
    from hmmlab.report import write_report as write_report
    from hmmlab.sequences import Sequences as Sequences
    from hmmlab.tagging import Tagger as Tagger

__version__ = "0.1.0"

_HOMES = {
    "Bernoulli": "emissions",
    "Categorical": "emissions",
    "DataWarning": "io.sources",
    "Family": "emissions",
    "Fit": "learning.result",
    "FitWarning": "errors",
    "Gaussian": "emissions",
    "GaussianMixture": "emissions",
    "HMM": "model",
    "ImpossibleError": "errors",
    "Independent": "emissions",
    "InputError": "errors",
    "Multinomial": "emissions",
    "Path": "path",
    "Poisson": "emissions",
    "Precomputed": "emissions",
    "Sample": "path",
    "Selection": "learning.selection",
    "Sequences": "sequences",
    "Tagger": "tagging",
    "TooLargeError": "errors",
    "brute_force": "explaining",
    "cluster": "cluster",
    "explain": "explaining",
    "fit": "learning.fitting",
    "fit_online": "learning.online",
    "load": "io.model_file",
    "plot": "plot",
    "priors": "emissions",
    "read": "io.reading",
    "save": "io.model_file",
    "select": "learning.selection",
    "torch": "torch",
    "using": "engine.settings",
    "write": "io.writing",
    "write_report": "report",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES.keys() - {"cluster", "plot", "torch", "write_report"})  # those need extras

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'hmmlab' has no attribute {name!r}")
        home = importlib.import_module(f"hmmlab.{_HOMES[name]}")
        globals()[name] = value = home if _HOMES[name] == name else getattr(home, name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
