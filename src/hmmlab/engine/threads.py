"""One pool of threads for kernels that release the GIL.

Numba's own `parallel=True` is not safe after a fork or under several Python threads. The standard library's
executor takes twice as long to hand work over and get it back, which a call of a millisecond notices.
"""

import contextvars
import functools
import os
import queue
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from hmmlab.engine.settings import stay_on_one_thread, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_abandoned: contextvars.ContextVar[Sequence[bool]] = contextvars.ContextVar("abandoned", default=())  # empty, unless so


class _Pool:
    """Threads that start only when they are needed."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._size = 0

    def run(self, calls: Sequence[Callable[[], None]]) -> None:
        """Start some calls, which do not raise."""
        while self._size < len(calls):
            threading.Thread(target=self._serve, name="hmmlab", daemon=True).start()
            self._size += 1
        for call in calls:
            self._calls.put(call)

    def _serve(self) -> None:
        while True:
            self._calls.get()()


_pool = functools.cache(_Pool)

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
    failures: dict[int, BaseException] = {}
    abandoned: list[bool] = []

    def take_turns() -> None:
        _abandoned.set(abandoned)
        stay_on_one_thread()
        while not (failures or abandoned) and (i := next(waiting, None)) is not None:
            try:
                results[i] = work(items[i])
            except Exception as error:
                failures[i] = error

    def help_out(turn: "threading.RLock", context: contextvars.Context) -> None:
        if turn.acquire(blocking=False):  # or else the caller has finished without this thread
            try:
                context.run(take_turns)
            except BaseException as error:
                failures[-1] = error
            finally:
                turn.release()

    def finish() -> None:
        for turn in turns:
            turn.acquire()

    turns = [threading.RLock() for _ in range(helpers)]
    try:
        _pool().run([functools.partial(help_out, turn, contextvars.copy_context()) for turn in turns])
        contextvars.copy_context().run(take_turns)
        finish()
    except BaseException:  # Ctrl-C: the others stop at their next checkpoint, before anything reads their work
        abandoned.append(True)
        finish()
        raise
    if failures:
        raise failures[min(failures)]  # the one that a single thread would have met
    return [results[i] for i in range(len(items))]
