"""The one schedule for sums, counts, marginals and samples, whatever the model was written as.

A sum has two views. Its tables serve elimination, and the bounds and particles of join graphs. Its
clauses serve reduction, search by components, and tours of the search tree. Either is made from
the other when it suits, and their engines take turns until one has proved all that is wanted.

Where the weights are many, elimination leads, and search joins if there are many zeros too. Where
the model is logic, search leads, and estimates get their share only as the time runs down.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from orand.inference.exact.elimination import bookkeeping, plan_sum
from orand.inference.exact.plan import NoPlan, Plan
from orand.inference.exact.slicing import HOPELESS
from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.problem.determinism import bytes_as_clauses, has_many_zeros, is_logical
from orand.problem.relevance import has_barren_variables
from orand.records.relay import without_digits
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Floats, Ints
from orand.runtime.budget import Budget, work_in
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import SLICE, Engine, Task
from orand.runtime.memory import floored
from orand.runtime.turns import Turns
from orand.solvers.sums.exact import (
    Goal,
    count_whole,
    eliminate_if_narrow,
    follow,
    planned,
    search_of,
)
from orand.solvers.sums.shares import TOURS, Shares
from orand.structure.graph import primal_graph
from orand.structure.pseudo_tree import pseudo_tree

if TYPE_CHECKING:
    from orand.solvers.sums.clause_view import ClauseGoal

_EXACT_MEMORY = 0.7  # of the tables' engines
_SEARCH_MEMORY = 0.55  # where the clauses are the only view at first
_LOCAL_SHARE, _LOCAL_MEMORY = 0.4, 0.1  # of what the other bounds get
_CLAUSES_A_TABLE = 4  # up to which tables of logic are no more than their clauses
_NARROW = 100  # entries of clusters, for each place in the scopes, that cost less than reduction
_NOT_RACED = 5  # the work of a plan that search does not race, in head starts of logic


def least_to_bound(tables: Tables) -> int:
    """Return the bytes of the smallest join graph and its order. No search takes more to begin."""
    return 260 * len(tables.scope) + 70 * len(tables.values)


def _head_start(goal: Goal, budget: Budget, least: float) -> float:
    """Return the work of planning that comes before other engines begin."""
    return min(max(least, settings.planning_a_table * goal.tables.number), budget.work_left(0.05))


def brief_joint(goal: Goal, budget: Budget, variable: int) -> Engine[Floats | None]:
    """Return the log sum for each state of a variable, if one brief elimination gives it. Of logic
    it must be very brief, since search is often far quicker."""
    most, brief = _head_start(goal, budget, settings.head_start), settings.brief
    if is_logical(goal.tables):
        most, brief = most / 4, brief / 10
    planning = Task(plan_sum(goal.tables, budget, [variable], stage=goal.stage, most=most / 2))
    if not (yield from planning.advance(most)):
        return None
    plan = planning.result
    if not plan.fits or plan.work > min(brief, budget.work_left(0.25)):
        return None
    goal.record.stats.update(width=plan.width, height=plan.height)
    return (yield from plan.run(goal.tables.values)).log_joint


class _Schedule:
    def __init__(self, record: SumRecord, budget: Budget, gap: float) -> None:
        self._record, self._budget, self._gap = record, budget, gap
        self._turns = Turns(lambda: record.exact)
        self._shares = Shares(record, budget, gap, beside_plan=3.0 if gap else 1.0)
        self._order: Ints | None = None
        self._rest = budget  # of the bounds
        self._elimination: Engine[None] | None = None
        self._company: list[Engine[None]] = []  # which a brief plan sends away
        self._last_resort: Callable[[], Engine[None]] | None = None  # for samples

    def of_tables(self, goal: Goal) -> Engine[None]:
        if goal.record.whole and (entries := len(goal.tables.values)) > settings.large_model:
            most = _NARROW * len(goal.tables.scope) + 4 * entries
            yield from eliminate_if_narrow(goal, self._budget, most)
        self._last_resort = lambda: weighted_worlds(goal, self._budget)
        if not self._enter_tables(goal, self._budget) or goal.record.whole:
            after = _head_start(goal, self._budget, settings.logic_head_start)
            self._turns.enter(self._if_logical(goal), after=after)
        yield from self._run()

    def of_clauses(self, goal: "ClauseGoal") -> Engine[None]:
        self._shares.logical = True
        self._turns.enter(self._enter_clauses(goal, self._budget, is_alone=True))
        return self._run()

    def _run(self) -> Engine[None]:
        yield from self._turns.run()
        if not self._record.exact and self._record.draws and self._last_resort:
            yield from self._last_resort()

    def _join(
        self, engine: Engine[None], share: float | Callable[[], float], after: float = 0
    ) -> None:
        self._company.append(engine)
        self._turns.enter(engine, share, after=after)

    def _dismiss_company(self) -> None:
        while self._company:
            self._company.pop().close()  # which frees its memory

    # Tables.

    def _enter_tables(self, goal: Goal, budget: Budget) -> bool:
        """Enter elimination, and after its head start the bounds. Return whether there is so little
        memory that no other engine can begin until it has given up."""
        own = bookkeeping(goal.tables, goal.record.wants_marginals or bool(goal.record.draws))
        room = floored(0.9 * budget.memory) - least_to_bound(goal.tables)
        self._rest, is_crowded = budget.share(1 - _EXACT_MEMORY), own / 2 > room
        bounds = self._bounds(goal, rest := self._rest)

        def eliminate() -> Engine[None]:
            if (yield from self._eliminate(goal, budget, is_tight=own > room)):
                return
            self._shares.beside_plan = 1.0
            rest.memory_cap = rest.memory + int(_EXACT_MEMORY * budget.memory)
            if not goal.record.whole:
                goal.reserve(0, least_to_bound(goal.tables))
                if is_crowded:
                    self._join(bounds, self._shares.bounding)

        if not is_crowded:
            head_start = _head_start(goal, budget, settings.head_start)
            after = settings.before_estimates if self._shares.logical else head_start
            self._join(bounds, self._shares.bounding, after)
        self._elimination, self._shares.has_tables = eliminate(), True
        self._turns.enter(self._elimination, self._shares.eliminating)
        return is_crowded

    def _eliminate(self, goal: Goal, budget: Budget, is_tight: bool) -> Engine[bool]:
        """Plan, and run the plan unless that is hopeless. Return whether it ran. If memory
        `is_tight`, the others' bookkeeping has no room beside a plan that runs."""
        part = 1.0 if is_tight else _EXACT_MEMORY
        if goal.record.whole:
            return (yield from count_whole(goal, budget.share(part), settings.most_clusters))
        planning, patience = Task(planned(goal, budget, part)), self._patience()
        while not (yield from planning.advance(SLICE if goal.record.draws else math.inf)):
            if planning.spent >= 0.4 * patience or self._is_late():
                planning.close()
                return False
        engine, work = self._cheapest(planning.result, goal, budget.share(part))
        left = budget.work_left()
        brief = min(settings.brief / (10 if self._gap else 1), 0.25 * left)
        if not work < (self._patience() if goal.record.draws else min(1.5 * left, HOPELESS)):
            return False
        self._shares.price = work
        # On a huge model the others take longer to begin than a narrow plan takes to run.
        if work < max(brief, settings.planning_a_table * goal.tables.number) or is_tight:
            self._dismiss_company()
        else:
            self._shares.beside_plan = (
                0.5 if self._gap or work > min(0.5 * left, 100 * settings.brief) else 0.05
            )
        yield from engine
        return True

    def _cheapest(self, plan: Plan, goal: Goal, budget: Budget) -> tuple[Engine[None], float]:
        """Return an exact engine and its work. A plan slices the whole model at once, so AND/OR
        search, which takes its parts one by one, may be cheaper."""
        if isinstance(plan, NoPlan):
            return follow(plan, goal, self._budget), math.inf
        self._order = plan.order
        work = plan.work if plan.fits else math.inf
        is_slow = work > settings.brief and (plan.cutset or not plan.fits)
        if is_slow and plan.width < 64 and not goal.record.draws:
            search = search_of(
                goal, pseudo_tree(primal_graph(goal.tables), plan.order), budget, None
            )
            if search.work < work:
                return search.run(goal), search.work
        return follow(plan, goal, self._budget), work

    def _bounds(self, goal: Goal, budget: Budget) -> Engine[None]:
        """Enter the engines that suit weighted tables, and then run the rounds of bounds."""
        with off_the_clock():
            from orand.inference.approximate.local_bounds import local_bounds
            from orand.solvers.sums.ancestral_marginals import ancestral_marginals
            from orand.solvers.sums.rounds import Rounds

        tables, record = goal.tables, goal.record
        roomy = floored(self._budget.memory) > 1.5 * least_to_bound(tables)
        by_ancestors = roomy and record.wants_marginals and has_barren_variables(tables)
        by_zeros = not self._shares.logical and has_many_zeros(tables)
        by_zeros = by_zeros and bytes_as_clauses(tables) <= floored(budget.memory // 3)
        if record.draws:
            budget = self._budget.share(0.5)  # there are no bounds to make room for
        elif by_ancestors or by_zeros:
            budget = budget.share(1 / (1 + by_ancestors + by_zeros))
        if by_ancestors:  # it often ends at once, and then the others are never loaded
            groups = ancestral_marginals(goal, budget)
            self._shares.urgent = True
            yield from Task(groups).advance(min(settings.brief / 3, budget.work_left(0.1)))
            self._shares.urgent = False
            self._join(groups, 3.0)
        if by_zeros:
            clauses = self._enter_clauses(_clauses_of(goal), budget, is_alone=False)
            self._join(clauses, lambda: self._shares.searching(0))
        if record.wants_marginals:
            nearby = local_bounds(tables, record, goal.wanted, budget.share(_LOCAL_MEMORY))
            self._join(nearby, lambda: _LOCAL_SHARE * self._shares.bounding())
        if not record.draws:
            own = without_digits(record, tables.sizes)
            yield from Rounds(tables, own, budget, self._order).run()

    # Clauses.

    def _if_logical(self, goal: Goal) -> Engine[None]:
        """Let search lead if the tables are logic. If they are no more than clauses they give way
        to those altogether, so that a formula takes as long however it is written."""
        tables, budget = goal.tables, self._budget
        if goal.record.whole:
            goal.reserve(0, bytes_as_clauses(tables))
        elif (
            self._shares.price < _NOT_RACED * _head_start(goal, budget, settings.logic_head_start)
            or not is_logical(tables)
            or bytes_as_clauses(tables) > floored(budget.memory // 8)
        ):
            return
        clauses, self._shares.logical = _clauses_of(goal), True
        is_few = clauses.formula.clauses.number <= _CLAUSES_A_TABLE * tables.number
        is_alone = is_few and tables.sizes.max() == 2 and self._shares.price == math.inf
        # Barren variables, which spare each marginal most of a network, would not show in clauses.
        is_alone = is_alone and not (goal.record.wants_marginals and has_barren_variables(tables))
        if is_alone and self._elimination:
            self._dismiss_company()
            self._elimination.close()
        else:
            budget = self._rest.share(0.8)
            self._rest.memory_cap = self._rest.memory - budget.memory
        yield 100 * len(tables.values)
        yield from self._enter_clauses(clauses, budget, is_alone)

    def _enter_clauses(self, given: "ClauseGoal", budget: Budget, is_alone: bool) -> Engine[None]:
        """Reduce a formula, and enter its engines. If it `is_alone`, its tables' engines too."""
        if (goal := (yield from given.propagated())) is None:
            return
        if is_alone and (size := len(goal.formula.clauses.literals)) > settings.large_model:
            if tables := goal.as_tables(budget.memory // 3):
                yield from eliminate_if_narrow(tables, budget.share(5 / 6), _NARROW * size)
            del tables
        if self._record.exact or (goal := (yield from goal.reduced(budget))) is None:
            return
        search = Task(goal.search(budget.share(_SEARCH_MEMORY if is_alone else 0.9)))
        if (yield from search.advance(settings.first_search)):
            return
        enter = self._turns.enter if self._shares.logical else self._join
        enter(self._search(search), lambda: self._shares.searching(search.spent))
        if is_alone:
            self._last_resort = lambda: goal.tours(budget.seed).draw(goal.record)
            if tables := goal.as_tables(budget.memory // 8):
                rest = budget.share(1 - _SEARCH_MEMORY - 0.1)
                if least_to_bound(tables.tables) < floored(rest.memory):
                    self._enter_tables(tables, rest)
        if not goal.record.draws and goal.bytes_to_tour() < floored(budget.memory / 10):
            self._join(
                _estimate(goal, budget.seed), self._shares.touring, settings.before_estimates
            )

    def _search(self, search: Task[None]) -> Engine[None]:
        """Run the search to its end. For samples it gives up in time for weighted ones."""
        record, budget = self._record, self._budget
        try:
            while not (yield from search.advance(SLICE)):
                is_long = budget.time == math.inf and search.spent > self._patience() / 3
                if record.draws and record.lower < record.upper and (self._is_late() or is_long):
                    return
        finally:
            search.close()

    def _is_late(self) -> bool:
        """Return whether the rest of the time must be kept for weighted samples."""
        return self._budget.elapsed() > 0.7 * self._budget.time

    def _patience(self) -> float:
        """Return the work that exact samples may take, before weighted ones are drawn instead."""
        budget = self._budget
        return 0.7 * (budget.work_left() if budget.time < math.inf else work_in(settings.patience))


def _clauses_of(goal: Goal) -> "ClauseGoal":
    with off_the_clock():
        from orand.solvers.sums.clause_view import ClauseGoal

    return ClauseGoal.of_tables(goal)


def _estimate(goal: "ClauseGoal", seed: int) -> Engine[None]:
    yield from goal.tours(seed).estimate(goal.record, TOURS)


def weighted_worlds(goal: Goal, budget: Budget, i_bound: int | None = None) -> Engine[None]:
    """Give the record independent weighted worlds from particle filters."""
    with off_the_clock():
        from orand.solvers.sums.anytime import draw_by_particles

    goal.reserve(0, least_to_bound(goal.tables))
    return draw_by_particles(goal.tables, goal.record, budget, i_bound)


def auto(goal: "Goal | ClauseGoal", budget: Budget, gap: float) -> Engine[None]:
    """Run the engines that suit until the record is exact."""
    schedule = _Schedule(goal.record, budget, gap)
    return schedule.of_tables(goal) if isinstance(goal, Goal) else schedule.of_clauses(goal)
