"""Every frame of the page's two players. The script only shows and hides what is worked out here."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.display.series import observation_words
from hmmlab.display.words import label, labels
from hmmlab.emissions import Precomputed
from hmmlab.errors import ImpossibleError
from hmmlab.explaining import Explanation, explain
from hmmlab.model import HMM
from hmmlab.plot.decoded import Decoded
from hmmlab.plot.movie import run
from hmmlab.plot.style import MOST_STATES, colour, tint
from hmmlab.report.classes import Classes
from hmmlab.report.states import percent
from hmmlab.sequences import one

TRELLIS_STATES = 12
_SHORT, _EXCERPT = 16, 8  # steps: a sequence that is shown whole, and the part shown of a longer one
_RUN = 500
_Frame = dict[str, Any]


def trellis_player(model: HMM, decoded: Decoded | None, unknown: str) -> dict[str, Any] | None:
    """The trellis of a short sequence, or None if the model has too many states or there is no such sequence."""
    if model.n_states > TRELLIS_STATES or (decoded is None and isinstance(model.emissions, Precomputed)):
        return None
    if decoded is None:
        x, about = one(model.sample(5, seed=0).observations), "a sequence drawn from the model"
    else:
        sequences = decoded.sequences
        first = int((sequences.lengths > 0).argmax())
        begin, length = sequences.offsets[first], sequences.lengths[first]
        x = one(sequences.values[begin : begin + (length if length <= _SHORT else _EXCERPT)])
        about = "the data" if len(sequences) == 1 else label(sequences.name(first))
        about = about if length <= _SHORT else f"the first {_EXCERPT} steps of {about}, as if there were no more"
    try:
        work = explain(model, x, unknown=unknown)
    except ImpossibleError:  # a part of a sequence may be unable to end
        return None
    sources, targets, _ = model.chain.edges
    return {
        "about": about,
        "logarithms": work.logarithms,
        "states": [(name, colour(i), tint(i, 0.25)) for i, name in enumerate(labels(model.states, 14))],
        "observations": [
            label(word, 13) if len(word) > 13 else word for word in observation_words(work.series, slice(None), 1, 4)
        ],
        "edges": list(zip(sources.tolist(), targets.tolist(), strict=True)),
        "passes": {"forward": [*_forward(work)], "backward": [*_backward(work)], "viterbi": [*_viterbi(work)]},
    }


# A frame names the cell that it fills, and the edges that it reads or keeps. Edge t-i-j goes from i at t to j at t + 1.


def _cell(work: Explanation, table: str, t: int, state: int, *, before: bool) -> _Frame:
    others = [other for other, _ in work.arithmetic.neighbours(state, before=before)]
    return {
        "cell": f"{t}-{state}",
        "value": work.arithmetic.write.value(getattr(work, f"log_{table}")[t, state]),
        "text": getattr(work.arithmetic, table)(t, state),
        "reads": [f"{t - 1}-{other}-{state}" if before else f"{t}-{state}-{other}" for other in others],
    }


def _forward(work: Explanation) -> Iterator[_Frame]:
    yield from (_cell(work, "alpha", t, j, before=True) for t, j in np.ndindex(work.gamma.shape))
    yield {"text": work.arithmetic.forward_total()}


def _backward(work: Explanation) -> Iterator[_Frame]:
    yield from (_cell(work, "beta", work.steps - 1 - t, i, before=False) for t, i in np.ndindex(work.gamma.shape))
    yield {"text": work.arithmetic.backward_total()}


def _viterbi(work: Explanation) -> Iterator[_Frame]:
    arithmetic, path = work.arithmetic, work.path.states
    for t, j in np.ndindex(work.gamma.shape):
        frame = _cell(work, "delta", t, j, before=True)
        if t:
            frame |= {"text": f"{frame['text']}\n{arithmetic.psi(t, j)}", "keeps": f"{t - 1}-{work.psi[t, j]}-{j}"}
        yield frame
    yield {
        "text": f"{arithmetic.best_total()}\n{arithmetic.backtrack(work.steps - 1)}",
        "best": [f"{work.steps - 1}-{path[-1]}"],
    }
    for t in reversed(range(work.steps - 1)):
        yield {"text": arithmetic.backtrack(t), "best": [f"{t}-{path[t]}", f"{t}-{path[t]}-{path[t + 1]}"]}


def chain_player(model: HMM, stationary: Floats | None) -> dict[str, Any]:
    """A random run, with each step's row in the tallies of states and of emissions."""
    states, series, starts = run(model, _RUN, seed=0)
    shown = np.arange(model.n_states) if model.n_states <= MOST_STATES else np.unique(states)[:MOST_STATES]
    state_rows = [
        (label(model.states[i], 24), colour(i), "" if stationary is None else percent(stationary[i]))
        for i in shown.tolist()
    ]
    row_of = {state: row for row, state in enumerate(shown.tolist())}
    tallies = [{"title": "state", "rows": state_rows, "steps": [row_of.get(state) for state in states.tolist()]}]
    words = [f" emits {word}" for word in observation_words(series, slice(None), 4, 4)] or [""] * len(states)
    if series:
        classes = Classes(series[0], len(states), 12 if series[0].symbols else 7)
        shares = [""] * len(classes.names) if stationary is None else map(percent, stationary @ classes.probabilities())
        rows = [(name, "#777777", share) for name, share in zip(classes.names, shares, strict=True)]
        title = label(series[0].name, 24) if model.columns or len(series) > 1 else "emission"
        tallies.append({"title": title, "rows": rows, "steps": classes.of(series[0].at(slice(None))).tolist()})
    names = [label(name) if isinstance(name, str) else f"state {name}" for name in model.names.decode(states)]
    frames = [
        {"state": state, "text": f"step {t + 1}{', a new sequence' * (t in starts[1:])}: {names[t]}{words[t]}"}
        for t, state in enumerate(states.tolist())
    ]
    return {"frames": frames, "tallies": tallies, "long_run": stationary is not None}
