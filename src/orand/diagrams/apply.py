"""APPLY: the product of any number of diagrams, by AND/OR search along a pseudo tree.

Compiling a model is the case in which each diagram is one factor. A subproblem is the product of
the nodes that the path has reached in each diagram, and is cached by those nodes: contexts that
leave the same clauses, or proportional parts of tables, are solved once. The key is a sum of
random words, 126 bits in all, so that a collision is out of the question. The trace of the search
is reduced as it is made (Mateescu, Dechter and Marinescu, 2008; Huang and Darwiche, 2005).

A node that is reached waits under its variable, and no step between looks at it. The tree is cut
into paths along the largest subtrees. The node's words are added to the head of each path on the
way to it; a child within a path has its parent's key less those of its siblings.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.diagrams.growth import (
    FINISHED,
    FULL,
    PAUSED,
    Index,
    Needs,
    bytes_of,
    can_enter,
    enter,
    make_room,
    new_index,
    probe,
)
from orand.diagrams.numbering import canonical
from orand.diagrams.store import (
    HEIGHT,
    Store,
    close_arc,
    close_node,
    has_room,
    new_store,
    push,
    rooted,
)
from orand.model.batches import batches, chunked
from orand.model.diagram import Forest, Indices, Nodes, are_weighted
from orand.propagation.propagator import Propagator, assign, retract, take_work
from orand.runtime.arrays import Flags, Floats, Ints, full, grouped, ints, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import inline, kernel
from orand.runtime.stopping import heed

HERE, ENTRIES, REACHED, WORK = range(4)  # counters


class _Operands(NamedTuple):
    """The diagrams to multiply, side by side, with a random word for each node."""

    nodes: Nodes
    root_start: Ints  # by variable
    root: Indices
    words: Ints  # two for each node, then for each state if some variable is early
    waiting: Flags  # of each node; empty if a node times itself is not itself
    # Variables that the tree puts before some variable that an operand has above them, and the
    # last rank of such a one. Until then no node shows their states, so the key must.
    early: Ints
    early_until: Ints
    most_reached: int  # nodes, by one arc


class _Path(NamedTuple):
    """The state of the search. Each array is by variable, but for the last four."""

    parent: Ints
    rank: Ints
    head: Ints  # of the path of the tree that it lies on
    child_start: Ints
    child: Ints
    next_child: Ints
    world: Ints  # -1 off the search's path
    latest: Ints  # the place in `reached` of the last node that waits here, or -1
    mark: Ints  # how many nodes were reached before its present arc
    sums: Ints  # two for each: of the words of the nodes that wait in its subtree
    reached: Indices
    earlier: Indices  # the place of the node before each, under the same variable
    arcs: Ints  # a stack of those still to follow
    counters: Ints


class _Cache(NamedTuple):
    """The nodes and the scale that stand for each solved subproblem, under its key."""

    keys: Index
    check: Ints
    scale: Floats
    result_start: Indices
    result: Indices


@inline
def _add_words(operands: _Operands, path: _Path, v: int, node: int, sign: int) -> None:
    """Add the words of a node below v to the sums of the paths between them, times a sign."""
    head = path.head[operands.nodes.variable[node]]
    while head != path.head[v]:
        path.sums[2 * head] += sign * operands.words[2 * node]
        path.sums[2 * head + 1] += sign * operands.words[2 * node + 1]
        head = path.head[path.parent[head]]


@inline
def _follow(operands: _Operands, path: _Path, v: int, node: int) -> float:
    """Follow a node's arcs as far as the variables have states, and return their weight.

    The nodes at which it stops wait under their variables.
    """
    nodes, weight, top = operands.nodes, 0.0, 1
    path.arcs[0] = nodes.arc_start[node] + path.world[v]
    while top:
        top -= 1
        arc = path.arcs[top]
        weight += nodes.log_weight[arc]
        for child in nodes.child[nodes.child_start[arc] : nodes.child_start[arc + 1]]:
            variable, place = nodes.variable[child], path.counters[REACHED]
            if path.world[variable] >= 0:
                path.arcs[top] = nodes.arc_start[child] + path.world[variable]
                top += 1
            elif not len(operands.waiting) or not operands.waiting[child]:
                if len(operands.waiting):
                    operands.waiting[child] = True
                path.reached[place], path.earlier[place] = child, path.latest[variable]
                path.latest[variable], path.counters[REACHED] = place, place + 1
        path.counters[WORK] += 8
    return weight


@inline
def _begin_arc(operands: _Operands, path: _Path, v: int) -> float:
    """Follow the nodes that wait at a variable, and sum the words of each child's subtree.
    Returns the weight of their arcs."""
    words, code, check = operands.words, path.sums[2 * v], path.sums[2 * v + 1]
    weight, place = 0.0, path.latest[v]
    while place >= 0 and weight > -math.inf:
        node, place = path.reached[place], path.earlier[place]
        code, check = code - words[2 * node], check - words[2 * node + 1]
        weight += _follow(operands, path, v, node)
    for node in operands.root[operands.root_start[v] : operands.root_start[v + 1]]:
        if weight > -math.inf:
            weight += _follow(operands, path, v, node)
    for node in path.reached[path.mark[v] : path.counters[REACHED]]:
        code, check = code + words[2 * node], check + words[2 * node + 1]
        _add_words(operands, path, v, node, 1)
    largest = -1
    for child in path.child[path.child_start[v] : path.child_start[v + 1]]:
        if path.head[child] == child:
            code, check = code - path.sums[2 * child], check - path.sums[2 * child + 1]
        else:
            largest = child
    if largest >= 0:
        path.sums[2 * largest], path.sums[2 * largest + 1] = code, check
    path.next_child[v] = path.child_start[v]
    path.counters[WORK] += 2 * (path.child_start[v + 1] - path.child_start[v])
    return weight


@inline
def _end_arc(operands: _Operands, path: _Path, v: int) -> None:
    for place in range(path.counters[REACHED] - 1, path.mark[v] - 1, -1):
        node = path.reached[place]
        path.latest[operands.nodes.variable[node]] = path.earlier[place]
        if len(operands.waiting):
            operands.waiting[node] = False
        _add_words(operands, path, v, node, -1)
    path.counters[REACHED] = path.mark[v]


@inline
def _key(operands: _Operands, path: _Path, store: Store, v: int) -> tuple[int, int]:
    """Return the two words that identify the subproblem of a variable that has no state."""
    code, check = path.sums[2 * v], path.sums[2 * v + 1]
    for k in range(len(operands.early)):
        early = operands.early[k]
        if path.world[early] >= 0 and path.rank[v] <= operands.early_until[k]:
            at = 2 * (len(operands.nodes.variable) + store.state_start[early] + path.world[early])
            code, check = code + operands.words[at], check + operands.words[at + 1]
    path.counters[WORK] += 20 + 2 * len(operands.early)
    return code, check


@inline
def _recall(cache: _Cache, v: int, code: int, check: int) -> int:
    """Return the cache's entry for a subproblem, or -1."""
    for step in range(cache.keys.mask[v]):
        entry = probe(cache.keys, v, code, step)
        if entry < 0 or (cache.keys.code[entry] == code and cache.check[entry] == check):
            return entry
    return -1


