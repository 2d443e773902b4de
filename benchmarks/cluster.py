"""A fit on one and on two one-thread workers, what an iteration costs, and what that predicts for 100 workers."""

import pickle
import statistics
import time

import numpy as np
from distributed import Client, LocalCluster

import hmmlab as hl
from hmmlab.learning.dataset import Estimate

STATES, SYMBOLS, LENGTH = 64, 32, 1000
ITERATION = 1.5  # seconds on one worker, for which the data is sized
LINK = 1.25e9  # bytes a second: 10 Gb/s


def random_model(states, symbols):
    rng = np.random.default_rng(0)
    return hl.HMM(
        start=np.full(states, 1 / states),
        transitions=rng.dirichlet(np.ones(states), states),
        emissions=hl.Categorical(rng.dirichlet(np.ones(symbols), states)),
    )


def random_data(count, length, symbols):
    return hl.Sequences(np.random.default_rng(1).integers(0, symbols, (count, length), np.uint8))


def seconds(work, clock=time.perf_counter):
    began = clock()
    work()
    return clock() - began


def e_step(data, model):
    """A function that takes one E-step."""
    source, estimate = data.source(model, None, "error", ()), Estimate(model.chain, model.emissions)
    source.expect(estimate)  # compiles
    return lambda: source.expect(estimate)


def scaling(client):
    model = random_model(STATES, SYMBOLS)
    trial = e_step(hl.cluster.spread(random_data(1000, LENGTH, SYMBOLS), client=client, partitions=1), model)
    count = int(1000 * ITERATION / min(seconds(trial) for _ in range(3)))
    sequences = random_data(count, LENGTH, SYMBOLS)
    spreads = {workers: hl.cluster.spread(sequences, client=client, partitions=workers) for workers in (1, 2)}
    hl.fit(spreads[2], init=model, max_iter=1)  # compiles on both
    times = {1: [], 2: []}
    for _ in range(3):
        for workers, data in spreads.items():
            times[workers].append(seconds(lambda data=data: hl.fit(data, init=model, max_iter=4, tol=0)))
    print(f"A fit of 4 iterations: {STATES} states, {count * LENGTH:,} steps")
    print(f"{'workers':>8}{'seconds':>10}{'speed-up':>10}")
    for workers, own in times.items():
        print(f"{workers:>8}{min(own):>10.2f}{min(times[1]) / min(own):>10.2f}")


def overheads(client):
    print("\nAn iteration on almost no data; bytes are for each partition")
    print("states symbols  bytes out bytes back  round trip, ms  ms a partition   100 workers' gain on 10 s, 100 s")
    for states, symbols in [(4, 8), (STATES, SYMBOLS), (256, 32)]:
        model, sequences = random_model(states, symbols), random_data(100, 2, symbols)
        two, hundred = (e_step(hl.cluster.spread(sequences, client=client, partitions=n), model) for n in (2, 100))
        latency = statistics.median(seconds(two) for _ in range(15))
        # This process holds the client and the scheduler, whose work more workers do not share.
        serial = min(seconds(hundred, time.process_time) for _ in range(3)) / 100
        out, back = len(pickle.dumps(Estimate(model.chain, model.emissions))), len(pickle.dumps(two()))
        overhead = latency + 100 * (serial + (out + back) / LINK)
        gains = ", ".join(f"{alone / (alone / 100 + overhead):.0f}" for alone in (10, 100))
        print(f"{states:>6}{symbols:>8}{out:>11,}{back:>11,}{latency * 1e3:>16.1f}{serial * 1e3:>16.1f}   {gains}")


def main():
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        scaling(client)
        overheads(client)


if __name__ == "__main__":
    main()
