"""Connected components of some of the variables, and the tables that go with them."""

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Flags, Ints, distinct, full, owners, starts
from orand.runtime.kernels import inline
from orand.structure.graph import depth_first, primal_graph


@inline
def leader_of(leader: Ints, member: int) -> int:
    """Return the root of a member's set in a union-find forest, and halve the path to it."""
    while leader[member] != member:
        leader[member] = leader[leader[member]]
        member = leader[member]
    return member


def components(tables: Tables, among: Flags) -> tuple[Ints, Ints]:
    """Return the component of each variable and of each table, from 0, or -1 for none.

    Only the variables `among` join tables. No scope may be empty.
    """
    inside = among[tables.scope]
    start = starts(inside)[tables.scope_start]
    graph = primal_graph(tables._replace(scope_start=start, scope=tables.scope[inside]))
    seen, parent = depth_first(graph.start, graph.neighbour, np.flatnonzero(among))
    label = full(len(among), -1)
    label[seen] = np.cumsum(parent[seen] == len(among)) - 1
    of_table = np.maximum.reduceat(label[tables.scope], tables.scope_start[:-1])
    return label, of_table


def boundaries(tables: Tables, label: Ints, of_table: Ints) -> tuple[Ints, Ints]:
    """Return a run for each component, of the outside variables that share a table with it."""
    count, component = len(label), of_table[owners(tables.scope_start)]
    crossing = (component >= 0) & (label[tables.scope] < 0)
    keys = distinct((component * count + tables.scope)[crossing])
    component, variable = np.divmod(keys, count)
    return starts(np.bincount(component, minlength=label.max(initial=-1) + 1)), variable


def extracted(tables: Tables, chosen: Ints) -> tuple[Tables, Ints]:
    """Return the chosen tables over their own variables alone, and the old index of each."""
    return tables.select(chosen).compacted()
