"""Observed against expected: how often each value, and each pair of neighbours, occurs.

The expectation is that of sequences of the same lengths drawn from the model. It does not look at the values,
so it can disagree with them: counts weighted by the posterior would match any fitted model exactly.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hmmlab import engine
from hmmlab.arrays import Bools, Floats, Ints
from hmmlab.display.blocks import Table
from hmmlab.display.series import Series
from hmmlab.display.words import label, labels
from hmmlab.emissions import Multinomial, Precomputed
from hmmlab.engine.inputs import Counts, Tabulated
from hmmlab.plot.decoded import Decoded
from hmmlab.plot.style import INK, LITERAL, colour, extent, open_frame, points
from hmmlab.report.classes import Classes

MOST_COLUMNS = 12
_CLASSES = 28
_PAIRS = 12
_CHUNK = 2**17


class Comparison(NamedTuple):
    title: str
    names: list[str]  # of the classes
    edges: Floats | None  # of the classes, if they are ranges
    observed: Floats
    expected: Floats  # (K, classes): each state's part
    pairs: Table | None

    @property
    def gap(self) -> float:
        """The share of the observations that would have to change class for the two to agree."""
        return float(np.abs(self.observed - self.expected.sum(axis=0)).sum() / 2 / self.observed.sum())


def comparisons(decoded: Decoded) -> Iterator[Comparison]:
    """For each of the first columns. Precomputed emissions have none, as they say nothing of other data."""
    family, series = decoded.model.emissions, decoded.series
    if isinstance(family, Precomputed):
        return
    blind = _blind(decoded, np.zeros(decoded.steps, np.bool_))
    if isinstance(family, Multinomial):
        weights = decoded.weights.repeat(decoded.sequences.lengths)
        totals = np.array([np.nan_to_num(column.at(slice(None))) @ weights for column in series[:_CLASSES]])
        shares = blind.emissions[0][:, None] * family.probs[:, :_CLASSES]
        if totals.any():
            names = labels((column.name for column in series[:_CLASSES]), 16)
            yield Comparison("total counts", names, None, totals, shares * totals.sum() / shares.sum(), None)
        return
    for column in series[:MOST_COLUMNS]:
        if (found := _compare(decoded, column, blind)) is not None:
            yield found


def _blind(decoded: Decoded, left_out: Bools) -> Counts:
    """Expected counts with nothing observed. Their emissions are the visits at the steps that are not left out."""
    nothing = Tabulated(engine.Table(np.arange(2.0), np.zeros((2, decoded.model.n_states))), left_out.view(np.uint8))
    chain, offsets = decoded.model.chain, decoded.sequences.offsets
    return engine.expect(chain, nothing, offsets, lambda x, w: ((1 - x) @ w,), decoded.weights)[1]


def _compare(decoded: Decoded, column: Series, blind: Counts) -> Comparison | None:
    classes = Classes(column, decoded.steps, _CLASSES)
    size, codes = len(classes.names), np.empty(decoded.steps, np.uint8)
    for first in range(0, decoded.steps, _CHUNK):
        codes[first : first + _CHUNK] = classes.of(column.at(slice(first, first + _CHUNK)))
    observed, pairs = _count(codes, decoded, size + 1)
    if not observed[:-1].any():
        return None
    probs, visits = classes.probabilities(), (_blind(decoded, codes == size) if observed[-1] else blind).emissions[0]
    table = _pair_table(classes, observed[:-1], pairs[:-1, :-1], probs.T @ np.asarray(blind.transitions @ probs))
    edges = None if column.symbols or size <= 2 else classes.ranges.edges
    return Comparison(label(column.name), classes.names, edges, observed[:-1], visits[:, None] * probs, table)


def _count(codes: Ints, decoded: Decoded, size: int) -> tuple[Floats, Floats]:
    """Of each class, and of each pair of neighbours within a sequence."""
    following, offsets = np.roll(codes, -1), decoded.sequences.offsets
    following[offsets[1:] - 1] = size - 1  # after a sequence's last step comes nothing, as if missing
    weights = decoded.weights.repeat(decoded.sequences.lengths) if decoded.weighted else None
    pairs = np.zeros(size * size)
    for at in (slice(first, first + _CHUNK) for first in range(0, len(codes), _CHUNK)):
        pairs += np.bincount(
            codes[at].astype(np.intp) * size + following[at], None if weights is None else weights[at], size * size
        )
    return pairs.reshape(size, size).sum(axis=1), pairs.reshape(size, size)


def _pair_table(classes: Classes, counts: Floats, observed: Floats, expected: Floats) -> Table | None:
    if not observed.any() or not expected.any():
        return None
    names = classes.names
    if not classes.column.symbols and len(names) > 3:  # the lowest fifth or so, the middle, and the highest fifth
        cuts = [int(np.abs(counts.cumsum() / counts.sum() - share).argmin()) + 1 for share in (0.2, 0.8)]
        firsts = sorted({0, *cuts} - {len(names)})
        names = [classes.ranges.name(*group) for group in zip(firsts, [*firsts[1:], len(names)], strict=True)]
        observed, expected = (np.add.reduceat(np.add.reduceat(a, firsts), firsts, axis=1) for a in (observed, expected))
    expected = expected * observed.sum() / expected.sum()
    shown = np.arange(observed.size)
    title = "Pairs of neighbours"
    if observed.size > 16:
        shown = np.argsort(-np.abs(np.sqrt(observed) - np.sqrt(expected.clip(0))), axis=None, kind="stable")[:_PAIRS]
        title = f"Pairs of neighbours: the {_PAIRS} of {observed.size} that agree least"
    rows = [
        [names[i], names[j], f"{observed[i, j]:,.0f}", f"{abs(expected[i, j]):,.1f}"]
        for i, j in zip(*np.unravel_index(shown, observed.shape), strict=True)
    ]
    return Table(title, ["first", "then", "observed", "expected"], rows, keys=2)


def draw(comparison: Comparison, ax: Axes) -> None:
    _, names, edges, observed, expected, _ = comparison
    at: Any = np.arange(len(names)) if edges is None else (edges[1:] + edges[:-1]) / 2
    ax.bar(at, observed, 0.8 if edges is None else 0.92 * np.diff(edges), color="#c9c9c9", label="observed")
    if edges is None:
        size = min(9, points(ax)[0] / len(names))
        upright = extent(names, size)[0] > points(ax)[0] / len(names)
        ax.set_xticks(at, names, fontsize=size, rotation=90 * upright, **LITERAL)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        for state, part in enumerate(expected if len(expected) <= 8 else ()):
            ax.plot(at, part, color=colour(state), lw=1.4)
    form, size = "o" if edges is None else "o-", 6 if len(at) < 9 else 3.5
    ax.plot(at, expected.sum(axis=0), form, color=INK, ms=size, lw=1, label="expected")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=9, borderaxespad=0)
    ax.set_ylabel("count")
    open_frame(ax)
