"""Squared extrapolation (Varadhan and Roland, 2008): where many EM steps would lead, from three estimates.

Probabilities are extrapolated as their square roots, which keeps them valid and weighs small ones fairly.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.learning.constraints import Constraints
from hmmlab.learning.dataset import Estimate

_Map = Callable[[Any], Any]
_COORDINATES: dict[str, tuple[_Map, _Map]] = {
    "real": (lambda x: x, lambda x: x),
    "positive": (np.sqrt, np.square),
    "unit": (lambda p: np.arcsin(np.sqrt(p)), lambda x: np.sin(x) ** 2),
    "shares": (np.sqrt, np.square),
}


def extrapolate(trail: Sequence[Estimate], reach: float, constraints: Constraints) -> tuple[Estimate, float]:
    """The leap from three successive estimates, and its length in steps."""
    chain, family = trail[-1]
    domains = (
        {"start": "shares", "transitions": "shares"}
        | ({} if chain.end is None else {"end": "shares"})
        | family.domains()
    )
    arrays = [{"start": c.start, "transitions": c.dense, "end": c.end} | f.parameters for c, f in trail]
    domains = {name: domain for name, domain in domains.items() if domain in _COORDINATES}
    paths: dict[str, tuple[Floats, Floats, Floats]] = {}
    speed = bend = 0.0
    for name, domain in domains.items():
        a, b, c = (_COORDINATES[domain][0](each[name]) for each in arrays)
        paths[name] = _, r, v = a, b - a, c - b - (b - a)
        if domain in ("shares", "unit") and name != "start":  # the others have units, and the start has one step's data
            speed, bend = speed + (r * r).sum(), bend + (v * v).sum()
    length = float(min(max(np.sqrt(speed / bend), 1), reach)) if bend else 1.0
    new = {
        name: _COORDINATES[domains[name]][1](a + 2 * length * r + length**2 * v) for name, (a, r, v) in paths.items()
    }
    own = [name for name in family.PARAMETERS if name in new]
    for name in own:
        if domains[name] == "shares":
            new[name] /= new[name].sum(axis=-1, keepdims=True)
    leapt = constraints.conform(family.replace(**{name: new[name] for name in own}), family)
    return Estimate(constraints.chain_from(chain, new["start"], new["transitions"], new.get("end"), {}), leapt), length
