"""Marginal MAP by exact marginals: no assignment outweighs the marginal of any of its states.

Where the best assignment holds a fair share of the sum, this removes most states at once, at the
price of an unconstrained elimination, and what is left is soon cheap enough to sum first. Where it
removes none, a variable from the top of a constrained pseudo tree splits the problem into cases.
"""

import heapq
import itertools
import math
from dataclasses import dataclass

import numpy as np

from orand.inference.beliefs import hosts, variable_marginals
from orand.inference.exact.constrained_elimination import ConstrainedElimination
from orand.inference.exact.elimination import Plan, plan_sum
from orand.problem.problem import Problem, simplify
from orand.runtime.arrays import Flags, Floats, Ints, owners, starts, zeros
from orand.runtime.engine import Engine
from orand.runtime.stopping import heed
from orand.search.max_sum.map_bounds import ceiling, likeliest
from orand.search.max_sum.map_record import MARGIN, MapRecord
from orand.search.max_sum.settings import settings

_USUAL_TABLES = 2000  # beyond which `settings.cheap` grows with the model, as a case's cost does
_GLANCE = 3e6  # work of planning an elimination that may well not be run
_AFFORDABLE = 4e9  # work of exact marginals, early in a search
_DOUBT = 0.65  # the marginal of its likeliest state, for a variable that is best to split on


@dataclass
class _Case:
    bound: float
    allowed: Flags
    stalled: bool = False  # whether its parent's marginals removed no state


class Pruning:
    """The cases of one problem that are still open, of which the highest bound goes first."""

    def __init__(self, record: MapRecord) -> None:
        self._record, self._context, tables = record, record.context, record.tables
        self.scale = max(tables.number / _USUAL_TABLES, 1)
        self._serial, self._cheap = itertools.count(), settings.cheap * self.scale
        self._open: list[tuple[float, int, _Case]] = []
        self._current: _Case | None = None
        # The states of all assignments that could yet be listed.
        self.allowed = np.ones(record.tables.sizes.sum(), np.bool_)
        self._push(_Case(ceiling(tables, record.maximised), self.allowed))
        self.is_split = False
        self.log_sum = math.inf  # over those states, if it is known

    @property
    def open_bound(self) -> float:
        """A bound on every assignment that has not been offered."""
        cases = [*(entry[2] for entry in self._open[:1]), self._current]
        return max((case.bound for case in cases if case), default=-math.inf)

    def run(self) -> Engine[None]:
        """Work until no case is left, or give up at one that is too wide or past the memory."""
        most = self._context.budget.memory / 8 / (400 + len(self.allowed))
        while self.open_bound > self._record.cutoff and len(self._open) < most:
            case = self._current = self._open[0][2]
            heapq.heappop(self._open)
            self._context.stats["nodes"] += 1
            if not (yield from self._settles(case)):
                return
            self._current = None

    def _push(self, case: _Case) -> None:
        heapq.heappush(self._open, (-case.bound, -next(self._serial), case))

    def _settles(self, case: _Case) -> Engine[bool]:
        """Solve a case or replace it by smaller ones, and return whether either could be done."""
        record = self._record
        problem = simplify(record.tables, case.allowed)
        yield 500_000 + 20 * len(record.tables.values)
        if problem.impossible:
            return True
        free = record.maximised[problem.origin.variables]
        if not free.any():
            yield from record.score(problem.origin.lift(zeros(len(free))))
            return True
        share = 0.4 if self._context.stats["nodes"] > 1 else 0.8  # the first is mostly alone
        elimination = ConstrainedElimination(
            problem.tables, free, self._context.budget.share(share)
        )
        if (yield from self._finishes(case, problem, elimination, self._cheap)):
            return True
        plan = yield from self._marginal_plan(problem, free)
        # To go on would take several plans like that one, and more if every domain is large.
        plans = max(30 if case.stalled else 2, problem.tables.sizes[free].min() / 4)
        patience = 5 * self._cheap if plan is None else plans * plan.work
        if (yield from self._finishes(case, problem, elimination, patience)):
            return True
        if plan is None:
            return False
        sums = yield from plan.run(problem.tables.values)
        plan.release()
        log_sum = sums.log_sum + problem.constant + MARGIN
        self.log_sum = self.log_sum if self.is_split else log_sum
        marginals = variable_marginals(problem.tables, sums.beliefs, np.flatnonzero(free))
        highest = np.maximum.reduceat(marginals, starts(problem.tables.sizes)[:-1])
        case.bound = min(case.bound, log_sum + math.log(highest[free].min() + MARGIN))
        if case.bound > record.cutoff:
            yield from record.score(problem.origin.lift(likeliest(marginals, problem.tables.sizes)))
        if case.bound > record.cutoff:
            top = elimination.widest_boundary()
            variable = top[np.abs(highest[top] - _DOUBT).argmin()]
            self._divide(case, problem, log_sum + np.log(marginals + MARGIN), variable)
        return True

    def _finishes(
        self, case: _Case, problem: Problem, elimination: ConstrainedElimination, patience: float
    ) -> Engine[bool]:
        """Solve a case by constrained elimination, if that takes no more work than this."""
        stats = self._context.stats
        if elimination.least_work > patience:
            return False
        if elimination.work == math.inf:
            yield from elimination.plan(_GLANCE)
        if self._cheap < patience < elimination.work < 10 * patience:
            yield from elimination.plan(patience / 10)
        if elimination.work > patience:
            return False
        stats["width"] = max(stats.get("width", 0), elimination.width)

        def report(bound: float) -> None:
            case.bound = min(case.bound, bound)

        return (yield from self._record.finish(problem, elimination, report))

    def _marginal_plan(self, problem: Problem, free: Flags) -> Engine[Plan | None]:
        """Return a plan for exact marginals, if they are affordable."""
        context = self._context
        limit = min(max(_AFFORDABLE, context.spent), context.budget.work_left(0.2))
        beliefs = hosts(problem.tables, np.flatnonzero(free))
        plan = yield from plan_sum(
            problem.tables, context.budget.share(0.4), (), beliefs, most=limit / 8
        )
        if not (plan.fits and plan.work < max(limit, self._cheap)):
            return None
        context.stats["width"] = max(context.stats.get("width", 0), plan.width)
        return plan

    def _divide(self, case: _Case, problem: Problem, bounds: Floats, variable: int) -> None:
        """Drop the states whose bounds rule them out or, if there are none, split on a variable."""
        origin, start = problem.origin, starts(problem.tables.sizes)
        places = origin.state_start[owners(origin.kept_start)] + origin.kept
        allowed = np.zeros_like(case.allowed)
        allowed[places] = True
        states: Ints = places[(np.diff(origin.kept_start) > 1)[owners(origin.kept_start)]]
        free = self._record.maximised[origin.variables][owners(start)]
        if (is_lost := free & (bounds <= self._record.cutoff)).any():
            allowed[states[is_lost]] = False
            self.allowed = self.allowed if self.is_split else allowed
            self._push(_Case(case.bound, allowed))
            return
        self.is_split, own = True, np.arange(start[variable], start[variable + 1])
        for state in own[np.argsort(bounds[own], kind="stable")]:
            heed()
            narrowed = allowed.copy()
            narrowed[states[own]] = own == state
            self._push(_Case(min(case.bound, bounds[state]), narrowed, stalled=True))
