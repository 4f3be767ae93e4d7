"""Large-neighbourhood search: a random cutset keeps its states, and the rest is solved exactly.

The part that is left has low width, so elimination solves it, and often holds most of the
variables (Hamze and de Freitas, 2004; Selby, 2014). Fusion (Lempitsky et al., 2010) is the same
step with each variable held to the states that it has in two worlds. Where domains are too
large for any but the thinnest parts, a small dense part is searched instead, as in variable
neighbourhood search (Ouali et al., 2020).
"""

import numpy as np

from orand.inference.costs.min_sum import eliminate
from orand.model.tables import Tables
from orand.problem.problem import simplify
from orand.problem.restriction import Restriction, fixed_at
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import Ints, ints, starts
from orand.runtime.engine import Engine, Task
from orand.search.costs.dynamic_order import dynamic_search
from orand.search.costs.reduction import scaled
from orand.search.costs.static_order import Style
from orand.structure.buckets import bucket_scheme
from orand.structure.graph import Graph, primal_graph
from orand.structure.min_fill import min_fill


class Neighbourhoods:
    def __init__(self, incumbent: Incumbent, tables: Tables, seed: int, memory: float) -> None:
        """`tables` are the incumbent's, softened."""
        self._incumbent, self._memory, self._seed = incumbent, memory, seed
        self._tables, self._graph = tables, primal_graph(tables)
        self._state_start = starts(tables.sizes)[:-1]
        self._rng = np.random.default_rng(seed)
        self._steps = 0
        self._reach = 6.0  # the size of a dense part

    def cost(self, world: Ints) -> int:
        """Return a world's cost, with a finite one for what is forbidden."""
        return int(self._tables.entries_at(world).sum())

    def improve(self, world: Ints, bits: float) -> Engine[Ints]:
        """Return a world that is no worse, through clusters of at most this many bits."""
        world = yield from self._solve_part(self._tables, self._graph, world, bits)
        self._incumbent.offer(world)
        return world

    def rebuild(self, world: Ints, work: float) -> Engine[Ints]:
        """Return a world that is no worse, by search of a dense part that suits this work."""
        part = self._around(self._tables, world, self._dense_part(world))
        if not self._fits(part, self._tables):
            self._reach = max(0.7 * self._reach, 2)
            yield 1_000_000
            return world
        problem = simplify(part.apply(self._tables), propagate=False)
        local = Incumbent(problem.tables, self.cost(world) - int(problem.constant))
        inner = scaled(local)
        search = Task(dynamic_search(inner, Style(), self._memory, np.arange(len(part.variables))))
        finished = yield from search.advance(work)
        yield 1_000_000 + 100 * len(self._tables.scope)
        self._reach = min(max(self._reach * (1.1 if finished else 0.85), 2), len(world))
        if local.best:
            world = part.lift(local.best[0].world)
            self._incumbent.offer(world)
        return world

    def _dense_part(self, world: Ints) -> Ints:
        """Return variables around a costly table that have many neighbours among themselves."""
        tables, rng = self._tables, self._rng
        costs = tables.entries_at(world)
        # Half the time a small cost is as likely as a large one, or it would never be mended.
        odds = np.sqrt(costs) + 1 if rng.random() < 0.5 else (costs > 0) + 1e-3
        pull = np.zeros(len(world))
        pull[tables.scope_of(int(rng.choice(tables.number, p=odds / odds.sum())))] = 1
        luck, chosen = rng.uniform(0.3, 1, len(world)), []
        for _ in range(int(self._reach)):
            chosen.append(v := int(np.argmax(pull * luck)))
            pull[self._graph.neighbours(v)] += 1
            pull[v] = -np.inf
        return ints(chosen)

    def fuse(self, world: Ints, other: Ints, bits: float) -> Engine[Ints]:
        """Return a world that is no worse than the first, with states from both."""
        allowed = np.zeros(int(self._tables.sizes.sum()), np.bool_)
        allowed[self._state_start + world] = allowed[self._state_start + other] = True
        choice = Restriction.of(self._tables.sizes, allowed)
        if len(choice.variables) and self._fits(choice, self._tables):
            tables = choice.apply(self._tables)
            start = (world > other)[choice.variables].astype(np.int64)
            fused = yield from self._solve_part(tables, primal_graph(tables), start, bits)
            world = choice.lift(fused)
            self._incumbent.offer(world)
        return world

    def _fits(self, part: Restriction, tables: Tables) -> bool:
        """Return whether a few copies of the part's tables fit the memory."""
        room = self._memory / 32 + 4 * len(tables.scope)
        return len(tables.values) <= room or part.entries(tables) <= room

    @staticmethod
    def _around(tables: Tables, world: Ints, free: Ints) -> Restriction:
        """Return the restriction that fixes all but the free variables as in a world."""
        is_fixed = np.ones(len(world), np.bool_)
        is_fixed[free] = False
        return Restriction.of(tables.sizes, fixed_at(tables.sizes, is_fixed, world))

    def _solve_part(self, tables: Tables, graph: Graph, world: Ints, bits: float) -> Engine[Ints]:
        """Return the best world that agrees with this one on a random cutset."""
        self._steps += 1
        cap = np.maximum(np.log2(tables.sizes), bits)
        limit = self._memory / 8
        order = yield from min_fill(graph, self._steps, self._seed, cap=cap, cut=True, limit=limit)
        if order is None:
            return world
        part = self._around(tables, world, order.variables)
        if not self._fits(part, tables):
            return world
        narrow = part.apply(tables)
        buckets = bucket_scheme(narrow, np.searchsorted(part.variables, order.variables))
        yield 400_000 + 100 * len(tables.scope) + 3 * len(narrow.values)
        solved = yield from eliminate(narrow, buckets)
        # Ties fall at random, so that search drifts across a plateau.
        return part.lift(solved.complete(self._rng.integers(narrow.sizes)))
