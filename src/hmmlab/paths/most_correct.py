"""The possible path with the most states right, on average."""

import numpy as np

from hmmlab import engine
from hmmlab.arrays import Floats, Ints
from hmmlab.engine.inputs import Chain, Computed, logs_at
from hmmlab.observed import Observed
from hmmlab.path import Path
from hmmlab.paths.scores import allowed, log_probs
from hmmlab.vocabulary import Vocabulary


def posterior_path(chain: Chain, names: Vocabulary, seen: Observed) -> Path:
    """Each step's likeliest state if that makes a possible path; or else Viterbi, with the posterior for scores."""
    posterior = seen.run(engine.posterior, chain)[1]
    states = posterior.argmax(axis=1).astype(np.int32)
    totals = log_probs(chain, seen, states)
    if not (totals > -np.inf).all():

        def gains(steps: Ints) -> Floats:
            # A posterior of zero may be underflow, so the evidence says what is forbidden.
            return np.where(logs_at(seen.evidence, steps) > -np.inf, posterior[steps], -np.inf)

        states = engine.viterbi(allowed(chain), Computed(np.arange(len(states)), gains), seen.sequences.offsets)[1]
        totals = log_probs(chain, seen, states)
    return Path(seen.per_step(states), names, seen.per_sequence(totals))
