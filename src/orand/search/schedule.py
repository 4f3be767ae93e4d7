"""The one default schedule for an optimum, however the problem is written.

A problem has a view as tables, and a view as Booleans under inequalities or clauses. Elimination
and soft arc consistency on tables settle what is narrow, or has costs on pairs of states. Linear
bounds and cores on Booleans settle assignments, packings and rotas, whose costs lie on single
states. The structure says which is likely to lead, and the other enters once as much has been spent
as its own start will take. From then on the work goes to the view that has the higher bound.
"""

import math
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from orand.inference.costs.settings import settings
from orand.model.tables import Tables
from orand.problem.booleans import terms_of
from orand.problem.knapsacks import Program
from orand.problem.maxsat import MaxSat
from orand.problem.primitives import Primitives
from orand.problem.soft_inequalities import SHORT, SoftInequalities
from orand.records.incumbent import Incumbent, View
from orand.runtime.arrays import TOP, Ints, owners
from orand.runtime.budget import Budget
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.kernels import expect
from orand.runtime.memory import DoesNotFit
from orand.runtime.turns import Turns
from orand.search.costs.arc_consistency import has_soft_pairs, priced_tables, suits
from orand.search.costs.assignment_bound import widest_all_different
from orand.search.views import (
    BYTES_A_TERM,
    WORK_A_TERM,
    Choices,
    Constrained,
    Form,
    by_booleans,
    by_chains,
    by_propagation,
    by_tables,
    elimination_cost,
)

# Shares of the work, where that of the view with the higher bound is 1.
_LIKELY, _UNLIKELY, _TRAILING = 3, 0.12, 0.04
_TERMS_A_STATE = 30  # past which a relaxation is mostly that of tables, and seldom tight
_FEW_PRICED = 0.25  # of the variables
_TINY = 300  # terms; tables settle so small a problem before the solvers of Booleans have loaded
_SMALL = 5000  # terms of a program whose width is looked at before its relaxation
_LARGE, _HUGE = 100_000, 1_000_000  # terms
_FEW_STATES = 8  # of a variable, under which a constraint's tables are cheap to make
_SAMPLED = 10_000  # entries
_NARROW = 2.0**26  # cluster entries in all, up to which tables are the likeliest to finish
_EASY = 3_000_000  # work on tables that is not worth waiting for
_MOST_LINKS = 10_000  # of the chains of long inequalities, which are made one at a time


def minimise(problem: Form, incumbent: Incumbent, budget: Budget) -> Engine[None]:
    """Prove the incumbent's list, by whichever view of the problem gets there first."""
    schedule = _Schedule(incumbent, budget)
    if isinstance(problem, Constrained):
        schedule.enter_tables(problem)
    else:
        schedule.enter_booleans(problem)
    return schedule.run()


@dataclass
class _Entrant:
    """One view in the schedule, with the lower bound that it has reached by itself."""

    incumbent: View
    prior: float  # its share at first
    start: float  # the work after which its bound says how good it is
    spent: int = 0

    def run(self, engine: Callable[[Incumbent], Engine[None]]) -> Engine[None]:
        with closing(engine(self.incumbent)) as running:
            for work in running:
                self.spent += work
                yield work

    def share(self, whole: Incumbent) -> float:
        """Return 1 for the view that leads. Another's falls with the square of its own gap."""
        if self.spent < self.start + 2 * settings.trial or not whole.lower:
            return self.prior
        gap, own = whole.cutoff - whole.lower, whole.cutoff - self.incumbent.lower
        lead = 1 if own <= gap else min(self.prior, 1) * (max(gap, 1) / own) ** 2
        # A high bound is no sign of a view that will find a first solution.
        return max(lead, _TRAILING if whole.best else min(self.prior, 1))


