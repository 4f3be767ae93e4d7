"""The anytime schedule for a sum: rounds of growing effort, each on a larger join graph.

A round bounds the sum from both sides with weighted mini-buckets, searches the heaviest worlds,
and estimates the sum with particles. The answer is exact once a graph has no split bucket, or once
the search leaves nothing out.
"""

import math
from collections.abc import Callable
from contextlib import closing

import numpy as np

from orand.inference.approximate.belief_propagation import propagate
from orand.inference.approximate.graph_choice import GraphChoice
from orand.inference.approximate.guide import guide_of
from orand.inference.approximate.join_graph import JoinGraph
from orand.inference.approximate.mini_clustering import bound_marginals
from orand.inference.approximate.weighted_mini_buckets import bound_above, bound_below
from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.problem.determinism import is_logical
from orand.propagation.table_oracle import possible_world
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Ints
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine, Task
from orand.runtime.randomness import stream
from orand.runtime.workers import together
from orand.sampling.importance import DRAW_WORK
from orand.sampling.means import Mean, frequencies
from orand.sampling.particles import ParticleFilter
from orand.sampling.pooling import Pool
from orand.search.sums.worlds import search_worlds

_GROWTH = 4
_LAST_ROUND = 0.7  # of the time left, since a round overruns its effort

# Shares of a round's effort.
_PASS = 0.05
_PROPAGATION, _BELOW, _ABOVE = 0.15, 0.1, 0.4
_SATISFYING = 0.3
_RUN, _RUNS = 0.08, 4
_LEAST_SEARCH, _MOST_SEARCH, _CLUSTERING = 0.015, 0.3, 0.2

_CLOSE = 4.0  # natural logarithms: a wider gap leaves the bounds on marginals trivial
_GAIN = 0.03  # of the gap, from three times as much search
_MOST_PASSES = 100
_TOLERANCE = 1e-3


def _find_any_world(tables: Tables, record: SumRecord) -> Engine[None]:
    """Where zeros kill every particle, the SAT solver finds a world or proves the sum zero."""
    world = yield from possible_world(tables)
    if world is None:
        record.prove(-math.inf)
    else:
        weight = math.fsum(tables.entries_at(world).tolist())
        record.bound(lower=weight - 1e-12 * (1 + abs(weight)))


