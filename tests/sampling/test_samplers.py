"""Seeded, so that each test either always passes or never does."""

import numpy as np
import pytest
from hypothesis import given

from orand.inference.approximate.guide import guide_of
from orand.inference.approximate.weighted_mini_buckets import upper_bound
from orand.inference.settings import settings
from orand.runtime.budget import Budget
from orand.runtime.engine import finish
from orand.runtime.randomness import stream
from orand.sampling.importance import Samples, draw
from orand.sampling.means import and_or_mean, frequencies, or_nodes, plain_mean
from orand.sampling.particles import ParticleFilter
from orand.sampling.sample_search import SampleSearch
from orand.sampling.samplers import SAMPLERS, estimate_by_sampling
from orand.structure.graph import primal_graph
from orand.structure.pseudo_tree import pseudo_tree
from tests import models, naive, wide


def guide_for(case, i_bound=2):
    graph = case.graph(i_bound)
    finish(upper_bound(graph, 1))
    return guide_of(graph)


def assert_unbiased(log_estimates, case):
    ratios = np.exp(np.array(log_estimates) - case.log_sum)
    error = ratios.std() / np.sqrt(len(ratios))
    assert 1e-5 < error < 0.04
    assert abs(ratios.mean() - 1) < 3.5 * error


def sampled(method, case, seed, samples, wants_marginals=True):
    record = case.record(wants_marginals)
    budget = Budget(memory_cap=1 << 26, seed=seed)
    finish(estimate_by_sampling(method, case.graph(2), record, budget, samples))
    return record


@pytest.mark.parametrize("method", SAMPLERS)
def test_sums_and_posteriors_converge(method):
    case = wide.two_cliques(5, zeros=0.1, strength=1.5)
    few, many = sampled(method, case, 0, 100), sampled(method, case, 0, 60_000)
    assert (few.stats["samples"], many.stats["samples"]) == (100, 60_000)
    assert many.estimate == pytest.approx(case.log_sum, abs=0.015)
    errors = [np.abs(record.marginals - case.marginals).max() for record in (few, many)]
    assert errors[1] < min(0.01, errors[0] / 5)
    assert (many.stats["rejected"] == 0) == (method == "sample-search")


@pytest.mark.parametrize("method", SAMPLERS)
def test_estimates_are_unbiased_and_intervals_cover_as_often_as_they_claim(method):
    case = wide.clique(6, count=5, zeros=0.05)
    records = [sampled(method, case, seed, 3200) for seed in range(150)]
    assert_unbiased([record.estimate for record in records], case)
    lower, upper = np.array([record.interval for record in records]).T
    assert 0.9 <= np.mean((lower <= case.log_sum) & (case.log_sum <= upper)) <= 0.995
    lower, upper = np.array([record.marginal_interval for record in records]).transpose(1, 0, 2)
    common = (case.marginals > 0.05) & (case.marginals < 0.95)
    covered = ((lower <= case.marginals) & (case.marginals <= upper))[:, common]
    assert 0.91 <= covered.mean() <= 0.98
    assert all(record.stats["markov_lower"] <= case.log_sum for record in records)


def test_one_and_or_mean_is_taken_over_all_the_batches():
    """With 32 samples each batch has one, whose AND/OR mean is the plain one."""
    case = wide.two_cliques(5, strength=1.5)
    plain, pooled = (sampled(name, case, 0, 32) for name in ("importance", "and-or-sampling"))
    assert abs(plain.estimate - pooled.estimate) > 1e-3
    assert np.ptp(plain.interval) == pytest.approx(np.ptp(pooled.interval))


