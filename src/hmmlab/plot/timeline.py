"""The data over its states, with their probabilities beneath."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from hmmlab.arrays import Array, Floats
from hmmlab.display.series import Series
from hmmlab.display.words import label, labels
from hmmlab.errors import InputError
from hmmlab.model import HMM
from hmmlab.plot.decoded import Decoded
from hmmlab.plot.graph import model_of
from hmmlab.plot.lanes import FLOOR, MOST_LANES, number_lanes, symbol_lanes
from hmmlab.plot.style import GREY, LITERAL, MOST_STATES, axes, colour, extent, open_frame, points, state_legend, tint
from hmmlab.quoting import listing, quote

_STRIP = 0.2  # of the height, up to which the probabilities reach
_DISTINCT = 7  # the most states that colour alone tells apart


def posterior(
    model: HMM,
    x: Any,
    ax: Axes | None = None,
    *,
    times: Any = None,
    columns: Sequence[Any] | None = None,
    sequence: int | None = None,
    unknown: str = "error",
) -> Axes:
    """The data over the colours of the best path, and below it each state's posterior probability.

    Long data is summed up in bins: the range of its numbers or the share of each symbol, over the commonest state.

    Args:
        x: One sequence, or many, which are laid end to end.
        times: Each step's number or date, or the name of that column. By default, a data frame's column of
            dates, or pandas' index.
        columns: Which of the model's columns to draw. By default, up to the first twelve.
        sequence: The one to draw, of many.
    """
    decoded = Decoded(model_of(model), x, times=times, sequence=sequence, unknown=unknown)
    return draw(decoded, axes(ax, 10, height(decoded)), columns)


def height(decoded: Decoded) -> float:
    """In inches."""
    lanes = len(decoded.series) if len(decoded.series) > 1 else len(decoded.series[0].symbols or ()) / 2
    return max(3.6, 1.6 + 0.55 * min(lanes, MOST_LANES)) + 0.02 * min(decoded.model.n_states, MOST_STATES)


def draw(decoded: Decoded, ax: Axes, columns: Sequence[Any] | None = None) -> Axes:
    series = _chosen(decoded.series, columns)
    edges = decoded.places(decoded.bounds)
    _states(ax, decoded, edges)
    if len(series) == 1 and series[0].symbols:
        ticks, names = symbol_lanes(ax, decoded, series[0])
    else:
        ticks, names = number_lanes(ax, decoded, series)
    ax.set_yticks([0, _STRIP / 2, _STRIP, *ticks], ["0%", "P(state)", "100%", *names], fontsize=8, **LITERAL)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0, 1))
    if 1 < len(decoded.sequences) <= 100:
        ax.vlines(decoded.places(decoded.sequences.offsets[1:-1]), 0, 1, color=GREY, lw=0.8, ls="--")
    _time_axis(ax, decoded)
    open_frame(ax)
    return ax


def draw_profile(model: HMM, shares: Floats, ax: Axes) -> None:
    """Each state's share of many sequences, step by step."""
    shown = _stack(ax, np.arange(len(shares) + 1) - 0.5, shares, 1)
    state_legend(ax, model.states, shown, "")
    ax.set(xlim=(-0.5, len(shares) - 0.5), ylim=(0, 1), xlabel="step", ylabel="share of the sequences")
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    open_frame(ax)


def _chosen(series: list[Series], columns: Sequence[Any] | None) -> list[Series]:
    if columns is None:
        return series[:MOST_LANES]
    by_name = {column.name: column for column in series}
    wanted = [columns] if isinstance(columns, str) else list(columns)
    if not wanted or any(name not in by_name for name in wanted):
        raise InputError(f"the columns must be among {listing(list(by_name))}, not {quote(columns)}")
    return [by_name[name] for name in wanted]


def _states(ax: Axes, decoded: Decoded, edges: Floats) -> None:
    shares, model = decoded.visits / np.diff(decoded.bounds)[:, None], decoded.model
    commonest = decoded.decoded.argmax(axis=1)
    changes = np.flatnonzero(np.diff(commonest, prepend=-1))
    present, which = np.unique(commonest[changes], return_inverse=True)
    tints = to_rgba_array([tint(state, 0.4) for state in present])[which]
    ax.pcolormesh(np.append(edges[changes], edges[-1]), [FLOOR, 1], tints[None], rasterized=len(changes) > 200)
    if model.n_states > _DISTINCT:
        _name_runs(ax, np.append(edges[changes], edges[-1]), labels(model.names.decode(commonest[changes]), 14))
    shown = _stack(ax, edges, shares, _STRIP)
    title = (
        "best path"
        if len(shares) == decoded.steps
        else f"best path, in bins of about {max(decoded.steps / len(shares), 2):,.0f} steps"
    )
    title += f"; the {len(shown)} likeliest of {model.n_states:,}" * (len(shown) < model.n_states)
    state_legend(ax, model.states, shown, f"background: {title}")


def _stack(ax: Axes, edges: Array, shares: Floats, height: float) -> list[int]:
    """A staircase down to zero for each of the likeliest states, which it returns. The lower ones are in front."""
    shown = np.sort(np.argsort(-shares.sum(axis=0), kind="stable")[:MOST_STATES]).tolist()
    x, shares, colours = edges.repeat(2), shares[:, shown], list(map(colour, shown))
    stairs = [np.column_stack([x, np.pad(top.repeat(2), 1)]) for top in height * shares.cumsum(axis=1).T[::-1]]
    style: dict[str, Any] = {"lw": 0, "rasterized": shares.size > 1000, "in_layout": False}
    ax.add_collection(PolyCollection(stairs, facecolors=colours[::-1], **style), autolim=False)
    return shown


def _name_runs(ax: Axes, edges: Floats, names: list[str]) -> None:
    """Each run's state by name, where there is room."""
    widths, height = np.diff(edges) * points(ax)[0] / (edges[-1] - edges[0]), (_STRIP + FLOOR) / 2 - 0.003
    for middle, width, name in zip((edges[:-1] + edges[1:]) / 2, widths, names, strict=True):
        if width > extent([name], 7)[0] + 2:
            ax.text(middle, height, name, ha="center", va="center", fontsize=7, in_layout=False, **LITERAL)


def _time_axis(ax: Axes, decoded: Decoded) -> None:
    count = int(np.clip(points(ax)[0] // 70, 3, 9))
    if decoded.times is not None and decoded.times.dtype.kind == "M":
        calendar: Any = dates
        ax.xaxis_date()
        ax.xaxis.set_major_locator(locator := calendar.AutoDateLocator(minticks=2, maxticks=max(count, 6) + 2))
        ax.xaxis.set_major_formatter(calendar.ConciseDateFormatter(locator))
        return
    whole = decoded.times is None or decoded.times.dtype.kind in "iu"
    ax.xaxis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}" if decoded.times is None else "{x:.12g}"))
    name = label(decoded.time_name) if decoded.times is not None and decoded.time_name else "step"
    many = f", of {len(decoded.sequences):,} sequences end to end" * (len(decoded.sequences) > 1)
    ax.set_xlabel(name + many, **LITERAL)
