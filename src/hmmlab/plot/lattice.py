"""The trellis: a column of states for each step, and the best path through them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from hmmlab import checks, engine
from hmmlab.arrays import Array, Floats, Ints, log, require
from hmmlab.display.series import observation_words, series_of
from hmmlab.display.words import labels
from hmmlab.engine.inputs import Chain, logs_at, part
from hmmlab.engine.trellis import viterbi_tables
from hmmlab.errors import InputError
from hmmlab.explaining.notation import Logarithms, Plain
from hmmlab.explaining.tables import log_alpha, log_beta, need_logarithms, one_sequence
from hmmlab.model import HMM
from hmmlab.observed import Observed
from hmmlab.plot.graph import model_of
from hmmlab.plot.style import FAINT, GREY, INK, LITERAL, MOST_STATES, axes, colour, extent, points, tint
from hmmlab.plot.visits import visits

_STEPS, _MOST_STEPS = 30, 200


def trellis(
    model: HMM,
    x: Any,
    ax: Axes | None = None,
    *,
    table: str = "delta",
    steps: slice | None = None,
    unknown: str = "error",
) -> Axes:
    """One sequence's trellis. The best path is black, and the best way into every other cell is grey.

    Args:
        table: The numbers in the cells, where they fit: "delta", "alpha", "beta" or "gamma".
        steps: The part of the sequence to show, counted from 0; by default, up to the first 30 steps.
    """
    model, table = model_of(model), checks.one_of(table, "table", ["delta", "alpha", "beta", "gamma"])
    seen, encoded = one_sequence(model, x, unknown)
    length = len(seen.sequences.values)
    shown = range(length)[steps or slice(_STEPS)] if isinstance(steps, slice | None) else range(0)
    if not 0 < len(shown) <= _MOST_STEPS or shown.step != 1:
        raise InputError(f"steps must be a slice of 1 to {_MOST_STEPS} neighbouring steps, of the {length:,}")
    window = slice(shown.start, shown.stop)
    require(30 * shown.stop * model.n_states, f"a trellis up to step {shown.stop:,}", "show earlier steps")
    path = seen.run(engine.viterbi, model.chain)[1][: shown.stop]
    logs, psi = viterbi_tables(model.chain, logs_at(seen.evidence, slice(shown.stop)), path)
    logs = logs[window] if table == "delta" else _logs(table, model.chain, seen, window)
    states = _states(model.n_states, path[window])
    width = min(0.95 if len(shown) <= 12 and len(states) <= 8 else 0.34, 12 / len(shown)) * len(shown)
    ax = axes(ax, max(width + 1.2, 4.6), (0.62 if len(states) <= 8 else 0.2) * len(states) + 1.5)
    times = np.array(shown) + 1
    ax.set(xlim=(times[0] - 0.5, times[-1] + 0.5), ylim=(len(states) - 0.5, -0.5))
    rows = np.full(model.n_states + 1, np.nan)  # the last is for psi's -1
    rows[states] = np.arange(len(states))
    _arrows(ax, model, times, rows, psi[window][:, states])
    ax.plot(times, rows[path[window]], color=INK, lw=2.8, zorder=2)
    what = _cells(ax, shown, states.tolist(), logs[:, states], path[window], table)
    words = observation_words(series_of(model.emissions, model.columns, encoded), window, 1 + (len(shown) < 9), 3)
    _label(ax, times, words)
    ax.set_yticks(range(len(states)), labels((model.states[i] for i in states), 20), fontsize=9, **LITERAL)
    whole = f", of {length:,}" * (len(shown) < length)
    ax.set_xlabel(f"step{whole}" + f" ({len(states)} of {model.n_states:,} states)" * (len(states) < model.n_states))
    ax.set_title(f"best path in black; {what}", fontsize=9, loc="left", color=GREY)
    return ax


def _logs(table: str, chain: Chain, seen: Observed, window: slice) -> Floats:
    """Some steps' rows of alpha, beta or gamma."""
    length = len(seen.sequences.values)
    if table == "alpha":
        return log_alpha(chain, part(seen.evidence, slice(window.stop)))[window]
    if table == "beta":
        require(
            60 * length * len(chain.start), f"beta for {length:,} steps", "show another table, or a part of the data"
        )
        return log_beta(chain, seen.evidence)[window]
    groups = np.zeros(length, np.int32)  # the first is of all the steps that are not shown
    groups[window] = 1 + np.arange(window.stop - window.start)
    return log(visits(chain, seen, groups)[1][1:])


