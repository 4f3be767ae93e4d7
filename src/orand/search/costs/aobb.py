"""AND/OR branch and bound over the context-minimal graph, depth first.

After Marinescu and Dechter (2009), "Memory intensive AND/OR search for combinatorial optimization
in graphical models", on clusters in residual form: every arc costs at least zero, the heuristic
is zero, and a subtree without a split bucket costs nothing and needs no search.

An OR node is entered with a limit. It returns its optimum with a solution if that is below the
limit, and otherwise a lower bound of at least the limit; the cache keeps both kinds. There is no
call stack: a variable has at most one open node, so frames are arrays over the variables.
"""

from typing import NamedTuple

from orand.model.tables import Tables
from orand.propagation.propagator import Propagator, assign, retract, take_work
from orand.runtime.arrays import TOP, Flags, Ints, Ints2D
from orand.runtime.kernels import helper, inline, kernel, kernel_of
from orand.search.costs.context_cache import BOUND, SOLUTION, Keys, find, key_of, store


class Space(NamedTuple):
    """The clusters and the pseudo tree. The variable after the last is a root with one state."""

    clusters: Tables
    stride: Ints
    first_cluster: Ints  # of each variable's bucket
    last_cluster: Ints
    state_start: Ints
    order: Ints  # parents first
    parent: Ints
    child_start: Ints
    child: Ints  # only those that need search, the smallest subtree first
    keys: Keys


class Frames(NamedTuple):
    """The state of the search: for each variable, its open OR node and the AND node below that."""

    world: Ints
    stamp: Ints  # the count of nodes when each variable was last assigned
    arc: Ints  # of each state
    bound: Ints  # on each state's AND node; TOP once it is solved
    limit: Ints
    best: Ints
    best_solution: Ints
    entered: Ints  # the count of nodes when the OR node was entered
    key: Ints
    floor: Ints  # what the OR node adds to its parent's `total`
    solution: Ints  # the OR node's, once it is solved; else NONE
    open: Flags
    total: Ints  # of the AND node: its arc and its children's floors
    turn: Ints  # the child at hand
    unsolved: Ints
    registers: Ints


ROOT, CURRENT, WORK, CELLS, GRANULE, OR_NODES, NODES, STORED, HITS = range(9)  # registers
STATE, BELOW, BESIDE = range(3)  # a cell of a solution: a state, a child's solution, the next cell
NONE = 0  # cell 0 is never used
PAUSED, FINISHED, CELLS_FULL = range(3)


@inline
def weigh_arcs(space: Space, world: Ints, v: int, arcs: Ints) -> int:
    """Write the cost of each state of v, given its context, and return the work."""
    c = space.clusters
    for state in range(len(arcs)):
        arcs[state] = 0
    work = 0
    for cluster in range(space.first_cluster[v], space.last_cluster[v]):
        entry = c.start[cluster]
        scope = c.scope[c.scope_start[cluster] : c.scope_start[cluster + 1] - 1]
        stride = space.stride[c.scope_start[cluster] :]
        for k in range(len(scope)):
            entry += world[scope[k]] * stride[k]
        row = c.values[entry:]
        for state in range(len(arcs)):
            arcs[state] = min(arcs[state] + row[state], TOP)
        work += 5 + 2 * len(scope) + len(arcs)
    return work


@inline
def _foresee(space: Space, f: Frames, v: int) -> int:
    """Weigh the arcs of a new OR node, and return the least."""
    first, last = space.state_start[v], space.state_start[v + 1]
    f.registers[WORK] += weigh_arcs(space, f.world, v, f.arc[first:last])
    least = TOP
    for state in range(first, last):
        f.bound[state] = f.arc[state]
        least = min(least, f.arc[state])
    f.floor[v], f.solution[v], f.open[v] = least, NONE, False
    return least


