"""How a fit was found, and how the number of states was chosen."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from hmmlab.display.words import counted
from hmmlab.learning.result import Fit
from hmmlab.learning.selection import Selection
from hmmlab.plot.style import GREY, INK, axes, expect, open_frame


def convergence(fit: Fit, ax: Axes | None = None) -> Axes:
    """Every start's log-likelihood by iteration, with the best in black. A dot marks where each one stopped."""
    fit, ax = expect(fit, Fit, "the result of hl.fit"), axes(ax, 6, 3.6)
    histories = [start.history for start in fit.starts] or [fit.history]
    on_all = any(np.array_equal(history, fit.history) for history in histories)
    best = fit.history if on_all else max(histories, key=lambda history: history[-1])
    if others := [history for history in histories if not np.array_equal(history, best)]:
        lines = [np.column_stack([np.arange(len(history)), history]) for history in others]
        ax.add_collection(LineCollection(lines, colors="#999999", lw=0.7, label=counted(len(others), "other start")))
        ax.plot(*np.array([line[-1] for line in lines]).T, ".", color=GREY, ms=4)
    ax.plot(best, color=INK, lw=2, marker="o", markevery=[-1], label=f"best: {best[-1]:.2f}")
    # The first iterations gain so much that they would flatten the rest.
    low = np.quantile([history[min(3, len(history) // 2)] for history in histories], 0.2) if others else best.min()
    if (span := max(history.max() for history in histories) - low) > 1e-6:
        ax.set_ylim(low - 0.15 * span, low + 1.06 * span)
    if (longest := max(map(len, histories))) > 60:  # one slow start would squeeze the others against the axis
        ax.set_xscale("function", functions=(np.arcsinh, np.sinh))
        ax.set_xticks([0] + [n * 10**power for power in range(7) for n in (1, 3) if n * 10**power < longest])
        ax.set_xlim(0, 1.2 * longest)
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.ticklabel_format(axis="y", useOffset=False, style="plain")
    ax.set(xlabel="iteration", ylabel="log-likelihood" + ("" if on_all else "\nof the part that was searched"))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0)
    open_frame(ax)
    return ax


def selection(selection: Selection, ax: Axes | None = None) -> Axes:
    """AIC, BIC and any held-out score by the number of states, with a ring round the choice."""
    selection, ax = expect(selection, Selection, "the result of hl.select"), axes(ax, 6, 3.6)
    states = [row.states for row in selection.table]
    curves = [(ax, "aic", "AIC", "s--", GREY), (ax, "bic", "BIC", "o-", INK)]
    if selection.table[0].held_out is not None:
        other = ax.twinx()
        other.set_ylabel("held-out log-likelihood (inverted)")
        other.invert_yaxis()  # so that down is better for every curve
        other.spines["top"].set_visible(False)
        curves.append((other, "held_out", "held out", "^:", INK))
    handles = []
    for where, criterion, name, form, ink in curves:
        scores = {row.states: getattr(row, criterion) for row in selection.table}
        handles += where.plot(states, list(scores.values()), form, color=ink, ms=5, label=name)
        where.ticklabel_format(axis="y", useOffset=False, style="plain")
        where.margins(0.08)
        if criterion == selection.criterion:
            chosen = selection.model.n_states
            marks = where.plot(chosen, scores[chosen], "o", ms=15, mfc="none", mec=INK, mew=1.5, label="chosen")
            if collapsed := [count for count in states if selection.fits[count].collapsed]:
                marks += where.plot(collapsed, [scores[n] for n in collapsed], "x", ms=12, color=INK, label="collapsed")
    ax.set_xticks(states[:: len(states) // 16 + 1])
    ax.set(xlabel="states", ylabel="criterion (lower is better)")
    ax.legend(handles=handles + marks, loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, columnspacing=1)
    open_frame(ax)
    return ax
