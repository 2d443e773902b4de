"""Fitting, scoring and decoding on a Dask cluster."""

from hmmlab.cluster.data import Spread
from hmmlab.cluster.spreading import connect, spread

__all__ = ["Spread", "connect", "spread"]
