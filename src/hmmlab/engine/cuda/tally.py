"""Posteriors summed by row of the evidence table.

Atomic adds would give other last bits on every run. So the steps are sorted by row, once for a whole fit,
and each program sums a stretch of one row's steps.
"""

# Triton reads a kernel's annotations, and knows only its own types.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from hmmlab.arrays import Floats, Ints, spans
from hmmlab.engine.cuda import device
from hmmlab.engine.tensors import Tensor, host

STRETCH = 2**13  # steps
_TILE = 2**10  # numbers


class Sorting(NamedTuple):
    order: Tensor  # the steps, by row
    bounds: Tensor  # stretch i is order[bounds[i]:bounds[i + 1]]
    used: Ints  # the rows that occur
    firsts: Ints  # the first stretch of each of them


@triton.jit
def _add(gamma, order, bounds, sums, K: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    stretch, state = tl.program_id(0).to(tl.int64), tl.arange(0, WIDTH)
    first, stop = tl.load(bounds + stretch), tl.load(bounds + stretch + 1)
    total = tl.zeros([BLOCK, WIDTH], tl.float64)
    for block in range(first, stop, BLOCK):
        at = block + tl.arange(0, BLOCK).to(tl.int64)
        steps = tl.load(order + at, mask=at < stop, other=0)
        wanted = (at < stop)[:, None] & (state < K)[None, :]
        total += tl.load(gamma + steps[:, None] * K + state[None, :], mask=wanted, other=0.0)
    tl.store(sums + stretch * K + state, tl.sum(total, 0), mask=state < K)


def sort(rows: Tensor) -> Sorting:
    ordered, order = torch.sort(rows, stable=True)
    used, counts = map(host, torch.unique_consecutive(ordered, return_counts=True))
    each = -(-counts // STRETCH)
    bounds = (np.cumsum(counts) - counts).repeat(each) + spans(np.zeros_like(each), each) * STRETCH
    return Sorting(order, device.upload(np.append(bounds, len(rows)), rows.device), used, np.cumsum(each) - each)


def add_by_row(gamma: Tensor, sorting: Sorting, table: Floats) -> None:
    """Add each step's row of gamma to its row of the table."""
    size, count = gamma.shape[1], len(sorting.bounds) - 1
    sums, width = gamma.new_empty((count, size)), triton.next_power_of_2(size)
    device.launch(
        _add, (count,), gamma.device, gamma, sorting.order, sorting.bounds, sums, size, width, max(_TILE // width, 1)
    )
    table[sorting.used] += np.add.reduceat(host(sums), sorting.firsts)
