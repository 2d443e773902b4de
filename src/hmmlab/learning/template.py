"""The model that a search starts from: the right names, shapes and zeros, and no more."""

import re
from typing import Any

import numpy as np

from hmmlab import checks
from hmmlab.arrays import Bools
from hmmlab.columns import Frame, Values, as_labels, is_nested
from hmmlab.emissions import Categorical, Family, Independent, blank
from hmmlab.errors import InputError, StepError
from hmmlab.model import HMM
from hmmlab.quoting import listing, quote
from hmmlab.sequences import Sequences, located, read
from hmmlab.vocabulary import single_column

MOST_STATES = 1000  # a search works on dense matrices, many at a time
_LONG_STRING = 20  # letters; longer than a word


def read_unaided(data: Any, emissions: Any) -> tuple[Sequences, bool]:
    """The data, when no model says what an observation looks like."""
    if isinstance(emissions, Family):
        return read(data, vectors=bool(emissions.shape))
    listed = isinstance(data, list | tuple) and len(data) > 0
    vectors = isinstance(emissions, dict) or emissions == "multinomial"
    if listed and emissions in ("categorical", Categorical) and _like_sequences(data):
        raise InputError(
            f"the {len(data):,} strings could be read two ways: write hl.Sequences(strings) if each is a sequence of "
            "letters, or hl.Sequences([strings]) if each is one symbol"
        )
    if listed and not vectors and emissions not in ("categorical", Categorical) and len(data) > 1:
        flat = all(isinstance(item, list | tuple) and len(item) == len(data[0]) for item in data)
        if flat and data[0] and not any(map(is_nested, data[0])) and _real(data, emissions):
            raise InputError(
                f"{len(data):,} lists of {len(data[0]):,} numbers could be read two ways: "
                "write hl.Sequences(data) if each list is a sequence, or np.array(data) if each is one step's vector"
            )
    return read(data, vectors=vectors)


def _real(rows: Any, emissions: Any) -> bool:
    """Whether lists hold real numbers rather than counts, of which a list is always a sequence."""
    return "gaussian" in str(emissions).lower() or any(type(x) is float and x % 1 > 0 for row in rows for x in row)


def _like_sequences(items: Any) -> bool:
    """Whether they are mostly different strings that are too long, or of too few letters, to be words."""
    if type(items[0]) is not str or len(distinct := set(map(str, items[:1000]))) <= len(items[:1000]) / 2:
        return False
    length, letters = sum(map(len, distinct)) / len(distinct), set("".join(distinct))
    return length >= _LONG_STRING or (length >= 5 and len(letters) <= 6)


def template(
    sequences: Sequences, many: bool, states: Any, labels: Values | None, emissions: Any, topology: Any, end: bool
) -> HMM:
    names = _state_names(states, labels)
    values = sequences.values
    if not len(values):
        raise InputError("there is nothing to fit: the data is empty")
    try:
        family = blank(emissions, values, len(names))
    except StepError as error:
        raise located(error, sequences, many) from None
    start, allowed = _topology(topology, len(names))
    stop = 0.5 if end else 0
    named = (
        isinstance(values, Frame)
        and not isinstance(family, Independent)
        and all(isinstance(name, str) for name in values.names)
    )
    return HMM(
        states=names,
        start=start / start.sum(),
        transitions=allowed / allowed.sum(axis=1, keepdims=True) * (1 - stop),
        end=np.full(len(names), stop) if end else None,
        emissions=family,
        columns=values.names if named and isinstance(values, Frame) else None,
    )


def _state_names(states: Any, labels: Values | None) -> list[Any]:
    if isinstance(states, range | list | tuple | np.ndarray):
        if isinstance(states, range) and states.start > 1:
            raise InputError(f"to compare several numbers of states, use hl.select(data, states={states})")
        checks.whole(len(states), "the number of states", 1)
        return _limited(list(states))
    used = [] if labels is None else as_labels(single_column(labels, "labels")).used()
    known = sorted(
        (int(s) if isinstance(s, float) and s.is_integer() else s for s in used), key=lambda s: (isinstance(s, str), s)
    )
    if states is None and known:
        return _limited(known)
    if states is None:
        raise InputError("say how many states to fit (states=3), or give a model to start from (init=model)")
    numbered = _limited(range(checks.whole(states, "states", 1)))
    if set(known) <= set(numbered):
        return numbered
    if len(known) > states:
        raise InputError(f"the labels name {len(known)} states ({listing(known)}), more than states={states}")
    return [*known, *(i for i in range(2 * states) if i not in known and i >= len(known))][:states]


def _limited(names: Any) -> list[Any]:
    if len(names) > MOST_STATES:
        raise InputError(
            f"{len(names):,} states are too many: a search takes up to {MOST_STATES:,}; "
            "for more, start from a sparse model"
        )
    return list(names)


def _topology(topology: Any, size: int) -> tuple[Bools, Bools]:
    """The states that a sequence may start in, and the transitions that are allowed."""
    ahead, anywhere = np.arange(size) - np.arange(size)[:, None], np.ones(size, np.bool_)
    if topology is None or (isinstance(topology, str) and topology == "full"):
        return anywhere, np.ones((size, size), np.bool_)
    if not isinstance(topology, str):
        allowed = checks.numbers(topology, "topology", [2], least=0) > 0
        if allowed.shape != (size, size) or not allowed.any(axis=1).all():
            raise InputError(f"a topology matrix must be {size} x {size}, and allow some move in every row")
        return anywhere, allowed
    match = re.fullmatch(r"(left-to-right|banded|forward|cyclic)(?:-([1-9]\d*))?", topology)
    if not match:
        raise InputError(
            f'unknown topology {quote(topology)}; there are "full", "left-to-right", "forward", "banded" and "cyclic"'
        )
    kind, width = match[1], int(match[2] or (size if match[1] == "forward" else 1))
    distance = np.abs(ahead) if kind == "banded" else ahead % size if kind == "cyclic" else ahead
    return ahead[0] == 0 if kind == "left-to-right" else anywhere, (distance >= 0) & (distance <= width)
