"""Branch and bound for 0-1 programs, which keeps a frontier and solves components on the side.

After Marinescu and Dechter (2010), "Evaluating the impact of AND/OR search on 0-1 integer linear
programming". An OR node branches on a variable and is bounded by the linear relaxation. When the
free variables fall into components, the node is an AND node: each component but the largest is
solved by a search of its own, or taken from the cache, and the largest goes on in this one. A node
whose context was met before, at no greater cost, is merged with that one.

Invariant: if any solution costs less than the cutoff, then one of the cheapest such extends a node
of the frontier. When several solutions are wanted, all of them do: nothing is split or merged.

Each thread has a state, a relaxation and a stack of its own. They share the heap of open nodes, the
pseudo-costs and the caches.
"""

import copy
import heapq
import itertools
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orand.inference.linear.relaxation import Basis, Relaxation
from orand.problem.knapsacks import FREE, Program
from orand.propagation.linear_propagation import BOUND, State, fix_variables, move_to, work_done
from orand.records.incumbent import Incumbent
from orand.records.statistics import count_nodes
from orand.runtime.arrays import Ints
from orand.runtime.engine import Engine
from orand.runtime.workers import copied, stealing
from orand.search.programs import components
from orand.search.programs.implicit_enumeration import enumerate_below
from orand.search.programs.pseudo_costs import PseudoCosts
from orand.search.programs.settings import settings

NODE_WORK = 100_000  # of Python, around the kernels
_NODE_BYTES = 400  # besides its trail
_TRIALS = 8  # of variables whose pseudo-costs are unknown, at one node
_TRIAL_PIVOTS = 12
_READ_ONLY = State._fields[: State._fields.index("slack")]


@dataclass(frozen=True)
class Strategy:
    memory: int
    seed: int = 0
    nodes: str = "auto"  # "depth" first, "best" first, or "auto": the best, then a plunge from it
    order: str = "auto"  # of variables: see `branching_ranks`
    tree: str | None = None
    cache: int | None = None  # the most variables in a context that a named search caches
    simplify: bool = True  # presolve, cuts and restarts
    heuristic: bool = False  # whether this search is only looking for solutions
    threads: int = 1


# Solves a component: its program and a cutoff give its optimum, if that is below.
Solver = Callable[[Program, int], Engine[Ints | None]]


class _Node(NamedTuple):
    bound: float
    serial: int  # falls, so that of equal bounds the newest comes first
    trail: Ints  # of its parent
    literal: int
    distance: float  # from the parent's relaxed solution to the literal
    parent_bound: float
    basis: Basis  # of its parent


class _Frontier:
    """A heap of open nodes, and for each thread a stack of those that come first. A full heap takes
    no more. A node stays on its thread's stack while it is expanded."""

    def __init__(self, strategy: Strategy, s: State) -> None:
        self._order = strategy.nodes
        self._room = strategy.memory // 4 // (_NODE_BYTES + 9 * len(s.value) + len(s.slack))
        self._heap: list[_Node] = []
        self._stacks: list[list[_Node]] = []
        self._lock = threading.Lock()

    def new_stack(self) -> list[_Node]:
        self._stacks.append([])
        return self._stacks[-1]

    def least(self) -> float:
        with self._lock:
            nodes = itertools.chain(self._heap[:1], *self._stacks)
            return min((node.bound for node in nodes), default=math.inf)

    def take(self, stack: list[_Node]) -> _Node | None:
        """Return a thread's next node, which is then on top of its stack."""
        with self._lock:
            if self._heap and not stack:
                stack.append(heapq.heappop(self._heap))
        return stack[-1] if stack else None

    def can_spare(self, stack: list[_Node]) -> bool:
        """Whether the heap has a node for another thread, if need be from this stack."""
        with self._lock:
            if not self._heap and len(stack) > 1:
                self._heap.append(stack.pop(0))
            return bool(self._heap)

    def replace(self, stack: list[_Node], children: tuple[_Node, ...], cutoff: int) -> None:
        """Put its children, if it has any, in place of the node on top of a stack."""
        with self._lock:
            del stack[-1:]
            if not children or self._order == "depth" or len(self._heap) >= self._room:
                stack += reversed(children)
                return
            first, second = children
            heapq.heappush(self._heap, second)
            if self._order == "auto" and 2 * first.bound <= self._heap[0].bound + cutoff:
                stack.append(first)
            else:
                heapq.heappush(self._heap, first)


