"""The named samplers: a proposal, a way to draw from it, and a way to take the mean."""

import copy
import functools
import itertools
import math
from collections.abc import Iterable

import numpy as np

from orand.inference.approximate.belief_propagation import propagate
from orand.inference.approximate.cutset_marginals import CutsetMarginals
from orand.inference.approximate.guide import Guide, guide_of
from orand.inference.approximate.join_graph import JoinGraph
from orand.inference.approximate.weighted_mini_buckets import upper_bound
from orand.inference.settings import settings
from orand.records.sum_record import SumRecord
from orand.runtime.budget import Budget, work_in
from orand.runtime.engine import Engine, measured
from orand.runtime.randomness import Stream, stream
from orand.runtime.workers import together
from orand.sampling.importance import DRAW_WORK, Samples, draw
from orand.sampling.means import Mean, and_or_mean, or_nodes, plain_mean, shares
from orand.sampling.replicates import Replicates
from orand.sampling.sample_search import SampleSearch
from orand.structure.graph import primal_graph
from orand.structure.pseudo_tree import pseudo_tree

DEFAULT_SAMPLES = 10_000  # when there is no time limit either
_LEAST_BATCHES = 32
_BATCH_WORK, _BATCH_SHARE = 5e7, 0.01  # the second, of the time limit
_MOST_POOLED = 1 << 14  # samples under one AND/OR mean
_SAMPLE_BYTES = 64  # for each variable, while a mean is taken
_TRIAL = 4  # samples, to see what one costs
_PASSES = 10
_PILOT = 500
_CLEARLY_BETTER = 1.0


def _largest_batch(variables: int, memory: float) -> int:
    draws = min(_BATCH_WORK / DRAW_WORK, memory / _SAMPLE_BYTES)
    return max(int(min(2048, draws / variables)), 1)


