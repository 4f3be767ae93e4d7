"""AND/OR branch and bound for marginal MAP (Marinescu, Lee, Dechter and Ihler, 2018).

The space is the guide of weighted mini-buckets along a constrained order: the maximised variables
are above the summed ones, no subtree is worth more than zero, and one without a split bucket is
worth just that and needs no search. An OR node takes the maximum or the sum of its states.

An OR node is entered with a limit. It returns its exact value, or an upper bound that is no more
than the limit; the cache keeps both kinds. So a sum too is left as soon as its bound is low enough.
Best-first search is the same recursion, with each AND node of a maximised variable also held near
the bound of its best sibling. A variable has at most one open node, so frames are arrays over the
variables. All values are logarithms.
"""

import math
from typing import NamedTuple

from orand.inference.approximate.guide import ARC_WORK, Arcs, weigh_arcs
from orand.inference.table_kernel import log_add
from orand.runtime.arrays import Flags, Floats, Floats2D, Ints, Ints2D
from orand.runtime.kernels import helper, inline, kernel
from orand.search.costs.context_cache import BOUND, SOLUTION, Keys, find, key_of, store


class Space(NamedTuple):
    """The guide and its pseudo tree. The variable after the last is a root with one state."""

    arcs: Arcs
    state_start: Ints
    maximised: Flags
    searched: Flags  # whether there is a split bucket at or below the variable
    parent: Ints
    child_start: Ints
    child: Ints  # only those that are searched, the smallest subtree first
    keys: Keys
    margin: float  # by which an AND node may fall below its best sibling; infinite for depth first


class Frames(NamedTuple):
    """The state of the search: for each variable, its open OR node and the AND node below that."""

    world: Ints
    stamp: Ints  # the clock when each variable was last assigned
    arc: Floats  # of each state
    bound: Floats  # on each state's AND node
    is_exact: Flags  # whether that bound is its value
    limit: Floats
    value: Floats  # of the OR node, or a bound on it: what it adds to its parent's `total`
    solution: Ints  # the OR node's best state once it is solved, and UNSOLVED before
    key: Ints
    entered: Ints  # the clock when the OR node was entered
    total: Floats  # of the AND node: its arc and its children's values
    target: Floats  # the AND node's limit
    turn: Ints  # the child at hand; CHOOSING while no AND node is open
    registers: Ints


class Cache(NamedTuple):
    """A table of `context_cache`, and the same memory read as floats."""

    entries: Ints2D
    values: Floats2D


ROOT, CURRENT, CLOCK, WORK, OR_NODES, AND_NODES, STORED, HITS = range(8)  # registers
UNSOLVED = CHOOSING = FINISHED = -1
_SLACK = 1e-13  # a solved state wins over one whose bound is higher only by rounding


@helper
def _combined(space: Space, f: Frames, v: int, left_out: int) -> float:
    """Return the maximum or the sum of the bounds of a variable's states, all but one."""
    value = -math.inf
    for state in range(space.state_start[v], space.state_start[v + 1]):
        if state != left_out:
            bound = f.bound[state]
            value = max(value, bound) if space.maximised[v] else log_add(value, bound)
    return value


@helper
def _foresee(space: Space, f: Frames, cache: Cache, v: int) -> None:
    """Make a new OR node, with the value that its arcs and the cache give it."""
    first, last = space.state_start[v], space.state_start[v + 1]
    f.registers[WORK] += 2 * ARC_WORK + 8 * (last - first)
    f.key[v] = key_of(space.keys, space.arcs.tables.sizes, f.world, v)
    slot = find(cache.entries, f.key[v], f.stamp[space.keys.anchor[v]]) if f.key[v] else -1
    f.registers[HITS] += slot >= 0
    f.solution[v] = cache.entries[slot, SOLUTION] if slot >= 0 else UNSOLVED
    if f.solution[v] == UNSOLVED or space.maximised[v]:
        weigh_arcs(space.arcs, v, f.world, f.arc[first:last])
        for state in range(first, last):
            f.bound[state], f.is_exact[state] = f.arc[state], False
    f.value[v] = cache.values[slot, BOUND] if slot >= 0 else _combined(space, f, v, -1)


@inline
def _assign(f: Frames, v: int, state: int) -> None:
    f.registers[CLOCK] += 1
    f.world[v] = state
    if v + 1 < len(f.world):  # what is cached under the root's stamp holds for good
        f.stamp[v] = f.registers[CLOCK]


@inline
def _expand(space: Space, f: Frames, cache: Cache, v: int, state: int) -> None:
    """Open an AND node, with a first value for each child unless those so far rule it out."""
    _assign(f, v, state - space.state_start[v])
    f.registers[AND_NODES] += v + 1 < len(f.world)
    f.total[v], f.turn[v] = f.arc[state], space.child_start[v]
    for k in range(space.child_start[v], space.child_start[v + 1]):
        if f.total[v] > f.target[v]:
            _foresee(space, f, cache, space.child[k])
            f.total[v] += f.value[space.child[k]]


