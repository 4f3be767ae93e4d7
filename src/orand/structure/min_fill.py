"""Greedy elimination orders: randomised min-fill and its weighted variants.

After Kask, Gelfand, Otten and Dechter (2011), "Pushing the power of stochastic greedy ordering
schemes". The fill of a variable is the weight of the pairs of its neighbours that are not joined,
a pair weighing the product of its two weights. It is kept up to date edge by edge, never counted
again. Orders are judged by the total size of their tables, not by their width.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from orand.runtime.arrays import Flags, Floats, Ints, full, grouped, pieces, zeros
from orand.runtime.engine import Engine, measured, slices
from orand.runtime.heap import Heap, empty_heap, pop_least, set_key
from orand.runtime.kernels import expect, helper, inline, kernel
from orand.runtime.memory import floored
from orand.runtime.randomness import Stream, below, stream, uniform
from orand.runtime.stopping import heed
from orand.structure.graph import Graph
from orand.structure.settings import settings


class Order(NamedTuple):
    variables: Ints  # the first is eliminated first
    cost: float  # the entries of all the clusters, each a variable with its neighbours
    width: int
    edges: int = 0  # of the graph with its fill


class _Rule(NamedTuple):
    weight: Floats
    log_size: Floats
    stage: Ints  # lower stages are eliminated first
    cap: Floats  # log2 of the largest cluster with which each variable may go
    draws: int  # when none may, the best connected of this many is cut out; 0 to stop instead
    size_share: float  # how much the cluster's size counts beside the fill
    noise: float
    limit: float  # give up once the cost passes this
    long_clique: int  # see `StructureSettings`
    fills: bool = True  # whether neighbours are joined; if not, the order is a guess


class _Elimination(NamedTuple):
    first: Ints  # each variable's list in `pool`; it may still hold eliminated neighbours
    length: Ints
    room: Ints
    pool: Ints
    gone: Flags
    fill: Floats
    around: Floats  # the weight of the neighbours
    cluster: Floats  # log2 of the size of the variable with its neighbours
    mark: Ints
    stale: Flags  # whether it is in `changed`, waiting for a new key
    changed: Ints
    heap: Heap
    order: Ints
    counters: Ints
    cost: Floats  # one cell
    random: Stream


BEGUN, DONE, POOL_END, STAMP, CHANGED, WIDTH, EDGES, WORK = range(8)  # counters
FINISHED, PAUSED, POOL_FULL, TOO_COSTLY = range(4)

_CACHED = 1 << 22  # entries of the lists; with more, a unit of work waits for memory
_STAGE_GAP = 1e9  # above every score, which is a logarithm


@inline
def _score(rule: _Rule, e: _Elimination, v: int) -> float:
    """Return a variable's key in the heap: its stage first, and then its fill with some noise."""
    noise = uniform(e.random)
    if e.cluster[v] > rule.cap[v]:
        return math.inf
    if e.fill[v] < 1e-6:  # a simplicial variable is always safe to take
        return float(rule.stage[v] * _STAGE_GAP - 1.0 / (1.0 + e.cluster[v] + noise))
    score = (e.fill[v] + rule.size_share * e.cluster[v]) * (1.0 + rule.noise * noise)
    return float(rule.stage[v] * _STAGE_GAP + math.log1p(score + 0.01 * noise))


@inline
def _touch(e: _Elimination, v: int) -> None:
    if not e.stale[v]:
        e.stale[v] = True
        e.changed[e.counters[CHANGED]] = v
        e.counters[CHANGED] += 1


@helper
def _mark_neighbours(e: _Elimination, v: int) -> int:
    """Mark v's neighbours with a new stamp, which is returned, and drop the eliminated ones."""
    e.counters[STAMP] += 1
    stamp: int = e.counters[STAMP]
    row = e.pool[e.first[v] : e.first[v] + e.length[v]]
    kept = 0
    for k in range(len(row)):
        if not e.gone[row[k]]:
            e.mark[row[k]] = stamp
            row[kept] = row[k]
            kept += 1
    e.length[v] = kept
    e.counters[WORK] += 2 * len(row)
    return stamp


