"""`solve` for a constraint or cost network."""

import functools
import math

import numpy as np

from orand.model.answers import SolutionAnswer
from orand.model.costs import TrueCosts, as_double
from orand.model.evidence import Evidence
from orand.model.networks import CostNetwork
from orand.model.scoring import Scorer
from orand.model.tables import NO_TABLES
from orand.problem.penalties import Encoding, Excess
from orand.problem.problem import for_optimum, true_costs
from orand.problem.wide_inequalities import ROOM
from orand.records.incumbent import Incumbent, Solution
from orand.runtime.arrays import TOP, Ints
from orand.runtime.engine import Engine
from orand.search.views import Constrained
from orand.solvers.inquiry import Inquiry
from orand.solvers.optima.optimisation import optimise, reserve_search
from orand.solvers.optima.scales import minimise_true_costs
from orand.solvers.optima.solutions import Reading, solutions

_BYTES_A_TRUE_COST = 200


def solve_network(
    network: CostNetwork, evidence: Evidence, count: int, inquiry: Inquiry
) -> SolutionAnswer:
    if network.true_costs:
        return _solve_true_costs(network, network.true_costs, evidence, count, inquiry)
    variables = network.variables
    scorer = functools.cache(lambda: Scorer(network, evidence))

    def score(world: Ints) -> int:
        return int(scorer().costs(world[: len(variables), None])[0])

    incumbent = Incumbent(NO_TABLES, network.top, 1, count, inquiry.stats, score=score)

    def engine() -> Engine[None]:
        (tables, allowed, _, _), primitives = for_optimum(network, evidence)
        copied = tables is not network.tables
        reserve_search(inquiry, tables, count, network.tables.nbytes + copied * tables.nbytes)
        incumbent.adopt(tables)
        yield from optimise(Constrained(allowed, primitives), incumbent, inquiry, variables)

    def checked(solution: Solution) -> Ints | None:
        world = solution.world[: len(variables)]
        return world if score(world) == solution.cost < network.top else None

    reading = Reading(variables, network.value_of, checked, network.maximise)
    return solutions(engine(), incumbent, inquiry, reading)


def _solve_true_costs(
    network: CostNetwork, true: TrueCosts, evidence: Evidence, count: int, inquiry: Inquiry
) -> SolutionAnswer:
    """Solve a network whose tables are only a rounded copy of its costs."""
    variables, scorer = network.variables, Scorer(network, evidence)
    (tables, allowed, _, _), primitives = for_optimum(network, evidence)
    reserve_search(inquiry, tables, count, _BYTES_A_TRUE_COST * len(tables.values))
    excess = Excess(true_costs(network, tables), allowed)
    top = excess.top if true.top is None else min(excess.top, true.top - excess.floor)
    incumbent = Incumbent(NO_TABLES, top, 1, count, inquiry.stats, score=excess.score)

    def bound(total: int) -> int:
        if total >= network.top and true.top is None:
            return excess.top
        least = network.offset + network.unit * (total - tables.number)
        return math.floor(least / true.unit) - excess.floor

    def value_of(cost: int) -> float:
        value = true.unit * (excess.floor + cost)
        return int(value) if true.unit.denominator == 1 else as_double(value)

    def checked(solution: Solution) -> Ints | None:
        world = solution.world[: len(variables)]
        return world if scorer.value(world) == true.unit * (excess.floor + solution.cost) else None

    copy = Encoding(tables, network.top, math.ceil(network.unit / true.unit), bound)
    one = true.unit.denominator if true.are_doubles else None
    first = (_with_room(copy) if primitives and one else copy) if true.are_even else None
    engine = minimise_true_costs(excess, incumbent, inquiry, variables, primitives, one, first)
    reading = Reading(variables, value_of, checked, network.maximise)
    return solutions(engine, incumbent, inquiry, reading)


def _with_room(encoding: Encoding) -> Encoding:
    """The encoding in a unit so coarse that all its entries together fit a 0-1 program."""
    tables, top, unit, bound = encoding
    is_finite = tables.values < TOP
    shift = int(2 * tables.values.sum(where=is_finite, dtype=np.float64) / ROOM).bit_length()
    coarse = tables._replace(values=np.where(is_finite, tables.values >> shift, TOP))
    return Encoding(coarse, -(-top >> shift), unit << shift, lambda total: bound(total << shift))
