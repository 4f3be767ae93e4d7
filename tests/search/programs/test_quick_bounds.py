"""The two searches whose bounds need no solver, against the table of all worlds."""

import itertools

import numpy as np
import pytest
from hypothesis import given

import orand
from orand.model.tables import NO_TABLES
from orand.problem.maxsat import MaxSat
from orand.records.incumbent import Incumbent
from orand.runtime.engine import finish
from orand.search.programs.packing_search import packing_search, packs
from orand.search.programs.refutation_search import refutation_search
from tests import models
from tests.programs import in_whole_numbers

COUNT = 12
WORLDS = np.array(list(itertools.product((0, 1), repeat=COUNT)))


def optimum(search, problem, ceiling, threads=1):
    incumbent = Incumbent(NO_TABLES, ceiling, score=problem.cost)
    finish(search(problem, incumbent, threads))
    assert incumbent.proved
    return incumbent.best[0] if incumbent.best else None


def check_refutations(rng, threads=1):
    def clause(lengths):
        length = rng.choice(lengths)
        return ((rng.permutation(COUNT)[:length] + 1) * rng.choice([-1, 1], length)).tolist()

    def holds(literals):
        literals = np.array(literals, int)
        return (WORLDS[:, abs(literals) - 1] == (literals > 0)).any(axis=1)

    hard = [clause([1, 2, 2, 3, 3, 3]) for _ in range(rng.choice([0, 4, 25]))]
    weights = rng.integers(1, rng.choice([2, 5, 10**15]), rng.integers(1, 120)).tolist()
    soft = [(clause([0, 1, 2, 2, 2, 2, 3, 4]), weight) for weight in weights]
    model = orand.CNF(hard, soft=soft, variables=COUNT)
    problem = MaxSat(COUNT, model.hard, model.soft, model.weights)
    feasible = np.all([np.ones(len(WORLDS), bool), *map(holds, hard)], axis=0)
    costs = sum(weight * ~holds(literals) for literals, weight in soft)[feasible]
    found = optimum(refutation_search, problem, problem.ceiling(), threads)
    assert (found and found.cost) == (costs.min() if len(costs) else None)
    assert not found or model.hard.holds(found.world).all()


def check_packing(rng, threads=1):
    gains = rng.integers(0, rng.choice([2, 5, 10**13]), COUNT) + 1
    groups = [rng.permutation(COUNT)[: rng.choice([2, 2, 4])] for _ in range(rng.integers(40))]
    rows = [(dict.fromkeys(group.tolist(), 1), "<=", 1) for group in groups]
    model = orand.ZeroOneProgram(dict(enumerate(gains.tolist())), rows, maximise=True)
    program = in_whole_numbers(model)
    assert packs(program)
    feasible = np.all([WORLDS[:, 0] < 2, *(WORLDS[:, g].sum(axis=1) < 2 for g in groups)], axis=0)
    taken = 1 - optimum(packing_search, program, int(program.costs.sum()) + 1, threads).world
    assert gains @ taken == (WORLDS @ gains)[feasible].max()
    assert all(taken[group].sum() < 2 for group in groups)


@pytest.mark.parametrize("check", [check_refutations, check_packing])
@given(rng=models.generators)
def test_random_problems(check, rng):
    for _ in range(3):
        check(rng)


@pytest.mark.parametrize("check", [check_refutations, check_packing])
def test_random_problems_on_threads(check, splits):
    for seed in range(40):
        check(np.random.default_rng(seed), threads=3)
    assert len(splits) > 10


def test_interpreted(interpreted):
    for seed in range(4):
        check_refutations(np.random.default_rng(seed))
        check_packing(np.random.default_rng(seed))


def test_a_packing_of_several_words():
    """The ways to place rooks that do not attack each other: an assignment problem."""
    from scipy.optimize import linear_sum_assignment

    gains = np.random.default_rng(0).integers(1, 50, (3, 50))
    lines = np.vstack([np.kron(np.eye(3), np.ones(50)), np.kron(np.ones(3), np.eye(50))])
    model = orand.ZeroOneProgram.from_matrix(gains.ravel(), lines, upper=1, maximise=True)
    program = in_whole_numbers(model)
    found = optimum(packing_search, program, int(program.costs.sum()) + 1)
    assert gains.sum() - found.cost == gains[linear_sum_assignment(-gains)].sum()
