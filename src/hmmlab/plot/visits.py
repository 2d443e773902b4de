"""The posterior, summed over groups of steps. The E-step does that a block at a time, so no (T, K) table is held."""

import numpy as np
from scipy.sparse import csc_array

from hmmlab import engine
from hmmlab.arrays import Floats, Ints
from hmmlab.engine.inputs import Chain, Computed, Evidence, Statistics, Table, Tabulated, logs_at
from hmmlab.observed import Observed

_TABULATED = 2**19  # entries of a table with a row for each group and symbol; a larger one would leave the cache


def visits(chain: Chain, seen: Observed, groups: Ints, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Each sequence's log-likelihood, and (groups, K) expected visits. `groups` has an int32 for each step."""
    count, given = int(groups.max()) + 1, seen.evidence
    evidence: Evidence
    owners: Ints  # the group of each row of the evidence
    if isinstance(given, Tabulated) and count * given.table.logs.size <= _TABULATED:
        logs, rows = given.table.logs, groups * len(given.table.logs)
        rows += given.rows
        owners = np.arange(count).repeat(len(logs))
        evidence = Tabulated(Table(np.arange(len(owners)), np.tile(logs, (count, 1))), rows)
    else:
        owners, evidence = groups, Computed(np.arange(len(groups)), lambda steps: logs_at(given, steps))

    def collect(rows: Ints, posterior: Floats) -> Statistics:
        size = len(rows)
        return (csc_array((np.ones(size), owners[rows], np.arange(size + 1)), (count, size)) @ posterior,)

    totals, counts = engine.expect(chain, evidence, seen.sequences.offsets, collect, weights)
    seen.require_possible(chain, totals)
    return totals, counts.emissions[0]
