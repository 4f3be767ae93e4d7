"""Linear inequalities over 0-1 variables in one normal form, in whole numbers.

A knapsack says that the weights of its true literals add up to at most its capacity. Weights are
positive: a negative coefficient is a weight on the opposite literal. A clause is the knapsack
that cannot hold all the negations of its literals.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from orand.model.batches import batches
from orand.model.cnf import NO_CLAUSES, Clauses
from orand.runtime.arrays import Flags, Ints, full, owners, runs, starts
from orand.runtime.stopping import heed

FREE = -1  # the value of a variable that has none yet


def run_sums(values: Ints | Flags, start: Ints) -> Ints:
    """The sum of each run. It is right whenever it fits, even if the grand total wraps round."""
    so_far = starts(values)[start]
    return so_far[1:] - so_far[:-1]


class Knapsacks(NamedTuple):
    """Inequality r has the terms `start[r]:start[r + 1]`, heaviest first, and no variable twice.

    The literal `2 * v + s` says that variable v has the value s.
    """

    start: Ints
    literal: Ints
    weight: Ints
    capacity: Ints
    exact: Flags  # whether the inequality must be filled to its capacity

    @classmethod
    def of_terms(
        cls, start: Ints, column: Ints, coefficient: Ints, upper: Ints, exact: Flags
    ) -> "Knapsacks":
        """The knapsacks that say `sum(coefficient * x[column]) <= upper`, or `==` where `exact`."""
        capacity = upper - run_sums(np.minimum(coefficient, 0), start)
        whole = cls(start, 2 * column + (coefficient > 0), np.abs(coefficient), capacity, exact)
        return whole.with_terms(coefficient != 0).heaviest_first()

    @classmethod
    def of_clauses(cls, clauses: Clauses) -> "Knapsacks":
        """The knapsacks that say the same as these clauses, which name no variable twice."""
        falsifying = clauses.mapped(lambda each: 2 * np.abs(each) - 2 + (each < 0)).literals
        return cls.of_groups(clauses.start, falsifying)._replace(capacity=clauses.lengths() - 1)

    @classmethod
    def of_groups(cls, start: Ints, literal: Ints, *, exact: bool = False) -> "Knapsacks":
        """The knapsacks that let at most one literal of each run be true, or exactly one."""
        count = len(start) - 1
        return cls(start, literal, full(len(literal), 1), full(count, 1), np.full(count, exact))

    @classmethod
    def stacked(cls, parts: Iterable["Knapsacks"]) -> "Knapsacks":
        filled = [part for part in parts if part.number] or [cls.of_clauses(NO_CLAUSES)]
        if len(filled) == 1:
            return filled[0]
        start = starts(np.concatenate([part.lengths() for part in filled]))
        return cls(start, *map(np.concatenate, list(zip(*filled))[1:]))

    @property
    def number(self) -> int:
        return len(self.capacity)

    def lengths(self) -> Ints:
        return self.start[1:] - self.start[:-1]

    def totals(self) -> Ints:
        return run_sums(self.weight, self.start)

    def are_counts(self) -> Flags:
        """For each knapsack, whether all its weights are 1."""
        flags: Flags = self.totals() == self.lengths()
        return flags

    def select(self, chosen: Ints) -> "Knapsacks":
        start, terms = runs(self.start, chosen)
        columns = self.literal[terms], self.weight[terms]
        return Knapsacks(start, *columns, self.capacity[chosen], self.exact[chosen])

    def joined(self, other: "Knapsacks") -> "Knapsacks":
        return Knapsacks.stacked([self, other])

    def parts(self) -> Iterator["Knapsacks"]:
        """Yield the knapsacks a batch at a time, as views."""
        for first, last in batches(self.start):
            heed()
            start, own = self.start[first : last + 1], slice(first, last)
            terms = self.literal[start[0] : start[-1]], self.weight[start[0] : start[-1]]
            yield Knapsacks(start - start[0], *terms, self.capacity[own], self.exact[own])

    def with_terms(self, kept: Flags) -> "Knapsacks":
        start = starts(kept)[self.start]
        return self._replace(start=start, literal=self.literal[kept], weight=self.weight[kept])

    def negating(self, flipped: Ints) -> "Knapsacks":
        """The same inequalities, when each variable whose flag is 1 stands for its own negation."""
        return self._replace(literal=self.literal ^ flipped[self.literal >> 1])

    def heaviest_first(self) -> "Knapsacks":
        if (self.weight == 1).all():
            return self
        order = np.lexsort((-self.weight, owners(self.start)))
        return self._replace(literal=self.literal[order], weight=self.weight[order])

    def both_ways(self) -> "Knapsacks":
        """The same constraints without equations: these, and then the opposite of each equation."""
        if not self.exact.any():
            return self
        twins = self.select(np.flatnonzero(self.exact))
        twins = twins._replace(literal=twins.literal ^ 1, capacity=twins.totals() - twins.capacity)
        both = self.joined(twins)
        return both._replace(exact=np.zeros(both.number, np.bool_))

    def signed(self) -> tuple[Ints, Ints, Ints]:
        """The columns, coefficients and upper bounds of these inequalities, over the variables."""
        coefficient = np.where(self.literal & 1, self.weight, -self.weight)
        upper = self.capacity + run_sums(np.minimum(coefficient, 0), self.start)
        return self.literal >> 1, coefficient, upper

    def given(self, values: Ints) -> "Knapsacks":
        """The same inequalities over the variables that are FREE, which are numbered afresh."""
        number = starts(values == FREE)
        return Knapsacks.stacked(part._given(values, number) for part in self.parts())

    def _given(self, values: Ints, number: Ints) -> "Knapsacks":
        value = values[self.literal >> 1]
        taken = run_sums(self.weight * (value == self.literal & 1), self.start)
        renumbered = 2 * number[self.literal >> 1] + (self.literal & 1)
        inequalities = self._replace(literal=renumbered, capacity=self.capacity - taken)
        return inequalities.with_terms(value == FREE)

    def tightened(self) -> "Knapsacks":
        """The same solutions, with a smaller relaxation and without the inequalities that always
        hold.

        A term that is heavier than the inequality's excess settles the inequality when it is false,
        and still does at that weight (Crowder, Johnson and Padberg, 1983). Common divisors go too.
        """
        excess = self.totals() - self.capacity
        needed = np.flatnonzero((excess > 0) | (self.exact & (self.capacity != 0)))
        kept, excess = self.select(needed), excess[needed]
        if (kept.weight == 1).all():
            return kept
        owner = owners(kept.start)
        weight = np.where(kept.exact[owner], kept.weight, np.minimum(kept.weight, excess[owner]))
        capacity, divisor = run_sums(weight, kept.start) - excess, run_divisors(weight, kept.start)
        capacity = np.where(kept.exact & (capacity % divisor != 0), -1, capacity // divisor)
        return kept._replace(weight=weight // divisor[owner], capacity=capacity)


def run_divisors(values: Ints, start: Ints) -> Ints:
    """The greatest common divisor of each run; 1 for one that is empty or all zero."""
    divisor = np.gcd.reduceat(np.append(values, 0), start[:-1])
    return np.where(start[1:] > start[:-1], np.maximum(np.abs(divisor), 1), 1)


class Program(NamedTuple):
    """A 0-1 program that minimises the costs of the variables that are 1. None is negative."""

    costs: Ints
    inequalities: Knapsacks

    @property
    def terms(self) -> int:
        return len(self.inequalities.literal) + len(self.costs)

    def cost(self, values: Ints) -> int:
        return int(self.costs @ (values == 1))

    def given(self, values: Ints) -> "Program":
        """The program over the variables that are FREE, without the cost of the others."""
        parts = (part.tightened() for part in self.inequalities.given(values).parts())
        return Program(self.costs[values == FREE], Knapsacks.stacked(parts))


class BooleanView(NamedTuple):
    """A solution of the program lifts to a world that costs at most `constant` more."""

    program: Program
    constant: int
    lift: Callable[[Ints], Ints]
