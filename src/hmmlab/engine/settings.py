"""Where the work runs: how many threads, and on which device."""

import contextlib
import operator
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from hmmlab.errors import InputError

DEVICES = ("cpu", "cuda")


class Settings(NamedTuple):
    threads: int | None = None
    device: str = "cpu"


_DEFAULT = Settings()
_current = ContextVar("hmmlab settings", default=_DEFAULT)
current = _current.get


def thread_count() -> int:
    """The threads asked for, or else every core that this process may use."""
    return current().threads or (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )


def stay_on_one_thread() -> None:
    """For the rest of this context, which is a copy."""
    _current.set(Settings(1, current().device))


@contextlib.contextmanager
def using(*, threads: int | None = None, device: str | None = None) -> Iterator[None]:
    """Run the calls inside on this many threads, or on this device: "cpu", or "cuda" for an NVIDIA GPU.

    What is left out stays as it was: at first, every usable core of the CPU. The number of threads
    never changes a result, not even in the last bit.
    """
    if threads is not None and (not hasattr(threads, "__index__") or operator.index(threads) < 1):
        raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}")
    if device is not None and device not in DEVICES:
        raise InputError(f"device must be {' or '.join(map(repr, DEVICES))}, not {device!r}")
    if device == "cuda":
        from hmmlab.engine.cuda.device import place

        place()  # refuses now if there is no GPU
    token = _current.set(Settings(threads or current().threads, device or current().device))
    try:
        yield
    finally:
        _current.reset(token)
