"""The exact methods for sums: elimination, AND/OR search and cutset conditioning."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from orand.inference.beliefs import hosts, variable_marginals
from orand.inference.exact.elimination import Plan, plan_sum
from orand.inference.exact.plan import NoPlan
from orand.model.tables import Tables
from orand.model.variables import Variables
from orand.records.sum_record import Draws, SumRecord
from orand.runtime.arrays import Ints, zeros
from orand.runtime.budget import Budget
from orand.runtime.clock import off_the_clock
from orand.runtime.engine import Engine
from orand.runtime.memory import DoesNotFit
from orand.search.sums.and_or_flow import and_or_sum, primes_at_once
from orand.search.sums.and_or_sum import PER_NODE
from orand.solvers.options import Settings
from orand.solvers.sums.plan_cache import PlanCache, digest, limits_of
from orand.solvers.trees import tree_over
from orand.structure.caching import Caching, adaptive_caching, no_caching
from orand.structure.cutsets import cutset_tree, keys_below, w_cutset
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill
from orand.structure.pseudo_tree import PseudoTree

_PLANNING_SHARE = 0.12  # of the time that is left, at most
_CUTSET_ATTEMPTS = 6


@dataclass(frozen=True)
class Goal:
    """Simplified tables of logarithms, and the record in which their sum is wanted."""

    tables: Tables
    record: SumRecord
    wanted: Ints | None = None  # where the record wants marginals: whose are enough
    stage: Ints | None = None  # for one more min-fill order
    cache: PlanCache | None = None  # of plans for the same model
    planning: float = math.inf  # the most work that a plan is worth
    reserve: Callable[[float, float], None] = lambda held, passing: None  # as an inquiry's
    # For a user's own tree: the model's variables, and the number of each of these among them.
    naming: tuple[Variables, Ints] = Variables([]), zeros(0)

    def tree(self, kind: str | Mapping[Any, Any] | None, budget: Budget) -> Engine[PseudoTree]:
        """Return the pseudo tree that the `tree` setting asks for."""
        names, numbers = self.naming
        return tree_over(self.tables, numbers, names, kind, budget.seed, budget.memory)


def planned(goal: Goal, budget: Budget, share: float = 1.0) -> Engine[Plan]:
    """Return a plan from the model's cache, or a new one for this share of the memory."""
    tables = goal.tables
    beliefs = hosts(tables, goal.wanted) if goal.record.wants_marginals else None
    beliefs = np.arange(tables.number) if goal.record.draws else beliefs
    plan = goal.cache and goal.cache.take(_label(goal, budget))
    goal.record.stats["plan_reused"] = plan is not None
    if not isinstance(plan, Plan):
        own, most = budget.share(share), min(budget.work_left(_PLANNING_SHARE), goal.planning)
        plan = yield from plan_sum(tables, own, beliefs=beliefs, stage=goal.stage, most=most)
    if not isinstance(plan, NoPlan):
        goal.record.stats.update(width=plan.width, height=plan.height)
    return plan


def _label(goal: Goal, budget: Budget) -> tuple[object, ...]:
    scopes = digest(goal.tables.sizes, goal.tables.scope_start, goal.tables.scope, goal.wanted)
    return scopes, goal.record.wants_marginals, *limits_of(budget)


def follow(plan: Plan, goal: Goal, budget: Budget) -> Engine[None]:
    """Run a plan, and give the record all that it wants but digits."""
    tables, record = goal.tables, goal.record
    if plan.cutset:
        record.stats["cutset"] = len(plan.cutset)
    if record.draws:
        yield from _draw(plan, tables, record, record.draws)
        return
    sums = yield from plan.run(tables.values)
    wanted = record.wants_marginals
    record.prove(
        sums.log_sum, variable_marginals(tables, sums.beliefs, goal.wanted) if wanted else None
    )
    if goal.cache:
        goal.cache.put(_label(goal, budget), plan, plan)


def eliminate(goal: Goal, budget: Budget) -> Engine[None]:
    if not goal.record.whole:
        yield from follow((yield from planned(goal, budget)), goal, budget)
    elif not (yield from count_whole(goal, budget, math.inf)):
        raise DoesNotFit(
            "elimination in whole numbers does not fit in the memory;"
            " the methods and-or and auto search in what memory there is"
        )


