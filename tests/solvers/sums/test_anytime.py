import numpy as np
import pytest
from hypothesis import given, settings

from orand.records.sum_record import Draws, SumRecord
from orand.runtime.budget import Budget
from orand.runtime.engine import finish
from orand.solvers.options import BOUNDING, ESTIMATING, Settings
from orand.solvers.sums.anytime import (
    approximate,
    draw_by_particles,
)
from orand.solvers.sums.rounds import Rounds
from tests import models, naive, wide

BY_BUCKETS = [method for method in BOUNDING if method != "worlds"]


def weighted_worlds(tables, count, budget, rows):
    def keep(worlds, log_weights):
        rows.extend(zip(worlds.T, log_weights))

    draws = Draws(count, count, count, np.random.default_rng(0), keep)
    return draw_by_particles(tables, SumRecord(tables.sizes, False, {}, draws=draws), budget)


def run(method, case, wants_marginals=True, seed=0, **chosen):
    record = case.record(wants_marginals)
    budget = Budget(memory_cap=1 << 24, seed=seed)
    wide.watch(approximate(method, case.tables, record, budget, Settings(**chosen)), record, case)
    return record


@pytest.mark.parametrize("method", BY_BUCKETS)
@given(models.generators)
def test_every_bound_at_every_slice_holds_and_never_loosens(method, rng):
    case = wide.random_case(rng)
    record = run(method, case, rng.random() < 0.6, i_bound=int(rng.integers(1, 4)))
    assert record.upper < np.inf
    assert record.exact or method in ("mini-bucket", "mini-clustering")


@pytest.mark.parametrize("method", ESTIMATING)
@settings(max_examples=settings().max_examples // 4)
@given(models.generators)
def test_estimators_claim_no_bound_and_give_no_nan(method, rng):
    case = wide.random_case(rng)
    record = run(method, case, i_bound=int(rng.integers(1, 4)), samples=8)
    assert record.lower == -np.inf
    assert record.upper == (-np.inf if record.exact else np.inf)
    assert not np.isnan([*record.marginals, *(record.interval or [])]).any()


@pytest.mark.parametrize("method", [*BY_BUCKETS, *ESTIMATING])
def test_interpreted(method, interpreted):
    case = wide.two_cliques(1, zeros=0.05)
    record = run(method, case, i_bound=4, samples=4)
    assert record.estimate == pytest.approx(case.log_sum, abs=2)


@given(models.generators)
def test_auto_holds_at_every_slice_and_ends_exact_even_with_no_room_for_tables(rng):
    case = wide.random_case(rng)
    record = case.record(rng.random() < 0.5)
    budget = Budget(memory_cap=int(rng.choice([1, 1, 1 << 20])), threads=int(rng.choice([1, 3])))
    wide.watch(Rounds(case.tables, record, budget).run(), record, case)
    assert record.exact


@settings(max_examples=settings().max_examples // 2)
@given(models.generators)
def test_weighted_rows_are_possible_and_absent_only_when_nothing_is(rng):
    case, rows = wide.random_case(rng), []
    finish(weighted_worlds(case.tables, 3, Budget(memory_cap=1), rows))
    assert len(rows) == (0 if case.marginals is None else 3)
    logs = naive.joint(case.tables)
    assert all(logs[tuple(world)] > -np.inf and np.isfinite(weight) for world, weight in rows)


@pytest.mark.parametrize("threads", [1, 3])
def test_weighted_rows_follow_the_posterior(threads):
    case, rows = wide.clique(2, zeros=0.02), []
    finish(weighted_worlds(case.tables, 3000, Budget(memory_cap=1, threads=threads), rows))
    assert len(rows) == 3000
    worlds, logs = map(np.array, zip(*rows))
    assert logs.std() > 0.01
    weights = np.exp(logs - naive.log_sum(logs))
    found = [np.bincount(worlds[:, v], weights, n) for v, n in enumerate(case.tables.sizes)]
    np.testing.assert_allclose(np.concatenate(found), case.marginals, atol=0.05)


@pytest.mark.parametrize("colours", [3, 4])
def test_auto_finds_a_world_or_proves_none_where_particles_die(colours):
    """A planted colouring of a dense graph, with a clique of four."""
    rng = np.random.default_rng(0)
    pairs = [(a, b) for a, b in rng.integers(0, 120, (700, 2)).tolist() if a % 4 != b % 4]
    pairs += [(a, b) for a in range(4) for b in range(a)]
    differ = np.where(np.eye(colours), -np.inf, 0.0)
    case = wide.Case(wide.pack(np.full(120, colours), [(p, differ) for p in pairs], float), 0, None)
    record, work = case.record(False), 0
    for spent in Rounds(case.tables, record, Budget(memory_cap=1)).run():
        work += spent
        if record.lower > -np.inf or work > 2e9:
            break
    assert record.upper == -np.inf if colours == 3 else -1e-9 < record.lower <= record.upper
