"""A model's tables under many rows of evidence at once, with the row as one more variable.

A variable that every row observes is conditioned away: its tables get an axis for the row in its
place. Any other observed variable gets a table over itself and the row. The scopes are then the
same for all rows, so one plan serves them.
"""

from typing import Any, NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.problem.cases import Cases
from orand.problem.relevance import without_barren
from orand.runtime.arrays import (
    Flags,
    Ints,
    Ints2D,
    Numbers,
    full,
    ints,
    owners,
    runs,
    starts,
    zeros,
)
from orand.runtime.kernels import expect, kernel_of


class Subject(NamedTuple):
    """What a question is about, under the evidence that all rows share."""

    tables: Tables  # of logarithms or of costs
    allowed: Flags
    nothing: Any  # the entry that forbids
    wanted: Ints | None = None  # if given, the variables that are barren for these are left out
    kept: bool = False  # whether the wanted variables stay, though they are observed
    weighed: bool = False  # whether each wanted variable that stays has a table with the row


class _Picks(NamedTuple):
    """Where the entries of the tables with a row axis lie among the whole tables' values."""

    start: Ints  # of each table in `entry`
    entry: Ints  # for a row that observes the first state of everything
    move_start: Ints  # of each table in `column` and `stride`
    column: Ints
    stride: Ints


@kernel_of(int, float)
def _pick(values: Numbers, p: _Picks, states: Ints2D, shift: Ints, out: Numbers) -> None:
    count = len(shift)
    for table in range(len(p.start) - 1):
        for row in range(count):
            shift[row] = 0
        for move in range(p.move_start[table], p.move_start[table + 1]):
            seen, stride = states[p.column[move]], p.stride[move]
            for row in range(count):
                shift[row] += stride * seen[row]
        for k in range(p.start[table], p.start[table + 1]):
            source, target = values[p.entry[k] :], out[k * count : (k + 1) * count]
            for row in range(count):
                target[row] = source[np.uint64(shift[row])]


