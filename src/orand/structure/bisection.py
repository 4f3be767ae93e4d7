"""Multilevel bisection of hypergraphs (Karypis, Aggarwal, Kumar and Shekhar, 1997).

Vertices that share many nets are merged, level after level. The few that are left are split from
several random starts, and on the way back each level moves single vertices across (Fiduccia and
Mattheyses, 1982). A split is judged by its cut over the product of its sides' weights, so a much
smaller cut may be less even. All the components of a hypergraph are split in one call.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.runtime.arrays import Floats, Ints, distinct, full, grouped, owners, starts, zeros
from orand.runtime.engine import Engine
from orand.runtime.heap import Heap, empty_heap, pop_least, set_key
from orand.runtime.kernels import expect, helper, inline, kernel
from orand.runtime.randomness import Stream, below

_CLUSTERS = 16  # none may weigh more than this share of its component
_LONG_NET = 40  # pins; a longer net says nothing about which of them belong together
_STARTS = 6
_PATIENCE = 50  # moves without a better split, after which a pass ends
_UNEVEN = 1e9  # above the score of every split whose sides are heavy enough
_PIN_WORK = 150  # of one level


class Hypergraph(NamedTuple):
    """The vertices of a component are consecutive. No net has only one pin."""

    component_start: Ints
    weight: Ints  # of each vertex
    cost: Ints  # of cutting each net
    net_start: Ints  # of each vertex's run in `net`
    net: Ints
    pin_start: Ints  # of each net's run in `pin`
    pin: Ints


def hypergraph(component: Ints, weight: Ints, cost: Ints, pin: Ints, net: Ints) -> Hypergraph:
    """Return the hypergraph in which `net[k]` has the vertex `pin[k]`. `component` is sorted."""
    pin, net = np.divmod(distinct(pin * len(cost) + net), len(cost))
    shared = np.bincount(net)[net] > 1
    pin, net = pin[shared], net[shared]
    pin_start, places = grouped(net, len(cost))
    component_start = np.flatnonzero(np.diff(component, prepend=-1, append=-1))
    net_start = starts(np.bincount(pin, minlength=len(weight)))
    return Hypergraph(component_start, weight, cost, net_start, net, pin_start, pin[places])


@kernel
def _cluster(
    h: Hypergraph, visits: Ints, room: Ints, leader: Ints, load: Ints, tie: Floats
) -> None:
    """Put each vertex that is still alone in the cluster to which it is tied most, for its load."""
    for v in visits:
        if load[v] != h.weight[v]:
            continue
        best, strongest = v, 0.0
        for net in h.net[h.net_start[v] : h.net_start[v + 1]]:
            pins = h.pin_start[net + 1] - h.pin_start[net]
            for k in range(pins if pins <= _LONG_NET else 0):
                other = leader[h.pin[h.pin_start[net] + k]]
                tie[other] += h.cost[net] / (pins - 1)
                fits = other != v and load[other] + load[v] <= room[v]
                if fits and tie[other] > strongest * load[other]:
                    best, strongest = other, tie[other] / load[other]
        for net in h.net[h.net_start[v] : h.net_start[v + 1]]:
            pins = h.pin_start[net + 1] - h.pin_start[net]
            for k in range(pins if pins <= _LONG_NET else 0):
                tie[leader[h.pin[h.pin_start[net] + k]]] = 0.0
        leader[v] = best
        load[v] = 0
        load[best] += h.weight[v]


class _Split(NamedTuple):
    side: Ints  # of each vertex: 0 or 1
    gain: Ints  # by how much the cut falls if the vertex changes sides
    across: Ints  # the pins of each net on side 1
    moved: Ints  # the pass in which each vertex was last taken from the heap
    moves: Ints  # those of this pass, in order
    heap: Heap  # of the vertices that may move next, by gain, and the latest first among equals
    registers: Ints


CUT, WEIGHT, PASS, PUSHES = range(4)  # registers; WEIGHT is that of side 1


@inline
def _push(s: _Split, v: int) -> None:
    s.registers[PUSHES] += 1
    set_key(s.heap, v, -s.gain[v] - 1e-10 * s.registers[PUSHES])


@helper
def _move(h: Hypergraph, s: _Split, v: int, pushes: bool) -> None:
    """Move a vertex to the other side. With `pushes`, queue the vertices whose gain changes."""
    side, gain = s.side[v], s.gain[v]
    s.registers[CUT] -= gain
    s.registers[WEIGHT] += h.weight[v] * (1 - 2 * side)
    for net in h.net[h.net_start[v] : h.net_start[v + 1]]:
        pins = h.pin_start[net + 1] - h.pin_start[net]
        here = s.across[net] if side else pins - s.across[net]
        s.across[net] += 1 - 2 * side
        for_those_left = int(here == pins) + int(here == 2)
        for_those_joined = -int(here == pins - 1) - int(here == 1)
        for k in range(pins if for_those_left or for_those_joined else 0):
            other = h.pin[h.pin_start[net] + k]
            change = for_those_left if s.side[other] == side else for_those_joined
            s.gain[other] += change * h.cost[net]
            if change and pushes and s.moved[other] != s.registers[PASS]:
                _push(s, other)
    s.side[v], s.gain[v] = 1 - side, -gain


@inline
def _score(s: _Split, total: int, least: float) -> float:
    lighter = min(s.registers[WEIGHT], total - s.registers[WEIGHT])
    if lighter < least:
        return float(_UNEVEN + least - lighter)
    return float(s.registers[CUT] / (lighter * (total - lighter)))


@helper
def _improve(h: Hypergraph, s: _Split, first: int, last: int, total: int, least: float) -> float:
    """Make passes over a component for as long as they gain, and return its score."""
    best = _score(s, total, least)
    while True:
        s.registers[PASS] += 1
        for v in range(first, last):
            for net in h.net[h.net_start[v] : h.net_start[v + 1]]:
                if 0 < s.across[net] < h.pin_start[net + 1] - h.pin_start[net]:
                    _push(s, v)
                    break
        count = kept = 0
        while s.heap.size[0] and count - kept < _PATIENCE:
            v = pop_least(s.heap)
            s.moved[v] = s.registers[PASS]
            left = s.registers[WEIGHT] if s.side[v] else total - s.registers[WEIGHT]
            if left - h.weight[v] >= least:
                _move(h, s, v, True)
                s.moves[count] = v
                count += 1
                if _score(s, total, least) < best:
                    best, kept = _score(s, total, least), count
        for k in range(s.heap.size[0]):
            s.heap.place[s.heap.item[k]] = -1
        s.heap.size[0] = 0
        for v in s.moves[kept:count]:
            _move(h, s, v, False)
        if not kept:
            return best


@kernel
def _refine(h: Hypergraph, s: _Split, side: Ints, share: float, tries: int, random: Stream) -> None:
    """Improve each component's `side`; or, with `tries`, take the best of so many new starts."""
    for component in range(len(h.component_start) - 1):
        first, last = h.component_start[component], h.component_start[component + 1]
        total = s.registers[CUT] = s.registers[WEIGHT] = 0
        for v in range(first, last):
            total += h.weight[v]
        best = math.inf
        for _ in range(max(tries, 1)):
            seed = first + below(random, last - first)
            for v in range(first, last):
                if s.side[v] != (int(v == seed) if tries else side[v]):
                    _move(h, s, v, False)
            found = _improve(h, s, first, last, total, share * total)
            if found < best:
                best = found
                for v in range(first, last):
                    side[v] = s.side[v]


