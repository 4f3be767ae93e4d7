"""Bounds on a sum from its heaviest parts, found best first under a falling threshold.

Each round walks the cutset's AND/OR tree depth first, and enters a node only if the upper bound on
its worlds reaches the threshold. So a round expands the nodes that a best-first search would have
expanded by then (Lou, Dechter and Ihler, 2017), in memory linear in the model. The worlds found are
a lower bound; with the mass Q left in the nodes not entered, they are an upper bound (Poole, 1996).
A branch ends where the rest is summed exactly, and is dropped when it meets a zero.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.approximate.cutset_marginals import CutsetMarginals, Masses, credit
from orand.inference.approximate.guide import (
    ARC_WORK,
    Arcs,
    Guide,
    Outline,
    guide_of,
    states_of,
    weigh_arcs,
)
from orand.inference.approximate.join_graph import JoinGraph
from orand.inference.table_kernel import log_add
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Floats, Ints, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import helper, kernel
from orand.search.sums.threshold import FallingThreshold

_NODE_WORK = ARC_WORK + 60
_SAFE_MASS = 1e-100  # masses are plain numbers, and under this total some may have underflowed
THRESHOLD, SCALE, HEAVIEST_LEFT = range(3)  # levels
PLACE, NODES = range(2)  # counters


class _Search(NamedTuple):
    """The depth-first path, with a frame for each place of the outline and one for the root. All
    weights are logarithms."""

    world: Ints
    weights: Floats  # of the arcs not yet taken
    path: Floats  # upper bound on all that the node's own subproblem is multiplied by
    lower: Floats  # sums over the finished states
    upper: Floats
    lower_product: Floats  # of the present state's arc and finished children
    upper_product: Floats
    next_child: Ints
    levels: Floats
    counters: Ints


@helper
def _next_state(arcs: Arcs, tree: Outline, s: _Search, place: int) -> bool:
    """Take the next arc that is heavy enough; those passed over count towards the upper bound."""
    variable = tree.variable[place]
    weights = s.weights[states_of(arcs, variable)]
    for state in range(s.world[variable] + 1, len(weights)):
        weight = weights[state]
        if weight == -np.inf:
            continue
        if tree.end[place] == place + 1 or s.path[place] + weight >= s.levels[THRESHOLD]:
            s.world[variable], s.next_child[place] = state, place + 1
            s.lower_product[place] = s.upper_product[place] = weight
            return True
        s.upper[place] = log_add(s.upper[place], weight)
        s.levels[HEAVIEST_LEFT] = max(s.levels[HEAVIEST_LEFT], s.path[place] + weight)
    return False


@kernel
def _search(arcs: Arcs, tree: Outline, masses: Masses, s: _Search, nodes: int) -> bool:
    """Go on for about this many nodes; True at the end of the round."""
    root, place = len(tree.variable), s.counters[PLACE]
    limit = s.counters[NODES] + nodes
    while s.counters[NODES] < limit:
        child = s.next_child[place]
        if child < (root if place == root else tree.end[place]) and (
            s.upper_product[place] > -np.inf
        ):
            s.next_child[place] = tree.end[child]
            s.path[child] = s.path[place] + s.upper_product[place]
            place, variable = child, tree.variable[child]
            weigh_arcs(arcs, variable, s.world, s.weights[states_of(arcs, variable)])
            s.world[variable], s.lower[place], s.upper[place] = -1, -np.inf, -np.inf
            s.counters[NODES] += 1
        elif place == root:
            return True
        else:
            s.upper[place] = log_add(s.upper[place], s.upper_product[place])
            if s.lower_product[place] > -np.inf:
                s.lower[place] = log_add(s.lower[place], s.lower_product[place])
                if len(masses.mass):  # the outline is a chain, so the path is exact
                    mass = math.exp(s.path[place] + s.lower_product[place] - s.levels[SCALE])
                    credit(arcs, masses, tree.variable[place], s.world, mass)
        if not _next_state(arcs, tree, s, place):
            s.lower_product[tree.parent[place]] += s.lower[place]
            s.upper_product[tree.parent[place]] += s.upper[place]
            place = tree.parent[place]
        s.counters[PLACE] = place
    return False


class _Round(NamedTuple):
    """What one round found, in logarithms and without the guide's constant."""

    lower: float
    upper: float
    heaviest_left: float
    nodes: int


def _round(
    guide: Guide, tree: Outline, masses: Masses, threshold: float, scale: float
) -> Engine[_Round]:
    arcs, frames = guide.arcs, len(tree.variable) + 1
    path, lower, upper, lower_product, upper_product = np.zeros((5, frames))
    s = _Search(
        zeros(len(arcs.first)),
        np.zeros(len(arcs.bias)),
        path,
        lower,
        upper,
        lower_product,
        upper_product,
        zeros(frames),
        np.array([threshold, scale, -np.inf]),
        np.array([frames - 1, 0]),
    )
    for allowance in slices():
        before = s.counters[NODES]
        over = _search(arcs, tree, masses, s, allowance // _NODE_WORK)
        yield int(s.counters[NODES] - before) * _NODE_WORK + 20_000
        if over:
            break
    left, nodes = float(s.levels[HEAVIEST_LEFT]), int(s.counters[NODES])
    return _Round(float(lower_product[-1]), float(upper_product[-1]), left, nodes)


def _bound_marginals(
    record: SumRecord, guide: Guide, found: _Round, mass: Floats, scale: float, margin: float
) -> None:
    """Give the record bounds on the marginals: a state holds at least the mass found for it, out of
    at most the whole upper bound."""
    if scale - found.upper > -math.log(_SAFE_MASS):
        return
    lower = mass * math.exp(scale - found.upper - 4 * margin)
    sizes = guide.arcs.tables.sizes
    together = np.repeat(np.add.reduceat(lower, guide.arcs.state_start[:-1]), sizes)
    record.bound_marginals(lower, np.minimum(lower + (1 - together) + 4 * margin, 1))
    if together.min() > _SAFE_MASS:
        record.guess_marginals(lower / together, rough=True)
        if found.heaviest_left == -math.inf:
            record.prove(guide.constant + found.lower, lower / together)


def search_worlds(graph: JoinGraph, record: SumRecord) -> Engine[None]:
    """Tighten the record until it is exact. The graph holds weighted mini-buckets from above.

    Marginals need the weight of whole paths, so they are sought in the OR space.
    """
    if record.exact:
        return
    guide = guide_of(graph)
    tree = guide.cutset.chain() if record.wants_marginals else guide.cutset
    marginals = CutsetMarginals(graph, guide) if record.wants_marginals else None
    masses = marginals.masses if marginals else Masses(np.zeros(0), zeros(0), zeros(0))
    threshold, scale = FallingThreshold(0.0), 0.0
    while not record.exact:
        found = yield from _round(guide, tree, masses, threshold.level, scale)
        record.stats["nodes"] = record.stats.get("nodes", 0) + found.nodes
        margin = guide.rounding + 2.0**-52 * found.nodes  # the most terms in any one sum
        lower, upper = guide.constant + found.lower, guide.constant + found.upper
        record.bound(lower - margin, upper + margin)
        if found.heaviest_left == -math.inf:
            record.prove(lower)
        if marginals and found.lower > -math.inf and not record.exact:
            mass = yield from marginals.spread(math.exp(found.lower - scale))
            _bound_marginals(record, guide, found, mass, scale, margin)
        threshold.fall(found.nodes, found.heaviest_left)
        scale = found.upper
