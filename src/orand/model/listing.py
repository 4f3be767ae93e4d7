"""Columns that are made a block at a time, for answers about a million variables or worlds."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from orand.model.columns import Cells, LazyColumn
from orand.model.variables import Variables
from orand.runtime.arrays import Ints, Numbers, full, ints
from orand.runtime.lazy import cached_property

BLOCK = 1 << 13  # cells that are made and printed at a time


def blocks(count: int, step: int = BLOCK) -> Iterator[slice]:
    """Return slices that cover `count` cells, `step` at a time."""
    return (slice(first, min(first + step, count)) for first in range(0, count, step))


def unused(heading: str, variables: Variables) -> str:
    """Return the heading, with underscores added until no variable has that name."""
    while heading in variables:
        heading += "_"
    return heading


def first_worlds(sizes: Sequence[int], count: int) -> Numbers:
    """Return a line for each of the first combinations of states, the last changing fastest."""
    states, rest = np.empty((count, len(sizes)), np.int32, order="F"), np.arange(count)
    for place, size in reversed(list(enumerate(sizes))):
        rest, states[:, place] = np.divmod(rest, size)
    return states


class Computed(LazyColumn):
    """A column whose cells a function makes."""

    def __init__(self, count: int, cells: Callable[[slice], list[Any]]) -> None:
        self._count, self._cells = count, cells

    def __len__(self) -> int:
        return self._count

    def _part(self, rows: slice) -> list[Any]:
        return self._cells(rows)


class Worlds(Mapping[str, Sequence[Any]]):
    """A column for each variable and a row for each world, between other columns.

    There may be a million of either, so rows are made whole, and a column only on demand.
    """

    def __init__(
        self,
        variables: Variables,
        states: Numbers,
        chosen: Ints | None = None,
        before: Mapping[str, Sequence[Any]] = {},
        after: Mapping[str, Sequence[Any]] = {},
    ) -> None:
        """`states` has a line for each world and a column for each `chosen` variable. The columns
        `before` and `after` those must not have a variable's name.
        """
        self._variables, self._states = variables, states
        self._chosen = np.arange(len(variables)) if chosen is None else chosen
        self._before, self._after = before, after

    def __len__(self) -> int:
        return len(self._before) + len(self._chosen) + len(self._after)

    def __iter__(self) -> Iterator[str]:
        names = self._variables.each_name(self._chosen.data)
        return itertools.chain(self._before, names, self._after)

    def __getitem__(self, heading: str) -> Sequence[Any]:
        for others in (self._before, self._after):
            if heading in others:
                return others[heading]
        variables = self._variables
        if heading not in variables or self._places[variable := variables.index(heading)] < 0:
            raise KeyError(heading)
        values = variables.values(variable) if variable in variables.typed else None
        codes = self._states[:, self._places[variable]]
        return Cells(codes, variables.states(variable), states=values)

    def lines(self, rows: slice, text: Callable[[Sequence[Any]], Sequence[Any]]) -> list[list[Any]]:
        """Return these rows as lists of cells, which `text` converts a column at a time."""
        states = self._states[rows]
        cells = np.empty((len(states), len(self)), object)
        labels, first = self._labels
        own = slice(len(self._before), len(self) - len(self._after))
        cells[:, own] = np.array(text(labels), object)[first + states]
        for place, column in enumerate(self._before.values()):
            cells[:, place] = text(column[rows])
        for place, column in enumerate(self._after.values(), own.stop):
            cells[:, place] = text(column[rows])
        return cells.tolist()

    @cached_property
    def _places(self) -> Ints:
        places = full(len(self._variables), -1)
        places[self._chosen] = np.arange(len(self._chosen))
        return places

    @cached_property
    def _labels(self) -> tuple[list[str], Ints]:
        """Each distinct list of states once, end to end, and where each variable's begins."""
        labels: list[str] = []
        known: dict[tuple[str, ...], int] = {}
        first = []
        for states in self._variables.each_states(self._chosen.data):
            first.append(known.setdefault(states, len(labels)))
            labels += states if first[-1] == len(labels) else ()
        return labels, ints(first)