def _coarser(h: Hypergraph, rng: np.random.Generator) -> tuple[Hypergraph, Ints]:
    """Return the next level, and the vertex there of each vertex here."""
    count, component = len(h.weight), owners(h.component_start)
    room = (np.add.reduceat(h.weight, h.component_start[:-1]) // _CLUSTERS)[component]
    leader, load = np.arange(count), h.weight.copy()
    expect(_PIN_WORK * len(h.pin))
    _cluster(h, rng.permutation(count), room, leader, load, np.zeros(count))
    leads = load > 0
    cluster = starts(leads)[leader]
    pins = cluster[owners(h.net_start)]
    return hypergraph(component[leads], load[leads], h.cost, pins, h.net), cluster


def bisect(h: Hypergraph, share: float, random: Stream) -> Engine[Ints]:
    """Return the side of each vertex.

    A side has at least this share of its component's weight, where that can be, and a vertex in
    any case. Each component must be connected, and have two vertices.
    """
    rng = np.random.default_rng(below(random, 1 << 30))
    levels, clusters = [h], []
    while True:
        coarse, cluster = _coarser(levels[-1], rng)
        yield 100_000 + _PIN_WORK * len(levels[-1].pin) // 2
        if len(coarse.weight) > 0.9 * len(cluster):
            break
        levels.append(coarse)
        clusters.append(cluster)
    side, tries = zeros(len(levels[-1].weight)), _STARTS
    while True:
        level, count = levels.pop(), len(side)
        gain = -np.diff(starts(level.cost[level.net])[level.net_start])
        split = _Split(
            zeros(count),
            gain,
            zeros(len(h.cost)),
            full(count, -1),
            zeros(count),
            empty_heap(count),
            zeros(4),
        )
        expect(work := _PIN_WORK * max(tries, 1) * len(level.pin))
        _refine(level, split, side, share, tries, random)
        yield 50_000 + work
        if not levels:
            return side
        side, tries = side[clusters.pop()], 0
