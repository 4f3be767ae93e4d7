"""The primal graph: an edge joins two variables that share a table."""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Ints, full, owners, zeros
from orand.runtime.kernels import expect, kernel


class Graph(NamedTuple):
    """The neighbours of v are `neighbour[start[v]:start[v + 1]]`."""

    sizes: Ints  # the number of states of each variable
    start: Ints
    neighbour: Ints

    def neighbours(self, variable: int) -> Ints:
        return self.neighbour[self.start[variable] : self.start[variable + 1]]


@kernel
def _join(
    scope_start: Ints, scope: Ints, table_start: Ints, table: Ints, seen: Ints, graph: Graph
) -> None:
    count = 0
    for variable in range(len(graph.sizes)):
        seen[variable] = variable
        for k in range(table_start[variable], table_start[variable + 1]):
            for place in range(scope_start[table[k]], scope_start[table[k] + 1]):
                if seen[scope[place]] != variable:
                    seen[scope[place]] = variable
                    graph.neighbour[count] = scope[place]
                    count += 1
        graph.start[variable + 1] = count


def primal_graph(tables: Tables) -> Graph:
    """Return the primal graph of these tables, of which only the scopes are read."""
    count = len(tables.sizes)
    arities = tables.scope_start[1:] - tables.scope_start[:-1]
    pairs = int((arities[owners(tables.scope_start)] - 1).sum())
    expect(4 * pairs + 10 * count)
    graph = Graph(tables.sizes, zeros(count + 1), zeros(min(pairs, count * count)))
    table_start, table, _ = tables.incidence()
    _join(tables.scope_start, tables.scope, table_start, table, full(count, -1), graph)
    return graph._replace(neighbour=graph.neighbour[: graph.start[-1]])


@kernel
def _descend(
    start: Ints, neighbour: Ints, roots: Ints, cursor: Ints, parent: Ints, seen: Ints
) -> None:
    """Depth-first search. `parent` is -1 until a vertex is reached; `seen` lists them in turn."""
    count, reached = len(parent), 0
    for root in roots:
        if parent[root] >= 0:
            continue
        parent[root], seen[reached], here = count, root, root
        reached += 1
        while here < count:
            if cursor[here] == start[here + 1]:
                here = parent[here]
                continue
            other = neighbour[cursor[here]]
            cursor[here] += 1
            if parent[other] < 0:
                parent[other], seen[reached], here = here, other, other
                reached += 1


def depth_first(start: Ints, neighbour: Ints, roots: Ints) -> tuple[Ints, Ints]:
    """Return the vertices in the order that they are reached, and the parent of each."""
    count = len(start) - 1
    expect(20 * count + 5 * len(neighbour))
    parent, seen = full(count, -1), zeros(count)
    _descend(start, neighbour, roots, start[:-1].copy(), parent, seen)
    return seen[: np.count_nonzero(parent >= 0)], parent
