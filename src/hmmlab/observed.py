"""Data made ready for the engine, and the engine's results given back in the shape of the input."""

from typing import Any, NamedTuple

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Array, Floats
from hmmlab.engine.inputs import Chain, Evidence, data_of, part
from hmmlab.engine.tensors import beside, is_tensor
from hmmlab.errors import ImpossibleError
from hmmlab.sequences import Sequences


class Observed(NamedTuple):
    sequences: Sequences
    many: bool  # whether the caller gave many sequences, and so expects results for many
    evidence: Evidence

    def per_sequence(self, numbers: Floats) -> Any:
        if self.sequences.tensor is not None and is_tensor(data := data_of(self.evidence)):
            return beside(data, numbers if self.many else numbers[0])
        return numbers if self.many else float(numbers[0])

    def per_step(self, steps: Array) -> Any:
        return self.sequences.like(steps) if self.many else steps

    def run(self, question: Any, chain: Chain) -> tuple[Floats, Any]:
        """An engine function's totals and result, or the error of the first impossible sequence."""
        totals, result = question(chain, self.evidence, self.sequences.offsets)
        self.require_possible(chain, totals)
        return totals, result

    def require_possible(self, chain: Chain, totals: Floats) -> None:
        if not len(totals) or (totals[0] if len(totals) == 1 else totals.min()) > -np.inf:
            return
        i = int(totals.argmin())
        first, stop = self.sequences.offsets[i : i + 2]
        _, scores = engine.step_scores(chain, part(self.evidence, slice(first, stop)), np.array([0, stop - first]))
        dead = ~(scores > -np.inf)
        if dead.any():
            cause = f"no path explains it up to position {dead.argmax()}"
        elif first == stop:
            cause = "it is empty, and a model with end probabilities takes at least one step"
        else:
            cause = f"no state that it can be in at its last step, position {stop - first - 1}, can end it"
        raise ImpossibleError(
            f"{self.sequences.name(i) if self.many else 'the sequence'} is impossible under the model: {cause}"
        )
