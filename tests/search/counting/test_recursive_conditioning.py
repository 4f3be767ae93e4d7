import hypothesis
import numpy as np
import pytest
from hypothesis import given

import orand
from orand.model.evidence import Evidence
from orand.model.variables import Variables
from orand.propagation.weighted_clauses import encoded, of_cnf
from orand.records.sum_record import SumRecord
from orand.runtime.budget import Budget
from orand.runtime.engine import finish
from orand.runtime.randomness import stream
from orand.search.counting.component_cache import new_cache, recall, remember
from orand.search.counting.component_search import ComponentSearch
from orand.search.counting.tally import HEIGHT, new_tally, push
from orand.solvers.sums.clause_view import ClauseGoal
from orand.solvers.sums.exact import Goal
from tests import models, naive


def check(tables, memory=1 << 20, threads=1):
    logs = naive.joint(tables)
    for wants_marginals in (False, True):
        record = SumRecord(tables.sizes, wants_marginals, {})
        budget = Budget(memory_cap=memory, threads=threads)
        finish(ClauseGoal.of_tables(Goal(tables, record)).search(budget))
        assert record.exact
        assert record.lower == pytest.approx(naive.log_sum(logs), abs=1e-9)
    if record.lower > -np.inf:
        np.testing.assert_allclose(
            record.marginals, np.concatenate(naive.marginals(logs)), 1e-9, 1e-300
        )


@given(models.generators)
def test_sums_and_marginals_in_any_memory(rng):
    check(
        models.weighted_network(rng, most_worlds=1000).log_tables(),
        int(rng.choice([1, 600, 1 << 20])),
    )


def test_interpreted(interpreted):
    for seed in range(12):
        check(models.weighted_network(np.random.default_rng(seed), most_worlds=60).log_tables())


def test_a_large_domain():
    rng = np.random.default_rng(0)
    table = models.random_weights(rng, (40, 3), "ties", 0.5)
    check(orand.MarkovNetwork({"a": 40, "b": 3}, [(["a", "b"], table)]).log_tables())


@pytest.mark.parametrize("threads", [1, 3])
@hypothesis.settings(max_examples=25)
@given(rng=models.generators)
def test_bounds_hold_at_every_step_and_across_restarts(splits, threads, rng):
    tables = models.markov_network(rng, most_worlds=200).log_tables()
    formula, constant, _, _ = encoded(tables)
    want = naive.log_sum(naive.joint(tables))
    search = ComponentSearch(formula, 1 << 20, threads=threads)
    for step, _ in enumerate(search.run({})):
        lower, upper = search.bounds
        assert lower + constant <= want + 1e-12 <= upper + constant + 2e-12
        if step in (3, 9):
            search.restart(rng.random(len(formula.shown)) * 100)
    assert search.log_sum() + constant == pytest.approx(want, abs=1e-9)


def random_formula(rng, count=14):
    """Clauses of three literals, and their solutions in rows."""
    variables = np.array([rng.permutation(count)[:3] for _ in range(rng.integers(10, 45))])
    signs = rng.integers(2, size=variables.shape)
    worlds = np.arange(1 << count)[:, None] >> np.arange(count) & 1
    holds = (worlds[:, variables] == signs).any(axis=2).all(axis=1)
    return ((variables + 1) * (2 * signs - 1)).tolist(), worlds[holds]


@pytest.mark.parametrize("seed", range(6))
def test_threads_give_the_count_the_marginals_and_samples(splits, seed):
    rng = np.random.default_rng(seed)
    clauses, solutions = random_formula(rng)
    model = orand.CNF(clauses, variables=114)
    formula = of_cnf(model, Evidence(model.variables))
    counting = ComponentSearch(formula, 1 << 21, exact=True, threads=3)
    finish(counting.run({}))
    assert counting.whole_number() == len(solutions) << 100
    tracing = ComponentSearch(formula, 1 << 24, edges=1 << 20, threads=3)
    finish(tracing.run({}))
    assert tracing.done
    np.testing.assert_allclose(tracing.literal_probabilities()[1:28:2], solutions.mean(0), 1e-9)
    drawn = finish(tracing.circuit().draw(2000, stream(seed)))[:14].T
    assert set(map(tuple, drawn)) <= set(map(tuple, solutions))
    np.testing.assert_allclose(drawn.mean(0), solutions.mean(0), atol=0.06)
    assert splits


def test_threads_that_run_out_of_tape_still_give_the_marginals(splits):
    rng = np.random.default_rng(0)
    pairs = [([a, b], rng.random((2, 2)) + 0.1) for a in range(10) for b in range(a)]
    check(orand.MarkovNetwork(Variables([2] * 10), pairs).log_tables(), 600_000, threads=2)
    assert splits


def test_a_value_that_was_overwritten_is_a_miss(interpreted):
    cache, tally = new_cache(1 << 12), new_tally(100, True, 0)
    push(tally, 1.5, 70)
    remember(cache, 5, 7, 1, tally)
    assert recall(cache, 5, 7, tally)
    assert not recall(cache, 5, 8, tally)
    for word in range(6):
        for other in (cache.ring[word] + 1, cache.ring[word] ^ np.int64(-(2**63)), 2**62):
            right, cache.ring[word] = cache.ring[word], other
            assert not recall(cache, 5, 7, tally)
            cache.ring[word] = right
    assert tally.counters[HEIGHT] == 2


def nodes(factors, count, cache_memory=1 << 24):
    model = orand.MarkovNetwork(Variables([2] * count), factors)
    stats = {}
    finish(ComponentSearch(encoded(model.log_tables()).formula, cache_memory).run(stats))
    return stats["nodes"]


def weights(*shape):
    return np.random.default_rng(shape).random(shape) + 1


def test_components_cut_the_search():
    clique = [([a, b], weights(2, 2)) for a in range(6) for b in range(a)]
    twin = [([a + 6, b + 6], table) for (a, b), table in clique]
    bridges = [([a, b + 6], weights(2, 2)) for a in range(6) for b in range(6)]
    assert nodes(clique + twin, 12, 0) == 2 * nodes(clique, 6, 0)
    assert 20 * nodes(clique + twin, 12, 0) < nodes(clique + twin + bridges, 12, 0)


def test_caching_cuts_the_search():
    chain = [([v, v + 1], weights(2, 2)) for v in range(23)]
    assert 10 * nodes(chain, 24) < nodes(chain, 24, cache_memory=0)


def test_zeros_cut_the_search():
    def implications(broken):
        return [([a, b], [[2, broken], [3, 4]]) for a in range(12) for b in range(a)]

    assert 10 * nodes(implications(0), 12, 0) < nodes(implications(1e-9), 12, 0)


def test_context_specific_independence_cuts_the_search():
    """Each table heeds all its variables, or only those up to the first that is in state 1."""
    first_on = np.log2(np.arange(1 << 12).reshape([2] * 12) + 0.5).astype(int) + 1.0
    blurred = first_on + weights(*[2] * 12) * 1e-6
    assert 50 * nodes([(range(12), first_on)], 12) < nodes([(range(12), blurred)], 12)
