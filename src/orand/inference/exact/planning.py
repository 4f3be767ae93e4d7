"""The search for a cheap plan, for a time in proportion to the cost still predicted.

It starts from a min-fill order or a sweep. Each later round takes more work than the last, starts
from a tree of another kind or from the best so far, anneals it, and fits it to the memory. Long
rounds run on several threads, each with a tree of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.exact.execution import foresee
from orand.inference.exact.slicing import HOPELESS, Needs, Slicing, annealed, sliced
from orand.inference.settings import settings
from orand.runtime.arrays import Ints, zeros
from orand.runtime.engine import Engine, measured
from orand.runtime.randomness import Stream, stream
from orand.runtime.workers import together
from orand.structure.contraction_tree import Tree, grow_tree
from orand.structure.dissection import dissection_order
from orand.structure.graph import primal_graph
from orand.structure.min_fill import OrderSearch, min_fill
from orand.structure.sweep import sweep_stages

_SHARE = 0.35  # of the predicted work, that planning may take
_LONG = 1e10  # past this much predicted work the share falls, since gains come ever more slowly
_FIRST_HEAT = 0.3
_HEATS = (0.15, 0.4, 0.35, 0.15, 0.08, 0.25)  # grids want much, bipartite graphs little
_MOST_LANES = 8
_BEYOND_REPAIR = 1e6 * HOPELESS  # annealing never gains this much
_MOST_BITS = 150.0  # of a cluster
_BYTES_PER_EDGE = 100  # of the filled graph, in a tree


class _Lane(NamedTuple):
    """What one thread of the search keeps to itself."""

    seed: int
    random: Stream
    orders: OrderSearch


class Planner:
    best: Slicing

    def __init__(self, needs: Needs, first_steps: Ints, seed: int, memory: float) -> None:
        self._needs, self._first_steps, self._seed = needs, first_steps, seed
        self._memory = memory
        self._scopes = needs.leaves.as_tables()
        self._graph = primal_graph(self._scopes)
        self._stage = zeros(len(needs.leaves.sizes))
        self._stage[needs.keep] = 1
        self._lanes = [self._lane(0)]
        self.order = np.arange(len(self._stage))  # the best met, for engines that need one

    def search(self, stage: Ints | None = None, most: float = math.inf) -> Engine[Slicing | None]:
        """Return the cheapest slicing found, or None if every order is far too wide.

        Min-fill within `stage` is one more first candidate. Planning stops at about `most` work on
        each thread.
        """
        first, begun = yield from measured(self._begin(stage))
        if first is None:
            return None
        self.best, needs = first, self._needs
        spent, effort, turn = float(begun), max(settings.first_planning, 2.0 * begun), 0
        while (left := min(self._allowance(), most) - spent) > effort / 4:
            foresee(self.best.work)
            work = min(effort, max(left, settings.first_planning))
            count = min(needs.threads, _MOST_LANES) if work > settings.threaded_planning else 1
            self._lanes += map(self._lane, range(len(self._lanes), count))
            rounds = [self._round(self._lanes[k], turn + k, work) for k in range(count)]
            found, taken = yield from measured(together(rounds, count))
            self.best = min(filter(None, [self.best, *found]), key=lambda d: d.rank(needs))
            spent, turn = spent + taken / count, turn + count
            effort *= settings.planning_growth
        return self.best

    def _allowance(self) -> float:
        if self.best.work > HOPELESS:
            return 1e8 if self.best.work > _BEYOND_REPAIR else 1e9
        at_stake = self.best.work * self._needs.runs
        return _SHARE * min(at_stake, math.sqrt(at_stake * _LONG))

    def _lane(self, number: int) -> _Lane:
        seed = self._seed + (number << 32)
        orders = OrderSearch(self._graph, seed + 1, self._stage, self._memory)
        return _Lane(seed, stream(seed), orders)

    def _along(self, order: Ints) -> Tree:
        return grow_tree(self._needs.leaves, self._first_steps, order)

    def _begin(self, stage: Ints | None) -> Engine[Slicing | None]:
        needs, lane = self._needs, self._lanes[0]
        orders = yield from self._within(0 * self._stage)
        if stage is not None:
            orders += yield from self._within(stage)
        if not (orders := orders or (yield from self._within(sweep_stages(self._graph)))):
            return None
        self.order = orders[0]
        tree = self._cheapest(self._along(orders[0]), orders[1:])
        yield 100_000 + 20 * len(tree.scope)
        at_stake = tree.work * needs.runs * (3 if len(needs.wanted) else 1)
        if at_stake > settings.first_planning and tree.work < _BEYOND_REPAIR:
            foresee(at_stake)
            work = min(max(settings.first_planning, 300.0 * len(tree.scope)), at_stake / 2, 1e8)
            better = yield from annealed(needs, needs.leaves, tree, work, _FIRST_HEAT, lane.random)
            tree = min(tree, better, key=lambda t: t.work)
        if tree.work * needs.runs > 10 * settings.first_planning:
            swept = yield from self._within(sweep_stages(self._graph), 2 * tree.work)
            tree = self._cheapest(tree, swept)
        return (yield from sliced(needs, tree, 0, lane.random))

    def _within(self, stage: Ints, limit: float = math.inf) -> Engine[list[Ints]]:
        """The min-fill order within these stages, unless its clusters pass the limit or are far
        too wide. Stopping there spares most of min-fill's time and memory."""
        stage = stage + self._stage * (stage.max(initial=0) + 1)
        cap = np.full(len(stage), _MOST_BITS)
        order = yield from min_fill(
            self._graph, 0, self._seed, stage=stage, cap=cap, limit=limit, memory=self._memory
        )
        if order is None or len(order.variables) < len(stage):
            return []
        too_large = order.cost > _BEYOND_REPAIR and _BYTES_PER_EDGE * order.edges > self._memory
        return [] if too_large else [order.variables]

    def _cheapest(self, tree: Tree, orders: list[Ints]) -> Tree:
        for order in orders:
            if (other := self._along(order)).work < tree.work:
                tree, self.order = other, order
        return tree

    def _round(self, lane: _Lane, turn: int, work: float) -> Engine[Slicing | None]:
        tree = yield from self._candidate(lane, turn, work)
        if tree.work > self.best.work * self._needs.threads:
            return None
        return (yield from sliced(self._needs, tree, work, lane.random))

    def _candidate(self, lane: _Lane, turn: int, work: float) -> Engine[Tree]:
        needs, best, heat = self._needs, self.best, _HEATS[turn % len(_HEATS)]
        if turn % 2:
            tree = yield from self._fresh_tree(lane, turn // 2, work / 5)
            return (yield from annealed(needs, needs.leaves, tree, work, heat, lane.random))
        tree = yield from annealed(needs, best.leaves, best.tree, work, heat, lane.random)
        return grow_tree(needs.leaves, tree.children) if best.cutset else tree

    def _fresh_tree(self, lane: _Lane, turn: int, work: float) -> Engine[Tree]:
        """Return a new tree: from dissection at every fourth turn, and otherwise from min-fill."""
        if turn % 4 == 3:
            order = yield from dissection_order(
                self._scopes,
                self._graph,
                turn // 4,
                lane.seed,
                smallest=50,
                limit=_BEYOND_REPAIR,
                memory=self._memory,
            )
            if order is not None:
                return self._along(order.variables)
        order = yield from lane.orders.improve(work)
        return self._along(order.variables if order.cost < math.inf else self.order)