def _states(count: int, path: Ints) -> Ints:
    """All the states or, of very many, those on the path and the first of the others."""
    return np.union1d(
        path, np.setdiff1d(np.arange(min(count, MOST_STATES)), path)[: max(MOST_STATES - len(set(path)), 0)]
    )


def _segments(times: Array, before: Array, after: Array) -> Any:
    times, before, after = (array.ravel() for array in np.broadcast_arrays(times[:, None], before, after))
    return np.column_stack([times - 1, before, times, after]).reshape(-1, 2, 2)[~np.isnan(before)]


def _arrows(ax: Axes, model: HMM, times: Ints, rows: Floats, psi: Ints) -> None:
    if model.n_states <= 6:
        sources, targets, _ = model.chain.edges
        ax.add_collection(
            LineCollection(_segments(times[1:], sources, targets), colors=FAINT, lw=0.6, ls=":", zorder=0)
        )
    best = _segments(times[1:], rows[psi[1:]], np.arange(psi.shape[1]))
    ax.add_collection(LineCollection(best, colors="#999999", lw=1.1 if model.n_states <= 8 else 0.3, zorder=1))


def _cells(ax: Axes, shown: range, states: list[int], logs: Floats, path: Ints, table: str) -> str:
    """Draw the cells, and say what they show."""
    (width, height), times = np.array(points(ax)) / logs.shape, [t + 1 for t in shown]
    write, best = Logarithms(4) if need_logarithms(logs) else Plain(4), path[:, None] == states
    if width < 44 or height < 20:
        top = logs.max(axis=1, keepdims=True)
        areas = min(width, height, 18) ** 2 * (0.03 + 0.5 * np.exp(logs - np.where(top > -np.inf, top, 0)))
        columns, rows = np.meshgrid(times, range(len(states)), indexing="ij")
        colours = [colour(i) for i in states] * len(times)
        ax.scatter(
            columns, rows, areas * (logs > -np.inf), colours, edgecolors=INK, linewidths=best.ravel() * 1.0, zorder=3
        )
        return f"a dot's area is {table}, against the step's largest"
    for (t, row), value in np.ndenumerate(logs):
        fill, text = tint(states[row], 0.55 if best[t, row] else 0.15), write.value(value)
        box: dict[str, Any] = {
            "boxstyle": "round,pad=0.35",
            "fc": fill,
            "ec": INK if best[t, row] else colour(states[row]),
        }
        box["lw"] = 1.8 if best[t, row] else 0.8
        size = min(9, 0.72 * width / extent([text], 1)[0])
        ax.text(times[t], row, text, ha="center", va="center", fontsize=size, color=INK, bbox=box, zorder=3)
    return f"the numbers are {write.prefix}{table}"


def _label(ax: Axes, times: Ints, words: list[str]) -> None:
    """Each step's number below, and its observation above."""
    width = points(ax)[0] / len(times)
    ax.set_xticks(times[:: int(extent([f"{times[-1]} "], 10)[0] // width) + 1])
    above, size = ax.secondary_xaxis("top"), min(9, width)
    above.set_xticks(times, words, fontsize=size, rotation=90 * (extent(words, size)[0] > width), **LITERAL)
    for axis in (ax, above):
        axis.tick_params(length=0)
        axis.spines[:].set_visible(False)