@inline
def _choose(space: Space, f: Frames, v: int) -> int:
    """Return the state to expand, and set its target; or settle the OR node, and return -1."""
    chosen, best, highest, solved = -1, space.state_start[v], -math.inf, -math.inf
    for state in range(space.state_start[v], space.state_start[v + 1]):
        if f.is_exact[state] and f.bound[state] > solved:
            best, solved = state, f.bound[state]
        elif not f.is_exact[state] and f.bound[state] > highest:
            chosen, highest = state, f.bound[state]
    f.registers[WORK] += 50 + 5 * (space.state_start[v + 1] - space.state_start[v])
    limit = f.limit[v]
    if space.maximised[v]:
        is_solved, value = highest <= solved + _SLACK, max(highest, solved)
        second = min(_combined(space, f, v, chosen), f.value[v])
        f.target[v] = max(limit, solved + _SLACK, second - space.margin)
    else:
        is_solved, value, f.target[v] = chosen < 0, math.inf, -math.inf
        if is_solved or limit > -math.inf:
            others = _combined(space, f, v, chosen)
            value = log_add(others, highest)
            if value > limit > others:
                f.target[v] = limit + math.log(-math.expm1(others - limit))
    if is_solved:
        f.value[v], f.solution[v] = value, best - space.state_start[v]
    elif value <= limit:
        f.value[v] = min(f.value[v], value)
    return -1 if is_solved or value <= limit else chosen


@inline
def _leave(space: Space, f: Frames, cache: Cache, v: int, before: float) -> None:
    """Cache a settled OR node, and pass on the change from its value `before`."""
    nodes, stamp = f.registers[CLOCK] - f.entered[v], f.stamp[space.keys.anchor[v]]
    if f.key[v] and nodes:
        store(cache.entries, f.key[v], stamp, nodes, 0, f.solution[v])
        cache.values[find(cache.entries, f.key[v], stamp), BOUND] = f.value[v]
        f.registers[STORED] += 1
    above = space.parent[v]
    f.total[above] += f.value[v] - before
    if f.solution[v] == UNSOLVED:  # but for rounding, the total has come down to its target
        f.total[above] = min(f.total[above], f.target[above])


@kernel
def search(space: Space, f: Frames, cache: Cache, allowance: int) -> int:
    """Search for an allowance of work. Return the variable at hand, or FINISHED once the top one
    has its `value` and `solution`."""
    v = f.registers[CURRENT]
    while f.registers[WORK] < allowance:
        if f.turn[v] == CHOOSING:
            before, state = f.value[v], _choose(space, f, v)
            if state >= 0:
                _expand(space, f, cache, v, state)
            elif v == f.registers[ROOT]:
                return FINISHED
            else:
                _leave(space, f, cache, v, before)
                v = space.parent[v]
        last, state = space.child_start[v + 1], space.state_start[v] + f.world[v]
        if f.total[v] <= f.target[v]:
            f.bound[state], f.turn[v] = f.total[v], CHOOSING
            if not space.maximised[v] and f.total[v] > -math.inf:
                f.limit[v] = math.inf  # the sum has come down to its limit too
            continue
        while f.turn[v] < last and f.solution[space.child[f.turn[v]]] != UNSOLVED:
            f.turn[v] += 1
        if f.turn[v] == last:
            f.bound[state], f.is_exact[state], f.turn[v] = f.total[v], True, CHOOSING
            continue
        f.registers[OR_NODES] += 1
        limit, v = f.target[v] - f.total[v], space.child[f.turn[v]]
        f.limit[v], f.turn[v], f.entered[v] = limit + f.value[v], CHOOSING, f.registers[CLOCK]
    f.registers[CURRENT] = v
    return int(v)


@kernel
def descend(space: Space, f: Frames, cache: Cache, variables: Ints, insisting: bool) -> int:
    """Assign variables in preorder: each its cached solution, or else the state of its best arc.

    If `insisting`, stop at one for which that may not be the best. Return how many were assigned.
    """
    for done in range(len(variables)):
        v = variables[done]
        _foresee(space, f, cache, v)
        if f.solution[v] == UNSOLVED:
            if insisting and space.searched[v]:
                return done
            first, f.solution[v] = space.state_start[v], 0
            for state in range(space.state_start[v + 1] - first):
                if f.arc[first + state] > f.arc[first + f.solution[v]]:
                    f.solution[v] = state
        _assign(f, v, f.solution[v])
    return len(variables)
