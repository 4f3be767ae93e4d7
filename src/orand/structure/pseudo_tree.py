"""Pseudo trees and their contexts (Freuder and Quinn, 1985; Dechter and Mateescu, 2007).

In a pseudo tree every edge of the graph joins a variable to one of its ancestors, so once a
variable and its ancestors are assigned, the subtrees of its children are independent. The context
of a variable is the set of its ancestors that are joined to it or to a descendant: the only part
of the path that its subproblem depends on.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.runtime.arrays import Floats, Ints, Numbers, full, grouped, ints, owners, runs, zeros
from orand.runtime.kernels import expect, kernel, kernel_of
from orand.runtime.memory import floored, require
from orand.structure.graph import Graph, depth_first

_BYTES_AN_EDGE = 64  # for each variable of each context, with what searches make of it


class PseudoTree(NamedTuple):
    """A forest, under a virtual root whose index is the number of variables."""

    order: Ints  # an elimination order: children before parents
    parent: Ints
    depth: Ints  # 0 under the virtual root
    child_start: Ints  # with a run for the virtual root too
    child: Ints
    context_start: Ints
    context: Ints  # each from the root downwards

    @property
    def width(self) -> int:
        return int(np.diff(self.context_start).max(initial=0))

    @property
    def height(self) -> int:
        """The number of variables on the longest path."""
        return int(self.depth.max(initial=-1)) + 1

    def context_of(self, variable: int) -> Ints:
        return self.context[self.context_start[variable] : self.context_start[variable + 1]]

    def children_of(self, variable: int) -> Ints:
        return self.child[self.child_start[variable] : self.child_start[variable + 1]]

    def subtree_sizes(self) -> Ints:
        """Return the number of variables in the subtree of each, itself included."""
        return subtree_sums(self.order, self.parent, np.ones_like(self.order))

    def postorder(self, priority: Ints) -> Ints:
        """Return the variables, each after its subtree. Of siblings, a higher priority is first."""
        children = np.lexsort((priority, self.parent))
        return depth_first(self.child_start, children, ints([len(self.parent)]))[0][:0:-1]

    def context_bits(self, sizes: Ints) -> Floats:
        """Return for each variable log2 of the number of assignments of its context."""
        bits = np.log2(sizes)[self.context]
        return np.bincount(owners(self.context_start), bits, len(sizes)).astype(np.float64)

    def and_nodes(self, sizes: Ints) -> Floats:
        """Return each variable's AND nodes in the context-minimal graph, before any are pruned."""
        nodes: Floats = np.exp2(np.minimum(self.context_bits(sizes), 900)) * sizes
        return nodes


class _Contexts(NamedTuple):
    """Contexts as they are found. Here a variable is its position in the order."""

    start: Ints
    pool: Ints
    youngest: Ints  # child
    elder: Ints  # sibling
    seen: Ints


@kernel
def _induce(graph: Graph, order: Ints, position: Ints, parent: Ints, c: _Contexts) -> bool:
    """Find the contexts, and the parents that are -1; return False if the pool is too small."""
    end = 0
    for here in range(len(order)):
        v = order[here]
        if end + len(order) - here > len(c.pool):
            return False
        for k in range(graph.start[v], graph.start[v + 1]):
            above = position[graph.neighbour[k]]
            if above > here:
                c.seen[above], c.pool[end] = here, above
                end += 1
        below = c.youngest[here]
        while below >= 0:
            for k in range(c.start[below], c.start[below + 1]):
                above = c.pool[k]
                if above != here and c.seen[above] != here:
                    c.seen[above], c.pool[end] = here, above
                    end += 1
            below = c.elder[below]
        c.start[here + 1] = end
        nearest = len(order)
        for k in range(c.start[here], end):
            nearest = min(nearest, c.pool[k])
        if parent[v] < 0:
            parent[v] = order[nearest] if nearest < len(order) else nearest
        if parent[v] < len(order):
            above = position[parent[v]]
            c.elder[here], c.youngest[above] = c.youngest[above], here
    return True


@kernel_of(int, float)
def _add_down(order: Ints, parent: Ints, sums: Numbers) -> None:
    for node in order[::-1]:
        sums[node] += sums[parent[node]]


@kernel_of(int)
def _add_up(order: Ints, parent: Ints, sums: Numbers) -> None:
    for node in order:
        sums[parent[node]] += sums[node]


def path_sums(order: Ints, parent: Ints, own: Numbers) -> Numbers:
    """Return for each node of a forest the sum of `own` over it and its ancestors.

    `order` has children before parents. A root's parent is -1, or the number of nodes.
    """
    expect(10 * len(order))
    _add_down(order, parent, sums := np.append(own, 0))
    return sums[:-1]


def subtree_sums(order: Ints, parent: Ints, own: Numbers) -> Numbers:
    """As `path_sums`, over each node and its descendants."""
    _add_up(order, parent, sums := np.append(own, 0))
    return sums[:-1]


def positions(order: Ints) -> Ints:
    """Return the inverse of a permutation."""
    position = zeros(len(order))
    position[order] = np.arange(len(order))
    return position


def pseudo_tree(
    graph: Graph, order: Ints, parent: Ints | None = None, memory: float = math.inf
) -> PseudoTree:
    """Return the bucket tree of an elimination order, or raise DoesNotFit.

    Given `parent`, it returns that tree instead, which must be a pseudo tree of the graph with the
    number of variables as the parent of a root; `order` must then put children before parents.
    """
    count = len(order)
    expect(100 * count + 10 * len(graph.neighbour))
    position = positions(order)
    room = 4 * len(graph.neighbour) + 2 * count
    while True:
        parents = full(count, -1) if parent is None else parent
        found = _Contexts(zeros(count + 1), zeros(room), *(full(count, -1) for _ in range(3)))
        is_whole = _induce(graph, order, position, parents, found)
        needed = _BYTES_AN_EDGE * int(found.start.max())
        require(needed, floored(memory), "a pseudo tree of so wide a model")
        if is_whole:
            break
        room = int(min(4 * room, floored(memory) / _BYTES_AN_EDGE + 2 * count))
    context_start, places = runs(found.start, position)
    keys = np.sort(owners(context_start) * count + (count - 1 - found.pool[places]))
    context = order[count - 1 - keys % max(count, 1)]
    depth = path_sums(order, parents, parents < count)
    child_start, child = grouped(parents, count + 1)
    return PseudoTree(order, parents, depth, child_start, child, context_start, context)
