"""How a worker's process is set up to compute: its threads and its memory allocator."""

import contextlib
import ctypes
import functools
import os
import platform
import threading
from collections.abc import Iterator
from typing import Any

from hmmlab.engine.settings import Settings, using

_TRIM, _MMAP = -1, -3  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD of glibc's mallopt
_LARGE, _DEFAULT_MMAP = 2**25, 2**17  # bytes: the most to which glibc raises the latter by itself, and where it starts

_turns: dict[str, threading.Lock] = {}  # by worker: there may be several in a process


@contextlib.contextmanager
def computing(worker: Any, settings: Settings) -> Iterator[None]:
    """Around a task. It has all the worker's threads, so tasks take turns."""
    threads = min(worker.state.nthreads, settings.threads or worker.state.nthreads)
    turn = _turns.setdefault(worker.address, threading.Lock())
    with turn, _reusing_memory(), using(threads=threads, device=settings.device):
        yield


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@contextlib.contextmanager
def _reusing_memory() -> Iterator[None]:
    """Dask has its workers give freed memory back at once. Every block's arrays would then be paged in afresh."""
    trim, libc = os.environ.get("MALLOC_TRIM_THRESHOLD_", ""), _glibc()
    if libc is None or not trim.isdigit() or int(trim) >= _LARGE:
        yield
        return
    libc.mallopt(_MMAP, _LARGE)
    libc.mallopt(_TRIM, 2 * _LARGE)
    try:
        yield
    finally:
        libc.mallopt(_MMAP, _DEFAULT_MMAP)
        libc.mallopt(_TRIM, int(trim))


def limit_polars(client: Any) -> None:
    """Polars would start a thread for every core in each of a machine's workers."""

    # It looks when it is imported. A nested function travels by value, so the worker need not import this package.
    def limit(dask_worker: Any) -> None:
        if dask_worker.nanny:  # so the process is the worker's own
            os.environ.setdefault("POLARS_MAX_THREADS", str(dask_worker.state.nthreads))

    client.run(limit)
