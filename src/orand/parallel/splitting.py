"""Cutting a subproblem into pieces by conditioning, the costliest piece first.

Variables are chosen as tensor networks are sliced (Gray and Kourtis, 2021): each is the one that
the most of a contraction tree's cost depends on, and the tree is then annealed without it. So the
pieces together cost little more than they must, and they are told of the tree. A piece's cost is
estimated as the entries of its clusters, once zeros have been propagated.
"""

import heapq
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from orand.inference.exact.slicing import Needs, annealed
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
from orand.structure.contraction_tree import Tree, grow_tree, leaves_of
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill

Cube: TypeAlias = tuple[tuple[int, int], ...]  # variables, each with its state

_LONGEST = 200  # literals of a clause that still becomes a clique
_TOO_WIDE = 2.0**100  # the cost of an order past which only the degrees say anything
_DEGREE = 0.05  # what the highest degree counts for, beside the overhead of conditioning
_FIRST_HEAT, _LATER_HEAT = 0.3, 0.2


class Space(NamedTuple):
    """What splitting knows of a problem."""

    scopes: Tables  # whose values are not read
    splittable: Flags  # variables
    narrow: Callable[[Flags], bool]  # clears states that no solution has; False if there is none
    work: int  # of one narrowing


class Split(NamedTuple):
    cube: Cube  # of the piece that is split, beyond that of the subproblem
    variable: int
    costs: list[float | None]  # log2, for each state; None where there is no solution


class Cut(NamedTuple):
    splits: list[Split]  # each prefix divides the worlds too; none if nothing can be split
    stage: Ints | None = None  # for min-fill: an order that suits the pieces
    work: float = math.inf  # predicted, of them all


def space_of_tables(tables: Tables) -> Space:
    possible, everything = is_possible(tables.values), np.ones(len(tables.sizes), np.bool_)
    return Space(
        tables, everything, lambda allowed: prune(tables, possible, allowed), 8 * len(possible)
    )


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
    stage: Ints | None = None
    work: float = math.inf


def _clusters_of(tree: Tree, degree: Floats) -> _Clusters:
    count, (start, places) = len(degree), runs(tree.scope_start, tree.children.ravel())
    step, member = np.divmod(distinct(owners(start) // 2 * count + tree.scope[places]), count)
    return _Clusters(step, member, degree)


def _sliced(space: Space, counts: Ints, pieces: int, effort: float, seed: int) -> Engine[_Slicing]:
    """Choose variables that cut so many pieces; `counts` are the states that each has left."""
    count, random = len(counts), stream(seed)
    whole, first_steps = leaves_of(space.scopes._replace(sizes=counts), [])
    graph = primal_graph(whole.as_tables())
    degree = np.diff(graph.start) / np.diff(graph.start).max(initial=1)
    order = yield from min_fill(graph, seed % 6, seed, limit=_TOO_WIDE)
    if order is None:
        return _Slicing(_Clusters(zeros(count), np.arange(count), degree), [])
    needs, leaves = Needs(whole, [], zeros(0), math.inf, math.inf, 1), whole
    tree, chosen, cases = grow_tree(whole, first_steps, order.variables), list[int](), 1
    work, heat = min(effort, tree.work) / 2, _FIRST_HEAT
    while True:
        other = yield from annealed(needs, leaves, tree, work, heat, random)
        tree = min(tree, other, key=lambda each: each.work)
        candidates = np.flatnonzero(space.splittable & (leaves.sizes > 1))
        if cases >= pieces or not len(candidates):
            break
        chosen.append(_clusters_of(tree, degree).choice(tree.cost, leaves.sizes, candidates))
        cases, leaves = cases * int(counts[chosen[-1]]), leaves.fixing(chosen[-1:])
        tree = grow_tree(leaves, tree.children)
        work, heat = min(effort, cases * tree.work) / 2 / math.log2(2 * pieces), _LATER_HEAT
    unsliced = grow_tree(whole, tree.children)
    return _Slicing(
        _clusters_of(unsliced, degree), chosen, unsliced.summed_at(count), cases * tree.work
    )


def split(space: Space, allowed: Flags, pieces: int, effort: float, seed: int) -> Engine[Cut]:
    """Cut the allowed worlds into so many pieces, or into fewer once `effort` is spent."""
    sizes, allowed = space.scopes.sizes, allowed.copy()
    first_states = starts(sizes)[:-1]

    def counts_of(states: Flags) -> Ints:
        return np.add.reduceat(states, first_states, dtype=np.int64)

    def is_open(states: Flags) -> bool:
        return bool(counts_of(states).all()) and space.narrow(states)

    if not is_open(allowed):
        return Cut([])
    clusters, sliced, stage, work = yield from _sliced(
        space, counts_of(allowed), pieces, effort / 2, seed
    )
    step = space.work + 20 * len(clusters.member) + 100_000
    splits: list[Split] = []
    frontier: list[tuple[float, Cube, Flags]] = [(0.0, (), allowed)]
    while frontier and len(frontier) < pieces and (effort > 0 or not splits):
        _, cube, allowed = heapq.heappop(frontier)
        counts = counts_of(allowed)
        if not len(candidates := np.flatnonzero(space.splittable & (counts > 1))):
            break
        bits, costs = clusters.bits(counts), list[float | None]()
        left = [variable for variable in sliced if counts[variable] > 1]
        variable = clusters.choice(np.exp2(bits - bits.max()), counts, ints(left or candidates))
        if splits and len(frontier) + counts[variable] > pieces:
            break
        for state in range(sizes[variable]):
            piece = within(sizes, allowed, ((variable, state),))
            costs.append(cost := clusters.cost(counts_of(piece)) if is_open(piece) else None)
            if cost is not None:
                heapq.heappush(frontier, (-cost, (*cube, (variable, state)), piece))
            yield step
        splits.append(Split(cube, variable, costs))
        effort -= step * len(costs)
    return Cut(splits, stage, work)
