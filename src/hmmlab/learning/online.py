"""Online EM: one pass over data that keeps arriving, or does not fit in memory.

The first steps get an ordinary fit. From there it is stepwise EM: the expected counts are a running average,
which each part of the data moves by a shrinking share, and an M-step follows each part.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from hmmlab import checks
from hmmlab.columns import concatenate, is_table
from hmmlab.engine.inputs import Counts, added, scaled
from hmmlab.errors import InputError
from hmmlab.learning.dataset import Estimate
from hmmlab.learning.fitting import check_start, fit
from hmmlab.learning.online_form import Form, check_values
from hmmlab.learning.template import read_unaided, template
from hmmlab.model import HMM
from hmmlab.sequences import Sequences, one

_PARTS = 64  # a part is this fraction of the steps so far, since later ones move the model less
_PART_STEPS = (2**11, 2**18)
_DECAY = 0.7  # a part's share falls as this power of its fraction; from 0.5 to 1, stepwise EM converges
_SLICE = 2**20  # steps of one long sequence that are read at a time
_DOUBT = 0.01  # steps' worth of the first model that stay in every later one, so that nothing becomes impossible


class _Progress(NamedTuple):
    estimate: Estimate
    counts: Counts  # as if from `steps` steps or, if that is less, from `memory`
    steps: int
    log_likelihood: float
    last: Any  # the probabilities of the states at the last step


class OnlineFit:
    """A fit that can take more data. `fit_online` makes one, and describes its options."""

    def __init__(self, *, continued: bool, memory: int | None, warm_up: int, **options: Any) -> None:
        self._continued, self._options = continued, options
        self._memory = np.inf if memory is None else checks.whole(memory, "memory", 100)
        self._warm_up = int(min(checks.whole(warm_up, "warm_up", 1), self._memory))
        self._held: list[Sequences] = []
        self._waiting = 0  # steps in `_held`
        self._progress: _Progress | None = None
        self._provisional: tuple[HMM, float] | None = None
        self._form = None if options["init"] is None else Form(options["init"], options, continued)

    @property
    def steps(self) -> int:
        """How many have been given."""
        return self._waiting + (self._progress.steps if self._progress else 0)

    @property
    def model(self) -> HMM:
        """The fit to all the data so far."""
        return self._result()[0]

    @property
    def running_log_likelihood(self) -> float:
        """The sum over the parts of the data, each under the model of its time, which is not quite `model`."""
        return self._result()[1]

    def __repr__(self) -> str:
        return f"<OnlineFit: {self.steps:,} steps>"

    def update(self, batch: Any) -> Self:
        """Learn from one sequence or many. If the batch is bad, this raises, and the fit is as it was."""
        form, progress, emissions = self._form, self._progress, self._options["emissions"] or "categorical"
        sequences, many = read_unaided(batch, form.model.emissions if form else emissions)
        if not len(sequences.values):
            return self
        if form:
            form = form.after(sequences, many, self.steps)
        else:
            check_values(sequences, many, emissions)
        if self._waiting + len(sequences.values) < self._part_steps(progress):
            self._held.append(_copied(sequences))
            self._waiting += len(sequences.values)
        else:
            rest = self._joined([*self._held, sequences])
            form = form or self._form_of(rest)
            while len(rest.values) >= (steps := self._part_steps(progress)):
                part, rest = self._split(rest, steps)
                progress = self._learn(form, progress, part)
            self._held, self._waiting = [_copied(rest)], len(rest.values)
        self._form, self._progress, self._provisional = form, progress, None
        return self

    def _part_steps(self, progress: _Progress | None) -> int:
        if progress is None:
            return self._warm_up
        return int(min(max(progress.steps / _PARTS, _PART_STEPS[0]), _PART_STEPS[1], self._memory / 8))

    def _joined(self, parts: Sequence[Sequences]) -> Sequences:
        values = concatenate([part.values for part in parts])
        return (
            one(values)
            if self._continued
            else Sequences.from_lengths(values, np.concatenate([p.lengths for p in parts]))
        )

    def _split(self, sequences: Sequences, steps: int) -> tuple[Sequences, Sequences]:
        """After so many steps, or after the sequence that has the last of them."""
        values, offsets = sequences.values, sequences.offsets
        if self._continued:
            return one(values[:steps]), one(values[steps:])
        count = int(np.searchsorted(offsets, steps))
        head, tail = sequences.like(values[: offsets[count]]), sequences.like(values[offsets[count] :])
        head.offsets, tail.offsets = offsets[: count + 1], offsets[count:] - offsets[count]
        return head, tail

    def _form_of(self, sequences: Sequences) -> Form:
        states, emissions, topology, end = (self._options[name] for name in ("states", "emissions", "topology", "end"))
        model = template(sequences, len(sequences) > 1, states, None, emissions or "categorical", topology, end)
        return Form(model, self._options, self._continued).after(sequences, len(sequences) > 1, 0)

    def _learn(self, form: Form, progress: _Progress | None, part: Sequences) -> _Progress:
        data, size = form.dataset(part), len(part.values)
        if progress is None:
            symbols: dict[str, Any] = {"emissions": form.model.emissions} if self._options["init"] is None else {}
            rng = copy.deepcopy(self._options["seed"])  # so that a provisional fit does not change the later one
            model = fit(part, **self._options | symbols | {"seed": rng}).model
            estimate = form.doubted(Estimate(model.chain, model.emissions), _DOUBT / size)
            log_likelihood, counts = data.expect(estimate)
            return _Progress(estimate, counts, size, log_likelihood, counts.end)
        (chain, family), steps = progress.estimate, progress.steps + size
        if self._continued:  # the least float keeps alive a state whose probability has underflowed
            chain = replace(chain, start=(progress.last + np.finfo(float).tiny) @ chain.transitions)
        log_likelihood, new = data.expect(Estimate(chain, family))
        if self._continued:
            new = new._replace(start=0 * new.start)
        usual = max(size, self._part_steps(progress))
        share = min(max(size / usual * (usual / steps) ** _DECAY, size / self._memory), 1)
        before, after = min(progress.steps, self._memory), min(steps, self._memory)
        counts = Counts(
            *added(scaled(progress.counts, (1 - share) * after / before), scaled(new, share * after / size))
        )
        estimate = form.doubted(form.constraints.maximise(progress.estimate, counts), _DOUBT / after)
        return _Progress(estimate, counts, steps, progress.log_likelihood + log_likelihood, new.end)

    def _result(self) -> tuple[HMM, float]:
        """With the steps that are still held, in a way that leaves no trace on what follows."""
        if self._provisional is None:
            form, progress = self._form, self._progress
            if self._waiting:
                form = form or self._form_of(self._joined(self._held))
                progress = self._learn(form, progress, self._joined(self._held))
            if not form:
                raise InputError("there is nothing to fit: the data is empty")
            model = form.model
            if progress:
                chain, family = progress.estimate
                model = model.replace(start=chain.start, transitions=chain.transitions, end=chain.end, emissions=family)
            self._provisional = model, progress.log_likelihood if progress else 0.0
        return self._provisional


def _copied(sequences: Sequences) -> Sequences:
    """The caller may fill the same buffer again."""
    return sequences.like(sequences.values[np.arange(len(sequences.values))])


def fit_online(
    data: Any = (),
    states: int | Sequence[Any] | None = None,
    *,
    emissions: Any = None,
    init: HMM | None = None,
    continued: bool | None = None,
    memory: int | None = None,
    warm_up: int = 50_000,
    topology: Any = None,
    end: bool = False,
    freeze: Any = None,
    tie: Any = None,
    prior: Any = None,
    restarts: int | None = None,
    seed: int | np.random.Generator | None = 0,
    unknown: str = "error",
) -> OnlineFit:
    """Fit a model in one pass over the data. The result has the `.model`, and takes more data in `.update(batch)`.

    The options that are not listed here are those of `fit`.

    Args:
        data: Batches, from a generator or any other iterable, each one sequence or many. Or what `fit` takes,
            such as a memory-mapped array.
        continued: Whether each batch continues the one before, as parts of one long sequence. By default
            they are separate sequences, unless `data` is itself one sequence.
        memory: Forget all but about so many of the latest steps, to follow a process that drifts.
        warm_up: How many steps are held for the ordinary fit that comes first.
    """
    check_start(init, states, emissions=emissions, topology=topology, end=end, freeze=freeze)
    if init is None and states is None:
        raise InputError("say how many states to fit (states=3), or give a model to start from (init=model)")
    options = {"states": states, "emissions": emissions, "init": init, "topology": topology, "end": end}
    options |= {"freeze": freeze, "tie": tie, "prior": prior, "restarts": restarts, "unknown": unknown}
    options["seed"] = checks.generator(seed)
    batches, whole = data, False
    if not _are_batches(data):
        sequences, many = read_unaided(data, init.emissions if init else emissions or "categorical")
        whole = not (many or end or getattr(init, "end", None) is not None or continued is False)
        values = sequences.values
        batches = (values[first : first + _SLICE] for first in range(0, len(values), _SLICE)) if whole else [sequences]
    online = OnlineFit(continued=whole or bool(continued), memory=memory, warm_up=warm_up, **options)
    for number, batch in enumerate(batches):
        try:
            online.update(batch)
        except InputError as error:
            error.add_note(f"in batch {number}")
            raise
    return online


def _are_batches(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not data or isinstance(data[0], Sequences)
    plain = isinstance(data, str | bytes | range | Mapping) or hasattr(data, "__array__") or is_table(data)
    return isinstance(data, Iterable) and not plain
