"""The search for marginal MAP over one join graph: all that its kernel cannot do itself.

The kernel gives the value of a subproblem and its top variable's best state, so the other states
are read from the cache, or found by searching again where they have been forgotten. A list of the K
best goes on by Lawler's (1972) partition: each listed assignment leaves a region for each of its
variables, which differs there and agrees on all that come earlier in preorder. Only that variable's
subtree has to be searched again.
"""

import heapq
import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from orand.inference.approximate.guide import Guide, guide_of
from orand.inference.approximate.join_graph import JoinGraph
from orand.inference.approximate.join_graph_kernels import MESSAGE
from orand.problem.problem import Problem, simplify
from orand.problem.restriction import fixed_at
from orand.records.statistics import count_nodes
from orand.runtime.arrays import Flags, Floats, Ints, Numbers, full, grouped, starts, zeros
from orand.runtime.engine import Engine, Task, measured, slices
from orand.runtime.kernels import expect
from orand.runtime.memory import DoesNotFit
from orand.search.costs.context_cache import ENTRY_BYTES, Keys, context_keys, resized
from orand.search.max_sum import map_kernel as kernel
from orand.search.max_sum.map_bounds import likeliest, mini_buckets
from orand.search.max_sum.map_kernel import (
    CHOOSING,
    CLOCK,
    CURRENT,
    OR_NODES,
    STORED,
    UNSOLVED,
    WORK,
)
from orand.search.max_sum.map_record import MARGIN, MapContext, MapRecord
from orand.search.max_sum.settings import settings
from orand.structure.components import extracted
from orand.structure.graph import primal_graph
from orand.structure.pseudo_tree import positions, pseudo_tree

_MAXIMUM = 2.0**-60  # a weight whose power sum is the maximum; its products are not rounded
_FIRST_SLOTS, _MOST_SLOTS = 1 << 10, 1 << 24
_OVERESTIMATE = 1.0  # of best-first search, in the logarithm of a weight
_LONGEST_SLICE = 2_000_000  # work, about that of the least sum that is delegated
_WORK_A_NODE = 250
_GROWTH = 3  # of the work of a round
_FIRST_STEP = 0.1  # by which the limit of a region is lowered


class _Listener(NamedTuple):
    """Where a search's findings go, as log weights of the graph's tables and their worlds."""

    cutoff: Callable[[], float]
    offer: Callable[[Ints], Engine[None]]
    report: Callable[[float], None]  # a bound on every assignment that has not been offered


class _Regions(NamedTuple):
    """What a listed assignment leaves. Each array has a place for each maximised variable."""

    world: Ints
    log_weight: float
    values: Floats  # of the assignment's subtree at each variable
    gains: Floats  # bounds on what another state would add to those, which are zero or less
    bounds: Floats  # on each region
    first: int  # the place of the first region, in which the states `barred` are ruled out too
    barred: tuple[int, ...]


def _space(
    graph: JoinGraph, guide: Guide, maximised: Flags, memory: float, best_first: bool
) -> kernel.Space:
    tables, count = graph.layout.tables, len(maximised)
    parent, searched = full(count + 1, count), np.zeros(count + 1, np.bool_)
    parent[guide.tree.variable] = np.append(guide.tree.variable, count)[guide.tree.parent]
    searched[guide.cutset.variable] = True
    child_start, places = grouped(parent[guide.cutset.variable], count + 1)
    keys = Keys(zeros(count + 1), zeros(count + 2), zeros(0), full(count + 1, count))
    with suppress(DoesNotFit):  # then nothing is cached
        tree = pseudo_tree(primal_graph(tables), graph.layout.order, memory=memory)
        keys = context_keys(tree, tables.sizes, None, skip_dead=False)
    return kernel.Space(
        guide.arcs,
        starts(np.append(tables.sizes, 1)),
        np.append(maximised, True),
        searched,
        parent,
        child_start,
        guide.cutset.variable[places],
        keys,
        _OVERESTIMATE if best_first else math.inf,
    )


