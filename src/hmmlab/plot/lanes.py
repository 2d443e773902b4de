"""The data in the posterior's picture: a lane for each column or symbol. Both kinds return their ticks and labels."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hmmlab.arrays import Array, Floats
from hmmlab.columns import Labels
from hmmlab.display.series import Series
from hmmlab.display.words import label, labels, numbers
from hmmlab.plot.decoded import Decoded, bounds, by_bin
from hmmlab.plot.style import GREY, INK, LITERAL, points

FLOOR = 0.25  # of the height, where the lowest lane begins
MOST_LANES = 12
_MARKS = 800  # the most steps at which each symbol gets a mark
_WINDOWS = 160  # in which the shares of symbols are counted


def _lanes(count: int) -> tuple[Floats, float]:
    """Their middles from the top down, and their height."""
    step = (1 - FLOOR) / count
    return 1 - step * (np.arange(count) + 0.5), step


def number_lanes(ax: Axes, decoded: Decoded, series: list[Series]) -> tuple[list[float], list[str]]:
    """Each column in a lane of its own, on its own scale."""
    middles, step = _lanes(len(series))
    ticks, names, at = [], [], decoded.middles(decoded.bounds)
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


def symbol_lanes(ax: Axes, decoded: Decoded, column: Series) -> tuple[list[float], list[str]]:
    """A lane for each of the commonest symbols, with a mark wherever it occurs or a curve of its share."""
    symbols = column.symbols or ()
    windows = bounds(decoded.steps, decoded.steps if decoded.steps <= _MARKS else min(_WINDOWS, decoded.steps // 20))
    codes = column.encoded.rows
    assert codes is not None
    overall = Labels(codes, [*symbols, None]).counts()[:-1]
    shown = np.sort(np.argsort(-overall, kind="stable")[:MOST_LANES])

    def count(at: slice) -> Array:
        """Of each symbol that is shown, and then of all that are not missing."""
        found = np.bincount(codes[at], minlength=len(symbols) + 1)[:-1]
        return np.append(found[shown], found.sum())

    counts, totals = np.split(by_bin(windows, count), [-1], axis=1)
    (middles, step), at = _lanes(len(shown)), decoded.middles(windows)
    title = f"\n(the {len(shown)} commonest of {len(symbols):,})" * (len(shown) < len(symbols))
    if decoded.steps <= _MARKS:
        steps, lanes = np.nonzero(counts)
        ax.plot(
            at[steps], middles[lanes], "o", color=INK, ms=float(np.clip(1.3 * points(ax)[0] / len(at), 2, 6)), mew=0
        )
    else:
        shares = counts / np.where(totals > 0, totals, np.nan)
        shares -= overall[shown] / max(totals.sum(), 1)
        reach = np.fmax.reduce(np.abs(shares), axis=None, initial=1e-3)
        ax.hlines(middles, at[0], at[-1], color=GREY, lw=0.5, ls=":")
        ax.plot(at, middles + 0.5 * step * shares / reach, color=INK, lw=0.9)
        title = f"local share of each symbol{title}"
    ax.set_ylabel(title.strip(), y=(1 + FLOOR) / 2, fontsize=8)
    return list(middles), labels((symbols[i] for i in shown), 14)
