"""One subproblem at a time: its cut, and each way of solving it, against enumeration."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from pytest import approx

import orand
from orand.parallel.attempts import Attempt
from orand.parallel.following import along_tree
from orand.parallel.optima import Optimum
from orand.parallel.races import Races
from orand.parallel.splitting import (
    ELIMINATION,
    SEARCH,
    Splitter,
    space_of_booleans,
    space_of_tables,
    within,
)
from orand.propagation.weighted_clauses import from_dimacs
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import TOP
from orand.runtime.engine import finish
from orand.solvers.inquiry import Inquiry
from tests import grids, models, naive

pytestmark = pytest.mark.usefixtures("interpreted")
few = settings(max_examples=settings().max_examples // 4)

SMALL = {"most_variables": 7, "most_worlds": 200}
OPTIONS = {"seed": 0, "threads": 1}


def everything(sizes):
    return np.ones(sizes.sum(), np.bool_)


def pieces_of(cut):
    """Return the cost of each piece, by its cube."""
    pieces = {(): 0.0}
    for cube, variable, costs in cut.splits:
        del pieces[cube]
        pieces |= {(*cube, (variable, s)): c for s, c in enumerate(costs) if c is not None}
    return pieces


def only(array, cube, others):
    """Return the array with `others` at the worlds outside the cube."""
    result, place = np.full_like(array, others), [slice(None)] * array.ndim
    for variable, state in cube:
        place[variable] = state
    result[tuple(place)] = array[tuple(place)]
    return result


@few
@pytest.mark.parametrize("room", [math.inf, 1])
@given(models.generators)
def test_pieces_along_the_tree_have_their_sums_and_marginals(room, rng):
    model = models.weighted_network(rng, **SMALL)
    tables, logs = model.log_tables(), naive.log_joint(model)
    splitter = Splitter(space_of_tables(tables), ELIMINATION, 1, 1e7, 0, room)
    cut, wanted = finish(splitter.split(everything(tables.sizes))), np.arange(logs.ndim)
    for cube in pieces_of(cut) if cut.splits else ():
        allowed = within(tables.sizes, everything(tables.sizes), cube)
        inquiry, own = Inquiry("a piece", OPTIONS), only(logs, cube, -np.inf)
        if found := finish(along_tree(tables, allowed, wanted, cut.tree, math.inf, inquiry)):
            assert found[0] == approx(naive.log_sum(own), abs=1e-9)
            if own.max() > -np.inf:
                assert found[1] == approx(np.concatenate(naive.marginals(own)), abs=1e-9)


def test_a_cut_slices_its_tree_further_for_a_small_memory():
    model, inquiry = grids.clique(14), Inquiry("a piece", OPTIONS)
    tables, allowed = model.log_tables(), everything(model.variables.sizes)
    cut = finish(Splitter(space_of_tables(tables), ELIMINATION, 1, 1e7, 0, 500).split(allowed))
    assert cut.tree.cutset
    pieces = (within(tables.sizes, allowed, cube) for cube in pieces_of(cut))
    sums = [finish(along_tree(tables, own, None, cut.tree, math.inf, inquiry))[0] for own in pieces]
    assert np.logaddexp.reduce(sums) == approx(naive.log_sum(naive.log_joint(model)))


def test_a_tree_is_followed_only_if_there_is_time_for_it():
    tables, inquiry = grids.clique(5).log_tables(), Inquiry("a piece", OPTIONS)
    allowed = everything(tables.sizes)
    cut = finish(Splitter(space_of_tables(tables), ELIMINATION, 1, 1e7, 0).split(allowed))
    found, _ = finish(along_tree(tables, allowed, None, cut.tree, 1e9, inquiry))
    assert found == approx(naive.log_sum(naive.log_joint(grids.clique(5))))
    assert finish(along_tree(tables, allowed, None, cut.tree, 10, inquiry)) is None


def test_a_cut_is_fine_only_where_that_adds_little_work():
    links = [((v, v + 1), np.ones((2, 2))) for v in range(199)]
    chain = orand.MarkovNetwork(dict.fromkeys(map(str, range(200)), 2), links)
    counts = []
    for tables in (grids.clique(12).log_tables(), chain.log_tables()):
        splitter = Splitter(space_of_tables(tables), SEARCH, 1, 1e7, 0)
        cut = finish(splitter.split(everything(tables.sizes)))
        counts.append(len(pieces_of(cut)))
    assert counts[0] >= 8 and counts[1] == 2


def test_a_state_that_settles_many_variables_gets_a_small_share():
    hard = orand.CNF([[-a, -b] for a in range(1, 9) for b in range(1, a)]).hard.mapped(from_dimacs)
    space = space_of_booleans(np.ones(8, np.bool_), hard, hard)
    cut = finish(Splitter(space, SEARCH, 1, 1, 0).split(np.ones(16, np.bool_)))
    false, true = np.exp2(cut.splits[0].costs)
    assert false > 2 * true and false + true == approx(1, abs=0.01)


@few
@given(models.generators)
@pytest.mark.parametrize("ways", [(1,), (2,), (0, 1, 2)])
def test_each_way_finds_the_best_worlds_of_a_piece_under_the_cutoff(ways, rng):
    model, count = models.cost_network(rng, **SMALL), int(rng.choice([1, 3]))
    incumbent, sizes = Incumbent(model.tables, model.top, count=count), model.tables.sizes
    cube = ((0, int(rng.integers(sizes[0]))),) if len(sizes) else ()
    costs = only(naive.costs(model), cube, TOP)
    cutoff = min(int(rng.choice(costs.ravel())) + 1, model.top)
    problem = Optimum(model.tables, None, incumbent, sizes.sum())
    found = finish(Attempt(cube, cutoff, math.inf, ways=ways)(problem, OPTIONS, None)).found
    best = np.sort(costs[costs < cutoff])[:count].tolist()
    assert [costs[tuple(world)] for world in found.worlds] == best
    assert found.known.cost == cutoff and (found.winner in ways) == (len(ways) > 1)


def test_races_grow_rare_and_long_ones_decide():
    races = Races(3)
    assert [len(races.entrants()) for _ in range(12)] == [1, 1, 3, 1, 1, 1, 3, 1, 1, 1, 1, 3]
    for winner, work in [(2, 100)] * 3 + [(1, 1)] * 3:
        races.note(winner, work)
    assert races.entrants() == (2,)
    races.note(1, 100)
    assert races.entrants() == (0,)
