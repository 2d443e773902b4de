"""When each step happened, as far as the data says."""

from typing import Any

import numpy as np

from hmmlab.arrays import Array
from hmmlab.columns import Frame, is_table, plain
from hmmlab.errors import InputError
from hmmlab.io.data import Data
from hmmlab.model import HMM
from hmmlab.quoting import quote
from hmmlab.sequences import Sequences


def clock_of(model: HMM, x: Any, sequences: Sequences, times: Any) -> tuple[Sequences, str, Array | None]:
    """The data without its times, their name, and the times: those given, a column of dates, or pandas' index."""
    frame, name = sequences.values, getattr(times, "name", None)
    if times is None and isinstance(x, Data):
        return sequences, x.clock or "", x.times()
    if isinstance(frame, Frame) and times is None and is_table(x):
        import narwhals as nw

        schema = nw.from_native(x, eager_only=True).schema
        times = next((column for column, kind in schema.items() if kind in (nw.Date, nw.Datetime)), None)
    if isinstance(times, str):
        if not isinstance(frame, Frame):
            raise InputError(f"times={quote(times)} names a column, but the data is not a data frame")
        kept = [column for column in frame.names if column != times or column in (model.columns or ())]
        return sequences.like(frame.select(kept)), times, _as_times(frame.column(times))
    if times is None and hasattr(getattr(x, "index", None), "to_series"):
        times, name = x.index, x.index.name
    if times is None:
        return sequences, "", None
    if hasattr(times, "nlevels"):  # pandas' index
        if times.nlevels > 1:
            return sequences, "", None
        times = (times.to_timestamp() if hasattr(times, "to_timestamp") else times).to_series()
    return sequences, str(name or ""), _as_times(sequences.align(plain(times), "times"))


def _as_times(column: Any) -> Array | None:
    times = np.asarray(column)
    if times.dtype.kind in "OU" and len(times):
        try:
            times = np.array(times.tolist(), None if isinstance(times[0], int | float) else "datetime64")
        except (ValueError, TypeError):
            return None
    return times if times.dtype.kind in "iufM" and times.ndim == 1 else None