@inline
def _close(operands: _Operands, path: _Path, store: Store, cache: _Cache, v: int) -> float:
    """Make a variable's node and cache it; returns its scale."""
    path.world[v], entry = -1, path.counters[ENTRIES]
    code, cache.check[entry] = _key(operands, path, store, v)
    enter(cache.keys, v, entry, code)
    scale = cache.scale[entry] = close_node(store, v)
    end = cache.result_start[entry]
    for node in store.stack[store.base[v] : store.counters[HEIGHT]]:
        cache.result[end] = node
        end += 1
    cache.result_start[entry + 1] = end
    path.counters[ENTRIES] += 1
    path.counters[WORK] += 100 + end - cache.result_start[entry]
    return scale


@inline
def _has_room(operands: _Operands, path: _Path, store: Store, cache: _Cache, v: int) -> bool:
    """Whether the arrays have room for one more step.

    Those that `_needs` gives the same length are checked once.
    """
    entries = path.counters[ENTRIES]
    return bool(
        has_room(store, v)
        and can_enter(cache.keys, v, entries)
        and cache.result_start[entries] + store.counters[HEIGHT] <= len(cache.result)
        and path.counters[REACHED] + operands.most_reached <= len(path.reached)
    )


def _needs(operands: _Operands, path: _Path, store: Store, cache: _Cache) -> Needs:
    v, entries, reached, _ = path.counters.tolist()
    return [
        *store.needs(v),
        *cache.keys.needs(v, entries),
        *((array, entries + 2) for array in (cache.check, cache.scale, cache.result_start)),
        (cache.result, int(cache.result_start[entries]) + store.counters[HEIGHT]),
        *((array, reached + operands.most_reached) for array in (path.reached, path.earlier)),
    ]


