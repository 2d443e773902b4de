"""One pool of threads for kernels that release the GIL.

Numba's own `parallel=True` is not safe after a fork or under several Python threads.
"""

import contextvars
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from hmmlab.engine.settings import stay_on_one_thread, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_abandoned: contextvars.ContextVar[Sequence[bool]] = contextvars.ContextVar("abandoned", default=())  # empty, unless so


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1024, "hmmlab")  # threads start only when they are needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its parent's threads


class _AbandonedError(Exception):
    """Unwinds a thread whose result nobody waits for any more."""


def checkpoint() -> None:
    """In a long item of `spread`: give up if the caller has been interrupted."""
    if _abandoned.get():
        raise _AbandonedError


def spread(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[work(item) for item in items]`, shared among the threads. Inside `work`, there is one thread."""
    helpers = min(thread_count(), len(items)) - 1 if len(items) > 1 else 0
    if not helpers:
        return [work(item) for item in items]
    waiting = iter(range(len(items)))
    results: dict[int, Result] = {}
    failures: dict[int, Exception] = {}
    abandoned: list[bool] = []

    def take_turns() -> None:
        _abandoned.set(abandoned)
        stay_on_one_thread()
        while not (failures or abandoned) and (i := next(waiting, None)) is not None:
            try:
                results[i] = work(items[i])
            except Exception as error:
                failures[i] = error

    futures = [_pool().submit(contextvars.copy_context().run, take_turns) for _ in range(helpers)]
    try:
        contextvars.copy_context().run(take_turns)
        for future in futures:
            if not future.cancel():
                future.result()
    except BaseException:  # Ctrl-C: the others stop at their next checkpoint, before anything reads their work
        abandoned.append(True)
        wait([future for future in futures if not future.cancel()])
        raise
    if failures:
        raise failures[min(failures)]  # the one that a single thread would have met
    return [results[i] for i in range(len(items))]
