"""Two ways to lay out rows with gaps as one sum, whose entries are places among the parameters.

In a *batch* the row is one more variable, and every variable with a gap in some row is summed in
all of them. That suits hidden variables and narrow networks. In a *ground* network each gap is a
variable of its own, and each row has only the tables that its gaps touch. A few gaps then cost
little, however wide the network is.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from orand.batch.batches import rows_at_once
from orand.batch.conditioning import Conditioned, Subject
from orand.inference.exact.elimination import Plan, bookkeeping, plan_sum, plan_tree
from orand.inference.exact.narrow import NarrowPlan
from orand.inference.exact.plan import NoPlan
from orand.learning.settings import settings
from orand.model.tables import Tables
from orand.runtime.arrays import Flags, Floats, Ints, Numbers, owners, runs, starts
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine
from orand.runtime.stopping import heed
from orand.structure.graph import primal_graph
from orand.structure.min_fill import min_fill

# The places of the logarithms of one and of zero, which stand before the parameters'.
ONE, ZERO, FIRST_PARAMETER = range(3)

_WIDEST_ORDER = 1e12  # entries of its clusters
_BYTES_A_TABLE, _BYTES_AN_ENTRY = 1500, 64  # of a ground network, while it is made
_TRIAL = 8  # rows of the plan that shows what a row costs
_ROUNDS = 30  # that a plan is expected to serve
# The time of a round against its plan's price, as measured on the bnlearn networks.
_BATCH, _NARROW, _GROUND_TREE = 2.2, 0.6, 3.4
_PER_ENTRY = 15  # work of fetching an entry, and of adding up its belief


class Block(NamedTuple):
    """Some rows as one sum."""

    plan: Plan
    places: Callable[[], Ints]  # of the entries of the plan's tables
    weights: Floats  # of the rows of a batch; a ground network's rows share one
    work: float
    memory: float  # bytes that it holds between runs, besides those of its plan


def has_gap(tables: Tables, gaps: Flags) -> Flags:
    """Return whether each table touches a gap in each row, given the gaps by variable."""
    touched = np.zeros((tables.number, gaps.shape[1]), np.bool_)
    arities = np.diff(tables.scope_start)
    for axis in range(arities.max(initial=0)):
        heed()
        long = np.flatnonzero(arities > axis)
        touched[long] |= gaps[tables.scope[tables.scope_start[long] + axis]]
    return touched


class Batches:
    """Tables that hold their places, under some rows. Only a tree's plan gives a `gradient`."""

    def __init__(
        self, places: Tables, states: Numbers, weights: Floats, gradient: bool = False
    ) -> None:
        self._gradient = gradient
        places, used = places.compacted()
        self._states, self._weights = states[used], weights
        subject = Subject(places, np.ones(places.sizes.sum(), np.bool_), ZERO)
        seen: Any = self._states >= 0
        self._model = Conditioned(subject, np.arange(len(used)), seen.any(axis=1), seen.all(axis=1))

    def blocks(self, budget: Budget, most: float) -> Engine[list[Block] | None]:
        """Return the batches, unless a round would take more than `most` work."""
        rows, model = len(self._weights), self._model
        trial = yield from self._plan(_TRIAL, 1, budget, most)
        if not trial.fits or trial.work * rows / _TRIAL > 2 * most:
            return None
        each = 32 * (model.entries + model.width)
        count = rows_at_once(each + trial.memory / _TRIAL, rows, budget)
        count = max(math.ceil(rows / math.ceil(rows / count)), 2)
        firsts = range(0, rows, count)
        rounds = len(firsts) * (1 if self._gradient else _ROUNDS)
        plan = yield from self._plan(count, rounds, budget, most)
        room = model.room(model.shaped(count).start[-1])
        work = _BATCH * (plan.work + _PER_ENTRY * len(room))
        if not plan.fits or work * len(firsts) > most:
            return None

        def block(first: int) -> Block:
            own = np.arange(first, first + count)
            states = self._states[:, own.clip(0, rows - 1)]
            weights = np.where(own < rows, self._weights[own.clip(0, rows - 1)], 0)

            def places() -> Ints:
                model.fill(room, np.ascontiguousarray(states, np.int64))
                return room

            return Block(plan, places, weights, work, 0)

        return [*map(block, firsts)]

    def _plan(self, count: int, rounds: float, budget: Budget, most: float) -> Engine[Plan]:
        tables, row = self._model.shaped(count), [len(self._model.free)]
        wanted, planning = np.arange(tables.number), min(most, budget.work_left(0.1))
        planner = plan_tree if self._gradient else plan_sum
        plan = yield from planner(tables, budget, row, wanted, rounds, most=planning)
        return plan or NoPlan(len(tables.sizes))


