"""The parameters of any emission family, as labelled tables and in a few words."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.display.blocks import Block, Table, with_gap
from hmmlab.display.words import enough_digits, label, labels, number, numbers, probability, some
from hmmlab.emissions import Bernoulli, Categorical, Family, Gaussian, GaussianMixture, Independent, Multinomial

MOST_ROWS = 40
MOST_COLUMNS = 32
_LIKELIEST = 6  # entries shown of a row that is too long


class Panel(NamedTuple):
    """A few numbers for each state."""

    title: str
    columns: Sequence[Any]
    values: Floats  # (K, columns)
    kind: str = "real"  # or "unit", from 0 to 1; or "shares", which also sum to 1


def column_names(family: Family, columns: Sequence[Any] | None) -> Sequence[Any]:
    """A name for each part of an observation."""
    return columns or ([f"column {d}" for d in range(family.shape[0])] if family.shape else ["value"])


def panels(family: Family, columns: Sequence[Any] | None) -> list[Panel]:
    """What sets the states apart. A mixture is summed up by its overall mean and standard deviation."""
    if isinstance(family, Independent):
        return [
            panel._replace(title=f"{label(column)}: {panel.title}")
            for column, own in family.families.items()
            for panel in panels(own, None)
        ]
    if isinstance(family, Categorical):
        return [Panel("probabilities", family.symbols, family.probs, "shares")]
    names = column_names(family, columns)
    if isinstance(family, Multinomial):
        return [Panel("probabilities", names, family.probs, "shares")]
    if isinstance(family, Bernoulli):
        return [Panel("probabilities of a 1", names if family.shape else ["P(1)"], _rows(family.probs), "unit")]
    parameters = family.parameters
    if isinstance(family, Gaussian):
        parameters = {"means": family.means, "sds": np.sqrt(family.variances)}
    if isinstance(family, GaussianMixture):
        means = family.centres.reshape(family.n_states, *family.shape)
        variances = np.einsum("km,km...->k...", family.weights, family.variances + (family.means - means[:, None]) ** 2)
        parameters = {"means": means, "sds": np.sqrt(variances)}
    if parameters and all(np.ndim(values) == 1 for values in parameters.values()):
        singular = [{"means": "mean", "sds": "sd", "rates": "rate"}.get(name, name) for name in parameters]
        return [Panel(family.name, singular, np.column_stack(list(parameters.values())))]
    return [
        Panel(
            {"sds": "standard deviations"}.get(name, name),
            names if np.shape(values)[1:] == (len(names),) else range(_rows(values).shape[1]),
            _rows(values),
        )
        for name, values in parameters.items()
    ]


def _rows(values: Any) -> Floats:
    return np.reshape(values, (len(values), -1))


def largest(values: Floats, most: int) -> list[int]:
    """The places of the largest values, largest first, with zeros left out."""
    places = np.flatnonzero(values)
    return places[np.argsort(-values[places], kind="stable")[:most]].tolist()


def likeliest(names: Sequence[Any], probs: Floats) -> str:
    """The start of a long row of probabilities, by size."""
    shown = largest(probs, _LIKELIEST)
    rest = np.count_nonzero(probs) - len(shown)
    entries = [f"{label(names[i], 24)} ({probability(probs[i])})" for i in shown]
    return ", ".join(entries + [f"and {rest:,} more"] * bool(rest))


def phrases(found: Sequence[Panel], state: int, most: int) -> list[str]:
    """What a state emits, in at most so many short phrases, and a last one of dots if there is more to say."""
    lines: list[str] = []
    for title, columns, values, kind in found[:most]:
        room, row = max(most // len(found), 1), values[state]
        shown = range(len(row))[:room] if kind == "real" or len(row) <= room else largest(row.round(6), room)
        prefix = {"means": "mean ", "standard deviations": "sd "}.get(title, "")
        prefix = f"{label(title.rpartition(': ')[0], 12)} " if ": " in title else prefix
        for i in shown:
            value = number(row[i], enough_digits(values[:, i], 3)) if kind == "real" else probability(row[i], 2)
            lines.append(f"{prefix}{label(columns[i], 14)}: {value}")
    return lines + ["..."] * (len(lines) < sum(len(panel.columns) for panel in found))


def panel_table(title: str, states: Sequence[Any], panel: Panel, digits: int = 4) -> Table:
    """A row for each state. Of very many states or columns it has some, and says so."""
    _, columns, values, kind = panel
    rows, names = some(len(states), MOST_ROWS), labels(states[i] for i in some(len(states), MOST_ROWS))
    if len(columns) > MOST_COLUMNS and kind != "real":
        body = [[name, likeliest(columns, values[i])] for name, i in zip(names, rows, strict=True)]
        return Table(title, ["state", f"the largest of {len(columns):,}"], with_gap(body, rows), keys=2)
    shown = range(len(columns))[:MOST_COLUMNS]
    cells = [
        numbers(values[rows, j], digits) if kind == "real" else [probability(p, digits) for p in values[rows, j]]
        for j in shown
    ]
    title += f" (the first {len(shown)} of {len(columns):,} columns)" * (len(shown) < len(columns))
    body = [list(row) for row in zip(names, *cells, strict=True)]
    return Table(title, ["state", *labels(columns[j] for j in shown)], with_gap(body, rows))


def emission_blocks(
    family: Family, states: Sequence[Any], columns: Sequence[Any] | None, digits: int = 4, title: str = "Emissions"
) -> Iterator[Block]:
    """All the family's parameters."""
    if isinstance(family, Independent):
        for column, own in list(family.families.items())[:MOST_COLUMNS]:
            yield from emission_blocks(own, states, None, digits, f"{title} of {label(column)}")
        if len(family.families) > MOST_COLUMNS:
            yield f"There are {len(family.families) - MOST_COLUMNS:,} more columns."
        return
    if not family.PARAMETERS:
        yield f"The emissions are {family.name}: they have no parameters."
    if isinstance(family, GaussianMixture):
        yield panel_table(
            f"{title}: weights of the components",
            states,
            Panel("", range(family.weights.shape[1]), family.weights, "shares"),
            digits,
        )
        states = [f"{label(state, 32)}, component {m}" for state in states for m in range(family.weights.shape[1])]
        family = family.components
    for panel in panels(family, columns):
        yield panel_table(f"{title}: {panel.title}", states, panel, digits)
    if isinstance(family, Gaussian) and family.full and family.spreads.shape[1] > 1:
        yield _correlations(family, states, column_names(family, columns), f"{title}: correlations", digits)


def _correlations(family: Gaussian, states: Sequence[Any], names: Sequence[Any], title: str, digits: int) -> Table:
    first, second = np.triu_indices(len(names), 1)
    deviations = np.sqrt(family.variances)
    values = family.covariances[:, first, second] / deviations[:, first] / deviations[:, second]
    pairs = [
        f"{label(names[i], 20)} & {label(names[j], 20)}" for i, j in zip(first.tolist(), second.tolist(), strict=True)
    ]
    return panel_table(title, states, Panel("", pairs, values), digits)
