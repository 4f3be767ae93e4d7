"""The memory and the slices of AO*. Once its graph fills the memory, search goes on depth-first."""

import numpy as np

from orand.inference.costs.settings import settings
from orand.records.statistics import count_nodes
from orand.runtime.arrays import Ints, full, owners, pieces, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import expect
from orand.runtime.lazy import cached_property
from orand.search.costs import ao_star
from orand.search.costs.ao_star import (
    ARCS,
    BOUND,
    END,
    LAST,
    MERGED,
    OR_NODES,
    ROOT,
    SOLVED,
    STATUS,
    WORK,
    Explored,
)
from orand.search.costs.aobb_driver import AndOrSearch
from orand.search.costs.rising_threshold import rising_threshold

_POOL_SHARE = 0.8  # of the memory, for the pool and the one that it replaces; slots have the rest
_LEVEL_WORK = 300  # of each level of the way down from the root and back


class BestFirstSearch(AndOrSearch):
    """Searches of one join graph, which share the graph that they explore."""

    _is_full = False

    def below(self, threshold: int) -> Engine[int]:
        constant, incumbent = self.graph.constant, self._incumbent
        if self._plant(self.root, zeros(1), threshold - constant):
            for number, work in enumerate(self._explore()):
                if number & (number - 1) == 0 or self._root_has(STATUS) == SOLVED:
                    incumbent.offer(self._best_tree(full(self.root + 1, -1)))
                incumbent.raise_lower(bound := constant + self._root_has(BOUND))
                self._explored.limit[self.root] = min(threshold, incumbent.cutoff) - constant
                yield work
        if not self._is_full:
            return bound
        yield from rising_threshold(super().below, incumbent)
        return incumbent.lower

    def replace(self, world: Ints, variable: int, arcs: Ints, limit: int) -> Engine[int | None]:
        if self._plant(variable, arcs, limit):
            self._explored.world[:-1] = world
            # No AND node stands for these states, so each search has a stamp of its own.
            self._explored.stamp[:-1] = -self._explored.registers[END]
            yield from self._explore()
        if self._is_full:
            return (yield from super().replace(world, variable, arcs, limit))
        return self._root_has(BOUND) if self._root_has(BOUND) < limit else None

    @cached_property
    def _explored(self) -> Explored:
        count = self.root + 1
        registers = zeros(9)
        registers[[END, ao_star.GRANULE]] = 1, self._incumbent.granule
        world, stamp, node, limit = (zeros(count) for _ in range(4))
        revising, links = np.zeros(count, np.bool_), zeros(count)
        return Explored(zeros(1), zeros(2), world, stamp, node, limit, revising, links, registers)

    @cached_property
    def _margin(self) -> int:
        """The words that a new root and then one expansion can take."""
        space = self.space
        each = ao_star.LINK + ao_star.ENTRY + ARCS + 2 * np.diff(space.state_start)
        below = np.bincount(owners(space.child_start), each[space.child])
        return int(each.max() + below.max(initial=0))

    def _root_has(self, field: int) -> int:
        g = self._explored
        return int(g.pool[g.node[g.registers[ROOT]] + field])

    def _plant(self, root: int, arcs: Ints, limit: int) -> bool:
        """Begin a search at a new OR node with these arcs, unless the graph is full."""
        if not self._has_room():
            return False
        g = self._explored
        node = [arcs.min(), ao_star.UNMARKED, ao_star.CURRENT, 0, *arcs, *0 * arcs]
        g.node[root], g.limit[root], g.revising[root] = g.registers[END], limit, False
        g.pool[g.registers[END] :][: len(node)] = node
        g.registers[[ROOT, END]] = root, g.registers[END] + len(node)
        return True

    def _explore(self) -> Engine[None]:
        """Search until the root is solved or at its limit, or the graph is full."""
        registers = self._explored.registers
        root, way_down = int(registers[ROOT]), _LEVEL_WORK * self.tree.height
        for allowance in slices():
            before, registers[WORK] = registers[OR_NODES:].copy(), 0
            allowance += way_down
            ao_star.search(self.space, self._explored, self._propagator_under(root), allowance)
            count_nodes(self._incumbent.stats, *registers[OR_NODES:] - before)
            yield int(registers[WORK]) + 20_000
            is_over = self._root_has(BOUND) >= self._explored.limit[root]
            if is_over or self._root_has(STATUS) == SOLVED or not self._has_room():
                return

    def _best_tree(self, world: Ints) -> Ints:
        if self._is_full:
            return super()._best_tree(world)
        g, node = self._explored, zeros(self.root + 1)
        node[g.registers[ROOT]] = g.node[g.registers[ROOT]]
        expect(50 * self.root)
        ao_star.follow_marks(self.space, g.pool, node, world)
        return self._assemble(world, [])

    def _has_room(self) -> bool:
        """Make room for more nodes. If there is none, give the graph up for good."""
        if self._is_full:
            return False
        g = self._explored
        end, merged = g.registers[[END, MERGED]].tolist()
        if end > g.registers[LAST]:
            wanted = 2 * (end + self._margin) + 8 * settings.first_slots
            words = int(min(wanted, _POOL_SHARE * self._memory / 8 - len(g.pool)))
            if words < max(end, len(g.pool)) + self._margin:
                del self._explored
                self._is_full = True
                self._incumbent.stats["depth_first_after"] = self._incumbent.stats["nodes"]
                return False
            pool = np.empty(words, np.int64)
            for piece in pieces(end):
                pool[piece] = g.pool[piece]
            g = self._explored = g._replace(pool=pool)
            g.registers[LAST] = words - self._margin
        # A merged node takes 12 words or more, so this is little beside the pool.
        if len(g.slots) < max(merged, len(g.pool) // 64):
            slots = zeros(1 << (len(g.pool) // 12).bit_length())
            expect(50 * merged)
            for piece in pieces(len(g.slots)):
                ao_star.move_chains(g.pool, g.slots[piece], slots)
            self._explored = g._replace(slots=slots)
        return True
