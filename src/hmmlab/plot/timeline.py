"""The data over its states, with their probabilities beneath."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.columns import listing, quote
from hmmlab.display.series import Series
from hmmlab.display.words import label, labels, numbers
from hmmlab.errors import InputError
from hmmlab.model import HMM
from hmmlab.plot.decoded import Decoded, bounds, by_bin
from hmmlab.plot.graph import model_of
from hmmlab.plot.style import (
    GREY,
    INK,
    LITERAL,
    MOST_STATES,
    axes,
    colour,
    extent,
    open_frame,
    points,
    state_legend,
    tint,
)

_STRIP, _FLOOR = 0.2, 0.25  # of the height: where the probabilities end, and where the data begins
_MOST_LANES = 12
_DISTINCT = 7  # the most states that colour alone tells apart
_MARKS = 800  # the most steps at which each symbol gets a mark
_WINDOWS = 160  # in which the shares of symbols are counted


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
    decoded = Decoded(model_of(model), x, times, sequence, unknown)
    return draw(decoded, axes(ax, 10, height(decoded)), columns)


def height(decoded: Decoded) -> float:
    """In inches."""
    lanes = len(decoded.series) if len(decoded.series) > 1 else len(decoded.series[0].symbols or ()) / 2
    return max(3.6, 1.6 + 0.55 * min(lanes, _MOST_LANES)) + 0.02 * min(decoded.model.n_states, MOST_STATES)


def draw(decoded: Decoded, ax: Axes, columns: Sequence[Any] | None = None) -> Axes:
    series = _chosen(decoded.series, columns)
    edges = _places(decoded, decoded.bounds)
    _states(ax, decoded, edges)
    if len(series) == 1 and series[0].symbols:
        ticks, names = _symbols(ax, decoded, series[0])
    else:
        ticks, names = _numbers(ax, decoded, series)
    ax.set_yticks([0, _STRIP / 2, _STRIP, *ticks], ["0%", "P(state)", "100%", *names], fontsize=8, **LITERAL)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0, 1))
    if 1 < len(decoded.sequences) <= 100:
        ax.vlines(_places(decoded, decoded.sequences.offsets[1:-1]), 0, 1, color=GREY, lw=0.8, ls="--")
    _time_axis(ax, decoded)
    open_frame(ax)
    return ax


def _chosen(series: list[Series], columns: Sequence[Any] | None) -> list[Series]:
    if columns is None:
        return series[:_MOST_LANES]
    by_name = {column.name: column for column in series}
    wanted = [columns] if isinstance(columns, str) else list(columns)
    if not wanted or any(name not in by_name for name in wanted):
        raise InputError(f"the columns must be among {listing(list(by_name))}, not {quote(columns)}")
    return [by_name[name] for name in wanted]


def _times(decoded: Decoded, steps: Ints) -> Floats:
    times: Any = steps if decoded.times is None else decoded.times[steps]
    return dates.date2num(times) if times.dtype.kind == "M" else times.astype(np.float64)  # type: ignore[no-untyped-call]


def _places(decoded: Decoded, bounds: Ints) -> Floats:
    """Where on the axis each of these steps begins: halfway from the step before."""
    last = decoded.steps - 1
    before, after = (_times(decoded, np.clip(bounds + shift, 0, last)) for shift in (-1, 0))
    first, second, last_but_one, final = _times(decoded, np.clip([0, 1, last - 1, last], 0, last))
    before[bounds == 0] -= second - first or 1
    after[bounds > last] += final - last_but_one or 1
    return (before + after) / 2


def _middles(decoded: Decoded, bounds: Ints) -> Floats:
    return (_times(decoded, bounds[:-1]) + _times(decoded, bounds[1:] - 1)) / 2


def _states(ax: Axes, decoded: Decoded, edges: Floats) -> None:
    shares, model = decoded.visits / np.diff(decoded.bounds)[:, None], decoded.model
    commonest = decoded.decoded.argmax(axis=1)
    changes = np.flatnonzero(np.diff(commonest, prepend=-1))
    present, which = np.unique(commonest[changes], return_inverse=True)
    tints = to_rgba_array([tint(state, 0.4) for state in present])[which]
    ax.pcolormesh(np.append(edges[changes], edges[-1]), [_FLOOR, 1], tints[None], rasterized=len(changes) > 200)
    if model.n_states > _DISTINCT:
        _name_runs(ax, np.append(edges[changes], edges[-1]), labels(model.names.decode(commonest[changes]), 14))
    shown = np.sort(np.argsort(-shares.sum(axis=0), kind="stable")[:MOST_STATES])
    _stack(ax, edges, shares[:, shown], [colour(state) for state in shown])
    title = (
        "best path"
        if len(shares) == decoded.steps
        else f"best path, in bins of about {max(decoded.steps / len(shares), 2):,.0f} steps"
    )
    title += f"; the {len(shown)} likeliest of {model.n_states:,}" * (len(shown) < model.n_states)
    state_legend(ax, model.states, shown, f"background: {title}")


def _stack(ax: Axes, edges: Floats, shares: Floats, colours: list[str]) -> None:
    """The strip of probabilities: for each state a staircase down to zero, with the lower ones in front."""
    x = edges.repeat(2)
    stairs = [np.column_stack([x, np.pad(top.repeat(2), 1)]) for top in _STRIP * shares.cumsum(axis=1).T[::-1]]
    style: dict[str, Any] = {"lw": 0, "rasterized": shares.size > 1000, "in_layout": False}
    ax.add_collection(PolyCollection(stairs, facecolors=colours[::-1], **style), autolim=False)


def _name_runs(ax: Axes, edges: Floats, names: list[str]) -> None:
    """Each run's state by name, where there is room."""
    widths = np.diff(edges) * points(ax)[0] / (edges[-1] - edges[0])
    for middle, width, name in zip((edges[:-1] + edges[1:]) / 2, widths, names, strict=True):
        if width > extent([name], 7)[0] + 2:
            ax.text(
                middle,
                (_STRIP + _FLOOR) / 2 - 0.003,
                name,
                ha="center",
                va="center",
                fontsize=7,
                in_layout=False,
                **LITERAL,
            )


