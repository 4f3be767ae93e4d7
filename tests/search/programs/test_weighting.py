import itertools

from hypothesis import given

from orand.model.tables import NO_TABLES
from orand.problem.maxsat import MaxSat
from orand.problem.soft_inequalities import SoftInequalities
from orand.records.incumbent import Incumbent
from orand.search.programs.weighting import constraint_weighting
from tests import programs
from tests.models import generators


def _best(problem, score, optimum):
    incumbent = Incumbent(NO_TABLES, score=score)
    for _ in itertools.islice(
        constraint_weighting(problem, incumbent), 5 if optimum is None else 40
    ):
        if incumbent.best and incumbent.best[0].cost == optimum:
            break
    return incumbent.best[0] if incumbent.best else None


@given(generators)
def test_reaches_the_optimum_of_a_small_formula(rng):
    model = programs.formula(rng, most=7)
    values = programs.formula_values(model)
    problem = MaxSat(len(model.variables), model.hard, model.soft, model.weights).tidied()
    optimum = min(values.values(), default=None)
    best = _best(SoftInequalities.of(problem), problem.cost, optimum)
    assert (best and values[tuple(best.world.tolist())]) == optimum


@given(generators)
def test_offers_only_solutions_of_the_rows(rng):
    program = programs.whole(rng, most=8)
    solutions = programs.solutions_of(program)
    optimum = min((solutions @ program.costs).tolist(), default=None)
    best = _best(SoftInequalities.of(program), program.cost, optimum)
    assert best is None or best.world.tolist() in solutions.tolist()