@inline
def _expand(space: Space, f: Frames, cache: Ints, v: int, state: int) -> None:
    """Open an AND node, with a first bound from each child's arcs and then from the cache."""
    f.registers[NODES] += 1
    f.world[v], f.stamp[v] = state - space.state_start[v], f.registers[NODES]
    children = space.child[space.child_start[v] : space.child_start[v + 1]]
    total, unsolved = f.arc[state], len(children)
    for child in children:
        if total < f.limit[v]:
            total += _foresee(space, f, child)
    for child in children:
        if total < f.limit[v] and space.keys.first[child]:
            f.key[child] = key_of(space.keys, space.clusters.sizes, f.world, child)
            slot = find(cache, f.key[child], f.stamp[space.keys.anchor[child]])
            f.registers[WORK] += 50
            if slot >= 0:
                f.registers[HITS] += 1
                total += cache[slot, BOUND] - f.floor[child]
                f.floor[child], f.solution[child] = cache[slot, BOUND], cache[slot, SOLUTION]
                unsolved -= cache[slot, SOLUTION] != NONE
    f.total[v], f.unsolved[v], f.turn[v] = total, unsolved, space.child_start[v]


@inline
def _choose(space: Space, f: Frames, cache: Ints, v: int) -> int:
    """Expand the state of least bound and return -1; or, if none is worth it, return that bound."""
    chosen, least = -1, TOP
    for state in range(space.state_start[v], space.state_start[v + 1]):
        if f.bound[state] < least:
            chosen, least = state, f.bound[state]
    f.registers[WORK] += 15 + space.state_start[v + 1] - space.state_start[v]
    if least >= f.limit[v]:
        return least
    _expand(space, f, cache, v, chosen)
    return -1


@inline
def _record(space: Space, f: Frames, cells: Ints, v: int, state: int) -> None:
    """The AND node is solved, and is the best so far."""
    cell, first, last = f.registers[CELLS], space.child_start[v], space.child_start[v + 1]
    for k in range(first, max(last, first + 1)):
        cells[cell, STATE] = state
        cells[cell, BELOW] = f.solution[space.child[k]] if k < last else NONE
        cells[cell, BESIDE] = cell - 1 if k > first else NONE
        cell += 1
    f.registers[CELLS] = cell
    f.best[v], f.best_solution[v], f.bound[state] = f.total[v], cell - 1, TOP
    f.limit[v] = min(f.limit[v], f.total[v] - f.registers[GRANULE] + 1)


@inline
def _enter(f: Frames, v: int, limit: int) -> None:
    f.limit[v], f.best_solution[v], f.entered[v] = limit, NONE, f.registers[NODES]
    f.open[v], f.unsolved[v] = True, -1
    f.registers[OR_NODES] += 1


@inline
def _leave(space: Space, f: Frames, cache: Ints, v: int, bound: int) -> None:
    """Close an OR node with its optimum or a bound, and cache that."""
    solution = f.best_solution[v]
    value = max(bound, f.floor[v]) if solution == NONE else f.best[v]
    if v != f.registers[ROOT]:
        nodes = f.registers[NODES] - f.entered[v]
        if space.keys.first[v] and nodes > 1:
            store(cache, f.key[v], f.stamp[space.keys.anchor[v]], nodes, value, solution)
            f.registers[STORED] += 1
        f.total[space.parent[v]] += value - f.floor[v]
        f.unsolved[space.parent[v]] -= solution != NONE
    f.floor[v], f.solution[v], f.open[v] = value, solution, False