def _frames(space: kernel.Space) -> kernel.Frames:
    count, states = len(space.parent), int(space.state_start[-1])
    floats = ("limit", "value", "total", "target")
    arrays: dict[str, Numbers] = {
        name: np.zeros(count, np.float64 if name in floats else np.int64)
        for name in kernel.Frames._fields
    }
    arrays.update(arc=np.zeros(states), bound=np.zeros(states), registers=zeros(8))
    arrays.update(is_exact=np.zeros(states, np.bool_))
    return kernel.Frames(**arrays)


def search_in_rounds(
    record: MapRecord,
    allowed: Callable[[], Flags | None],
    report: Callable[[float], None],
    *,
    best_first: bool,
) -> Engine[None]:
    """List the best assignments among the states that are `allowed` at the start of each round.

    A round builds larger mini-buckets than the last, and searches for about as long as that took.
    `report` takes bounds on all that have not been offered, and minus infinity at the end.
    """
    count_nodes(record.context.stats)
    work = max(settings.cheap, 100 * len(record.tables.values))
    while True:
        problem = simplify(record.tables, allowed())
        yield 500_000 + 20 * len(record.tables.values)
        if problem.impossible or (yield from _round(record, problem, report, work, best_first)):
            return report(-math.inf)
        work *= _GROWTH


def _round(
    record: MapRecord,
    problem: Problem,
    report: Callable[[float], None],
    work: float,
    best_first: bool,
) -> Engine[bool]:
    """Return whether a round of this much work has ended the search."""
    context, tables, shift = record.context, problem.tables, problem.constant
    maximised = record.maximised[problem.origin.variables]
    listener = _Listener(
        lambda: record.cutoff - shift,
        lambda world: record.score(problem.origin.lift(world)),
        lambda bound: report(bound + shift),
    )
    if not maximised.any():
        yield from listener.offer(zeros(len(maximised)))
        return True
    building = min(work, context.budget.work_left(0.3))
    graph, constant = yield from mini_buckets(
        tables, maximised, context, building, listener.report, constrained=True
    )
    if graph is None:
        return True
    shift += constant
    context.stats["i_bound"] = graph.layout.i_bound
    if not record.best:
        yield from graph.backward()
        yield from listener.offer(likeliest(graph.marginals(), tables.sizes))
    graph.clusters.weight[maximised[graph.clusters.variable]] = _MAXIMUM
    if (yield from graph.forward()) == -math.inf:
        return True
    search = Task(_Search(graph, maximised, context, listener, best_first).run())
    yield 1_000_000 + 300 * len(tables.scope)
    is_last = context.budget.work_left(0.2) < _GROWTH * work
    return (yield from search.advance(math.inf if is_last else work))


