"""What stays fixed in an online fit, and the checks that a batch must pass before it is held."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from hmmlab import engine
from hmmlab.chain import sealed
from hmmlab.emissions import Categorical, blank
from hmmlab.errors import InputError, StepError
from hmmlab.learning.constraints import Constraints, constrain
from hmmlab.learning.dataset import Dataset, Estimate
from hmmlab.live.filtering import Filter
from hmmlab.model import HMM
from hmmlab.observed import Observed
from hmmlab.sequences import Sequences, located


class Form:
    """The first model, which settles the names, the zeros and the constraints, and so what data is possible."""

    def __init__(self, model: HMM, options: Mapping[str, Any], continued: bool) -> None:
        if continued and model.end is not None:
            raise InputError("end probabilities are learnt from whole sequences, so continued=True cannot be used")
        self.model, self.unknown = model, options["unknown"]
        self.constraints: Constraints = constrain(
            model, freeze=options["freeze"], prior=options["prior"], tie=options["tie"], search=options["init"] is None
        )
        self.guard = Filter(model.chain) if continued else None

    def after(self, sequences: Sequences, many: bool, steps: int) -> "Form":
        """The form once these sequences have passed its checks, which must come before they are held."""
        other, chain = copy.copy(self), self.model.chain
        try:
            encoded = self.model.encode_sequences(sequences, many and not self.guard, self.unknown)
        except StepError as error:
            if self.guard:
                error.place = f"position {steps + error.position}"
            raise
        seen = Observed(sequences, many, self.model.emissions.evidence(encoded))
        if self.guard:
            other.guard = self.guard.fork()
            other.guard.skip(seen.evidence, len(sequences.values))
        else:
            seen.require_possible(chain, engine.log_likelihood(chain, seen.evidence, sequences.offsets))
        return other

    def dataset(self, part: Sequences) -> Dataset:
        encoded = self.model.encode_sequences(part, True, self.unknown)
        return Dataset(encoded, part.offsets, np.ones(len(part)), None, part, True, self.constraints.ties)

    def doubted(self, estimate: Estimate, share: float) -> Estimate:
        """With a share of the first model's probabilities and rates: what has not been seen yet may still come."""

        def mixed(new: Any, first: Any) -> Any:
            return None if new is None else new + (first - new) * share

        (chain, family), first = estimate, self.model
        moves = mixed(chain.transitions, first.chain.transitions)
        held = {name: mixed(family.parameters[name], first.emissions.parameters[name]) for name in family.structural()}
        return Estimate(
            sealed(mixed(chain.start, first.start), moves, mixed(chain.end, first.end)),
            family.replace(**held) if held else family,
        )


def check_values(sequences: Sequences, many: bool, emissions: Any) -> None:
    """Refuse a bad observation before there is a model."""
    try:
        blank(emissions, sequences.values, 1).encode(sequences.values)
    except StepError as error:
        raise located(error, sequences, many) from None
    except InputError:
        families = emissions.values() if isinstance(emissions, Mapping) else [emissions]
        if not any(family in ("categorical", Categorical) for family in families):
            raise  # only a set of symbols can be refused for being too little data, which later batches mend
