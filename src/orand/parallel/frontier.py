"""The tree of subproblems, whose open leaves are the frontier, and the loop that works it off.

Invariant: the children of a node are its worlds with each state of one variable, and what is known
of a node is certain. So the root's bounds hold at every moment, and a result that comes late, twice
or never can change no answer.

A subproblem gets an allowance of work; one that outlasts it comes back with its bounds and is
split. What such a straggler had done is lost, so allowances are short while the frontier is still
opening, long while the queue is, and shorter again at the end. They grow with the work done, so a
problem that splits badly is not split for ever.
"""

import dataclasses
import functools
import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from orand.inference.exact.slicing import HOPELESS
from orand.parallel.attempts import Attempt, Known, Outcome, Problem
from orand.parallel.labels import divides_alike
from orand.parallel.pools import Pool
from orand.parallel.races import Races
from orand.parallel.settings import settings
from orand.parallel.splitting import Cube, Cut, Route
from orand.runtime.arrays import Ints, owners, starts
from orand.runtime.engine import Engine

_LOOK = 0.03  # the least part of the first allowance that a subproblem gets before it is cut
_LONG_QUEUE = 4  # subproblems for each worker
_COARSE = 4  # times the size that is aimed at, from which a piece only gets a look
_CHEAP = 2  # the growth of the work by a cut, up to which its pieces are readily cut again
_LOSS = 8  # what work in stragglers counts for in an allowance, while the queue is full
_LAST = 0.3  # of a subproblem's share of the work done, that it gets once the queue is empty
_CUTTING = {True: 0.25, False: 0.05}  # of the allowance, by whether pieces follow the cut's tree
_GROWTH = 4  # of an allowance or an effort that was too small
_MOST_VARIANTS = 32
_MOST_FORESEEN = 3e11  # work; a piece that is predicted to need more is cut again


class Tally(Protocol):
    """The client's side of a question: it holds the record that the answer is read from."""

    unknown: Any  # what is known of any worlds
    nothing: Any  # and of none

    @property
    def cutoff(self) -> int: ...

    def offer(self, world: Ints) -> None: ...

    def is_closed(self, known: Any) -> bool: ...

    def rank(self, known: Any) -> float:
        """Return a subproblem's place in the queue; the lowest goes first."""

    def publish(self, known: Any) -> None:
        """Write what is known of the root to the record."""

    def terms(self) -> dict[str, Any]:
        """Return what a checkpoint must hold, beside the nodes, to give them their meaning."""

    def reader(self, terms: dict[str, Any], same: bool) -> Callable[[Any], Known]:
        """Return a reader of what was known under stored terms, in the `same` encoding or not."""


@dataclass(eq=False)
class _Node:
    parent: "_Node | None"
    cube: Cube
    known: Known
    cost: float = 0.0  # the log2 of its share of the predicted work
    children: "list[_Node]" = field(default_factory=list)
    least: float = 0.0  # allowance
    tree: Route | None = None
    away: int = 0  # attempts
    cut: Cut | None = None  # the best that those have brought back

    def path(self) -> "Iterator[_Node]":
        node: _Node | None = self
        while node:
            yield node
            node = node.parent

    def split(self, variable: int, states: int, known: Known) -> None:
        self.children = [_Node(self, (*self.cube, (variable, s)), known) for s in range(states)]


