"""How much of a sum is logic, which decides whether its clauses are worth searching."""

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import starts

_ZERO_SHARE = 0.3
_BYTES_A_LITERAL = 24


def has_many_zeros(tables: Tables) -> bool:
    """Return whether a good share of the tables that join variables forbid something."""
    with_zeros = np.diff(starts(tables.values == -np.inf)[tables.start]) > 0
    joining = np.diff(tables.scope_start) > 1
    return bool(np.count_nonzero(joining & with_zeros) > _ZERO_SHARE * np.count_nonzero(joining))


def is_logical(tables: Tables) -> bool:
    """Return whether the tables of logarithms that join variables only allow and forbid, so that
    all weights are those of single states."""
    values, first = tables.values, tables.start[:-1]
    if values.min(initial=0) > -np.inf:
        return False
    least = np.minimum.reduceat(np.where(values > -np.inf, values, np.inf), first)
    is_graded = least < np.maximum.reduceat(values, first)
    return not is_graded[np.diff(tables.scope_start) > 1].any()


def bytes_as_clauses(tables: Tables) -> int:
    """Return about the most that the tables take as clauses, with a search over those."""
    return _BYTES_A_LITERAL * int(np.diff(tables.start) @ (np.diff(tables.scope_start) + 2))