@kernel
def _search(
    operands: _Operands, path: _Path, store: Store, cache: _Cache, p: Propagator, allowance: int
) -> int:
    while path.counters[WORK] < allowance:
        v = path.counters[HERE]
        if not _has_room(operands, path, store, cache, v):
            return FULL
        arc = store.state_start[v] + path.world[v]
        if path.next_child[v] < path.child_start[v + 1] and store.arc_weight[arc] > -math.inf:
            below = path.child[path.next_child[v]]
            path.next_child[v] += 1
            code, check = _key(operands, path, store, below)
            entry = _recall(cache, below, code, check)
            if entry >= 0:
                store.arc_weight[arc] += cache.scale[entry]
                for node in cache.result[cache.result_start[entry] : cache.result_start[entry + 1]]:
                    push(store, node)
                continue
            v = path.counters[HERE] = below
            store.base[v], path.mark[v] = store.counters[HEIGHT], path.counters[REACHED]
        elif v == len(path.parent):
            return FINISHED
        else:
            close_arc(store, v, path.world[v])
            retract(p, v)
            _end_arc(operands, path, v)
            if arc + 1 == store.state_start[v + 1]:
                scale = _close(operands, path, store, cache, v)
                above = path.counters[HERE] = path.parent[v]
                store.arc_weight[store.state_start[above] + path.world[above]] += scale
                continue
        path.world[v] += 1
        possible = assign(p, v, path.world[v])
        weight = _begin_arc(operands, path, v) if possible else -math.inf
        store.arc_weight[store.state_start[v] + path.world[v]] = weight
        path.counters[WORK] += 20 + take_work(p)
    return PAUSED


def _are_crisp(nodes: Nodes) -> bool:
    """Whether every node that is a child has only weights of 0 and 1."""
    inner = np.zeros(len(nodes.variable), np.bool_)
    for children in chunked(nodes.child[: nodes.child_start[-2]]):
        inner[children] = True
    for first, last in batches(nodes.arc_start):
        start = nodes.arc_start[first : last + 1]
        own = np.repeat(inner[first:last], np.diff(start))
        if are_weighted(nodes.log_weight[start[0] : start[-1]][own]):
            return False
    return True


def _operands(nodes: Nodes, forest: Forest, sizes: Ints, until: Ints | None) -> _Operands:
    count, roots = len(nodes.variable), nodes.roots
    root_start, places = grouped(ints(nodes.variable[roots]), len(sizes))
    until = forest.rank[:-1] if until is None else until
    early = np.flatnonzero(until > forest.rank[:-1])
    words, random = zeros(2 * (count + sizes.sum() * bool(len(early)))), np.random.default_rng(0)
    for chunk in chunked(words):
        chunk[:] = random.integers(1 << 63, size=len(chunk))
    # An arc of a chain reaches one node; one of each of two forests, at most one for each variable.
    most = len(roots) + 2 * len(sizes)
    waiting = np.zeros(count * _are_crisp(nodes), np.bool_)
    return _Operands(nodes, root_start, roots[places], words, waiting, early, until[early], most)


def _heads(forest: Forest) -> Ints:
    """Return the first variable of the path that each lies on.

    A child goes on its parent's path if it holds most of its parent's subtree.
    """
    weight, head = forest.end - forest.rank, np.arange(len(forest.rank))
    joins = np.flatnonzero(2 * weight[:-1] >= weight[forest.parent])
    head[joins] = forest.parent[joins]
    while ((higher := head[head]) != head).any():
        heed()
        head = higher
    return head


def _new_path(forest: Forest) -> _Path:
    count = len(forest.parent)
    child_start, child = grouped(forest.parent, count + 1)
    return _Path(
        forest.parent,
        forest.rank,
        _heads(forest),
        child_start,
        child,
        next_child=child_start[:-1].copy(),
        world=np.append(full(count, -1), 0),
        latest=full(count, -1),
        mark=zeros(count),
        sums=zeros(2 * count),
        reached=np.zeros(0, np.int32),
        earlier=np.zeros(0, np.int32),
        arcs=zeros(count),
        counters=ints([count, 0, 0, 0]),
    )


def apply(
    factors: Nodes,
    sizes: Ints,
    forest: Forest,
    propagator: Propagator,
    memory: float,
    until: Ints | None = None,
) -> Engine[Nodes]:
    """The reduced diagram of the product of the roots, at most two of which branch.

    The variable of a node and those of its descendants must lie on one path of the forest. If a
    descendant's can come first, `until` has for each variable the last rank of any above it.
    The memory is for the factors too; they are let go at the end, if the caller does not hold them.
    """
    operands = _operands(factors, forest, sizes, until)
    path = _new_path(forest)
    store = new_store(sizes)
    store.arc_weight[-1] = factors.log_weight[-1]
    results = np.zeros(1, np.int32), np.zeros(0, np.int32)
    cache = _Cache(new_index(len(sizes) + 1), zeros(0), np.zeros(0), *results)
    room = memory - bytes_of(*factors, operands.words, operands.waiting)
    for allowance in slices():
        outcome = _search(operands, path, store, cache, propagator, allowance)
        work, path.counters[WORK] = int(path.counters[WORK]), 0
        yield work
        if outcome == FULL:
            make_room(_needs(operands, path, store, cache), room)
        elif outcome == FINISHED:
            break
    nodes = rooted(store, store.arc_weight[-1])
    del factors, operands, path, store, cache, results
    return canonical(nodes, forest, sizes, memory)
