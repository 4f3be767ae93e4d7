"""Slicing a contraction tree until it fits the memory: time for space, at the least price.

There are two ways to hold less. Conditioning on a variable, which tensor networks call slicing,
runs the whole tree once for each of its states, over tables that lack it. Checkpoints spare the
backward pass from keeping every table. Fresh memory is slow to touch, so either can also save time;
and the cases of a cutset can run on several threads.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.exact.schedule import Schedule, schedule
from orand.inference.settings import settings
from orand.runtime.arrays import Ints, owners
from orand.runtime.engine import Engine
from orand.runtime.randomness import Stream
from orand.structure.annealing import anneal
from orand.structure.contraction_tree import Leaves, Tree, grow_tree
from orand.structure.tree_core import core_of, with_core

HOPELESS = 1e15  # work; some weeks

_FRESH = 4.0  # work to touch an entry for the first time
_SUMMING = 30.0  # work to add an entry of one case's result to the others', in logarithms
_CONTENTION = 0.15  # what threads lose by sharing the cache and the memory
_UNPRICED = 1 << 19  # entries, which is finer than any cap is kept
_MOST_TILE = 1 << 16  # entries


class Needs(NamedTuple):
    """What a plan must give, and the room and threads that it may use."""

    leaves: Leaves
    keep: list[int]
    wanted: Ints  # the leaves that need derivatives
    room: float  # entries
    runs: float
    threads: int


class Slicing(NamedTuple):
    """A contraction tree for what is left once the `cutset` is fixed, with its schedule and its
    price."""

    cutset: list[int]
    leaves: Leaves  # without the cutset
    tree: Tree
    schedule: Schedule | None  # None if the tables are too large to be worth one
    work: float  # of one run, on the busiest thread
    room: float  # entries, for each worker
    workers: int = 1

    def fits(self, needs: Needs) -> bool:
        return self.schedule is not None and self.room <= needs.room

    def rank(self, needs: Needs) -> tuple[bool, float]:
        return not self.fits(needs), self.work


def _spacings(tree: Tree, room: int) -> list[float]:
    """Return the spacings of checkpoints that are worth pricing. Memory is least when the
    checkpoints hold about as much as the stretch between two of them."""
    balanced = math.sqrt(room / tree.entries.max())
    return [balanced * share for share in (0.5, 1, 2) if balanced * share >= 1]


def _slowdown(room: float) -> float:
    """Return how many times slower steps are when the tables take this many entries, since they
    leave the processor's cache."""
    return 1 + 0.5 * room / (room + settings.processor_cache)


def _workers(needs: Needs, cases: float, each: float, room: float) -> int:
    """Return how many threads should share the cases. A small case spends its time in the
    interpreter, which threads cannot share."""
    if each < 20 * settings.case_work:
        return 1
    worthwhile = 2 * cases * each / settings.threaded_cases
    return max(int(min(needs.threads, cases, needs.room / room, worthwhile)), 1)


def _priced(needs: Needs, cutset: list[int], leaves: Leaves, tree: Tree) -> Engine[Slicing]:
    """Return the cheapest schedule of this tree that fits, or else the smallest."""
    cases = math.prod(needs.leaves.sizes[cutset].astype(float).tolist())
    passes = 2 if cutset and needs.keep and len(needs.wanted) else 1
    largest = float(tree.entries.max())
    if largest > needs.room:
        work = cases * tree.work * (3 if len(needs.wanted) else 1)
        return Slicing(cutset, leaves, tree, None, work, 2 * largest)

    # Each case has its own copy of the leaves, with their places and perhaps their beliefs.
    copies = bool(cutset) * (5 if len(needs.wanted) else 3) * tree.entries[: tree.leaves].sum()

    def priced(timetable: Schedule) -> Slicing:
        room = timetable.room + min(2 * largest, _MOST_TILE) + 5 * leaves.sizes.max(initial=1)
        room += tree.entries[-1] * (4 if cutset else 1)  # the result, and its sum over the cases
        room += max(copies - _UNPRICED, 0)
        each = timetable.work * _slowdown(timetable.room)
        each += bool(cutset) * (settings.case_work + _SUMMING * tree.entries[-1])
        workers = _workers(needs, cases, each, room + 4 * tree.entries[: tree.leaves].sum())
        turns = math.ceil(cases / workers) * (1 + _CONTENTION * (workers > 1))
        work = passes * turns * each + _FRESH * timetable.room / needs.runs
        return Slicing(cutset, leaves, tree, timetable, work, float(room), workers)

    slicings = [priced(whole := schedule(tree, needs.wanted))]
    yield (work_of_one := 40_000 + 100 * len(tree.entries))
    if len(needs.wanted) and _is_roomy(needs, slicings[0]):
        for spacing in _spacings(tree, whole.room):
            slicings.append(priced(schedule(tree, needs.wanted, spacing)))
            yield work_of_one
    fitting = [slicing for slicing in slicings if slicing.fits(needs)]
    return min(fitting, key=lambda d: d.work) if fitting else min(slicings, key=lambda d: d.room)


