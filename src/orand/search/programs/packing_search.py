"""Branch and bound for programs that only pack: cliques, independent sets, auctions.

Each variable saves its cost at 0, and each inequality lets one of its variables be 0. So the
variables at 0 are an independent set of the graph of rivals, and the heaviest is sought. A node
covers the weight of its candidates by cliques of rivals, each of which can give its weight once
(Babel, 1994). It branches on the candidates that were covered last (Tomita and Seki, 2003). Sets
are bits.
"""

from typing import NamedTuple

import numpy as np

from orand.problem.knapsacks import Knapsacks, Program
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import TOP, Flags, Ints, Ints2D, full, ints, owners, padded, zeros
from orand.runtime.bits import first_bit
from orand.runtime.engine import Engine
from orand.runtime.kernels import helper, kernel
from orand.runtime.stopping import heed
from orand.runtime.workers import copied
from orand.search.depth_first import DEPTH, EXHAUSTED, LEAF, NODES, PAUSED, WORK, exhaust

_BITS = 62  # of a word


class _State(NamedTuple):
    weight: Ints
    rivals: Ints2D  # a set for each vertex
    candidates: Ints2D  # a set for each depth
    gain: Ints  # of the vertices taken above each depth
    taken: Ints
    end: Ints  # of the branches still to come at each depth, which lie end to end
    vertex: Ints  # of each branch
    reach: Ints  # the most that its node can gain with that vertex and those before it
    left: Ints  # of each weight
    uncovered: Ints
    joinable: Ints
    clique: Ints
    registers: Ints


def packs(program: Program) -> bool:
    inequalities = program.inequalities
    limits_zeros = ((inequalities.literal & 1 == 0) & (inequalities.weight == 1)).all()
    return bool(
        limits_zeros
        and ((inequalities.capacity == 1) & ~inequalities.exact).all()
        and program.costs.any()
    )


@helper
def _cover(s: _State, depth: int, best: int) -> None:
    """List the branches of a node that might pass the best gain."""
    words, reach, end, first = len(s.uncovered), s.gain[depth], s.end[depth], 0
    for word in range(words):
        bits = s.uncovered[word] = s.candidates[depth, word]
        while bits:
            vertex, bits = word * _BITS + first_bit(bits), bits & (bits - 1)
            s.left[vertex] = s.weight[vertex]
    while first < words:
        if not s.uncovered[first]:
            first += 1
            continue
        size, least = 0, TOP
        for word in range(first, words):
            s.joinable[word] = s.uncovered[word]
        for word in range(first, words):
            while s.joinable[word]:
                vertex = s.clique[size] = word * _BITS + first_bit(s.joinable[word])
                size, least = size + 1, min(least, s.left[vertex])
                for later in range(word, words):
                    s.joinable[later] &= s.rivals[vertex, later]
        reach += least
        for vertex in s.clique[:size]:
            s.left[vertex] -= least
            if s.left[vertex] == 0:
                s.uncovered[vertex // _BITS] ^= 1 << vertex % _BITS
                s.vertex[end], s.reach[end] = vertex, reach
                end += reach > best
        s.registers[WORK] += (size + 1) * (12 + words)
    s.end[depth + 1] = end


@kernel
def _advance(s: _State, best: int, allowance: int) -> int:
    """Search on. At a LEAF, the vertices `taken` above the depth gain more than `best`."""
    if s.registers[DEPTH] < 0:
        s.registers[DEPTH] = 0
        _cover(s, 0, best)
    while s.registers[WORK] < allowance:
        depth = s.registers[DEPTH]
        branch = s.end[depth + 1] - 1
        if branch < s.end[depth] or s.reach[branch] <= best:
            if s.gain[depth] > best:
                return LEAF
            if depth == 0:
                return EXHAUSTED
            s.registers[DEPTH] -= 1
            continue
        vertex = s.taken[depth] = s.vertex[branch]
        s.end[depth + 1], s.gain[depth + 1] = branch, s.gain[depth] + s.weight[vertex]
        s.candidates[depth, vertex // _BITS] ^= 1 << vertex % _BITS
        for word in range(len(s.uncovered)):
            s.candidates[depth + 1, word] = s.candidates[depth, word] & ~s.rivals[vertex, word]
        s.registers[DEPTH] += 1
        s.registers[NODES] += 1
        s.registers[WORK] += 40
        _cover(s, depth + 1, best)
    return PAUSED


def _rivals(inequalities: Knapsacks, count: int) -> Flags:
    rivals, variable = np.zeros((count, count), np.bool_), inequalities.literal >> 1
    is_paired = (inequalities.lengths() == 2)[owners(inequalities.start)]
    one, other = variable[is_paired].reshape(-1, 2).T
    rivals[one, other] = rivals[other, one] = True
    for inequality in np.flatnonzero(inequalities.lengths() > 2).tolist():
        members = variable[inequalities.start[inequality] : inequalities.start[inequality + 1]]
        heed()
        rivals[np.ix_(members, members)] = True
    np.fill_diagonal(rivals, False)
    return rivals


def _as_sets(members: Flags) -> Ints:
    firsts = range(0, members.shape[1], _BITS)
    blocks = (members[:, first : first + _BITS] for first in firsts)
    return np.stack([block @ (1 << np.arange(block.shape[1])) for block in blocks], axis=1)


def _split(s: _State, best: int) -> _State | None:
    """Move the branches that are still to come at the shallowest depth that has any to a copy."""
    for depth in range(s.registers[DEPTH]):
        branches = slice(s.end[depth], s.end[depth + 1])
        if s.reach[branches].max(initial=best) > best:
            # Only the beginnings of the long lists are in use.
            vertex, reach = (padded(own[: branches.stop], len(own)) for own in (s.vertex, s.reach))
            other = copied(s, ("weight", "rivals", "vertex", "reach"))
            other.registers[DEPTH], s.reach[branches] = depth, best
            return other._replace(vertex=vertex, reach=reach)
    return None


def bytes_to_pack(count: int) -> int:
    """For each thread."""
    return 10 * count**2


def packing_search(program: Program, incumbent: Incumbent, threads: int = 1) -> Engine[None]:
    """Prove one optimum of a program that `packs`."""
    costs, total = program.costs, int(program.costs.sum())
    rivals, priced = _rivals(program.inequalities, len(costs)), np.flatnonzero(costs)
    order = priced[np.argsort(rivals[priced][:, priced].sum(axis=1), kind="stable")]
    count, words = len(order), -(-len(order) // _BITS)
    candidates = np.zeros((count + 1, words), np.int64)
    candidates[:1] = _as_sets(np.ones((1, count), np.bool_))
    branches = count * (count + 1) // 2 + 1
    s = _State(
        *(costs[order], _as_sets(rivals[np.ix_(order, order)]), candidates),
        gain=zeros(count + 1),
        taken=zeros(count),
        end=zeros(count + 2),
        vertex=np.empty(branches, np.int64),
        reach=np.empty(branches, np.int64),
        left=zeros(count),
        uncovered=zeros(words),
        joinable=zeros(words),
        clique=zeros(count),
        registers=ints([-1, 0, 0]),
    )
    del rivals
    yield 300_000 + 15 * count**2

    def advance(s: _State, allowance: int) -> int:
        return _advance(s, total - incumbent.cutoff, allowance)

    def world_of(s: _State) -> Ints:
        world = full(len(costs), 1)
        world[order[s.taken[: s.registers[DEPTH]]]] = 0
        return world

    def split(s: _State) -> _State | None:
        return _split(s, total - incumbent.cutoff)

    yield from exhaust(incumbent, s, advance, world_of, split, threads)