class _Schedule:
    """The views of one problem. The form in which it was given can always prove it."""

    def __init__(self, incumbent: Incumbent, budget: Budget) -> None:
        self._incumbent, self._budget = incumbent, budget
        self.turns = Turns(lambda: incumbent.proved, budget.threads, wary=True)
        self._refusal: DoesNotFit | None = None  # of a view that has left

    def run(self) -> Engine[None]:
        yield from self.turns.run()
        if self._refusal and not self._incumbent.proved:
            raise self._refusal

    def _while_it_fits(self, engine: Engine[None]) -> Engine[None]:
        try:
            yield from engine
        except DoesNotFit as refusal:
            self._refusal = refusal.with_traceback(None)  # which would keep its tables

    def _enter(
        self,
        engine: Callable[[Incumbent], Engine[None]],
        prior: float = 1,
        after: float = 0,
        start: float = 0,
    ) -> _Entrant:
        entrant = _Entrant(View(self._incumbent), prior, start)
        self.turns.enter(
            self._while_it_fits(entrant.run(engine)),
            partial(entrant.share, self._incumbent),
            after=after,
        )
        return entrant

    def enter_tables(self, problem: Constrained) -> None:
        tables, budget = self._incumbent.tables, self._budget
        if BYTES_A_TERM * len(tables.scope) + 4 * tables.nbytes > budget.memory / 8:
            self.turns.enter(by_tables(problem, budget, self._incumbent))  # Alone, it frees them.
        elif problem.primitives:
            self._enter_both(problem, problem.primitives)
            self.turns.enter(self._price_propagation(problem, self._incumbent), after=1)
        else:
            own = self._enter(partial(by_tables, problem, budget.share(0.9)))
            glance = settings.trial / 3 + 20 * len(tables.values)
            self.turns.enter(self._price_booleans(problem, own), after=glance)
            self.turns.enter(self._price_propagation(problem, self._incumbent), after=5 * glance)

    def _enter_both(self, problem: Constrained, primitives: Primitives) -> None:
        """Under primitives Booleans lead, unless most of their terms would stand for tables."""
        half, tables = self._budget.share(1 / 2), self._incumbent.tables
        as_tables, as_booleans = (partial(view, problem, half) for view in (by_tables, by_booleans))
        terms = terms_of(tables, primitives, self._incumbent.top)
        start = _start_of_booleans(terms)
        if BYTES_A_TERM * terms > half.memory:
            self._enter(partial(by_tables, problem, self._budget))
        elif terms < _TINY:
            self._enter(as_tables)
            self._enter(as_booleans, 1, settings.trial, start)
        elif terms > _LARGE and tables.sizes.max() < _FEW_STATES:
            # So large a problem is likelier to end because it is narrow than by a relaxation.
            self._enter(as_tables, 1, 0, start)
            self._enter(as_booleans, 1, start / 5, start)
        elif terms < _TERMS_A_STATE * tables.sizes.sum():
            self._enter(as_tables, 0.3, start)
            self._enter(as_booleans, 1, 0, start)
        else:
            self._enter(as_tables)
            self._enter(as_booleans, _UNLIKELY, start, start)

    def _price_booleans(
        self, problem: Constrained, own: _Entrant, is_first: bool = True
    ) -> Engine[None]:
        """Enter the view of plain tables as Booleans, if it fits."""
        tables, top, budget = self._incumbent.tables, self._incumbent.top, self._budget.share(0.1)
        stride = len(tables.values) // _SAMPLED | 1
        sample = tables.values[::stride]
        priced = stride * int(((sample > 0) & (sample < top)).sum())
        if is_first and priced > _SAMPLED + 2 * tables.sizes.sum():  # Even pricing it can wait.
            self.turns.enter(
                self._price_booleans(problem, own, False), after=_start_of_booleans(priced)
            )
            return
        terms = terms_of(tables, Primitives(), top)
        start, engine = _start_of_booleans(terms), partial(by_booleans, problem, budget)
        if BYTES_A_TERM * terms < budget.memory:
            if _is_packing(tables, top):
                own.prior = _UNLIKELY
                self._enter(engine, 1, WORK_A_TERM * terms / 2, start)
            else:
                self._enter(engine, _UNLIKELY, start * min(1 + terms / _SMALL, 10), start)
        yield 5 * len(tables.values)

    def _price_propagation(self, problem: Constrained, incumbent: Incumbent) -> Engine[None]:
        """Enter hard arc consistency where few variables have costs, so that bounds say little, or
        where all that have must differ. It shows no bound, and is judged by its solutions."""
        tables = incumbent.tables
        yield 3 * len(tables.values)
        if not suits(tables, incumbent.top, problem.primitives):
            return
        is_priced = priced_tables(tables, incumbent.top)[owners(tables.scope_start)]
        priced = np.flatnonzero(np.bincount(tables.scope[is_priced]))
        yield 10 * len(tables.scope)
        distinct = widest_all_different(tables, incumbent.top, problem.primitives)
        is_assignment = len(priced) > 0 and np.isin(priced, distinct).all()
        if not is_assignment and len(priced) > _FEW_PRICED * len(tables.sizes):
            return
        is_layout = is_assignment and has_soft_pairs(tables, incumbent.top)
        spent, found_at, own = 0, 0, incumbent.cutoff

        def engine() -> Engine[None]:
            nonlocal spent, found_at, own
            found = deque[Ints](maxlen=1)
            view = View(incumbent, found.append)
            with closing(
                by_propagation(problem, distinct, self._budget.share(1 / 8), view)
            ) as running:
                for work in running:
                    spent += work
                    if found:
                        found_at, own = spent, incumbent.cutoff
                        found.clear()
                    yield work

        def share() -> float:
            if is_assignment:  # Without costs on pairs, a relaxation has the better bound.
                return 2 * _LIKELY if is_layout or spent < 3 * settings.trial else _UNLIKELY
            if spent < 8 * (found_at + settings.trial):
                return _LIKELY if problem.primitives else 1
            is_behind = incumbent.best and (not found_at or incumbent.cutoff < own)
            return _TRAILING if is_behind else 0.5 if problem.primitives else 0.2

        self.turns.enter(self._while_it_fits(engine()), share)

    def enter_booleans(self, problem: MaxSat | Program) -> None:
        with off_the_clock():
            from orand.search.programs.portfolio import has_room, minimise_booleans

        own = self._enter(lambda view: minimise_booleans(problem, view, self._budget))
        if self._incumbent.top < TOP and has_room(problem.terms, self._budget):
            after = min(
                _before_tables(problem), 50 * problem.terms + 500 * max(problem.terms - _LARGE, 0)
            )
            self.turns.enter(self._price_choices(problem, own), after=after)

    def _price_choices(self, problem: MaxSat | Program, own: _Entrant) -> Engine[None]:
        """Enter the view as tables over the problem's choices or, if it has none, over chains."""
        incumbent, choices = self._incumbent, None
        if incumbent.count == 1 and incumbent.top > 1 and problem.terms < _HUGE:
            choices = Choices.of(problem, self._budget)
            yield 500_000 + WORK_A_TERM * problem.terms
        is_grouped = choices and choices.tables.sizes.max(initial=0) > 2
        if choices is None or (choices.primitives and not is_grouped):
            # Ordering a huge graph takes longer than it reports.
            share = 2 if (after := _before_tables(problem)) < 1e8 else 0.5
            self.turns.enter(self._price_chains(problem, after), share, after=after)
            return
        engine = partial(choices.minimise, self._budget.share(1 / 2))
        if is_grouped and not choices.primitives:
            propagating = self._price_propagation(Constrained(), choices.reduced(incumbent))
            self.turns.enter(propagating, after=2 * settings.trial)
        if choices.primitives:
            self._enter(engine, _UNLIKELY, _start_of_booleans(problem.terms))
        elif _is_packing(choices.tables, TOP):
            own.start = _start_of_booleans(problem.terms)
            self._enter(engine, _UNLIKELY)
        else:
            own.prior = _UNLIKELY if is_grouped else 1
            self._enter(engine)

    def _price_chains(self, given: MaxSat | Program, after: float) -> Engine[None]:
        """Enter the view as chains if it fits: soon if narrow, and else with a small share."""
        problem, memory = SoftInequalities.of(given), self._budget.memory
        expect(400 * len(problem.inequalities.literal))
        lengths, entries = problem.inequalities.lengths(), problem.table_entries()
        links = int(lengths[lengths > SHORT].sum())
        if links > _MOST_LINKS or entries > memory / 60:
            return
        start = 100 * entries + 30_000 * links
        cost = yield from elimination_cost(problem, min(max(_NARROW, 20 * entries), memory / 32))
        engine = partial(by_chains, problem, self._budget.share(1 / 2))
        if (work := start + 2 * cost + 1) < math.inf:
            share = max(2, 10 * _EASY / work)
            self.turns.enter(partial(engine, self._incumbent), share, after=work - _EASY)
        else:
            share = 0.3 if isinstance(given, MaxSat) and given.soft.number else _UNLIKELY
            self._enter(engine, share, 30_000_000 + 30 * after + 10 * start)


def _start_of_booleans(terms: int) -> float:
    """Return the work after which cores, or a relaxation, should have a fair bound."""
    return 5000 * terms + 5 * settings.trial


def _before_tables(problem: MaxSat | Program) -> float:
    """Return the work that Booleans may do before their width is looked at."""
    terms = problem.terms
    if isinstance(problem, MaxSat):
        return 150 * terms + 500 * max(terms - _LARGE, 0)  # CaDiCaL often ends once it is loaded.
    is_small = terms < _SMALL and problem.inequalities.lengths().max(initial=0) <= SHORT
    return 0 if is_small else min(1500 * terms, 2e8 + 50 * terms)


def _is_packing(tables: Tables, top: int) -> bool:
    """Return whether there are costs on single states, and most else is forbidden pairs."""
    arities = np.diff(tables.scope_start)
    bad, forbidden = (
        np.add.reduceat(flags, tables.start[:-1], dtype=np.int32)
        for flags in (tables.values > 0, tables.values >= top)
    )
    pairs = forbidden[(arities == 2) & (bad == forbidden)].sum()
    return bool((bad > forbidden)[arities == 1].any() and pairs > 2 / 3 * bad[arities > 1].sum())
