"""Sums that may not finish: the named approximate methods, and weighted rows.

All take the tables of a simplified problem, as logarithms, and write to its record.
"""

import math
from typing import Any

from orand.inference.approximate.belief_propagation import Beliefs, propagate
from orand.inference.approximate.graph_choice import GraphChoice
from orand.inference.approximate.join_graph import JoinGraph
from orand.inference.approximate.mini_clustering import mini_clustering
from orand.inference.approximate.weighted_mini_buckets import bound_above, bound_below, upper_bound
from orand.inference.settings import settings as thresholds
from orand.model.tables import Tables
from orand.records.sum_record import SumRecord
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.sampling.samplers import SAMPLERS, estimate_by_sampling
from orand.sampling.weighted_worlds import draw_weighted
from orand.search.sums.worlds import search_worlds
from orand.solvers.options import BOUNDING, Settings

_PASS_SHARE = 0.01  # of the time that is left
_PASSES = 30
_ITERATIONS, _TOLERANCE = 1000, 1e-7


def _join_graph(
    choice: GraphChoice, budget: Budget, i_bound: int | None, stats: dict[str, Any]
) -> Engine[JoinGraph]:
    work = min(thresholds.pass_work, budget.work_left(_PASS_SHARE))
    cheapest = yield from choice.min_fill(work)
    layout = yield from choice.layout(cheapest, math.inf if i_bound else work, i_bound)
    stats["i_bound"] = layout.i_bound
    if choice.complete:
        stats["width"] = choice.complete.width
    return JoinGraph(layout)


def _mini_buckets(graph: JoinGraph, record: SumRecord) -> Engine[None]:
    yield from bound_above(graph, record, _PASSES)
    if record.wants_marginals and not record.exact:
        yield from graph.backward()
        record.guess_marginals(graph.marginals())
    if not record.exact:
        yield from bound_below(graph, record, _PASSES)


def _cutset_bounds(graph: JoinGraph, record: SumRecord) -> Engine[None]:
    if not graph.layout.buckets.exact:
        yield from bound_below(graph, record, _PASSES // 3)
    yield from bound_above(graph, record, _PASSES)
    yield from search_worlds(graph, record)


def _propagation(graph: JoinGraph, record: SumRecord) -> Engine[None]:
    def report(beliefs: Beliefs) -> None:
        if beliefs.log_sum == -math.inf:
            record.prove(-math.inf)
        record.guess(beliefs.log_sum)
        record.guess_marginals(beliefs.marginals)
        record.stats.update(
            converged=beliefs.converged,
            iterations=beliefs.iterations,
            change=beliefs.change,
            damping=beliefs.damping,
        )

    yield from propagate(graph, _ITERATIONS, _TOLERANCE, report)


def approximate(
    method: str, tables: Tables, record: SumRecord, budget: Budget, settings: Settings
) -> Engine[None]:
    """Run a bounding or an estimating method. The latter prove nothing, unless a sum of zero."""
    choice = GraphChoice(tables, budget)
    if method in BOUNDING:
        record.stand_in = "upper" if method.startswith("mini-") else "middle"
    # An i-bound of 1 leaves the tables as they are.
    i_bound = settings.cluster_limit or (1 if method == "bp" else None)
    graph = yield from _join_graph(choice, budget, i_bound, record.stats)
    if method in SAMPLERS:
        yield from estimate_by_sampling(
            method, graph, record, budget, settings.samples, settings.cache
        )
    elif method in ("bp", "ijgp"):
        yield from _propagation(graph, record)
    elif method == "mini-bucket":
        yield from _mini_buckets(graph, record)
    elif method == "mini-clustering":
        yield from mini_clustering(graph, record, _PASSES)
    else:
        yield from _cutset_bounds(graph, record)


def draw_by_particles(
    tables: Tables, record: SumRecord, budget: Budget, i_bound: int | None = None
) -> Engine[None]:
    """Give the record the weighted worlds that it lacks, or prove the sum zero."""
    graph = yield from _join_graph(GraphChoice(tables, budget), budget, i_bound, record.stats)
    if (yield from upper_bound(graph, _PASSES // 3)) > -math.inf:
        yield from draw_weighted(graph, record, budget)
    else:
        record.prove(-math.inf)
