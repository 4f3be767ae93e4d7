"""The most probable explanation: the worlds of greatest weight."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from orand.model.answers import LOG_TEN, ExplanationAnswer, Ranked, World
from orand.model.errors import InputError
from orand.model.evidence import Evidence
from orand.model.networks import MarkovNetwork
from orand.model.scoring import Scorer
from orand.model.tables import NO_TABLES, Tables
from orand.problem.fixed_point import FixedPoint, fixed_point
from orand.problem.penalties import PER_UNIT, Excess, is_extreme
from orand.problem.problem import for_optimum
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import Flags
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.search.views import Constrained
from orand.solvers.inquiry import Inquiry
from orand.solvers.optima.optimisation import optimise, reserve_search, status_of
from orand.solvers.optima.scales import minimise_true_costs
from orand.solvers.options import Settings, indivisible, settings_taken
from orand.solvers.sums.hub import refusal

_WITH_SUMS = "mpe of a network with a large noisy-MAX"


def most_probable(
    network: MarkovNetwork, evidence: Evidence, count: int, inquiry: Inquiry
) -> ExplanationAnswer:
    question = _Question(network, evidence, count, inquiry)
    answer = inquiry.run(question.engine(), question.bounds, question.answer)
    if not question.has_sums:
        return answer
    if inquiry.division:
        raise indivisible(_WITH_SUMS)
    if inquiry.method == "cutset":
        raise InputError(f"{_WITH_SUMS} has no method cutset; leave the method out")
    for name, value in vars(inquiry.settings).items():
        if value != getattr(Settings, name) and name not in settings_taken("mmap", inquiry.method):
            raise InputError(f"{_WITH_SUMS} is marginal MAP, whose methods take no {name}")
    with off_the_clock():
        from orand.solvers.marginal_map import marginal_map
    return marginal_map(network, evidence, np.arange(len(network.variables)), count, inquiry)


class _Question:
    has_sums = False  # a large noisy-MAX has auxiliary variables that add up: this is marginal MAP
    _search: tuple[FixedPoint, Incumbent] | None = None

    def __init__(
        self, network: MarkovNetwork, evidence: Evidence, count: int, inquiry: Inquiry
    ) -> None:
        self._network, self._evidence = network, evidence
        self._count, self._inquiry = count, inquiry

    def engine(self) -> Engine[None]:
        network, inquiry, count = self._network, self._inquiry, self._count
        inquiry.reserve(0, network.tables.nbytes + 2 * network.tables.values.nbytes)
        (logs, allowed, summed, _), self._primitives = for_optimum(network, self._evidence)
        self.has_sums = len(summed) > 0
        if self.has_sums:
            return
        reserve_search(inquiry, logs, count, network.tables.nbytes + logs.values.nbytes)
        if is_extreme(logs):
            yield from self._with_masks(logs, allowed)
            return
        costs = fixed_point(logs)
        del logs
        incumbent = Incumbent(costs.tables, costs.top, costs.granule, count, inquiry.stats)
        self._search = costs, incumbent
        inquiry.begin(incumbent)
        problem = Constrained(allowed, self._primitives)
        yield from optimise(problem, incumbent, inquiry, network.variables)

    def _with_masks(self, logs: Tables, allowed: Flags) -> Engine[None]:
        inquiry, variables = self._inquiry, self._network.variables
        inquiry.reserve(3 * logs.values.nbytes, 4 * logs.values.nbytes)
        excess = Excess(logs._replace(values=-logs.values), allowed)
        unit = Fraction(1, PER_UNIT)
        costs = FixedPoint(NO_TABLES, -excess.floor * unit, unit, 2.0**-44, excess.top, 1)
        incumbent = Incumbent(
            NO_TABLES, costs.top, 1, self._count, inquiry.stats, score=excess.score
        )
        self._search = costs, incumbent
        inquiry.begin(incumbent)
        yield from minimise_true_costs(
            excess, incumbent, inquiry, variables, self._primitives, PER_UNIT
        )

    def bounds(self) -> tuple[float, float]:
        if self._search is None:
            return -math.inf, math.inf
        costs, incumbent = self._search
        found = costs.log_weight(incumbent.best[0].cost) if incumbent.best else -math.inf
        return found / LOG_TEN, costs.log_bound(incumbent.least) / LOG_TEN

    def answer(self) -> ExplanationAnswer:
        status = status_of(self._search[1] if self._search else None, self._inquiry)
        if status == "infeasible":
            raise refusal(self._network, self._evidence, self._inquiry)
        ranked = sorted(self._scored(*self._search), key=lambda p: -p[0]) if self._search else []
        value, best = ranked[0] if ranked else (None, None)
        lower = -math.inf if value is None else value
        top = [Ranked(states, log10=weight) for weight, states in ranked]
        return ExplanationAnswer(
            status=status,
            log10=value,
            log10_lower=lower,
            log10_upper=lower if status == "exact" else max(self.bounds()[1], lower),
            world=best,
            top=top if self._count > 1 else None,
        )

    def _scored(self, costs: FixedPoint, incumbent: Incumbent) -> Iterator[tuple[float, World]]:
        variables = self._network.variables
        scorer = Scorer(self._network, self._evidence)
        for cost, world in incumbent.best:
            weight = scorer.log_weight(world[: len(variables)])
            costs.confirm(cost, weight)
            yield weight / LOG_TEN, World(variables, world)