class Search:
    """The tree below a root, which is the present assignment of the state."""

    def __init__(
        self,
        s: State,
        relaxation: Relaxation,
        rank: Ints,
        incumbent: Incumbent,
        strategy: Strategy,
        solve_component: Solver,
    ) -> None:
        self._state, self._relaxation, self._rank = s, relaxation, rank
        self._incumbent, self._strategy = incumbent, strategy
        self._solve_component = solve_component
        self._frontier = _Frontier(strategy, s)
        self._stack = self._frontier.new_stack()
        self._idle: list[Search] = []  # of threads that have run out of nodes
        self._pseudo_costs = PseudoCosts(len(s.value))
        self._serials = itertools.count(0, -1)
        self._cheapest: dict[bytes, int] = {}  # way to each context
        self._solved: dict[bytes, tuple[int, Ints | None]] = {}  # a cutoff, and the optimum below
        self._cache_room = strategy.memory // 4 // strategy.threads
        self._loaded: Basis = None  # the basis that the relaxation still holds, if a node has it
        self._reach = math.inf  # the most free variables that enumeration is expected to finish

    def run(self) -> Engine[None]:
        """Prove the incumbent's list. The relaxation must have been solved at the root."""
        children = yield from self._expand(self._relaxation.bound(self._state))
        self._frontier.replace(self._stack, children, self._incumbent.cutoff)
        try:
            threads = self._strategy.threads
            yield from stealing(self, Search._explore, Search._split, threads, wary=True)
        finally:
            self._idle.clear()
        self._incumbent.raise_lower(self._incumbent.cutoff)

    def _explore(self, _: Iterator[int]) -> Engine[None]:
        incumbent, frontier = self._incumbent, self._frontier
        while node := frontier.take(self._stack):
            incumbent.raise_lower(math.ceil(min(frontier.least(), incumbent.cutoff)))
            if incumbent.proved:
                return
            children: tuple[_Node, ...] = ()
            if node.bound <= incumbent.cutoff - 1:
                bound = yield from self._bound_of(node)
                children = yield from self._expand(max(bound, node.bound))
            frontier.replace(self._stack, children, incumbent.cutoff)
        self._idle.append(self)

    def _split(self) -> "Search | None":
        """Return a search for another thread, which will take its nodes from the heap."""
        if not self._frontier.can_spare(self._stack):
            return None
        if self._idle:
            return self._idle.pop()
        other = copy.copy(self)
        other._state, other._relaxation = copied(self._state, _READ_ONLY), self._relaxation.twin()
        other._stack, other._loaded = self._frontier.new_stack(), None
        return other

    def _bound_of(self, node: _Node, pivots: int = 0) -> Engine[float]:
        """Move the state to a node and return its bound, after so many pivots if that is not 0."""
        s, incumbent = self._state, self._incumbent
        count_nodes(incumbent.stats, and_nodes=1)
        bound = math.inf
        if move_to(s, np.append(node.trail, node.literal)):
            if node.basis is not self._loaded:
                self._relaxation.resume(node.basis)
            self._loaded = None
            yield from self._relaxation.solve(s.value, incumbent.cutoff, pivots)
            bound = self._relaxation.bound(s)
        if node.distance:
            ceiling = incumbent.cutoff if incumbent.best else node.parent_bound
            gain = (bound if bound < math.inf else ceiling) - node.parent_bound
            self._pseudo_costs.observe(node.literal, node.distance, gain)
        yield NODE_WORK + work_done(s)
        return bound

    def _expand(self, bound: float) -> Engine[tuple[_Node, ...]]:
        """Return the two children of the present node, or none if it is finished."""
        s, incumbent = self._state, self._incumbent
        single = incumbent.count == 1
        if bound > incumbent.cutoff - 1 or not fix_variables(s, incumbent.cutoff, single):
            return ()
        free = np.flatnonzero(s.value == FREE)
        fractional = free[np.abs(self._relaxation.solution[free] - 0.5) < 0.5 - 1e-6]
        if single and self._is_merged(free):
            return ()
        if (yield from self._enumerate(len(free), len(fractional))):
            return ()
        if single and len(fractional) > 1:
            if not (yield from self._solve_small_components(fractional)):
                return ()
            free, fractional = free[s.value[free] == FREE], fractional[s.value[fractional] == FREE]
        if not len(free):
            incumbent.offer(s.value)
        elif bound <= incumbent.cutoff - 1:
            static = self._strategy.order == "static"
            candidates = free if static or not len(fractional) else fractional
            return (yield from self._branch(candidates, bound))
        return ()

    def _has_room(self, size: int) -> bool:
        self._cache_room -= components.ENTRY_BYTES + size
        count_nodes(self._incumbent.stats, cache_size=self._cache_room > 0)
        return self._cache_room > 0

    def _is_merged(self, free: Ints) -> bool:
        s, cost = self._state, self._state.cost
        key = components.context_key(s, free, np.flatnonzero(s.spare < 0))
        if self._cheapest.get(key, math.inf) <= cost:
            count_nodes(self._incumbent.stats, cache_hits=1)
            return True
        if self._has_room(0):
            self._cheapest[key] = cost
        return False

    def _enumerate(self, free: int, fractional: int) -> Engine[bool]:
        """Try to finish the node without relaxations, if nodes of its size mostly do."""
        s = self._state
        if fractional and free > self._reach:
            self._reach *= 1.005
            return False
        one_dive = 20 * (len(s.literal) + 5 * free)
        work = one_dive + settings.node_enumeration * (self._strategy.nodes == "auto")
        finished = yield from enumerate_below(s, self._relaxation.solution, self._incumbent, work)
        if fractional:
            self._reach = self._reach * 1.02 if finished else 0.9 * free
        return finished

    def _solve_small_components(self, fractional: Ints) -> Engine[bool]:
        """Assign each component but the largest its optimum; False if one has none that is cheap.

        A component whose relaxed solution is whole is left, since nothing would branch on it.
        """
        s = self._state
        count, component = components.components(s)
        if count == 1 or len(parts := np.unique(component[fractional])) == 1:
            return True
        sizes, spent = np.bincount(component + 1)[parts + 1], s.cost
        literals = [s.assigned]
        for part in parts[np.argsort(sizes, stable=True)][:-1]:
            variables = np.flatnonzero(component == part)
            optimum = yield from self._optimum(variables, self._incumbent.cutoff - spent)
            if optimum is None:
                return False
            spent += int(s.costs[variables] @ optimum)
            literals.append(2 * variables + optimum)
        return move_to(s, np.concatenate(literals))

    def _optimum(self, variables: Ints, cutoff: int) -> Engine[Ints | None]:
        inequalities = components.open_inequalities(self._state, variables)
        key = components.context_key(self._state, variables, inequalities)
        yield NODE_WORK + len(self._state.value)
        if key in self._solved:
            searched, optimum = self._solved[key]
            if optimum is not None or cutoff <= searched:
                count_nodes(self._incumbent.stats, cache_hits=1)
                return optimum
        program = components.subprogram(self._state, variables, inequalities)
        optimum = yield from self._solve_component(program, cutoff)
        if self._has_room(8 * len(variables) + _NODE_BYTES):
            self._solved[key] = cutoff, optimum
        return optimum

    def _branch(self, candidates: Ints, bound: float) -> Engine[tuple[_Node, ...]]:
        """Return the two children of the candidate of least rank that has the best pseudo-costs."""
        s, solution = self._state, self._relaxation.solution
        count_nodes(self._incumbent.stats, or_nodes=1)
        rank = self._rank[candidates]
        candidates = candidates[rank == rank.min()]
        trail, relaxed = s.assigned, float(s.totals[BOUND])
        basis = self._loaded = self._relaxation.basis()
        tried: dict[int, float] = {}

        def child(literal: int) -> _Node:
            distance = 0 if literal in tried else abs((literal & 1) - solution[literal >> 1])
            own = max(bound, tried.get(literal, bound))
            return _Node(own, next(self._serials), trail, literal, distance, relaxed, basis)

        ranked = self._pseudo_costs.ranked(candidates, solution[candidates])
        for variable in ranked[: _TRIALS * (len(ranked) > 1)].tolist():
            if not self._pseudo_costs.is_known(variable):
                for literal in (2 * variable, 2 * variable + 1):
                    tried[literal] = yield from self._bound_of(child(literal), _TRIAL_PIVOTS)
        if tried:
            ranked = self._pseudo_costs.ranked(candidates, solution[candidates])
        closed = [literal >> 1 for literal in tried if tried[literal] > self._incumbent.cutoff - 1]
        variable = closed[0] if closed else int(ranked[0])
        literal = 2 * variable + int(solution[variable] > 0.3)
        second = child(literal ^ 1)
        return child(literal), second