def _batches(samples: int | None, largest: int, endless: bool) -> Iterable[int]:
    if samples is None and endless:
        return itertools.repeat(largest)
    total = samples or DEFAULT_SAMPLES
    count = max(min(total, _LEAST_BATCHES), math.ceil(total / largest))
    return ((total + batch) // count for batch in range(count))


def _pilot_estimate(guide: Guide, count: int, random: Stream) -> Engine[float]:
    """Return an estimate of the log sum from a few samples. A poor proposal nearly always estimates
    too low, so the higher estimate marks the better proposal."""
    samples = Samples.empty(count, len(guide.arcs.first))
    yield from draw(guide, guide.cutset.variable, samples, random)
    return plain_mean(guide, samples, False).log_sum


def _proposal(graph: JoinGraph, record: SumRecord, pilot: int, random: Stream) -> Engine[Guide]:
    """Return the guide to sample from: that of weighted mini-buckets, whose sample weights are
    bounded, unless a pilot run shows that join-graph propagation is clearly better."""
    yield from propagate(graph, _PASSES, 1e-3)
    rival = yield from _pilot_estimate(guide_of(graph), pilot, random)
    shifts = graph.clusters.shift.copy()
    yield from upper_bound(graph, _PASSES)
    guide = guide_of(graph)
    record.stats["proposal"] = "mini-bucket"
    if rival <= _CLEARLY_BETTER + (yield from _pilot_estimate(guide, pilot, random)):
        return guide
    record.stats["proposal"] = "join-graph"
    graph.clusters.weight[:], graph.clusters.shift[:] = 1.0, shifts
    yield from graph.forward()
    return guide_of(graph)


class _Sampler:
    """Plain importance sampling. Each batch gives an unbiased estimate."""

    pooled = 0.0  # samples that it is worth taking one mean over, where that beats those of batches

    def __init__(
        self, graph: JoinGraph, guide: Guide, marginals: bool, cache: int | None, memory: float
    ) -> None:
        self.graph, self.guide, self.marginals, self.cache = graph, guide, marginals, cache
        self.memory = memory
        self.variables = guide.tree.variable
        self.prepare()

    def prepare(self) -> None:
        pass

    def draw(self, samples: Samples, random: Stream) -> Engine[None]:
        return draw(self.guide, self.variables, samples, random)

    def mean(self, samples: Samples) -> Engine[Mean]:
        yield 5 * samples.worlds.size
        return plain_mean(self.guide, samples, self.marginals)


class _SearchingSampler(_Sampler):
    def prepare(self) -> None:
        self._search = SampleSearch(self.guide, self.graph.layout.tables)

    def draw(self, samples: Samples, random: Stream) -> Engine[None]:
        return self._search.draw(self.variables, samples, random)


class _AndOrSampler(_Sampler):
    def prepare(self) -> None:
        layout = self.graph.layout
        self._tree = pseudo_tree(primal_graph(layout.tables), layout.order, memory=self.memory)
        # Samples gain only from others with the same path or context, so the more the better.
        self.pooled = min(_MOST_POOLED, self.memory / 2 / _SAMPLE_BYTES / len(self.variables))

    def mean(self, samples: Samples) -> Engine[Mean]:
        nodes = yield from or_nodes(self.guide, self._tree, samples.worlds, self.cache)
        return (yield from and_or_mean(self.guide, samples, nodes, self.marginals))


class _CutsetSampler(_Sampler):
    def prepare(self) -> None:
        self.variables = self.guide.cutset.variable
        self._rest = CutsetMarginals(self.graph, self.guide) if self.marginals else None

    def mean(self, samples: Samples) -> Engine[Mean]:
        log_mean, share = shares(samples.log_weights.sum(axis=1))
        yield 5 * samples.worlds.size
        if self._rest is None:
            return Mean(self.guide.constant + log_mean)
        self._rest.add(samples.worlds, share)
        return Mean(self.guide.constant + log_mean, (yield from self._rest.spread(1.0)))


SAMPLERS = {
    "importance": _Sampler,
    "sample-search": _SearchingSampler,
    "and-or-sampling": _AndOrSampler,
    "cutset-sampling": _CutsetSampler,
}


def _work_of_a_sample(sampler: _Sampler, random: Stream) -> Engine[float]:
    trial = Samples.empty(_TRIAL, len(sampler.guide.arcs.first))
    _, spent = yield from measured(sampler.draw(trial, random))
    return max(spent / _TRIAL, 1)


class _Means:
    """The means of the batches so far. That of a pool takes the place of its batches' own."""

    def __init__(self, record: SumRecord) -> None:
        self._record = record
        self._apart, self._of_pools, self._best = (
            Replicates(len(record.marginals)) for _ in range(3)
        )
        self._pool: list[Samples] = []

    def add(self, sampler: _Sampler, batch: Samples) -> Engine[None]:
        self._apart.add(mean := (yield from sampler.mean(batch)))
        self._best.add(mean)
        self._best.report(self._record, self._apart)
        self._pool.append(batch)
        if (len(self._pool) + 1) * len(batch.worlds) > sampler.pooled:
            yield from self.close_pool(sampler)

    def close_pool(self, sampler: _Sampler) -> Engine[None]:
        batches, self._pool = self._pool, []
        if len(batches) > 1:
            mean = yield from sampler.mean(Samples(*map(np.concatenate, zip(*batches))))
            for _ in batches:
                self._of_pools.add(mean)
            self._best = copy.deepcopy(self._of_pools)
            self._best.report(self._record, self._apart)
        elif sampler.pooled:
            self._of_pools = copy.deepcopy(self._best)


def _estimate(
    samplers: list[_Sampler], sizes: Iterable[int], record: SumRecord, seed: int
) -> Engine[None]:
    """Draw batches of these sizes and report their mean. Each sampler has a thread, and each batch
    its own random stream, so the number of threads does not change the samples."""
    variables, waiting = len(samplers[0].guide.arcs.first), enumerate(sizes, 1)
    means = _Means(record)
    record.stats.update(samples=0, rejected=0)
    while group := list(itertools.islice(waiting, len(samplers))):
        batches = [Samples.empty(size, variables) for _, size in group]
        draws = [
            sampler.draw(batch, stream(seed, number))
            for sampler, batch, (number, _) in zip(samplers, batches, group)
        ]
        yield from together(draws, len(draws))
        for sampler, batch in zip(samplers, batches):
            rejected = int(np.count_nonzero(batch.log_weights.min(axis=1) == -np.inf))
            if rejected and isinstance(sampler, _SearchingSampler):
                record.prove(-math.inf)
                return
            record.stats["samples"] += len(batch.worlds)
            record.stats["rejected"] += rejected
            yield from means.add(sampler, batch)
    yield from means.close_pool(samplers[0])


def estimate_by_sampling(
    method: str,
    graph: JoinGraph,
    record: SumRecord,
    budget: Budget,
    samples: int | None = None,
    cache: int | None = None,
) -> Engine[None]:
    """Draw this many samples; or else go on until the time is up, if there is a limit."""
    random, memory = stream(budget.seed), budget.memory - graph.layout.memory
    largest = _largest_batch(len(graph.layout.order), memory / budget.threads)
    guide = yield from _proposal(graph, record, min(_PILOT, largest), random)
    if guide.constant == -math.inf:
        record.prove(-math.inf)
        return
    new_sampler = functools.partial(
        SAMPLERS[method], graph, guide, record.wants_marginals, cache, memory / budget.threads
    )
    samplers = [new_sampler()]
    price = yield from _work_of_a_sample(samplers[0], random)
    # An interval needs many batches of one size, however long a sample takes to find.
    work = min(_BATCH_WORK, work_in(_BATCH_SHARE * budget.time))
    largest = max(min(largest, int(work / price)), 1)
    if price * min(largest, (samples or math.inf) / _LEAST_BATCHES) >= settings.threaded_draws:
        samplers += [new_sampler() for _ in range(budget.threads - 1)]
    varies = record.wants_marginals or len(guide.cutset.variable) > 0
    sizes = _batches(samples, largest, varies and budget.time < math.inf)
    yield from _estimate(samplers, sizes, record, budget.seed)
