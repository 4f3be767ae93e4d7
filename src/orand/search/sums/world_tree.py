"""The search tree of possible worlds: which variables it has, in what order, and their bounds.

Only the ancestors of the query and the evidence are kept. Those of the evidence come first, each
observation as early as its parents allow, so that a description in which it is false ends soon.
"""

import math

import numpy as np

from orand.inference.approximate.guide import Arcs
from orand.inference.prior import prior_of, row_sums
from orand.model.networks import logarithm
from orand.model.tables import Tables
from orand.problem.relevance import barren_tables, children_of
from orand.runtime.arrays import Flags, Floats, Ints, full, grouped, ints, owners, starts, zeros
from orand.runtime.stopping import heed
from orand.search.sums.possible_worlds import Tree

_SLOPPY = 0.02  # how far past 1 a row may sum, and still give the order of a conditional


def world_tree(
    tables: Tables, allowed: Flags, wanted: Ints, stride: Ints, is_bayesian: bool
) -> tuple[Tree, float]:
    """Return the tree of some tables of logarithms, and the logarithm that its masses leave out."""
    count, sizes = len(tables.sizes), tables.sizes
    unasked, barren = (barren_tables(tables, allowed, each) for each in (zeros(0), wanted))
    tail = tables.scope[tables.scope_start[unasked[~np.isin(unasked, barren)][::-1] + 1] - 1]
    head = _parents_first(tables, allowed)
    order = np.concatenate([[count], head[~children_of(tables, unasked)[head]], tail])
    tables = tables.select(np.delete(np.arange(tables.number), barren))

    # No entry is then above 0, so that nothing cancels along a path.
    peak = np.maximum.reduceat(tables.values, tables.start[:-1])
    constant, peak = math.fsum(peak.tolist()), np.nan_to_num(peak, neginf=0.0)
    tables = tables._replace(values=tables.values - np.repeat(peak, np.diff(tables.start)))
    depth, deepest = zeros(count + 1), zeros(tables.number)
    depth[order] = np.arange(len(order))
    np.maximum.at(deepest, owners(tables.scope_start), depth[tables.scope])
    bucket_start, by_bucket = grouped(order[deepest], count + 1)

    bound = _bounds(tables, allowed, order[deepest])
    one = -np.bincount(order[deepest], peak, count + 1)
    if is_bayesian:  # The mass of a description is then its probability, and no less.
        bound[:count] = np.maximum(bound, one)[:count]
    bound[tail] = one[tail]
    rest = np.append(np.cumsum(bound[order[::-1]])[::-1], 0)
    tables = tables.select(by_bucket)._replace(sizes=np.append(sizes, 1))
    bias = np.append(logarithm(allowed), 0)
    arcs = Arcs(tables, bucket_start[:-1], bucket_start[1:], starts(tables.sizes), bias)
    if constant == -math.inf:
        constant, rest[:] = 0.0, -math.inf
    return Tree(arcs, order, rest, len(order) - len(tail), stride), constant


def _bounds(tables: Tables, allowed: Flags, bucket: Ints) -> Floats:
    """Return for each variable, and then the root, a bound on the sum of its arcs' weights."""
    states = np.diff(starts(allowed)[starts(tables.sizes)])
    scoped = np.flatnonzero(np.diff(tables.scope_start))
    ending = scoped[tables.scope[tables.scope_start[scoped + 1] - 1] == bucket[scoped]]
    row_start, sums = row_sums(tables.select(ending))
    bound = np.append(np.maximum(states, 1.0), 1)
    np.minimum.at(bound, bucket[ending], np.maximum.reduceat(sums, row_start[:-1]))
    return logarithm(np.maximum(bound, 1))


def _parents_first(tables: Tables, allowed: Flags) -> Ints:
    """Return the variables of a Bayesian network by their first observed descendant, parents first;
    or those of any other model as they are numbered."""
    count, peak = len(tables.sizes), np.maximum.reduceat(tables.values, tables.start[:-1])
    tables = tables.select(np.flatnonzero((peak < _SLOPPY) & (np.diff(tables.scope_start) > 0)))
    if not tables.number or (prior := prior_of(tables, _SLOPPY)) is None:
        return np.arange(count)
    assert prior.conditionals is not None
    is_observed = ~np.logical_and.reduceat(allowed, starts(tables.sizes)[:-1])
    is_observed[tables.select(np.delete(np.arange(tables.number), prior.conditionals)).scope] = True
    parents_first, needed_by = prior.order[::-1], full(count, count)
    needed_by[parents_first] = np.where(is_observed[parents_first], np.arange(count), count)
    first, start, scope = needed_by.tolist(), tables.scope_start.tolist(), tables.scope.tolist()
    for child, table in zip(prior.order.tolist(), prior.conditionals[prior.order].tolist()):
        heed()
        for parent in scope[start[table] : start[table + 1]]:
            first[parent] = min(first[parent], first[child])
    return parents_first[np.argsort(ints(first)[parents_first], stable=True)]
