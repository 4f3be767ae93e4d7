"""Bucket elimination in whole numbers of any size, for exact counts of narrow models.

The table kernel rounds. Here a kernel of machine words does the small buckets at the leaves, whose
counts are sure to fit, and NumPy's arrays of Python's numbers do the others.

Along a long chain the numbers grow at every step, which takes quadratic time. There the order is
balanced, as in tree contraction (Miller and Reif, 1985): short stretches go first, and their
tables are multiplied in pairs.
"""

import decimal
import functools
import math
import operator
from collections import deque
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from orand.inference.arcs import NO_VARIABLE, locate
from orand.inference.arena import arena
from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.problem.potential import Potential
from orand.runtime.arrays import Floats, Ints, Numbers, full, owners, starts, zeros
from orand.runtime.budget import Budget
from orand.runtime.engine import SLICE, Engine, slices
from orand.runtime.kernels import expect, kernel, kernel_of
from orand.runtime.stopping import heed
from orand.runtime.whole_numbers import EXACT, as_decimal, product
from orand.structure.buckets import BucketScheme, bucket_scheme
from orand.structure.graph import primal_graph
from orand.structure.halving import halving_stages
from orand.structure.min_fill import min_fill

_MOST_AXES = 30
_ENTRY, _TABLE = 60, 8000  # units of work
_OBJECT = 112  # bytes of a number, besides its digits

_decimals = np.frompyfunc(as_decimal, 1, 1)


def count_worlds(tables: Tables, budget: Budget, most_cost: float) -> Engine[Decimal | None]:
    """Return the number of worlds that no table of logarithms forbids. Return None if the clusters
    would have more than `most_cost` entries in all, or would not fit the memory."""
    tables = tables._replace(values=tables.values > -np.inf)
    forbids = ~np.logical_and.reduceat(tables.values, tables.start[:-1])
    tables = tables if forbids.all() else tables.select(np.flatnonzero(forbids))
    named = np.bincount(tables.scope, minlength=len(tables.sizes)) > 0
    sizes, repeats = np.unique(tables.sizes[~named], return_counts=True)
    tables = tables._replace(sizes=tables.sizes[named], scope=starts(named)[tables.scope])
    plan = yield from _planned(tables, budget, most_cost)
    if plan is None:
        return None
    count = (yield from _Elimination(tables, plan).run()).item()
    return product([count, *map(EXACT.power, sizes.tolist(), repeats.tolist())])


def bytes_to_plan(tables: Tables) -> int:
    """What `count_worlds` holds besides its messages."""
    return 300 * len(tables.sizes) + 60 * len(tables.scope) + 12 * len(tables.values)


def whole_sums(tables: Tables, buckets: BucketScheme) -> Engine[Numbers]:
    """Return the number of worlds for each assignment of the variables that the buckets leave, with
    an axis for each in rising order.

    Every other variable must be in a table. Entries are machine words, or Python's integers or
    decimals.
    """
    flags = tables._replace(values=tables.values > -np.inf)
    return _Elimination(flags, _Plan(flags, buckets)).run()


@kernel
def _add_up(taker: Ints, bits: Floats, heaviest: Floats, clusters: Floats) -> None:
    for step in range(len(taker)):
        above = taker[step]
        bits[above] += bits[step]
        heaviest[above] = max(heaviest[above], bits[step])
        clusters[above] = max(clusters[above], clusters[step])