def ground_groups(places: Tables, weights: Floats, touched: Ints, memory: float) -> list[Ints]:
    """Return rows of equal weight in groups, given the number of tables that each row touches."""
    order = np.argsort(weights, kind="stable")
    each = _BYTES_A_TABLE + _BYTES_AN_ENTRY * len(places.values) / places.number
    filled = np.cumsum(touched[order]) // max(min(settings.ground_tables, memory // each), 1)
    ends = (np.diff(weights[order]) > 0) | (np.diff(filled) > 0)
    return np.split(order, np.flatnonzero(ends) + 1)


def ranks_of(places: Tables, budget: Budget) -> Engine[Ints]:
    """Return a place for each variable, from the last that min-fill eliminates to the first.

    No row's gaps are wider along that order than the whole network is, so a ground network that is
    numbered by it can mostly do without a plan of its own.
    """
    order = yield from min_fill(primal_graph(places), limit=_WIDEST_ORDER, memory=budget.memory / 2)
    return np.argsort(order.variables[::-1]) if order else np.arange(len(places.sizes))


def grounded(places: Tables, states: Numbers, ranks: Ints) -> Tables:
    """Return the tables that the gaps touch, row by row, over a variable for each gap."""
    gaps = states < 0
    row, table = np.nonzero(has_gap(places, gaps).T)
    scope_start, position = runs(places.scope_start, table)
    owner = owners(scope_start)
    variable = places.scope[position]
    stride = places.strides()[position]
    state = states[variable, row[owner]].astype(np.int64)
    first = places.start[table] + np.add.reduceat(state.clip(0) * stride, scope_start[:-1])
    owner, variable, stride = (each[state < 0] for each in (owner, variable, stride))
    keys = row[owner] * len(gaps) + ranks[variable]
    _, first_use, scope = np.unique(keys, return_index=True, return_inverse=True)
    scope_start, size = starts(np.bincount(owner)), places.sizes[variable]
    start = starts(np.multiply.reduceat(size, scope_start[:-1]))
    # Each entry's number within its table is read as digits, from the last variable backwards.
    heed()
    of_entry = owners(start)
    entries, rest = first[of_entry], np.arange(start[-1]) - start[of_entry]
    live, place = np.arange(start[-1]), scope_start[1:][of_entry] - 1
    while len(live):
        heed()
        rest, digit = np.divmod(rest, size[place])
        entries[live] += digit * stride[place]
        live, place, rest = live[rest > 0], place[rest > 0] - 1, rest[rest > 0]
    return Tables(size[first_use], scope_start, scope, start, places.values[entries])


def ground_block(tables: Tables, weight: float, budget: Budget) -> Engine[Block]:
    yield 300 * len(tables.scope) + 30 * len(tables.values)
    wanted, planning = np.arange(tables.number), budget.work_left(0.02)
    plan = yield from plan_sum(tables, budget, (), wanted, settings.ground_runs, most=planning)
    is_narrow = isinstance(plan, NarrowPlan)
    work = (_NARROW if is_narrow else _GROUND_TREE) * (plan.work + _PER_ENTRY * len(tables.values))
    held = tables.nbytes + (plan.memory if is_narrow else bookkeeping(tables, True))
    return Block(plan, lambda: tables.values, np.array([weight]), work, held)
