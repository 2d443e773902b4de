"""What is shown of a model, a fit and a selection. Their classes lie above this layer, so they go untyped here."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.display.blocks import Block, Table, with_gap
from hmmlab.display.families import MOST_COLUMNS, MOST_ROWS, Panel, emission_blocks, likeliest, panel_table
from hmmlab.display.words import counted, label, labels, number, some
from hmmlab.engine.inputs import Chain

_SPARSE = 0.25  # a matrix of over a dozen states, with a smaller share of nonzeros, is shown as lists


def headline(model: Any) -> str:
    columns = f" of {', '.join(labels(model.columns[:8]))}{', ...' * (len(model.columns) > 8)}" if model.columns else ""
    return f"HMM with {counted(model.n_states, 'state')} and {model.emissions.name} emissions{columns}"


def parameter_blocks(model: Any, digits: int = 4) -> Iterator[Block]:
    """The start, transitions, end and emissions."""
    chain, states = model.chain, model.states
    ends = {"start": chain.start} | ({} if chain.end is None else {"end": chain.end})
    title = "Start" if chain.end is None else "Start and end"
    yield panel_table(title, states, Panel("", list(ends), np.column_stack(list(ends.values())), "unit"), digits)
    yield _transitions(chain, states, digits)
    yield from emission_blocks(model.emissions, states, model.columns, digits)


def _transitions(chain: Chain, states: Sequence[Any], digits: int) -> Table:
    size = len(states)
    if size <= 12 or (size <= MOST_COLUMNS and chain.n_edges > _SPARSE * size**2):
        table = panel_table("Transitions", states, Panel("", states, chain.dense, "shares"), digits)
        return table._replace(header=["from \\ to", *table.header[1:]])

    def row(i: int) -> Floats:
        matrix = chain.transitions
        return matrix[i] if isinstance(matrix, np.ndarray) else matrix[i : i + 1].toarray()[0]

    shown = some(size, MOST_ROWS)
    rows = with_gap([[label(states[i]), likeliest(states, row(i))] for i in shown], shown)
    return Table(f"Transitions ({chain.n_edges:,} are possible)", ["from", "to"], rows, keys=2)


def model_blocks(model: Any) -> list[Block]:
    return [headline(model), *parameter_blocks(model)]


def score_blocks(fit: Any) -> list[Block]:
    """How good a fit is, how it was found, and its warnings."""
    rows = [
        ["log-likelihood", f"{fit.log_likelihood:.4f}"],
        ["AIC", f"{fit.aic:.2f}"],
        ["BIC", f"{fit.bic:.2f}"],
        ["free parameters", f"{fit.n_parameters:,}"],
        ["observations", f"{fit.n_observations:,.15g}"],
        ["iterations", f"{fit.iterations:,}"],
        ["converged", "yes" if fit.converged else "no"],
    ]
    if len(fit.starts) > 1:
        rows.append(["starts that agreed", f"{fit.agreed:,} of {len(fit.starts):,}"])
    if fit.runners_up:
        rows.append(["next best optimum", f"{fit.runners_up[0].log_likelihood:.4f}"])
    return [Table("Fit", ["", ""], rows), *(f"Warning: {label(warning, 1000)}." for warning in fit.warnings)]


def fit_blocks(fit: Any) -> list[Block]:
    return [*model_blocks(fit.model), *score_blocks(fit)]


def selection_table(selection: Any) -> Table:
    held_out = selection.table[0].held_out is not None
    rows = []
    for row in selection.table:
        fit = selection.fits[row.states]
        notes = {"best": fit is selection.best, "collapsed": fit.collapsed, "not converged": not fit.converged}
        rows.append(
            [str(row.states), f"{row.log_likelihood:.4f}", number(row.n_parameters), f"{row.aic:.2f}", f"{row.bic:.2f}"]
            + ([f"{row.held_out:.4f}"] if held_out else [])
            + [", ".join(note for note, holds in notes.items() if holds)]
        )
    header = ["states", "log-likelihood", "parameters", "AIC", "BIC", *["held out"] * held_out, ""]
    criterion = "held-out log-likelihood" if selection.criterion == "held_out" else selection.criterion.upper()
    return Table(f"Number of states, chosen by {criterion}", header, rows)


def selection_blocks(selection: Any) -> list[Block]:
    return [selection_table(selection), *fit_blocks(selection.best)]
