"""What the engines of marginal MAP share, and the ways in which they find assignments."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orand.inference.exact.constrained_elimination import ConstrainedElimination
from orand.model.tables import Tables
from orand.problem.fixed_point import fixed_point
from orand.problem.potential import Potential, added, potentials
from orand.problem.problem import Problem, simplify
from orand.problem.restriction import fixed_at
from orand.records.best_list import BestList
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Flags, Ints
from orand.runtime.budget import Budget
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit
from orand.runtime.stopping import heed
from orand.search.max_sum.settings import settings

TIE = 1e-10  # logarithms that are closer than this are taken to be equal
MARGIN = 1e-9  # for the rounding in a logarithm of a sum, and in a marginal


@dataclass
class MapContext:
    """What every search and every part of one question shares."""

    budget: Budget
    count: int  # of the assignments to list
    stats: dict[str, Any]
    summer: Callable[[Tables, SumRecord], Engine[None]]  # proves the sum of simplified tables
    i_bound: int | None = None
    spent: int = 0  # work

    def log_sum(self, problem: Problem, record: SumRecord | None = None) -> Engine[float]:
        """Return the logarithm of a problem's sum. A `record` follows it, less the constant."""
        yield 300_000
        if problem.impossible:
            return -math.inf
        record = record or SumRecord(problem.tables.sizes, False, {"nodes": 0})
        if len(problem.tables.sizes):
            yield from self.summer(problem.tables, record)
        else:
            record.prove(0.0)
        return record.lower + problem.constant


class Scored(NamedTuple):
    log_weight: float  # the exact sum
    world: Ints  # a summed variable has state 0


class MapRecord(BestList[Scored]):
    """The best assignments found, of the maximised variables of simplified tables."""

    def __init__(self, tables: Tables, maximised: Flags, context: MapContext) -> None:
        self.tables, self.maximised, self.context = tables, maximised, context
        super().__init__(context.count, lambda scored: -scored.log_weight)
        self._seen: set[bytes] = set()  # all that were scored
        # An assignment whose sum is being worked out, with the record and constant of that sum.
        self.scoring: tuple[Ints, SumRecord, float] | None = None

    @property
    def cutoff(self) -> float:
        """What an assignment must pass to be listed."""
        return self.best[-1].log_weight + TIE if len(self.best) == self.context.count else -math.inf

    def offer(self, log_weight: float, world: Ints) -> None:
        world = world * self.maximised
        if log_weight > self.cutoff:
            self.insert(Scored(log_weight, world))

    def score(self, world: Ints) -> Engine[None]:
        """Offer an assignment with its exact sum."""
        world = world * self.maximised
        if (key := world.tobytes()) in self._seen:
            return
        problem = simplify(self.tables, fixed_at(self.tables.sizes, self.maximised, world))
        yield 20 * len(self.tables.values)
        record = SumRecord(problem.tables.sizes, False, {"nodes": 0})
        self.scoring = world, record, problem.constant
        self.offer((yield from self.context.log_sum(problem, record)), world)
        if len(self._seen) * (len(key) + 100) > self.context.budget.memory / 32:
            self._seen.clear()
        self._seen.add(key)

    def finish(
        self, problem: Problem, elimination: ConstrainedElimination, report: Callable[[float], None]
    ) -> Engine[bool]:
        """Offer the best assignments of a subproblem, and report bounds on it meanwhile.

        The result says whether they are proved to be the best.
        """
        tables = yield from elimination.run()
        free = self.maximised[problem.origin.variables]

        def offer(log_weight: float, states: Ints) -> None:
            world = np.zeros(len(free), np.int64)
            world[free] = states
            self.offer(log_weight + problem.constant, problem.origin.lift(world))

        def report_shifted(bound: float) -> None:
            report(bound + problem.constant)

        return (yield from heaviest(tables, self.context, offer, report_shifted))


def heaviest(
    tables: Tables,
    context: MapContext,
    offer: Callable[[float, Ints], None],
    report: Callable[[float], None] = lambda _: None,
) -> Engine[bool]:
    """Offer the heaviest worlds of tables of logarithms with their weights, and report bounds.

    The result says whether they are proved to be the heaviest.
    """
    strides = tables.strides()

    def weigh(world: Ints) -> None:
        offer(math.fsum(tables.entries_at(world, strides).tolist()), world)

    worlds = 2 ** min(float(np.log2(tables.sizes).sum()), 100)
    if worlds > max(settings.enumerated, 2 * len(tables.values)) + 0.5:
        budget = context.budget.share(0.25)
        return (yield from maximise(tables, budget, context.count, weigh, report))
    for world in _by_enumeration(tables, context.count):
        weigh(world)
        heed()
    yield 100_000 + int(5 * worlds * tables.number)
    return True


def _by_enumeration(tables: Tables, count: int) -> Ints:
    """Return the heaviest worlds, from the whole joint table. Every variable is in some table."""
    joint = added([Potential((), np.zeros(())), *potentials(tables)])
    logs = joint.table.ravel()
    best = [logs.argmax()] if count == 1 else np.argpartition(logs, -min(count, len(logs)))[-count:]
    worlds = np.zeros((len(best), len(tables.sizes)), np.int64)
    if joint.scope:
        worlds[:, list(joint.scope)] = np.transpose(np.unravel_index(best, joint.table.shape))
    return worlds


def maximise(
    tables: Tables,
    budget: Budget,
    count: int,
    offer: Callable[[Ints], None],
    report: Callable[[float], None],
) -> Engine[bool]:
    """Offer the heaviest worlds of tables of logarithms as the optimiser finds them.

    The result says whether they are proved; a search that runs out of memory may end sooner.
    """
    with off_the_clock():
        from orand.records.incumbent import Incumbent
        from orand.search.schedule import minimise
        from orand.search.views import Constrained

    costs = fixed_point(tables)
    incumbent = Incumbent(costs.tables, costs.top, costs.granule, count, {"nodes": 0})
    offered: dict[int, object] = {}  # by identity, which holding them keeps unique

    def pass_on() -> None:
        nonlocal offered
        for solution in incumbent.best:
            if id(solution) not in offered:
                offer(solution.world)
        offered = {id(solution): solution for solution in incumbent.best}
        report(costs.log_bound(incumbent.least) + TIE)

    passed = None
    with suppress(DoesNotFit):
        for work in minimise(Constrained(), incumbent, budget):
            if passed != (passed := (incumbent.cutoff, incumbent.least, len(incumbent.best))):
                pass_on()
            yield work
    pass_on()
    return incumbent.proved
