"""The trace of a counting search as a circuit, which gives marginals and exact samples.

Literals are the first nodes. A product has an edge to each of its factors. A sum, like a free
variable, has a pair of edges whose shares add up to one. Every edge into a node comes after those
out of it, so one pass from the end gives each literal's probability (Darwiche, 2003). A walk from
the root that follows every factor, and one edge of each pair, is a solution drawn by its weight.
"""

from typing import NamedTuple

import numpy as np

from orand.runtime.arrays import Bytes2D, Floats, Ints, Numbers, full, zeros
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect, inline, kernel
from orand.runtime.randomness import Stream, uniform

NODES, EDGES = range(2)  # counters
BYTES_AN_EDGE = 32  # with its share of what is held for each node
_EDGE_WORK = 10


class Tape(NamedTuple):
    """The edges that a search has written down; none, if only the sum is wanted."""

    counters: Ints
    source: Ints
    target: Ints  # complemented in the two edges of a pair
    share: Floats  # how much of the source's probability goes to the target


def new_tape(count: int, edges: int) -> Tape:
    """Return a tape with room for so many edges, for a formula of `count` variables."""
    counters = np.array([2 * count, 0], np.int64)
    return Tape(counters, np.empty(edges, np.int64), np.empty(edges, np.int64), np.empty(edges))


@inline
def new_node(tape: Tape) -> int:
    tape.counters[NODES] += 1
    return int(tape.counters[NODES] - 1)


@inline
def note_factor(tape: Tape, source: int, target: int, share: float) -> None:
    edge = tape.counters[EDGES]
    if edge < len(tape.share):
        tape.source[edge], tape.target[edge], tape.share[edge] = source, target, share
        tape.counters[EDGES] += 1


@inline
def note_choice(tape: Tape, source: int, one: int, other: int, odds: float) -> None:
    """Note a pair of edges. `odds` is the logarithm of the first's share over the second's."""
    if len(tape.share):
        ratio = np.exp(-abs(odds))
        note_factor(tape, source, ~one, (1.0 if odds >= 0 else ratio) / (1 + ratio))
        note_factor(tape, source, ~other, (ratio if odds >= 0 else 1.0) / (1 + ratio))


@kernel
def _flow_back(tape: Tape, flow: Floats) -> None:
    for edge in range(tape.counters[EDGES] - 1, -1, -1):
        target = tape.target[edge]
        flow[max(target, ~target)] += flow[tape.source[edge]] * tape.share[edge]


def literal_probabilities(tape: Tape, root: int, count: int) -> Floats:
    """Return the share of the root's value that each literal of `count` variables has."""
    flow = np.zeros(tape.counters[NODES])
    flow[root] = 1
    expect(5 * tape.counters[EDGES])
    _flow_back(tape, flow)
    return flow[: 2 * count].copy()


@kernel
def _chain(tape: Tape, last: Ints) -> None:
    """Replace each edge's source by the previous edge of that source, and note each one's last."""
    for edge in range(tape.counters[EDGES]):
        node = tape.source[edge]
        tape.source[edge], last[node] = last[node], edge


@kernel
def _walk(tape: Tape, last: Ints, root: int, stack: Ints, worlds: Bytes2D, random: Stream) -> None:
    for world in worlds:
        stack[0], height = root, 1
        while height:
            height -= 1
            edge = last[stack[height]]
            while edge >= 0:
                target = tape.target[edge]
                if target < 0:
                    edge -= 1
                    target = ~(tape.target[edge] if uniform(random) < tape.share[edge] else target)
                if target < 2 * len(world):
                    world[target >> 1] = target & 1
                else:
                    stack[height] = target
                    height += 1
                edge = tape.source[edge]


class Circuit:
    """A finished tape, made ready for drawing. The tape gives no marginals afterwards."""

    def __init__(self, tape: Tape, root: int, count: int) -> None:
        self._tape, self._root, self._count = tape, root, count
        self._last = full(tape.counters[NODES], -1)
        expect(5 * tape.counters[EDGES])
        _chain(tape, self._last)

    def draw(self, number: int, random: Stream) -> Engine[Numbers]:
        """Return independent solutions, a column each. A hidden variable's state means nothing."""
        worlds, stack = np.zeros((number, self._count), np.uint8), zeros(self._count + 2)
        each = 3 * _EDGE_WORK * (self._count + 1)
        expect(each * number)
        for first in range(0, number, step := SLICE // each + 1):
            some = worlds[first : first + step]
            _walk(self._tape, self._last, self._root, stack, some, random)
            yield each * len(some)
        return worlds.T
