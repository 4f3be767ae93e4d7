"""Large-neighbourhood search for marginal MAP: free some variables, and solve for them exactly.

Only the components of the summed variables that border on the freed ones can change their sums, so
a step reads those alone, and adds its gain to the weight of the assignment that it started from.
"""

import itertools
import math

import numpy as np

from orand.inference.exact.constrained_elimination import ConstrainedElimination
from orand.model.tables import Tables
from orand.problem.problem import simplify
from orand.problem.restriction import fixed_at
from orand.runtime.arrays import Flags, Ints, distinct, ints, runs
from orand.runtime.engine import Engine, Task
from orand.search.max_sum.map_record import MapContext, heaviest
from orand.structure.components import components, extracted
from orand.structure.graph import Graph, primal_graph

_STEP_WORK, _MOST_WORK = 1e7, 1e10
_GROWTH = 1.02  # of the work of a step, after one that gains nothing
_LEAST_GAIN = 1e-6
_LUCK = 1e-7  # added at random to logarithms, so that ties fall differently at each step
_MOST_LAYERS = 2000  # of a neighbourhood


class Neighbourhoods:
    """Steps over simplified tables of logarithms, whose size follows what the work allows."""

    def __init__(self, tables: Tables, maximised: Flags, context: MapContext) -> None:
        self._tables, self._maximised, self._context = tables, maximised, context
        self._graph, self._random = primal_graph(tables), np.random.default_rng(context.budget.seed)
        self._component = components(tables, ~maximised)[1]  # of each table
        self._size, self._allowance = 4, _STEP_WORK

    def step(self, world: Ints) -> Engine[list[tuple[float, Ints]]]:
        """Return the best assignments near a possible one, each after what it gains over that."""
        found: list[tuple[float, Ints]] = []
        free = _neighbourhood(self._graph, self._maximised, self._size, self._random)
        tables, variables = extracted(self._tables, self._tables_around(free))
        fixed = (self._maximised & ~free)[variables]
        problem = simplify(tables, fixed_at(tables.sizes, fixed, world[variables]))
        open_ = free[variables][problem.origin.variables]
        yield 800_000 + 30 * len(self._tables.scope) + 5 * len(tables.values)

        def solve() -> Engine[None]:
            summed = yield from elimination.run()
            present = problem.origin.nearest(world[variables])[open_]
            before = math.fsum(summed.entries_at(present).tolist())
            changed = variables[problem.origin.variables[open_]]
            first_state = problem.origin.kept_start[problem.origin.variables[open_]]

            def keep(_: float, states: Ints) -> None:
                better = world.copy()
                better[changed] = problem.origin.kept[first_state + states]
                found.append((math.fsum(summed.entries_at(states).tolist()) - before, better))

            luck = self._random.random(len(summed.values)) * _LUCK
            yield from heaviest(summed._replace(values=summed.values + luck), self._context, keep)

        is_quick = True
        if open_.any():
            budget = self._context.budget.share(0.2)
            elimination = ConstrainedElimination(problem.tables, open_, budget)
            is_quick = (
                elimination.least_work <= self._allowance
                and (yield from elimination.plan(self._allowance / 4)) <= self._allowance
                and (yield from Task(solve()).advance(4 * self._allowance))
            )
        if is_quick:
            self._size = min(self._size + 1 + self._size // 8, int(self._maximised.sum()))
        elif self._size > 3:
            self._size = self._size * 3 // 4
        else:
            self._size, self._allowance = max(self._size - 1, 1), 1.5 * self._allowance
        if any(gain > _LEAST_GAIN for gain, _ in found):
            self._allowance = max(self._allowance / 2, _STEP_WORK)
        else:
            self._allowance = min(_GROWTH * self._allowance, _MOST_WORK)
        return found

    def _tables_around(self, free: Flags) -> Ints:
        """Return the tables of the free variables, and of the components that those touch."""
        tables, component = self._tables, self._component
        touched = np.logical_or.reduceat(free[tables.scope], tables.scope_start[:-1])
        return np.flatnonzero(touched | (np.isin(component, component[touched]) & (component >= 0)))


def _neighbourhood(graph: Graph, maximised: Flags, size: int, random: np.random.Generator) -> Flags:
    """Return up to this many maximised variables, breadth first from random ones."""
    reached = np.zeros(len(maximised), np.bool_)
    free, frontier = reached.copy(), np.zeros(0, np.int64)
    seeds = iter(random.permutation(np.flatnonzero(maximised)).data)
    for _ in range(_MOST_LAYERS):
        if not len(frontier):
            frontier = ints(list(itertools.islice((v for v in seeds if not reached[v]), 1)))
        if size <= 0 or not len(frontier):
            break
        reached[frontier] = True
        chosen = random.permutation(frontier[maximised[frontier]])[:size]
        free[chosen], size = True, size - len(chosen)
        around = graph.neighbour[runs(graph.start, frontier)[1]]
        frontier = distinct(around[~reached[around]])
    return free
