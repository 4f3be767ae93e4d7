"""Upper bounds on marginal MAP, by weighted mini-buckets (Liu and Ihler, 2011).

Any order gives a bound, since to maximise inside a sum can only give more; and the later a variable
is maximised, the tighter it is (Park and Darwiche, 2003).

The mini-buckets of a bucket agree only about its own variable, which is weak where the couplings
are strong. So costs are first shifted among the tables, as for the most probable world, until
their maxima agree on all that they share. Every world keeps its weight, and so every sum does.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from orand.model.tables import Tables
from orand.problem.fixed_point import fixed_point
from orand.runtime.arrays import TOP, Flags, Floats, Ints, starts
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.stopping import heed
from orand.search.max_sum.map_record import MARGIN, MapContext
from orand.structure.graph import primal_graph
from orand.structure.min_fill import OrderSearch
from orand.structure.pseudo_tree import PseudoTree, positions, pseudo_tree

if TYPE_CHECKING:
    from orand.inference.approximate.join_graph import JoinGraph

_FILL = 2000  # bytes of an order's graph, for each place in a scope
_MOST_PASSES = 30
_WORK_AN_ENTRY = 150  # of the clusters, for some sweeps of shifting and some passes of the bound


def ceiling(tables: Tables, maximised: Flags) -> float:
    """A bound that costs nothing."""
    highest = np.maximum.reduceat(tables.values, tables.start[:-1])
    return float(highest.sum() + np.log(tables.sizes[~maximised]).sum()) + MARGIN


def likeliest(marginals: Floats, sizes: Ints) -> Ints:
    start = starts(sizes)
    is_best = ~(marginals < np.repeat(np.maximum.reduceat(marginals, start[:-1]), sizes))
    best = np.flatnonzero(is_best)
    return best[best.searchsorted(start[:-1])] - start[:-1]


def promoted(tree: PseudoTree, sizes: Ints, maximised: Flags, entries: float) -> Ints:
    """Return the tree's order, with the maximised variables put off.

    Each waits for as long as the clusters that then carry it keep to this many entries. Those that
    have waited longest go first.
    """
    bits = np.log2(sizes)
    spare = (math.log2(max(entries, 1)) - tree.context_bits(sizes) - bits)[tree.order].tolist()
    bits, waits = bits[tree.order].tolist(), maximised[tree.order].tolist()
    above = np.append(positions(tree.order), len(sizes))[tree.parent[tree.order]].tolist()
    carried: dict[int, list[int]] = defaultdict(list)
    order: list[int] = []
    for here, room in enumerate(spare):
        heed()
        for earlier in sorted(carried.pop(here, ()), reverse=True):
            room -= bits[earlier]
            (carried[above[here]] if room >= 0 else order).append(earlier)
        (carried[above[here]] if waits[here] else order).append(here)
    return tree.order[order + sorted(carried[len(sizes)])]


def mini_buckets(
    tables: Tables,
    maximised: Flags,
    context: MapContext,
    work: float,
    report: Callable[[float], None],
    *,
    constrained: bool,
) -> Engine[tuple["JoinGraph | None", float]]:
    """Tighten a bound for about this much work, and `report` it after each pass. Return its graph
    unless every world is impossible, and the constant that the graph's tables lack.

    Unless the order is to be constrained, it is a narrow one, widened by promotion.
    """
    with off_the_clock():
        from orand.inference.approximate.join_graph import JoinGraph, lay_out
        from orand.inference.approximate.weighted_mini_buckets import upper_bound

    stage = maximised.astype(np.int64) if constrained else None
    primal, memory = primal_graph(tables), context.budget.memory / 5
    orders = OrderSearch(primal, context.budget.seed, stage, min(_FILL * len(tables.scope), memory))
    narrow = yield from orders.improve(min(work / 100, 3e4 * len(tables.scope)))
    order, entries, each_pass = narrow.variables, min(work / 3, memory / 24), work / 10
    if narrow.cost < entries:  # one pass without a split is worth more than several with
        each_pass = 10 * work
        if not constrained:
            each = min(entries / len(order), 2.0 ** min(context.i_bound or 64, 64))
            order = promoted(pseudo_tree(primal, order), tables.sizes, maximised, each)
    is_split = narrow.cost >= entries or narrow.width >= (context.i_bound or math.inf)
    constant = 0.0
    if is_split and 48 * len(tables.values) < memory:
        entries = min(work / _WORK_AN_ENTRY, memory / 64)
        tables, constant = yield from _shifted(tables, order, entries, work / 3, context.i_bound)
        if constant == -math.inf:
            report(-math.inf)
            return None, constant
    layout = yield from lay_out(tables, order, memory, each_pass, context.i_bound)
    graph = JoinGraph(layout)
    passes = 1 if layout.buckets.exact else int(np.clip(work / 2 / layout.work, 1, _MOST_PASSES))
    bound = yield from upper_bound(graph, passes, maximised, lambda b: report(b + constant))
    return graph if bound > -math.inf else None, constant


def _shifted(
    tables: Tables, order: Ints, entries: float, work: float, i_bound: int | None
) -> Engine[tuple[Tables, float]]:
    """Return the clusters of a join graph after cost shifting, as logarithms, and a constant.

    With the constant, they give each world no less than the tables do, and more only by rounding.
    """
    with off_the_clock():
        from orand.inference.costs.cost_shifting import JoinGraph
        from orand.search.costs.heuristic import fitting_buckets

    costs = fixed_point(tables)
    graph = JoinGraph(costs.tables, fitting_buckets(costs.tables, order, entries, i_bound))
    costs = costs._replace(tables=graph.clusters)
    yield 500_000 + 500 * len(tables.scope) + 10 * len(tables.values)
    yield from graph.build(TOP)
    sweep = 5 * (len(graph.clusters.values) + 200 * len(graph.variable))
    for _ in range(min(int(work / sweep), _MOST_PASSES)):
        yield from graph.tighten(TOP)
    clusters = graph.clusters
    logs = clusters.values * -float(costs.unit)
    logs[clusters.values >= TOP] = -np.inf
    bound = costs.log_bound(graph.constant)
    margin = MARGIN + 1e-15 * abs(bound) if bound > -math.inf else 0
    return clusters._replace(values=logs), bound + margin
