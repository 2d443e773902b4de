"""A sequence that is followed as it arrives."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Array, Floats, Ints
from hmmlab.engine.cpu.steps import BLOCK
from hmmlab.engine.inputs import Evidence, logs_at
from hmmlab.errors import InputError, StepError
from hmmlab.files import PathLike
from hmmlab.live import saving
from hmmlab.live.decoding import Decoder, default_delay
from hmmlab.live.filtering import Filter
from hmmlab.live.forecast import Forecast, onward
from hmmlab.live.reading import Model, arrival
from hmmlab.live.smoothing import Smoother

_REMEMBERED = 2**19  # floats' worth of memory for the log-likelihoods of discrete observations
_LONGEST = 2**40  # steps; a longer lag or delay is the same as none


class Stream:
    """One sequence, an observation or a block at a time, in bounded memory. `HMM.stream` makes one."""

    def __init__(
        self,
        model: Model,
        *,
        lag: int | None = None,
        viterbi: bool = False,
        max_delay: int | None = None,
        unknown: str = "error",
    ) -> None:
        self.model, self._unknown = model, checks.one_of(unknown, "unknown", ["error", "missing"])
        size = model.emissions.n_states
        self._filter = Filter(model.chain)
        self._smoother = None if lag is None else Smoother(model.chain, min(checks.whole(lag, "lag"), _LONGEST))
        if max_delay is not None and not viterbi:
            raise InputError("max_delay limits how long online Viterbi waits, so it needs viterbi=True")
        delay = default_delay(size) if max_delay is None else min(checks.whole(max_delay, "max_delay"), _LONGEST)
        self._decoder = Decoder(model.chain, delay) if viterbi else None
        self._warns = bool(viterbi) and max_delay is None
        self._decided: Ints = np.empty(0, np.int32)
        self._smoothed: Floats = np.empty((0, size))
        self._known: dict[Any, Floats] = {}
        self._quick: Callable[[Any], Floats | None] = (
            self._known.get if model.emissions.DISCRETE else model.emissions.score_one
        )

    def update(self, observation: Any) -> Floats:
        """(K,): P(state now | all so far); or (n, K) for a block of n observations.

        If an observation is bad or impossible, this raises, and the stream is as it was.
        """
        try:
            logs = self._quick(observation)
        except TypeError:  # a block cannot be looked up
            logs = None
        if logs is None and (logs := self._score_row(observation)) is None:
            evidence, length, single = self._read(observation)
            if not single:
                return self._extend(evidence, length)
            logs = self._remember(observation, logs_at(evidence, slice(1))[0].astype(np.float64))
        if self._decoder:  # first, as it refuses all that the filter would, and more once it has dropped paths
            self._decided = self._decoder.advance(logs, 1, self._filter.steps)
        filtered = self._filter.step(logs)
        if self._smoother:
            self._smoothed = self._smoother.advance(self._filter.log_alpha[None], logs[None])
        if self._warns:
            self._warn_if_forced()
        return filtered

    def _score_row(self, observation: Any) -> Floats | None:
        """A vector that comes as a list of floats takes the short cut of an array."""
        if type(observation) in (list, tuple) and (len(observation),) == self.model.emissions.shape:
            return (
                self.model.emissions.score_one(np.array(observation)) if {*map(type, observation)} == {float} else None
            )
        return None

    def _read(self, observation: Any) -> tuple[Evidence, int, bool]:
        try:
            sequence, single = arrival(self.model, observation)
            encoded = self.model.encode_sequences(sequence, False, self._unknown)
        except StepError as error:
            error.place = f"position {self.steps + error.position}"
            raise
        return self.model.emissions.evidence(encoded), len(sequence.values), single

    def _remember(self, observation: Any, logs: Floats) -> Floats:
        cells = observation if type(observation) is tuple else (observation,)
        if self.model.emissions.DISCRETE and all(
            isinstance(cell, str | int | float | np.number | None) for cell in cells
        ):
            if len(self._known) * (len(logs) + 30) > _REMEMBERED:
                self._known.clear()
            self._known[observation] = logs
        return logs

    def _extend(self, evidence: Evidence, length: int) -> Floats:
        """A block goes through copies of the parts, which take their place only when all is done."""
        before, size = self._filter, self._filter.size
        if not (self._smoother or self._decoder):
            return before.block(evidence, length)
        after, smoother, decoder = (
            before.fork(),
            self._smoother and self._smoother.fork(),
            self._decoder and self._decoder.fork(),
        )
        filtered = after.block(evidence, length)
        smoothed, decided = [self._smoothed[:0]], [self._decided[:0]]
        alphas = before.log_alphas(evidence, filtered) if smoother else filtered
        for first in range(0, length, chunk := BLOCK // size + 1):
            logs = np.ascontiguousarray(logs_at(evidence, slice(first, first + chunk)), np.float64)
            if smoother:
                smoothed.append(smoother.advance(alphas[first : first + chunk], logs))
            if decoder:
                decided.append(decoder.advance(logs.ravel(), len(logs), before.steps + first))
        results = np.concatenate(smoothed), np.concatenate(decided)
        self._filter, self._smoother, self._decoder, self._smoothed, self._decided = after, smoother, decoder, *results
        self._warn_if_forced()
        return filtered

    def _warn_if_forced(self) -> None:
        if self._warns and self._decoder and self._decoder.forced:
            self._warns = False
            warnings.warn(
                f"the best paths have not merged for {default_delay(self._filter.size):,} steps, so a state "
                "was taken from the path that is best now, and the rest may not be Viterbi's; max_delay= sets the wait",
                stacklevel=3,
            )

    @property
    def steps(self) -> int:
        """How many observations there have been."""
        return self._filter.steps

    @property
    def log_likelihood(self) -> float:
        """log P(the sequence begins with the observations so far)."""
        return float(self._filter.memory[-1])

    @property
    def score(self) -> float:
        """What the last update added to `log_likelihood`. A low one marks an anomaly."""
        return float(self._filter.memory[-2])

    @property
    def filtered(self) -> Floats:
        """(K,): P(state now | all so far). Before the first observation, the start probabilities."""
        return np.exp(self._filter.log_alpha)

    def forecast(self, steps: int = 1) -> Forecast:
        """The next steps, as `HMM.forecast` gives them for the observations so far."""
        return onward(self._filter, self.model.emissions, steps)

    def _smoothing(self) -> Smoother:
        if not self._smoother:
            raise InputError("this stream does not smooth: open it with model.stream(lag=...)")
        return self._smoother

    @property
    def smoothed(self) -> Floats:
        """(m, K): P(state at t | observations up to t + lag), for each step t that the last update completed."""
        self._smoothing()
        return self._smoothed

    def pending_smoothed(self) -> Floats:
        """The posterior of the last `lag` steps, if the sequence ended now. The stream can still go on."""
        return self._smoothing().pending()

    def _decoding(self) -> Decoder:
        if not self._decoder:
            raise InputError("this stream does not decode: open it with model.stream(viterbi=True)")
        return self._decoder

    @property
    def decided(self) -> Ints:
        """The next states of the most probable path: the codes of those that the last update settled."""
        self._decoding()
        return self._decided

    def pending(self) -> Ints:
        """The rest of the most probable path, if the sequence ended now. The stream can still go on."""
        return self._decoding().pending()

    @property
    def forced(self) -> int:
        """How many states were settled because they had waited `max_delay` steps. If none, the path is Viterbi's."""
        return self._decoder.forced if self._decoder else 0

    def __repr__(self) -> str:
        return f"<Stream: {self.steps:,} steps, log-likelihood {self.log_likelihood:.6g}>"

    def save(self, path: PathLike) -> None:
        """Write the stream's state, from which `model.resume(path)` goes on with the same bits."""
        saving.write(path, self.model, self._arrays())

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self.model, self._arrays())

    def _arrays(self) -> dict[str, Array]:
        fields: dict[str, Any] = {
            "steps": self.steps,
            "skips": self._unknown == "missing",
            "memory": self._filter.memory,
        }
        if smoother := self._smoother:
            fields |= {
                "lag": smoother.lag,
                "alphas": smoother.alphas,
                "logs": smoother.logs,
                "smoothed": self._smoothed,
            }
        if self._decoder:
            fields |= self._decoder.saved() | {"warns": self._warns, "decided": self._decided}
        return {name: np.array(value) for name, value in fields.items()}


def restore(model: Model, arrays: Mapping[str, Array]) -> Stream:
    """The stream with this state."""
    lag, delay = (int(arrays[name]) if name in arrays else None for name in ("lag", "max_delay"))
    unknown = "missing" if arrays["skips"] else "error"
    stream = Stream(model, lag=lag, viterbi=delay is not None, max_delay=delay, unknown=unknown)
    stream._filter.steps, stream._filter.memory[:] = int(arrays["steps"]), arrays["memory"]
    if smoother := stream._smoother:
        smoother.alphas, smoother.logs, stream._smoothed = arrays["alphas"], arrays["logs"], arrays["smoothed"]
    if stream._decoder:
        stream._decoder.restore(arrays)
        stream._warns, stream._decided = bool(arrays["warns"]), arrays["decided"]
    return stream
