"""AO*: best-first search of the context-minimal AND/OR graph, which it keeps whole.

After Marinescu and Dechter (2007), "Best-first AND/OR search for graphical models", on the same
clusters in residual form as `aobb`. Each OR node has a lower bound and marks its best state. The
marks below the root are the best partial solution tree, and only a tip of that tree is expanded,
so no node is expanded twice and none whose tree costs more than the optimum.

Ancestors are revised on demand. When a node's bound rises, every node whose marks lead to it
becomes stale, and a stale bound is still a lower bound. Search revises the stale children of an AND
node before it expands below any of them, and climbs only once a bound reaches the limit at which
some ancestor would mark another state. A variable has at most one node on the path, so the path is
arrays over the variables.
"""

from typing import NamedTuple

from orand.propagation.propagator import Propagator, assign, retract, take_work
from orand.runtime.arrays import TOP, Flags, Ints
from orand.runtime.kernels import helper, inline, kernel, kernel_of
from orand.runtime.randomness import scramble
from orand.search.costs.aobb import NONE, Space, weigh_arcs
from orand.search.costs.context_cache import key_of


class Explored(NamedTuple):
    """The graph so far, and the path from its root. A node is its address in `pool`.

    An OR node has the fields below, then the arc of each state, and then each state's AND node, or
    NONE until that is expanded. An AND node is a link for each child of its variable.
    """

    pool: Ints
    slots: Ints  # a hash table of chains of the OR nodes that are merged by context
    world: Ints
    stamp: Ints  # the AND node of each variable on the path
    node: Ints  # its OR node
    limit: Ints  # the bound at which search climbs from there
    revising: Flags  # whether it also climbs once the node is not stale
    links: Ints  # a stack, for the walk up through parents
    registers: Ints


BOUND, MARK, STATUS, PARENTS, ARCS = range(5)  # an OR node; PARENTS is the first of a list of links
KEY, STAMP, CHAIN, ENTRY = -3, -2, -1, 3  # the fields before a merged OR node, and their number
CHILD, NEXT, PARENT, STATE, LINK = range(5)  # the fields of a link, and their number
CURRENT, STALE, SOLVED = range(3)  # the status of an OR node
ROOT, END, LAST, GRANULE, WORK, OR_NODES, AND_NODES, MERGED, HITS = range(9)  # registers
UNMARKED = -1


@inline
def _new_node(space: Space, g: Explored, v: int) -> int:
    """Return a new OR node, whose bound is its least arc."""
    node, states = g.registers[END], space.state_start[v + 1] - space.state_start[v]
    g.registers[END] += ARCS + 2 * states
    arcs = g.pool[node + ARCS : node + ARCS + states]
    g.registers[WORK] += 30 + weigh_arcs(space, g.world, v, arcs)
    least = TOP
    for state in range(states):
        least = min(least, arcs[state])
        g.pool[node + ARCS + states + state] = NONE
    g.pool[node + BOUND], g.pool[node + MARK] = least, UNMARKED
    g.pool[node + STATUS], g.pool[node + PARENTS] = CURRENT, NONE
    return int(node)


@inline
def _slot_of(slots: Ints, key: int, stamp: int) -> int:
    return scramble(scramble(key) ^ abs(stamp)) & (len(slots) - 1)


@inline
def _node_of(space: Space, g: Explored, v: int) -> int:
    """Return the OR node of a variable under the path's context, and make it if there is none.

    Where a key holds only part of a context, the AND node of its anchor stands for the rest.
    """
    if space.keys.first[v]:
        key = key_of(space.keys, space.clusters.sizes, g.world, v)
        stamp = g.stamp[space.keys.anchor[v]]
        slot = _slot_of(g.slots, key, stamp)
        node = g.slots[slot]
        g.registers[WORK] += 100
        while node != NONE:
            if g.pool[node + KEY] == key and g.pool[node + STAMP] == stamp:
                g.registers[HITS] += 1
                return int(node)
            node = g.pool[node + CHAIN]
        g.registers[END] += ENTRY
        g.registers[MERGED] += 1
        node = g.registers[END]
        g.pool[node + KEY], g.pool[node + STAMP], g.pool[node + CHAIN] = key, stamp, g.slots[slot]
        g.slots[slot] = node
    return _new_node(space, g, v)


@inline
def _expand(space: Space, g: Explored, v: int, state: int) -> int:
    """Make the AND node of a state of the path's last node, and return it."""
    children = space.child[space.child_start[v] : space.child_start[v + 1]]
    link = g.stamp[v] = g.registers[END]
    g.registers[END] += LINK * len(children)
    g.registers[AND_NODES] += 1
    g.world[v] = state
    for child in children:
        node = _node_of(space, g, child)
        g.pool[link + CHILD], g.pool[link + NEXT] = node, g.pool[node + PARENTS]
        g.pool[link + PARENT], g.pool[link + STATE] = g.node[v], state
        g.pool[node + PARENTS] = link
        link += LINK
    return int(g.stamp[v])


