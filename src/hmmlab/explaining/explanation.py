"""`explain`: the tables, laid out as a worked example."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from hmmlab import checks
from hmmlab.display import Displayed
from hmmlab.display.blocks import Block, Heading, Lines, Table, with_gap
from hmmlab.display.families import MOST_COLUMNS, Panel, panel_table
from hmmlab.display.series import observation_words
from hmmlab.display.summaries import headline, parameter_blocks
from hmmlab.display.words import GAP, counted, labels, number, some
from hmmlab.emissions import Categorical
from hmmlab.errors import InputError
from hmmlab.explaining.arithmetic import FEW_STATES, Arithmetic
from hmmlab.explaining.notation import Logarithms
from hmmlab.explaining.tables import Tables
from hmmlab.model import HMM

_MOST_STEPS = 24  # rows of a table
_MOST_LINES = 24  # of arithmetic under a table

# What picks a cell of each table.
_PLACES = dict.fromkeys(["alpha", "beta", "gamma", "delta", "psi"], ("step", "state")) | {
    "xi": ("step", "state", "state"),
    "start": ("state",),
    "transitions": ("state", "state"),
    "end": ("state",),
    "emissions": ("state",),
}


def explain(model: HMM, x: Any, *, digits: int = 6, unknown: str = "error") -> "Explanation":
    """Forward, backward, Viterbi and one step of Baum-Welch on one sequence, worked out as in a textbook.

    Args:
        digits: The significant digits that are shown. The arrays are not rounded.
    """
    return Explanation(model, x, checks.whole(digits, "digits", 2), unknown)


class Explanation(Tables, Displayed):
    """A worked example. Its arrays count steps from 0; what it prints, and `cell`, count them from 1."""

    def __init__(self, model: HMM, x: Any, digits: int, unknown: str) -> None:
        super().__init__(model, x, unknown)
        self.arithmetic = Arithmetic(self, digits)
        self._shown = some(self.steps, _MOST_STEPS)
        self._states = range(min(model.n_states, MOST_COLUMNS))

    def cell(self, table: str, *place: Any) -> str:
        """One cell's arithmetic, such as that of `cell("alpha", 2, "coin 1")`.

        "alpha", "beta", "gamma", "delta" and "psi" take a step and a state, and "xi" a step and two states.
        Of the update, "start" and "end" take a state, "transitions" two, and "emissions" a state and,
        if wanted, a symbol.
        """
        wanted, family = _PLACES[checks.one_of(table, "the table", list(_PLACES))], self.model.emissions
        if table == "emissions" and len(place) == 2 and isinstance(family, Categorical):
            state, symbol = self.model.names.code(place[0]), family.vocabulary.code(place[1])
            return self.arithmetic.emission(state, self.series[0], symbol)
        if len(place) != len(wanted):
            raise InputError(
                f"a cell of {table} is given by ({', '.join(wanted)}), not by {counted(len(place), 'value')}"
            )
        if table == "end" and self.model.end is None:
            raise InputError("the model has no end probabilities")
        indices = [
            self._step(given, table) if kind == "step" else self.model.names.code(given)
            for kind, given in zip(wanted, place, strict=True)
        ]
        if table != "emissions":
            return getattr(self.arithmetic, table)(*indices)
        if lines := list(self.arithmetic.emissions(indices[0])):
            return "\n".join(lines)
        raise InputError(f"the update of {family.name} emissions is not written out: see counts and updated")

    def _step(self, given: Any, table: str) -> int:
        last = self.steps - (table == "xi")
        if checks.whole(given, "the step, which counts from 1,", 1) > last:
            raise InputError(f"{table} has the steps 1 to {last:,}, not {given}")
        return int(given) - 1

    def _table(self, title: str, cell: Callable[[int, int], str]) -> Table:
        words = observation_words(self.series, np.array(self._shown))
        rows = [[str(t + 1), x, *(cell(t, i) for i in self._states)] for t, x in zip(self._shown, words, strict=True)]
        header = ["t", "x", *labels(self.model.states[: len(self._states)])]
        return Table(title, header, with_gap(rows, self._shown), keys=2)

    def _numbers(self, name: str, meaning: str, logs: Any) -> Table:
        write = self.arithmetic.write
        return self._table(
            f"{write.prefix}{name}(t, state) = {write.prefix}{meaning}", lambda t, i: write.value(logs[t, i])
        )

    def _lines(self, lines: Iterable[str], *after: str) -> Iterator[Lines]:
        """The first lines of some arithmetic, unless each would be too long to read, and then the last words."""
        shown = list(itertools.islice(lines, _MOST_LINES + 1)) if self.model.n_states <= FEW_STATES else []
        if shown := [*(shown if len(shown) <= _MOST_LINES else [*shown[: _MOST_LINES // 3], GAP]), *after]:
            yield Lines(shown)

    def _cells(self, write: Callable[[int, int], str], *, back: bool = False) -> Iterator[str]:
        return (write(t, i) for t in range(self.steps)[:: -1 if back else 1] for i in self._states)

    def _blocks(self) -> list[Block]:
        return [*self._opening(), *self._likelihood(), *self._posterior(), *self._viterbi(), *self._update()]

    def _opening(self) -> Iterator[Block]:
        yield f"{headline(self.model)}, on a sequence x of {counted(self.steps, 'step')}."
        if self.logarithms:
            yield "Plain numbers would underflow or overflow here, so natural logarithms are shown where marked."
        if len(self._shown) < self.steps or len(self._states) < self.model.n_states:
            yield f"The tables are abridged to {len(self._shown)} steps and {counted(len(self._states), 'state')}."
        yield from parameter_blocks(self.model, self.arithmetic.digits)
        yield self._numbers("evidence", "P(x at t | state at t)", self.log_evidence)

    def _likelihood(self) -> Iterator[Block]:
        work, ends = self.arithmetic, ", then the end" * (self.model.end is not None)
        yield Heading("Forward")
        yield self._numbers("alpha", "P(x up to t, state at t)", self.log_alpha)
        yield from self._lines(self._cells(work.alpha), work.forward_total())
        yield Heading("Backward")
        yield self._numbers("beta", f"P(x after t{ends} | state at t)", self.log_beta)
        yield from self._lines(self._cells(work.beta, back=True), work.backward_total())
        forward, backward = map(work.write.value, (self.log_forward_total, self.log_backward_total))
        yield f"Both passes give the same total: {work.write.prefix}P(x) is {forward} forward, and {backward} backward."

    def _posterior(self) -> Iterator[Block]:
        work = self.arithmetic
        yield Heading("Posterior")
        yield self._table("gamma(t, state) = P(state at t | x)", lambda t, i: number(self.gamma[t, i], work.digits))
        yield from self._lines(self._cells(work.gamma))
        states, steps = self._states[:FEW_STATES], some(self.steps - 1, _MOST_STEPS * 2 // max(len(self._states), 4))
        if not steps or len(states) < self.model.n_states:
            return
        rows = [
            [str(t + 1), work.name(i), *(number(work.xi_value(t, i, j), work.digits) for j in states)]
            for t in steps
            for i in states
        ]
        rows_with_gap = with_gap(rows, [t for t in steps for _ in states])
        header = ["t", "i \\ j", *map(work.name, states)]
        yield Table("xi(t, i, j) = P(i at t, j at t + 1 | x)", header, rows_with_gap, keys=2)
        yield from self._lines(work.xi(t, i, j) for t in range(self.steps - 1) for i in states for j in states)

    def _viterbi(self) -> Iterator[Block]:
        work, path = self.arithmetic, self.path.states
        yield Heading("Viterbi")
        yield self._numbers("delta", "P(x up to t, the best path to the state at t)", self.log_delta)
        yield from self._lines(self._cells(work.delta))
        yield self._table(
            "psi(t, state) = the state before it on that path",
            lambda t, i: "-" if self.psi[t, i] < 0 else work.name(self.psi[t, i]),
        )
        yield "The backtrack starts from the best last state, and follows psi."
        back = [work.backtrack(t) for t in range(self.steps)[: -1 - _MOST_STEPS : -1]]
        yield Lines([work.best_total(), *back, *[GAP] * (len(back) < self.steps)])
        names = [row[0] for row in with_gap([[work.name(path[t])] for t in self._shown], self._shown)]
        yield f"The best path is: {', '.join(names)}"

    def _update(self) -> Iterator[Block]:
        work, counts, model = self.arithmetic, self.counts, self.model
        yield Heading("One step of Baum-Welch")
        totals = np.column_stack([counts.start, counts.visits, counts.end])
        found = {"Expected visits: gamma, summed": Panel("", ["first step", "all steps", "last step"], totals, "unit")}
        if model.n_states <= MOST_COLUMNS:
            moves = counts.transitions if isinstance(counts.transitions, np.ndarray) else counts.transitions.toarray()
            found["Expected transitions: xi, summed"] = Panel("", model.states, moves, "unit")
        if isinstance(model.emissions, Categorical):
            found["Expected emissions: gamma, summed by symbol"] = Panel(
                "", model.emissions.symbols, counts.emissions, "unit"
            )
        yield from (panel_table(title, model.states, panel, work.digits) for title, panel in found.items())
        states = self._states
        yield from self._lines(map(work.start, states))
        yield from self._lines(work.transitions(i, j) for i in states for j in states)
        yield from self._lines(map(work.end, () if model.end is None else states))
        yield from self._lines(line for i in states for line in work.emissions(i, _MOST_LINES + 1))
        for block in parameter_blocks(self.updated, work.digits):
            yield (
                block._replace(title=f"New {block.title[0].lower()}{block.title[1:]}")
                if isinstance(block, Table)
                else block
            )
        before, after = map(Logarithms(work.digits + 2).value, (self.log_forward_total, self.updated_log_likelihood))
        yield f"The step takes log P(x) from {before} to {after}."
