"""Making an optimisation smaller before any search: each step keeps at least one optimum.

A step releases the incumbent that it is given, so that only the last tables stay in memory.
"""

import numpy as np

from orand.inference.costs.min_sum import absorb, eliminate, taken_by
from orand.inference.costs.settings import settings
from orand.problem.dead_ends import undominated
from orand.problem.fixed_point import ROOM
from orand.problem.problem import simplify
from orand.problem.restriction import fixed_at
from orand.problem.substitution import substitution
from orand.records.incumbent import Incumbent, Reduced
from orand.runtime.arrays import TOP, Flags, owners, pieces, zeros
from orand.runtime.engine import Engine
from orand.structure.buckets import bucket_scheme
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill

_BYTES_TO_SEARCH = 64  # for each entry that the tables gain, since every search copies them


def is_settled(incumbent: Incumbent) -> bool:
    """Return whether nothing is left to search. A problem of no variables is solved here."""
    if not len(incumbent.tables.sizes):
        incumbent.offer(zeros(0))
        incumbent.raise_lower(incumbent.cutoff)
    return incumbent.proved


def reduced(incumbent: Incumbent, memory: float, bits: float) -> Engine[Incumbent]:
    """Apply every step to an `absorbed` problem, for as long as they shrink it.

    Of K best worlds only the first would survive the loss of states or variables, so then nothing
    is done.
    """
    while incumbent.count == 1:
        count, entries = len(incumbent.tables.sizes), len(incumbent.tables.values)
        before, incumbent = incumbent, without_dead_ends(incumbent)
        yield 300_000 + 10 * entries
        if not is_settled(incumbent):
            incumbent = yield from without_cheap_variables(incumbent, memory / 4, bits)
        if is_settled(incumbent) or incumbent is before:
            break
        incumbent = yield from absorbed(incumbent)
        keeps_most = len(incumbent.tables.sizes) > 0.8 * count
        if keeps_most and len(incumbent.tables.values) > 0.7 * entries:
            break
    return incumbent


def scaled(incumbent: Incumbent) -> Incumbent:
    """Return the same problem in finer units, so that whole costs can be shared in fractions."""
    scale = 1 << min(max(ROOM - incumbent.cutoff.bit_length(), 0), 24)
    if scale == 1:
        return incumbent
    given, cutoff = incumbent.tables.values, incumbent.cutoff
    values = np.empty_like(given)
    for piece in pieces(len(given)):
        values[piece] = np.where(given[piece] < cutoff, given[piece] * scale, TOP)
    finer = incumbent.tables._replace(values=values)
    incumbent.release()
    return Reduced(incumbent, finer, np.copy, scale=scale)


def restricted(incumbent: Incumbent, allowed: Flags | None = None) -> Incumbent:
    """Return the problem over the allowed states that arc consistency leaves."""
    problem = simplify(incumbent.tables, allowed)
    incumbent.release()
    return Reduced.by(incumbent, problem)


def absorbed(incumbent: Incumbent) -> Engine[Incumbent]:
    """Return the problem with each table added into one whose scope includes its own."""
    tables = yield from absorb(incumbent.tables)
    incumbent.release()
    return Reduced(incumbent, tables, np.copy)


def merged(incumbent: Incumbent) -> Engine[Incumbent]:
    """Return the `absorbed` problem with one variable for all that determine each other."""
    incumbent = yield from absorbed(incumbent)
    if not (found := substitution(incumbent.tables)):
        return incumbent
    tables = found.apply(incumbent.tables)
    yield 200_000 + 3 * len(tables.values) + 3000 * (len(found.leader) - len(found.kept))
    incumbent.release()
    return (yield from absorbed(Reduced(incumbent, tables, found.lift, nearest=found.nearest)))


def without_dead_ends(incumbent: Incumbent) -> Incumbent:
    allowed = undominated(incumbent.tables)
    return incumbent if allowed.all() else restricted(incumbent, allowed)


def without_cheap_variables(incumbent: Incumbent, memory: float, bits: float) -> Engine[Incumbent]:
    """Eliminate each variable whose message has at most `bits`, or is no larger than its tables."""
    tables = incumbent.tables
    largest = np.full(len(tables.sizes), 2.0**bits)
    np.maximum.at(largest, tables.scope, np.diff(tables.start)[owners(tables.scope_start)] * 1.0)
    cap = np.minimum(np.log2(largest * tables.sizes), settings.cheap_bits)
    order = yield from min_fill(primal_graph(tables), cap=cap, memory=memory)
    if order is None or not len(order.variables) or 8 * order.cost > memory:
        return incumbent
    buckets = bucket_scheme(tables, order.variables)
    entries = np.concatenate([np.diff(tables.start), buckets.entries])
    if _BYTES_TO_SEARCH * (buckets.entries.sum() - entries[buckets.inputs].sum()) > memory:
        return incumbent
    eliminated = yield from eliminate(tables, buckets)
    allowed = fixed_at(tables.sizes, np.isin(np.arange(len(tables.sizes)), order.variables))
    incumbent.release()
    tables = tables.select(np.flatnonzero(~taken_by(buckets)))
    tables = tables.joined(eliminated.left_over())
    smaller = Reduced.by(incumbent, simplify(tables, allowed), eliminated.complete)
    smaller.held += eliminated.tables.nbytes
    return smaller
