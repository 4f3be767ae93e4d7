"""Tables cut down to the states that are still possible.

A state goes if the evidence rules it out or some table has only zeros for it (generalised arc
consistency; Mackworth, 1977). A variable left with one state goes too. Every world of nonzero
weight survives with its weight, so this is right for every question.
"""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.problem.settings import settings
from orand.runtime.arrays import Flags, Floats, Ints, Numbers, ints, owners, starts, zeros
from orand.runtime.kernels import expect, helper, kernel_of
from orand.runtime.stopping import heed


def fixed_at(sizes: Ints, is_fixed: Flags, world: Ints | int = 0) -> Flags:
    """Return the states that are allowed once some variables are fixed as in a world."""
    allowed = np.repeat(~is_fixed, sizes)
    allowed[(starts(sizes)[:-1] + world)[is_fixed]] = True
    return allowed


class _Pruning(NamedTuple):
    state_start: Ints
    table_start: Ints  # of each variable's run in `table`
    table: Ints
    queue: Ints  # a ring of tables to revise
    queued: Flags
    restrictive: Flags  # whether a table has a zero; no other can remove a state
    supported: Flags
    digits: Ints
    cursor: Ints  # the head of the queue, and how many wait in it


@helper
def _mark_supports(tables: Tables, possible: Flags, allowed: Flags, p: _Pruning, t: int) -> None:
    """Flag each state that is in some possible entry of a table whose states are all allowed."""
    scope = tables.scope[tables.scope_start[t] : tables.scope_start[t + 1]]
    last = len(scope) - 1
    base, width = p.state_start[scope[last]], tables.sizes[scope[last]]
    barred = 0  # how many of the row's other states are no longer allowed
    for k in range(last):
        p.digits[k] = p.state_start[scope[k]]
        barred += not allowed[p.digits[k]]
    for row in range(tables.start[t], tables.start[t + 1], width):
        if barred == 0:
            found = False
            for state in range(width):
                if possible[row + state] and allowed[base + state]:
                    p.supported[base + state] = found = True
            if found:
                for k in range(last):
                    p.supported[p.digits[k]] = True
        for k in range(last - 1, -1, -1):
            barred -= not allowed[p.digits[k]]
            carry = p.digits[k] + 1 == p.state_start[scope[k] + 1]
            p.digits[k] = p.state_start[scope[k]] if carry else p.digits[k] + 1
            barred += not allowed[p.digits[k]]
            if not carry:
                break


@kernel_of(int)
def _prune(tables: Tables, possible: Flags, allowed: Flags, p: _Pruning, allowance: int) -> bool:
    """Revise queued tables for an allowance of work; return False if a domain empties."""
    head, waiting = p.cursor[0], p.cursor[1]
    while waiting and allowance > 0:
        t = p.queue[head]
        allowance -= 40 + 2 * (tables.start[t + 1] - tables.start[t])
        head, waiting = (head + 1) % len(p.queue), waiting - 1
        _mark_supports(tables, possible, allowed, p, t)
        for place in range(tables.scope_start[t], tables.scope_start[t + 1]):
            variable = tables.scope[place]
            left, lost = False, False
            for state in range(p.state_start[variable], p.state_start[variable + 1]):
                lost = lost or (allowed[state] and not p.supported[state])
                allowed[state] = p.supported[state]
                left = left or allowed[state]
                p.supported[state] = False
            if not left:
                return False
            if lost:
                for k in range(p.table_start[variable], p.table_start[variable + 1]):
                    other = p.table[k]
                    if p.restrictive[other] and not p.queued[other]:
                        p.queued[other] = True
                        p.queue[(head + waiting) % len(p.queue)] = other
                        waiting += 1
        p.queued[t] = False
    p.cursor[0], p.cursor[1] = head, waiting
    return True


def prune(tables: Tables, possible: Flags, allowed: Flags) -> bool:
    """Clear the `allowed` states that no `possible` entry supports.

    Return False if some variable is left with no state.
    """
    if possible.all():
        return True
    expect(8 * len(possible))
    arities = np.diff(tables.scope_start)
    restrictive = ~np.logical_and.reduceat(possible, tables.start[:-1]) & (arities > 0)
    first = np.flatnonzero(restrictive)
    queue = zeros(tables.number)
    queue[: len(first)] = first
    table_start, table, _ = tables.incidence()
    state = _Pruning(
        starts(tables.sizes),
        table_start,
        table,
        queue,
        restrictive.copy(),
        restrictive,
        np.zeros_like(allowed),
        zeros(arities.max()),
        ints([0, len(first)]),
    )
    shape = tables._replace(values=zeros(0))  # so that weights and costs share compiled code
    while state.cursor[1]:
        if not _prune(shape, possible, allowed, state, settings.slice):
            return False
    return True


@kernel_of(int)
def _copy_entries(
    tables: Tables, chosen: Ints, kept_start: Ints, kept: Ints, start: Ints, values: Ints
) -> None:
    """Write the entries of the chosen tables whose states are all kept."""
    for number in range(len(chosen)):
        t, out = chosen[number], values[start[number] : start[number + 1]]
        out[0] = 0
        length = 1
        for place in range(tables.scope_start[t], tables.scope_start[t + 1]):
            variable = tables.scope[place]
            states = kept[kept_start[variable] : kept_start[variable + 1]]
            for k in range(length - 1, -1, -1):
                base = out[k] * tables.sizes[variable]
                for j in range(len(states)):
                    out[k * len(states) + j] = base + states[j]
            length *= len(states)
        for k in range(length):
            out[k] = tables.values[tables.start[t] + out[k]]


