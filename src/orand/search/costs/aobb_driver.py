"""The memory and the slices of AND/OR branch and bound: all that its kernel cannot do itself.

A search is split among threads at an OR node whose ancestors have no other subproblem left, so that
all outside its subtree is known. Another search, with a cache of its own, takes some of that node's
states. Each offers its own worlds, and the least of their bounds holds for all.
"""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orand.inference.costs.cost_shifting import JoinGraph
from orand.inference.costs.settings import settings
from orand.propagation.propagator import Propagator
from orand.records.incumbent import Incumbent
from orand.records.statistics import count_nodes
from orand.runtime.arrays import TOP, Ints, Numbers, full, grouped, owners, starts, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import expect
from orand.runtime.workers import stealing
from orand.search.costs import aobb
from orand.search.costs.aobb import BELOW, CELLS, CURRENT, NODES, NONE, OR_NODES, ROOT, STORED, WORK
from orand.search.costs.context_cache import ENTRY_BYTES, SOLUTION, context_keys, resized
from orand.structure.pseudo_tree import PseudoTree, path_sums, subtree_sums

_MOST_SLOTS = 1 << 24  # copying more into a larger table would take longer than Ctrl-C may
_ROTATIONS = 8
_VARIABLE_BYTES = 400  # of the frames and cells of one more search


def _space(graph: JoinGraph, tree: PseudoTree, cache: Ints | int | None) -> aobb.Space:
    sizes, count = graph.clusters.sizes, len(tree.order)
    first, last = zeros(count + 1), zeros(count + 1)
    numbers = np.arange(len(graph.variable))
    first[graph.variable[::-1]], last[graph.variable] = numbers[::-1], numbers + 1
    # Small subproblems first: they are cheap, and tighten the limit of the large ones.
    children = np.flatnonzero(subtree_sums(tree.order, tree.parent, graph.split))
    children = children[np.argsort(tree.subtree_sizes()[children], kind="stable")]
    child_start, places = grouped(tree.parent[children], count + 1)
    return aobb.Space(
        graph.clusters,
        graph.clusters.strides(),
        first,
        last,
        starts(np.append(sizes, 1)),
        np.append(count, tree.order[::-1]),
        np.append(tree.parent, count),
        child_start,
        children[places],
        context_keys(tree, sizes, cache),
    )


class _Part(NamedTuple):
    """The subtree that one thread searches."""

    search: "AndOrSearch"
    world: Ints  # which is -1 inside the subtree
    outside: int  # the cost of all else


