"""The views of one problem of optimisation, each with the way back to the form that it came in.

The solvers of Booleans are imported only when a view needs them, since they take long to load.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from orand.model.tables import Tables
from orand.problem.booleans import as_program
from orand.problem.choices import as_choices
from orand.problem.decomposition import tabulated
from orand.problem.knapsacks import Program
from orand.problem.maxsat import MaxSat, program_of
from orand.problem.presolve import with_cliques
from orand.problem.primitives import Primitives
from orand.problem.soft_inequalities import SoftInequalities
from orand.records.incumbent import Incumbent, Reduced
from orand.runtime.arrays import Flags, Ints
from orand.runtime.budget import Budget
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.memory import floored, require
from orand.search.costs import arc_consistency, prices
from orand.search.costs.portfolio import minimise_tables
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill

BYTES_A_TERM, WORK_A_TERM = 300, 300  # of making one view from the other


class Constrained(NamedTuple):
    """The problem of an incumbent's own tables, over the allowed states and under primitives."""

    allowed: Flags | None = None
    primitives: Primitives | None = None

    def states(self, tables: Tables) -> Flags:
        return np.ones(tables.sizes.sum(), np.bool_) if self.allowed is None else self.allowed


Form: TypeAlias = Constrained | MaxSat | Program


def as_tables(
    problem: Constrained, incumbent: Incumbent, budget: Budget
) -> tuple[Incumbent, Flags | None]:
    """Return the incumbent of the same problem in tables alone, and its allowed states.

    It raises DoesNotFit if those tables are too large.
    """
    if not problem.primitives:
        return incumbent, problem.allowed
    tables, count = incumbent.tables, len(incumbent.tables.sizes)
    view = tabulated(tables, problem.states(tables), problem.primitives, floored(budget.memory))
    return Reduced(incumbent, view.tables, lambda world: world[:count]), view.allowed


def by_tables(problem: Constrained, budget: Budget, incumbent: Incumbent) -> Engine[None]:
    """Prove the list by the engines of tables."""
    incumbent, allowed = as_tables(problem, incumbent, budget)
    if problem.primitives:
        needed = incumbent.tables.nbytes + prices.of_least_search(incumbent.tables)
        require(needed, floored(budget.memory), "the search of the global constraints")
        yield 10 * len(incumbent.tables.values) + 10_000 * incumbent.tables.number
    yield from minimise_tables(incumbent, budget, allowed)


def by_propagation(
    problem: Constrained, distinct: Ints, budget: Budget, incumbent: Incumbent
) -> Engine[None]:
    """Prove the list by hard arc consistency, if the view as tables suits that and fits."""
    incumbent, allowed = as_tables(problem, incumbent, budget)
    tables = incumbent.tables
    yield 10 * len(tables.values)
    room = budget.memory // arc_consistency.bytes_of_search(tables, incumbent.cutoff)
    if room and arc_consistency.suits(tables, incumbent.cutoff):
        threads = min(budget.threads, room)
        yield from arc_consistency.maintain_arc_consistency(incumbent, allowed, distinct, threads)


def by_booleans(problem: Constrained, budget: Budget, incumbent: Incumbent) -> Engine[None]:
    """Prove the list of a problem in tables by the engines of Booleans, if those fit."""
    with off_the_clock():
        from orand.inference.linear.relaxation import bytes_of_search
        from orand.search.programs.portfolio import minimise_booleans, viewed

    tables, primitives = incumbent.tables, problem.primitives or Primitives()
    view = as_program(
        tables, problem.states(tables), primitives, incumbent.top, incumbent.count > 1
    )
    if view is not None:
        program, incumbent = viewed(view, incumbent)
        yield WORK_A_TERM * program.terms
        if bytes_of_search(len(program.costs), program.inequalities.lengths()) < budget.memory:
            yield from minimise_booleans(program, incumbent, budget)


class Choices(NamedTuple):
    """Booleans as tables over their choices. A world costs `constant` more once it is lifted."""

    tables: Tables
    primitives: Primitives
    lift: Callable[[Ints], Ints]
    constant: int

    @classmethod
    def of(cls, problem: MaxSat | Program, budget: Budget) -> "Choices | None":
        """Return the view, which keeps one optimum, or None if the problem has few choices."""
        from orand.search.programs.portfolio import pairs_to_look_at

        program, constant, lift = (
            program_of(problem) if isinstance(problem, MaxSat) else (problem, 0, np.copy)
        )
        program = with_cliques(program, pairs_to_look_at(program.terms, budget), False)
        if (view := as_choices(program, budget.memory / 400)) is None:
            return None
        return cls(view.tables, view.primitives, lambda world: lift(view.lift(world)), constant)

    def reduced(self, incumbent: Incumbent) -> Incumbent:
        return Reduced(incumbent, self.tables, self.lift, self.constant)

    def minimise(self, budget: Budget, incumbent: Incumbent) -> Engine[None]:
        return by_tables(Constrained(None, self.primitives), budget, self.reduced(incumbent))


def by_chains(problem: SoftInequalities, budget: Budget, incumbent: Incumbent) -> Engine[None]:
    """Prove the list by tables over the Booleans themselves, if those fit."""
    tables = problem.tables()
    yield 300_000 + 30 * len(tables.values) + 30_000 * (len(tables.sizes) - problem.variables)
    incumbent = Reduced(incumbent, tables, lambda world: world[: problem.variables])
    needed = prices.of_least_search(tables)
    del tables
    if needed <= floored(budget.memory):
        yield from minimise_tables(incumbent, budget)


def elimination_cost(problem: SoftInequalities, limit: float) -> Engine[float]:
    """Return the entries of all the clusters of a greedy order; infinity if they pass the limit."""
    from orand.search.programs.partial_order import scopes_of

    is_short = problem.inequalities.lengths().max(initial=0) < math.log2(limit)
    if not is_short or (scopes := scopes_of(problem.variables, problem.inequalities)) is None:
        return math.inf
    order = yield from min_fill(primal_graph(scopes), limit=limit)
    return order.cost if order else math.inf
