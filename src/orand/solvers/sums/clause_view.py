"""A sum as weighted clauses: the ways to and from tables, and its reduction.

Each view has a record of its own, which relays what engines prove to the record that was asked for.
"""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.propagation.reduction import (
    Reduction,
    bytes_to_reduce,
    propagated,
    reduced,
    with_defined_shown,
)
from orand.propagation.weighted_clauses import WeightedClauses, encoded, shortened, tabulated
from orand.records.relay import Relay, WayBack
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Flags, Ints, Numbers, full, owners, starts
from orand.runtime.budget import Budget
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.memory import floored
from orand.search.counting.branching import BranchingOrder, clause_scopes
from orand.search.counting.component_search import bytes_to_search
from orand.search.counting.recursive_conditioning import RecursiveConditioning
from orand.solvers.sums.exact import Goal

if TYPE_CHECKING:
    from orand.sampling.stratified import Tours

_MOST_PLANNING = 1e9  # work, for the tables of clauses; search is the likelier to finish
_ORDER_MEMORY = 0.3  # of a search's


@dataclass(frozen=True)
class ClauseGoal:
    """A formula, and the record in which its sum is wanted. Each variable has two states."""

    formula: WeightedClauses
    record: SumRecord
    needed: Flags  # the variables that resolution must leave, for their marginals or their samples
    reserve: Callable[[float, float], None] = lambda held, passing: None  # as an inquiry's
    source: tuple[Tables, Ints] | None = None  # weighted tables, and the variable of each Boolean
    solution: Ints | None = None  # a literal for each variable, once the formula is reduced

    @classmethod
    def of_tables(cls, goal: Goal) -> "ClauseGoal":
        tables = goal.tables
        formula, constant, literal, owner = encoded(tables)
        state_start, kind = starts(tables.sizes), np.min_scalar_type(tables.sizes.max())
        state = (np.arange(len(literal)) - state_start[owners(state_start)]).astype(kind)

        def states_of(worlds: Numbers) -> Numbers:
            taken = worlds[literal >> 1] == (literal & 1)[:, None]
            return np.maximum.reduceat(taken * state[:, None], state_start[:-1])

        way = WayBack(lambda each: each[literal], states_of, constant)
        record = Relay(goal.record, full(len(owner), 2), way)
        needed = np.full(len(owner), record.wants_marginals)
        needed &= goal.wanted is None or np.isin(owner, goal.wanted)
        source = (tables, owner) if formula.soft().clauses.number else None
        return cls(formula, record, needed, source=source)

    def as_tables(self, memory: int) -> Goal | None:
        """Return the view as tables, unless a variable is hidden or the tables do not fit."""
        if (tables := tabulated(self.formula, memory)) is None:
            return None
        record = Relay(self.record, tables.sizes, first_variables(len(self.needed)))
        return Goal(tables, record, np.flatnonzero(self.needed), planning=_MOST_PLANNING)

    def propagated(self) -> "Engine[ClauseGoal | None]":
        """Return the view that unit resolution leaves, or None if that has proved the record."""
        self.reserve(2 * self.formula.nbytes, 2 * self.formula.nbytes)
        formula, count = shortened(self.formula, settings.longest_searched), len(self.needed)
        gates = len(formula.shown) - count
        if not gates:
            return self._after(propagated(Reduction.of(formula, self.needed)))
        record = Relay(self.record, full(count + gates, 2), first_variables(count))
        needed = np.append(self.needed, np.zeros(gates, np.bool_))
        longer = ClauseGoal(formula, record, needed, self.reserve)
        return longer._after(propagated(Reduction.of(formula, needed)))

    def reduced(self, budget: Budget) -> "Engine[ClauseGoal | None]":
        """Return the view that reduction leaves of a propagated one, or None if that has proved the
        record."""
        self.reserve(0, bytes_to_reduce(self.formula))
        start = Reduction.of(self.formula, self.needed)
        # An order that is made from the source's tables splits only clauses that lie within them.
        keep_graph = self.source is not None
        reducing = reduced(start, budget.memory, budget.seed, keep_graph, budget.threads)
        after = yield from self._after((yield from reducing))
        if after:
            self.reserve(bytes_to_search(after.formula), 0)
        return after

    def reduce_and(
        self, engine: "Callable[[ClauseGoal, Budget], Engine[None]]", budget: Budget
    ) -> Engine[None]:
        """Reduce the formula, and run one engine on what is left."""
        smaller = yield from self.propagated()
        if smaller and (smallest := (yield from smaller.reduced(budget))):
            yield from engine(smallest, budget)

    def _after(self, reduction: Reduction | None) -> "Engine[ClauseGoal | None]":
        if reduction is None:
            self.record.prove(-math.inf)
            return None
        draws = self.record.draws

        def lift(worlds: Numbers) -> Numbers:
            assert draws
            return reduction.lift_worlds(worlds, draws.random)

        way = WayBack(reduction.lift_marginals, lift, reduction.constant, reduction.doublings)
        record = Relay(self.record, full(len(reduction.origin), 2), way)
        if not len(reduction.origin):
            yield from record.prove_empty()
            return None
        record.bound_nearly(*reduction.bounds())
        return dataclasses.replace(
            self,
            formula=reduction.formula,
            record=record,
            needed=reduction.needed,
            source=self.source and (self.source[0], self.source[1][reduction.origin]),
            solution=reduction.solution,
        )

    def search(self, budget: Budget) -> Engine[None]:
        """Prove the record by recursive conditioning. Weighted tables show its order better than
        their many soft clauses do."""
        scopes, owner = self.source or (clause_scopes(self.formula), None)
        order = BranchingOrder(scopes, budget.seed, floored(budget.memory) * _ORDER_MEMORY, owner)
        rest = budget.share(1 - _ORDER_MEMORY)
        formula = yield from with_defined_shown(self.formula, rest.memory)
        yield from RecursiveConditioning(formula, self.record, order, rest, self.solution).run()

    def tours(self, seed: int) -> "Tours":
        """Return the sampler of a reduced formula."""
        with off_the_clock():
            from orand.sampling.stratified import Tours

        assert self.solution is not None
        return Tours(self.formula, self.solution, seed)

    def bytes_to_tour(self) -> int:
        clauses = self.formula.clauses
        return 300 * len(self.needed) + 80 * clauses.number + 30 * len(clauses.literals)


def first_variables(count: int) -> WayBack:
    """Return the way back to Booleans from a view that has more, which are functions of them."""
    return WayBack(lambda each: each[: 2 * count], lambda worlds: worlds[:count])
