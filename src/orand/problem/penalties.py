"""Costs too far apart for 64 bits: masks of -1e30 beside logarithms, penalties beside cents.

Rounding them all to one unit would erase the small ones. Each encoding here is a relaxation, with
a map from its totals to certain bounds on the true totals, so that whoever searches it can tell
afterwards whether the rounding mattered. True totals are Python's integers.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from orand.model.networks import CostNetwork, Network
from orand.model.tables import Tables
from orand.problem.restriction import Restriction, prune
from orand.runtime.arrays import TOP, Flags, Ints, Numbers, owners, pieces, starts
from orand.runtime.stopping import heed

ORDINARY = 2.0**12  # the greatest logarithm that is no mask; those of doubles reach 745
EXTREME = 2.0**22  # a sum of logarithms that doubles still hold to nine places
PER_UNIT = 1 << 64  # a logarithm becomes a whole number of this many parts

TOO_FAR_APART = (
    "the best assignments cannot avoid numbers so large that 64 bits lose the small ones beside"
    " them, and the model is too wide to add them exactly in the memory there is; make the largest"
    " numbers smaller, or let them forbid"
)

_LARGEST = 1.79e308
_ROOM = 1 << 58  # of the totals of an encoding
_FEWEST, _MOST = 64, 1024  # penalties in one world, for which an encoding makes room


def is_extreme(logs: Tables) -> bool:
    """Return whether some logarithms are so large that sums of doubles lose the others."""
    values = logs.values
    if values.max(initial=0) <= ORDINARY and not ((values < -ORDINARY) & (values > -np.inf)).any():
        return False
    sizes = np.abs(np.where(values > -np.inf, values, 0)).clip(max=2 * EXTREME)
    return bool(np.maximum.reduceat(sizes, logs.start[:-1]).sum() > EXTREME)


def fits_one_scale(network: Network) -> bool:
    """Return whether 64 bits hold all the numbers of a network together, under any evidence."""
    if isinstance(network, CostNetwork):
        return not (true := network.true_costs) or (true.are_even and true.top is None)
    return not (getattr(network, "logarithmic", False) and is_extreme(network.tables))


class Encoding(NamedTuple):
    """Tables that the engines can search in place of the true costs."""

    tables: Tables
    top: int
    unit: int  # the true cost that rounding may take from each entry; 1 if nothing is rounded
    bound: Callable[[int], int]  # no world of at least this total has a lower true total


class Excess:
    """What each entry costs beyond the least of its table, among the states that are possible.

    The costs are doubles or Python's integers, and infinity forbids. If no world is possible,
    `top` is 0.
    """

    def __init__(self, costs: Tables, allowed: Flags | None = None) -> None:
        self.allowed = np.ones(costs.sizes.sum(), np.bool_) if allowed is None else allowed.copy()
        self.possible = _possible_entries(costs, self.allowed)
        self.number = costs.number
        self.parts = 1 if costs.values.dtype == object else PER_UNIT  # of each unit of `costs`
        self._costs = costs._replace(values=np.where(self.possible, costs.values, math.inf))
        least = np.minimum.reduceat(self._costs.values, costs.start[:-1])
        is_feasible = (least < math.inf).all() and (self.allowed.any() or not len(self.allowed))
        self._least = np.where(least < math.inf, least, 0)
        self.floor = self.total(self._least)
        with np.errstate(over="ignore"):
            values = self._finite() - self._spread(self._least)
        self.values: Numbers = values if self.parts == 1 else values.clip(max=_LARGEST)
        highest = np.maximum.reduceat(self._finite(), costs.start[:-1])
        self.top = self.total(highest) - self.floor + 1 if is_feasible else 0
        self._strides = costs.strides()

    def _finite(self) -> Numbers:
        """The costs, with the least of its table in place of each that is impossible."""
        return np.where(self.possible, self._costs.values, self._spread(self._least))

    def _spread(self, of_tables: Numbers) -> Numbers:
        return np.repeat(of_tables, np.diff(self._costs.start))

    def whole(self, number: Any) -> int:
        """Return a cost as a whole number of parts, rounded down."""
        above, below = number.as_integer_ratio()
        return int(above * self.parts // below)

    def total(self, costs: Numbers) -> int:
        heed()
        return sum(map(self.whole, costs.tolist()))

    def score(self, world: Ints) -> int:
        """Return the true total of a world, less the floor."""
        entries = self._costs.entries_at(world, self._strides)
        return self.total(entries) - self.floor if (entries < math.inf).all() else self.top

    def least_gap(self) -> int:
        """Return the least difference between unequal costs of one table, or 0 if there is none."""
        costs, table = self._finite(), owners(self._costs.start)
        order = np.argsort(costs)
        with np.errstate(over="ignore"):
            gaps = np.diff(costs[order[np.argsort(table[order], kind="stable")]])
        gaps = gaps[(np.diff(table) == 0) & (gaps > 0) & (gaps < math.inf)]
        return self.whole(gaps.min()) if len(gaps) else 0

    def tables(self, values: Numbers, impossible: float | Numbers) -> Tables:
        """Return tables of these values, with `impossible` in the entries that are."""
        return self._costs._replace(values=np.where(self.possible, values, impossible))

    def _exactly(self) -> Numbers:
        """Return the excess of every entry as Python's integers."""
        whole = np.frompyfunc(self.whole, 1, 1)
        costs, least = self._finite(), self._spread(whole(self._least))
        exact = np.empty(len(costs), object)
        for piece in pieces(len(costs)):
            exact[piece] = whole(costs[piece]) - least[piece]
        return exact

    def exact_tables(self) -> Tables:
        """Return tables of the excesses as Python's integers, in which `top` forbids."""
        return self.tables(self._exactly(), np.array(self.top, object))

    def span(self, values: Numbers) -> int:
        """Return the sum of each table's greatest value."""
        return self.total(np.maximum.reduceat(values, self._costs.start[:-1]))

    def cost(self, parts: int) -> Any:
        """Return a number of parts as a value that compares with `values`."""
        return parts if self.parts == 1 else min(parts, int(_LARGEST) * self.parts) / self.parts

    def discounted(self, ordinary: int, fine: int) -> Encoding:
        """Return an encoding in which every penalty is cut by the same amount.

        A penalty is an excess above `ordinary`. What is left of one still outweighs all ordinary
        costs together, so worlds keep their order as long as they take only penalties of about the
        least size. The unit is at most `fine` if a few penalties fit beside it.
        """
        is_penalty = self.values > self.cost(ordinary)
        values = np.where(is_penalty, 0, self.values)
        rest = self.span(values)
        if not is_penalty.any():
            return self._rounded(values, _unit_for(rest), rest + 1)
        lowest, beyond = self._penalties(is_penalty, ordinary)
        is_near = beyond <= self.cost(ordinary)
        spread = self.whole(beyond[is_near].max())
        price = 2 * rest + min(self.number, _MOST) * spread + ordinary // 64 + 1
        discount = max(lowest - price, 0)
        if discount:  # a much larger penalty counts as several of the least
            times = (self.values[is_penalty] // self.cost(lowest) - 1).clip(1, _MOST)
            values[is_penalty] = times * self.cost(price) + np.where(is_near, beyond, 0)
        else:
            values = self.values
        span = self.span(values)
        unit = min(_unit_for(span), max(_unit_for(_FEWEST * price), _power_below(fine)))
        encoding = self._rounded(values, unit, span + 1)

        def bound(total: int) -> int:
            true = encoding.bound(total)
            return true + discount * max(-((rest - true) // (price + spread)), 0)

        return encoding._replace(bound=bound)

    def _penalties(self, chosen: Flags, ordinary: int) -> tuple[int, Numbers]:
        """Return the least of these excesses, and how far above it each of them lies."""
        costs, least = self._costs.values[chosen], self._spread(self._least)[chosen]
        if self.parts > 1 and np.abs(least).max() > self.cost(ordinary):
            exact = self._exactly()[chosen]
            lowest = exact.min()
            return lowest, np.array([self.cost(each) for each in (exact - lowest).tolist()])
        # The large numbers cancel first, so that doubles keep the small ones.
        base = costs.min()
        beyond = (costs - base) - least
        return self.whole(base) + self.whole(beyond.min()), beyond - beyond.min()

    def rescaled(self, limit: int, fine: int) -> Encoding:
        """Return an encoding of the worlds that cost less than `limit`, or of as many of them as
        fit a unit of at most `fine`."""
        return self._rounded(self.values, min(_unit_for(limit), _power_below(fine)), limit)

    def _rounded(self, values: Numbers, unit: int, limit: int) -> Encoding:
        """Return the values in whole units, for the worlds whose total is below `limit`."""
        unit, is_complete = max(unit, self.parts >> 44), limit > self.span(values)
        top = min(limit // unit + 1 + self._rounding(limit // unit), _ROOM)
        units = np.minimum(values, self.cost(2 * top * unit)) // self.cost(unit)
        tables = self.tables(np.where(units < top, units, TOP).astype(np.int64), TOP)

        def bound(total: int) -> int:
            if total >= top and top < _ROOM and is_complete:
                return self.top
            return max(total - self._rounding(total), 0) * unit

        return Encoding(tables, top, unit, bound)

    def _rounding(self, total: int) -> int:
        """Return by how many units doubles may have raised a total."""
        return 0 if self.parts == 1 else 1 + (total >> 50)


def _unit_for(span: int) -> int:
    """Return the least power of two in whose multiples totals up to `span` fit the room."""
    return 1 << (span // (_ROOM - (1 << 40))).bit_length()


def _power_below(number: int) -> int:
    return 1 << max(number.bit_length() - 1, 0)


def _possible_entries(costs: Tables, allowed: Flags) -> Flags:
    """Clear the states that arc consistency rules out, and return which entries are left."""
    possible: Flags = costs.values < math.inf
    has_states = np.logical_or.reduceat(allowed, starts(costs.sizes)[:-1]).all()
    if not has_states or not prune(costs, possible, allowed):
        allowed[:] = False
        return np.zeros_like(possible)
    if allowed.all():
        return possible
    places = costs._replace(values=np.arange(len(possible)))
    kept = np.zeros_like(possible)
    kept[Restriction.of(costs.sizes, allowed).apply(places).values] = True
    return kept & possible
