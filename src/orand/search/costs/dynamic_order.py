"""Branch and bound with a dynamic variable order, depth first or best first.

In depth-first search, threads share the tables and the incumbent. One that has open branches gives
the shallowest, with a copy of its state, to a thread that has none.
"""

import contextlib
import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from orand.inference.costs.cost_shifting import JoinGraph
from orand.inference.costs.min_sum import absorb
from orand.inference.costs.settings import settings
from orand.model.tables import Tables
from orand.propagation import soft_consistency as soft
from orand.propagation.soft_consistency import (
    BOUND,
    MOST_AXES,
    REACH,
    REMOVED,
    REVISIONS,
    THRESHOLD,
    TRAIL,
    WORK,
)
from orand.records.incumbent import Incumbent
from orand.records.statistics import count_nodes
from orand.runtime.arrays import TOP, Ints, padded, pieces
from orand.runtime.engine import Engine, measured, slices
from orand.runtime.memory import DoesNotFit, floored
from orand.runtime.workers import copied, stealing
from orand.search.costs.heuristic import fitting_buckets, shift_costs
from orand.search.costs.rising_threshold import rising_threshold
from orand.search.costs.static_order import Style
from orand.search.costs.weighted_degree import (
    BASE,
    BRANCHINGS,
    CHOICES,
    CONFLICT,
    DEPTH,
    EXHAUSTED,
    FRAME,
    LEAF,
    NODES,
    OPEN,
    OUTER,
    SWEEPS,
    Stack,
    new_stack,
    search,
)

_ROOT_SWEEPS = 10
_ROOT_SHARE = 3.0  # work on the root before a round, against that of the last round
_FINENESS, _WORTHWHILE = 0.03, 0.1  # of the gap to the threshold: the reach, and a gain that pays
_ROOT_ENTRIES = 200_000  # that sweeps of the join graph may read, after the first
_CACHED = 1 << 20  # cells; with more, a unit of work waits for memory
# The most unassigned variables of a table that is revised. A variable with one state left counts as
# assigned, so forward checking is also unit resolution on a clause for each zero.
_MOST_AXES = {"none": 0, "forward": 1, "unit": 1}


@dataclass
class _Part:
    """The branches that one thread has."""

    network: soft.Network
    stack: Stack
    is_fresh: bool = False
    may_split: bool = False  # only while it is paused between two nodes


