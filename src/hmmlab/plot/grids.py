"""The parameters as shaded tables, side by side, with a row for each state."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from hmmlab.arrays import Floats
from hmmlab.display.families import Panel, panels
from hmmlab.display.words import label, labels, numbers, probability
from hmmlab.model import HMM
from hmmlab.plot.graph import model_of
from hmmlab.plot.style import GREY, LITERAL, MOST_STATES, axes, colour, extent, ink_on, points

_MOST_PANELS = 8
_MOST_COLUMNS = 32
_GAP = 0.6  # columns between two tables


def matrices(model: HMM, ax: Axes | None = None) -> Axes:
    """The start, transitions and emissions. Darker is larger; a zero is left white."""
    model = model_of(model)
    size = min(model.n_states, MOST_STATES)
    tables = _tables(model, size)
    lefts = np.cumsum([0, *(len(table.columns) + _GAP for table in tables)])
    ax = axes(ax, *inches(model))
    width, height = (np.array(points(ax)) / (lefts[-1], size)).tolist()
    ticks, names = [], []
    for left, table in zip(lefts, tables, strict=False):
        count, shades = len(table.columns), colormaps["Greys"](0.07 + 0.88 * _shades(table))
        shades[(table.values == 0) & (table.kind != "real")] = 1
        mesh = ax.pcolormesh(left + np.arange(count + 1), np.arange(size + 1), shades, edgecolors="white", lw=0.4)
        mesh.set_rasterized(count * size > 200)  # a shape for each cell would bloat an SVG
        if width > 24 and height > 10:
            _write(ax, left, table, shades, width)
        title = table.title if extent([table.title], 9)[0] < (count + _GAP) * width else table.title.replace(" ", "\n")
        upright = extent(title.split("\n"), 9)[0] > (count + _GAP) * width * 1.15
        ax.annotate(
            table.title if upright else title,
            (left + count / 2, 0),
            (0, 4),
            textcoords="offset points",
            ha="center",
            va="bottom",
            fontsize=9,
            rotation=90 * upright,
            annotation_clip=False,
            **LITERAL,
        )
        ticks += list(left + np.arange(count) + 0.5)
        names += labels(table.columns, 16) if table.title not in ("start", "end") else [""]
    # Each state's colour, beside its row and under its column of the transitions.
    colours, thick = [colour(i) for i in range(size)], 5
    ax.barh(np.arange(size) + 0.5, thick / width, 0.9, -(thick + 1) / width, color=colours)
    ax.bar(lefts[1] + np.arange(size) + 0.5, thick / height, 0.9, size + 1 / height, color=colours)
    ax.set(xlim=(-(thick + 1) / width, lefts[-1] - _GAP), ylim=(size + (thick + 1) / height, 0))
    type_size = min(9, 0.75 * width, 0.75 * height)
    ax.set_xticks(ticks, names, rotation=90 * (extent(names, type_size)[0] > width), fontsize=type_size, **LITERAL)
    ax.set_yticks(np.arange(size) + 0.5, labels(model.states[:size], 20), fontsize=type_size, **LITERAL)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if size < model.n_states:
        ax.set_xlabel(f"the first {size} of {model.n_states:,} states", color=GREY)
    return ax


def inches(model: HMM, widest: float = 12) -> tuple[float, float]:
    """The size that suits the picture."""
    size = min(model.n_states, MOST_STATES)
    columns = sum(len(table.columns) + _GAP for table in _tables(model, size))
    cell = float(np.clip(widest / columns, 0.16, 0.62))
    return cell * columns + 1.3, min(cell, 0.45) * size + 1.5


def _tables(model: HMM, size: int) -> list[Panel]:
    moves = model.transitions[:size, :size]
    tables = [
        Panel("start", [""], model.start[:size, None], "unit"),
        Panel(
            "transitions to", model.states[:size], moves if isinstance(moves, np.ndarray) else moves.toarray(), "shares"
        ),
        *([] if model.end is None else [Panel("end", [""], model.end[:size, None], "unit")]),
    ]
    found = panels(model.emissions, model.columns)[:_MOST_PANELS]
    for title, columns, values, kind in found:
        kept = np.arange(len(columns))[:_MOST_COLUMNS]
        title = "emissions" if len(found) == 1 and title in ("probabilities", model.emissions.name) else label(title)
        if len(kept) < len(columns):
            kept = kept if kind == "real" else np.sort(np.argsort(-values[:size].max(axis=0))[: len(kept)])
            title += f" ({len(kept)} of {len(columns):,})"
        tables.append(Panel(title, [columns[j] for j in kept], values[:size, kept], kind))
    return tables


def _shades(table: Panel) -> Floats:
    """From 0 to 1. The power keeps small probabilities in sight; other numbers are compared within their column."""
    if table.kind != "real":
        return table.values**0.7
    spans = np.ptp(table.values, axis=0)
    return 0.6 * (table.values - table.values.min(axis=0)) / np.where(spans > 0, spans, 1)


def _write(ax: Axes, left: float, table: Panel, shades: Floats, width: float) -> None:
    for j, column in enumerate(table.values.T):
        texts = numbers(column, 3) if table.kind == "real" else [probability(p, 2) for p in column]
        for i, text in enumerate(texts):
            size = min(9, 0.9 * width / extent([text], 1)[0])
            ax.text(left + j + 0.5, i + 0.5, text, ha="center", va="center", fontsize=size, color=ink_on(shades[i, j]))