@kernel_of(int)
def search(
    space: Space, f: Frames, cache: Ints2D, cells: Ints2D, zeros: Propagator | None, allowance: int
) -> int:
    """Search for an allowance of work, and return PAUSED, FINISHED or CELLS_FULL.

    `unsolved` is -1 at an OR node that has no AND node open.
    """
    v, top = f.registers[CURRENT], space.order[0]
    while f.registers[WORK] < allowance:
        if f.unsolved[v] < 0:
            bound = _choose(space, f, cache, v)
            if bound >= 0:
                _leave(space, f, cache, v, bound)
                if v == f.registers[ROOT]:
                    return FINISHED
                v = space.parent[v]
            elif zeros is not None and v != top:
                f.total[v] = f.total[v] if assign(zeros, v, f.world[v]) else TOP
                f.registers[WORK] += take_work(zeros)
        state = space.state_start[v] + f.world[v]
        if f.total[v] >= f.limit[v]:
            f.bound[state], f.unsolved[v] = min(f.total[v], TOP), -1
        elif f.unsolved[v] == 0:
            if f.registers[CELLS] + len(space.parent) >= len(cells):
                f.registers[CURRENT] = v
                return CELLS_FULL
            _record(space, f, cells, v, state)
            f.unsolved[v] = -1
        else:
            while f.solution[space.child[f.turn[v]]] != NONE:
                pass_turn(space, f, v)
            child = space.child[f.turn[v]]
            if not f.open[child]:
                _enter(f, child, f.limit[v] - f.total[v] + f.floor[child])
            v = child
            continue
        if zeros is not None and v != top:
            retract(zeros, v)
    f.registers[CURRENT] = v
    return PAUSED


@inline
def pass_turn(space: Space, f: Frames, v: int) -> None:
    f.turn[v] = f.turn[v] + 1 if f.turn[v] + 1 < space.child_start[v + 1] else space.child_start[v]


@helper
def _unfold(
    space: Space, cells: Ints, solution: int, world: Ints, owner: Ints, stack: Ints
) -> None:
    """Write the states of a solution into a world."""
    stack[0], height = solution, 1
    while height:
        height -= 1
        cell = stack[height]
        v = owner[cells[cell, STATE]]
        world[v] = cells[cell, STATE] - space.state_start[v]
        for column in (BELOW, BESIDE):
            if cells[cell, column] != NONE:
                stack[height] = cells[cell, column]
                height += 1


@kernel_of(int)
def assemble(
    space: Space, f: Frames, cells: Ints2D, world: Ints, owner: Ints, live: Flags, scratch: Ints
) -> None:
    """Fill the states of `world` that are -1, from the search's solutions or else greedily.

    Solutions that are not yet complete count too. Only the search's root may be `live` at first.
    """
    for v in space.order:
        solution = f.solution[v] if not f.open[v] else f.best_solution[v]
        if live[v] and solution != NONE:
            _unfold(space, cells, solution, world, owner, scratch)
        elif live[v] and f.open[v] and f.unsolved[v] >= 0 and f.total[v] < f.limit[v]:
            world[v] = f.world[v]
            for k in range(space.child_start[v], space.child_start[v + 1]):
                live[space.child[k]] = True
        elif world[v] < 0:
            arcs = scratch[: space.state_start[v + 1] - space.state_start[v]]
            weigh_arcs(space, world, v, arcs)
            world[v] = 0
            for state in range(len(arcs)):
                if arcs[state] < arcs[world[v]]:
                    world[v] = state


@kernel_of(int)
def weigh_world(space: Space, world: Ints, arc: Ints, below: Ints) -> None:
    """Write the arcs beside a world's own, and its cost at and below each variable."""
    for k in range(len(space.order) - 1, -1, -1):
        v = space.order[k]
        weigh_arcs(space, world, v, arc[space.state_start[v] : space.state_start[v + 1]])
        below[v] = min(below[v] + arc[space.state_start[v] + world[v]], TOP)
        if k:
            below[space.parent[v]] = min(below[space.parent[v]] + below[v], TOP)


@kernel
def mark_cells(cells: Ints2D, used: Flags) -> None:
    """Flag the cells that flagged ones lead to; a cell only points to older ones."""
    for cell in range(len(used) - 1, 0, -1):
        if used[cell]:
            used[cells[cell, BELOW]] = used[cells[cell, BESIDE]] = True
