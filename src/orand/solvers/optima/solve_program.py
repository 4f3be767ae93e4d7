"""`solve` for a 0-1 program."""

import math
from fractions import Fraction
from functools import partial

import numpy as np

from orand.inference.linear.relaxation import bytes_of_search
from orand.model.answers import SolutionAnswer
from orand.model.boolean_scoring import agrees, objective, satisfies
from orand.model.evidence import Evidence
from orand.model.program import ZeroOneProgram
from orand.model.tables import NO_TABLES
from orand.model.written import leeway
from orand.problem.knapsacks import Knapsacks, Program
from orand.problem.whole_program import WholeCosts, whole_costs, whole_inequalities
from orand.records.incumbent import Incumbent, Solution
from orand.runtime.arrays import Ints, zeros
from orand.runtime.engine import Engine
from orand.search.programs.cost_scaling import ExactProgram, minimise_in_passes
from orand.solvers.inquiry import Inquiry
from orand.solvers.optima.optimisation import optimise
from orand.solvers.optima.solutions import Reading, solutions
from orand.solvers.optima.solve_clauses import given_clauses, refuse_likelihoods, reserve_worlds


def solve_program(
    model: ZeroOneProgram, evidence: Evidence, top: int, inquiry: Inquiry
) -> SolutionAnswer:
    """The `top` best solutions of a program, proved on its numbers as they were given."""
    refuse_likelihoods(evidence)
    whole, count = whole_costs(model), len(model.variables)

    top_cost, relaxed = int(whole.costs.sum()) + 1, False

    def holds(world: Ints) -> bool:
        return not relaxed or satisfies(model.rows, world[:count] ^ whole.flipped)

    def score(world: Ints) -> int:
        return int(whole.costs[world[:count] == 1].sum()) if holds(world) else top_cost

    incumbent = Incumbent(NO_TABLES, top_cost, 1, top, inquiry.stats, score=score)

    def engine() -> Engine[None]:
        nonlocal relaxed
        reserve_worlds(inquiry, count, top, model.nbytes)
        inquiry.reserve(bytes_of_search(count, np.diff(model.rows.start)))
        search = partial(optimise, inquiry=inquiry, variables=model.variables)
        variables, clauses = given_clauses(evidence)
        for may_relax in (True, False):
            inequalities, columns, relaxed = whole_inequalities(model.rows, variables, may_relax)
            padding = zeros(columns - count)
            inequalities = inequalities.joined(Knapsacks.of_clauses(clauses))
            inequalities = inequalities.negating(np.append(whole.flipped, padding))
            costs = np.append(whole.costs, padding)
            if may_relax and not relaxed and costs.dtype != object:
                yield from search(Program(costs, inequalities), incumbent)
                return
            exact = ExactProgram(costs, inequalities, count, holds, partial(_leeway, model, whole))
            if not (yield from minimise_in_passes(exact, incumbent, search)):
                return

    def checked(solution: Solution) -> Ints | None:
        world = solution.world[:count] ^ whole.flipped
        right = objective(model, world) == whole.offset + whole.unit * solution.cost
        return world if right and satisfies(model.rows, world) and agrees(evidence, world) else None

    reading = Reading(model.variables, whole.value_of, checked, model.maximise)
    return solutions(engine(), incumbent, inquiry, reading)


def _leeway(model: ZeroOneProgram, whole: WholeCosts, world: Ints) -> int:
    """The leeway of the costs that a world pays, in whole units, unless it could hide a cost."""
    total = Fraction(math.fsum(map(leeway, model.costs[world == 1].tolist())))
    units = int(total / abs(whole.unit))
    smallest = whole.costs[whole.costs > 0].min(initial=whole.costs.max())
    return units if 10**6 * units < smallest else 0
