"""Shares pieces out: into groups of lanes, groups into blocks, and blocks into tasks for the threads.

Every split depends on the data alone, never on the number of threads, and so does every sum.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.engine.cpu.dense import Dense
from hmmlab.engine.cpu.evidence import Source
from hmmlab.engine.cpu.forward import forward
from hmmlab.engine.cpu.group import Block, Variant
from hmmlab.engine.cpu.layouts import choose, moves_of
from hmmlab.engine.cpu.numbers import Best, Number, Real, Wide
from hmmlab.engine.cpu.operators import LANES
from hmmlab.engine.cpu.sparse import Sparse
from hmmlab.engine.cuts import NO_ROWS, SHORTEST_CUT, Pieces, Seams
from hmmlab.engine.inputs import Chain, Evidence, Tabulated
from hmmlab.engine.threads import checkpoint, spread

# Rough times, in nanoseconds. They steer speed only.
SHORTEST_BLOCK = 100e3  # less would not pay for waking a thread
USUAL_BLOCK = 1e6  # beside which the Python that launches it is little
LONGEST_BLOCK = 30e6  # more would keep Ctrl-C waiting
WORTH_UNROLLING = 20e3  # from here, a model of few states gets kernels compiled for its size
WORTH_CUTTING = 60e3  # of one sequence, were all lanes busy

BLOCKS = 16  # of a middling job: enough to share out evenly
TASKS = 64  # at most, since each holds its own counts
COMPUTED_BLOCK = 2**17  # log-likelihoods worked out at a time, which stay in the cache
UNROLLED = 8  # the most states for which that pays

# glibc hands freed memory back, to be faulted in again by the next block, until it has once freed a
# large allocation. This one is never touched.
np.empty(31 << 20, np.uint8)

Result = TypeVar("Result")
Launch = Callable[[Variant, Block, Source], Result | None]
"""Runs a kernel on a block, and returns None or False if it gave up."""


class Plan(NamedTuple):
    width: int
    unroll: bool
    tasks: list[list[Ints]]  # each block of each task: the ids of its pieces, longest first


class Job:
    """One question about one chain and its evidence."""

    chains = 2 * LANES
    transfer = 6
    shortest_transfer = SHORTEST_CUT
    patience = math.inf

    def __init__(self, chain: Chain, evidence: Evidence, number: type[Number] = Real, passes: int = 1) -> None:
        self.chain, self.evidence, self.number, self.passes = chain, evidence, number, passes
        self.size = size = len(chain.start)
        self.operator = choose(chain, number)
        self.tabulated = isinstance(evidence, Tabulated)
        self.step_time = (size * size if issubclass(self.operator, Dense) else 4 * chain.n_edges) / 24 + size * (
            0.3 if self.tabulated else 2
        )
        """Of one chain's step in one pass, with all lanes busy."""
        self.maximising, self.worth_cutting = number is Best, WORTH_CUTTING / (self.step_time * passes)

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

        self.run(launch, pieces, self.plan(pieces, ids), output)

    def plan(self, pieces: Pieces, ids: Ints | None = None, *, held: int = 0) -> Plan:
        """Split the pieces. `held` is the number of floats in a task's result."""
        if ids is None:
            ids = np.arange(len(pieces.length))
        if len(ids) == 1:
            return Plan(1, False, [[ids]])
        lengths = pieces.length[ids]
        longest = int(lengths.max())
        if lengths.min() < longest:
            order = np.argsort((longest - lengths).astype(np.uint16 if longest < 2**16 else np.int64), kind="stable")
            ids, lengths = ids[order], lengths[order]
        width = self.operator.width_for(len(ids), self.size)
        ends = np.cumsum(lengths[::width])
        steps = int(ends[-1]) * width
        time = steps * self.step_time * self.passes * (3 if width < LANES else 1)
        count = max(min(time / SHORTEST_BLOCK, 2), min(time / USUAL_BLOCK, BLOCKS), time / LONGEST_BLOCK)
        count = min(count, max(time / (40 * held + 1), 2))  # each block clears and adds its own counts
        count = count // 2 * 2 if self.tabulated else max(count, math.ceil(steps * self.size / COMPUTED_BLOCK))
        unroll = time > WORTH_UNROLLING
        if count < 2:
            return Plan(width, unroll, [[ids]])
        cuts = np.searchsorted(ends, np.arange(1, int(count)) * (ends[-1] / int(count)) + 0.5) * width
        blocks = [ids[a:b] for a, b in pairwise([0, *cuts.tolist(), len(ids)]) if a < b]
        each = -(-len(blocks) // max(2, min(TASKS, 2**24 // (held + 1))))
        return Plan(width, unroll, [blocks[i : i + each] for i in range(0, len(blocks), each)])

    def run(
        self,
        launch: Launch[Result],
        pieces: Pieces,
        plan: Plan,
        output: str = "",
        add: Callable[[Result, Result], Result] | None = None,
    ) -> list[Result]:
        """Each task's result: the sum of its blocks'. A block that plain floats cannot do is redone in `Wide`."""

        def run_block(ids: Ints) -> Result:
            source = Source(self.evidence, pieces, ids)
            block = source.block(self.number)
            index = block.rows.dtype.char
            size = self.size if plan.unroll and self.size <= UNROLLED else None
            result = launch(Variant(self.number, self.operator, plan.width, size, index, output), block, source)
            if not result:
                operator = choose(self.chain, Wide)
                width = plan.width if operator is Sparse or plan.width == 1 else LANES
                exact = Variant(Wide, operator, width, None, index, output)
                result = launch(exact, source.block(Wide), source)
            assert result
            return result

        def run_task(blocks: Sequence[Ints]) -> Result:
            result = run_block(blocks[0])
            for ids in blocks[1:]:
                checkpoint()
                result = add(result, run_block(ids)) if add else run_block(ids)
            return result

        return spread(run_task, plan.tasks)
