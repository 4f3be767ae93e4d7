"""Where the tables that a step of a series multiplies by lie, in one array of values.

The array holds the model's entries, the number 1, a lone 1 among zeros, and then the derived
tables: products of the model's, or copies with their axes in another order.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.series.frontier import Factor, Roles, Scope, Stage
from orand.model.networks import logarithm
from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints

# A table lies at a fixed place from an origin, and the sweeps move the origins along the series.
# They are the start of the array; the same, as the observed states move it; the messages of this
# step and of the one before; the futures of both; and this step's line of the sheet.
FIXED, MOVED, LINE, LINE_BEFORE, FUTURES, FUTURES_BEFORE, SHEET = range(7)


class Operand(NamedTuple):
    """One of the three tables of a small step."""

    origin: int
    place: int
    strides: dict[int, int]  # by hidden variable
    moves: tuple[tuple[int, int, int], ...] = ()  # of each observed axis: column, lag and stride
    guard: int = 0  # 2c + 2 if it serves only where column c has a state, and 2c + 3 at its gaps


class Factors:
    """The layout of the array, which grows with each table that is derived."""

    def __init__(self, tables: Tables, roles: Roles) -> None:
        self._tables, self._roles = tables, roles
        self.sizes: list[int] = tables.sizes.tolist()
        self.one = Operand(FIXED, len(tables.values), {})
        self._constants = np.zeros(2 * max(self.sizes))
        self._constants[:: max(self.sizes)] = 1
        self._derived: list[Ints] = []  # [table, entry]: the places of the entries multiplied
        self.size = self.one.place + len(self._constants)

    def values(self, entries: Floats, in_logarithms: bool) -> Floats:
        """Return the array, given the model's entries as weights."""
        given = np.append(entries, self._constants)
        given, product = (logarithm(given), np.add) if in_logarithms else (given, np.multiply)
        return np.concatenate([given, *(product.reduce(given.take(own)) for own in self._derived)])

    def counts(self, expected: Floats) -> Floats:
        """Return the expected counts of the model's entries, given those of the array's."""
        counts, begin = expected[: self.one.place].copy(), self.one.place + len(self._constants)
        for places in self._derived:
            for own in places:
                np.add.at(counts, own, expected[begin : begin + len(own)])
            begin += places.shape[1]
        return counts

    def entries(self, scope: Scope) -> int:
        return math.prod(self.sizes[v] for v in scope)

    def strides(self, scope: Scope) -> dict[int, int]:
        return {v: self.entries(scope[k + 1 :]) for k, v in enumerate(scope)}

    def of_stage(self, stage: Stage) -> list[Operand]:
        """Return what a stage multiplies by: one table, or one for states and one for gaps."""
        child, roles = stage.child, self._roles
        if not stage.factor and child in roles.likelihoods:
            return [Operand(SHEET, roles.likelihoods[child], {child: 1})]
        table = self._placed(stage.factor) if stage.factor else self.one
        column = roles.columns.get(child)
        if column is None or child in roles.always or (stage.factor and child in stage.after):
            return [table]
        if stage.factor:
            strides = dict(table.strides)
            seen = table._replace(moves=(*table.moves, (column, 0, strides.pop(child))))
        else:  # The window moves over the lone 1 until that lies at the observed state.
            lone = self.one.place + len(self._constants) // 2
            seen, strides = Operand(MOVED, lone, {}, ((column, 0, -1),)), {child: 1}
        guard = 2 * column + 2
        return [seen._replace(strides=strides, guard=guard), table._replace(guard=guard + 1)]

    def _placed(self, factor: Factor) -> Operand:
        tables, count = self._tables, len(self.sizes) // 2
        scopes = [tuple(tables.scope_of(table).tolist()) for table in factor.tables]
        place = int(tables.start[factor.tables[0]])
        if scopes != [factor.scope]:
            places = np.empty([len(scopes), *(self.sizes[v] for v in factor.scope)], np.int64)
            for own, table, scope in zip(places, factor.tables, scopes):
                entries = np.arange(*tables.start[table : table + 2])
                last = [factor.scope.index(v) for v in scope]
                first = [axis for axis in range(own.ndim) if axis not in last]
                own.transpose(first + last)[...] = entries.reshape(tables.array(table).shape)
            self._derived.append(places.reshape(len(scopes), -1))
            place, self.size = self.size, self.size + places[0].size
        strides, columns = self.strides(factor.scope), self._roles.columns
        seen = [v for v in factor.scope if v % count in self._roles.always]
        moves = tuple((columns[v % count], v // count, strides.pop(v)) for v in seen)
        return Operand(MOVED, place, strides, moves)
