"""The engines that join the search for marginal MAP, each against the whole joint table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orand.problem.problem import simplify
from orand.runtime.budget import Budget
from orand.runtime.engine import finish
from orand.runtime.settings import settings as runtime
from orand.search.costs.context_cache import context_keys
from orand.search.max_sum.map_annealing import Annealing, independent
from orand.search.max_sum.map_bounds import mini_buckets
from orand.search.max_sum.map_neighbourhoods import Neighbourhoods
from orand.search.max_sum.map_record import MapContext, MapRecord
from orand.search.max_sum.map_search import search_in_rounds
from orand.search.max_sum.settings import settings
from tests import models, naive


def problem(rng):
    """Simplified tables with a possible world, the maximised variables, and the joint table."""
    while True:
        found = simplify(models.weighted_network(rng, most_variables=10).log_tables())
        maximised = rng.random(len(found.tables.sizes)) < 0.5
        if maximised.any() and (joint := naive.joint(found.tables)).max() > -np.inf:
            return found.tables, maximised, joint


def summed(joint, flags):
    return np.logaddexp.reduce(joint, tuple(np.flatnonzero(flags)), keepdims=True)


def context(i_bound=None):
    return MapContext(Budget(memory_cap=1 << 26), 1, {"nodes": 0}, None, i_bound)


@given(models.generators, st.sampled_from([1, 2, 3]), st.booleans(), st.sampled_from([1e4, 1e6]))
def test_every_pass_bounds_the_best_sum(rng, i_bound, constrained, work):
    tables, maximised, joint = problem(rng)
    bounds = []
    own = context(i_bound)
    finish(mini_buckets(tables, maximised, own, work, bounds.append, constrained=constrained))
    assert min(bounds) >= summed(joint, ~maximised).max()


@given(models.generators)
def test_annealing_from_a_possible_world_climbs_its_partial_sum(rng):
    tables, maximised, joint = problem(rng)
    start = np.array(np.unravel_index(joint.argmax(), joint.shape))
    exact = independent(tables, ~maximised)
    assert np.add.reduceat(exact[tables.scope] * 1, tables.scope_start[:-1]).max() <= 1
    partial = summed(joint, exact)
    value, world = finish(Annealing(tables, maximised, 0).run(start, 0.0, 2))
    assert value == pytest.approx(partial[tuple(world)])
    assert value >= partial[tuple(start * ~exact)] - 1e-3


@given(models.generators)
def test_a_neighbourhood_reports_its_true_gain(rng):
    tables, maximised, joint = problem(rng)
    sums, offers = summed(joint, ~maximised), []
    start = rng.choice(np.argwhere(sums > -np.inf))
    steps = Neighbourhoods(tables, maximised, context())
    for _ in range(6):
        offers += finish(steps.step(start))
    for gain, world in offers:
        assert sums[tuple(start)] + gain == pytest.approx(sums[tuple(world)], abs=1e-8)
    best = max((gain for gain, _ in offers), default=0)
    assert sums[tuple(start)] + best == pytest.approx(sums.max(), abs=1e-5)


@given(models.generators, st.sampled_from([1, 1, 4, 40]), st.booleans(), st.integers(1, 3))
def test_search_lists_the_best_sums_under_true_bounds(rng, count, best_first, i_bound):
    """Slices of a few nodes let it guess and delegate sums, and short keys make it forget."""
    tables, maximised, joint = problem(rng)
    sums, bounds = summed(joint, ~maximised), []

    def summer(tables, record):
        record.prove(float(np.logaddexp.reduce(naive.joint(tables), None)))
        yield 0

    shared = MapContext(Budget(memory_cap=1 << 26), count, {"nodes": 0}, summer, i_bound)
    record = MapRecord(tables, maximised, shared)

    def report(bound):
        others = sums.copy()
        for _, world in record.best:
            others[tuple(world)] = -np.inf
        bounds.append(bound)
        assert others.max() <= max(bound, record.cutoff) + 1e-9

    with (
        pytest.MonkeyPatch.context() as patch,
        settings.override(nodes_of_a_sum=rng.choice([0, 1000])),
        runtime.override(slice=int(rng.choice([500, 1e7]))),
    ):
        longest = [None, 0, 1][rng.integers(3)]
        patch.setattr(
            "orand.search.max_sum.map_search.context_keys",
            lambda tree, sizes, _, skip_dead: context_keys(tree, sizes, longest, skip_dead),
        )
        finish(search_in_rounds(record, lambda: None, report, best_first=best_first))
    assert bounds[-1] == -np.inf
    best = np.sort(sums[sums > -np.inf])[::-1][:count]
    assert [log_weight for log_weight, _ in record.best] == pytest.approx(best, abs=1e-8)
