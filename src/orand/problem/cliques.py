"""The conflict graph of a 0-1 program: literals that exclude each other, gathered into cliques.

One inequality for a clique is shorter than those of its pairs, and its relaxation is far tighter.
A clause whose literals are a clique says that exactly one of them holds.
"""

from typing import NamedTuple

import numpy as np

from orand.problem.knapsacks import Knapsacks
from orand.runtime.arrays import Flags, Ints, full, owners, runs, starts, zeros
from orand.runtime.engine import SLICE
from orand.runtime.kernels import expect, helper, kernel

PAIR_BYTES = 150  # Each pair of the graph takes so much while cliques are found.

_SEED, _CLIQUES, _WORK = range(3)
_WORK_A_PAIR = 1000  # After so much work, the pairs that are still uncovered stay pairs.


def pairs_within(start: Ints) -> tuple[Ints, Ints]:
    """The two places of each pair of members of the same run."""
    first = start[owners(start)]
    earlier = starts(np.arange(len(first)) - first)
    one = owners(earlier)
    return one, first[one] + np.arange(len(one)) - earlier[one]


def smallest_groups(knapsacks: Knapsacks, most_pairs: float) -> Ints:
    """The shortest of the knapsacks that let one literal be true, with so many pairs in all."""
    lengths = knapsacks.lengths()
    groups = np.flatnonzero((knapsacks.capacity == 1) & knapsacks.are_counts() & (lengths > 1))
    groups = groups[np.argsort(lengths[groups], kind="stable")]
    fits: Flags = np.cumsum(lengths[groups] * (lengths[groups] - 1)) <= 2 * most_pairs
    return groups[fits]


class _Cover(NamedTuple):
    start: Ints
    neighbour: Ints
    covered: Flags  # Each place in `neighbour` is flagged once a clique holds its edge.
    candidates: Ints
    gain: Ints  # For each candidate, it counts the uncovered edges to the clique.
    stamp: Ints
    clique_start: Ints
    members: Ints
    counters: Ints


@helper
def _grow(c: _Cover, seed: int, end: int) -> int:
    """Append a maximal clique with many uncovered edges, one at the seed. Returns its end."""
    count = c.start[seed + 1] - c.start[seed]
    for place in range(count):
        c.candidates[place] = c.neighbour[c.start[seed] + place]
        c.gain[c.candidates[place]] = 0
    vertex = seed
    while vertex >= 0:
        c.members[end], end = vertex, end + 1
        c.counters[_WORK] += 10 + 3 * (c.start[vertex + 1] - c.start[vertex] + count)
        for place in range(c.start[vertex], c.start[vertex + 1]):
            c.stamp[c.neighbour[place]] = end
            c.gain[c.neighbour[place]] += not c.covered[place]
        kept, vertex = 0, -1
        for other in c.candidates[:count]:
            if c.stamp[other] == end:
                c.candidates[kept], kept = other, kept + 1
                vertex = other if vertex < 0 or c.gain[other] > c.gain[vertex] else vertex
        count = kept
    return end


@kernel
def _cover(c: _Cover, allowance: int) -> bool:
    """Cover the edges of one seed after another. Returns whether there is more that fits."""
    while c.counters[_SEED] < len(c.stamp) and c.counters[_WORK] < allowance:
        seed, begin = c.counters[_SEED], c.clique_start[c.counters[_CLIQUES]]
        place = c.start[seed]
        while place < c.start[seed + 1] and c.covered[place]:
            place += 1
        if place == c.start[seed + 1]:
            c.counters[_SEED] += 1
            continue
        if begin + c.start[seed + 1] - c.start[seed] >= len(c.members):
            return False
        end = _grow(c, seed, begin)
        for vertex in c.members[begin:end]:
            c.stamp[vertex] = -end
        for vertex in c.members[begin:end]:
            for place in range(c.start[vertex], c.start[vertex + 1]):
                c.covered[place] |= c.stamp[c.neighbour[place]] == -end
        c.counters[_CLIQUES] += 1
        c.clique_start[c.counters[_CLIQUES]] = end
    return bool(c.counters[_SEED] < len(c.stamp))


