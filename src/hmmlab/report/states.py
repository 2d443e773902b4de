"""Each state's share of the time, and how long the chain stays in it."""

from collections.abc import Callable

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.display.blocks import Table, with_gap
from hmmlab.display.families import MOST_ROWS
from hmmlab.display.words import label, number, some
from hmmlab.errors import InputError
from hmmlab.model import HMM
from hmmlab.plot.decoded import Decoded

_MOST_EDGES = 10**6  # beyond which the long run is too slow to solve for


def long_run(model: HMM) -> Floats | None:
    """The stationary distribution, if there is just one."""
    try:
        return model.stationary() if model.chain.n_edges <= _MOST_EDGES else None
    except InputError:
        return None


def percent(share: float) -> str:
    return f"{share:.1%}"


def _steps(count: float) -> str:
    return "-" if np.isnan(count) else "for ever" if np.isinf(count) else number(count, 3)


def state_tables(model: HMM, decoded: Decoded | None, stationary: Floats | None) -> list[Table]:
    """Shares and dwell times, as the model expects them and, with data, as they were decoded."""
    size, (sources, targets, probs) = model.n_states, model.chain.edges
    leaving = np.bincount(sources, probs * (sources != targets), size) + (0 if model.end is None else model.end)
    shares = {} if stationary is None else {"long run": stationary}
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        stays = {"expected": 1 / leaving}
        if decoded is not None:
            owners, starts, ends, states = decoded.path.runs()
            weights, longest = decoded.weights[owners], np.zeros(size, int)
            steps, visits = np.bincount(states, weights * (ends - starts), size), np.bincount(states, weights, size)
            np.maximum.at(longest, states, ends - starts)
            shares |= {"posterior": decoded.shares, "best path": steps / steps.sum()}
            stays |= {"mean": steps / visits, "longest": np.where(visits, longest, np.nan), "visits": visits}
    shown = some(size, MOST_ROWS)

    def table(title: str, columns: dict[str, Floats], write: Callable[[float], str]) -> Table:
        rows = [[label(model.states[i]), *(write(column[i]) for column in columns.values())] for i in shown]
        return Table(title, ["state", *columns], with_gap(rows, shown))

    return [table("Share of the steps", shares, percent)] * bool(shares) + [
        table("Dwell times, in steps", stays, _steps)
    ]
