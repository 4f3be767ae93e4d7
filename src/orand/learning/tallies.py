"""Plain counting, which is all that complete data needs."""

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Numbers, starts
from orand.runtime.stopping import heed

_FEW_ROWS = 300


def observed_counts(tables: Tables, states: Numbers, weights: Floats) -> Floats:
    """Return each entry's count in the rows that observe the whole of its table."""
    counts, sizes = np.zeros(tables.start[-1]), tables.sizes.tolist()
    if len(weights) < min(tables.number, _FEW_ROWS):  # then a pass for each row is the quicker
        places, strides = tables._replace(values=np.arange(len(counts))), tables.strides()
        for row, weight in zip(states.T, weights.tolist()):
            is_whole = np.diff(starts(row[tables.scope] < 0)[tables.scope_start]) == 0
            counts[places.entries_at(row.clip(0), strides)[is_whole]] += weight
        return counts
    is_full = states.min(axis=1, initial=0) >= 0
    for table, (begin, end) in enumerate(zip(tables.start.tolist(), tables.start[1:].tolist())):
        heed()
        entries, scope = np.zeros(len(weights), np.int64), tables.scope_of(table).tolist()
        for variable in scope:
            entries *= sizes[variable]
            entries += states[variable]
        whole = slice(None) if is_full[scope].all() else states[scope].min(axis=0) >= 0
        counts[begin:end] = np.bincount(entries[whole], weights[whole], end - begin)
    return counts
