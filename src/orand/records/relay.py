"""The record of another view of a sum, which passes on all that is written to it."""

import math
from collections.abc import Callable, Hashable
from decimal import Decimal
from typing import NamedTuple

from orand.records.sum_record import Interval, SumRecord
from orand.runtime.arrays import Floats, Ints, Numbers
from orand.runtime.whole_numbers import EXACT, as_decimal


class WayBack(NamedTuple):
    """From a view to the sum that it stands for, which is 2^doublings e^constant times its own.

    `marginals` gives each state a fixed probability or that of one state of the view, so that it
    serves for bounds too."""

    marginals: Callable[[Floats], Floats]
    worlds: Callable[[Numbers], Numbers]
    constant: float = 0.0
    doublings: int = 0


class Relay(SumRecord):
    """Wants what its parent does, of variables with these sizes; but digits only if `whole`."""

    def __init__(self, parent: SumRecord, sizes: Ints, way: WayBack, *, whole: bool = True) -> None:
        wants, whole = parent.wants_marginals, whole and parent.whole
        super().__init__(sizes, wants, parent.stats, whole=whole, draws=parent.draws)
        self._parent, self._way = parent, way
        self._factor = way.constant + way.doublings * math.log(2)

    def bound(self, lower: float = -math.inf, upper: float = math.inf) -> None:
        self._parent.bound_nearly(lower, upper, self._factor)
        super().bound(lower, upper)

    def bound_marginals(self, lower: Floats, upper: Floats) -> None:
        if self.wants_marginals:
            self._parent.bound_marginals(self._way.marginals(lower), self._way.marginals(upper))
        super().bound_marginals(lower, upper)

    def guess(
        self, estimate: float | None, interval: Interval | None = None, source: Hashable = None
    ) -> None:
        shifted = interval and (interval[0] + self._factor, interval[1] + self._factor)
        self._parent.guess(None if estimate is None else estimate + self._factor, shifted, source)
        super().guess(estimate, interval, source)

    def guess_marginals(self, marginals: Floats, *, rough: bool = False) -> None:
        if self.wants_marginals:
            self._parent.guess_marginals(self._way.marginals(marginals), rough=rough)
        super().guess_marginals(marginals, rough=rough)

    def prove(self, log_sum: float, marginals: Floats | None = None) -> None:
        if self._parent.whole and log_sum > -math.inf:
            self._parent.bound_nearly(log_sum, log_sum, self._factor)
        else:
            wanted = marginals if self.wants_marginals else None
            lifted = None if wanted is None else self._way.marginals(wanted)
            self._parent.prove(log_sum + self._factor, lifted)
        super().prove(log_sum, marginals)

    def prove_number(self, number: int | Decimal) -> None:
        power = EXACT.power(2, self._way.doublings)
        self._parent.prove_number(EXACT.multiply(as_decimal(number), power))
        self.exact = True

    def add_worlds(self, worlds: Numbers, log_weights: Floats | None = None) -> None:
        self._parent.add_worlds(self._way.worlds(worlds), log_weights)
        self.exact = self._parent.exact


def without_digits(record: SumRecord, sizes: Ints) -> SumRecord:
    """Return a record of the same view for an engine in floating point, which is exact as soon as
    that has done all that it can."""
    same = WayBack(lambda marginals: marginals, lambda worlds: worlds)
    return Relay(record, sizes, same, whole=False) if record.whole else record
