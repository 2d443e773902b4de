"""Shares pieces out: into groups of lanes, groups into blocks, and blocks into tasks for the threads.

Every split depends on the data alone, never on the number of threads, and so does every sum.
"""

import bisect
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.engine.cpu import costs
from hmmlab.engine.cpu.dense import Dense
from hmmlab.engine.cpu.evidence import Source
from hmmlab.engine.cpu.forward import forward
from hmmlab.engine.cpu.group import Block, Variant
from hmmlab.engine.cpu.layouts import MANY, WIDEST, arithmetics, choose, moves_of, variant_for, width_for
from hmmlab.engine.cpu.numbers import Best, Number, Real
from hmmlab.engine.cpu.operators import LANES
from hmmlab.engine.cpu.pruned import Pruned
from hmmlab.engine.cpu.states import SPAN
from hmmlab.engine.cuts import FIRST_WARM_UP, SHORTEST_CUT
from hmmlab.engine.inputs import Chain, Evidence, Tabulated, data_of
from hmmlab.engine.pieces import NO_ROWS, Pieces, Seams
from hmmlab.engine.threads import checkpoint, spread

BLOCKS = 16  # of a middling job: enough to share out evenly
TASKS = 64  # at most, since each holds its own counts
COMPUTED_BLOCK = 2**17  # log-likelihoods worked out at a time, which stay in the cache

# glibc hands freed memory back, to be faulted in again by the next block, until it has once freed a
# large allocation. This one is never touched.
np.empty(31 << 20, np.uint8)

Result = TypeVar("Result")
Launch = Callable[[Variant, Block, Source], Result | None]
"""Runs a kernel on a block, and returns None or False if it gave up."""


class Plan(NamedTuple):
    width: int
    unroll: bool
    tasks: list[list[Ints]]  # each block of each task: the ids of its pieces, each group's longest first


def _by_length(lengths: Ints) -> Ints:
    """The longest first, within stretches, so that a block's results lie together in memory.

    A stretch has so many pieces that its groups' lanes are idle for a thirty-second of the time at most.
    """
    longest, count = int(lengths.max()), len(lengths)
    stretch = WIDEST * max(math.ceil(32 * longest * count / int(lengths.sum())), count >> 16)
    keys = [(longest - lengths).astype(np.uint16 if longest < 2**16 else np.int64)]  # NumPy sorts 16 bits by counting
    return np.lexsort(keys + [(np.arange(count) // stretch).astype(np.uint16)] * (count > stretch))


class Job:
    """One question about one chain and its evidence."""

    chains = 2 * LANES
    transfer = 6
    shortest_transfer = SHORTEST_CUT

    def __init__(self, chain: Chain, evidence: Evidence, number: type[Number] = Real, passes: int = 1) -> None:
        self.chain, self.evidence, self.number, self.passes = chain, evidence, number, passes
        self.size = size = len(chain.start)
        operator, steps = choose(chain, number, LANES), len(data_of(evidence))
        dense = issubclass(operator, Dense)
        self.tabulated = isinstance(evidence, Tabulated)
        self.step_time = costs.step_time(size, size * size if dense else 4 * chain.n_edges, self.tabulated)
        # Many states fill the registers even in one pass through the pieces, so that long trials do not pay.
        self.patience = max(steps / 128, 3 * FIRST_WARM_UP) if size >= SPAN else math.inf
        self.maximising = number is Best
        self.worth_cutting = costs.worth_cutting(size, self.step_time, self.tabulated)
        self.worth_halving = max(costs.HALVING * self.worth_cutting, 2)
        if operator is Pruned or (dense and steps <= self.worth_cutting + costs.WARMING):  # cuts fill no pruned lanes
            self.worth_cutting += costs.WARMING

    def sweep(
        self,
        pieces: Pieces,
        seams: Seams,
        ids: Ints | None = None,
        *,
        reverse: bool = False,
        output: str = "",
        out: Floats = NO_ROWS,
    ) -> None:
        """Run the forward kernel on some of the pieces, or on all."""

        def launch(variant: Variant, block: Block, _: Source) -> bool:
            return forward(variant, block, pieces, seams, moves_of(self.chain, variant, reverse), reverse, out)

        self.run(launch, pieces, seams, self.plan(pieces, ids), output)

    def plan(self, pieces: Pieces, ids: Ints | None = None, *, held: int = 0) -> Plan:
        """Split the pieces. `held` is the number of floats in a task's result."""
        if ids is None:
            ids = np.arange(len(pieces.length))
        if len(ids) == 1:
            steps = int(pieces.length[ids[0]])
            return Plan(1, costs.worth_unrolling(1, steps, steps * self.step_time), [[ids]])
        lengths = pieces.length[ids]
        if np.count_nonzero(lengths[1:] > lengths[:-1]):
            order = _by_length(lengths)
            ids, lengths = ids[order], lengths[order]
        width = width_for(self.chain, self.number, len(ids), groups=2)
        ends = lengths[::width].cumsum()
        steps = int(ends[-1]) * width
        time = steps * self.step_time * self.passes * (3 if width < LANES else 1)
        usual = min(time / self.passes / costs.USUAL_BLOCK, BLOCKS)
        count = max(min(time / costs.SHORTEST_BLOCK, 2), usual, time / costs.LONGEST_BLOCK)
        count = min(count, max(time / (40 * held + 1), 2))  # each block clears and adds its own counts
        count = count // 2 * 2 if self.tabulated else max(count, math.ceil(steps * self.size / COMPUTED_BLOCK))
        unroll = costs.worth_unrolling(width, steps, time)
        if count < 2:
            return Plan(width, unroll, [[ids]])
        if 2 * count > len(ends):  # or some blocks would have twice the groups of others
            cuts: Sequence[int] = range(1, len(ends))
        else:
            cuts = [bisect.bisect(ends, steps // width * i // int(count)) for i in range(1, int(count))]
        blocks = [ids[a * width : b * width] for a, b in pairwise([0, *cuts, len(ends)]) if a < b]
        each = -(-len(blocks) // max(2, min(TASKS, 2**24 // (held + 1))))
        return Plan(width, unroll, [blocks[i : i + each] for i in range(0, len(blocks), each)])

    def run(
        self,
        launch: Launch[Result],
        pieces: Pieces,
        seams: Seams,
        plan: Plan,
        output: str = "",
        add: Callable[[Result, Result], Result] | None = None,
    ) -> list[Result]:
        """Each task's result: the sum of its blocks'. A block that one arithmetic gives up is redone in the next."""

        def run_block(ids: Ints) -> Result:
            source = Source(self.evidence, pieces, ids)
            width = plan.width
            if self.size >= MANY:  # a block of a few pieces would leave lanes idle
                width = min(width, width_for(self.chain, self.number, len(ids), groups=1))
            for number in arithmetics(self.chain, self.number):
                if block := source.block(number):
                    variant = variant_for(self.chain, number, width, block.rows.dtype.char, output, plan.unroll)
                    if result := launch(variant._replace(exits=len(seams.exits) > 0), block, source):
                        return result
            raise AssertionError("the last arithmetic never gives up")

        def run_task(blocks: Sequence[Ints]) -> Result:
            result = run_block(blocks[0])
            for ids in blocks[1:]:
                checkpoint()
                result = add(result, run_block(ids)) if add else run_block(ids)
            return result

        return spread(run_task, plan.tasks)