class Frontier:
    def __init__(self, problem: Problem, tally: Tally, stats: dict[str, Any]) -> None:
        self._state_start, self._labels = starts(problem.sizes), problem.labels
        self._tally, self._stats, self._grain = tally, stats, problem.grain
        self._races = Races(problem.ways)
        self._root = _Node(None, (), tally.unknown)
        self._waiting: list[tuple[float, float, int, _Node]] = []
        self._arrivals = itertools.count()
        self._spent = self._lost = 0  # work in all, and in stragglers
        stats["subproblems"] = 0

    def run(self, pool: Pool) -> Engine[None]:
        leaves = [node for node in self._nodes() if not node.children and self._is_open(node)]
        whole = float(np.logaddexp2.reduce([node.cost for node in leaves]))
        for node in leaves:
            node.cost -= whole
            self._enqueue(node)
        while self._is_open(self._root) and (self._waiting or pool.running):
            while self._waiting and pool.running < pool.size:
                if self._is_open(node := heapq.heappop(self._waiting)[-1]):
                    self._start(node, pool)
            yield from pool.step()

    def _is_open(self, node: _Node) -> bool:
        return not any(self._tally.is_closed(above.known) for above in node.path())

    def _enqueue(self, node: _Node) -> None:
        rank = max(self._tally.rank(above.known) for above in node.path())
        heapq.heappush(self._waiting, (rank, -node.cost, next(self._arrivals), node))

    def _start(self, node: _Node, pool: Pool) -> None:
        workers = pool.size * 2.0**node.cost  # that it would keep busy
        rounds, aim = len(self._waiting) / pool.size, self._grain.pieces
        is_look = rounds < aim and workers * aim > _COARSE
        look = pool.first * max(1 / pool.size, _LOOK)
        allowance = max(look, 0 if is_look else self._allowance(rounds, pool), node.least)
        least = settings.least_cutting * (1 if node.parent else _GROWTH)
        effort = max(_CUTTING[self._grain.by_tree] * allowance, least)
        attempt = Attempt(node.cube, self._tally.cutoff, allowance, max(workers, 1), effort)
        if not is_look:
            attempt.ways = self._races.entrants()
        self._send(node, attempt, pool)

    def _allowance(self, rounds: float, pool: Pool) -> float:
        """Return the work that a subproblem may take, while so many wait for each worker."""
        fullness = min(rounds / self._grain.pieces, 1)
        done = self._spent * min(max(rounds, _LAST), 1) + _LOSS * self._lost * fullness
        return max(pool.first * min(rounds / _LONG_QUEUE, 1), settings.share * done / pool.size)

    def _send(self, node: _Node, attempt: Attempt, pool: Pool) -> None:
        """Workers that would be idle try the whole problem with other seeds, and the best cut is
        used. Half of them start from its tree, if it has one."""
        node.away = 1 if node.parent else min(max(pool.size // 2, 1), _MOST_VARIANTS)
        receive = functools.partial(self._receive, node, attempt, pool)
        for variant in range(node.away):
            tree = None if variant % 2 else node.tree
            pool.start(dataclasses.replace(attempt, tree=tree, variant=variant), receive)

    def _receive(self, node: _Node, attempt: Attempt, pool: Pool, outcome: Outcome | None) -> None:
        if outcome is None:  # its workers died, perhaps of its size; a short attempt splits it
            short = Attempt(node.cube, self._tally.cutoff, pool.first / 100, 1, attempt.effort)
            pool.start(short, functools.partial(self._receive, node, attempt, pool))
            return
        for world in outcome.found.worlds:
            self._tally.offer(world)
        node.known = node.known.meet(outcome.found.known)
        if outcome.ended:
            self._spent += outcome.spent
            self._lost += outcome.spent if outcome.cut else 0
            if outcome.found.winner is not None:
                self._races.note(outcome.found.winner, outcome.spent)
            nodes = self._stats["nodes"] + outcome.stats["nodes"]
            self._stats.update({} if node.parent else outcome.stats, nodes=nodes)
            self._stats["subproblems"] += 1
            cuts = filter(None, [node.cut, outcome.cut])
            node.away, node.cut = node.away - 1, min(cuts, key=lambda c: c.work, default=None)
            node.least = max(node.least, _GROWTH * outcome.spent)
        if node.cut and not node.away and self._is_open(node):
            effort = _GROWTH * attempt.effort
            if node is self._root and self._is_worth_planning(node.cut, effort, pool):
                node.tree = node.cut.tree
                self._send(node, dataclasses.replace(attempt, allowance=0, effort=effort), pool)
            else:
                for piece in self._divide(node, node.cut, pool):
                    self._enqueue(piece)
        self._gather(node.path())

    def _is_worth_planning(self, cut: Cut, effort: float, pool: Pool) -> bool:
        """Return whether a sum that can be finished is long enough for another round of cuts."""
        each = cut.work / pool.size
        is_in_reach = cut.work < HOPELESS and each < pool.work_left()
        worth = settings.planning * min(each, math.sqrt(each * _MOST_FORESEEN))
        return self._grain.by_tree and is_in_reach and 0 < effort < worth

    def _divide(self, node: _Node, cut: Cut, pool: Pool) -> list[_Node]:
        """Give a node the descendants of a cut, and return its open leaves."""
        tally, leaves, inner = self._tally, {node.cube: node}, []
        for cube, variable, costs in cut.splits:
            inner.append(parent := leaves.pop(node.cube + cube))
            parent.split(variable, len(costs), tally.nothing)
            for child, cost in zip(parent.children, costs):
                if cost is not None:
                    child.known, leaves[child.cube] = tally.unknown, child
                    child.cost = node.cost + cost - math.log2(cut.growth)
                    child.least = self._least(2.0**cost, node.least / _GROWTH, cut, pool)
                    child.tree = cut.tree if self._grain.by_tree else None
        node.cut = None
        self._gather(reversed(inner))
        return list(leaves.values())

    def _least(self, part: float, spent: float, cut: Cut, pool: Pool) -> float:
        """Return the least allowance of a piece that is predicted to take this part of the work of
        a straggler, which has `spent` so much."""
        least = max(settings.margin * part * spent, pool.first if cut.growth > _CHEAP else 0)
        foreseen = settings.margin * part * cut.work / cut.growth
        return max(least, foreseen) if self._grain.by_tree and foreseen < _MOST_FORESEEN else least

    def _gather(self, upwards: Iterator[_Node]) -> None:
        """Combine children into their parents. A closed node forgets its children."""
        for node in upwards:
            if node.children:
                parts = (child.known for child in node.children)
                node.known = node.known.meet(functools.reduce(lambda a, b: a.plus(b), parts))
            if self._tally.is_closed(node.known):
                node.children = []
        self._tally.publish(self._root.known)

    def _nodes(self) -> Iterator[_Node]:
        """Yield each node before its children, which come in the order of their states."""
        pending = [self._root]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    def _labels_of(self, variable: int) -> list[int]:
        start, end = self._state_start[variable : variable + 2]
        return list(self._labels[start:end].tolist())

    def to_json(self) -> dict[str, Any]:
        nodes = []
        for node in self._nodes():
            labels = self._labels_of(node.children[0].cube[-1][0]) if node.children else None
            nodes.append([labels, node.cost, node.known.to_json()])
        return self._tally.terms() | {"nodes": nodes}

    def restore(self, stored: dict[str, Any], same: bool) -> None:
        """Rebuild the tree from a checkpoint, which may be of another encoding of the model."""
        read, nothing = self._tally.reader(stored, same), self._tally.nothing
        usable = np.flatnonzero((self._labels >= 0) | same)
        variable_of = dict(zip(self._labels[usable].tolist(), owners(self._state_start)[usable]))
        pending = [(self._root, _nested(iter(stored["nodes"]), read))]
        while pending:
            node, (cost, known, parts) = pending.pop()
            node.cost, node.known = cost, known
            variable = next((int(variable_of[each]) for each in parts if each in variable_of), None)
            labels = [] if variable is None else self._labels_of(variable)
            if labels and divides_alike(labels, parts):
                # A state that one of the two problems lacks has been proved impossible.
                node.split(variable or 0, len(labels), nothing)
                pairs = zip(node.children, labels)
                pending += [(child, parts[label]) for child, label in pairs if label in parts]
            elif len(live := [part for part in parts.values() if part.known is not nothing]) == 1:
                pending.append((node, live[0]))
        self._gather(reversed(list(self._nodes())))


class _Stored(NamedTuple):
    cost: float
    known: Known
    parts: "dict[int, _Stored]"  # by the label of each state of the variable that splits it


def _nested(nodes: Iterator[Any], read: Callable[[Any], Known]) -> _Stored:
    """Return the root of a tree that is listed with each node before its children."""
    whole: dict[int, _Stored] = {}
    pending = [(whole, 0)]
    for labels, cost, known in nodes:
        siblings, label = pending.pop()
        siblings[label] = node = _Stored(cost, read(known), {})
        pending += [(node.parts, each) for each in reversed(labels or ())]
    return whole[0]
