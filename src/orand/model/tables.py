"""Many tables in a few flat arrays: how models hold their factors, and how kernels take them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from orand.runtime.arrays import (
    Ints,
    Numbers,
    distinct,
    grouped,
    ints,
    kept_runs,
    owners,
    runs,
    starts,
)


class Tables(NamedTuple):
    """Table t is `values[start[t]:start[t + 1]]`, over `scope[scope_start[t]:scope_start[t + 1]]`.

    The last variable of a scope changes fastest, and none appears in it twice. An empty scope has
    one entry.
    """

    sizes: Ints  # the number of states of each variable
    scope_start: Ints
    scope: Ints
    start: Ints
    values: Numbers

    @property
    def number(self) -> int:
        return len(self.start) - 1

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def scope_of(self, table: int) -> Ints:
        return self.scope[self.scope_start[table] : self.scope_start[table + 1]]

    def array(self, table: int) -> Numbers:
        """Return a view of one table, with an axis for each variable of its scope."""
        entries = self.values[self.start[table] : self.start[table + 1]]
        return entries.reshape(self.sizes[self.scope_of(table)])

    def table_at(self, entry: int | np.integer) -> int:
        """Return the table that an entry lies in."""
        return int(np.searchsorted(self.start, entry, side="right")) - 1

    def children(self) -> Ints:
        """Return the last variable of each scope, which is the child of a conditional table."""
        return self.scope[self.scope_start[1:] - 1]

    def select(self, chosen: Ints) -> "Tables":
        """Return a copy of the chosen tables, in that order."""
        scopes = kept_runs(self.scope_start, self.scope, chosen)
        return Tables(self.sizes, *scopes, *kept_runs(self.start, self.values, chosen))

    def joined(self, other: "Tables") -> "Tables":
        """Return these tables and then the other's, whose variables must begin with these."""
        return Tables(
            other.sizes,
            np.concatenate([self.scope_start[:-1], other.scope_start + len(self.scope)]),
            np.concatenate([self.scope, other.scope]),
            np.concatenate([self.start[:-1], other.start + len(self.values)]),
            np.concatenate([self.values, other.values]),
        )

    def compacted(self) -> tuple["Tables", Ints]:
        """Return the tables over the variables that they mention, and the old index of each."""
        variables = distinct(self.scope)
        scope = variables.searchsorted(self.scope)
        return self._replace(sizes=self.sizes[variables], scope=scope), variables

    def incidence(self) -> tuple[Ints, Ints, Ints]:
        """Return, grouped by variable: starts, the tables that mention it, and its places in
        `scope`.
        """
        start, places = grouped(self.scope, len(self.sizes))
        return start, owners(self.scope_start)[places], places

    def strides(self) -> Ints:
        """Return, for each place in `scope`, how far a step of its variable moves in its table."""
        result = np.ones(len(self.scope), np.int64)
        live = np.flatnonzero(self.scope_start[1:] - self.scope_start[:-1] > 1)
        first, place = self.scope_start[live], self.scope_start[live + 1] - 1
        while len(place):
            result[place - 1] = result[place] * self.sizes[self.scope[place]]
            further = place - 1 > first
            first, place = first[further], place[further] - 1
        return result

    def states_of(self, entries: Ints, strides: Ints | None = None) -> tuple[Ints, Ints, Ints]:
        """Return a run for each of these entries: its table's places in `scope`, and its states."""
        table = np.searchsorted(self.start, entries, side="right") - 1
        start, places = runs(self.scope_start, table)
        offset = (entries - self.start[table])[owners(start)]
        strides = self.strides() if strides is None else strides
        return start, places, offset // strides[places] % self.sizes[self.scope[places]]

    def entries_at(self, world: Ints, strides: Ints | None = None) -> Numbers:
        """Return each table's entry in a world. A caller that asks often passes the `strides`."""
        strides = self.strides() if strides is None else strides
        steps = starts(strides * world[self.scope])[self.scope_start]
        return self.values[self.start[:-1] + steps[1:] - steps[:-1]]


def pack(
    sizes: Ints, factors: Iterable[tuple[Sequence[int] | Ints, Numbers]], dtype: DTypeLike
) -> Tables:
    """Return flat tables from pairs of a scope and an array."""
    pairs = list(factors)
    return Tables(
        sizes,
        starts([len(scope) for scope, _ in pairs]),
        ints([variable for scope, _ in pairs for variable in scope]),
        starts([array.size for _, array in pairs]),
        np.concatenate([np.empty(0, dtype), *(array.ravel() for _, array in pairs)], dtype=dtype),
    )


def filled(sizes: Ints, scope_start: Ints, scope: Ints, value: ArrayLike) -> Tables:
    """Return tables over these scopes, with one value in every entry."""
    lengths = np.ones(len(scope_start) - 1, np.int64)
    np.multiply.at(lengths, owners(scope_start), sizes[scope])
    return Tables(sizes, scope_start, scope, starts(lengths), np.full(lengths.sum(), value))


NO_TABLES = pack(ints([]), [], np.int64)