def _is_roomy(needs: Needs, slicing: Slicing) -> bool:
    """Whether conditioning or checkpoints are needed, or might be faster."""
    summing = _SUMMING * needs.threads * slicing.tree.entries[-1]
    if slicing.workers < needs.threads and slicing.work > settings.threaded_cases + summing:
        return True
    waste = _FRESH * slicing.room / needs.runs + slicing.work * (1 - 1 / _slowdown(slicing.room))
    looking = max(1.5e6, 500.0 * len(slicing.tree.entries))  # what the other slicings cost to make
    return not slicing.fits(needs) or waste > max(0.15 * slicing.work, looking)


def _best_to_condition(needs: Needs, leaves: Leaves, tree: Tree) -> int | None:
    """The variable that most shrinks the large tables, for the steps that it makes repeat."""
    owner, sizes = owners(tree.scope_start), leaves.sizes.astype(float)
    cost = np.concatenate([np.zeros(tree.leaves), tree.cost])
    operands = tree.entries[tree.children]
    cost[tree.children] += tree.cost[:, None] * operands / operands.sum(axis=1, keepdims=True)
    bulk = (tree.entries / tree.entries.max()) ** 2
    in_cost, in_bulk = (
        np.minimum(np.bincount(tree.scope, weight[owner], len(sizes)) / weight.sum(), 1)
        for weight in (cost, bulk)
    )
    merit = -np.log(1 - in_bulk + in_bulk / sizes**2) / np.log(1.03 + (1 - in_cost) * (sizes - 1))
    merit[needs.keep] = 0
    return int(merit.argmax()) if merit.max(initial=0) > 1e-9 else None


def annealed(
    needs: Needs, leaves: Leaves, tree: Tree, work: float, heat: float, random: Stream
) -> Engine[Tree]:
    """Return the tree after about this much work of simulated annealing."""
    core = core_of(leaves, tree) if len(tree.children) > 2 else None
    yield 150_000 + 60 * len(tree.scope)
    if core is None or len(core.children) < 2:
        return tree
    cap = min(needs.room / 4, 4e6 * needs.runs)
    return with_core(leaves, tree, (yield from anneal(core, work, cap, random, heat)))


def sliced(
    needs: Needs, tree: Tree, work: float, random: Stream, fixed: list[int] | None = None
) -> Engine[Slicing]:
    """Return the best way found to run the tree in the memory. Variables are fixed one by one while
    that is needed or pays, and a share of `work` adapts the tree to each. The tree may lack some
    `fixed` ones already."""
    leaves = needs.leaves.fixing(fixed) if fixed else needs.leaves
    best = slicing = yield from _priced(needs, fixed or [], leaves, tree)
    vain = 0
    while _is_roomy(needs, slicing) and slicing.work < HOPELESS and vain < 2:
        variable = _best_to_condition(needs, slicing.leaves, slicing.tree)
        if variable is None:
            break
        leaves = slicing.leaves.fixing([variable])
        tree = grow_tree(leaves, slicing.tree.children)
        yield 150_000 + 30 * len(tree.scope)
        if work and not slicing.fits(needs):
            tree = yield from annealed(needs, leaves, tree, work / 8, 0.12, random)
        slicing = yield from _priced(needs, [*slicing.cutset, variable], leaves, tree)
        if slicing.fits(needs) and slicing.rank(needs) < best.rank(needs):
            best, vain = slicing, 0
        elif best.fits(needs):
            vain += 1
    return best