class Conditioned:
    """A subject's tables for a batch, over its `free` variables, in order, and then the row.

    Its tables are those that no row changes, those picked by the row, and those of the `weighed`
    variables. Every variable is in a table, and no scope is empty.
    """

    def __init__(self, subject: Subject, columns: Ints, some: Flags, every: Flags) -> None:
        """The arrays give each column's variable, and whether some or all rows observe it."""
        tables, allowed, self._nothing = subject.tables, subject.allowed, subject.nothing
        wanted = zeros(0) if subject.wanted is None else subject.wanted
        if subject.wanted is not None:
            tables, allowed = without_barren(tables, allowed, np.append(wanted, columns[some]))
        count, state_start = len(tables.sizes), starts(tables.sizes)
        left = np.add.reduceat(allowed, state_start[:-1], dtype=np.int64)
        self.columns, self.width, self._column = columns, count, full(count, -1)
        self._column[columns[some]] = np.flatnonzero(some)
        is_wanted = np.bincount(wanted, minlength=count) > 0
        staying = is_wanted & subject.kept
        merged = (np.bincount(columns[every], minlength=count) > 0) & ~staying
        fixed = (left == 1) & ((self._column < 0) | (tables.sizes == 1)) & ~staying & ~merged
        self._merged, self.free = np.flatnonzero(merged), np.flatnonzero(~merged & ~fixed)
        self._world = zeros(count)
        sole = np.flatnonzero(allowed & np.repeat(fixed, tables.sizes))
        self._world[fixed] = sole - state_start[:-1][fixed]
        weighed = (self._column >= 0) | (is_wanted & subject.weighed)
        self.weighed = np.flatnonzero(weighed[self.free])
        unused = np.bincount(tables.scope, minlength=count) == 0
        own = np.flatnonzero(~fixed & (unused | (left < tables.sizes)))
        self._split(tables.joined(self._restrictions(tables, allowed, own)), merged, fixed)
        sizes = tables.sizes[self.free[self.weighed]]
        self._weighed_column = np.repeat(self._column[self.free[self.weighed]], sizes)
        self._weighed_state = np.arange(sizes.sum()) - np.repeat(starts(sizes)[:-1], sizes)
        self.entries = len(self._picks.entry) + len(self._weighed_state)  # for each row

    def _restrictions(self, tables: Tables, allowed: Flags, variables: Ints) -> Tables:
        """Return a table of the allowed states of each variable, and a constant for the row."""
        start, states = runs(starts(tables.sizes), variables)
        values = np.where(np.append(allowed[states], True), 0, self._nothing)
        scope_start = np.append(np.arange(len(variables) + 1), len(variables))
        return Tables(tables.sizes, scope_start, variables, np.append(start, len(values)), values)

    def _split(self, tables: Tables, merged: Flags, fixed: Flags) -> None:
        gone, owner = merged | fixed, owners(tables.scope_start)
        cases = Cases(tables, np.flatnonzero(gone).tolist())
        entries = cases.places(self._world[gone].tolist())
        stays, moves = ~gone[tables.scope], merged[tables.scope]
        lengths = np.bincount(owner[stays], minlength=tables.number)
        counts = np.bincount(owner[moves], minlength=tables.number)
        places = Tables(
            tables.sizes[self.free],
            starts(lengths),
            self.free.searchsorted(tables.scope[stays]),
            cases.start,
            np.arange(len(tables.values)) if isinstance(entries, slice) else entries,
        )
        by_row = (counts > 0) | (lengths == 0)
        same, picked = (places.select(np.flatnonzero(flags)) for flags in (~by_row, by_row))
        self._values, self._same = tables.values, same._replace(values=tables.values[same.values])
        columns, strides = self._column[tables.scope[moves]], tables.strides()[moves]
        self._picks = _Picks(picked.start, picked.values, starts(counts[by_row]), columns, strides)
        self._picked = picked._replace(values=tables.values[:0])

    def scopes(self) -> Tables:
        """Return the scopes of the tables of a single row, without the row's variable."""
        return self._same._replace(values=self._values[:0]).joined(self._picked)

    def shaped(self, count: int) -> Tables:
        """Return the tables for so many rows, without their entries."""
        sizes, picked = np.append(self._same.sizes, count), self._picked
        lengths = np.append(np.diff(picked.scope_start), np.ones_like(self.weighed))
        scope = np.insert(
            np.append(picked.scope, self.weighed), starts(lengths)[1:], len(sizes) - 1
        )
        start = starts(count * np.append(np.diff(picked.start), sizes[self.weighed]))
        by_row = Tables(sizes, starts(lengths + 1), scope, start, self._values[:0])
        return self._same.joined(by_row)._replace(values=self._values[:0])

    def room(self, length: int) -> Numbers:
        """Return an array that `fill` can turn into the entries of the tables."""
        values = np.empty(length, self._values.dtype)
        values[: len(self._same.values)] = self._same.values
        return values

    def fill(self, values: Numbers, states: Ints) -> None:
        """Write the entries for rows whose `states` are given by column; -1 is unobserved."""
        count = states.shape[1]
        by_row = values[len(self._same.values) :][: self.entries * count]
        expect(2 * len(by_row))
        _pick(self._values, self._picks, states, zeros(count), by_row)
        if len(self.weighed):
            seen = np.vstack([states, full(count, -1)])[self._weighed_column]
            differs = (seen >= 0) & (seen != self._weighed_state[:, None])
            entries = np.array([0, self._nothing], values.dtype)
            entries.take(differs.view(np.uint8).ravel(), out=by_row[-differs.size :], mode="clip")

    def lifted(self, states: Ints, free: Ints | None = None) -> Ints:
        """Return each variable's state in each row, given the states of the free ones."""
        worlds = np.repeat(self._world[:, None], states.shape[1], axis=1)
        worlds[self._merged] = states[self._column[self._merged]]
        worlds[self.free] = ints(-1) if free is None else free
        return worlds
