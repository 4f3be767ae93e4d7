"""The mini-bucket heuristic: as large as an allowance lets it be, and tightened while that pays."""

import math

import numpy as np

from orand.inference.costs.cost_shifting import JoinGraph, cluster_entries
from orand.model.tables import Tables
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import TOP, Floats, Ints, owners
from orand.runtime.engine import Engine
from orand.runtime.stopping import heed
from orand.structure.buckets import BucketScheme, bucket_scheme

_PAIRS = 8
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly
_LARGEST_CLUSTER = 2.0**25  # work on one cluster is never interrupted
_STALLED = 0.002  # of the gap, in one sweep


def strengths(tables: Tables) -> Floats:
    """Return how much each table depends on each of its variables, from a few pairs of entries."""
    table = owners(tables.scope_start)
    stride, size = tables.strides(), tables.sizes[tables.scope]
    first, length = tables.start[table], np.diff(tables.start)[table]
    change = np.empty((_PAIRS, len(table)))
    for pair in range(_PAIRS):
        heed()
        entry = (length * ((pair + 1) * _GOLDEN % 1)).astype(np.int64)
        other = entry + stride * np.where(entry // stride % size, -1, 1)
        change[pair] = np.abs(tables.values[first + entry] - tables.values[first + other])
    finite = change < TOP // 2
    change /= 3 * change.mean(where=finite) + 1 if finite.any() else 1
    result: Floats = np.minimum(change, 1, out=change).mean(axis=0)
    return result


def fitting_buckets(
    tables: Tables, order: Ints, entries: float, i_bound: int | None, by_content: bool = True
) -> BucketScheme:
    """Return the largest mini-buckets whose clusters have at most this many entries in all.

    If even the smallest have more, return those. Unless `by_content`, only scopes decide which
    tables go together.
    """
    limit = min(entries / 16 if i_bound is None else entries, _LARGEST_CLUSTER)
    strength = strengths(tables) if by_content and i_bound != 1 else None
    work = 0
    while True:
        buckets = bucket_scheme(tables, order, limit, i_bound or len(order), strength)
        work += buckets.work
        excess = cluster_entries(buckets, tables.sizes) / entries
        if excess <= 1 or limit <= 1:
            return buckets._replace(work=work)
        largest = (buckets.entries * tables.sizes[buckets.variable]).max()
        limit = min(limit, largest) / max(excess, 1.5)


def shift_costs(graph: JoinGraph, incumbent: Incumbent, sweeps: float) -> Engine[None]:
    """Build the graph and sweep it up to this many times, until the bound stalls."""
    yield from graph.build(incumbent.cutoff)
    first = graph.constant
    incumbent.raise_lower(first)
    while sweeps > 0 and graph.shifts and graph.split.any() and not incumbent.proved:
        before, sweeps = graph.constant, sweeps - 1
        yield from graph.tighten(incumbent.cutoff)
        incumbent.raise_lower(graph.constant)
        gap = min(incumbent.cutoff - graph.constant, graph.constant - first)
        if graph.constant - before <= _STALLED * gap:
            break