class _Search:
    def __init__(
        self,
        graph: JoinGraph,
        maximised: Flags,
        context: MapContext,
        listener: _Listener,
        best_first: bool,
    ) -> None:
        self._graph, self._context, self._listener = graph, context, listener
        self._guide = guide = guide_of(graph)
        self._space = _space(graph, guide, maximised, context.budget.memory / 16, best_first)
        self._frames, self._root = _frames(self._space), len(maximised)
        self._resize(None, _FIRST_SLOTS)
        # The root and the maximised variables in preorder, and where each one's subtree ends.
        is_chosen = maximised[guide.tree.variable]
        self._chosen = np.append(self._root, guide.tree.variable[is_chosen])
        self._end = 1 + starts(is_chosen)[np.append(self._root, guide.tree.end[is_chosen])]
        self._sums: dict[bytes, float] = {}  # that were delegated
        self._patience: dict[int, float] = {}  # the nodes that a sum is worth, by its top variable
        self._stored = 0  # entries of the cache
        self._spent = self._guessed = 0  # work

    def run(self) -> Engine[None]:
        """Search the region of highest bound under a falling limit, until it gives an assignment
        or falls behind another."""
        listener, guide, places = self._listener, self._guide, len(self._chosen)
        bounds = np.append(guide.constant, np.full(places - 1, -math.inf))
        nothing = np.zeros(places)
        whole = _Regions(zeros(self._root + 1), guide.constant, nothing, nothing, bounds, 0, ())
        heap, serial = [(-guide.constant, 0, whole)], itertools.count(1)
        step = _FIRST_STEP
        while heap and -heap[0][0] > listener.cutoff():
            listener.report(guide.rounding - heap[0][0])
            regions, spent = heapq.heappop(heap)[2], self._spent
            place = int(regions.bounds.argmax())
            limit = max(listener.cutoff(), regions.bounds[place] - step)
            left = yield from self._search(regions, place, limit)
            # Each limit should take about as much work as all before it.
            step *= 2 if self._spent < 1.5 * spent + 1e6 else 0.5 if self._spent > 4 * spent else 1
            for each in filter(None, (regions, left)):
                heapq.heappush(heap, (-float(each.bounds.max()), next(serial), each))
            if len(heap) > 2 * self._context.count:
                heap = sorted(entry for entry in heap if -entry[0] > listener.cutoff())

    def _search(self, regions: _Regions, place: int, limit: float) -> Engine[_Regions | None]:
        """Lower a region's bound to the limit, or offer its best assignment and return what that
        leaves. If the cutoff passes the limit meanwhile, do neither."""
        f, v, rest = self._frames, self._chosen[place], regions.log_weight - regions.values[place]
        barred = regions.barred if place == regions.first else ()
        barred = (*barred, int(regions.world[v])) if place else ()
        f.registers[CLOCK] += 1
        f.world[:], f.stamp[:-1] = regions.world, f.registers[CLOCK]
        if place:
            self._descend(f, self._chosen[place : place + 1], insisting=False)
        for work in self._solve(v, limit - rest, barred):
            yield work
            if self._listener.cutoff() > limit:
                return None
            if self._spent > 4 * self._guessed + settings.cheap / 10:
                self._guessed = self._spent
                yield from self._listener.offer(self._guessed_world(place))
        regions.bounds[place] = min(rest + f.value[v], limit)
        if f.solution[v] == UNSOLVED:
            return None
        regions.bounds[place], log_weight = -math.inf, rest + float(f.value[v])
        if not log_weight > self._listener.cutoff():
            return None
        yield from self._decode(place)
        yield from self._listener.offer(f.world[:-1].copy())
        return self._left(regions, place, barred, log_weight) if self._context.count > 1 else None

    def _left(
        self, regions: _Regions, place: int, barred: tuple[int, ...], log_weight: float
    ) -> _Regions:
        """Return the regions around the assignment that has just been decoded."""
        f, start, chosen = self._frames, self._space.state_start, self._chosen
        arcs = f.arc.copy()
        arcs[start[:-1] + f.world] = -math.inf
        others = np.maximum.reduceat(arcs, start[:-1])
        values, gains = regions.values.copy(), regions.gains.copy()
        subtree = slice(place, self._end[place])
        values[subtree] = f.value[chosen[subtree]]
        gains[subtree] = np.minimum(others[chosen[subtree]] - values[subtree], 0)
        gains[:place] = -math.inf
        bounds = log_weight + gains
        return _Regions(f.world.copy(), log_weight, values, gains, bounds, place, barred)

    def _solve(self, v: int, limit: float, barred: tuple[int, ...] = ()) -> Engine[None]:
        """Settle the OR node of a variable whose arcs have been weighed."""
        f, space, registers = self._frames, self._space, self._frames.registers
        states = slice(*space.state_start[v : v + 2])
        f.arc[states][list(barred)] = -math.inf
        f.bound[states], f.is_exact[states] = f.arc[states], False
        f.limit[v], f.value[v], f.solution[v], f.turn[v] = limit, 0.0, UNSOLVED, CHOOSING
        registers[kernel.ROOT] = registers[CURRENT] = v
        for allowance in slices():
            registers[WORK:] = 0
            here = kernel.search(space, f, self._cache, min(allowance, _LONGEST_SLICE))
            count_nodes(self._context.stats, *registers[OR_NODES:])
            self._stored += int(registers[STORED])
            self._spent += (work := int(registers[WORK]) + 30_000)
            if self._stored > len(self._cache.entries) // 2:
                self._resize(self._cache.entries, 4 * len(self._cache.entries))
            yield work
            if here == kernel.FINISHED:
                return
            if not space.maximised[here]:
                yield from self._delegate(here)

    def _decode(self, place: int) -> Engine[None]:
        """Assign the best states below a solved variable, and leave each its value and arcs."""
        f, space, end = self._frames, self._space, self._end[place]
        while place < end:
            v = self._chosen[place]
            f.registers[CLOCK] += 1
            f.world[v], f.stamp[v] = f.solution[v], f.registers[CLOCK] * (v != self._root)
            place += 1 + self._descend(f, self._chosen[place + 1 : end], insisting=True)
            if place < end:
                # No subtree is worth more than zero, so none is worth less than all together.
                v = self._chosen[place]
                above = space.parent[v]
                least = f.value[above] - f.arc[space.state_start[above] + f.world[above]]
                for limit in (least - self._guide.rounding - MARGIN, -math.inf):
                    if f.solution[v] == UNSOLVED:
                        yield from self._solve(v, limit)

    def _guessed_world(self, place: int) -> Ints:
        """Return the open path, with the best that the cache and the arcs suggest beside it."""
        f, space = self._frames, self._space
        is_open = np.zeros(self._root + 1, np.bool_)
        v = int(f.registers[CURRENT])
        while v != self._chosen[place]:
            is_open[v := space.parent[v]] = True
        others = self._chosen[place : self._end[place]]
        copy = _frames(space)._replace(world=f.world.copy(), stamp=f.stamp.copy())
        copy.registers[CLOCK] = f.registers[CLOCK]
        self._descend(copy, others[~is_open[others] & (others < self._root)], insisting=False)
        return copy.world[:-1]

    def _descend(self, frames: kernel.Frames, variables: Ints, *, insisting: bool) -> int:
        expect(100 * len(variables))
        return kernel.descend(self._space, frames, self._cache, variables, insisting)

    def _resize(self, entries: Ints | None, slots: int) -> None:
        most = min(self._context.budget.memory / 12 / ENTRY_BYTES, _MOST_SLOTS)
        if entries is None or slots <= most:
            entries = resized(entries, slots)
            self._cache = kernel.Cache(entries, entries.view(np.float64))

    def _delegate(self, here: int) -> Engine[None]:
        """Give the open sum to the schedule for sums, once its search has taken as long as that."""
        f, space = self._frames, self._space
        while not space.maximised[space.parent[here]]:
            here = space.parent[here]
        patience = self._patience.get(here, settings.nodes_of_a_sum)
        if f.registers[CLOCK] - f.entered[here] > patience:
            _, spent = yield from measured(self._sum(here))
            self._spent += spent
            self._patience[here] = spent / _WORK_A_NODE / 2

    def _sum(self, top: int) -> Engine[None]:
        """Solve the OR node above a component of summed variables, as if it had just one state."""
        f, graph, tree = self._frames, self._graph, self._guide.tree
        tables, clusters, maximised = graph.layout.tables, graph.clusters, self._space.maximised
        place, inside = positions(tree.variable)[top], np.zeros(self._root, np.bool_)
        inside[tree.variable[place : tree.end[place]]] = True
        touched = np.logical_or.reduceat(inside[tables.scope], tables.scope_start[:-1])
        own, variables = extracted(tables, np.flatnonzero(touched))
        world = (f.world * maximised)[variables]
        yield 100_000 + 20 * len(tables.scope)
        if (value := self._sums.get(key := np.append(world, top).tobytes())) is None:
            allowed = fixed_at(own.sizes, maximised[variables], world)
            value = yield from self._context.log_sum(simplify(own, allowed))
            # The arcs above hold the messages that leave the component, in place of its sum.
            for message in graph.table(MESSAGE, np.flatnonzero(inside[clusters.variable])).tolist():
                if not inside[scope := clusters.tables.scope_of(message)].any():
                    value -= float(clusters.tables.array(message)[tuple(f.world[scope])])
            if len(self._sums) * (len(key) + 150) > self._context.budget.memory / 64:
                self._sums.clear()
            self._sums[key] = value
        states = slice(*self._space.state_start[top : top + 2])
        f.bound[states], f.is_exact[states] = -math.inf, True
        f.bound[states.start] = value
        f.turn[top], f.registers[CURRENT] = CHOOSING, top
