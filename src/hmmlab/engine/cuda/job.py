"""Launches the recursions on a window's pieces. Seams stay on the processor, where `cuts` checks them."""

import math

import numpy as np
import triton

from hmmlab.arrays import Floats, Ints, log
from hmmlab.engine.cuda import device, forward, viterbi
from hmmlab.engine.cuda.tiles import Lanes
from hmmlab.engine.cuda.windows import Window, Windows
from hmmlab.engine.cuts import FIRST_WARM_UP
from hmmlab.engine.inputs import Chain, Evidence
from hmmlab.engine.pieces import Pieces, Seams
from hmmlab.engine.tensors import Tensor, host, interpreting

# For each width of tile, its lanes and warps. A thread's share of the matrix must stay in its registers.
SUMS = {2: (32, 1), 4: (16, 1), 8: (8, 1), 16: (16, 1), 32: (16, 2), 64: (16, 4)}
MAXIMA = {2: (32, 1), 4: (16, 1), 8: (8, 1), 16: (2, 1), 32: (1, 1), 64: (1, 4)}
TRACES = {2: (32, 1), 4: (16, 1), 8: (8, 1), 16: (4, 1), 32: (2, 1), 64: (1, 1)}
MOST_STATES = max(SUMS)


class UnderflowError(Exception):
    """Plain floats cannot do the pieces that begin at these steps."""

    def __init__(self, steps: Ints) -> None:
        self.steps = steps


class Job:
    """One question about one chain and its evidence."""

    worth_cutting = 0.0  # the card is idle unless it has thousands of pieces
    transfer = 1024

    def __init__(self, chain: Chain, evidence: Evidence, *, maximising: bool = False) -> None:
        self.chain, self.maximising, self.size = chain, maximising, len(chain.start)
        self.width = max(triton.next_power_of_2(self.size), 2)
        self.chains = max(2**16 // max(self.width, 4), 2048)
        self.windows = Windows(evidence, self.size)
        self.place = self.windows.place
        # The processor chains transfer matrices one by one, about eight entries in the time of a kernel's step.
        self.shortest_transfer = self.size * (math.isqrt(len(self.windows.data) // 8) + 1)
        self.patience: float = max(self.shortest_transfer / 2, FIRST_WARM_UP)

    def sweep(self, pieces: Pieces, seams: Seams, ids: Ints | None = None, *, reverse: bool = False) -> None:
        for window in self.windows.of(pieces, ids):
            if self.maximising:
                self._maximise(window, seams, reverse, None)
            else:
                self.advance(window, seams, reverse=reverse)

    def advance(
        self,
        window: Window,
        seams: Seams,
        output: str = "",
        out: Tensor = None,
        *,
        reverse: bool = False,
        weights: Floats | None = None,
    ) -> Tensor:
        """Run the forward kernel. With each piece's weight, it returns the (K, K) sum of xi / A."""
        lanes, (grid, shape) = self._lanes(window, seams), self._shape(SUMS, window)
        tally = None
        if weights is not None:
            pairs = out.new_empty((*grid, self.width, self.width))
            tally = forward.Tally(device.upload(np.asarray(weights[window.ids], np.float64), self.place), pairs)
        arguments = lanes, len(window.ids), window.steps, self._moves(reverse), int(reverse), out, tally, output
        device.launch(forward.sweep, grid, self.place, *arguments, **shape)
        totals, spoilt = self._record(window, lanes, seams)
        if spoilt.any():
            raise UnderflowError(window.pieces.begin[spoilt > 0])
        seams.totals[window.ids] = totals
        return tally and tally.pairs.sum(0)[: self.size, : self.size]

    def decode(self, window: Window, seams: Seams, path: Tensor) -> tuple[Floats, Floats, Floats]:
        """Write the pieces' best paths. Returns each one's first state, last state and log-probability."""
        deltas, ends = window.empty(self.size), window.steps.logs.new_empty((len(window.ids), 2))
        lanes, lasts = self._maximise(window, seams, False, deltas)
        grid, shape = self._shape(TRACES, window)
        arguments = lanes, len(window.ids), window.steps, self._logs(True), deltas, path, ends
        device.launch(viterbi.trace, grid, self.place, *arguments, **shape)
        firsts, scores = host(ends).T
        return firsts, lasts, scores

    def _maximise(self, window: Window, seams: Seams, reverse: bool, deltas: Tensor) -> tuple[Lanes, Floats]:
        lanes, (grid, shape) = self._lanes(window, seams), self._shape(MAXIMA, window)
        arguments = lanes, len(window.ids), window.steps, self._logs(reverse), int(reverse), deltas
        device.launch(viterbi.sweep, grid, self.place, *arguments, **shape)
        return lanes, self._record(window, lanes, seams)[0]

    def _shape(self, tiles: dict[int, tuple[int, int]], window: Window) -> tuple[tuple[int], dict[str, int]]:
        """The grid, and the kernel's constants."""
        (lanes, warps), count = tiles[self.width], len(window.ids)
        if interpreting() and count > 2 * lanes:  # it runs programs in turn, and a tall tile takes no longer
            lanes = min(triton.next_power_of_2(count), 2**18 // self.width**2)
        return (triton.cdiv(count, lanes),), {"K": self.size, "WIDTH": self.width, "LANES": lanes, "num_warps": warps}

    def _lanes(self, window: Window, seams: Seams) -> Lanes:
        count = len(window.ids)
        entries, closings = (
            device.upload(rows if len(rows) == 1 else rows[window.ids], self.place).expand(count, -1).contiguous()
            for rows in (seams.entries, seams.closings)
        )
        return Lanes(window.packed, entries, closings, entries.new_empty(entries.shape), entries.new_empty((count, 3)))

    def _record(self, window: Window, lanes: Lanes, seams: Seams) -> Floats:
        """Fill in the exits, if they are wanted, and return the kernel's two other notes."""
        notes = host(lanes.notes).T
        if len(seams.exits):
            seams.exits[window.ids] = host(lanes.exits)
            if len(seams.scales):
                seams.scales[window.ids] = notes[0]
        return notes[1:]

    def _padded(self, reverse: bool) -> Floats:
        return np.pad(self.chain.dense.T if reverse else self.chain.dense, (0, self.width - self.size))

    def _moves(self, reverse: bool) -> forward.Moves:
        layouts, key = self.chain.layouts, (self.place, "moves", reverse)
        if key not in layouts:
            matrix = self._padded(reverse)
            faint = np.array([forward.FAINT / matrix.min(where=matrix > 0, initial=1)])
            layouts[key] = forward.Moves(device.upload(matrix, self.place), device.upload(faint, self.place))
        return layouts[key]

    def _logs(self, reverse: bool) -> Tensor:
        layouts, key = self.chain.layouts, (self.place, "logs", reverse)
        if key not in layouts:
            layouts[key] = device.upload(log(self._padded(reverse)), self.place)
        return layouts[key]
