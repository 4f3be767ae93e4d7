"""Linear inequalities that may be broken at a price, and the same as tables of costs."""

from typing import NamedTuple

import numpy as np

from orand.model.cnf import NO_CLAUSES
from orand.model.tables import Tables, pack
from orand.problem.knapsacks import Knapsacks, Program
from orand.problem.maxsat import MaxSat
from orand.runtime.arrays import TOP, Ints, Numbers, distinct, full, ints, starts

HARD = -1  # the penalty of an inequality that must hold
SHORT = 7  # terms of an inequality that is one table


class SoftInequalities(NamedTuple):
    """Inequalities, each with a penalty for breaking it or HARD. Only a hard one is an equation."""

    variables: int
    inequalities: Knapsacks
    penalty: Ints

    @classmethod
    def of(cls, problem: MaxSat | Program) -> "SoftInequalities":
        """A program's costs become soft clauses of one literal."""
        if isinstance(problem, Program):
            hard, problem = problem.inequalities, MaxSat.of_costs(problem.costs, NO_CLAUSES)
        else:
            hard = Knapsacks.of_clauses(problem.hard)
        penalty = np.append(full(hard.number, HARD), problem.weights)
        return cls(problem.variables, hard.joined(Knapsacks.of_clauses(problem.soft)), penalty)

    def table_entries(self) -> float:
        """A bound on the size of `tables`."""
        entries = 0.0
        for part in self.inequalities.parts():
            lengths = part.lengths()
            room = np.minimum(part.capacity, part.totals() - part.capacity).clip(0) + 2.0
            loads = np.minimum(room, np.exp2(np.minimum(lengths, 60)))
            entries += np.where(lengths > SHORT, 2 * lengths * loads**2, 2 ** (lengths % 8)).sum()
        return float(entries)

    def tables(self) -> Tables:
        """The same costs as tables, with new variables that are functions of the others.

        The penalties must be under TOP.
        """
        costs, sizes = np.where(self.penalty == HARD, TOP, self.penalty), [2] * self.variables
        pieces, links, first = [], [], 0
        for part in self.inequalities.parts():
            lengths = part.lengths()
            for length in np.flatnonzero(np.bincount(lengths[lengths <= SHORT])).tolist():
                chosen = np.flatnonzero(lengths == length)
                pieces.append(_tabulated(part.select(chosen), length, costs[first + chosen]))
            for long in np.flatnonzero(lengths > SHORT).tolist():
                links += _chain(part.select(ints([long])), int(costs[first + long]), sizes)
            first += part.number
        chains = pack(ints(sizes), links, np.int64)
        arities, entries = np.diff(chains.scope_start), np.diff(chains.start)
        pieces.append((arities, chains.scope, entries, chains.values))
        arities, scope, entries, values = map(np.concatenate, zip(*pieces))
        return Tables(chains.sizes, starts(arities), scope, starts(entries), values)


def _tabulated(inequalities: Knapsacks, length: int, costs: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The arities, scopes, sizes and entries of the tables of inequalities of one length."""
    column, coefficient, upper = inequalities.signed()
    states = np.arange(1 << length) >> np.arange(length)[::-1, None] & 1
    over = coefficient.reshape(inequalities.number, length) @ states - upper[:, None]
    broken = (over > 0) | ((over < 0) & inequalities.exact[:, None])
    arities = inequalities.lengths()
    return arities, column, 1 << arities, (broken * costs[:, None]).ravel()


def _chain(inequality: Knapsacks, cost: int, sizes: list[int]) -> list[tuple[list[int], Numbers]]:
    """The tables of a long inequality, joined by variables for the room left after each term.

    Amounts of room that the later terms cannot tell apart are one state: all that are too little,
    and all that are more than enough.
    """
    # In the order of the variables, different chains run side by side.
    terms = sorted(zip(inequality.literal.tolist(), inequality.weight.tolist()))
    exact, ahead = bool(inequality.exact[0]), int(inequality.weight.sum())
    links, scope, room = [], ints([]).tolist(), inequality.capacity[0]
    for literal, weight in terms:
        ahead -= weight
        after = np.subtract.outer(room, [0, weight] if literal & 1 else [weight, 0])
        after = np.where(after > ahead, -1 if exact else ahead, np.maximum(after, -1))
        scope.append(literal >> 1)
        if ahead:
            room = distinct(after)
            links.append(([*scope, len(sizes)], np.where(after[..., None] == room, 0, TOP)))
            scope = [len(sizes)]
            sizes.append(len(room))
    return [*links, (scope, np.where(after < 0, cost, 0))]
