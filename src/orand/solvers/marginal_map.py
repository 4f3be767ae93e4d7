"""Marginal MAP: the likeliest states of some variables, with the others summed out."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orand.inference.exact.constrained_elimination import peeled
from orand.inference.exact.elimination import bookkeeping
from orand.model.answers import LOG_TEN, ExplanationAnswer, Ranked, Status, World
from orand.model.constraints import Relation
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork
from orand.model.tables import Tables
from orand.problem.penalties import is_extreme
from orand.problem.problem import log_weights, simplify
from orand.problem.regrouping import regrouped
from orand.problem.relevance import without_barren
from orand.problem.restriction import Restriction
from orand.runtime.arrays import Flags, Ints, ints
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.search.max_sum.map_candidates import bytes_of_candidates
from orand.search.max_sum.settings import settings
from orand.solvers.inquiry import Inquiry, most_listed
from orand.solvers.map_schedule import MapSchedule
from orand.solvers.sums.hub import refusal, reserve_network

METHODS = ("elimination", "aobb", "aobf", "mini-bucket", "local-search")

_BYTES_A_WORLD = 600
_NEGLIGIBLE = 40.0  # the logarithm of a ratio that a sum of doubles loses


def marginal_map(
    network: MarkovNetwork, evidence: Evidence, wanted: Ints, count: int, inquiry: Inquiry
) -> ExplanationAnswer:
    reserve_network(network, inquiry, marginals=False)
    listed = most_listed(count, network.variables.sizes[wanted])
    inquiry.reserve(listed * (_BYTES_A_WORLD + 24 * len(network.variables)))
    levels: list[_Question] = []  # each lists assignments that take heavier masks than the last

    def engine() -> Engine[None]:
        given, left = evidence, count
        while True:
            problem = yield from _prepared(network, given, wanted, inquiry)
            levels.append(question := _Question(network, given, wanted, left, inquiry, problem))
            yield from question.schedule.run()
            if not question.is_short():
                return
            found = ints([world[wanted] for world in question.worlds()])
            others = Relation(wanted.tolist(), found, False, "the assignments not yet listed")
            given, left = replace(given, formulas=[*given.formulas, others]), left - len(found)

    def answer() -> ExplanationAnswer:
        if levels:
            first, last = levels[0].answer(), levels[-1]
            if first.top is None or not levels[0].is_short():
                return first
            top = [each for level in levels for each in level.ranked()]
            return replace(first, top=top, status="bounded" if last.is_short() else last.status())
        return ExplanationAnswer(
            status="bounded",
            world=None,
            top=[] if count > 1 else None,
            log10=None,
            log10_lower=-math.inf,
            log10_upper=math.inf,
        )

    return inquiry.run(
        engine(), lambda: levels[0].bounds() if levels else (-math.inf, math.inf), answer
    )


class _Reduced(NamedTuple):
    tables: Tables
    maximised: Flags
    constant: float
    impossible: bool
    origins: list[Restriction]  # the way back, the last step first
    dropped: float  # the logarithm of a bound on the sum of the masked worlds, less the constant


def _prepared(
    network: MarkovNetwork, evidence: Evidence, wanted: Ints, inquiry: Inquiry
) -> Engine[_Reduced]:
    (logs, allowed), offset, dropped = log_weights(network, evidence), 0.0, -math.inf
    if is_extreme(logs):
        with off_the_clock():
            from orand.solvers.sums.masks import unmasked
        logs, offset, dropped = unmasked(logs, allowed, inquiry.budget)
    logs, allowed = without_barren(logs, allowed, wanted)
    if inquiry.method == "auto" and not network.compact:
        logs = regrouped(logs, allowed, wanted, inquiry.budget.memory)[0]
    problem = simplify(logs, allowed)
    del logs
    maximised = np.zeros(len(problem.origin.kept_start) - 1, np.bool_)
    maximised[wanted] = True
    maximised = maximised[problem.origin.variables]
    constant, origins = problem.constant, [problem.origin]
    inquiry.reserve(0, _working_bytes(problem.tables))
    if not problem.impossible and np.count_nonzero(~maximised) > settings.many_summed:
        problem = yield from peeled(
            problem.tables, maximised, inquiry.budget.memory, settings.peeled_bits
        )
        maximised = maximised[problem.origin.variables]
        constant, origins = constant + problem.constant, [problem.origin, *origins]
    # Three engines may each be planning a sum, or running one on a copy of the tables.
    planning = bookkeeping(problem.tables, False) * (not maximised.all())
    held = _working_bytes(problem.tables) + 4 * problem.tables.nbytes + 2 * planning
    held += bytes_of_candidates(problem.tables)
    inquiry.reserve(held, planning + problem.tables.nbytes)
    return _Reduced(
        problem.tables,
        maximised,
        offset + constant,
        problem.impossible,
        origins,
        dropped - constant,
    )


def _working_bytes(tables: Tables) -> int:
    """Return the bytes of a subproblem, with its graph and an order."""
    return tables.nbytes + 60 * len(tables.scope) + 120 * len(tables.sizes)


class _Question:
    """One marginal MAP problem, with the way from its schedule's record to the user's answer."""

    def __init__(
        self,
        network: MarkovNetwork,
        evidence: Evidence,
        wanted: Ints,
        count: int,
        inquiry: Inquiry,
        problem: _Reduced,
    ) -> None:
        self._network, self._evidence, self._wanted = network, evidence, wanted
        self._inquiry, self._problem = inquiry, problem
        maximised = problem.maximised[: len(problem.tables.sizes)]
        self.schedule = MapSchedule(problem.tables, maximised, count, inquiry)
        self._record = self.schedule.record
        if problem.impossible:
            self.schedule.tighten(-math.inf)

    def _log10(self, log_weight: float) -> float:
        return float(log_weight + self._problem.constant) / LOG_TEN

    def bounds(self) -> tuple[float, float]:
        """Until some assignment has its exact sum, a bound on one's sum is the lower bound."""
        record, lower = self._record, -math.inf
        if record.best:
            lower = record.best[0].log_weight
        elif record.scoring:
            lower = record.scoring[1].lower + record.scoring[2]
        return self._log10(lower), self._log10(max(self.schedule.open_bound, lower))

    def _lifted(self, world: Ints) -> Ints:
        for origin in self._problem.origins:
            world = origin.lift(world)
        return world

    def _world(self, world: Ints) -> World:
        return World(self._network.variables, self._lifted(world), self._wanted)

    def worlds(self) -> list[Ints]:
        """Return the listed assignments to whose sums the masked worlds add nothing."""
        least = self._problem.dropped + _NEGLIGIBLE
        return [self._lifted(world) for log, world in self._record.best if log > least]

    def ranked(self) -> list[Ranked]:
        listed = self._record.best[: len(self.worlds())]
        return [Ranked(self._world(world), log10=self._log10(log)) for log, world in listed]

    def is_short(self) -> bool:
        """Return whether the search has ended, and the list must go on with masked worlds."""
        has_ended = self._problem.dropped > -math.inf and self.schedule.open_bound == -math.inf
        return has_ended and len(self._wanted) > 0 and 0 < len(self.worlds()) < self._record.count

    def status(self) -> Status:
        if self.schedule.open_bound == -math.inf:
            return "exact"
        return "estimated" if self._inquiry.method == "local-search" else "bounded"

    def answer(self) -> ExplanationAnswer:
        record, proved = self._record, self.schedule.open_bound == -math.inf
        if proved and not record.best:
            raise refusal(self._network, self._evidence, self._inquiry)
        ranked, (lower, upper) = self.ranked(), self.bounds()
        best = ranked[0].world if ranked else None
        if not ranked and record.scoring and lower > -math.inf:
            best = self._world(record.scoring[0])
        return ExplanationAnswer(
            status=self.status(),
            log10=ranked[0].log10 if ranked else None,
            log10_lower=lower,
            log10_upper=upper,
            world=best,
            top=ranked if self._record.count > 1 else None,
        )
