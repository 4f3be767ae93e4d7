"""The engines of the view as tables.

No one bound wins. Mini-buckets along a pseudo tree do well where the graph is narrow or the costs
are frustrated, soft arc consistency with a dynamic order where domains are large or zeros many.
So both run, beside a search for solutions, and the one with the higher bound gets more work.
"""

import math
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from orand.inference.costs.min_sum import descend
from orand.inference.costs.settings import settings
from orand.model.tables import Tables
from orand.records.incumbent import Incumbent, Reduced, View
from orand.runtime.arrays import TOP, Flags, Ints
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine, Task
from orand.runtime.memory import floored
from orand.runtime.turns import Turns
from orand.search.costs import prices
from orand.search.costs.annealing import SPIN_BYTES, anneal, is_quadratic
from orand.search.costs.bipartite import bipartite_search, independent_set
from orand.search.costs.dynamic_order import dynamic_search
from orand.search.costs.first_solutions import first_solutions
from orand.search.costs.reduction import is_settled, merged, reduced, restricted, scaled
from orand.search.costs.static_order import StaticSearch, Style, solve_by_elimination
from orand.structure.buckets import bucket_scheme
from orand.structure.graph import primal_graph
from orand.structure.min_fill import OrderSearch, min_fill

_FIRST_ORDER = 1 << 25  # bytes; a graph that fills in more is too wide for its order to matter
_MOST_SPINS = 120
_LEAD = 5000  # work for each place in the scopes
_TRAILING = 0.15  # the least share of a prover; the leader's is 1
_FINDING, _IDLING = 0.4, 0.12  # of the search for solutions, while it finds better ones and after
_ELIMINATING = 5  # the share of static search, once plain elimination is within reach
_OUT_OF_REACH = 8  # doublings of the work; if the proof is further off, solutions matter as much


def minimise_tables(
    incumbent: Incumbent, budget: Budget, allowed: Flags | None = None
) -> Engine[None]:
    """Prove the incumbent's list. Its tables may be any: constants and unused variables too."""
    incumbent = restricted(given := incumbent, allowed)
    if not is_settled(incumbent) and len(incumbent.tables.scope) > settings.large:
        yield from _glance(incumbent)
    if is_settled(incumbent) or (yield from _is_easy(incumbent, budget)):
        return
    base = scaled((yield from merged(incumbent)))
    bipartite = None
    if base.count == 1 and (independent := independent_set(base.tables)) is not None:
        bipartite = Task(bipartite_search(base.tables, independent, base, budget.threads))
        if (yield from bipartite.advance(2 * settings.trial)):
            return
    # Static search starts from the tables as they are now, if there is room to keep them.
    spare = floored(budget.memory) - prices.of_reduction(base.tables) - base.held
    again = Reduced(base, base.tables, np.copy) if base.tables.nbytes < spare else None
    heavy = yield from reduced(base, budget.memory, settings.many_bits)
    if not is_settled(heavy):
        yield from _Portfolio(given, base, heavy, budget).run(again, bipartite)