def test_and_or_means_vary_less_than_plain_means_of_the_same_samples():
    """Two strips of triangles that meet in the last variable: the tree branches, and contexts are
    much shorter than paths."""
    strips = [[*range(8), 16], [*range(8, 17)]]
    scopes = [[a, b] for strip in strips for step in (1, 2) for a, b in zip(strip, strip[step:])]
    rng = np.random.default_rng(0)
    couplings = [np.array([[0, 1.0], [1, 0]]) * rng.choice([-2, 2]) for _ in scopes]
    case = wide.solved(wide.pack(np.full(17, 2), zip(scopes, couplings), float))
    guide, random = guide_for(case), stream(0)
    tree, means = pseudo_tree(primal_graph(case.tables), np.arange(17)), []
    for _ in range(400):
        samples = Samples.empty(30, 17)
        finish(draw(guide, guide.tree.variable, samples, random))
        row = [plain_mean(guide, samples, False).log_sum]
        for cache in (0, None):
            nodes = finish(or_nodes(guide, tree, samples.worlds, cache))
            row.append(finish(and_or_mean(guide, samples, nodes, False)).log_sum)
        means.append(row)
    for column in np.transpose(means):
        assert_unbiased(column, case)
    plain, of_tree, of_graph = np.exp(np.array(means) - case.log_sum).var(axis=0)
    assert of_graph < 0.95 * of_tree
    assert of_tree < 0.95 * plain


@given(models.generators)
def test_sample_search_rejects_nothing_and_weighs_as_the_sat_solver_would(rng):
    case = wide.clique(rng.integers(1000), count=7, zeros=rng.choice([0.1, 0.2]))
    guide, found = guide_for(case), []
    for patience in (1000, -100):  # the second leaves every decision to the solver
        samples = Samples.empty(3, 7)
        search = SampleSearch(guide, case.tables, patience)
        finish(search.draw(guide.tree.variable, samples, stream(0)))
        found.append(guide.constant + samples.log_weights.sum(axis=1))
        possible = naive.joint(case.tables)[tuple(samples.worlds.T)] > -np.inf
        assert (possible == (case.marginals is not None)).all()
    np.testing.assert_allclose(*found)


@given(models.generators)
def test_particles_bound_the_sum_from_below_and_enough_of_them_find_it(rng):
    case = wide.random_case(rng)
    particles = ParticleFilter(guide_for(case), stream(0), traced=False)
    assert finish(particles.run(int(rng.integers(1, 5)))).lower <= case.log_sum
    outcome = finish(particles.run(5000))
    assert outcome.lower <= case.log_sum
    if np.abs(case.tables.values[case.tables.values > -np.inf]).max(initial=0) < 10:
        assert [*outcome] == pytest.approx([case.log_sum] * 2, abs=1e-6)


def test_particles_are_unbiased_for_the_sum_and_their_worlds_for_the_posterior():
    case = wide.two_cliques(5, zeros=0.1, strength=1.5)
    guide = guide_for(case)
    particles, logs, mass = ParticleFilter(guide, stream(0), traced=True), [], 0
    for _ in range(3000):
        logs.append(finish(particles.run(3)).estimate)
        if logs[-1] > -np.inf:
            weights = np.full(4, np.exp(logs[-1] - case.log_sum) / 4 / 3000)
            mass += frequencies(guide, finish(particles.worlds(4)), weights)
    assert_unbiased(logs, case)
    np.testing.assert_allclose(mass, case.marginals, atol=0.03)


def test_particles_that_need_several_words():
    """Forty variables of three states, each tied to the first, are all read at the last step."""
    rng, count = np.random.default_rng(0), 40
    tables = [rng.normal(0, 0.1, (3, 3)) for _ in range(count)]
    factors = [([0, v + 1], table) for v, table in enumerate(tables)]
    case = wide.Case(wide.pack(np.full(count + 1, 3), factors, float), 0.0, None)
    truth = naive.log_sum(sum(naive.log_sum(table, 1) for table in tables))
    particles = ParticleFilter(guide_for(case, 3), stream(0), traced=False)
    logs = [finish(particles.run(200)).estimate for _ in range(100)]
    assert_unbiased(logs, case._replace(log_sum=truth))


@pytest.mark.parametrize("method", SAMPLERS)
@settings.override(threaded_draws=0)
def test_threads_draw_the_same_samples(method):
    case, found = wide.two_cliques(5, zeros=0.1), []
    for threads in (1, 3):
        record, budget = case.record(), Budget(memory_cap=1 << 26, threads=threads)
        finish(estimate_by_sampling(method, case.graph(2), record, budget, 1000))
        found.append([record.estimate, *record.interval, *record.marginals])
    assert found[0] == found[1]