@helper
def _append(rule: _Rule, e: _Elimination, v: int, neighbour: int, shared: float) -> None:
    """Give v a new neighbour, with which it shares neighbours of this weight."""
    if e.length[v] == e.room[v]:
        end = e.counters[POOL_END]
        for k in range(e.length[v]):
            e.pool[end + k] = e.pool[e.first[v] + k]
        e.first[v], e.room[v] = end, 2 * e.room[v] + 4
        e.counters[POOL_END] += e.room[v]
    e.pool[e.first[v] + e.length[v]] = neighbour
    e.length[v] += 1
    e.fill[v] += rule.weight[neighbour] * (e.around[v] - shared)
    e.around[v] += rule.weight[neighbour]
    e.cluster[v] += rule.log_size[neighbour]


@inline
def _join(rule: _Rule, e: _Elimination, a: int, b: int, stamp: int, touches: bool) -> None:
    """Add an edge from a, whose neighbours have the stamp, to b. Only the list of b is read."""
    shared = 0.0
    for k in range(e.first[b], e.first[b] + e.length[b]):
        common = e.pool[k]
        if e.mark[common] == stamp:
            shared += rule.weight[common]
            e.fill[common] -= rule.weight[a] * rule.weight[b]
            if touches:
                _touch(e, common)
    _append(rule, e, a, b, shared)
    _append(rule, e, b, a, shared)
    e.mark[b] = stamp


@helper
def _make_clique(rule: _Rule, e: _Elimination, clique: Ints, allowance: int) -> bool:
    """Join all pairs of these variables; return False if the allowance ends first.

    A second call then adds the edges that are still missing.
    """
    for i in range(len(clique) - 1):
        a, before = clique[i], e.length[clique[i]]
        stamp = _mark_neighbours(e, a)
        for j in range(i + 1, len(clique)):
            b = clique[j]
            if e.mark[b] != stamp:
                e.counters[WORK] += 20 + 3 * e.length[b]
                _join(rule, e, a, b, stamp, True)
        if e.counters[WORK] > allowance + rule.long_clique and e.length[a] > before:
            return False
    return True


@kernel
def _begin(graph: Graph, rule: _Rule, e: _Elimination, allowance: int) -> bool:
    """Add the graph's edges and fill the heap; return False if the allowance ends first."""
    # Edges arrive in order of falling degree and only the shorter list is read, so that the
    # triangles of a hub are found without reading the hub's list once for each of its leaves.
    for a in e.order[e.counters[BEGUN] :]:
        if e.counters[WORK] > allowance:
            return False
        e.counters[BEGUN] += 1
        stamp = _mark_neighbours(e, a)
        for k in range(graph.start[a], graph.start[a + 1]):
            b = graph.neighbour[k]
            if e.mark[b] != stamp:
                e.counters[WORK] += 10 + 2 * e.length[b]
                _join(rule, e, a, b, stamp, False)
    for v in range(len(graph.sizes)):
        set_key(e.heap, v, _score(rule, e, v))
    return True


@helper
def _remove(rule: _Rule, e: _Elimination, v: int, joined: bool) -> None:
    """Take the variable at the top of the heap out of the graph; `joined` if it has no fill."""
    pop_least(e.heap)
    e.gone[v] = True
    stamp = _mark_neighbours(e, v)
    for a in e.pool[e.first[v] : e.first[v] + e.length[v]]:
        shared = e.around[v] - rule.weight[a] if joined else 0.0
        for b in e.pool[e.first[a] : e.first[a] + (0 if joined else e.length[a])]:
            shared += rule.weight[b] * (e.mark[b] == stamp)
        e.around[a] -= rule.weight[v]
        e.cluster[a] -= rule.log_size[v]
        e.fill[a] -= rule.weight[v] * (e.around[a] - shared)
        e.counters[WORK] += 0 if joined else e.length[a]
        _touch(e, a)
    for a in e.changed[: e.counters[CHANGED]]:
        e.stale[a] = False
        if not e.gone[a]:
            set_key(e.heap, a, _score(rule, e, a))
    e.counters[WORK] += 150 + 40 * e.counters[CHANGED]
    e.counters[CHANGED] = 0


