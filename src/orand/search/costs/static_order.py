"""Search along a pseudo tree, under mini-buckets that grow for as long as it has not ended."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from orand.inference.costs.cost_shifting import JoinGraph
from orand.inference.costs.min_sum import bytes_to_eliminate, eliminate, work_to_eliminate
from orand.inference.costs.settings import settings
from orand.propagation.propagator import new_propagator
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import Ints, zeros
from orand.runtime.engine import Engine, Task
from orand.runtime.memory import floored
from orand.runtime.randomness import stream
from orand.search.costs.ao_star_driver import BestFirstSearch
from orand.search.costs.aobb_driver import AndOrSearch
from orand.search.costs.heuristic import fitting_buckets, shift_costs
from orand.search.costs.k_best import k_best
from orand.search.costs.rising_threshold import rising_threshold
from orand.structure.annealed_order import annealed_order
from orand.structure.buckets import BucketScheme, bucket_scheme
from orand.structure.graph import primal_graph
from orand.structure.min_fill import Order, OrderSearch
from orand.structure.pseudo_tree import PseudoTree, pseudo_tree

_SWEEP_WORK = 2.5  # for each entry of the clusters, down and up
_SWEEPS = 8  # that a round's effort pays for
_GROWTH = 3  # of the effort, from round to round
_TABLE_SHARE = 0.5  # of the memory; the last round's tables, and then the cache, have the rest
_ORDER_SHARE = 0.7  # of the effort
_EDGE_BYTES = 64  # for each variable of each context, while a pseudo tree and its keys are made
_HEATS = (0.35, 0.35, 0.2)


@dataclass(frozen=True)
class Style:
    """The settings of static and of dynamic search. None leaves a choice to the search."""

    i_bound: int | None = None
    propagate: str | None = None
    best_first: bool = False
    shifts: bool = True  # whether costs are shifted; if not, the mini-buckets are plain ones
    threads: int = 1
    # The rest is for static search alone.
    tree: PseudoTree | None = None
    cache: Ints | int | None = None  # the most variables in a key, or in that of each variable
    searches: bool = True  # if not, one round gives a bound and the greedy world
    rising: bool = True  # whether search runs under a rising threshold
    eliminate: bool = True  # whether plain elimination takes over once it is affordable


def solve_by_elimination(
    incumbent: Incumbent, buckets: BucketScheme, threads: int = 1
) -> Engine[None]:
    """Offer the best world, and prove it."""
    solved = yield from eliminate(incumbent.tables, buckets, threads)
    incumbent.offer(solved.complete(zeros(len(incumbent.tables.sizes))))
    incumbent.raise_lower(incumbent.cutoff)


class StaticSearch:
    """Rounds of search, each of which spends as much on its bound, and a little on a better order.

    A round's mini-buckets are made of the last round's clusters, so no shifting is lost. Plain
    ones are made of the tables.
    """

    def __init__(self, incumbent: Incumbent, style: Style, memory: float, seed: int) -> None:
        self._incumbent, self._style, self._memory = incumbent, style, memory
        self._random = stream(seed)
        self._primal = primal_graph(incumbent.tables)
        self._orders = OrderSearch(self._primal, seed, memory=memory / 2)
        self._order: Order | None = None
        self._tree = style.tree
        self._graph: JoinGraph | None = None
        self._rounds = 0

    def run(self, effort: float, spent: Callable[[], float] = lambda: 0) -> Engine[None]:
        """Prove the incumbent's list, in rounds that grow from this effort.

        `spent` gives the work of all engines so far, and elimination is worth as much again. If the
        pseudo tree does not fit, the rounds only raise the bound, and end without a proof.
        """
        incumbent, style = self._incumbent, self._style
        room = self._memory * _TABLE_SHARE / 8
        while not incumbent.proved:
            order = style.tree.order if style.tree else (yield from self._better_order(effort))
            if buckets := self._affordable_buckets(max(effort, spent() / 2)):
                yield from solve_by_elimination(incumbent, buckets, style.threads)
                return
            entries = room if style.i_bound else min(effort / _SWEEP_WORK / _SWEEPS, room)
            graph = yield from self._heuristic(order, entries, effort)
            i_bound = int(np.diff(graph.clusters.scope_start).max())
            if tree := self._tree:
                incumbent.stats.update(width=tree.width, height=tree.height, i_bound=i_bound)
            if incumbent.proved or (tree is None and entries == room):
                return
            if tree:
                search = Task(self._search(graph, tree))
                is_last = entries == room or not style.searches
                yield from search.advance(math.inf if is_last else 1.5 * effort)
                search.close()
            if not style.searches:
                return
            del graph
            effort *= _GROWTH
            self._rounds += 1

    @property
    def exact_work(self) -> float:
        """The work of plain elimination, by the best order so far."""
        return 2 * self._orders.best.cost if self._order else math.inf

    def _better_order(self, effort: float) -> Engine[Ints]:
        """Look for a better order, and return the one that this round is to use."""
        orders, tables = self._orders, self._incumbent.tables
        best = yield from orders.improve(min(0.05 * effort, self.exact_work) * bool(self._order))
        work = min(_ORDER_SHARE * effort, best.cost)
        tree_bytes = _EDGE_BYTES * best.edges if best.cost < math.inf else math.inf
        room = floored(self._memory, 1 / 2) / 2
        bit_sets = tables.number * len(tables.sizes) / 4
        if work > settings.anneal_above * len(tables.scope) and 2 * tree_bytes + bit_sets < room:
            heat = _HEATS[self._rounds % len(_HEATS)]
            annealed = yield from annealed_order(
                tables, self._primal, best.variables, work, heat, self._random
            )
            best = orders.best = min(best, annealed or best, key=lambda order: order.cost)
        if self._order is None or settings.new_order * best.cost < self._order.cost:
            self._order, self._graph = best, None
            self._tree = pseudo_tree(self._primal, best.variables) if tree_bytes < room else None
        return self._order.variables

    def _affordable_buckets(self, effort: float) -> BucketScheme | None:
        """Return the buckets of an exact elimination, if it fits the memory and the effort."""
        tables = self._incumbent.tables
        if self._style.eliminate and self._incumbent.count == 1 and self._orders.best.cost < effort:
            buckets = bucket_scheme(tables, self._orders.best.variables)
            fits = bytes_to_eliminate(tables, buckets) < self._memory
            if fits and work_to_eliminate(tables, buckets) < 3 * effort:
                self._graph = None
                return buckets
        return None

    def _heuristic(self, order: Ints, entries: float, effort: float) -> Engine[JoinGraph]:
        shifts = self._style.shifts
        last, self._graph = self._graph if shifts else None, None
        tables, constant = (last.clusters, last.constant) if last else (self._incumbent.tables, 0)
        buckets = fitting_buckets(tables, order, entries, self._style.i_bound, shifts)
        yield max(1_000_000 + 500 * len(tables.scope), buckets.work)
        graph = self._graph = JoinGraph(tables, buckets, constant, shifts)
        del last, tables
        sweep = _SWEEP_WORK * (len(graph.clusters.values) + 200 * len(graph.variable))
        yield from shift_costs(graph, self._incumbent, max(effort / sweep, 2))
        return graph

    def _search(self, graph: JoinGraph, tree: PseudoTree) -> Engine[None]:
        incumbent, style = self._incumbent, self._style
        propagates = style.propagate not in (None, "none")
        search = (BestFirstSearch if style.best_first else AndOrSearch)(
            graph,
            tree,
            incumbent,
            self._memory - 1.5 * graph.clusters.values.nbytes,
            style.cache,
            new_propagator(incumbent.tables, style.propagate) if propagates else None,
            style.threads if incumbent.count == 1 and not style.best_first else 1,
        )
        incumbent.offer(search.greedy())
        yield 500_000 + 200 * len(graph.clusters.scope)
        if not style.searches and graph.split.any():
            return
        if incumbent.count > 1:
            yield from k_best(search, incumbent)
        elif style.rising:
            yield from rising_threshold(search.below, incumbent)
        else:
            incumbent.raise_lower((yield from search.below(incumbent.cutoff)))
