"""The hidden Markov model."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hmmlab import chain as chains
from hmmlab import checks, engine, joint
from hmmlab.arrays import Floats, require
from hmmlab.columns import Frame
from hmmlab.display import Displayed, summaries
from hmmlab.display.blocks import Block
from hmmlab.emissions.base import Encoded, Family
from hmmlab.emissions.independent import Independent
from hmmlab.engine.inputs import Chain, Evidence, data_of, with_data
from hmmlab.engine.tensors import beside
from hmmlab.errors import InputError, StepError
from hmmlab.files import PathLike
from hmmlab.observed import Observed
from hmmlab.path import Path, Sample
from hmmlab.quoting import quote
from hmmlab.sequences import Sequences, located, read
from hmmlab.vocabulary import Vocabulary

if TYPE_CHECKING:
    from hmmlab.live.forecast import Forecast
    from hmmlab.live.stream import Stream


class HMM(Displayed):
    """An immutable hidden Markov model with K states.

    Its methods take one sequence (a list, a string, an array, a Series or a data frame) or many
    (`Sequences`, or a list of those), and the results mirror that. None and NaN are missing
    observations. An unknown symbol is an error, unless `unknown="missing"`.

    Args:
        start: (K,) probabilities of the first state, or a dict by state.
        transitions: (K, K), a row for each state that is left: an array, a SciPy sparse matrix, or a dict of dicts.
        emissions: A family, such as `Categorical` or `Gaussian`.
        states: The states' names; 0, 1, ... by default.
        end: (K,) probabilities of stopping after each state. With its row of transitions, each sums to 1.
        columns: The columns to take, in this order, when the data is a data frame.
    """

    __slots__ = ("_chain", "_columns", "_emissions", "_names")

    def __init__(
        self,
        *,
        start: Any,
        transitions: Any,
        emissions: Family,
        states: Sequence[Any] | None = None,
        end: Any = None,
        columns: Sequence[Any] | None = None,
    ) -> None:
        if not isinstance(emissions, Family):
            raise InputError(f"emissions must be a family, such as hl.Categorical(probs), not {quote(emissions)}")
        if states is None and isinstance(transitions, Mapping):
            states = list(transitions)
        self._emissions = emissions
        self._names = Vocabulary(states, emissions.n_states, "state", by_code=True)
        self._chain = chains.build(self._names, start, transitions, end)
        self._columns = emissions.check_columns(columns)

    @property
    def states(self) -> tuple[Any, ...]:
        """The states' names."""
        return self._names.names

    @property
    def n_states(self) -> int:
        return len(self._names.names)

    @property
    def start(self) -> Floats:
        return self._chain.start

    @property
    def transitions(self) -> Any:
        """An array, or a `csr_array` if they were given as a sparse matrix."""
        matrix = self._chain.transitions
        # A new wrapper of the same read-only arrays: assigning to a sparse matrix can replace them.
        return matrix if isinstance(matrix, np.ndarray) else self._chain.on_edges(matrix.data)

    @property
    def end(self) -> Floats | None:
        return self._chain.end

    @property
    def emissions(self) -> Family:
        return self._emissions

    @property
    def columns(self) -> tuple[Any, ...] | None:
        """The columns of a data frame that the model reads, if it knows."""
        return self._columns

    @property
    def chain(self) -> Chain:
        """The start, transitions and end, as the engine takes them."""
        return self._chain

    @property
    def names(self) -> Vocabulary:
        """Translates between the states' names and their codes."""
        return self._names

    def _blocks(self) -> list[Block]:
        return summaries.model_blocks(self)

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("start", "transitions", "emissions", "states", "end", "columns")}

    def replace(self, **changes: Any) -> Self:
        """A model with some of the constructor's arguments changed."""
        stale: dict[str, Any] = (
            {"columns": None} if "emissions" in changes and isinstance(self._emissions, Independent) else {}
        )
        return type(self)(**self._arguments() | stale | changes)

    def __getstate__(self) -> dict[str, Any]:
        return self._arguments()

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        HMM.__init__(self, **arguments)

    def encode_sequences(self, sequences: Sequences, many: bool, unknown: str = "error") -> Encoded:
        """The checked observations. An error names its sequence if there are `many`."""
        if unknown != "error":
            checks.one_of(unknown, "unknown", ["error", "missing"])
        values = sequences.values
        if self._columns and isinstance(values, Frame) and (len(values.names) > 1 or len(self._columns) > 1):
            values = values.select(self._columns)
        try:
            return self._emissions.encode(values, unknown)
        except StepError as error:
            raise located(error, sequences, many) from None

    def observe(self, x: Any, unknown: str = "error", *, in_place: bool = False) -> Observed:
        """The data as the engine takes it: on the host or, if `in_place`, on the GPU that holds it."""
        sequences, many = read(x, vectors=bool(self._emissions.shape))
        if in_place and sequences.tensor is not None:
            return Observed(sequences, many, self._on_gpu(sequences, many, unknown))
        return Observed(sequences, many, self._emissions.evidence(self.encode_sequences(sequences, many, unknown)))

    def _on_gpu(self, sequences: Sequences, many: bool, unknown: str) -> Evidence:
        checks.one_of(unknown, "unknown", ["error", "missing"])
        if encoded := self._emissions.encode_tensor(sequences.tensor):
            return self._emissions.evidence(encoded)
        evidence = self._emissions.evidence(self.encode_sequences(sequences, many, unknown))
        return with_data(evidence, beside(sequences.tensor, data_of(evidence)))

    def log_likelihood(self, x: Any, *, unknown: str = "error") -> Any:
        """log P(x): a float, or an array for many sequences. It is -inf for an impossible sequence."""
        seen = self.observe(x, unknown, in_place=True)
        return seen.per_sequence(engine.log_likelihood(self._chain, seen.evidence, seen.sequences.offsets))

    def filter(self, x: Any, *, unknown: str = "error") -> Any:
        """(T, K): P(state at t | x up to t). End probabilities play no part."""
        seen = self.observe(x, unknown, in_place=True)
        return seen.per_step(seen.run(engine.filtered, self._chain.unending)[1])

    def posterior(self, x: Any, *, unknown: str = "error") -> Any:
        """(T, K): P(state at t | all of x)."""
        seen = self.observe(x, unknown, in_place=True)
        return seen.per_step(seen.run(engine.posterior, self._chain)[1])

    def pair_posterior(self, x: Any, *, unknown: str = "error") -> Any:
        """(T - 1, K, K): P(state i at t, state j at t + 1 | all of x), the textbook's xi."""
        return joint.pair_posterior(self._chain, self.observe(x, unknown))

    def viterbi(self, x: Any, *, unknown: str = "error") -> Path:
        """The most probable path. Ties go to the lowest final state, then to the lowest predecessor."""
        seen = self.observe(x, unknown, in_place=True)
        log_probs, states = seen.run(engine.viterbi, self._chain)
        return Path(seen.per_step(states), self._names, seen.per_sequence(log_probs))

    def best_paths(self, x: Any, k: int, *, unknown: str = "error") -> Any:
        """The k most probable paths, best first, as a list of `Path`; fewer if there are no more.

        For many sequences, such a list for each.
        """
        from hmmlab.paths.best import best_paths

        return best_paths(self._chain, self._names, self.observe(x, unknown), checks.whole(k, "k", 1))

    def sample_paths(
        self, x: Any, n: int, *, seed: int | np.random.Generator | None = None, unknown: str = "error"
    ) -> Any:
        """(n, T): the state codes of n paths drawn from P(path | x). For many sequences, a list of such arrays."""
        from hmmlab.paths.sampled import sample_paths

        return sample_paths(self._chain, self.observe(x, unknown), checks.whole(n, "n"), checks.generator(seed))

    def posterior_path(self, x: Any, *, unknown: str = "error") -> Path:
        """Among the possible paths, the one with the largest expected number of correct states."""
        from hmmlab.paths.most_correct import posterior_path

        return posterior_path(self._chain, self._names, self.observe(x, unknown))

    def log_conditional(self, x: Any, states: Any, *, unknown: str = "error") -> Any:
        """log P(x | states). The states are names or codes, in the shape of x, or a `Path`."""
        seen = self.observe(x, unknown)
        return seen.per_sequence(joint.log_emissions(seen, joint.codes(self._names, seen, states)))

    def log_joint(self, x: Any, states: Any, *, unknown: str = "error") -> Any:
        """log P(x, states). The states are names or codes, in the shape of x, or a `Path`."""
        seen = self.observe(x, unknown)
        codes = joint.codes(self._names, seen, states)
        return seen.per_sequence(
            joint.log_emissions(seen, codes) + joint.log_path(self._chain, seen.sequences.offsets, codes)
        )

    def step_scores(self, x: Any, *, unknown: str = "error") -> Any:
        """(T,): log P(observation t | those before it), which is low at an anomaly, and 0 where one is missing."""
        seen = self.observe(x, unknown)
        return seen.per_step(seen.run(engine.step_scores, self._chain.unending)[1])

    def residuals(
        self, x: Any, *, given: str = "past", seed: int | np.random.Generator | None = None, unknown: str = "error"
    ) -> Any:
        """(T,) or (T, D) pseudo-residuals, which are standard normal if the model is right; NaN where missing.

        Args:
            given: What each step is predicted from: the "past", or all the "others".
            seed: Places each discrete observation at random within its own probability, not in the middle.
        """
        from hmmlab.live.residuals import residuals

        others = checks.one_of(given, "given", ["past", "others"]) == "others"
        sequences, many = read(x, vectors=bool(self._emissions.shape))
        encoded = self.encode_sequences(sequences, many, unknown)
        seen = Observed(sequences, many, self._emissions.evidence(encoded))
        rng = None if seed is None else checks.generator(seed)
        return residuals(self._chain, self._emissions, seen, encoded, rng, others=others)

    def forecast(self, x: Any, steps: int = 1, *, unknown: str = "error") -> "Forecast":
        """The probabilities of the states, and the predicted observations, for each of so many steps after x."""
        from hmmlab.live.forecast import forecast

        return forecast(self._chain.unending, self._emissions, self.observe(x, unknown), steps)

    def stream(
        self, *, lag: int | None = None, viterbi: bool = False, max_delay: int | None = None, unknown: str = "error"
    ) -> "Stream":
        """A filter that takes the observations as they arrive.

        Args:
            lag: Also smooth each step, once so many more have come.
            viterbi: Also decode, settling each state once all the best paths agree on it.
            max_delay: The most steps that a state waits for that; by default a million, or fewer for many states.
        """
        from hmmlab.live.stream import Stream

        return Stream(self, lag=lag, viterbi=viterbi, max_delay=max_delay, unknown=unknown)

    def resume(self, path: PathLike) -> "Stream":
        """The stream of this model that `Stream.save` wrote."""
        from hmmlab.live import saving, stream

        return stream.restore(self, saving.read(path, self))

    def stationary(self) -> Floats:
        """(K,): the long-run share of each state. It is an error if there is none, or more than one."""
        return chains.stationary(self._chain, self._names)

    def sample(
        self, steps: int | None = None, *, sequences: int | None = None, seed: int | np.random.Generator | None = None
    ) -> Sample:
        """A random sequence of so many steps. With end probabilities it stops by itself, after `steps` at most.

        Args:
            sequences: Draw so many. The sample's fields are then `Sequences`.
        """
        from hmmlab.engine.sampling import walks

        steps = None if steps is None else checks.whole(steps, "steps")
        count, rng = 1 if sequences is None else checks.whole(sequences, "sequences", 1), checks.generator(seed)
        if self.end is None and steps is None:
            raise InputError("a model without end probabilities never stops: say how many steps to sample")
        if steps is None and len(stuck := chains.endless(self._chain)):
            raise InputError(
                f"the chain can never stop once it is in state {quote(self.states[stuck[0]])}: "
                "give the most steps to take"
            )
        least = count * (steps if steps and self.end is None else 1)
        require(least * (20 + 8 * sum(self._emissions.shape)), f"a sample of {least:,} steps", "take fewer")
        states, lengths = walks(self._chain, count, steps, rng)
        observations = self._emissions.sample(states, rng)
        if sequences is None:
            return Sample(states, self._names, observations)
        return Sample(
            Sequences.from_lengths(states, lengths), self._names, Sequences.from_lengths(observations, lengths)
        )
