"""The states and observations of the steps to come."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from hmmlab import checks, engine
from hmmlab.arrays import Array, Bools, Floats, require
from hmmlab.emissions import Bernoulli, Categorical, Family, Independent
from hmmlab.engine.inputs import Chain, Table, Tabulated, part
from hmmlab.errors import ImpossibleError, InputError
from hmmlab.live import mixtures
from hmmlab.live.filtering import HELD, Filter, continued, last_logs
from hmmlab.observed import Observed
from hmmlab.quoting import listing, quote


@dataclass(frozen=True, eq=False)
class Forecast:
    """Row h of each result is for h + 1 steps after the last observation, given that the sequence lasts so long.

    For many sequences, every result has one more axis in front. With `Independent` emissions,
    `forecast[column]` is the forecast of one column.
    """

    states: Floats
    """(steps, K): the probability of each state."""
    emissions: Family = field(repr=False)

    def __getitem__(self, column: str) -> "Forecast":
        families = self.emissions.families if isinstance(self.emissions, Independent) else {}
        if column not in families:
            have = f"the columns are {listing(list(families))}" if families else "only Independent emissions have them"
            raise InputError(f"the forecast has no column {quote(column)}; {have}")
        return Forecast(self.states, families[column])

    def _family(self, what: str, *, symbols: bool = False) -> Any:
        family = self.emissions
        if isinstance(family, Independent):
            raise InputError(
                f"each column has its own forecast: write forecast[{next(iter(family.families))!r}].{what}"
            )
        if symbols and not isinstance(family, Categorical | Bernoulli):
            raise InputError(f"a {family.name} forecast has no table of probabilities: use .mean and .interval()")
        if not symbols and isinstance(family, Categorical):
            raise InputError(f"symbols have no {what}: use .probabilities")
        return family

    @property
    def probabilities(self) -> Floats:
        """(steps, V): the probability of each symbol. For Bernoulli emissions, that of each 1."""
        return self.states @ self._family("probabilities", symbols=True).probs

    @property
    def mean(self) -> Floats:
        """(steps,) or (steps, D): the expected observation."""
        return self.states @ self._family("mean").marginals().mean()

    @property
    def variance(self) -> Floats:
        """Of each number, in the shape of `mean`."""
        return mixtures.variance(self.states, self._family("variance").marginals())

    def quantile(self, q: float) -> Floats:
        """The least value that each number stays at or below with probability q, in the shape of `mean`."""
        family, q = self._family("quantile"), fraction(q, "q")
        found = mixtures.quantile(self.states.reshape(-1, family.n_states), family, q)
        return found.reshape(self.states.shape[:-1] + found.shape[1:])

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The ends of the central interval that holds each number with this probability; for counts, at least this."""
        self._family("interval")
        tail = (1 - fraction(level, "level")) / 2
        return self.quantile(tail), self.quantile(1 - tail)


def fraction(given: Any, what: str) -> float:
    if not isinstance(given, float | np.floating) or not 0 < given < 1:
        raise InputError(f"{what} must be a probability between 0 and 1, such as 0.95, not {quote(given)}")
    return float(given)


def _ahead(chain: Chain, log_alphas: Floats, begun: Bools, steps: int) -> Floats:
    """(N, steps, K), from N rows of log filtered probabilities, or of the start where a sequence has not `begun`.

    Each row is the evidence of a first step, and the steps after it are missing: the rest is the filter.
    """
    count, size = log_alphas.shape
    require(20 * count * (steps + 1) * size, f"a forecast of {steps:,} steps", "forecast fewer")
    offsets = np.append(0, np.cumsum(begun + steps))
    rows, filled = np.full(offsets[-1], count, np.int32), offsets[1:] > offsets[:-1]
    rows[offsets[:-1][filled]] = np.flatnonzero(filled)
    evidence = Tabulated(Table(np.arange(count + 1), np.vstack([log_alphas, np.zeros(size)])), rows)
    totals, filtered = engine.filtered(continued(chain, np.zeros(size)), evidence, offsets)
    if not (totals > -np.inf).all():
        which = "the sequence" if count == 1 else f"sequence {totals.argmin()}"
        raise ImpossibleError(
            f"{which} is certain to end within {steps:,} more step{'s' * (steps > 1)}: forecast fewer"
        )
    if begun.all():
        return filtered.reshape(count, steps + 1, size)[:, 1:]
    return np.delete(filtered, offsets[:-1][begun], axis=0).reshape(count, steps, size)


def onward(carried: Filter, family: Family, steps: int) -> Forecast:
    """The forecast from where a filter stands."""
    states = carried.ahead(checks.whole(steps, "steps"))
    if states is None:
        states = _ahead(carried.chain, carried.log_alpha[None], np.array([carried.steps > 0]), steps)[0]
    return Forecast(states, family)


def forecast(chain: Chain, family: Family, seen: Observed, steps: int) -> Forecast:
    steps = checks.whole(steps, "steps")
    if not seen.many:
        carried = Filter(chain)
        carried.skip(seen.evidence, len(seen.sequences.values))
        return onward(carried, family, steps)
    try:
        log_alphas = _last_steps(chain, seen)
    except ImpossibleError:
        seen.require_possible(chain, engine.log_likelihood(chain, seen.evidence, seen.sequences.offsets))
        raise
    return Forecast(_ahead(chain, log_alphas, seen.sequences.lengths > 0, steps), family)


def _last_steps(chain: Chain, seen: Observed) -> Array:
    """Each sequence's last log filtered probabilities, without a table of all the steps."""
    offsets, lengths, most = seen.sequences.offsets, seen.sequences.lengths, HELD // len(chain.start) + 1
    logs = np.tile(chain.log_start, (len(lengths), 1))
    long = lengths > most
    cuts = np.flatnonzero(long | np.roll(long, 1) | (np.diff(offsets[:-1] // most, prepend=-1) > 0))
    for a, b in pairwise([*cuts.tolist(), len(lengths)]):
        evidence, here = part(seen.evidence, slice(offsets[a], offsets[b])), offsets[a : b + 1] - offsets[a]
        if long[a]:
            carried = Filter(chain)
            carried.skip(evidence, lengths[a])
            logs[a] = carried.log_alpha
            continue
        totals, filtered = engine.filtered(chain, evidence, here)
        if not (totals > -np.inf).all():
            raise ImpossibleError("a sequence is impossible under the model")
        logs[a:b][lengths[a:b] > 0] = last_logs(chain, evidence, here, filtered)
    return logs
