"""Worlds that no table forbids, from the SAT oracle.

A variable of two states is one Boolean. Any other has a Boolean for each state, of which exactly
one holds (the direct encoding; Walsh, 2000). Each forbidden entry is a clause.
"""

import math
from collections.abc import Sequence

import numpy as np

from orand.model.cnf import Clauses
from orand.model.tables import Tables
from orand.problem.problem import is_possible
from orand.propagation.sat_oracle import Oracle
from orand.runtime.arrays import Flags, Ints, owners, starts
from orand.runtime.engine import Engine

_ENTRIES_A_SLICE = 20_000
_PAIRWISE = 6  # the most literals whose exclusions are all written out


def at_most_one(oracle: Oracle, literals: list[int]) -> None:
    """Add clauses that let at most one of the literals be true.

    They are pairwise in small groups, which are chained by a new variable each (Heule's encoding).
    """
    rest = list(literals)
    while rest:
        if len(rest) > _PAIRWISE:
            link = oracle.fresh()
            group = [rest.pop(), rest.pop(), rest.pop(), link]
            rest.insert(0, -link)
        else:
            group, rest = rest, []
        oracle.add_each([-one, -other] for at, one in enumerate(group) for other in group[:at])


class TableOracle:
    """Satisfiability of tables of log weights (-inf forbids) or of costs (TOP forbids).

    `allowed` has a flag for each state of each variable. The clauses are made by the first `solve`.
    """

    def __init__(self, tables: Tables, allowed: Flags | None = None, seed: int = 0) -> None:
        self._tables, self._allowed = tables, allowed
        self.state_start = starts(tables.sizes)
        binary = tables.sizes == 2
        first = starts(np.where(binary, 1, tables.sizes))
        owner = owners(self.state_start)
        self._state = np.arange(len(owner)) - self.state_start[owner]
        # `literals[state_start[v] + s]` says that variable v is in state s.
        self.literals: Ints = np.where(
            binary[owner],
            (first[owner] + 1) * (2 * self._state - 1),
            first[owner] + self._state + 1,
        )
        self._count = int(first[-1])
        self.oracle = Oracle(self._count, seed)
        self._loading = self._load()

    def solve(
        self, assumptions: Sequence[int] = (), conflicts: float = math.inf
    ) -> Engine[bool | None]:
        """As `Oracle.solve`; after False, `oracle.core()` holds the assumptions that clash."""
        # Not `yield from`: a caller that gives up must not close the loading for later ones.
        for work in self._loading:  # noqa: UP028
            yield work
        return (yield from self.oracle.solve(assumptions, conflicts))

    def world(self) -> Ints:
        """The state of each variable in the solution just found."""
        booleans = self.oracle.world(self._count)
        holds: Flags = booleans[np.abs(self.literals) - 1] == (self.literals > 0)
        return self._state[holds]

    def _load(self) -> Engine[None]:
        tables, oracle = self._tables, self.oracle
        domains = Clauses(self.state_start, self.literals)
        for states in domains.select(np.flatnonzero(tables.sizes != 2)).each():
            oracle.add(states)
            at_most_one(oracle, states)
            yield 3000 * len(states)
        if self._allowed is not None:
            oracle.add_each((-self.literals[~self._allowed, None]).tolist())
        forbidden, strides = np.flatnonzero(~is_possible(tables.values)), tables.strides()
        for first in range(0, len(forbidden), _ENTRIES_A_SLICE):
            entry = forbidden[first : first + _ENTRIES_A_SLICE]
            start, places, state = tables.states_of(entry, strides)
            negated = -self.literals[self.state_start[tables.scope[places]] + state]
            yield from oracle.load(Clauses(start, negated))


def possible_world(tables: Tables, seed: int = 0) -> Engine[Ints | None]:
    """Return a world that no table forbids, or None if there is none."""
    oracle = TableOracle(tables, seed=seed)
    return oracle.world() if (yield from oracle.solve()) else None
