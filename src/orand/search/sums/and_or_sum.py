"""AND/OR search for sums, with adaptive caching (Dechter and Mateescu, 2007).

An OR node adds over a variable's states; an AND node multiplies its tables and the subproblems of
its children. Each variable has a cache, indexed exactly by a `key`: the deepest variables of its
context. The next one up is its `anchor`, and an entry is valid only while the anchor keeps the
state that it was written under. With whole contexts as keys this is search of the context-minimal
graph; with empty keys it is tree search. Values are logarithms.

A count to its last digit is carried beside them, as its residues modulo a few primes.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.arcs import add_arcs
from orand.inference.table_kernel import log_add
from orand.model.tables import Tables
from orand.propagation.propagator import Propagator, assign, retract, take_work
from orand.runtime.arrays import Floats, Ints, Ints2D, full, grouped, owners, starts, zeros
from orand.runtime.kernels import helper, inline, kernel
from orand.structure.caching import Caching, key_index
from orand.structure.pseudo_tree import PseudoTree

HERE, START, CLOCK = range(3)  # counters; HERE is -1 when no search is under way
_OR_NODES, AND_NODES, _ENTRIES, _HITS = range(4)  # tallies, in the order of `count_nodes`
PER_NODE = 40  # units of work


class Space(NamedTuple):
    """An AND/OR search space with its caches and its present path. Arrays over variables have one
    more place, for a virtual root with one state."""

    tables: Tables
    bucket_start: Ints  # each variable's tables: those in which it is the deepest
    bucket: Ints
    parent: Ints
    child_start: Ints
    child: Ints
    key_start: Ints
    key: Ints
    anchor: Ints
    cache_start: Ints
    state_start: Ints
    # The caches.
    value: Floats
    written: Ints  # the anchor's stamp at the time
    # The present path.
    state: Ints
    stamp: Ints  # new at each assignment
    slot: Ints  # in the caches
    next_child: Ints
    arc: Floats  # of each state: the product of its variable's tables
    total: Floats  # over the states that are done
    product: Floats  # of the present state, so far
    counters: Ints
    tallies: Ints
    # The same values modulo each of these primes, with a column for each.
    moduli: Ints
    whole_value: Ints2D
    whole_total: Ints2D
    whole_product: Ints2D


def new_space(tables: Tables, tree: PseudoTree, caching: Caching, primes: int = 0) -> Space:
    """Return the space of some tables along a pseudo tree. No scope may be empty."""
    count, sizes = len(tables.sizes), np.append(tables.sizes, 1)
    by_depth = np.lexsort((tree.depth[tables.scope], owners(tables.scope_start)))
    bucket_start, bucket = grouped(tables.scope[by_depth[tables.scope_start[1:] - 1]], count + 1)
    cache_start = starts(np.append(caching.entries, 1))
    return Space(
        tables=tables._replace(sizes=sizes),
        bucket_start=bucket_start,
        bucket=bucket,
        parent=tree.parent,
        child_start=tree.child_start,
        child=tree.child,
        key_start=np.append(caching.key_start, len(caching.key)),
        key=caching.key,
        anchor=np.append(caching.anchor, count),
        cache_start=cache_start,
        state_start=starts(sizes),
        value=np.empty(cache_start[-1]),
        written=zeros(cache_start[-1]),
        state=zeros(count + 1),
        stamp=full(count + 1, 1),
        slot=zeros(count + 1),
        next_child=zeros(count + 1),
        arc=np.zeros(sizes.sum()),
        total=np.zeros(count + 1),
        product=np.zeros(count + 1),
        counters=np.array([-1, 0, 1]),
        tallies=zeros(4),
        moduli=zeros(primes),
        whole_value=np.empty((cache_start[-1], primes), np.int64),
        whole_total=np.zeros((count + 1, primes), np.int64),
        whole_product=np.zeros((count + 1, primes), np.int64),
    )


@inline
def set_state(s: Space, variable: int, state: int) -> None:
    s.counters[CLOCK] += 1
    s.state[variable], s.stamp[variable] = state, s.counters[CLOCK]


@inline
def slot_of(s: Space, variable: int) -> int:
    index = key_index(s.key_start, s.key, s.tables.sizes, s.state, variable)
    return int(s.cache_start[variable] + index)


@inline
def is_known(s: Space, variable: int, slot: int) -> bool:
    return bool(s.written[slot] == s.stamp[s.anchor[variable]])


@helper
def open_node(s: Space, variable: int, slot: int) -> None:
    """Begin an OR node, before its first state."""
    arc = s.arc[s.state_start[variable] : s.state_start[variable + 1]]
    for state in range(len(arc)):
        arc[state] = 0.0
    for table in s.bucket[s.bucket_start[variable] : s.bucket_start[variable + 1]]:
        add_arcs(s.tables, table, variable, s.state, arc)
    s.slot[variable], s.state[variable] = slot, -1
    s.total[variable] = s.product[variable] = -math.inf
    for k in range(len(s.moduli)):
        s.whole_total[variable, k] = 0


@kernel
def begin_search(s: Space, variable: int) -> None:
    open_node(s, variable, slot_of(s, variable))
    s.counters[HERE] = s.counters[START] = variable


@inline
def _next_state(s: Space, p: Propagator, propagating: bool, variable: int) -> None:
    state = s.state[variable] + 1
    set_state(s, variable, state)
    s.product[variable] = s.arc[s.state_start[variable] + state]
    s.next_child[variable] = s.child_start[variable]
    if propagating and not assign(p, variable, state):
        s.product[variable] = -math.inf
    for k in range(len(s.moduli)):
        s.whole_product[variable, k] = 1
    if variable < len(s.parent):  # The virtual root is no node.
        s.tallies[_OR_NODES] += state == 0
        s.tallies[AND_NODES] += s.product[variable] > -math.inf


@inline
def _multiply(s: Space, variable: int, slot: int) -> None:
    """Multiply the product of a variable's present state by the value of a child."""
    s.product[variable] += s.value[slot]
    for k in range(len(s.moduli)):
        whole = s.whole_product[variable, k] * s.whole_value[slot, k]
        s.whole_product[variable, k] = whole % s.moduli[k]


