"""A progress bar that appears only once a fit has taken a while."""

import contextlib
import importlib.util
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from hmmlab.learning.baum_welch import Run

_PATIENCE = 1.0  # seconds before the bar appears


def _watched() -> bool:
    return bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules


@contextlib.contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Callable[[Run], None]]:
    """A function that hears of each iteration, from any thread. None means: in a terminal or a notebook."""
    if not ((_watched() if wanted is None else wanted) and importlib.util.find_spec("rich")):
        yield lambda _: None
        return
    began, lock = time.monotonic(), threading.Lock()
    bar: Any = None
    iterations, best, data = 0, -float("inf"), None

    def report(run: Run) -> None:
        nonlocal bar, iterations, best, data
        with lock:
            iterations, score = iterations + 1, run.point.log_likelihood
            best, data = max(best, score) if data is run.problem.data else score, run.problem.data
            if bar is None and time.monotonic() - began > _PATIENCE:
                from rich.console import Console
                from rich.progress import BarColumn, Progress, TimeElapsedColumn

                bar = Progress(
                    "fitting",
                    BarColumn(),
                    TimeElapsedColumn(),
                    "{task.description}",
                    console=Console(stderr=True),
                    transient=True,
                )
                bar.add_task("", total=None)  # nobody knows when EM will converge
                bar.start()
            if bar is not None:
                bar.update(bar.task_ids[0], description=f"{iterations:,} iterations, log-likelihood {best:,.2f}")

    try:
        yield report
    finally:
        if bar is not None:
            bar.stop()
