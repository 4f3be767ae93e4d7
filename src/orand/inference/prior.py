"""The Bayesian network in some tables, if there is one.

Eliminated children first, with all of each bucket's weight on the variable's conditional, weighted
mini-buckets are at least as tight as the prior: the mass not yet found is at most one less the mass
accounted for (Poole, 1996). The choice only affects how tight a bound is, never whether it holds.
"""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, grouped, ints, kept_runs, owners, starts
from orand.runtime.stopping import heed

_ROUNDING = 1e-9


class Candidate(NamedTuple):
    """An elimination order for mini-buckets."""

    order: Ints
    conditionals: Ints | None = None  # a table for each variable, if the order suits them


def row_sums(tables: Tables) -> tuple[Ints, Floats]:
    """Return where each table's rows start, and each row's sum over the last variable."""
    child = tables.children()
    row_start = starts(np.diff(tables.start) // tables.sizes[child])
    row_lengths = tables.sizes[child][owners(row_start)]
    return row_start, np.add.reduceat(np.exp(tables.values), starts(row_lengths)[:-1])


def prior_of(tables: Tables, rounding: float = _ROUNDING) -> Candidate | None:
    """Return a children-first order with a conditional for each variable, if the tables have them.

    No entry may pass one. Each variable needs a table that ends in it and whose rows sum to at most
    one (evidence may have cut states away); the fullest is taken for its conditional.
    """
    if tables.values.max() > rounding:
        return None
    child = tables.children()
    row_start, sums = row_sums(tables)
    usable = np.flatnonzero(np.maximum.reduceat(sums, row_start[:-1]) <= 1 + rounding)
    fullness = (np.add.reduceat(sums, row_start[:-1]) / np.diff(row_start)).round(9)
    usable = usable[np.argsort(-fullness[usable], kind="stable")]
    covered, first = np.unique(child[usable], return_index=True)
    if len(covered) < len(tables.sizes):
        return None
    conditionals = usable[first]
    order = _children_first(tables.scope_start, tables.scope, conditionals)
    return Candidate(ints(order), conditionals) if len(order) == len(conditionals) else None


def _children_first(scope_start: Ints, scope: Ints, conditionals: Ints) -> list[int]:
    """A topological order (Kahn, 1962), reversed; short if there is a cycle."""
    start, members = kept_runs(scope_start, scope, conditionals)
    user_start, places = grouped(members, len(conditionals))
    users, waiting = owners(start)[places], np.diff(start) - 1
    order: list[int] = np.flatnonzero(waiting == 0).tolist()
    for variable in order:
        heed()
        for child in users[user_start[variable] : user_start[variable + 1]].tolist():
            waiting[child] -= 1
            if waiting[child] == 0:
                order.append(child)
    return order[::-1]
