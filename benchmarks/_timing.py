"""What the benchmarks share."""

import time


def warm_times(call, budget):
    """The seconds of each call, after a first one, until they add up to the budget."""
    call()
    times = []
    while sum(times) < budget:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return times
