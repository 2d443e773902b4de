"""`brute_force`: the likelihood and the best path, by trying every path."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from hmmlab import checks, joint
from hmmlab.arrays import Floats, Ints, frozen, require
from hmmlab.display import Displayed
from hmmlab.display.blocks import Block, Lines, Table
from hmmlab.display.words import GAP, counted, labels
from hmmlab.engine.inputs import logs_at
from hmmlab.errors import InputError
from hmmlab.explaining.notation import Logarithms, Plain
from hmmlab.explaining.tables import need_logarithms, one_sequence
from hmmlab.model import HMM
from hmmlab.path import Path

MOST_PATHS = 2**20
_LISTED = 81  # paths in the table
_CHUNK = 2**18  # steps scored at a time


class Operations(NamedTuple):
    """Products and sums of two numbers."""

    multiplications: int
    additions: int

    @property
    def total(self) -> int:
        return self.multiplications + self.additions


def brute_force(
    model: HMM, x: Any, *, max_paths: int = MOST_PATHS, digits: int = 6, unknown: str = "error"
) -> "Enumeration":
    """All K^T paths of one sequence, each with its joint probability. It refuses more than `max_paths`."""
    seen, _ = one_sequence(model, x, unknown)
    size, steps = model.n_states, len(seen.sequences.values)
    max_paths = checks.whole(max_paths, "max_paths", 1)
    if steps * math.log(size) > math.log(max_paths) + 1 or size**steps > max_paths:
        raise InputError(
            f"there are {size:,}^{steps:,} paths, and brute force takes up to {max_paths:,}: "
            "pass fewer steps, or use log_likelihood and viterbi, which give the same answers"
        )
    require(size**steps * (4 * steps + 32), f"{size**steps:,} paths", "pass fewer steps")
    return Enumeration(model, logs_at(seen.evidence, slice(None)), checks.whole(digits, "digits", 2))


class Enumeration(Displayed):
    """Every path, in the order of a dictionary."""

    def __init__(self, model: HMM, evidence: Floats, digits: int) -> None:
        self.model, self._evidence = model, evidence
        steps, size = evidence.shape
        self.paths: Ints = np.empty((size**steps, steps), np.int32)
        """(K^T, T) codes of states."""
        self.log_probabilities: Floats = np.empty(len(self.paths))
        """log P(x, path) for each."""
        for first in range(0, len(self.paths), chunk := _CHUNK // steps + 1):
            paths = self.paths[first : first + chunk]
            paths[:] = np.arange(first, first + len(paths))[:, None] // size ** np.arange(steps)[::-1] % size
            moves = joint.log_path(model.chain, np.arange(len(paths) + 1) * steps, paths.ravel())
            self.log_probabilities[first : first + chunk] = moves + evidence[np.arange(steps), paths].sum(axis=1)
        frozen(self.paths), frozen(self.log_probabilities)
        self.log_total = float(logsumexp(self.log_probabilities))
        self.logarithms = need_logarithms(self.log_probabilities, evidence)
        """Whether plain numbers would underflow, so that logarithms are shown."""
        self._write = (Logarithms if self.logarithms else Plain)(digits)

    @property
    def probabilities(self) -> Floats:
        """P(x, path) for each."""
        return np.exp(self.log_probabilities)

    @property
    def total(self) -> float:
        """P(x), their sum."""
        return float(np.exp(self.log_total))

    @cached_property
    def best(self) -> Path | None:
        """The most probable path, with ties settled as in `viterbi`. None if the sequence is impossible."""
        if (top := self.log_probabilities.max()) == -np.inf:
            return None
        tied = np.flatnonzero(self.log_probabilities >= top - 1e-11)
        row = tied[np.lexsort(self.paths[tied].T)[0]]
        return Path(self.paths[row], self.model.names, float(self.log_probabilities[row]))

    @property
    def operations(self) -> Operations:
        """What it takes to find P(x) this way: a product of 2T factors for each path, and their sum."""
        count, steps = self.paths.shape
        return Operations(count * (2 * steps - 1 + (self.model.end is not None)), count - 1)

    @property
    def forward_operations(self) -> Operations:
        """What the forward algorithm takes for the same P(x), its last sum included."""
        steps, size = self._evidence.shape
        products = size + (steps - 1) * size * (size + 1) + size * (self.model.end is not None)
        return Operations(products, (steps - 1) * size * (size - 1) + size - 1)

    def _names(self, path: Ints) -> str:
        return ", ".join(labels(self.model.names.decode(path[:24]), 24) + [GAP] * (len(path) > 24))

    def _factors(self, path: Ints) -> str:
        """Start, emission, transition, emission, and so on."""
        chain = self.model.chain
        with np.errstate(divide="ignore"):
            moves = np.log([chain.start[path[0]], *(chain.transitions[i, j] for i, j in pairwise(path))])
        factors = np.column_stack([moves, self._evidence[np.arange(len(path)), path]]).ravel()
        return self._write.product(*factors, *([] if chain.end is None else [chain.log_end[path[-1]]]))

    def _blocks(self) -> list[Block]:
        (count, steps), write, logs = self.paths.shape, self._write, self.log_probabilities
        listed = range(count) if count <= _LISTED else np.argsort(-logs, kind="stable")[:20].tolist()
        worked = steps <= 6
        rows = [
            [self._names(self.paths[i]), *([self._factors(self.paths[i])] if worked else []), write.value(logs[i])]
            for i in listed
        ]
        header = ["path", *["start, emit, move, emit, ..."] * worked, f"{write.prefix}P(x, path)"]
        title = f"All {counted(count, 'path')}" if count <= _LISTED else f"The {len(rows)} likeliest of {count:,} paths"
        results = [f"{write.prefix}P(x) = {write.value(self.log_total)}, from the sum over all paths"]
        if self.best:
            best = f"{write.prefix}P(x, best path) = {write.value(self.best.log_prob)}"
            results.append(f"{best}, for {self._names(self.best.states)}")
        ways = {"brute force": self.operations, "forward": self.forward_operations}
        work = [[way, *(f"{n:,}" for n in (*counts, counts.total))] for way, counts in ways.items()]
        return [
            *["Plain numbers would underflow or overflow here, so natural logarithms are shown."] * self.logarithms,
            Table(title, header, rows, keys=len(header) - 1),
            Lines(results),
            Table("Operations to find P(x)", ["", "multiplications", "additions", "both"], work),
            "Every product or sum of two numbers counts once, zeros too. Looking up a probability is free.",
        ]
