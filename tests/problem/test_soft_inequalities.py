import numpy as np
from hypothesis import given

from orand.problem.maxsat import MaxSat, program_of
from orand.problem.soft_inequalities import SoftInequalities
from orand.runtime.arrays import TOP
from tests import programs
from tests.models import generators


def _cost_at(tables, world):
    """Each new variable is the last of a table, which must allow it exactly one state."""
    world = list(world)
    for table in range(tables.number):
        scope = tables.scope_of(table).tolist()
        if scope and scope[-1] == len(world):
            (state,) = np.flatnonzero(tables.array(table)[tuple(world[v] for v in scope[:-1])] == 0)
            world.append(state)
    return min(sum(tables.entries_at(np.array(world)).tolist()), TOP)


@given(generators)
def test_tables_of_a_program_have_its_costs(rng):
    program = programs.whole(rng, most=10, least=8)
    problem = SoftInequalities.of(program)
    tables, every = problem.tables(), programs.worlds(problem.variables)
    assert len(tables.values) <= problem.table_entries()
    feasible = programs.satisfied(program.inequalities, every).all(axis=1)
    for world in [*rng.permutation(len(every))[:8], *np.flatnonzero(feasible)[:8]]:
        expected = program.cost(every[world]) if feasible[world] else TOP
        assert _cost_at(tables, every[world]) == expected


@given(generators)
def test_a_formula_has_the_same_optimum_as_a_program(rng):
    model = programs.formula(rng, most=2)
    problem = MaxSat(len(model.variables), model.hard, model.soft, model.weights).tidied()
    program, constant, _ = program_of(problem)
    found = min((programs.solutions_of(program) @ program.costs + constant).tolist(), default=None)
    assert found == min(programs.formula_values(model).values(), default=None)