@inline
def _cut(rule: _Rule, e: _Elimination) -> None:
    """Take out the best connected of a few variables drawn at random."""
    v = e.heap.item[below(e.random, e.heap.size[0])]
    for _ in range(1, rule.draws):
        other = e.heap.item[below(e.random, e.heap.size[0])]
        v = other if e.cluster[other] > e.cluster[v] else v
    set_key(e.heap, v, -math.inf)
    _remove(rule, e, v, False)


@kernel
def _eliminate(rule: _Rule, e: _Elimination, allowance: int) -> int:
    """Eliminate variables, least key first, and return the reason for stopping."""
    while e.heap.size[0]:
        if e.counters[WORK] > allowance:
            return PAUSED
        v = e.heap.item[0]
        if e.heap.key[v] == math.inf:
            if not rule.draws:
                break
            _cut(rule, e)
            continue
        _mark_neighbours(e, v)
        clique = e.pool[e.first[v] : e.first[v] + e.length[v]]
        size = 2.0 ** min(e.cluster[v], 900.0)
        if e.cost[0] + size > rule.limit:
            return TOO_COSTLY
        if rule.fills and e.fill[v] > 1e-6:
            needed = 0
            for a in clique:
                if e.length[a] + len(clique) > e.room[a]:
                    needed += 4 * (e.length[a] + len(clique)) + 16
            if e.counters[POOL_END] + needed > len(e.pool):
                return POOL_FULL
            if not _make_clique(rule, e, clique, allowance):
                return PAUSED
        e.order[e.counters[DONE]] = v
        e.counters[DONE] += 1
        e.counters[WIDTH] = max(e.counters[WIDTH], len(clique))
        e.counters[EDGES] += len(clique)
        e.cost[0] += size
        _remove(rule, e, v, rule.fills)
    return FINISHED


@kernel
def _move_lists(e: _Elimination, pool: Ints, first: int, last: int, end: int) -> int:
    for v in range(first, last):
        if not e.gone[v]:
            for k in range(e.length[v]):
                pool[end + k] = e.pool[e.first[v] + k]
            e.first[v] = end
            end += e.room[v]
    return end


def _with_fresh_pool(e: _Elimination, memory: float) -> _Elimination | None:
    """Return the state with its lists packed into a new pool, or None if that passes the memory.

    Most of a full pool is lists that have moved or gone, so it grows only if packing wins little
    back.
    """
    won = e.counters[POOL_END] - e.room[~e.gone].sum()
    length = len(e.pool) * (1 if 3 * won > len(e.pool) else 2)
    if length > len(e.pool) and 16 * length > floored(memory, 1 / 4):
        return None
    pool = np.empty(length, np.int64)
    e.counters[POOL_END] = 0
    for part in pieces(len(e.gone)):
        e.counters[POOL_END] = _move_lists(e, pool, part.start, part.stop, e.counters[POOL_END])
    return e._replace(pool=pool)


def _rule(
    graph: Graph, stage: Ints | None, cap: Floats | None, attempt: int, seed: int, limit: float
) -> _Rule:
    """Return the rule of an attempt: weighted min-fill first, then other weights, with noise."""
    log_size = np.log2(graph.sizes)
    # Whole weights keep the fill exact, so that a fill of zero is known for certain.
    weights = (np.maximum(np.round(2 * log_size), 1), np.ones_like(log_size), graph.sizes * 1.0)
    weight = np.minimum(weights[attempt % 3], 256.0)
    scale = float(weight.mean()) ** 2 if len(weight) else 1.0
    draws = np.random.default_rng([seed, attempt]).random(2) if attempt else (0.1, 0.0)
    stages = zeros(len(weight)) if stage is None else stage
    caps = np.full(len(weight), math.inf) if cap is None else cap + 1e-6
    size_share, noise = scale * draws[0] ** 2, 0.6 * draws[1] ** 2
    return _Rule(
        weight, log_size, stages, caps, 0, size_share, noise, float(limit), settings.long_clique
    )


