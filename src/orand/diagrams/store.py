"""The unique table: where meta-nodes are normalised, merged and dropped as they are made.

A node is normalised so that its heaviest arc weighs 1, and its scale moves up to its parent. It is
dropped if its arcs are all alike, and shared if an equal one exists. Weights are equal if they
differ by no more than rounding could explain. These rules leave one diagram for each function and
pseudo tree (Mateescu, Dechter and Marinescu, 2008).

Arcs are built on a stack, with at most one unfinished node for each variable. A finished node
replaces the children of its arcs with what stands for it: itself, or the children that they share.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.diagrams.growth import Index, Needs, can_enter, enter, new_index, probe
from orand.model.diagram import Indices, Nodes
from orand.runtime.arrays import Floats, Ints, starts, zeros
from orand.runtime.kernels import inline

NODES, HEIGHT = range(2)  # counters: the nodes made, and those on the stack

_ROUNDING = 2.0**-44  # relative to the logarithms that a weight was worked out from
_MOST_SLACK = 1e-9
_CELLS = 2.0**28  # of the hash, in a unit of the logarithm
_MULTIPLIER = 0x2545F4914F6CDD1D


class Store(NamedTuple):
    """The nodes made so far, their unique table, and the stack of unfinished arcs."""

    nodes: Nodes  # with room to spare, and no root arc
    unique: Index
    counters: Ints
    state_start: Ints  # with one state for the virtual root
    stack: Indices
    base: Ints  # where the first arc of each variable begins on the stack
    arc_end: Ints  # for each state
    arc_weight: Floats

    def needs(self, variable: int) -> Needs:
        """Return the lengths that the arrays must have for `has_room` to hold."""
        nodes, (count, top) = self.nodes, self.counters.tolist()
        arcs = int(nodes.arc_start[count])
        more_arcs = arcs + self.state_start[variable + 1] - self.state_start[variable] + 2
        lengths = count + 2, count + 2, more_arcs, more_arcs, int(nodes.child_start[arcs]) + top
        return [
            *zip(nodes, lengths),
            (self.stack, top + len(self.base)),
            *self.unique.needs(variable, count),
        ]


def new_store(sizes: Ints) -> Store:
    """Return an empty store, whose arrays have yet to be given room."""
    state_start = starts(np.append(sizes, 1))
    return Store(
        Nodes.blank(0, 0, 0),
        new_index(len(sizes) + 1),
        zeros(2),
        state_start,
        np.zeros(0, np.int32),
        zeros(len(sizes) + 1),
        zeros(state_start[-1]),
        np.zeros(state_start[-1]),
    )


@inline
def has_room(store: Store, variable: int) -> bool:
    """Whether there is room to close a node of this variable, and to push one of every variable."""
    nodes, count, top = store.nodes, store.counters[NODES], store.counters[HEIGHT]
    arcs = nodes.arc_start[count]
    more_arcs = arcs + store.state_start[variable + 1] - store.state_start[variable] + 2
    return bool(
        count + 2 <= min(len(nodes.variable), len(nodes.arc_start))
        and more_arcs <= min(len(nodes.log_weight), len(nodes.child_start))
        and nodes.child_start[arcs] + top <= len(nodes.child)
        and top + len(store.base) <= len(store.stack)
        and can_enter(store.unique, variable, count)
    )


@inline
def _mixed(code: int, word: int) -> int:
    return (np.int64(code ^ (code >> 29)) + word) * _MULTIPLIER  # type: ignore[return-value]


@inline
def push(store: Store, node: int) -> None:
    store.stack[store.counters[HEIGHT]] = node
    store.counters[HEIGHT] += 1


@inline
def close_arc(store: Store, variable: int, state: int) -> None:
    """End an arc whose weight is set and whose children are on the stack.

    An arc of weight zero loses its children.
    """
    arc = store.state_start[variable] + state
    if store.arc_weight[arc] == -math.inf:
        store.counters[HEIGHT] = store.arc_end[arc - 1] if state else store.base[variable]
    store.arc_end[arc] = store.counters[HEIGHT]


@inline
def _slack(scale: float, weight: float) -> float:
    """Return how far rounding can have moved a weight of a node of this scale."""
    return min(_ROUNDING * (16 + abs(scale) - weight), _MOST_SLACK)


@inline
def _is_redundant(store: Store, variable: int) -> bool:
    first, base = store.state_start[variable], store.base[variable]
    length = store.arc_end[first] - base
    for arc in range(first, store.state_start[variable + 1]):
        if store.arc_weight[arc] != 0 or store.arc_end[arc] != base + (arc - first + 1) * length:
            return False
    for place in range(base + length, store.counters[HEIGHT]):
        if store.stack[place] != store.stack[place - length]:
            return False
    return True


@inline
def _matches(store: Store, node: int, variable: int, scale: float) -> bool:
    nodes, first, base = store.nodes, store.state_start[variable], store.base[variable]
    shift = nodes.child_start[nodes.arc_start[node]] - base
    for arc in range(first, store.state_start[variable + 1]):
        other = nodes.arc_start[node] + arc - first
        weight = store.arc_weight[arc]
        if nodes.child_start[other + 1] != store.arc_end[arc] + shift or (
            nodes.log_weight[other] != weight
            and not abs(nodes.log_weight[other] - weight) <= _slack(scale, weight)
        ):
            return False
    for place in range(base, store.counters[HEIGHT]):
        if nodes.child[place + shift] != store.stack[place]:
            return False
    return True


@inline
def _append(store: Store, variable: int, code: int) -> int:
    nodes, first, base = store.nodes, store.state_start[variable], store.base[variable]
    node: int = store.counters[NODES]
    store.counters[NODES] += 1
    nodes.variable[node] = variable
    at = nodes.arc_start[node]
    shift = nodes.child_start[at] - base
    for arc in range(first, store.state_start[variable + 1]):
        nodes.log_weight[at] = store.arc_weight[arc]
        at += 1
        nodes.child_start[at] = store.arc_end[arc] + shift
    nodes.arc_start[node + 1] = at
    for place in range(base, store.counters[HEIGHT]):
        nodes.child[place + shift] = store.stack[place]
    enter(store.unique, variable, node, code)
    return node


@inline
def _unique(store: Store, variable: int, scale: float) -> int:
    """Return the node that equals the unfinished one, which is stored if there is none.

    The weights are hashed by the cell of one weighted mean of them. An equal node's mean is within
    the slack, so the search takes in every cell that the slack reaches.
    """
    first, last = store.state_start[variable], store.state_start[variable + 1]
    shape, mean, slack = variable, 0.0, 0.0
    for arc in range(first, last):
        weight = store.arc_weight[arc]
        end = store.arc_end[arc] - store.base[variable]
        shape = _mixed(shape, end if weight > -math.inf else -1)
        if weight > -math.inf:
            mean += max(weight, -1e9) / (math.pi + arc - first)
            slack += 2 * _slack(scale, weight) / (math.pi + arc - first)
    for place in range(store.base[variable], store.counters[HEIGHT]):
        shape = _mixed(shape, store.stack[place])
    for cell in range(int((mean - slack) * _CELLS), int((mean + slack) * _CELLS) + 1):
        code = _mixed(shape, cell)
        for step in range(store.unique.mask[variable]):
            node = probe(store.unique, variable, code, step)
            if node < 0:
                break
            if store.unique.code[node] == code and _matches(store, node, variable, scale):
                return node
    return _append(store, variable, _mixed(shape, int(mean * _CELLS)))


@inline
def close_node(store: Store, variable: int) -> float:
    """Normalise and store a node whose arcs are all closed, and return the log of its scale."""
    first, last = store.state_start[variable], store.state_start[variable + 1]
    scale = -math.inf
    for arc in range(first, last):
        scale = max(scale, store.arc_weight[arc])
    if scale == -math.inf:
        return scale
    for arc in range(first, last):
        weight = store.arc_weight[arc] - scale
        store.arc_weight[arc] = weight if weight < -_slack(scale, 0.0) else 0.0
    if _is_redundant(store, variable):
        store.counters[HEIGHT] = store.arc_end[first]
    else:
        node = _unique(store, variable, scale)
        store.counters[HEIGHT] = store.base[variable]
        push(store, node)
    return scale


def rooted(store: Store, log_weight: float) -> Nodes:
    """Return the store's nodes under a root arc to those on the stack, and use the store up."""
    nodes, count = store.nodes, int(store.counters[NODES])
    arcs = int(nodes.arc_start[count])
    children = int(nodes.child_start[arcs])
    roots = store.stack[: store.counters[HEIGHT] if log_weight > -math.inf else 0]
    for array, length in zip(nodes, (count, count + 1, arcs + 1, arcs + 2, children + len(roots))):
        array.resize(length, refcheck=False)
    nodes.log_weight[-1] = 0.0 if abs(log_weight) < 1e-12 else log_weight
    nodes.child_start[-1], nodes.child[children:] = len(nodes.child), roots
    return nodes
