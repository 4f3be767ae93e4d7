"""Linear inequalities whose whole numbers do not fit in 64 bits, as knapsacks that do.

Most are big-M constraints, which shrink once each term is cut down to what can matter. Any other
is added up as on paper: the low digits of its weights give a carry, held in new variables, to an
inequality of their high digits. The carry is a function of the terms, so no solution is repeated.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from orand.model.program import LinearSystem
from orand.model.written import Number, as_written, in_common_unit, leeway
from orand.problem.knapsacks import Knapsacks
from orand.runtime.arrays import ints, starts
from orand.runtime.stopping import heed

ROOM = 2**59  # The weights of a knapsack, and the costs of a program, add up to at most this.
_BASE = 2**24

_Terms = dict[int, int]  # The weight of each literal.


class WideInequalities:
    """Collects knapsacks over `variables` Booleans, a number that grows with each carry."""

    def __init__(self, variables: int) -> None:
        self.variables = variables
        self._made: list[tuple[_Terms, int]] = []

    def add(self, inequalities: LinearSystem, index: int) -> None:
        """Add both sides of one inequality."""
        heed()
        span = slice(inequalities.start[index], inequalities.start[index + 1])
        columns = inequalities.column[span].tolist()
        numbers = inequalities.coefficient[span].tolist()
        bounds = inequalities.upper.item(index), inequalities.lower.item(index)
        for sign, bound in zip((1, -1), bounds):
            if sign * bound == -math.inf:
                self._made.append(({}, -1))
            elif sign * bound < math.inf:
                signed = [*(sign * number for number in numbers), -sign * bound]
                *whole, constant = in_common_unit(map(_least, signed))[0]
                terms = {2 * v + (each > 0): abs(each) for v, each in zip(columns, whole) if each}
                self._add_knapsack(terms, -constant - sum(min(each, 0) for each in whole))

    def knapsacks(self) -> Knapsacks:
        """All that has been added."""
        made = self._made
        return Knapsacks(
            starts([len(terms) for terms, _ in made]),
            ints([literal for terms, _ in made for literal in terms]),
            ints([weight for terms, _ in made for weight in terms.values()]),
            ints([capacity for _, capacity in made]),
            np.zeros(len(made), np.bool_),
        ).heaviest_first()

    def _add_knapsack(self, terms: _Terms, capacity: int) -> None:
        while capacity >= 0:
            if barred := {literal: 1 for literal, weight in terms.items() if weight > capacity}:
                self._made.append((barred, 0))
                terms = {literal: terms[literal] for literal in terms if literal not in barred}
            if (excess := sum(terms.values()) - capacity) <= 0:
                return
            # A term that outweighs the excess settles the knapsack when it is false.
            capacity = sum(min(weight, excess) for weight in terms.values()) - excess
            divisor = math.gcd(*(min(weight, excess) for weight in terms.values()))
            terms = {literal: min(weight, excess) // divisor for literal, weight in terms.items()}
            capacity //= divisor
            if sum(terms.values()) <= ROOM:
                self._made.append((terms, capacity))
                return
            terms, capacity = dict(self._high_digits(terms, capacity % _BASE)), capacity // _BASE
        self._made.append(({}, -1))

    def _high_digits(self, terms: _Terms, low_capacity: int) -> Iterator[tuple[int, int]]:
        """Yield the terms without their last digit, and the bits of the carry from that digit."""
        yield from ((own, weight // _BASE) for own, weight in terms.items() if weight >= _BASE)
        low = {literal: weight % _BASE for literal, weight in terms.items() if weight % _BASE}
        if (over := sum(low.values()) - low_capacity) <= 0:
            return
        bits = (-(-over // _BASE)).bit_length()
        carry = {2 * (self.variables + bit) + 1: 1 << bit for bit in range(bits)}
        self.variables += bits
        yield from carry.items()
        # The carry is the least number of bases that covers what the low digits overflow by.
        balance = low | {literal ^ 1: _BASE * weight for literal, weight in carry.items()}
        most = low_capacity + _BASE * sum(carry.values())
        opposite = {literal ^ 1: weight for literal, weight in balance.items()}
        self._made += [(balance, most), (opposite, sum(balance.values()) - (most - _BASE + 1))]


def _least(number: Number) -> Fraction:
    """The least that a number may stand for."""
    return as_written(number) - Fraction(leeway(number))
