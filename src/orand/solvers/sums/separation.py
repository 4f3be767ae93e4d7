"""D-separation: once barren and known variables are gone, only the query's own part matters.

The rest cannot move a posterior, but it can still make the evidence impossible.
"""

import math

import numpy as np

from orand.inference.exact.elimination import plan_sum
from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.problem.problem import Problem
from orand.problem.restriction import Restriction
from orand.runtime.arrays import Flags, Ints, owners, starts
from orand.runtime.budget import Budget
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.structure.graph import depth_first, primal_graph


def _part(tables: Tables, chosen: Flags) -> Tables:
    """The tables over some variables, which no table joins to the others."""
    own = tables.select(np.flatnonzero(chosen[tables.scope[tables.scope_start[:-1]]]))
    return own._replace(sizes=tables.sizes[chosen], scope=starts(chosen)[own.scope])


def separate(problem: Problem, wanted: Ints) -> tuple[Problem, Tables | None]:
    """Return the parts that hold the wanted variables, and the others if they have any zeros."""
    tables, origin = problem.tables, problem.origin
    related = np.isin(origin.variables, wanted)
    if problem.impossible or related.all():
        return problem, None
    graph = primal_graph(tables)
    related[depth_first(graph.start, graph.neighbour, np.flatnonzero(related))[0]] = True
    if related.all():
        return problem, None
    owner = owners(origin.kept_start)
    stays = ~np.isin(owner, origin.variables[~related])
    stays[origin.kept_start[:-1]] = True
    allowed = np.zeros(origin.state_start[-1], np.bool_)
    allowed[(origin.state_start[owner] + origin.kept)[stays]] = True
    others = _part(tables, ~related)
    smaller = Problem(
        _part(tables, related),
        0.0,
        Restriction.of(np.diff(origin.state_start), allowed),
        is_whole=False,
    )
    return smaller, others if others.values.min() == -math.inf else None


def is_possible(tables: Tables, budget: Budget) -> Engine[bool]:
    """Return whether some world has weight."""
    plan = yield from plan_sum(tables, budget, most=settings.quick_check / 10)
    if plan.fits and plan.work < settings.quick_check:
        return (yield from plan.run(tables.values)).log_sum > -math.inf
    with off_the_clock():
        from orand.propagation.table_oracle import possible_world

    return (yield from possible_world(tables, seed=budget.seed)) is not None