@inline
def _add(s: Space, variable: int) -> None:
    s.total[variable] = log_add(s.total[variable], s.product[variable])
    for k in range(len(s.moduli)):
        s.whole_total[variable, k] += s.whole_product[variable, k]


@inline
def _close_node(s: Space, variable: int) -> None:
    """Write an OR node's value to its slot, which is a cache only if another path can read it."""
    slot = s.slot[variable]
    if s.written[slot] == 0 and variable < len(s.parent):
        has_key = s.key_start[variable + 1] > s.key_start[variable]
        s.tallies[_ENTRIES] += has_key or s.anchor[variable] != s.parent[variable]
    s.value[slot], s.written[slot] = s.total[variable], s.stamp[s.anchor[variable]]
    for k in range(len(s.moduli)):
        s.whole_value[slot, k] = s.whole_total[variable, k] % s.moduli[k]


@kernel
def search(s: Space, p: Propagator, propagate: bool, allowance: int) -> int:
    """Go on depth first, until the top variable's value is in its cache; returns the work done."""
    work, here = 0, s.counters[HERE]
    while here >= 0 and work < allowance:
        if s.product[here] > -math.inf and s.next_child[here] < s.child_start[here + 1]:
            child = s.child[s.next_child[here]]
            s.next_child[here] += 1
            slot = slot_of(s, child)
            if is_known(s, child, slot):
                _multiply(s, here, slot)
                s.tallies[_HITS] += 1
            else:
                open_node(s, child, slot)
                here = child
            continue
        propagating = propagate and here < len(s.parent)
        if s.product[here] > -math.inf:
            _add(s, here)
        if propagating and s.state[here] >= 0:
            retract(p, here)
            work += take_work(p)
        if s.state[here] + 1 < s.tables.sizes[here]:
            _next_state(s, p, propagating, here)
            work += PER_NODE + 10 * len(s.moduli)
            continue
        _close_node(s, here)
        if here == s.counters[START]:
            here = -1
        else:
            _multiply(s, s.parent[here], s.slot[here])
            here = s.parent[here]
    s.counters[HERE] = here
    return work
