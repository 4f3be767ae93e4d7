"""Each global constraint, in each view, lists the same worlds at the same costs as brute force."""

import math
import random

import numpy as np
import pytest

import orand
from orand.model.evidence import evidence_of
from orand.model.tables import NO_TABLES
from orand.problem.booleans import as_program
from orand.problem.chains import as_automata
from orand.problem.maxsat import MaxSat
from orand.problem.problem import for_optimum
from orand.problem.settings import settings
from orand.propagation.knapsack_clauses import split_clauses
from orand.records.incumbent import Incumbent, Reduced
from orand.runtime.budget import Budget
from orand.runtime.engine import finish
from orand.search import views
from orand.search.programs import portfolio
from orand.search.programs.core_guided import core_guided
from orand.solvers.sums import count as counting
from tests.differential import global_constraints
from tests.formats import typed_functions
from tests.formats.samples import loaded


def by_engine(engine):
    """A view that gives the 0-1 program to one engine alone."""

    def view(incumbent, allowed, primitives, budget):
        program, constant, lift = as_program(incumbent.tables, allowed, primitives, incumbent.top)
        reduced = Reduced(incumbent, NO_TABLES, lift, constant, score=program.cost)
        return engine(program, reduced, budget)

    return view


def by_tables(incumbent, allowed, primitives, budget):
    return views.by_tables(views.Constrained(allowed, primitives), budget, incumbent)


def by_cores(program, incumbent, _):
    hard, rest = split_clauses(program.inequalities, 1000)
    return core_guided(MaxSat.of_costs(program.costs, hard), incumbent, inequalities=rest)


VIEWS = {
    "tables": by_tables,
    "inequalities": by_engine(portfolio._by_relaxations),
    "clauses": by_engine(by_cores),
}
SEEDS = range(8)


def listed(view, model, given, count):
    """The best worlds that one view gives, with their values."""
    (tables, allowed, _, _), primitives = for_optimum(model, evidence_of(model.variables, given))
    incumbent = Incumbent(tables, model.top, 1, count)
    finish(view(incumbent, allowed, primitives, Budget(math.inf, 1 << 30, 1, 0)))
    assert incumbent.proved
    own = len(model.variables)
    return [(tuple(world[:own].tolist()), model.value_of(cost)) for cost, world in incumbent.best]


def assert_lists(view, model, totals, given=None):
    best = sorted(totals.values())
    for count in (1, 25):
        found = listed(view, model, given, count)
        assert [value for _, value in found] == best[:count]
        assert len(dict(found)) == len(found)
        assert all(totals[world] == value for world, value in found)


def random_problem(kind, seed, sizes=(1, 2, 2, 3, 3, 4), in_order=False):
    rng = np.random.default_rng(seed)
    sizes = rng.choice(sizes, rng.integers(3, 7)).tolist()
    parts = [global_constraints.draw(rng, sizes, each, priced=True) for each in (kind, None)]
    for part in parts * in_order:
        if part[0] == "automaton":
            part[1].sort()
    scopes = [[v] for v in range(len(sizes))] + [[0, 1], [2, 1], [0, 2, 1]][: rng.integers(4)]
    shapes = [[sizes[v] for v in scope] for scope in scopes]
    kinds = [
        [0, 1, 2, 5, 9],
        [0, 0, 0, 0, 0, 0, 0, 3, np.inf],
        [0, 0, 0, np.inf],
        [1, 4, np.inf, 2],
    ]
    tables = [rng.choice(kinds[(len(s) > 1) * rng.integers(4)], s) for s in shapes]
    states = np.indices(sizes, sparse=True)
    total = sum(table[tuple(states[v] for v in scope)] for scope, table in zip(scopes, tables))
    total = total + sum(global_constraints.costs(states, *part) for part in parts[: 1 + seed % 2])
    constraints = [global_constraints.build(orand, *part) for part in parts[: 1 + seed % 2]]
    model = orand.CostNetwork(dict(enumerate(sizes)), [*zip(scopes, tables), *constraints])
    given = {0: set(range(seed % 3 == 0 and sizes[0] > 1, sizes[0]))}
    worlds = (world for world in np.ndindex(*sizes) if world[0] in given[0])
    return model, {world: total[world] for world in worlds if total[world] < np.inf}, given


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("kind", global_constraints.KINDS)
def test_a_constraint_in_code(kind, view):
    for seed in SEEDS:
        with settings.override(small=1, chain_excess=[4, 0.002, 0][seed % 3]):
            assert_lists(VIEWS[view], *random_problem(kind, seed))


@pytest.mark.parametrize("kind", typed_functions.KINDS)
def test_a_function_of_a_file(kind):
    for seed, view in enumerate(VIEWS.values()):
        text, totals = typed_functions.problem(kind, random.Random(seed), ".wcsp", arity=3)
        with settings.override(small=1):
            assert_lists(view, loaded("typed.wcsp", text), totals)


@pytest.mark.parametrize("kind", global_constraints.KINDS)
def test_every_way_to_count_agrees(kind, monkeypatch):
    for seed in SEEDS:
        # Only an automaton that reads in the order of the variables is swept.
        model, totals, given = random_problem(kind, seed, in_order=seed % 4 < 3)
        for sweep in (as_automata, lambda *_: None):
            monkeypatch.setattr(counting, "as_automata", sweep)
            assert orand.count(model, given=given).count == str(len(totals))


def test_the_latin_squares_of_order_five():
    cells = np.arange(25).reshape(5, 5)
    lines = [orand.AllDifferent(line) for line in (*cells, *cells.T)]
    assert (
        orand.count(orand.ConstraintNetwork(dict.fromkeys(range(25), 5), lines)).count == "161280"
    )
