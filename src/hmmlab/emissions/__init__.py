"""Emission families, one a file. Defining a family with a `name` enters it in `FAMILIES`."""

import re
from collections.abc import Mapping
from typing import Any

from hmmlab.columns import Values
from hmmlab.emissions.base import FAMILIES, Family
from hmmlab.emissions.bernoulli import Bernoulli
from hmmlab.emissions.categorical import Categorical
from hmmlab.emissions.gaussian import Gaussian
from hmmlab.emissions.independent import Independent, as_frame
from hmmlab.emissions.mixture import GaussianMixture
from hmmlab.emissions.multinomial import Multinomial
from hmmlab.emissions.poisson import Poisson
from hmmlab.emissions.precomputed import Precomputed
from hmmlab.errors import InputError, StepError
from hmmlab.quoting import listing, quote

__all__ = [
    "FAMILIES",
    "Bernoulli",
    "Categorical",
    "Family",
    "Gaussian",
    "GaussianMixture",
    "Independent",
    "Multinomial",
    "Poisson",
    "Precomputed",
    "blank",
]

_GAUSSIAN = re.compile(
    r"gaussian(?P<mixture>-mixture(-(?P<count>[1-9]\d{0,2}))?)?(-(?P<form>diagonal|full|spherical|tied))?"
)


def blank(emissions: Any, values: Values, states: int) -> Family:
    """A family of the right kind and shape for the data, with parameters that are still to be fitted.

    `emissions` is a family's name or class, a family to take the settings from, or a dict of those by column.
    """
    if isinstance(emissions, Family):
        return emissions if emissions.n_states == states else emissions.take([0] * states)
    if isinstance(emissions, type) and issubclass(emissions, Family):
        return emissions.blank(values, states)
    if isinstance(emissions, Mapping):
        frame, families = as_frame(values, list(emissions)), {}
        for column, own in emissions.items():
            try:
                families[column] = blank(own, frame.column(column), states)
            except StepError as error:
                raise error.in_column(column) from None
        return Independent(families)
    if isinstance(emissions, str) and (match := _GAUSSIAN.fullmatch(emissions)):
        full, constraint = (
            match["form"] in ("full", "tied"),
            match["form"] if match["form"] in ("spherical", "tied") else None,
        )
        if match["mixture"]:
            return GaussianMixture.blank(
                values, states, components=int(match["count"] or 2), full=full, constraint=constraint
            )
        return Gaussian.blank(values, states, full=full, constraint=constraint)
    if isinstance(emissions, str) and emissions in FAMILIES:
        return FAMILIES[emissions].blank(values, states)
    names = sorted({*FAMILIES, "gaussian-full", "gaussian-spherical", "gaussian-tied"} - {"independent", "precomputed"})
    raise InputError(f"unknown emissions {quote(emissions)}; the families are {listing(names, 20)}")