class Conflicts:
    """The pairs of literals that some at-most-one group of these knapsacks keeps apart."""

    def __init__(self, knapsacks: Knapsacks, variables: int, most_pairs: float) -> None:
        self._knapsacks, self._count = knapsacks, 2 * variables
        self._groups = smallest_groups(knapsacks, most_pairs)
        groups = knapsacks.select(self._groups)
        one, other = pairs_within(groups.start)
        is_pair = ((groups.lengths() == 2) & ~groups.exact)[owners(groups.start)][one]
        one, other = groups.literal[one], groups.literal[other]
        keys = np.append(one * self._count + other, other * self._count + one)
        keys = np.sort(2 * keys + np.tile(is_pair, 2))
        keys = keys[np.diff(keys >> 1, prepend=-1) != 0]
        self._keys, self._in_larger = keys >> 1, keys & 1 == 0

    def _hold(self, one: Ints, other: Ints) -> Flags:
        keys = one * self._count + other
        found: Flags = np.append(self._keys, -1)[np.searchsorted(self._keys, keys)] == keys
        return found

    def are_cliques(self, start: Ints, literals: Ints) -> Flags:
        """For each run of literals, whether every two of them are in conflict."""
        lengths = np.diff(start)
        inside = np.flatnonzero(np.diff(owners(start)) == 0)
        apart = inside[~self._hold(literals[inside], literals[inside + 1])]
        flags: Flags = np.bincount(owners(start)[apart], minlength=len(lengths)) == 0
        flags &= np.cumsum(flags * lengths * (lengths - 1)) <= 2 * (len(self._keys) + len(literals))
        chosen = np.flatnonzero(flags)
        start, places = runs(start, chosen)
        one, other = pairs_within(start)
        apart = one[~self._hold(literals[places[one]], literals[places[other]])]
        flags[chosen[owners(start)[apart]]] = False
        return flags

    def merged(self) -> Knapsacks:
        """The same knapsacks, with cliques in place of the pairs."""
        knapsacks, count = self._knapsacks, self._count
        pairs = self._groups[((knapsacks.lengths() == 2) & ~knapsacks.exact)[self._groups]]
        if not len(pairs):
            return knapsacks
        vertex, neighbour = np.divmod(self._keys, count)
        # An edge to a leaf is in no triangle, and a hub's many would each cost its whole degree.
        degree, covered = np.bincount(vertex, minlength=count), self._in_larger.copy()
        inner = np.minimum(degree[vertex], degree[neighbour]) > 1
        c = _Cover(
            starts(np.bincount(vertex[inner], minlength=count)),
            neighbour[inner],
            covered[inner],
            candidates=zeros(count),
            gain=zeros(count),
            stamp=zeros(count),
            clique_start=zeros(len(pairs) + 1),
            members=zeros(4 * len(pairs) + count),
            counters=zeros(3),
        )
        expect(100 * len(neighbour))
        for allowance in range(0, _WORK_A_PAIR * len(neighbour), SLICE):
            if not _cover(c, allowance + SLICE):
                break
        start = c.clique_start[: c.counters[_CLIQUES] + 1]
        covered[inner] = c.covered
        left = ~covered & (vertex < neighbour)
        rest = np.column_stack([vertex[left], neighbour[left]]).ravel()
        start = np.append(start, start[-1] + 2 + np.arange(0, len(rest), 2))
        literal = np.append(c.members[: start[-1] - len(rest)], rest)
        cliques = _tidy(Knapsacks.of_groups(start, literal)).tightened()
        return knapsacks.select(np.delete(np.arange(knapsacks.number), pairs)).joined(cliques)


def _tidy(cliques: Knapsacks) -> Knapsacks:
    """The same constraints with no variable twice. Beside both its literals, all others fail."""
    clique = owners(cliques.start)
    order = np.lexsort((cliques.literal, clique))
    literal = cliques.literal[order]
    twins = np.flatnonzero((np.diff(literal >> 1) == 0) & (np.diff(clique) == 0))
    kept, capacity = np.ones(len(literal), np.bool_), full(cliques.number, 1)
    kept[twins] = kept[twins + 1] = False
    np.subtract.at(capacity, clique[twins], 1)
    return cliques._replace(literal=literal, capacity=capacity).with_terms(kept)
