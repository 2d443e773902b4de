"""Rough times, in nanoseconds. They steer speed only."""

from hmmlab.engine.cpu.dense import SCALAR

SHORTEST_BLOCK = 100e3  # less would not pay for waking a thread
USUAL_BLOCK = 300e3  # for each pass, beside which the Python that launches it is little
LONGEST_BLOCK = 30e6  # more would keep Ctrl-C waiting
UNROLLING = 20e3  # a job that takes less would hardly repay a kernel of its own
CUTTING = 350e3  # what the cuts of a sequence cost in each pass; twice as much if densities must be worked out
HALVING = 3  # times the steps that are worth cutting, from which a pass from each end repays its cost
WARMING = 5000  # steps of one dense chain, which take as long as the trials and warm-ups of its cuts would


def step_time(size: int, products: int, tabulated: bool) -> float:
    """Of one chain's step in one pass, with all lanes busy."""
    return products / 24 + size * (0.3 if tabulated else 2)


def worth_cutting(size: int, step: float, tabulated: bool) -> float:
    """The steps from which cuts repay their cost, as a chain with no others beside it waits for each step."""
    return CUTTING * (1 if tabulated else 2) / (step + (5 if size <= SCALAR else 12))


def worth_unrolling(width: int, steps: int, time: float) -> bool:
    """Whether a model of few states should get kernels that are compiled for its size."""
    return time > UNROLLING or (width == 1 and steps > 1024)