class _Plan:
    """The price of some buckets. A last step takes all the tables that no bucket does."""

    def __init__(self, tables: Tables, buckets: BucketScheme) -> None:
        self.buckets, steps = buckets, len(buckets.variable)
        self.taker = full(buckets.given + steps, steps)  # the step that takes each table
        self.taker[buckets.inputs] = owners(buckets.input_start)
        above, sizes = self.taker[buckets.given :], tables.sizes[buckets.variable]
        clusters = buckets.entries * sizes
        bits, heaviest = np.append(np.log2(sizes), 0), np.zeros(steps + 1)
        largest = np.append(clusters, 0)
        expect(10 * steps)
        _add_up(above, bits, heaviest, largest)
        self.bits = bits  # of the most that an entry of each step can be
        self.in_words = ((bits <= settings.word_bits) & (largest <= settings.kernel_entries))[:-1]
        # A product takes the words of one factor times those of the other, up to a point.
        shorter = np.minimum(bits - heaviest, heaviest) / settings.word_bits
        self.entry_work = _ENTRY + bits / settings.word_bits * np.minimum(1 + 3 * shorter, 300)
        in_arrays = 4 * _TABLE + clusters * self.entry_work[:-1]
        self.work = float(np.where(self.in_words, 20 * clusters, in_arrays).sum())
        entry_bytes = np.where(bits <= settings.word_bits, 8, _OBJECT + bits / 7)[:-1]
        made = np.where(self.in_words, 0, buckets.entries * entry_bytes)
        freed = np.bincount(above, made, steps + 1)[:-1]
        held = (np.cumsum(made - freed) + made + 2 * freed).max(initial=0)
        self.memory = float(held + 8 * buckets.entries[self.in_words].sum())

    def halving_stages(self, count: int) -> Ints:
        """Return stages for min-fill that halve long chains, down to stretches whose counts take
        half a word."""
        size, buckets = (self.bits / (settings.word_bits // 2 - 1)).astype(np.int64), self.buckets
        above = size[self.taker[buckets.given :]]
        return halving_stages(size[:-1], above, buckets.scope_start, buckets.scope, count)


def _planned(tables: Tables, budget: Budget, most_cost: float) -> Engine[_Plan | None]:
    count, places = len(tables.sizes), len(tables.scope)
    if (memory := budget.memory - bytes_to_plan(tables)) < 0:
        return None
    ordering = functools.partial(min_fill, primal_graph(tables), seed=budget.seed, memory=memory)
    best = yield from ordering(limit=most_cost)
    if best is None:
        return None
    for attempt in range(1, min(int(best.cost / max(places, 1)) // 50, 100)):
        best = (yield from ordering(attempt, limit=best.cost)) or best
    if best.width > _MOST_AXES:
        return None
    plan = _Plan(tables, bucket_scheme(tables, best.variables))
    yield 200 * places
    if plan.work > 4 * settings.halving_work * count and plan.bits[-1] > 10 * settings.word_bits:
        balanced = yield from ordering(stage=plan.halving_stages(count), limit=plan.work / _ENTRY)
        if balanced and balanced.width <= _MOST_AXES:
            other = _Plan(tables, bucket_scheme(tables, balanced.variables))
            plan = min(plan, other, key=lambda each: (each.memory > memory, each.work))
    return plan if plan.memory <= memory else None


class _Leaves(NamedTuple):
    """The given tables and then every message; only those that are in words have entries."""

    tables: Tables
    variable: Ints
    input_start: Ints
    inputs: Ints
    world: Ints  # all zero between buckets


@kernel_of(int)
def _eliminate_leaves(e: _Leaves, step: int, allowance: int) -> int:
    """Fill the messages that are in words, from this step on. Return the step to go on from."""
    t, world = e.tables, e.world
    while step < len(e.variable) and allowance > 0:
        message, variable = len(t.start) - 1 - len(e.variable) + step, e.variable[step]
        inputs = e.inputs[e.input_start[step] : e.input_start[step + 1]]
        for entry in range(t.start[message], t.start[message + 1]):
            for state in range(t.sizes[variable]):
                world[variable], term = state, 1
                for table in inputs:
                    term *= t.values[locate(t, table, NO_VARIABLE, world)[0]]
                t.values[entry] += term
            world[variable] = 0
            for place in range(t.scope_start[message + 1] - 1, t.scope_start[message] - 1, -1):
                world[t.scope[place]] = (world[t.scope[place]] + 1) % t.sizes[t.scope[place]]
                if world[t.scope[place]]:
                    break
            allowance -= 10 * t.sizes[variable] * len(inputs)
        step += 1
    return step


class _Elimination:
    """One run of a plan over tables of flags, which say whether each entry is allowed."""

    def __init__(self, tables: Tables, plan: _Plan) -> None:
        self._plan, buckets = plan, plan.buckets
        entries = np.where(plan.in_words, buckets.entries, 0)
        self._tables = arena(tables, buckets.scope_start, buckets.scope, entries, dtype=np.int64)
        self._messages: dict[int, Numbers] = {}  # that are not in words

    def run(self) -> Engine[Numbers]:
        plan, buckets, sizes = self._plan, self._plan.buckets, self._tables.sizes
        leaves = _Leaves(self._tables, *buckets[1:4], zeros(len(sizes)))
        step, allowances = 0, slices()
        while step < len(buckets.variable):
            step = _eliminate_leaves(leaves, step, allowance := next(allowances))
            yield allowance
        for step in np.flatnonzero(~plan.in_words).tolist():
            inputs = buckets.inputs[buckets.input_start[step] : buckets.input_start[step + 1]]
            scope = self._tables.scope_of(buckets.given + step).tolist()
            factors = yield from self._factors(inputs, [int(buckets.variable[step]), *scope])
            self._messages[buckets.given + step] = yield from self._summed(factors, step)
        left = np.delete(np.arange(len(sizes)), buckets.variable).tolist()
        rest = np.flatnonzero(plan.taker == len(buckets.variable))
        factors = [factor[None] for factor in (yield from self._factors(rest, left))]
        return (yield from self._summed([np.ones([1, *sizes[left]], np.bool_), *factors], -1))

    def _factors(self, inputs: Ints, cluster: list[int]) -> Engine[list[Numbers]]:
        """Arrays whose product is that of the inputs, with an axis for each variable."""
        tables, factors = self._tables, []
        if (
            len(inputs) > settings.many_inputs
            and (entries := math.prod(tables.sizes[cluster].tolist())) <= settings.kernel_entries
        ):
            in_words = tables.start[inputs + 1] > tables.start[inputs]
            chosen, inputs = inputs[in_words], inputs[~in_words]
            batch = 16 * settings.kernel_entries // entries
            for first in range(0, len(chosen), batch):
                factors.append(self._product(self._stacked(chosen[first : first + batch], cluster)))
                yield 200 * batch * entries
        for table in inputs.tolist():
            array = self._messages.pop(table, None)
            if array is None:
                array = tables.array(table)
                array = array > 0 if table < self._plan.buckets.given else array
            factors.append(Potential(tuple(tables.scope_of(table).tolist()), array).along(cluster))
            heed()
        yield _TABLE * len(inputs)
        return factors

    def _stacked(self, chosen: Ints, cluster: list[int]) -> Numbers:
        """Return these tables, each spread over the whole cluster, stacked along a first axis."""
        tables, shape = self._tables.select(chosen), self._tables.sizes[cluster].tolist()
        strides = np.zeros((len(chosen), len(cluster)), np.int64)
        axis = (tables.scope[:, None] == cluster).argmax(axis=1) if cluster else zeros(0)
        strides[owners(tables.scope_start), axis] = tables.strides()
        places = strides @ np.indices(shape).reshape(len(shape), math.prod(shape))
        stacked: Numbers = tables.values[tables.start[:-1, None] + places]
        return stacked.reshape(-1, *shape)

    def _product(self, stacked: Numbers) -> Numbers:
        """Multiply along the first axis, in pairs, so that the factors have like lengths."""
        with decimal.localcontext(EXACT):
            while half := len(stacked) // 2:
                if _bits(stacked) > settings.word_bits / 2:
                    stacked = self._widened(stacked)
                stacked = np.concatenate([stacked[:half] * stacked[-half:], stacked[half:-half]])
        return stacked[0, ...]

    def _widened(self, numbers: Numbers) -> Numbers:
        if numbers.dtype == object:
            return numbers
        integers, is_huge = numbers.astype(object), self._plan.bits[-1] > settings.decimal_bits
        return np.asarray(_decimals(integers)) if is_huge else integers

    def _summed(self, factors: list[Numbers], step: int) -> Engine[Numbers]:
        """The product, summed over the first axis. A large one is made in halves."""
        shape = list(map(max, zip(*(factor.shape for factor in factors))))
        work = int(math.prod(shape) * self._plan.entry_work[step])
        axis = next((axis for axis, size in enumerate(shape) if axis and size > 1), 0)
        if work > SLICE // 4 and axis:
            halves = []
            for half in (slice(shape[axis] // 2), slice(shape[axis] // 2, None)):
                place = (slice(None),) * axis + (half,)
                parts = [each[place] if each.shape[axis] > 1 else each for each in factors]
                halves.append((yield from self._summed(parts, step)))
            if halves[0].dtype != halves[1].dtype:
                halves = list(map(self._widened, halves))
            return np.concatenate(halves, axis - 1)
        flags = [factor for factor in factors if factor.dtype == np.bool_]
        numbers = sorted((factor for factor in factors if factor.dtype != np.bool_), key=np.size)
        numbers = numbers or [np.ones(1, np.int64)]
        is_long = sum(map(_bits, numbers)) + math.log2(shape[0]) > settings.word_bits
        queue = deque(map(self._widened, numbers) if is_long else numbers)
        while len(queue) > 1:  # in pairs, so that lengths stay level
            with decimal.localcontext(EXACT):
                queue.append(queue.popleft() * queue.popleft())
            yield work // len(factors)
        terms = np.where(functools.reduce(operator.and_, flags, np.True_), queue[0], 0)
        with decimal.localcontext(EXACT):
            total = np.asarray(terms.sum(axis=0), terms.dtype)
        yield work // len(factors) + _TABLE
        return total


def _bits(numbers: Numbers) -> float:
    return math.inf if numbers.dtype == object else int(numbers.max()).bit_length()