class Restriction(NamedTuple):
    """The variables and states of some tables that are kept, and the way back to the others."""

    state_start: Ints  # of the original variables
    variables: Ints  # the original index of each variable that has several states left
    kept_start: Ints  # for each original variable, its run in `kept`
    kept: Ints  # original states

    @classmethod
    def of(cls, sizes: Ints, allowed: Flags) -> "Restriction":
        state_start = starts(sizes)
        kept_start = starts(allowed)[state_start]
        heed()
        kept = np.flatnonzero(allowed) - state_start[owners(kept_start)]
        return cls(state_start, np.flatnonzero(np.diff(kept_start) > 1), kept_start, kept)

    def apply(self, tables: Tables) -> Tables:
        """Return the same tables, in order, over the kept variables. Some may be constants."""
        if self._keeps_all:
            return tables
        return self._cut(tables, *self._shapes(tables), np.arange(tables.number))

    def split(self, tables: Tables) -> tuple[Tables, Numbers]:
        """Return the tables of `apply` that have a scope, and the values of the others."""
        if self._keeps_all and (tables.scope_start[1:] > tables.scope_start[:-1]).all():
            return tables, tables.values[:0]
        scope_start, scope, lengths = self._shapes(tables)
        constants = np.flatnonzero(lengths == 1)
        scoped = self._cut(tables, scope_start, scope, lengths, np.flatnonzero(lengths > 1))
        return scoped, self._values(tables, constants, np.arange(len(constants) + 1))

    def entries(self, tables: Tables) -> int:
        """Return the number of entries that `apply` would leave."""
        return int(self._lengths(tables).sum())

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    @property
    def _keeps_all(self) -> bool:
        every_state = len(self.kept) == self.state_start[-1]
        return every_state and len(self.variables) == len(self.state_start) - 1

    def _lengths(self, tables: Tables) -> Ints:
        heed()
        lengths = np.ones(tables.number, np.int64)
        np.multiply.at(lengths, owners(tables.scope_start), np.diff(self.kept_start)[tables.scope])
        heed()
        return lengths

    def _shapes(self, tables: Tables) -> tuple[Ints, Ints, Ints]:
        """Return the starts of the new scopes, the scopes, and each table's number of entries."""
        counts, lengths = np.diff(self.kept_start), self._lengths(tables)
        stays = counts[tables.scope] > 1
        return starts(stays)[tables.scope_start], starts(counts > 1)[tables.scope[stays]], lengths

    def _cut(
        self, tables: Tables, scope_start: Ints, scope: Ints, lengths: Ints, chosen: Ints
    ) -> Tables:
        """Return the chosen tables over the kept states. Only constants may be left out."""
        sizes, start = np.diff(self.kept_start)[self.variables], starts(lengths[chosen])
        scope_start = np.append(scope_start[chosen], len(scope))
        return Tables(sizes, scope_start, scope, start, self._values(tables, chosen, start))

    def _values(self, tables: Tables, chosen: Ints, start: Ints) -> Numbers:
        if start[-1] == len(tables.values):
            return tables.values
        expect(3 * start[-1] + 30 * len(chosen))
        values = np.empty(start[-1], np.int64)
        bits = tables._replace(values=tables.values.view(np.int64))  # of weights or of costs
        _copy_entries(bits, chosen, self.kept_start, self.kept, start, values)
        return values.view(tables.values.dtype)

    def lift(self, world: Ints) -> Ints:
        """Return an assignment of the kept variables as one of all the original variables."""
        place = self.kept_start[:-1].copy()
        place[self.variables] += world
        return self.kept[place]

    def lift_worlds(self, worlds: Numbers, out: Numbers) -> None:
        """Write assignments of the kept variables, a column each, as ones of all the variables."""
        out[:] = self.kept[self.kept_start[:-1], None]
        out[self.variables] = worlds
        is_narrowed = np.diff(self.kept_start) < np.diff(self.state_start)
        narrowed = self.variables[is_narrowed[self.variables]]
        for some in np.array_split(narrowed, 1 + len(narrowed) * worlds.shape[1] // 2**16):
            out[some] = self.kept[self.kept_start[some, None] + out[some]]

    def nearest(self, world: Ints) -> Ints:
        """Return a world of all variables as one of those kept. A lost state becomes the next."""
        owner = owners(self.kept_start)
        place = np.searchsorted(self.state_start[owner] + self.kept, self.state_start[:-1] + world)
        state: Ints = np.minimum(place, self.kept_start[1:] - 1) - self.kept_start[:-1]
        return state[self.variables]

    def lift_states(self, values: Floats) -> Floats:
        """Return probabilities of the kept variables' states as those of all original states."""
        owner = owners(self.kept_start)
        kept_values = np.ones(len(self.kept))
        kept_values[(np.diff(self.kept_start) > 1)[owner]] = values
        result = np.zeros(self.state_start[-1])
        result[self.state_start[owner] + self.kept] = kept_values
        return result
