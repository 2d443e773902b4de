"""Choosing the number of states."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hmmlab import checks
from hmmlab.display import Displayed, summaries
from hmmlab.display.blocks import Block
from hmmlab.errors import InputError
from hmmlab.learning.fitting import fit
from hmmlab.learning.holding import Held, held
from hmmlab.learning.result import Fit
from hmmlab.learning.template import MOST_STATES
from hmmlab.model import HMM


class Row(NamedTuple):
    states: int
    log_likelihood: float
    n_parameters: int
    aic: float
    bic: float
    held_out: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Displayed):
    """A fit for each number of states, and the best of them."""

    table: tuple[Row, ...]
    """A row for each number of states; `pandas.DataFrame(selection.table)` takes it as it is."""
    fits: dict[int, Fit]
    criterion: str
    best: Fit

    def _blocks(self) -> list[Block]:
        return summaries.selection_blocks(self)

    @property
    def model(self) -> HMM:
        return self.best.model


def select(
    data: Any,
    states: Iterable[int] = range(2, 7),
    *,
    held_out: Any = None,
    criterion: str | None = None,
    **options: Any,
) -> Selection:
    """Fit each number of states, and choose among them. A fit with a collapsed variance is chosen only if all have one.

    Args:
        data: One sequence, or many; or `hl.cluster.spread` of them.
        states: The numbers to try.
        held_out: Other data to score each fit on; or a share of `data` to set aside for that: every so-manyth
            sequence, or the end of a single one. Symbols that the fit has not seen count as missing there.
        criterion: "bic", "aic" or "held_out". By default "held_out" if there is such data, and else "bic".
        options: Those of `fit`.
    """
    criterion = checks.one_of(
        criterion or ("bic" if held_out is None else "held_out"), "criterion", ["bic", "aic", "held_out"]
    )
    if criterion == "held_out" and held_out is None:
        raise InputError('criterion="held_out" needs held_out=: other data, or a share such as 0.2')
    counts = _counts(states)
    init, history = options.get("init"), None
    data = held(data, init.emissions if isinstance(init, HMM) else options.get("emissions") or "categorical")
    if isinstance(held_out, Real):
        if options.get("labels") is not None or options.get("weights") is not None:
            raise InputError("with labels or weights, split the data yourself, and pass the rest as held_out")
        data, held_out, history = _split(data, float(held_out))
    fits: dict[int, Fit] = {}
    rows = []
    for count in counts:
        fits[count] = result = fit(data, count, **options)
        held_out = None if held_out is None else held(held_out, result.model.emissions)  # an iterator is read once
        score = None if held_out is None else _score(result.model, held_out, history)
        rows.append(Row(count, result.log_likelihood, result.n_parameters, result.aic, result.bic, score))
        if result.interrupted:
            break
    sign = -1 if criterion == "held_out" else 1
    best = min(rows, key=lambda row: (bool(fits[row.states].collapsed), sign * getattr(row, criterion)))
    return Selection(tuple(rows), fits, criterion, fits[best.states])


def _counts(states: Any) -> list[int]:
    if not isinstance(states, Iterable):
        raise InputError(f"states must be several numbers, such as range(2, 7), not {states!r}")
    counts = set()
    for count in states:
        counts.add(checks.whole(count, "states", 1))
        if count > MOST_STATES:
            raise InputError(f"{count:,} states are too many: a search takes up to {MOST_STATES:,}")
    if not counts:
        raise InputError("states is empty")
    return sorted(counts)


def _split(sequences: Held, share: float) -> tuple[Held, Held, Held | None]:
    """The data to fit, the data to score, and the part of that which is only its past."""
    count, steps = len(sequences.lengths), int(sequences.lengths.sum())
    if not 0 < share < 1:
        raise InputError(f"held_out must be data, or a share between 0 and 1, not {share}")
    if count > 1:
        aside = np.zeros(count, np.bool_)
        number = int(np.clip(round(count * share), 1, count - 1))
        aside[np.arange(1, number + 1) * count // number - 1] = True
        return sequences.take(~aside), sequences.take(aside), None
    kept = int(np.clip(round(steps * (1 - share)), 1, max(steps - 1, 1)))
    past = sequences.beginning(kept)
    return past, sequences, past


def _score(model: HMM, data: Held, past: Held | None) -> float:
    total = np.sum(data.log_likelihood(model, unknown="missing"))
    return float(total if past is None else total - np.sum(past.log_likelihood(model)))