class _Portfolio:
    """Dynamic search starts alone, since it settles most easy models before the others could
    have been set up. Where memory is short, they run before it or not at all."""

    def __init__(
        self, given: Incumbent, incumbent: Incumbent, heavy: Incumbent, budget: Budget
    ) -> None:
        self._given, self._known = given, TOP
        self._incumbent, self._heavy, self._budget = incumbent, heavy, budget
        self._held = heavy.held + heavy.tables.nbytes
        self._hints: deque[Ints] = deque(maxlen=2)
        self._turns = Turns(lambda: incumbent.proved, budget.threads)
        self._static_share: Callable[[], float] = lambda: 1.0
        self._finding, self._review = _FINDING, 2 * settings.trial
        self._cutoff, self._lower = incumbent.cutoff, incumbent.lower  # at the last review

    def run(self, unreduced: Incumbent | None, bipartite: Task[None] | None) -> Engine[None]:
        heavy, turns, seed = self._heavy, self._turns, self._budget.seed
        finding = prices.of_first_solutions(heavy.tables)
        finds_alone = self._has_room(finding)
        self._held += (searching := prices.of_dynamic_search(heavy.tables))
        finds = self._takes(finding)
        if unreduced and not self._takes(
            unreduced.tables.nbytes + prices.of_static_search(unreduced.tables)
        ):
            unreduced.release()
            unreduced = None
        free = max(self._budget.memory - self._held, self._budget.memory / 8)
        each = free / (10 if unreduced else 1 + finds)
        if finds_alone and not finds:
            first = Task(first_solutions(heavy, each, seed))
            yield from first.advance(10 * settings.trial + 20 * finding)
            first.close()
        order = yield from _first_order(heavy.tables, seed, min(free, _FIRST_ORDER))
        dynamic = View(heavy, self._hints.append)
        search = dynamic_search(dynamic, Style(threads=self._budget.threads), each, order)
        if not unreduced:
            search = _or_else_statically(search, dynamic, searching / 2 + each, seed)
        turns.enter(search, lambda: self._share_of(dynamic))
        head_start = min(settings.trial / 2 + 400 * len(heavy.tables.values), 10 * settings.trial)
        if unreduced:
            static = self._static(unreduced, 8 * each + unreduced.tables.nbytes)
            turns.enter(static, lambda: self._static_share(), after=head_start)
        if finds:
            finder = first_solutions(heavy, each, seed, self._hints)
            turns.enter(finder, self._share_of_finder, after=head_start)
        spins = unreduced.tables if unreduced and is_quadratic(unreduced.tables) else None
        if spins and self._takes(SPIN_BYTES * len(spins.scope)):
            annealing = anneal(spins, self._incumbent, seed)
            is_dense = len(spins.scope) > 8 * len(spins.sizes)
            share = partial(self._share_of_spins, len(spins.sizes), is_dense * len(spins.scope))
            turns.enter(annealing, share, after=0 if is_dense else head_start)
        if bipartite:
            turns.enter(bipartite.advance(math.inf))
        yield from turns.run()

    def _has_room(self, price: int) -> bool:
        return self._held + price <= floored(self._budget.memory)

    def _takes(self, price: int) -> bool:
        fits = self._has_room(price)
        self._held += price * fits
        return fits

    def _static(self, unreduced: Incumbent, memory: float) -> Engine[None]:
        light = yield from reduced(unreduced, memory, settings.few_bits)
        if is_settled(light):
            return
        view = View(light, lambda world: self._hint(light.lifted(world, self._incumbent)))
        rounds = StaticSearch(view, Style(threads=self._budget.threads), memory, self._budget.seed)
        self._static_share = lambda: (
            _ELIMINATING if rounds.exact_work < 10 * self._turns.total else self._share_of(view)
        )
        yield from rounds.run(
            max(settings.first_effort, 30.0 * len(light.tables.values)), lambda: self._turns.total
        )

    def _hint(self, world: Ints) -> None:
        self._hints.append(self._heavy.nearest(world, self._incumbent))

    def _hint_from_outside(self) -> None:
        """Pass on a best world that may have come from another view, or from the user."""
        if (best := self._given.best) and best[0].cost < self._known:
            self._known = best[0].cost
            self._hints.append(self._heavy.nearest(best[0].world, self._given))

    def _share_of(self, view: View) -> float:
        """Return a prover's share, which falls with the square of the gap that it has left."""
        gap = self._incumbent.cutoff - self._incumbent.lower
        lead = max(gap, 1) / max(view.cutoff - view.lower, 1)
        return max(lead**2, _TRAILING if self._turns.total > 10 * settings.trial else 0.5)

    def _share_of_spins(self, variables: int, dense_places: int) -> float:
        """Annealing leads on a dense glass at first, and for good on a large one with a gap."""
        has_gap = self._incumbent.lower < 0.9 * self._incumbent.cutoff
        is_hopeless = has_gap and variables > _MOST_SPINS
        leads = dense_places and (is_hopeless or self._turns.total < _LEAD * dense_places)
        may_be_proved = not dense_places and self._finding < 1  # soon, and by any good solution
        return 25 if leads else (0.5 if may_be_proved else 3) * self._finding**2

    def _share_of_finder(self) -> float:
        """Return the share of the search for solutions, reviewed each time the work doubles."""
        self._hint_from_outside()
        total, cutoff, lower = self._turns.total, self._incumbent.cutoff, self._incumbent.lower
        if total > self._review:
            is_out_of_reach = cutoff - lower > _OUT_OF_REACH * (lower - self._lower)
            if is_out_of_reach and total > 50 * settings.trial:
                self._finding = 2.0
            else:
                self._finding = _FINDING if cutoff < self._cutoff else _IDLING
            self._cutoff, self._lower, self._review = cutoff, lower, 2 * total
        return self._finding / (2 if total < 10 * settings.trial else 1)


def _or_else_statically(
    search: Engine[None], incumbent: Incumbent, memory: float, seed: int
) -> Engine[None]:
    """Dynamic search gives up when its trail is full. Static search is slower, but has none."""
    yield from search
    if not incumbent.proved:
        yield from StaticSearch(incumbent, Style(), memory, seed).run(2 * memory)


def _first_order(tables: Tables, seed: int, memory: float) -> Engine[Ints]:
    """Return the order of the first shifting of costs, for which a large model does not wait."""
    if len(tables.scope) > settings.large:
        return np.arange(len(tables.sizes))
    return (yield from OrderSearch(primal_graph(tables), seed, memory=memory).improve()).variables


def _glance(incumbent: Incumbent) -> Engine[None]:
    """A first solution and bound, since a large model takes seconds to reduce."""
    tables = incumbent.tables
    incumbent.offer(descend(tables))
    incumbent.raise_lower(sum(np.minimum.reduceat(tables.values, tables.start[:-1]).tolist()))
    yield 50 * len(tables.scope)


def _is_easy(incumbent: Incumbent, budget: Budget) -> Engine[bool]:
    tables = incumbent.tables
    # Messages take at most 4 bytes for each entry of their clusters.
    spare = max(budget.memory - prices.of_reduction(tables), budget.memory / 4)
    limit = min(settings.easy + 4 * len(tables.values), spare / 4)
    order = yield from min_fill(primal_graph(tables), 0, budget.seed, limit=limit)
    if order is None:
        return False
    if incumbent.count == 1:
        yield from solve_by_elimination(incumbent, bucket_scheme(tables, order.variables))
    else:
        yield from StaticSearch(incumbent, Style(), budget.memory, budget.seed).run(100 * limit)
    return True
