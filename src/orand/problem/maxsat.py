"""Weighted partial MaxSAT, and the same problem as a 0-1 program."""

from typing import NamedTuple

import numpy as np

from orand.model.cnf import Clauses
from orand.problem.knapsacks import BooleanView, Knapsacks, Program
from orand.runtime.arrays import Ints, Numbers, exact_sum, ints, owners, zeros


class MaxSat(NamedTuple):
    """Tidy clauses over `variables` Booleans. Every weight is positive."""

    variables: int
    hard: Clauses
    soft: Clauses
    weights: Numbers  # They are Python's integers if one passes 64 bits.

    @classmethod
    def of_costs(cls, costs: Ints, hard: Clauses) -> "MaxSat":
        """The problem in which each variable has its cost when it is 1."""
        priced = np.flatnonzero(costs)
        return cls(len(costs), hard, Clauses.alike(-priced[:, None] - 1), costs[priced])

    def tidied(self) -> "MaxSat":
        """The same costs with tidy clauses and positive weights.

        Of clauses as they were written, only this, `ceiling`, `floor` and `cost` may be asked. A
        clause of negative weight gets a new variable that is true when it holds, and costs then.
        """
        soft, kept = self.soft.where(self.weights > 0).tidied()
        weights = self.weights if soft is self.soft else self.weights[self.weights > 0][kept]
        count, hard = self.variables, self.hard
        if (rewarded := self.soft.where(self.weights < 0)).number:
            holds = count + 1 + np.arange(rewarded.number)
            pairs = np.column_stack([-rewarded.literals, holds[owners(rewarded.start)]])
            hard = hard.joined(rewarded.extended(-holds)).joined(Clauses.alike(pairs))
            soft = soft.joined(Clauses.alike(-holds[:, None]))
            count, weights = count + len(holds), np.append(weights, -self.weights[self.weights < 0])
        return MaxSat(count, hard.tidied()[0], soft, weights)

    @property
    def terms(self) -> int:
        return len(self.hard.literals) + len(self.soft.literals) + self.variables

    def ceiling(self) -> int:
        """A number that is greater than the cost of any world."""
        return exact_sum(np.abs(self.weights)) + 1

    def floor(self) -> int:
        """The sum of the negative weights, from which costs are counted."""
        return exact_sum(self.weights[self.weights < 0])

    def cost(self, world: Ints) -> int:
        return exact_sum(self.weights[~self.soft.holds(world)]) - self.floor()


def program_of(problem: MaxSat) -> BooleanView:
    """The view as a program, which has the same optimum.

    A soft clause of several literals gets a variable that may stand in for them, at its weight.
    """
    is_unit, count = problem.soft.lengths() == 1, problem.variables
    units = problem.soft.literals[problem.soft.start[:-1][is_unit]]
    prices = zeros(2 * count)
    np.add.at(prices, 2 * np.abs(units) - 2 + (units < 0), problem.weights[is_unit])
    false, true = prices[::2], prices[1::2]
    others = problem.soft.select(np.flatnonzero(~is_unit))
    excused = others.extended(count + 1 + np.arange(others.number))
    inequalities = Knapsacks.of_clauses(problem.hard.joined(excused))
    flipped = np.append(ints(false > true), zeros(others.number))
    costs = np.append(np.abs(true - false), problem.weights[~is_unit])
    program = Program(costs, inequalities.negating(flipped))
    constant = int(np.minimum(false, true).sum())
    return BooleanView(program, constant, lambda values: (values ^ flipped)[:count])
