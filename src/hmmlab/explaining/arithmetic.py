"""Each cell's arithmetic, with the numbers in place. Steps are given from 0, and written from 1."""

from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Floats, Ints, log
from hmmlab.display.series import Series
from hmmlab.display.words import label, number
from hmmlab.emissions import Bernoulli, Categorical, Gaussian, Independent, Poisson
from hmmlab.explaining.notation import Logarithms, Plain
from hmmlab.explaining.tables import Tables

FEW_STATES = 8  # with more, a sum leaves out the transitions that are impossible
_FEW_STEPS = 8  # with more, a sum over time is given as its total


class Arithmetic:
    def __init__(self, tables: Tables, digits: int) -> None:
        self.tables, self.chain, self.digits = tables, tables.model.chain, digits
        self.write = (Logarithms if tables.logarithms else Plain)(digits)

    def name(self, state: int) -> str:
        return label(self.tables.model.states[state])

    def neighbours(self, state: int, *, before: bool) -> Iterator[tuple[int, float]]:
        """The states before or after this one, each with the log-probability of the move."""
        sources, targets, probs = self.chain.edges
        near, far = (targets, sources) if before else (sources, targets)
        moves = np.zeros(size := len(self.chain.start))
        moves[far[near == state]] = probs[near == state]
        others: Ints = np.arange(size) if size <= FEW_STATES else np.flatnonzero(moves)
        return zip(others.tolist(), log(moves[others]).tolist(), strict=True)

    def _line(self, name: str, expression: str, result: float) -> str:
        return " = ".join(dict.fromkeys([self.write.prefix + name, expression, self.write.value(result)]))

    def _arrivals(self, table: Floats, t: int, j: int) -> list[str]:
        return [self.write.product(table[t - 1, i], move) for i, move in self.neighbours(j, before=True)]

    def alpha(self, t: int, j: int) -> str:
        table, write = self.tables.log_alpha, self.write
        first = write.sum(self._arrivals(table, t, j), factor=True) if t else write.value(self.chain.log_start[j])
        expression = write.product(self.tables.log_evidence[t, j], first=first)
        return self._line(f"alpha({t + 1}, {self.name(j)})", expression, table[t, j])

    def delta(self, t: int, j: int) -> str:
        table, write = self.tables.log_delta, self.write
        first = write.best(self._arrivals(table, t, j)) if t else write.value(self.chain.log_start[j])
        expression = write.product(self.tables.log_evidence[t, j], first=first)
        return self._line(f"delta({t + 1}, {self.name(j)})", expression, table[t, j])

    def psi(self, t: int, j: int) -> str:
        before, name = self.tables.psi[t, j], f"psi({t + 1}, {self.name(j)})"
        if before < 0:
            return f"{name} = none: no state can come before it"
        return f"{name} = arg{self.write.best(self._arrivals(self.tables.log_delta, t, j))} = {self.name(before)}"

    def beta(self, t: int, i: int) -> str:
        table, evidence, write = self.tables.log_beta, self.tables.log_evidence, self.write
        expression = write.value(table[t, i])
        if t + 1 < len(table):
            moves = self.neighbours(i, before=False)
            expression = write.sum([write.product(move, evidence[t + 1, j], table[t + 1, j]) for j, move in moves])
        return self._line(f"beta({t + 1}, {self.name(i)})", expression, table[t, i])

    def _share(self, name: str, factors: list[float], result: float) -> str:
        expression = self.write.quotient(self.write.product(*factors), self.tables.log_forward_total)
        return f"{name} = {expression} = {number(result, self.digits)}"

    def gamma(self, t: int, i: int) -> str:
        factors = [self.tables.log_alpha[t, i], self.tables.log_beta[t, i]]
        return self._share(f"gamma({t + 1}, {self.name(i)})", factors, self.tables.gamma[t, i])

    def _pair(self, t: int, i: int, j: int) -> list[float]:
        tables, move = self.tables, float(log(np.asarray(self.chain.transitions[i, j])))
        return [tables.log_alpha[t, i], move, tables.log_evidence[t + 1, j], tables.log_beta[t + 1, j]]

    def xi_value(self, t: int, i: int, j: int) -> float:
        """One entry, without the whole table, which may be huge."""
        return float(np.exp(sum(self._pair(t, i, j)) - self.tables.log_forward_total))

    def xi(self, t: int, i: int, j: int) -> str:
        return self._share(f"xi({t + 1}, {self.name(i)}, {self.name(j)})", self._pair(t, i, j), self.xi_value(t, i, j))

    # The totals, and the way back.

    def _closings(self, table: Floats) -> list[str]:
        factors = [table[-1]] if self.chain.end is None else [table[-1], self.chain.log_end]
        return [self.write.product(*logs) for logs in zip(*factors, strict=True)]

    def _total(self, name: str, expression: str, result: float) -> str:
        return self._line(
            name, expression if len(self.chain.start) <= 4 * FEW_STATES else self.write.value(result), result
        )

    def forward_total(self) -> str:
        return self._total("P(x)", self.write.sum(self._closings(self.tables.log_alpha)), self.tables.log_forward_total)

    def backward_total(self) -> str:
        factors = zip(self.chain.log_start, self.tables.log_evidence[0], self.tables.log_beta[0], strict=True)
        terms = [self.write.product(*logs) for logs in factors]
        return self._total("P(x)", self.write.sum(terms), self.tables.log_backward_total)

    def best_total(self) -> str:
        expression = self.write.best(self._closings(self.tables.log_delta))
        return self._total("P(x, best path)", expression, self.tables.path.log_prob)

    def backtrack(self, t: int) -> str:
        states = self.tables.path.states
        if t + 1 == len(states):
            return f"state({t + 1}) = the one with that maximum = {self.name(states[t])}"
        return f"state({t + 1}) = psi({t + 2}, {self.name(states[t + 1])}) = {self.name(states[t])}"

    # The update.

    def _added(self, weights: Floats, factors: list[str] | None = None, total: float | None = None) -> str:
        """A sum over time, of the weights or of their products with the factors, which come to `total`."""
        if len(weights) > _FEW_STEPS or not len(weights):
            return number(weights.sum() if total is None else total, self.digits)
        terms = [number(weight, self.digits) for weight in weights]
        terms = terms if factors is None else [f"{a} x {b}" for a, b in zip(terms, factors, strict=True)]
        return f"({' + '.join(terms)})" if len(terms) > 1 else terms[0]

    def _ratio(self, name: str, above: str, below: Floats, result: float) -> str:
        if not below.any():
            return f"new {name} = {number(result, self.digits)}, as before: there is nothing to count"
        return f"new {name} = {above} / {self._added(below)} = {number(result, self.digits)}"

    def start(self, i: int) -> str:
        result = number(self.tables.updated.start[i], self.digits)
        return f"new start({self.name(i)}) = gamma(1, {self.name(i)}) = {result}"

    def transitions(self, i: int, j: int) -> str:
        tables = self.tables
        pairs = tables.xi[:, i, j] if tables.steps <= _FEW_STEPS else np.array([tables.counts.transitions[i, j]])
        visits = tables.gamma[: -1 if self.chain.end is None else None, i]
        name = f"transitions({self.name(i)}, {self.name(j)})"
        return self._ratio(name, self._added(pairs), visits, tables.updated.transitions[i, j])

    def end(self, i: int) -> str:
        visits, ends = self.tables.gamma[:, i], self.tables.updated.end
        assert ends is not None
        return self._ratio(f"end({self.name(i)})", self._added(visits[-1:]), visits, ends[i])

    def emission(self, i: int, column: Series, symbol: int) -> str:
        """The new probability of a symbol."""
        codes, weights, new = column.at(slice(None)), self.tables.gamma[:, i], self._updated(column)
        assert isinstance(new, Categorical)
        name = f"emissions({self.name(i)}, {self._of(column)}{label(new.symbols[symbol])})"
        return self._ratio(name, self._added(weights[codes == symbol]), weights[codes >= 0], new.probs[i, symbol])

    def emissions(self, i: int, most: int | None = None) -> Iterator[str]:
        """A state's new parameters, where they are weighted averages; of so many columns, and so many symbols."""
        for column in self.tables.series[:most]:
            if column.symbols:
                yield from (self.emission(i, column, symbol) for symbol in range(len(column.symbols))[:most])
            else:
                yield from self._averages(i, column)

    def _of(self, column: Series) -> str:
        return f"{label(column.name)}: " * (len(self.tables.series) > 1)

    def _updated(self, column: Series) -> object:
        family = self.tables.updated.emissions
        return family.families[column.name] if isinstance(family, Independent) else family

    def _averages(self, i: int, column: Series) -> Iterator[str]:
        x, new = column.at(slice(None)), self._updated(column)
        if not isinstance(new, Bernoulli | Gaussian | Poisson):
            return
        x, weights = x[x == x], self.tables.gamma[x == x, i]
        words = [f"({column.word(v)})" if v < 0 else column.word(v) for v in x[:_FEW_STEPS]]
        mean = new.centres[i, column.part]
        averages = [("rate" if isinstance(new, Poisson) else "mean", x, words, mean)]
        if isinstance(new, Gaussian):
            squares = [f"({word} - {number(mean, self.digits)})^2".replace("- -", "+ ") for word in words]
            averages.append(("variance", (x - mean) ** 2, squares, np.ravel(new.variances[i])[column.part]))
        for what, values, factors, result in averages:
            name, total = (
                f"{what}({self.name(i)}{f', {label(column.name)}' * bool(self._of(column))})",
                weights @ values,
            )
            if np.isclose(total, result * weights.sum(), rtol=1e-9, atol=0):
                yield self._ratio(name, self._added(weights, factors, total), weights, result)
            else:
                yield f"new {name} = {number(result, self.digits)}, which is shared, completed or on its floor"