@helper
def _make_stale(g: Explored, node: int) -> None:
    """Make a node stale, with every node whose marks lead to it."""
    g.pool[node + STATUS] = STALE
    g.links[0], height = g.pool[node + PARENTS], 0
    while height >= 0:
        link = g.links[height]
        if link == NONE:
            height -= 1
            continue
        g.links[height], parent = g.pool[link + NEXT], g.pool[link + PARENT]
        g.registers[WORK] += 25
        if g.pool[parent + STATUS] == CURRENT and g.pool[parent + MARK] == g.pool[link + STATE]:
            g.pool[parent + STATUS] = STALE
            height += 1
            g.links[height] = g.pool[parent + PARENTS]


@inline
def _best_state(g: Explored, node: int, states: int, children: int) -> tuple[int, int, bool, int]:
    """Return the best state, its bound, whether it is solved, and the bound at which it loses.

    A solved state wins unless another may be better by a granule, and a tie leaves the mark.
    """
    best, bound, least, second = 0, TOP, 2 * TOP + 2, 2 * TOP
    for state in range(states):
        total, first = g.pool[node + ARCS + state], g.pool[node + ARCS + states + state]
        solved = first != NONE
        for k in range(children if solved else 0):
            child = g.pool[first + LINK * k + CHILD]
            total = min(total + g.pool[child + BOUND], TOP)
            solved = solved and g.pool[child + STATUS] == SOLVED
        # Ranks are twice the bounds, so that only those of solved states are odd.
        rank = 2 * (total - g.registers[GRANULE]) + 1 if solved and total < TOP else 2 * total
        if rank < least or (rank == least and state == g.pool[node + MARK]):
            best, bound, least, second = state, total, rank, min(second, least)
        else:
            second = min(second, rank)
    g.registers[WORK] += 30 + states * (5 + 15 * children)
    return best, bound, least & 1 == 1, second // 2 + 1


@inline
def _next_child(g: Explored, first: int, children: int) -> tuple[int, bool, bool]:
    """Return the child of an AND node to go to, whether only to revise it, and if any is stale.

    Search goes on in the smallest subproblem that is not solved, once it has revised the others.
    """
    chosen = stale = -1
    for k in range(children - 1, -1, -1):
        status = g.pool[g.pool[first + LINK * k + CHILD] + STATUS]
        if status == STALE and stale < 0:
            stale = k
        if status != SOLVED:
            chosen = k
    return (chosen if stale < 0 else stale), 0 <= stale != chosen, stale >= 0


@kernel_of(int)
def search(space: Space, g: Explored, zeros: Propagator | None, allowance: int) -> None:
    """Search from the root, and climb back to it, so that its bound is up to date.

    It returns once the root is solved or at its limit, the allowance is spent, or END passes LAST.
    """
    v, top, leaving = g.registers[ROOT], space.order[0], False
    while True:
        node, states = g.node[v], space.state_start[v + 1] - space.state_start[v]
        children = space.child_start[v + 1] - space.child_start[v]
        state, bound, solved, rival = _best_state(g, node, states, children)
        first = g.pool[node + ARCS + states + state]
        k, revises, is_stale = _next_child(g, first, children if first != NONE else 0)
        if g.pool[node + STATUS] == CURRENT and (is_stale or bound != g.pool[node + BOUND]):
            _make_stale(g, node)
        g.registers[OR_NODES] += g.pool[node + MARK] == UNMARKED
        g.pool[node + BOUND], g.pool[node + MARK] = bound, state
        g.pool[node + STATUS] = SOLVED if solved else STALE if is_stale else CURRENT
        if leaving or solved or bound >= g.limit[v] or (g.revising[v] and not is_stale):
            if v == g.registers[ROOT]:
                return
            v, leaving = space.parent[v], leaving or g.registers[WORK] > allowance
            if zeros is not None and v != top:
                retract(zeros, v)
        elif first == NONE:
            g.pool[node + ARCS + states + state] = _expand(space, g, v, state)
            leaving = g.registers[WORK] > allowance or g.registers[END] > g.registers[LAST]
        else:
            if zeros is not None and v != top:
                is_possible = assign(zeros, v, state)
                g.registers[WORK] += take_work(zeros)
                if not is_possible:
                    retract(zeros, v)
                    g.pool[node + ARCS + state] = TOP
                    continue
            child, below = space.child[space.child_start[v] + k], g.pool[first + LINK * k + CHILD]
            g.world[v], g.stamp[v], g.node[child] = state, first, below
            g.limit[child] = min(g.limit[v], rival) - bound + g.pool[below + BOUND]
            g.revising[child] = revises or g.revising[v]
            v = child


@kernel_of(int)
def follow_marks(space: Space, pool: Ints, node: Ints, world: Ints) -> None:
    """Write the states of the best partial solution tree. Only its root has a `node` at first."""
    for v in space.order:
        if node[v] != NONE and pool[node[v] + MARK] != UNMARKED:
            world[v], states = pool[node[v] + MARK], space.state_start[v + 1] - space.state_start[v]
            first = pool[node[v] + ARCS + states + world[v]]
            for k in range(space.child_start[v + 1] - space.child_start[v] if first != NONE else 0):
                node[space.child[space.child_start[v] + k]] = pool[first + LINK * k + CHILD]


@kernel
def move_chains(pool: Ints, old: Ints, new: Ints) -> None:
    """Enter the nodes of some slots in a larger table."""
    for node in old:
        while node != NONE:
            following = pool[node + CHAIN]
            slot = _slot_of(new, pool[node + KEY], pool[node + STAMP])
            pool[node + CHAIN], new[slot] = new[slot], node
            node = following
