"""A model as nodes and arrows: which to show, and in Graphviz's language."""

import html
from typing import Any

import numpy as np

from hmmlab.display.families import panels, phrases
from hmmlab.display.words import label, probability
from hmmlab.engine.inputs import Edges
from hmmlab.learning.result import Fit
from hmmlab.model import HMM
from hmmlab.plot.style import colour, expect, tint

_NEGLIGIBLE = 1e-3  # of a state's moves to others
_NEVER = 1e-12  # what EM leaves of a zero


def model_of(given: Any) -> HMM:
    return given.model if isinstance(given, Fit) else expect(given, HMM, "a model or a fit")


def main_edges(model: HMM, size: int, each: int) -> Edges:
    """Among the first `size` states: the loops, and so many of each state's likeliest moves to others."""
    edges = model.chain.edges
    among = slice(np.searchsorted(edges.sources, size))
    sources, targets, probs = edges.sources[among], edges.targets[among], edges.probs[among]
    loops = sources == targets
    away = np.where(loops, 0, probs)
    order = np.lexsort((-away, sources))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(sources, sources)
    likely = (ranks < each) & (away >= _NEVER) & (away >= _NEGLIGIBLE * np.bincount(sources, away, size)[sources])
    shown = np.where(loops, probs >= _NEGLIGIBLE, likely & (targets < size))
    return Edges(sources[shown], targets[shown], probs[shown])


def ends(model: HMM, state: int) -> list[str]:
    """How likely a sequence is to start and to end in the state, where that is worth saying."""
    given = {"start": model.start} | ({} if model.end is None else {"end": model.end})
    least = {"start": _NEGLIGIBLE, "end": _NEVER}
    return [f"{what} {probability(probs[state], 2)}" for what, probs in given.items() if probs[state] >= least[what]]


def line_width(prob: float) -> float:
    return 0.6 + 3 * prob


def dot(model: HMM) -> str:
    """The diagram as Graphviz source, with every state and every possible transition."""
    model = model_of(model)
    found = panels(model.emissions, model.columns)

    def quoted(*lines: str) -> str:
        # Graphviz reads both backslashes and HTML's entities in a label.
        text = (html.escape(line, quote=False).replace("\\", "\\\\").replace('"', '\\"') for line in lines)
        return '"' + "\\n".join(text) + '"'

    lines = ["digraph hmm {", "  rankdir=LR", '  node [shape=box, style="rounded,filled", penwidth=2]']
    for i, name in enumerate(model.states):
        text = quoted(label(name, 200), *ends(model, i), *phrases(found, i, 8))
        lines.append(f'  {i} [label={text}, color="{colour(i)}", fillcolor="{tint(i)}"]')
    for i, j, p in zip(*(column.tolist() for column in model.chain.edges), strict=True):
        lines.append(f'  {i} -> {j} [label="{probability(p, 3)}", penwidth={line_width(p):.2f}, color="{colour(i)}"]')
    return "\n".join([*lines, "}", ""])
