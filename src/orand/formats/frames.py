"""The columns of an answer as a data frame, in which states have the types that they came with."""

import datetime
from collections.abc import Mapping, Sequence
from types import ModuleType, NoneType
from typing import Any

import narwhals as nw
import numpy as np

from orand.model.columns import Cells
from orand.model.states import Levels

# What Polars and Arrow can hold. Any other state, such as an interval, goes by its name.
_COLUMNAR = (bool, int, float, str, datetime.date, datetime.time, datetime.timedelta)
_MOST_BLOCKS = 50  # pandas warns of a frame with over 100 arrays of its own


def frame_from(columns: Mapping[str, Sequence[Any]], library: ModuleType, copy: bool = True) -> Any:
    """A data frame of pandas, Polars or PyArrow. Without `copy`, it may share their arrays."""
    backend = nw.Implementation.from_native_namespace(library)
    if backend.is_pandas_like():
        arrays = {name: _for_pandas(own, library) for name, own in columns.items()}
        return library.DataFrame(arrays, copy=copy or len(arrays) > _MOST_BLOCKS)
    series = {name: _series(name, column, backend) for name, column in columns.items()}
    natives = {name: each.to_native() for name, each in series.items()}
    return library.DataFrame(natives) if backend.is_polars() else library.table(natives)


def _for_pandas(column: Sequence[Any], pandas: Any) -> Any:
    if not isinstance(column, Cells):
        return column[:]
    if column.labels is None:
        return column.stored() if column.kind == "f" else column[:]
    if (states := column.states) is None:
        return pandas.Series(list(column.labels)).array.take(column.stored())
    places, stored = np.array(column.state_of_label), column.stored()
    if isinstance(states, Levels):
        return pandas.Categorical.from_codes(places[stored], list(states), states.ordered)
    if places.tolist() == [*range(len(places))] == [*states] and {*map(type, states)} == {int}:
        return stored.astype(np.int64, copy=False)  # The states are their own numbers.
    codes, distinct = places.take(stored), pandas.Series(list(states))
    if distinct.dtype.kind in "biu" and (codes < 0).any():
        distinct = distinct.convert_dtypes()  # NumPy's types have no missing value.
    return distinct.array.take(codes, allow_fill=True)


def _series(name: str, column: Sequence[Any], backend: Any) -> Any:
    if isinstance(column, Cells) and column.labels is not None:
        every = Cells(np.arange(len(column.labels)), column.labels, states=column.states)
        distinct, dtype = _of_one_type(every[:]), None
        if all(isinstance(cell, str | NoneType) for cell in distinct):
            listed = isinstance(column.states, Levels) and backend.is_polars()
            dtype = nw.Enum(map(str, column.states or ())) if listed else nw.String()
        series = nw.new_series(name, distinct, dtype, backend=backend)
        return series[column.stored().astype(np.int64)]
    if isinstance(column, Cells) and column.kind == "f":
        return nw.new_series(name, column.stored(), backend=backend).fill_nan(None)
    return nw.new_series(name, _of_one_type(list(column[:])), backend=backend)


def _of_one_type(cells: list[Any]) -> list[Any]:
    """The cells as they are if one column can hold them, or else as floats or as text."""
    kinds = set(map(type, cells)) - {NoneType}
    if len(kinds) <= 1 and all(issubclass(kind, _COLUMNAR) for kind in kinds):
        return cells
    common = float if kinds <= {int, float, np.float64} else str
    return [None if cell is None else common(cell) for cell in cells]
