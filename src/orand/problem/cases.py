"""The same tables under one assignment after another of some of their variables."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from orand.model.tables import Tables
from orand.problem.restriction import Restriction, fixed_at
from orand.runtime.arrays import Ints, full, owners


class Cases:
    """Conditioned tables keep their scopes, in which the fixed variables have one state."""

    def __init__(self, tables: Tables, fixed: list[int]) -> None:
        self._sizes: list[int] = tables.sizes[fixed].tolist()
        self.start, self._first = tables.start, None
        if not fixed:
            return
        column = full(len(tables.sizes), -1)
        column[fixed] = np.arange(len(fixed))
        numbered = tables._replace(values=np.arange(tables.start[-1]))
        first = Restriction.of(tables.sizes, fixed_at(tables.sizes, column >= 0)).apply(numbered)
        self.start, self._first = first.start, first.values
        places = np.flatnonzero(column[tables.scope] >= 0)
        self._column, self._stride = column[tables.scope[places]], tables.strides()[places]
        self._table = owners(tables.scope_start)[places]

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return itertools.product(*map(range, self._sizes))

    def places(self, states: Sequence[int]) -> Ints | slice:
        """Where the entries of the conditioned tables lie among the values of the whole ones."""
        if self._first is None:
            return slice(None)
        moves = self._stride * np.array(states)[self._column]
        shift = np.bincount(self._table, moves, len(self.start) - 1).astype(np.int64)
        places: Ints = self._first + np.repeat(shift, np.diff(self.start))
        return places