def _lanes(count: int) -> tuple[Floats, float]:
    """Their middles from the top down, and their height."""
    step = (1 - _FLOOR) / count
    return 1 - step * (np.arange(count) + 0.5), step


def _numbers(ax: Axes, decoded: Decoded, series: list[Series]) -> tuple[list[float], list[str]]:
    """Each column in a lane of its own, on its own scale."""
    middles, step = _lanes(len(series))
    ticks, names, at = [], [], _middles(decoded, decoded.bounds)
    for middle, column in zip(middles, series, strict=True):
        low, high = _ranges(decoded, column)
        least, most = (0, len(column.symbols) - 1) if column.symbols else (np.fmin.reduce(low), np.fmax.reduce(high))
        gain, centre = 0.8 * step / ((most - least) or 1), (most + least) / 2
        low, high = (middle + gain * (side - centre) for side in (low, high))
        if len(at) < decoded.steps:
            ax.fill_between(at, low, high, color=INK, lw=0.4, alpha=0.75, rasterized=True)
        elif column.symbols:
            ax.plot(at, low, "|", color=INK, ms=4, mew=0.7)
        else:
            ax.plot(at, low, color=INK, lw=1.1 if len(at) < 400 else 0.5, marker="." if len(at) < 150 else "", ms=4)
        marks, words = _scale(column, least, most, step * points(ax)[1])
        ticks += list(middle + gain * (marks - centre))
        names += words
        if len(series) > 1:
            ax.axhline(middle - step / 2, color="white", lw=1.5)
            ax.text(1.01, middle, label(column.name, 14), transform=ax.transAxes, va="center", fontsize=8, **LITERAL)
    if len(series) == 1 and (decoded.model.columns or len(decoded.series) > 1):
        ax.set_ylabel(label(series[0].name, 30), y=middles[0], **LITERAL)
    return ticks, names


def _ranges(decoded: Decoded, column: Series) -> tuple[Floats, Floats]:
    """Each bin's lowest and highest value; or twice its mean, where the values are marks or symbols."""
    if len(decoded.bounds) > decoded.steps:
        return (column.at(slice(None)),) * 2
    marks = column.symbols or column.family.name == "bernoulli"

    def summary(at: slice) -> tuple[float, float]:
        x = column.at(at)
        if marks:
            return (np.nansum(x) / (np.count_nonzero(x == x) or np.nan),) * 2
        return np.fmin.reduce(x), np.fmax.reduce(x)

    low, high = by_bin(decoded.bounds, summary).T
    return low * (not marks), high


def _scale(column: Series, least: float, most: float, room: float) -> tuple[Array, list[str]]:
    """Values to mark in a lane of so many points, and their labels."""
    if column.symbols:
        codes = np.arange(len(column.symbols))[:: int(len(column.symbols) * 10 // room) + 1]
        return codes, labels((column.symbols[i] for i in codes), 14)
    if not least < most:
        return (np.array([least]), numbers([least])) if least == most else (np.empty(0), [])
    locator = MaxNLocator(int(np.clip(room // 22, 2, 6)), steps=[1, 2, 5, 10], integer=column.family.DISCRETE)
    values = np.array([v for v in locator.tick_values(least, most) if least <= v <= most])
    values[np.abs(values) < 1e-9 * (most - least)] = 0
    return values, numbers(values)


def _symbols(ax: Axes, decoded: Decoded, column: Series) -> tuple[list[float], list[str]]:
    """A lane for each of the commonest symbols, with a mark wherever it occurs or a curve of its share."""
    symbols = column.symbols or ()
    windows = bounds(decoded.steps, decoded.steps if decoded.steps <= _MARKS else min(_WINDOWS, decoded.steps // 20))
    codes = column.encoded.rows
    assert codes is not None
    counts = by_bin(windows, lambda at: np.bincount(codes[at], minlength=len(symbols) + 1)[:-1])
    shown = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[:_MOST_LANES])
    (middles, step), at = _lanes(len(shown)), _middles(decoded, windows)
    title = f"\n(the {len(shown)} commonest of {len(symbols):,})" * (len(shown) < len(symbols))
    if decoded.steps <= _MARKS:
        steps, lanes = np.nonzero(counts[:, shown])
        ax.plot(
            at[steps], middles[lanes], "o", color=INK, ms=float(np.clip(1.3 * points(ax)[0] / len(at), 2, 6)), mew=0
        )
    else:
        totals = counts.sum(axis=1, keepdims=True)
        shares = counts[:, shown] / np.where(totals > 0, totals, np.nan)
        shares -= counts[:, shown].sum(axis=0) / max(totals.sum(), 1)
        reach = np.fmax.reduce(np.abs(shares), axis=None, initial=1e-3)
        ax.hlines(middles, at[0], at[-1], color=GREY, lw=0.5, ls=":")
        ax.plot(at, middles + 0.5 * step * shares / reach, color=INK, lw=0.9)
        title = f"local share of each symbol{title}"
    ax.set_ylabel(title.strip(), y=(1 + _FLOOR) / 2, fontsize=8)
    return list(middles), labels((symbols[i] for i in shown), 14)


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