class DynamicSearch:
    """Searches of tables that, with a constant, give the incumbent's worlds their costs.

    The tables are changed in place.
    """

    def __init__(
        self, tables: Tables, constant: int, incumbent: Incumbent, style: Style, memory: float
    ) -> None:
        self._is_best_first, self._threads = style.best_first, style.threads
        self._most_axes = _MOST_AXES.get(style.propagate or "arc", TOP)
        self._open: list[tuple[int, int, Ints]] = []  # a heap: bound, age and cells of each node
        self._ages = itertools.count(-1, -1)  # of equal bounds, the latest comes first
        self._incumbent, self._memory = incumbent, floored(memory, 1 / 16)
        # Costs too large for the messages are rounded down: bounds stay true, and the incumbent
        # scores each leaf exactly.
        self._shift = max(incumbent.cutoff.bit_length() - soft.THRESHOLD_BITS, 0)
        costs, cutoff = tables.values, incumbent.cutoff
        for piece in pieces(len(costs)):
            costs[piece] = np.where(costs[piece] < cutoff, costs[piece] >> self._shift, REMOVED)
        self._network = n = soft.new_network(tables)
        n.activity[:] = np.diff(n.table_start) * 0.01
        self._root = n.cells.copy(), constant >> self._shift
        # Keeping only a component's best solution needs exact costs, and loses the second best.
        decomposes = incumbent.count == 1 and not self._shift
        self._stack = new_stack(n, incumbent.granule * decomposes)
        self._complete, self._sharers = True, 1  # the latter of the memory
        self._sweep = len(costs) + 8 * len(n.cells) + 90 * tables.number  # its work
        self._last_round, self._root_share = 0, _ROOT_SHARE

    def settle(self, sweeps: int = _ROOT_SWEEPS, reach: int = REMOVED) -> Engine[None]:
        """Tighten the root for good, and offer the world of its cheapest states."""
        n = self._network
        self._begin(self._root, self._incumbent.cutoff, sweeps, depth=-1)
        n.registers[REACH] = reach
        yield from self._explore(_Part(n, self._stack, is_fresh=True), slices())
        self._root = n.cells.copy(), int(n.registers[BOUND])
        self._incumbent.raise_lower(self._root[1] << self._shift)

    def below(self, threshold: int) -> Engine[int]:
        """Offer the best worlds under the threshold, which is then a bound on all others."""
        yield from self._tighten_root(threshold)
        if self._incumbent.lower >= threshold:
            return threshold
        explore = self._best_first if self._is_best_first else self._depth_first
        _, self._last_round = yield from measured(explore(threshold))
        if not self._complete:
            raise DoesNotFit  # a trail has no room to grow; what has been proved so far stands
        return threshold

    def _depth_first(self, threshold: int) -> Engine[None]:
        self._begin(self._root, threshold, SWEEPS, depth=0)
        whole = _Part(self._network, self._stack, is_fresh=True)
        yield from stealing(whole, self._explore, self._split, self._threads)

    def _best_first(self, threshold: int) -> Engine[None]:
        """Expand open nodes, least bound first. Once they fill the memory, turn depth first.

        A node is a copy of the cells. The small components that it falls into are solved depth
        first, and only the largest stays open. The threshold is kept because it removes states and
        guides the choice of variables: without it, search takes many times the nodes.
        """
        incumbent, n, stack = self._incumbent, self._network, self._stack
        self._open = [(self._root[1], 0, self._root[0])]
        while self._open and self._complete and self._is_best_first:
            bound, age, cells = heapq.heappop(self._open)
            incumbent.raise_lower(min(bound << self._shift, threshold))
            if incumbent.proved:
                break
            self._begin((cells, bound), threshold, SWEEPS, depth=0)
            stack.registers[BRANCHINGS] = 1
            yield from self._explore(_Part(n, stack, is_fresh=age == 0), slices())
            self._is_best_first = len(self._open) * (cells.nbytes + 300) < self._memory / 2
        self._open, stack.registers[BRANCHINGS] = [], TOP
        if not self._is_best_first:
            incumbent.stats["depth_first_after"] = incumbent.stats["nodes"]
            yield from self._depth_first(threshold)

    def _tighten_root(self, threshold: int) -> Engine[None]:
        """Sweep the root again, heeding changes that are small beside the gap to the threshold.

        Where costs diffuse slowly, as in facility location, every round would otherwise have to
        make up for what the first sweeps ignored.
        """
        before = self._root[1]
        gap = self._coarse(threshold) - before
        if sweeps := int(self._root_share * self._last_round / self._sweep):
            yield from self.settle(sweeps, int(_FINENESS * gap))
            if self._root[1] - before < _WORTHWHILE * gap:
                self._root_share /= 8

    def _coarse(self, threshold: int) -> int:
        return -(-threshold >> self._shift)

    def _begin(self, node: tuple[Ints, int], threshold: int, sweeps: int, depth: int) -> None:
        n = self._network
        n.cells[:], n.registers[BOUND] = node
        n.registers[MOST_AXES] = TOP if depth < 0 else self._most_axes
        n.registers[[THRESHOLD, REVISIONS]] = self._coarse(threshold), sweeps * len(n.queue)
        n.registers[[TRAIL, REACH]] = 0, REMOVED
        self._stack.registers[[DEPTH, FRAME, CONFLICT]] = depth, 0, -1

    def _explore(self, part: _Part, allowances: Iterator[int]) -> Engine[None]:
        """Search what is open on a stack."""
        incumbent, n, stack, fresh = self._incumbent, part.network, part.stack, part.is_fresh
        registers = n.registers
        for allowance in allowances:
            cutoff = self._coarse(incumbent.cutoff)
            registers[THRESHOLD] = min(registers[THRESHOLD], cutoff)
            np.minimum(stack.frames[:, OUTER], cutoff, out=stack.frames[:, OUTER])
            registers[WORK] = stack.registers[CHOICES] = stack.registers[NODES] = 0
            if len(n.cells) > _CACHED:
                allowance = settings.slow_slice
            outcome, fresh = search(n, stack, fresh, allowance), False
            count_nodes(incumbent.stats, *stack.registers[CHOICES:])
            part.network, part.may_split = n, outcome not in (LEAF, EXHAUSTED, soft.TRAIL_FULL)
            yield int(registers[WORK]) + (100_000 if outcome == LEAF else 10_000)
            if outcome == LEAF:
                incumbent.offer(stack.world)
                if stack.registers[DEPTH] < 0:
                    return
                registers[BOUND] = REMOVED
            elif outcome == OPEN:
                node = int(registers[BOUND]), next(self._ages), n.cells.copy()
                heapq.heappush(self._open, node)
                registers[BOUND] = REMOVED
                yield 20_000 + len(n.cells)
            elif outcome == soft.TRAIL_FULL:
                if 3 * n.trail.nbytes > self._memory / self._sharers:
                    self._complete = False  # No other thread may write True over this.
                else:
                    n = n._replace(trail=padded(n.trail, 2 * len(n.trail)))
            if outcome == EXHAUSTED or not self._complete:
                return

    def _split(self, part: _Part) -> _Part | None:
        n, stack = part.network, part.stack
        outermost = stack.frames[1, BASE] if stack.registers[FRAME] else stack.registers[DEPTH]
        each = n.trail.nbytes + 3 * (n.cells.nbytes + n.local.costs.nbytes)
        if not part.may_split or outermost <= 0 or (self._threads - 1) * each > self._memory:
            return None
        self._sharers = self._threads
        return _Part(*_take_branch(n, stack))


