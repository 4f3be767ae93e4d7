"""How the engines of a sum share the work. Each share is beside elimination's or search's of 1."""

import math
from dataclasses import dataclass

from orand.records.sum_record import TOLERANCE, SumRecord
from orand.runtime.budget import Budget

TOURS = "tours"  # the source of their estimates; that of the particles is None

_LONG_PLAN = 1e12  # work, which search is likely to beat where there is logic
_LEAST = 0.03
_PROMISING = 3  # tours that hold the weight
# Once so much of the time is gone: the share of all estimates if they promise, and if they do not.
_RISING = ((0.5, 3.0, 0.4), (0.2, 0.8, 0.2), (-1.0, 0.06, 0.06))


@dataclass
class Shares:
    """The schedule notes here what it learns, and each engine's share follows from that."""

    record: SumRecord
    budget: Budget
    gap: float
    logical: bool = False  # whether search leads, and not elimination
    has_tables: bool = False
    price: float = math.inf  # of the plan that runs
    beside_plan: float = 1.0  # the share of the bounds, where elimination leads
    urgent: bool = False  # whether the bounds go before all else
    promising: bool = False  # whether the tours have ever begun to agree

    def eliminating(self) -> float:
        """Return elimination's share. Where search leads, a slow plan seldom ends first."""
        if not self.logical or self.price < _LONG_PLAN:
            return 1.0
        return 0.1 if self.price < math.inf else 0.3

    def searching(self, spent: float) -> float:
        """Return search's share, which is large until it has spent a quarter of a plan's price."""
        if not self.logical:
            return max(self.beside_plan, 0.3)
        return 1.0 if spent < self.price / 4 else 0.2

    def bounding(self) -> float:
        if self.urgent or not self.logical:
            return math.inf if self.urgent else self.beside_plan
        return 0.5 if self.gap else self._estimating(None)

    def touring(self) -> float:
        """Return the tours' share. Beside elimination they only stand in for dead particles."""
        if self.logical:
            return self._estimating(TOURS)
        return _LEAST if None in self.record.estimates else self._estimating(TOURS) / 2

    def _estimating(self, source: str | None) -> float:
        """Return the share of one source of estimates, beside exact engines that may end any time.

        It rises as the time runs down, until there is a good estimate, and rises far only if one
        seems within reach. The source of the narrowest interval gets most of it."""
        gone = self.budget.elapsed() / max(self.budget.time, 1e-9)
        estimates = self.record.estimates
        widths = {key: each.width for key, each in estimates.items() if each.width < math.inf}
        if min(widths.values(), default=math.inf) < TOLERANCE / 2:
            return 0.3 if source is None and gone > 0.5 else _LEAST  # for the certain bounds
        # One heavy tour lowers their number for a while, which is when more are needed most.
        self.promising |= self.record.stats.get("effective_tours", 0) >= _PROMISING
        high, low = next(shares for part, *shares in _RISING if gone > part)
        if not widths and not self.promising:
            return low / (1 + self.has_tables)
        leader = min(widths, key=widths.__getitem__, default=TOURS)
        return high * (0.85 if source == leader else 0.15)
