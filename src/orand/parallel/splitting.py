"""Cutting a subproblem into pieces by conditioning, the costliest piece first.

Variables are chosen as tensor networks are sliced (Gray and Kourtis, 2021): each is the one that
the most of a contraction tree's cost depends on, and the tree is then annealed without it. So the
pieces together cost little more than they must, and those of a sum are told of the tree. A piece's
cost is estimated from the entries of its clusters, once zeros have been propagated.

More pieces balance the workers better, but each repeats what the fixed variables do not touch. A
cut stops where the predicted time on its workers is least.
"""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from orand.inference.exact.slicing import Needs, annealed, sliced
from orand.model.cnf import Clauses
from orand.model.tables import Tables
from orand.problem.problem import is_possible
from orand.problem.restriction import prune
from orand.propagation.learning import REFUTED, extend, new_learner
from orand.propagation.weighted_clauses import units
from orand.runtime.arrays import (
    Flags,
    Floats,
    Ints,
    distinct,
    full,
    ints,
    owners,
    runs,
    starts,
    zeros,
)
from orand.runtime.engine import Engine
from orand.runtime.randomness import stream
from orand.structure.contraction_tree import Leaves, Tree, grow_tree, leaves_of
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill

Cube: TypeAlias = tuple[tuple[int, int], ...]  # variables, each with its state

ROOM = 0.7  # of a worker's memory and time, for a piece that follows the tree

_LONGEST = 200  # literals of a clause that still becomes a clique
_TOO_WIDE = 2.0**100  # the cost of an order past which only the degrees say anything
_DEGREE = 0.05  # what the highest degree counts for, beside the overhead of conditioning
_FIRST_HEAT, _LATER_HEAT = 0.3, 0.2
_MANY_PIECES = 64  # of one cut for search, unless there are more workers; they are cut again
_BISECTIONS = 12
_COPIES = 2  # of its largest table, that a tree holds at least


class Grain(NamedTuple):
    """How finely a kind of question is cut."""

    pieces: int  # for each worker
    tail: float  # for how long the last piece keeps the others waiting, over its predicted time
    by_tree: bool  # whether the pieces follow the contraction tree, so that it gives their time

    def finish(self, total: float, largest: float, workers: float) -> float:
        """Return the predicted time of some pieces."""
        return total / workers + self.tail * largest


ELIMINATION, SEARCH = Grain(4, 1.0, True), Grain(16, 4.0, False)


class Space(NamedTuple):
    """What splitting knows of a problem."""

    scopes: Tables  # whose values are not read
    splittable: Flags  # variables
    narrow: Callable[[Flags], bool]  # clears states that no solution has; False if there is none
    work: int  # of one narrowing


class Split(NamedTuple):
    cube: Cube  # of the piece that is split, beyond that of the subproblem
    variable: int
    costs: list[float | None]  # for each state, as in `Cut`; None where there is no solution


class Route(NamedTuple):
    """The contraction tree that the pieces of a cut follow."""

    steps: Ints  # the children of each, for `leaves_within`
    cutset: list[int]  # the further variables that a piece must fix, to fit a worker's memory


class Cut(NamedTuple):
    """The cost of a piece is the log2 of its predicted work over that of the whole subproblem."""

    splits: list[Split]  # none if nothing can be split
    tree: Route | None = None
    work: float = math.inf  # predicted, of all the pieces
    growth: float = 1.0  # of the predicted work, by the cut


def space_of_tables(tables: Tables) -> Space:
    possible, everything = is_possible(tables.values), np.ones(len(tables.sizes), np.bool_)
    return Space(tables, everything, partial(prune, tables, possible), 8 * len(possible))


def space_of_booleans(splittable: Flags, scopes: Clauses, hard: Clauses) -> Space:
    """Return the space with the graph of `scopes`, in which `hard` clauses propagate.

    The literal `2 * v + s` is the index of state s of variable v.
    """

    def narrow(allowed: Flags) -> bool:
        learner = new_learner(len(splittable), hard.joined(required(allowed)))
        if learner is None or extend(learner, 0, 1 << 62) == REFUTED:
            return False
        allowed &= learner.value >= 0
        return True

    start, literals = scopes.select(np.flatnonzero(scopes.lengths() <= _LONGEST))
    graph = Tables(full(len(splittable), 2), start, literals >> 1, start, start)
    return Space(graph, splittable, narrow, 40 * len(hard.literals))