def _take_branch(n: soft.Network, stack: Stack) -> tuple[soft.Network, Stack]:
    """Move the shallowest open branch to a copy that has no other, and return the copy."""
    trail = padded(n.trail[: n.registers[TRAIL]], len(n.trail))
    other = copied(n, ("table_start", "table", "block_start", "trail"))
    other, taken = other._replace(local=copied(n.local), trail=trail), copied(stack)
    taken.registers[[DEPTH, FRAME, CONFLICT]], other.registers[BOUND] = (1, 0, -1), REMOVED
    if stack.registers[FRAME]:
        other.registers[THRESHOLD] = stack.frames[1, OUTER]
    stack.frames[1:, BASE] -= 1
    depth = stack.registers[DEPTH]
    stack.branches[: depth - 1] = taken.branches[1:depth]
    stack.registers[DEPTH] -= 1
    return other, taken


def dynamic_search(incumbent: Incumbent, style: Style, memory: float, order: Ints) -> Engine[None]:
    """Prove the incumbent's list, unless the trail outgrows the memory.

    Costs are first shifted along an elimination order, which carries them further in one sweep than
    revising tables does, and makes tables agree on all the variables that they share. Unless
    the style `shifts`, they only move along plain mini-buckets.
    """
    tables = incumbent.tables
    buckets = fitting_buckets(tables, order, memory / 64, style.i_bound or 1, style.shifts)
    graph = JoinGraph(tables, buckets, shifts=style.shifts)
    yield from shift_costs(graph, incumbent, min(_ROOT_ENTRIES / len(graph.clusters.values), 5))
    if incumbent.proved:
        return
    tables, constant = graph.clusters, graph.constant
    del graph, buckets
    tables = yield from absorb(tables, in_place=True)
    searches = DynamicSearch(tables, constant, incumbent, style, memory)
    yield from searches.settle()
    with contextlib.suppress(DoesNotFit):
        yield from rising_threshold(searches.below, incumbent)
