"""The marginals of a Bayesian network a few at a time, each group over its own ancestors.

An unobserved variable joins its parents only while its own marginal is being asked for. So a
network can be far too wide as a whole, and yet narrow for every single question.
"""

import math

import numpy as np

from orand.inference.beliefs import hosts, variable_marginals
from orand.inference.exact.elimination import plan_sum
from orand.inference.settings import settings
from orand.problem.problem import simplify
from orand.problem.relevance import barren_tables, children_of, without
from orand.runtime.arrays import Ints, zeros
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.solvers.sums.exact import Goal

_MOST_WORK = 1e10  # of one group
_ROUNDING = 1e-10


class _Groups:
    def __init__(self, goal: Goal, budget: Budget) -> None:
        self._tables, self._record, self._budget = goal.tables, goal.record, budget
        self.known = np.zeros(len(goal.tables.sizes), np.bool_)
        self.marginals = goal.record.marginals.copy()
        self.log_sum = math.nan

    def answer(self, group: Ints, most: float) -> Engine[float]:
        """Find the marginals of a group and its ancestors, unless that takes more than `most`
        work. Returns the work that it takes."""
        sizes = self._tables.sizes
        allowed = np.ones(sizes.sum(), np.bool_)
        barren = barren_tables(self._tables, allowed, group)
        problem = simplify(*without(self._tables, allowed, barren))
        tables = problem.tables
        yield 500_000 + 10 * len(self._tables.values)
        plan = yield from plan_sum(tables, self._budget, beliefs=hosts(tables), most=most / 20)
        if not plan.fits or plan.work > most:
            return math.inf
        sums = yield from plan.run(tables.values)
        self.log_sum = -math.inf if problem.impossible else sums.log_sum + problem.constant
        if self.log_sum > -math.inf:
            found = ~children_of(self._tables, barren)
            own = problem.origin.lift_states(variable_marginals(tables, sums.beliefs))
            states = np.repeat(found, sizes)
            self.known |= found
            self.marginals[states] = own[states]
            slack = np.where(states, _ROUNDING, 1.0)
            self._record.bound_marginals(own - slack, own + slack)
        return plan.work


def ancestral_marginals(goal: Goal, budget: Budget) -> Engine[None]:
    """Bound the marginals a group at a time, with groups that grow while that costs little. Some
    may still be unknown at the end."""
    groups, tables = _Groups(goal, budget), goal.tables
    base = yield from groups.answer(zeros(0), _MOST_WORK / 10)
    if base == math.inf or groups.log_sum == -math.inf:
        if base < math.inf:
            goal.record.prove(-math.inf)
        return
    wanted = np.arange(len(tables.sizes)) if goal.wanted is None else goal.wanted
    uses = np.bincount(tables.scope, minlength=len(tables.sizes))
    waiting, size = wanted[np.argsort(uses[wanted], kind="stable")], 1  # leaves first
    while len(waiting := waiting[~groups.known[waiting]]):
        cheap = 2 * (base + settings.group_work)
        work = yield from groups.answer(waiting[:size], _MOST_WORK if size == 1 else 2 * cheap)
        if size == 1:
            waiting = waiting[1:]
        size = 2 * size if work <= cheap else max(size // 2, 1)
    if groups.known[wanted].all():
        goal.record.prove(groups.log_sum, groups.marginals)