class AndOrSearch:
    """Searches of one join graph, which share a cache. Only `below` uses more than one thread."""

    def __init__(
        self,
        graph: JoinGraph,
        tree: PseudoTree,
        incumbent: Incumbent,
        memory: float,
        cache: Ints | int | None = None,
        propagator: Propagator | None = None,
        threads: int = 1,
    ) -> None:
        self._propagator = propagator
        self.graph, self.tree, self._incumbent = graph, tree, incumbent
        most = memory // (8 * _VARIABLE_BYTES * len(tree.order) + 1) if propagator is None else 1
        self._threads = int(max(min(threads, most), 1))
        self._memory, self._idle = memory / self._threads, list[AndOrSearch]()
        self.space = _space(graph, tree, cache)
        self.root = len(tree.order)
        self._owner = owners(self.space.state_start)
        self._allocate()

    def _allocate(self) -> None:
        """Make the arrays that each thread has for itself."""
        count = self.root
        lengths = {"arc": len(self._owner), "bound": len(self._owner), "registers": 9}
        arrays: dict[str, Numbers] = {
            name: np.zeros(lengths.get(name, count + 1), np.bool_ if name == "open" else np.int64)
            for name in aobb.Frames._fields
        }
        self._frames = aobb.Frames(**arrays)
        self._registers = self._frames.registers
        self._registers[[CELLS, aobb.GRANULE]] = 1, self._incumbent.granule
        self._cache = resized(None, min(settings.first_slots, self._most_slots()))
        self._cells = np.zeros((4 * count + 64, 3), np.int64)

    def weigh(self, world: Ints) -> tuple[Ints, Ints]:
        """Return each state's cost given the rest of a world, and its cost below each variable."""
        arcs, below = zeros(len(self._owner)), zeros(self.root + 1)
        expect(50 * self.root)
        aobb.weigh_world(self.space, np.append(world, 0), arcs, below)
        return arcs, below

    def greedy(self) -> Ints:
        """Return the world that takes the cheapest arc at every variable."""
        return self._assemble(full(self.root + 1, -1), [])

    def below(self, threshold: int) -> Engine[int]:
        """Offer the optimum if it is under the threshold, and return a lower bound on it."""
        bounds, idle = list[int](), self._idle

        def explore(part: _Part, allowances: Iterator[int]) -> Engine[None]:
            bounds.append((yield from part.search._search_part(part, allowances)))
            idle.append(part.search)

        def split(part: _Part) -> _Part | None:
            return part.search._split(part, idle)

        self._begin(self.root, zeros(1), threshold - self.graph.constant)
        whole = _Part(self, full(self.root + 1, -1), self.graph.constant)
        try:
            yield from stealing(whole, explore, split, self._threads, settings.split_work)
        finally:
            self._idle = [search for search in idle if search is not self]
        return min(bounds)

    def _search_part(self, part: _Part, allowances: Iterator[int]) -> Engine[int]:
        f, root = self._frames, int(self._registers[ROOT])
        for number, work in enumerate(self._run(allowances)):
            yield work
            is_time = root == self.root and number & (number - 1) == 0
            if is_time or f.best_solution[root] != NONE:
                self._incumbent.offer(self._best_tree(part.world.copy()))
            # A propagator has one trail, so its subproblems cannot take turns.
            if self._propagator is None and number < _ROTATIONS:
                self._rotate()
            f.limit[root] = min(f.limit[root], self._incumbent.cutoff - part.outside)
        if f.solution[root] != NONE:
            self._incumbent.offer(self._best_tree(part.world.copy()))
        return part.outside + int(f.floor[root])

    def _split(self, part: _Part, idle: list["AndOrSearch"]) -> _Part | None:
        """Give every other state that the shallowest node has left to another search."""
        f, space, root = self._frames, self.space, self._registers[ROOT]
        path = [int(self._registers[CURRENT])]
        while path[-1] != root:
            path.append(int(space.parent[path[-1]]))
        world, outside, solved = part.world.copy(), part.outside, list[int]()
        while f.open[root] and f.unsolved[v := path.pop()] >= 0:
            states = slice(*space.state_start[v : v + 2])
            left = np.argsort(f.bound[states], kind="stable")
            left = left[(f.bound[states][left] < f.limit[v]) & (left != f.world[v])]
            if len(left):
                break
            if not path or f.unsolved[v] > 1:
                return None
            world[v], outside = f.world[v], outside + int(f.total[v] - f.floor[path[-1]])
            children = space.child[space.child_start[v] : space.child_start[v + 1]]
            solved += children[children != path[-1]].tolist()
        else:
            return None
        # These nodes will lack some of their value, and a node that seems cheap is not cached.
        f.entered[world >= 0] = f.entered[v] = TOP
        arcs = full(states.stop - states.start, TOP)
        arcs[left[::2]], f.bound[states][left[::2]] = f.arc[states][left[::2]], TOP
        is_inside = path_sums(self.tree.order, self.tree.parent, np.arange(self.root) == v) > 0
        world = np.append(np.where(is_inside, -1, self._assemble(world, solved)), 0)
        if idle:
            other = idle.pop()
        else:
            (other := copy.copy(self))._allocate()
            other._idle = []
        other._set_context(world[:-1])
        other._begin(v, arcs, int(f.limit[v]))
        return _Part(other, world, outside)

    def _set_context(self, world: Ints) -> None:
        self._frames.world[:-1] = world
        self._registers[NODES] += 1
        self._frames.stamp[:-1] = self._registers[NODES]

    def replace(self, world: Ints, variable: int, arcs: Ints, limit: int) -> Engine[int | None]:
        """Return the least cost of a variable's subtree with these arcs, if under the limit."""
        self._set_context(world)
        self._begin(variable, arcs, limit)
        yield from self._run(slices())
        solved = self._frames.solution[variable] != NONE
        return int(self._frames.floor[variable]) if solved else None

    def replaced(self, world: Ints, subtree: Ints) -> Ints:
        """Return the world with the solution of the last `replace` in this subtree."""
        partial = np.append(world, 0)
        partial[subtree] = -1
        return self._best_tree(partial)

    def _best_tree(self, world: Ints) -> Ints:
        """Fill the states of `world` that are -1, from the best solution or else greedily."""
        return self._assemble(world, [self._registers[ROOT]])

    def _begin(self, root: int, arcs: Ints, limit: int) -> None:
        f, states = self._frames, slice(*self.space.state_start[root : root + 2])
        f.arc[states] = f.bound[states] = arcs
        f.floor[root], f.limit[root], f.unsolved[root] = 0, limit, -1
        f.best_solution[root], f.open[root] = NONE, True
        self._registers[ROOT] = self._registers[CURRENT] = root

    def _propagator_under(self, root: int) -> Propagator | None:
        # It has not seen the ancestors of a subtree assigned, and would propagate through them:
        # a failure would then depend on more than the context under which it is cached.
        return self._propagator if root == self.root else None

    def _run(self, allowances: Iterator[int]) -> Engine[None]:
        registers = self._registers
        propagator = self._propagator_under(registers[ROOT])
        for allowance in allowances:
            before, registers[WORK] = registers[OR_NODES:].copy(), 0
            outcome = aobb.search(
                self.space, self._frames, self._cache, self._cells, propagator, allowance
            )
            count_nodes(self._incumbent.stats, *registers[OR_NODES:] - before)
            if outcome == aobb.CELLS_FULL:
                self._make_room_for_cells()
            if len(self._cache) < min(2 * registers[STORED], self._most_slots()):
                self._cache = resized(self._cache, min(4 * len(self._cache), self._most_slots()))
            yield int(registers[WORK]) + 10_000
            if outcome == aobb.FINISHED:
                return

    def _assemble(self, world: Ints, roots: list[int]) -> Ints:
        live = np.zeros(self.root + 1, np.bool_)
        live[roots] = True
        scratch = zeros(len(self._owner) + 2)
        expect(50 * self.root)
        aobb.assemble(self.space, self._frames, self._cells, world, self._owner, live, scratch)
        return world[:-1]

    def _rotate(self) -> None:
        """Turn every open AND node to its next subproblem (Otten and Dechter, 2012).

        All subproblems then have a solution before any has its optimum.
        """
        f, space = self._frames, self.space
        v = int(self._registers[CURRENT])
        while v != self._registers[ROOT]:
            child, v = v, int(space.parent[v])
            if f.unsolved[v] > 1 and f.best_solution[child] != NONE:
                aobb.pass_turn(space, f, v)
                self._registers[CURRENT] = v

    def _most_slots(self) -> int:
        """Return the size of the largest cache that fits beside the one that it replaces."""
        slots = max(int(self._memory * 0.6 / ENTRY_BYTES), 2)
        return min(1 << slots.bit_length() - 1, _MOST_SLOTS)

    def _make_room_for_cells(self) -> None:
        """Drop the cells that nothing leads to; when memory is short, those of the cache too."""
        f, cells = self._frames, self._cells[: self._registers[CELLS]]
        if 10 * self._cells.nbytes > self._memory:
            self._cache[:, SOLUTION] = NONE
        used = np.zeros(len(cells), np.bool_)
        holders = (f.solution, f.best_solution, self._cache[:, SOLUTION])
        for pointers in holders:
            used[pointers] = True
        used[NONE] = True
        aobb.mark_cells(cells, used)
        moved = np.cumsum(used) - 1
        kept = cells[used]
        for pointers in (*holders, kept[:, BELOW:]):
            pointers[:] = moved[pointers]
        spare = min(2 * len(kept) + len(self._cache), int(self._memory / 200))
        self._cells = np.empty((len(kept) + max(spare, 4 * self.root + 64), 3), np.int64)
        self._cells[: len(kept)] = kept
        self._registers[CELLS] = len(kept)