def min_fill(
    graph: Graph,
    attempt: int = 0,
    seed: int = 0,
    *,
    stage: Ints | None = None,
    cap: Floats | None = None,
    cut: bool = False,
    limit: float = math.inf,
    memory: float = math.inf,
) -> Engine[Order | None]:
    """Return one greedy order, or None if it would cost more than `limit`.

    Each attempt gives another order. Variables of a lower `stage` all come before the others. With
    `cap`, the order ends once log2 of every variable's cluster is above its cap; or, with `cut`, it
    goes on without some variables, which then are a random cutset.

    Should the fill outgrow `memory`, the rest is ordered without it. Such an order has an infinite
    cost, and its true width is greater than the one that it gives.
    """
    count = len(graph.sizes)
    expect(400 * count + 50 * len(graph.neighbour))
    rule = _rule(graph, stage, cap, attempt, seed, limit)
    rule = rule._replace(draws=cut * 2 ** (1 + attempt % 5))
    heed()
    room = np.diff(graph.start) + 4
    e = _Elimination(
        first=graph.start[:-1] + 4 * np.arange(count),
        length=zeros(count),
        room=room,
        pool=np.empty(4 * len(graph.neighbour) + 16 * count, np.int64),
        gone=np.zeros(count, np.bool_),
        fill=np.zeros(count),
        around=np.zeros(count),
        cluster=rule.log_size.copy(),
        mark=full(count, -1),
        stale=np.zeros(count, np.bool_),
        changed=zeros(count),
        heap=empty_heap(count),
        order=grouped(room.max(initial=0) - room, int(room.max(initial=0)))[1],
        counters=zeros(8),
        cost=np.zeros(1),
        random=stream(seed, attempt),
    )
    e.counters[POOL_END], begun = room.sum(), False
    slowdown = 8 if len(e.pool) > _CACHED else 1
    for allowance in slices():
        begun = begun or _begin(graph, rule, e, settings.slice // slowdown)
        outcome = _eliminate(rule, e, allowance // slowdown) if begun else PAUSED
        work, e.counters[WORK] = int(e.counters[WORK]), 0
        yield work + 15_000
        if outcome == POOL_FULL:
            if fresh := _with_fresh_pool(e, memory):
                e = fresh
            elif limit < math.inf or cap is not None:
                return None
            else:
                rule, e.cost[0] = rule._replace(fills=False), math.inf
        elif outcome != PAUSED:
            break
    if outcome == TOO_COSTLY:
        return None
    done, width, edges = e.counters[[DONE, WIDTH, EDGES]].tolist()
    return Order(e.order[:done], float(e.cost[0]), width, edges)


def any_order(
    graph: Graph, attempt: int, seed: int, memory: float, stage: Ints | None = None
) -> Engine[Ints]:
    """Return the variables in one greedy order, whatever it costs."""
    order = yield from min_fill(graph, attempt, seed, stage=stage, memory=memory)
    assert order is not None
    return order.variables


_AN_ATTEMPT = 200_000  # work, besides that of its kernel


class OrderSearch:
    """Restarts of min-fill that keep the cheapest order."""

    best: Order

    def __init__(
        self, graph: Graph, seed: int = 0, stage: Ints | None = None, memory: float = math.inf
    ) -> None:
        self._attempt = functools.partial(min_fill, graph, seed=seed, stage=stage, memory=memory)
        self._attempts = 0

    def improve(self, work: float = 0, per_entry: float = math.inf) -> Engine[Order]:
        """Make one attempt, and more until this much work is spent; return the best order."""
        yield from self.below(math.inf, work, per_entry)
        return self.best

    def below(
        self, limit: float, work: float = 0, per_entry: float = math.inf
    ) -> Engine[Order | None]:
        """As `improve`, but give up with None if the first order costs more than the limit."""
        spent = 0
        while True:
            limit = self.best.cost if self._attempts else limit
            order, taken = yield from measured(self._attempt(self._attempts, limit=limit))
            if not (order or self._attempts):
                return None
            self.best = order or self.best
            self._attempts += 1
            spent += taken + _AN_ATTEMPT
            if self.best.cost == math.inf or spent >= min(work, per_entry * max(self.best.cost, 1)):
                return self.best