def required(allowed: Flags) -> Clauses:
    """Return the allowed states of Booleans as unit clauses."""
    return units(np.flatnonzero(~allowed) ^ 1)


def within(sizes: Ints, allowed: Flags, cube: Cube) -> Flags:
    allowed, start = allowed.copy(), starts(sizes)
    for variable, state in cube:
        allowed[start[variable] : start[variable + 1]] &= np.arange(sizes[variable]) == state
    return allowed


def counts_of(sizes: Ints, allowed: Flags) -> Ints:
    """Return how many states each variable has left."""
    return np.add.reduceat(allowed, starts(sizes)[:-1], dtype=np.int64)


def leaves_within(tables: Tables, counts: Ints) -> tuple[Leaves, Ints]:
    """Return the leaves and the first steps, once each variable has so many states left. They are
    numbered alike in every piece, so that one piece's tree is a tree of any other."""
    leaves, first_steps = leaves_of(tables, [])
    return leaves._replace(sizes=counts).fixing([]), first_steps


class _Clusters(NamedTuple):
    """Each `member` variable lies in the cluster `owner`."""

    owner: Ints
    member: Ints
    degree: Floats  # of each variable, from 0 to 1

    def bits(self, counts: Ints) -> Floats:
        return np.asarray(np.bincount(self.owner, np.log2(counts)[self.member], 1), np.float64)

    def cost(self, counts: Ints) -> float:
        return float(np.logaddexp2.reduce(self.bits(counts)))

    def choice(self, weights: Floats, counts: Ints, candidates: Ints) -> int:
        """Return the variable whose states add least to the clusters' weight for each bit."""
        states = counts[candidates]
        shares = weights[self.owner] / weights.sum()
        share = np.bincount(self.member, shares, len(counts))[candidates]
        overhead = np.log(share + states * (1 - share)) / np.log(states)
        return int(candidates[(overhead - _DEGREE * self.degree[candidates]).argmin()])


class _Slicing(NamedTuple):
    clusters: _Clusters
    variables: list[int]  # that the tree has been adapted to lose
    tree: Route | None = None
    work: float = math.inf  # of that tree, with none of them fixed