class Rounds:
    """Tightens the bounds and improves the estimate until the record is exact. `order` is a good
    elimination order, if one is known."""

    def __init__(
        self, tables: Tables, record: SumRecord, budget: Budget, order: Ints | None = None
    ) -> None:
        self._record, self._budget = record, budget
        self._choice = GraphChoice(tables, budget, order)
        self._pool = Pool(record, tables.values.min() > -math.inf, is_logical(tables))
        self._streams = [stream(budget.seed, thread) for thread in range(budget.threads)]
        self._bounded_below = True
        self._spent, self._started = 0, 0.0  # of the present round
        self._any_world = Task(_find_any_world(tables, record))

    def run(self) -> Engine[None]:
        yield from self._first_answer()
        effort = settings.first_round
        while not self._record.exact:
            self._spent, self._started = 0, self._budget.elapsed()
            for work in self._round(effort):
                self._spent += work
                yield work
            effort = self._next_effort(effort)

    def _next_effort(self, effort: float) -> float:
        """Under a time limit, the last round is sized by the pace of this one, which shows how
        much of the time other engines take."""
        seconds = max(self._budget.elapsed() - self._started, 1e-9)
        affordable = _LAST_ROUND * self._budget.left() * max(self._spent, 1) / seconds
        return affordable if affordable < 1.5 * _GROWTH * effort else _GROWTH * effort

    def _first_answer(self) -> Engine[None]:
        """The smallest clusters need no order, so even a huge model soon has an answer."""
        layout = yield from self._choice.layout(self._choice.prior or self._choice.as_written, 0)
        graph = JoinGraph(layout)
        yield from bound_above(graph, self._record, 1)
        if not self._record.exact:
            yield from bound_below(graph, self._record, 1)
            yield from propagate(graph, 3, _TOLERANCE, self._pool.believe)

    def _round(self, effort: float) -> Engine[None]:
        record = self._record
        layout = yield from self._choice.best(record, _PASS * effort)
        record.stats["i_bound"] = layout.i_bound
        if record.exact:
            return
        graph = JoinGraph(layout)
        yield from self._pass_messages(graph, effort)
        if record.exact:
            return
        run_particles = self._particles(graph, _RUN * effort)
        for _ in range(_RUNS):
            yield from run_particles()
        if record.lower == -math.inf:
            yield from self._any_world.advance(_SATISFYING * effort)
        yield from self._close_gap(graph, effort)
        # With no time for a much larger graph, more runs are the best use of what is left.
        while not record.exact and self._next_effort(effort) < 2 * effort:
            yield from run_particles()

    def _pass_messages(self, graph: JoinGraph, effort: float) -> Engine[None]:
        """The upper bound comes last, because it is the guide for what follows."""
        record = self._record

        def passes(share: float, least: int) -> int:
            return max(min(int(share * effort / graph.layout.work), _MOST_PASSES), least)

        if not graph.layout.buckets.exact:
            if record.wants_marginals or self._pool.noisy():
                beliefs = yield from propagate(graph, passes(_PROPAGATION, 4), _TOLERANCE)
                self._pool.believe(beliefs)
            if self._bounded_below:
                yield from bound_below(graph, record, passes(_BELOW, 1))
                self._bounded_below = graph.log_total > -math.inf  # zeros defeat it for good
        yield from bound_above(graph, record, passes(_ABOVE, 2))

    def _close_gap(self, graph: JoinGraph, effort: float) -> Engine[None]:
        """Search gets more of the effort when the gap is narrow, and for as long as it pays."""
        record = self._record
        gap = record.upper - record.lower
        if record.wants_marginals and gap < _CLOSE:
            yield from Task(bound_marginals(graph, record)).advance(_CLUSTERING * effort)
        search = Task(search_worlds(graph, record))
        yield from search.advance(_LEAST_SEARCH * effort)
        while not search.done and search.spent < _MOST_SEARCH * effort:
            before, gap = gap, record.upper - record.lower
            if gap >= max(_CLOSE, (1 - _GAIN) * before):
                break
            yield from search.advance(2 * search.spent)

    def _particles(self, graph: JoinGraph, work: float) -> Callable[[], Engine[None]]:
        """Each call of the result makes a run of about this much work on every thread."""
        record, guide = self._record, guide_of(graph)
        threads = self._budget.threads if work >= settings.threaded_draws else 1
        memory = (self._budget.memory - graph.layout.memory) / 2 / threads
        filters = [
            ParticleFilter(guide, random, traced=record.wants_marginals)
            for random in self._streams[:threads]
        ]
        record.stats["particles"] = size = filters[0].affordable(work, memory)
        draws = min(work / 2 / DRAW_WORK, memory / 40, 2e6)
        rows = max(int(draws / len(graph.layout.order)), 1)

        def run(particles: ParticleFilter, results: list[tuple[float, Mean]]) -> Engine[None]:
            outcome, marginals = (yield from particles.run(size)), None
            if record.wants_marginals and outcome.estimate > -math.inf:
                worlds = yield from particles.worlds(rows)
                marginals = frequencies(guide, worlds, np.full(rows, 1 / rows))
            results.append((outcome.lower, Mean(outcome.estimate, marginals)))

        def run_all() -> Engine[None]:
            results: list[tuple[float, Mean]] = []
            with closing(together([run(each, results) for each in filters], threads)) as runs:
                for spent in runs:
                    yield spent // threads  # the schedule goes by the time that work takes
            for lower, mean in results:
                record.bound(lower=lower)
                self._pool.add(work, mean)
                yield 300_000

        return run_all
