"""Optimisation in pieces: the least of their bounds is a bound, and they share one incumbent."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from orand.inference.costs.settings import settings as thresholds
from orand.model.cnf import NO_CLAUSES, Clauses
from orand.model.tables import NO_TABLES, Tables
from orand.parallel.attempts import Attempt, Found
from orand.parallel.labels import leading
from orand.parallel.splitting import SEARCH, Space, required, space_of_booleans, space_of_tables
from orand.problem.knapsacks import Knapsacks, Program
from orand.problem.maxsat import MaxSat
from orand.propagation.weighted_clauses import from_dimacs, to_dimacs
from orand.records.incumbent import Incumbent, View
from orand.runtime.arrays import Flags, Ints, full
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit
from orand.runtime.turns import Turns
from orand.search.costs import prices
from orand.search.costs.dynamic_order import dynamic_search
from orand.search.costs.reduction import is_settled, restricted, scaled
from orand.search.costs.static_order import StaticSearch, Style
from orand.search.schedule import minimise
from orand.search.views import Constrained
from orand.solvers.inquiry import Inquiry
from orand.structure.graph import primal_graph
from orand.structure.min_fill import OrderSearch

_ROOMY = 24  # times the least memory of a search, from which other ways than the default are tried


class Floor(NamedTuple):
    """No world that the incumbent has not been offered costs less."""

    cost: int

    def plus(self, other: "Floor") -> "Floor":
        return min(self, other)

    def meet(self, newer: "Floor") -> "Floor":
        return max(self, newer)

    def to_json(self) -> int:
        return int(self.cost)


class _Below(Incumbent):
    """The incumbent of a piece, which wants nothing that the whole would refuse."""

    limit: int
    winner: int | None = None

    @property
    def cutoff(self) -> int:
        return min(super().cutoff, self.limit)

    def found(self) -> Found:
        proved, lower = self.proved, self.lower  # before the worlds, which other threads add to
        worlds = [world for _, world in self.best]
        return Found(Floor(self.limit if proved else lower), worlds, self.winner)


def _by_default(incumbent: Incumbent, allowed: Flags, budget: Budget) -> Engine[None]:
    return minimise(Constrained(allowed), incumbent, budget)


def _dynamically(incumbent: Incumbent, allowed: Flags, budget: Budget) -> Engine[None]:
    if not is_settled(own := restricted(incumbent, allowed)):
        orders = OrderSearch(primal_graph(own.tables), budget.seed, memory=budget.memory / 2)
        order = (yield from orders.improve()).variables
        style = Style(threads=budget.threads)
        yield from dynamic_search(scaled(own), style, budget.memory / 2, order)


def _statically(incumbent: Incumbent, allowed: Flags, budget: Budget) -> Engine[None]:
    if not is_settled(own := restricted(incumbent, allowed)):
        search = StaticSearch(scaled(own), Style(), budget.memory / 2, budget.seed)
        yield from search.run(thresholds.first_effort)


_WAYS = (_by_default, _dynamically, _statically)


def _race(ways: tuple[int, ...], allowed: Flags, best: _Below, budget: Budget) -> Engine[None]:
    """Prove the list in these ways, which share solutions but no bounds. The default schedule takes
    over if memory is short, or if they give up."""
    if ways != (0,) and _ROOMY * prices.of_least_search(best.tables) < budget.memory:
        views = {way: View(best) for way in ways}
        turns = Turns(lambda: best.proved)
        for way, view in views.items():
            turns.enter(_WAYS[way](view, allowed, budget.share(1 / len(ways))))
        with suppress(DoesNotFit):
            yield from turns.run()
        if len(ways) > 1 and best.proved:
            best.winner = max(ways, key=lambda way: views[way].lower)
    if not best.proved:
        yield from _by_default(best, allowed, budget)


class Optimum:
    """The best worlds of tables of costs, of weighted clauses or of a 0-1 program."""

    grain = SEARCH

    def __init__(
        self,
        costs: Tables | MaxSat | Program,
        allowed: Flags | None,
        incumbent: Incumbent,
        own: int,
    ) -> None:
        """The first `own` states are those of the model."""
        self._costs, self._terms = costs, (incumbent.top, incumbent.granule, incumbent.count)
        if isinstance(costs, Tables):
            self.sizes, self.ways = costs.sizes, len(_WAYS)
        else:
            self.sizes = full(costs.variables if isinstance(costs, MaxSat) else len(costs.costs), 2)
            self.ways = 1
        self.allowed = np.ones(self.sizes.sum(), np.bool_) if allowed is None else allowed
        self.labels = leading(len(self.allowed), own)

    def space(self) -> Space:
        costs, everything = self._costs, np.ones(len(self.sizes), np.bool_)
        if isinstance(costs, Tables):
            return space_of_tables(costs)
        if isinstance(costs, Program):
            scopes = Clauses(costs.inequalities.start, costs.inequalities.literal)
            return space_of_booleans(everything, scopes, NO_CLAUSES)
        hard, soft = (Clauses(start, from_dimacs(each)) for start, each in (costs.hard, costs.soft))
        return space_of_booleans(everything, hard.joined(soft), hard)

    def begin(
        self, allowed: Flags, attempt: Attempt, inquiry: Inquiry
    ) -> tuple[Engine[None], Callable[[], Found]]:
        costs = self._costs
        if isinstance(costs, Tables):
            best = _Below(costs, *self._terms, inquiry.stats)
            best.limit = attempt.cutoff
            return _race(attempt.ways, allowed, best, inquiry.budget), best.found
        best = _Below(NO_TABLES, *self._terms, inquiry.stats, score=costs.cost)
        best.limit = attempt.cutoff
        start, literals = required(allowed)
        units = Clauses(start, to_dimacs(literals))
        if isinstance(costs, Program):
            inequalities = costs.inequalities.joined(Knapsacks.of_clauses(units))
            costs = costs._replace(inequalities=inequalities)
        else:
            costs = costs._replace(hard=costs.hard.joined(units))
        return minimise(costs, best, inquiry.budget), best.found


class Best:
    """The tally of an optimisation, whose first `own` variables are those of the model."""

    def __init__(self, incumbent: Incumbent, own: int) -> None:
        self._incumbent, self._own = incumbent, own
        # Other kinds stand for a relaxation, whose best worlds need not be those of the model.
        self.is_faithful = type(incumbent) is Incumbent
        self.unknown, self.nothing = Floor(0), Floor(incumbent.top)

    @property
    def cutoff(self) -> int:
        return self._incumbent.cutoff

    def offer(self, world: Ints) -> None:
        self._incumbent.offer(world)

    def is_closed(self, known: Floor) -> bool:
        return known.cost >= self.cutoff

    def rank(self, known: Floor) -> float:
        return known.cost

    def publish(self, known: Floor) -> None:
        self._incumbent.raise_lower(known.cost)

    def terms(self) -> dict[str, Any]:
        worlds = [world[: self._own].tolist() for _, world in self._incumbent.best]
        return {"worlds": worlds, "cutoff": int(self.cutoff), "faithful": self.is_faithful}

    def reader(self, terms: dict[str, Any], same: bool) -> Callable[[int], Floor]:
        """Whole costs mean nothing in another encoding, but a closed subproblem stays closed."""
        if same:
            return Floor
        closed = self.nothing if terms["faithful"] and self.is_faithful else self.unknown
        return lambda floor: closed if floor >= terms["cutoff"] else self.unknown