def _clusters_of(tree: Tree, degree: Floats) -> _Clusters:
    count, (start, places) = len(degree), runs(tree.scope_start, tree.children.ravel())
    step, member = np.divmod(distinct(owners(start) // 2 * count + tree.scope[places]), count)
    return _Clusters(step, member, degree)


@dataclass(frozen=True)
class Splitter:
    space: Space
    grain: Grain
    workers: float  # that the pieces are for
    effort: float  # work, after which it makes do with fewer pieces
    seed: int
    room: float = math.inf  # entries, for the tables of a piece that follows the tree

    @property
    def _pieces(self) -> int:
        pieces = math.ceil(self.grain.pieces * self.workers)
        return pieces if self.grain.by_tree else min(pieces, max(int(self.workers), _MANY_PIECES))

    def split(self, allowed: Flags, tree: Route | None = None) -> Engine[Cut]:
        """Cut the allowed worlds into pieces. The search for a tree starts from the given one."""
        space, sizes, allowed = self.space, self.space.scopes.sizes, allowed.copy()
        if not self._is_open(allowed):
            return Cut([])
        slicing = yield from self._sliced(counts := counts_of(sizes, allowed), tree)
        clusters, effort = slicing.clusters, self.effort
        step = space.work + 20 * len(clusters.member) + 100_000
        splits: list[Split] = []
        frontier: list[tuple[float, Cube, Flags]] = [(0.0, (), allowed)]
        best = (math.inf, 0, 1.0)  # the least time, minus the number of its splits, and their total
        while frontier and len(frontier) < self._pieces and (effort > 0 or not splits):
            shortfall, cube, allowed = heapq.heappop(frontier)
            counts = counts_of(sizes, allowed)
            if not len(candidates := np.flatnonzero(space.splittable & (counts > 1))):
                break
            bits, left = clusters.bits(counts), [v for v in slicing.variables if counts[v] > 1]
            variable = clusters.choice(np.exp2(bits - bits.max()), counts, ints(left or candidates))
            pieces = {}
            for state in range(sizes[variable]):
                if self._is_open(piece := within(sizes, allowed, ((variable, state),))):
                    pieces[state] = piece
                yield step
            whole = clusters.cost(counts)
            gains = np.array([whole - clusters.cost(counts_of(sizes, p)) for p in pieces.values()])
            gains *= 1.0 if self.grain.by_tree else _exponent(gains)
            costs = dict(zip(pieces, (-shortfall - gains).tolist()))
            for state, cost in costs.items():
                heapq.heappush(frontier, (-cost, (*cube, (variable, state)), pieces[state]))
            splits.append(Split(cube, variable, [*map(costs.get, range(sizes[variable]))]))
            effort -= step * sizes[variable]
            total = math.fsum(2.0 ** -each[0] for each in frontier)
            time = self.grain.finish(total, 2.0 ** -frontier[0][0] if frontier else 0, self.workers)
            # A split that leaves one piece gains nothing, so the next is always taken too.
            best = min(best, (time if len(frontier) != 1 else math.inf, -len(splits), total))
        _, last, total = best
        return Cut(splits[:-last], slicing.tree, slicing.work * (total or 1), total or 1)

    def _is_open(self, allowed: Flags) -> bool:
        has_states = bool(counts_of(self.space.scopes.sizes, allowed).all())
        return has_states and self.space.narrow(allowed)

    def _sliced(self, counts: Ints, start: Route | None) -> Engine[_Slicing]:
        """Choose the variables to fix; `counts` are the states that each has left."""
        count, random, effort = len(counts), stream(self.seed), self.effort / 2
        whole, first_steps = leaves_within(self.space.scopes, counts)
        graph = primal_graph(whole.as_tables())
        degree = np.diff(graph.start) / np.diff(graph.start).max(initial=1)
        if start is not None:
            tree, heat = grow_tree(whole, start.steps), _LATER_HEAT
        elif order := (yield from min_fill(graph, self.seed % 6, self.seed, limit=_TOO_WIDE)):
            tree, heat = grow_tree(whole, first_steps, order.variables), _FIRST_HEAT
        else:
            return _Slicing(_Clusters(zeros(count), np.arange(count), degree), [])
        needs, leaves = Needs(whole, [], zeros(0), math.inf, math.inf, 1), whole
        chosen, cases, work = list[int](), 1, min(effort, tree.work) / 2
        least, best = math.inf, (tree, list[int]())
        while True:
            other = yield from annealed(needs, leaves, tree, work, heat, random)
            tree = min(tree, other, key=lambda each: each.work)
            if (time := self.grain.finish(cases * tree.work, tree.work, self.workers)) < least:
                least, best = time, (tree, chosen.copy())
            candidates = np.flatnonzero(self.space.splittable & (leaves.sizes > 1))
            if cases >= self._pieces or not len(candidates):
                break
            chosen.append(_clusters_of(tree, degree).choice(tree.cost, leaves.sizes, candidates))
            cases, leaves = cases * int(counts[chosen[-1]]), leaves.fixing(chosen[-1:])
            tree, heat = grow_tree(leaves, tree.children), _LATER_HEAT
            work = min(effort, cases * tree.work) / 2 / math.log2(2 * self._pieces)
        tree, chosen = best
        work, cutset = tree.work, list[int]()
        if self.grain.by_tree and _COPIES * tree.entries.max() > self.room:
            needs = Needs(whole.fixing(chosen), [], zeros(0), self.room, 1, 1)
            fitted = yield from sliced(needs, tree, min(effort, cases * work), random)
            tree, work, cutset = fitted.tree, fitted.work, fitted.cutset
        clusters, fixed = _clusters_of(grow_tree(whole, tree.children), degree), counts.copy()
        fixed[chosen] = 1
        # The work of a step is not in proportion to its cluster, so the pieces' own sets the scale.
        bits = min(clusters.cost(counts) - clusters.cost(fixed), math.log2(cases))
        return _Slicing(clusters, chosen, Route(tree.children, cutset), work * 2.0**bits)


def _exponent(gains: Floats) -> float:
    """Return what a bit that the clusters lose is worth to a search, in bits of its work.

    Search prunes, so its work grows more slowly than the clusters do; but its pieces together take
    no less than the whole. This is the largest exponent, up to 1, for which they do not.
    """
    low, high = 0.0, 1.0
    if np.exp2(-gains).sum() >= 1:
        return high
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if np.exp2(-middle * gains).sum() >= 1 else (low, middle)
    return low