def _draw(plan: Plan, tables: Tables, record: SumRecord, draws: Draws) -> Engine[None]:
    """Draw the samples. Each batch repeats the elimination, so it is made worth one."""
    kind, worth = np.min_scalar_type(tables.sizes.max()), plan.work / (10 * tables.number)
    while not record.exact:
        worlds = np.zeros((len(tables.sizes), draws.next_batch(worth)), kind)
        if (yield from plan.draw(tables.values, worlds, draws.random)):
            record.add_worlds(worlds)
        else:
            record.prove(-math.inf)
        yield worlds.size


def count_whole(goal: Goal, budget: Budget, most: float) -> Engine[bool]:
    """Eliminate in whole numbers, unless the clusters would have more than `most` entries in all.
    Return whether that has proved the record."""
    with off_the_clock():
        from orand.inference.exact.whole_elimination import count_worlds

    if (number := (yield from count_worlds(goal.tables, budget, most))) is not None:
        goal.record.prove_number(number)
    return number is not None


def eliminate_if_narrow(goal: Goal, budget: Budget, most: float) -> Engine[None]:
    """Prove the record, if min-fill's clusters have no more than `most` entries in all."""
    if goal.record.whole:
        yield from count_whole(goal, budget, most)
        return
    order = yield from min_fill(primal_graph(goal.tables), limit=most, memory=budget.memory / 2)
    if order and (plan := (yield from planned(goal, budget))).fits:
        yield from follow(plan, goal, budget)


@dataclass(frozen=True)
class Search:
    """An AND/OR search space, with its price."""

    tree: PseudoTree
    caching: Caching
    work: float
    threads: int

    def run(self, goal: Goal, propagate: str | None = None) -> Engine[None]:
        goal.record.stats.update(width=self.tree.width, height=self.tree.height)
        return and_or_sum(
            goal.tables, self.tree, self.caching, goal.record, propagate, self.threads
        )


def _cache_room(goal: Goal, budget: Budget) -> float:
    residues = 8 * primes_at_once(goal.tables.sizes, goal.record)
    held = (600 + 2 * residues) * len(goal.tables.sizes)
    entry = residues + (25 if goal.record.wants_marginals else 16)
    return max(0.9 * budget.memory - held, budget.memory / 4) / entry


def search_of(goal: Goal, tree: PseudoTree, budget: Budget, longest: Ints | int | None) -> Search:
    """Return the search with keys of up to `longest` variables, and no longer than the memory
    allows."""
    sizes, marginals = goal.tables.sizes, goal.record.wants_marginals
    if isinstance(longest, int) and longest == 0:
        caching = no_caching(tree, sizes)
    else:
        lengths = tree.width if longest is None else longest
        caching = adaptive_caching(
            tree, sizes, _cache_room(goal, budget), lengths, keep_dead=marginals
        )
    # The first thread's copy stays to the end. A propagator is about as large as the tables.
    copies = _cache_room(goal, budget) // (caching.entries.sum() + goal.tables.nbytes / 8 + 1) - 1
    work = PER_NODE * caching.nodes(tree, sizes) * (3 if marginals else 1)
    return Search(tree, caching, work, int(min(budget.threads, max(copies, 1))))


def and_or(goal: Goal, budget: Budget, settings: Settings) -> Engine[None]:
    tree = yield from goal.tree(settings.tree, budget)
    yield from search_of(goal, tree, budget, settings.cache).run(goal, settings.propagate)


def cutset(goal: Goal, budget: Budget, settings: Settings) -> Engine[None]:
    """Prove the record by cutset conditioning. Without a width, the cutset leaves the widest that
    the memory can hold."""
    tables, graph, width = goal.tables, primal_graph(goal.tables), settings.width
    if width is None:
        bits = math.log2(1 + _cache_room(goal, budget) / len(tables.sizes))
        width = max(int(bits / np.log2(tables.sizes).mean()), 1)
    above = None
    if settings.tree not in (None, "min-fill"):
        above = yield from goal.tree(settings.tree, budget)
    candidates: list[tuple[Search, int]] = []
    for attempt in range(_CUTSET_ATTEMPTS):
        cut, order = yield from w_cutset(graph, width, attempt, budget.seed, budget.memory)
        tree = yield from cutset_tree(graph, cut, order, above, budget.seed, budget.memory)
        candidates.append((search_of(goal, tree, budget, keys_below(tree, cut)), int(cut.sum())))
        candidates = [min(candidates, key=lambda pair: pair[0].work)]
        best, size = candidates[0]
        if best.work < 1e7 * (attempt + 1):
            break
    goal.record.stats.update(cutset=size, width_left=width)
    yield from best.run(goal)
