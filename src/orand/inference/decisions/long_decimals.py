"""Expectations in decimals of many digits, for utilities whose scales doubles cannot span.

The tables are arrays of Python objects, so this is about a hundred times slower than doubles.
Decimals have no limit of range, so sums are plain bucket elimination, without logarithms.
"""

import dataclasses
import decimal
import functools
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np

from orand.inference.decisions.averaging import STEP, averaged, averaged_back
from orand.inference.decisions.backward_induction import by_variable, elimination_order
from orand.inference.decisions.choices import nearly_best
from orand.inference.decisions.expectation import Expectations
from orand.inference.decisions.rounding import Rounding
from orand.model.tables import Tables
from orand.problem.potential import Potential, axes_of, entries_of, potentials
from orand.problem.situation import Situation
from orand.runtime.arrays import Flags, Numbers, ints
from orand.runtime.budget import Budget
from orand.runtime.engine import Engine, Task

T = TypeVar("T")

SPARE_DIGITS = 20  # the last ones, which rounding errors may reach

_MOST_ENTRIES = 1 << 20  # of a table, since nothing interrupts a call to NumPy


class DecimalExpectations(Expectations):
    """Whatever uses it must run inside `driving`, which sets the precision."""

    one = Decimal(1)

    def __init__(
        self, budget: Budget, stats: dict[str, Any], rounding: Rounding, digits: int
    ) -> None:
        super().__init__(budget, stats, rounding)
        self.most_entries = min(budget.memory // (4 * (120 + digits // 2)), _MOST_ENTRIES)
        self._context = decimal.Context(digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
        self._tie = Decimal(f"1e{SPARE_DIGITS // 2 - digits}")
        self._work = 300 + digits**2 // 100  # of one product and sum

    def driving(self, engine: Engine[T]) -> Engine[T]:
        """The engine, with this precision during its slices and the caller's own between them."""
        task = Task(engine)
        while not task.done:
            with decimal.localcontext(self._context):
                work = sum(task.advance(1))
            yield work
        return task.result

    def converted(self, situation: Situation) -> Engine[Situation]:
        """The situation in decimals, in which the rows of each conditional sum to one."""
        entries = len(situation.tables.values) + len(situation.utilities.values)
        self.reserve(entries / 4)
        tables, utilities = _in_decimals(situation.tables), _in_decimals(situation.utilities)
        yield 1000 * entries
        for table in situation.table_of[situation.table_of >= 0].tolist():
            rows = tables.array(table)
            rows /= rows.sum(axis=-1, keepdims=True)
            yield STEP + self._work * rows.size
        return dataclasses.replace(situation, tables=tables, utilities=utilities)

    def ties(self, totals: Numbers, best: Numbers, slack: float) -> Flags:
        return nearly_best(totals, best, self._tie)

    def given(
        self, situation: Situation, utilities: list[Potential], stage: int
    ) -> Engine[list[Potential]]:
        most = min(self.most_entries, 1 << 16)

        def if_small(utility: Potential, conditional: Potential) -> Potential | None:
            return utility if entries_of([utility, conditional]) <= most else None

        timeline, result = situation.timeline, []
        averaging = averaged_back(situation, utilities, stage, if_small, self._work)
        for utility in (yield from averaging):
            chosen = timeline.relevant(ints(utility.scope), stage)
            factors = list(potentials(situation.tables.select(chosen)))
            hidden = [v for v in axes_of(factors) if timeline.known_from[v] > stage]
            weighed = yield from self._summed([utility, *factors], hidden)
            if factors:
                mass = (yield from self._summed(factors, hidden)).along(weighed.scope)
                ratio = weighed.table / np.where(mass == 0, 1, mass)
                weighed = Potential(weighed.scope, np.asarray(ratio))
            result.append(weighed)
        return result

    def total(self, situation: Situation, utilities: list[Potential]) -> Engine[Any]:
        parts = yield from self.given(situation, utilities, 0)
        return sum((part.table.item() for part in parts), Decimal(0))

    def _summed(self, parts: list[Potential], hidden: list[int]) -> Engine[Potential]:
        """The product of the parts, summed over the hidden variables."""
        order = yield from elimination_order(parts, hidden)
        buckets = by_variable(parts, order)
        for rank, bucket in buckets:
            product = yield from self._product(bucket)
            buckets.add([product.reduced(order[rank - 1], np.add)])
        return (yield from self._product(buckets.rest()))

    def _product(self, parts: list[Potential]) -> Engine[Potential]:
        self.reserve(entries := entries_of(parts))
        yield len(parts) * (STEP + self._work * entries)
        return functools.reduce(lambda first, second: averaged(first, second, []), parts)


def _in_decimals(tables: Tables) -> Tables:
    return tables._replace(values=np.asarray(np.frompyfunc(Decimal, 1, 1)(tables.values)))
