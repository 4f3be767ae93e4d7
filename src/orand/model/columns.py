"""Long columns of an answer, in a few bytes a cell."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np

from orand.model.states import State
from orand.runtime.arrays import Flags, Numbers
from orand.runtime.lazy import cached_property

NO_NUMBER = np.iinfo(np.int64).min

_BLOCK = 1 << 13
_SHOWN = 6  # cells in a repr


class LazyColumn(Sequence[Any]):
    """A column whose cells are made when they are asked for. A slice of it is a list."""

    @abstractmethod
    def _part(self, rows: slice) -> list[Any]: ...

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._part(index)
        row = range(len(self))[index]
        return self._part(slice(row, row + 1))[0]

    def __iter__(self) -> Iterator[Any]:
        blocks = (self[first : first + _BLOCK] for first in range(0, len(self), _BLOCK))
        return itertools.chain.from_iterable(blocks)


class Cells(LazyColumn):
    """Reads like a list of text, numbers and None, and a slice of it is one.

    With `labels`, the values are places in them. Otherwise they are the cells themselves, with NaN
    or NO_NUMBER for None; `digits` makes text of whole numbers. With `places`, cell k is
    `values[places[k]]`. With `states`, the labels are their names, and it reads as the states.
    """

    # As a dataclass it would be taken for a record, by Polars and by `dataclasses.asdict`.
    def __init__(
        self,
        values: Numbers,
        labels: Sequence[str | None] | None = None,
        *,
        digits: bool = False,
        places: Numbers | None = None,
        states: tuple[State, ...] | None = None,
    ) -> None:
        self.values, self.labels, self.states = values, labels, states
        self.digits, self.places = digits, places

    def with_states(self, states: tuple[State, ...] | None) -> "Cells":
        """Return the same column, read as these states or, with None, as their names."""
        values, labels = self.values, self.labels
        return Cells(values, labels, digits=self.digits, places=self.places, states=states)

    def without(self, struck: Flags, label: str | None = None) -> "Cells":
        """Return the column with None, or this label, in place of the `struck` cells."""
        values, labels = self.stored(), self.labels
        if labels is not None:
            blank: Any = np.array(len(labels), np.min_scalar_type(len(labels)))
            labels = [*labels, label]
        else:
            blank = {"f": np.nan, "O": None}.get(self.kind, NO_NUMBER)
        values = np.where(struck, blank, values)
        return Cells(values, labels, digits=self.digits, states=self.states)

    @cached_property
    def state_of_label(self) -> list[int]:
        """The place of each label among `states`, and -1 for None."""
        places = {str(state): place for place, state in enumerate(self.states or ())}
        return [-1 if label is None else places[label] for label in self.labels or ()]

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "Cells":
        """Return a list of cells in the most compact form that holds them."""
        kinds = set(map(type, cells)) - {type(None)}
        if kinds <= {float, np.float64}:
            return cls(np.array(cells, np.float64))
        if kinds == {str}:
            code = dict(zip(dict.fromkeys(cells), itertools.count()))
            return cls(np.array([code[cell] for cell in cells]), list(code))
        if kinds == {int} and all(abs(cell or 0) < 2**63 for cell in cells):
            return cls(np.array([NO_NUMBER if cell is None else cell for cell in cells], np.int64))
        return cls(np.array(cells, object))

    @property
    def kind(self) -> str:
        """One of "labels", "digits", and NumPy's "f", "i" and "O"."""
        if self.labels is not None:
            return "labels"
        return "digits" if self.digits else self.values.dtype.kind

    def __len__(self) -> int:
        return len(self.values if self.places is None else self.places)

    def stored(self, part: slice = slice(None)) -> Numbers:
        """Return the stored value of each cell in a part of the column."""
        return self.values[part if self.places is None else self.places[part]]

    def _part(self, rows: slice) -> list[Any]:
        values = self.stored(rows)
        if self.states is not None:
            states, places = (*self.states, None), self.state_of_label
            return [states[places[code]] for code in values.tolist()]
        if self.labels is not None:
            if len(self.labels) > len(values):
                return list(map(self.labels.__getitem__, values.tolist()))
            values = np.array(self.labels, object).take(values)
        cells: list[Any] = values.tolist()
        if values.dtype != object:
            cells = list(map(str, cells)) if self.digits else cells
            missing = np.isnan(values) if self.kind == "f" else values == NO_NUMBER
            for row in np.flatnonzero(missing).tolist():
                cells[row] = None
        return cells

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Numbers:
        """Return the cells as an array, in which a missing float is NaN."""
        return np.array(self.stored() if self.kind == "f" else self[:], dtype)

    def __eq__(self, other: object) -> bool:
        return self[:] == other[:] if isinstance(other, Cells | list) else NotImplemented

    def __repr__(self) -> str:
        shown = [*map(repr, self[:_SHOWN]), *["..."] * (len(self) > _SHOWN)]
        return f"[{', '.join(shown)}]"


def as_names(column: Sequence[Any]) -> Sequence[Any]:
    """Return the column with its states as their names, which is how they are printed."""
    return column.with_states(None) if isinstance(column, Cells) else column
