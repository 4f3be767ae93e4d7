"""Global constraints as a model holds them: bounds on totals, and automata.

Each says what a world costs straight from its definition, so that answers can be checked by code
that no engine uses. `problem/primitives.py` restates them for the engines.
"""

import copy
import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from orand.model.compact import CompactFactor
from orand.model.errors import InputError
from orand.model.inequalities import Inequalities
from orand.runtime.arrays import Floats, Ints, Numbers, ints, owners, pieces, starts

Price: TypeAlias = Fraction | int | None  # None forbids
Shape: TypeAlias = Literal["flat", "linear", "square", "pairs", "greater", "inside"]

_WORLDS_AT_ONCE = 1 << 22  # times the terms or arcs of a factor
_WIDEST_GAP = 1 << 31  # Its square passes every top, and still fits 64 bits.


class GlobalFactor(CompactFactor):
    """A constraint whose costs, if it has any, are sums of a few prices.

    The prices are in the user's terms until a cost network takes the factor; from then on they are
    whole numbers from 0, in the units of its tables.
    """

    prices: tuple[Price, ...]
    _length: int  # the number of its terms or arcs

    def __init__(self, scope: Sequence[int], prices: Sequence[Price], text: str) -> None:
        self.scope, self.prices, self.text = tuple(scope), tuple(prices), text
        self.is_soft = any(self.prices)

    @abstractmethod
    def costs(self, worlds: Ints) -> Numbers:
        """The cost of each column of `worlds`, exactly; infinite where it is forbidden."""

    @abstractmethod
    def without_rewards(self, sense: int) -> tuple[Self, Fraction]:
        """The factor with no price better than 0, and the constant that makes up for that.

        `sense` is 1 where costs are minimised, and -1 where they are maximised.
        """

    @abstractmethod
    def greatest_cost(self, sizes: Ints) -> int:
        """A number that no finite cost exceeds."""

    def with_prices(self, prices: Sequence[Price]) -> Self:
        factor = copy.copy(self)
        factor.prices, factor.is_soft = tuple(prices), any(prices)
        return factor

    def cost(self, world: Ints) -> float:
        cost = self.costs(world[:, None])[0]
        return math.inf if cost == math.inf else int(cost)

    def weight(self, world: Ints) -> float:
        return float(self.cost(world) < math.inf)

    def tabulate(self, sizes: Ints) -> Floats:
        return (self.cost_table(sizes) < math.inf).astype(np.float64)

    def cost_table(self, sizes: Ints) -> Numbers:
        """All its costs, with an axis for each variable of its scope, for the small ones."""
        shape, scope = sizes[list(self.scope)].tolist(), list(self.scope)
        table = np.empty(math.prod(shape), self._price_array().dtype)
        step = max(_WORLDS_AT_ONCE // (len(sizes) + self._length), 1)
        for piece in pieces(len(table)):
            for begin in range(piece.start, piece.stop, step):
                entries = np.arange(begin, min(begin + step, piece.stop))
                worlds = np.zeros((len(sizes), len(entries)), np.int64)
                worlds[scope] = np.unravel_index(entries, shape) if scope else 0
                table[entries] = self.costs(worlds)
        return table.reshape(shape)

    def _price_array(self) -> Numbers:
        """Python's own numbers, unless doubles are exact because all are 0 or infinite."""
        prices = [math.inf if price is None else price for price in self.prices]
        return np.array(prices, object if self.is_soft else np.float64)


class Totals(GlobalFactor):
    """Inequalities that must hold, or that may be broken at a price.

    The prices are that of a shortage for each inequality, and then that of an excess for each.
    The shape says how often a total that misses its bound by g pays:

    | Shape | Pays |
    |---|---|
    | `flat` | once |
    | `linear`, `square` | g times, g * g times |
    | `pairs` | g * (g + 1) / 2 times: for each pair of the variables that share one state |
    | `greater` | the first price, for all shortages or for all excesses, whichever are more |
    | `inside` | never; it is a total within its bounds that pays the price of a shortage |
    """

    as_read: tuple[str, list[tuple[str, Any]]] | None = None  # a file's type and parameters

    def __init__(
        self,
        scope: Sequence[int],
        inequalities: Inequalities,
        text: str,
        shape: Shape = "flat",
        prices: Sequence[Price] | Price = None,
    ) -> None:
        """A single price serves for every shortage and excess."""
        listed = prices if isinstance(prices, Sequence) else [prices] * 2 * inequalities.number
        super().__init__(scope, listed, text)
        self.inequalities, self.shape, self._length = inequalities, shape, len(inequalities.weight)

    @property
    def is_hard(self) -> bool:
        """Whether it says no more and no less than that all its inequalities hold."""
        return self.shape != "inside" and all(price is None for price in self.prices)

    def charges(self, totals: Ints, chosen: int | slice = slice(None)) -> tuple[Ints, Ints]:
        """How often the chosen inequalities pay for a shortage, and an excess, at these totals."""
        lower, upper = self.inequalities.lower[chosen, None], self.inequalities.upper[chosen, None]
        shortage, excess = (lower - totals).clip(0), (totals - upper).clip(0)
        match self.shape:
            case "flat":
                return np.sign(shortage), np.sign(excess)
            case "inside":
                return 1 - np.sign(shortage + excess), 0 * excess
            case "square":
                return shortage.clip(0, _WIDEST_GAP) ** 2, excess.clip(0, _WIDEST_GAP) ** 2
            case "pairs":
                return shortage * (shortage + 1) // 2, excess * (excess + 1) // 2
        return shortage, excess

    def costs(self, worlds: Ints) -> Numbers:
        shortage, excess = self.charges(self.inequalities.totals(worlds))
        prices, times = self._price_array(), np.concatenate([shortage, excess])
        if self.shape == "greater":
            prices, times = prices[:1], np.maximum(shortage.sum(axis=0), excess.sum(axis=0))[None]
        costs: Numbers = (np.where(times > 0, prices[:, None], 0) * times).sum(axis=0)
        return costs

    def without_rewards(self, sense: int) -> tuple[Self, Fraction]:
        if any(price and sense * price < 0 for price in self.prices):
            sign = "positive" if sense < 0 else "negative"
            raise InputError(f"{self} cannot have a {sign} cost, which would reward breaking it")
        return self, Fraction(0)

    def greatest_cost(self, sizes: Ints) -> int:
        ends = np.stack(self.inequalities.reach(sizes), axis=1)
        times = np.concatenate(self.charges(ends)).max(axis=1, initial=1).tolist()
        return int(sum(price * each for price, each in zip(self.prices, times) if price))


class Arcs(NamedTuple):
    """The transitions of an automaton, whose nodes and symbols are numbered from 0."""

    tail: Ints
    symbol: Ints
    head: Ints


class Regular(GlobalFactor):
    """An automaton that reads its variables in order; a world costs its cheapest accepting path.

    The prices are those of the arcs, then that of starting at each node, then that of ending there.
    """

    def __init__(
        self,
        scope: Sequence[int],
        symbols: Sequence[Ints],
        arcs: Arcs,
        prices: Sequence[Price],
        text: str,
    ) -> None:
        """`symbols` has, for each variable, the symbol that each of its states is read as."""
        super().__init__(scope, prices, text)
        self.symbols, self.arcs, self._length = symbols, arcs, len(prices)
        self._times = len(scope), 1, 1  # Every path takes so many arcs, starts and ends.
        self.nodes = (len(self.prices) - len(arcs.tail)) // 2

    def price_parts(self, prices: Numbers) -> list[Numbers]:
        """An array with an entry for each price, cut into those of arcs, starts and ends."""
        return np.split(prices, [len(self.arcs.tail), len(self.arcs.tail) + self.nodes])

    def costs(self, worlds: Ints) -> Numbers:
        arc_prices, starting, ending = self.price_parts(self._price_array())
        best = np.repeat(starting[:, None], worlds.shape[1], axis=1)
        for variable, symbols in zip(self.scope, self.symbols):
            arc, world = np.nonzero(self.arcs.symbol[:, None] == symbols[worlds[variable]])
            arrivals = best[self.arcs.tail[arc], world] + arc_prices[arc]
            best = np.full_like(best, math.inf)
            np.minimum.at(best, (self.arcs.head[arc], world), arrivals)
        costs: Numbers = (best + ending[:, None]).min(axis=0, initial=math.inf)
        return costs

    def without_rewards(self, sense: int) -> tuple[Self, Fraction]:
        prices: list[Price] = []
        constant = Fraction(0)
        for part, times in zip(self.price_parts(np.array(self.prices, object)), self._times):
            best = sense * min([0, *(sense * price for price in part if price)])
            prices += [None if price is None else price - best for price in part]
            constant += times * best
        return self.with_prices(prices), constant

    def greatest_cost(self, sizes: Ints) -> int:
        parts = self.price_parts(np.array(self.prices, object))
        return sum(times * max(filter(None, p), default=0) for p, times in zip(parts, self._times))


def by_state(scope: Sequence[int], numbers: Sequence[Ints]) -> tuple[Ints, Ints, Ints]:
    """Return a number for each state of each variable as three columns: variable, state, number."""
    place = owners(start := starts(list(map(len, numbers))))
    state = np.arange(len(place)) - start[place]
    return ints(scope)[place], state, np.concatenate([ints([]), *numbers])


def cardinality(
    scope: Sequence[int], symbols: Sequence[Ints], lower: Sequence[int], upper: Sequence[int]
) -> Inequalities:
    """Bounds on how many variables take each symbol. A state whose symbol is -1 is not counted."""
    variable, state, symbol = by_state(scope, symbols)
    counted = symbol >= 0
    return Inequalities.of(symbol[counted], variable[counted], state[counted], 1, lower, upper)


def without_rewards(
    factors: Iterable[CompactFactor], sense: int
) -> tuple[list[CompactFactor], Fraction]:
    """The factors with no price better than 0, and the constant that makes up for that."""
    plain, constant = [], Fraction(0)
    for factor in factors:
        if factor.is_soft and isinstance(factor, GlobalFactor):
            factor, own = factor.without_rewards(sense)
            constant += own
        plain.append(factor)
    return plain, constant


def in_whole_units(
    factors: Sequence[CompactFactor],
    unit: Fraction,
    room: Fraction | float = math.inf,
    also: Fraction | int = 0,
) -> tuple[list[CompactFactor], int]:
    """The factors with prices that are whole in a part of the unit, and how many parts it has.

    A price of `room` units or more forbids. The number `also` is a whole number of parts too.
    """
    soft = [factor for factor in factors if factor.is_soft and isinstance(factor, GlobalFactor)]
    units = {price: price / unit for price in {p for f in soft for p in f.prices} if price}
    finite = [also / unit, *(each for each in units.values() if each < room)]
    scale = math.lcm(*(each.denominator for each in finite))
    whole: dict[Price, Price] = {p: int(each * scale) for p, each in units.items() if each < room}
    whole[0] = 0
    priced = {
        id(factor): factor.with_prices(list(map(whole.get, factor.prices))) for factor in soft
    }
    return [priced.get(id(factor), factor) for factor in factors], scale


def most_paid(factors: Iterable[CompactFactor], sizes: Ints) -> int:
    """A whole number that the factors' costs never pass, once they have no rewards."""
    soft = (factor for factor in factors if factor.is_soft and isinstance(factor, GlobalFactor))
    rounded = (f.with_prices([p and math.ceil(max(p, -p)) for p in f.prices]) for f in soft)
    return sum(factor.greatest_cost(sizes) for factor in rounded)
