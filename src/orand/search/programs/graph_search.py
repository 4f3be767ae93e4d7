"""Depth-first and best-first search of the AND/OR graph of a 0-1 program.

After Marinescu and Dechter (2010), "Evaluating the impact of AND/OR search on 0-1 integer linear
programming". An OR node is a component of the free variables, and branches on one of them. An AND
node gives that variable a value, and has a child for each component that is then left. Components
with the same context are one node. The heuristic is the linear relaxation.

Best-first search is AO*: it keeps the graph, and always expands a tip of the partial solution tree
whose bound is least. Depth-first search keeps only its path and the bounds of the cached nodes.

Invariant: a node's `lower` and `upper` hold the least cost of its component, by whichever path it
is reached, because the bound of a component is made from its own inequalities alone.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from orand.inference.linear.relaxation import Relaxation
from orand.propagation.linear_propagation import State, fix_variables, move_to, work_done
from orand.records.incumbent import Incumbent
from orand.records.statistics import count_nodes
from orand.runtime.arrays import TOP, Flags, Ints, grouped, ints, zeros
from orand.runtime.engine import Engine
from orand.search.programs import components
from orand.search.programs.program_search import NODE_WORK, Strategy
from orand.search.programs.pseudo_costs import PseudoCosts

_CACHED_BYTES = 900  # of an OR node with its key and its solution, besides their literals
_AND_BYTES = 500  # besides its literals
_LONGEST_SEPARATOR = 8  # whole variables that a partial order assigns only to finish their chain


class _Solution(NamedTuple):
    """A solution tree: some literals, and a solution of each component that they leave."""

    literals: Ints
    below: tuple["_Solution", ...] = ()

    def flat(self) -> Ints:
        trees = [self]
        for tree in trees:
            trees += tree.below
        return np.concatenate([tree.literals for tree in trees])


_NONE = _Solution(zeros(0))


@dataclass(slots=True, eq=False)
class _Or:
    variable: int
    level: float  # of the variable in the relaxed solution
    relaxed: float  # the relaxation's bound
    lower: int
    upper: int = TOP
    solution: _Solution = _NONE  # which costs `upper`
    children: list["_And"] = field(default_factory=list)
    parents: list["_Or"] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class _And:
    literals: Ints  # the decision; once the node is expanded, also all that follows from it
    lower: int
    cost: int = 0  # of the literals
    children: list[_Or] | None = None  # until the node is expanded
    ceiling: int = TOP  # reduced costs may have ruled out its solutions that cost this much


class _Step(NamedTuple):
    node: _Or
    limit: int  # the cost from which the node's solutions are of no use to the path
    literals: Ints  # of the AND node above


class GraphSearch:
    """The graph below a root, which is the present assignment of the state."""

    def __init__(
        self, s: State, relaxation: Relaxation, rank: Ints, incumbent: Incumbent, strategy: Strategy
    ) -> None:
        self._state, self._relaxation, self._rank = s, relaxation, rank
        self._incumbent, self._strategy = incumbent, strategy
        self._pseudo_costs = PseudoCosts(len(s.value))
        self._cache: dict[bytes, _Or] = {}
        self._room = strategy.memory // 2
        self._best_first = strategy.nodes == "best"

    def run(self) -> Engine[None]:
        """Prove the incumbent's one optimum."""
        s, incumbent = self._state, self._incumbent
        root = _Or(-1, 0, 0, 0, children=[_And(s.assigned, 0)])
        path: list[_Step] = []
        while not incumbent.proved:
            path[:1] = [_Step(root, incumbent.cutoff, zeros(0))]
            if not (tip := self._tip(path)):
                break
            known = root.upper
            yield from self._expand(*tip, path)
            _revise(path[-1].node)
            if root.upper < known:
                world, literals = zeros(len(s.value)), root.solution.flat()
                world[literals >> 1] = literals & 1
                incumbent.offer(world)
            incumbent.raise_lower(root.lower)
            if self._best_first:
                path.clear()
                # The rest of the room is for the cache of the depth-first search that follows.
                self._best_first = self._room > self._strategy.memory // 4

    def _tip(self, path: list[_Step]) -> tuple[_And, int] | None:
        """Move the path to the next AND node to expand. Return that, and the limit on its cost."""
        while path:
            node = path[-1].node
            limit = min(path[-1].limit, node.upper)
            if node.lower >= limit:
                path.pop()
                while node.children:
                    _collapse(node, node.children.pop())
                continue
            if not node.children:
                count_nodes(self._incumbent.stats, or_nodes=1)
                first = 2 * node.variable + int(node.level > 0.3)
                node.children = [_And(ints([each]), node.lower) for each in (first, first ^ 1)]
            if self._best_first:
                chosen = min(node.children, key=lambda child: child.lower)
            else:
                chosen = next(child for child in node.children if child.lower < limit)
            if chosen.lower >= chosen.ceiling:  # This path is cheaper than the one that made it.
                _collapse(node, chosen)
            if chosen.children is None:
                return chosen, limit
            below = next(child for child in chosen.children if child.lower < child.upper)
            beside = chosen.cost + sum(child.lower for child in chosen.children) - below.lower
            path.append(_Step(below, limit - beside, chosen.literals))
        return None

    def _expand(self, node: _And, limit: int, path: list[_Step]) -> Engine[None]:
        """Assign an AND node's literal, and make its children. Its parent ends the path."""
        s, parent, is_root = self._state, path[-1].node, len(path) == 1
        above = np.concatenate([step.literals for step in path])
        inside = np.ones(len(s.value), np.bool_)
        spent = 0
        if not is_root:
            count_nodes(self._incumbent.stats, and_nodes=1)
            move_to(s, above)
            component, spent = components.components(s)[1], s.cost
            inside = component == component[parent.variable]
        bound = math.inf
        if move_to(s, np.append(above, node.literals)):
            yield from self._relaxation.solve(s.value)
            inequalities = components.open_inequalities(s, np.flatnonzero(inside))
            bound = self._relaxation.bound(s, inequalities)
            s.regret.reshape(-1, 2)[~inside] = 0
        yield NODE_WORK + 2000 * len(path) + work_done(s)
        if not is_root:
            literal, gain = int(node.literals[0]), min(bound - spent, limit) - parent.relaxed
            self._pseudo_costs.observe(literal, abs((literal & 1) - parent.level), gain)
        node.lower = max(node.lower, _whole(bound, spent))
        if node.lower >= limit or not fix_variables(s, spent + limit, True):
            node.lower = max(node.lower, limit)
            return
        node.literals = s.assigned[len(above) :].copy()
        node.cost, node.ceiling = s.cost - spent, limit
        self._room -= self._best_first * (_AND_BYTES + node.literals.nbytes)
        node.children = yield from self._children(inside)
        for child in node.children:
            child.parents.append(parent)

    def _children(self, inside: Flags) -> Engine[list[_Or]]:
        """Return a node for each component of these variables' free ones, the smallest first."""
        s, stats, children = self._state, self._incumbent.stats, []
        count, component = components.components(s)
        start, members = grouped(np.where(inside, component + 1, 0), count + 1)
        sizes = np.diff(start)[1:]
        for part in np.argsort(sizes, stable=True)[np.count_nonzero(sizes == 0) :]:
            variables = members[start[part + 1] : start[part + 2]]
            inequalities = components.open_inequalities(s, variables)
            has_key = components.fits_cache(s, inequalities, self._strategy.cache)
            key = components.context_key(s, variables, inequalities) if has_key else b""
            if key in self._cache:
                count_nodes(stats, cache_hits=1)
                children.append(self._cache[key])
            else:
                children.append(self._node_of(variables, inequalities))
                if is_cached := has_key and self._room > 0:
                    count_nodes(stats, cache_size=1)
                    self._cache[key] = children[-1]
                if is_cached or self._best_first:
                    self._room -= _CACHED_BYTES + variables.nbytes
            yield NODE_WORK + work_done(s)
        return children

    def _node_of(self, variables: Ints, inequalities: Ints) -> _Or:
        """Return a component's OR node, with a solution if the relaxed one is whole."""
        s, solution = self._state, self._relaxation.solution
        spent, bound = s.cost, self._relaxation.bound(s, inequalities)
        fractional = np.abs(solution[variables] - 0.5) < 0.5 - 1e-6
        variable = self._choice(variables, fractional)
        node = _Or(variable, float(solution[variable]), bound - spent, _whole(bound, spent))
        if not fractional.any():
            trail = s.assigned
            literals = 2 * variables + (solution[variables] > 0.5)
            if move_to(s, np.append(trail, literals)):
                node.upper, node.solution = s.cost - spent, _Solution(literals)
            move_to(s, trail)
        return node

    def _choice(self, variables: Ints, fractional: Flags) -> int:
        """Return the variable to branch on: of those of least rank, the best by pseudo-costs.

        A variable that is whole gains no bound, but the component only comes apart once its whole
        separator is assigned. That is not worth the while if the separator is long.
        """
        rank = self._rank[variables]
        first = rank == rank.min()
        is_long = np.count_nonzero(first) > _LONGEST_SEPARATOR
        if fractional.any() and (is_long or fractional[first].any()):
            first = fractional & (rank == rank[fractional].min())
        levels = self._relaxation.solution[variables[first]]
        return int(self._pseudo_costs.ranked(variables[first], levels)[0])


def _whole(bound: float, spent: int) -> int:
    """Return the least whole cost that a bound leaves, beside what has been spent."""
    return max(math.ceil(bound) - spent, 0) if bound < TOP else TOP


def _revise(changed: _Or) -> None:
    """Work out a node's bounds from its children's, and so on upwards while they change."""
    pending = {changed: None}  # in the order of their coming, so that runs repeat
    while pending:
        del pending[node := next(iter(pending))]
        before = node.lower, node.upper
        for child in node.children:
            if (below := child.children) is None:
                continue
            lower = child.cost + sum(each.lower for each in below)
            child.lower = max(child.lower, min(lower, child.ceiling))
            if (upper := child.cost + sum(each.upper for each in below)) < node.upper:
                solutions = tuple(each.solution for each in below)
                node.upper, node.solution = upper, _Solution(child.literals, solutions)
        node.lower = max(node.lower, min(child.lower for child in node.children))
        if (node.lower, node.upper) != before:
            pending.update(dict.fromkeys(node.parents))


def _collapse(parent: _Or, node: _And) -> None:
    """Make an AND node a tip again. It keeps its bound."""
    for child in node.children or ():
        child.parents.remove(parent)
    node.literals, node.children, node.ceiling = node.literals[:1], None, TOP
