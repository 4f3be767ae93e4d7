import itertools

import numpy as np
from hypothesis import given

from orand.model.tables import pack
from orand.problem.problem import is_possible
from orand.propagation.sat_oracle import Oracle
from orand.propagation.table_oracle import TableOracle
from orand.runtime.arrays import ints, starts
from orand.runtime.engine import finish
from tests import models


@given(models.generators)
def test_finds_a_possible_world_exactly_when_there_is_one(rng):
    tables = models.cost_network(rng, most_worlds=100).tables
    allowed, first = rng.random(tables.sizes.sum()) < 0.85, starts(tables.sizes)[:-1]
    possible = [
        list(world)
        for world in itertools.product(*map(range, tables.sizes))
        if allowed[first + world].all() and is_possible(tables.entries_at(ints(world))).all()
    ]
    oracle = TableOracle(tables, allowed)
    assert oracle.world().tolist() in possible if finish(oracle.solve()) else not possible


def test_a_large_domain_takes_one_state_and_a_core_names_the_clash():
    oracle = TableOracle(pack(ints([20, 2]), [], np.int64))
    for state in range(1, 20):
        clashing = oracle.literals[[state // 2, state]].tolist()
        assert (
            finish(oracle.solve([oracle.literals.item(oracle.state_start[1]), *clashing])) is False
        )
        assert oracle.oracle.core() == clashing


def test_a_budget_of_conflicts_leaves_the_question_open():
    pigeons = [[6 * pigeon + hole + 1 for hole in range(6)] for pigeon in range(7)]
    oracle = Oracle(42)
    oracle.add_each(pigeons)
    oracle.add_each([-a, -b] for hole in zip(*pigeons) for a, b in itertools.combinations(hole, 2))
    assert finish(oracle.solve(conflicts=20)) is None
    assert finish(oracle.solve()) is False
