"""A user's table of cases as the states of each variable, with the gaps marked, and as weights."""

import dataclasses
import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from orand.formats.rows import (
    MISSING_MARKS,
    Column,
    Rows,
    is_frame,
    read_rows,
    rows_of_columns,
    rows_of_frame,
)
from orand.model.errors import InputError, suggestion
from orand.model.states import Interval, Meaning, State, meaning_of
from orand.model.variables import Variables
from orand.runtime.arrays import Floats, Numbers


def cases_of(
    rows: Rows, names: list[str], known: Mapping[str, Any], hidden: Collection[str]
) -> tuple[Variables, Numbers]:
    """Return the variables, and a line for each with its state in every row, or -1 for a gap.

    The states of a variable that are not `known` come from its column.
    """
    for name in {*known, *hidden}.difference(names):
        raise InputError(f"the structure has no variable {name!r}{suggestion(name, names)}")
    for name in set(hidden) - known.keys():
        fault = f"give the hidden variable {name!r} its states, or their number"
        raise InputError(f"{fault}: {{{name!r}: 2}}")
    rows = _columns_of(rows, [name for name in names if name not in hidden])
    seen = {own.heading: _seen(rows, own) for own in rows.columns if own.heading not in known}
    variables = Variables.of({name: known[name] if name in known else seen[name] for name in names})
    rows, _, fault_in_a_cell = rows.matched(variables)
    if fault_in_a_cell:
        raise fault_in_a_cell
    return variables, rows.states(variables, variables.sizes)


def weights_of(rows: Rows, weights: str | Iterable[float] | None) -> Floats:
    """Return the weight of each row, from the heading of a column or from the numbers."""
    if weights is None:
        return np.ones(rows.count)
    if isinstance(weights, str):
        if all(own.heading.casefold() != weights.casefold() for own in rows.columns):
            hint = suggestion(weights, (own.heading for own in rows.columns))
            raise rows.error(f"the data has no column {weights!r} of weights{hint}", -1)
        column = _columns_of(rows, [weights]).columns[0]
    elif isinstance(weights, Iterable):
        column = rows_of_columns({"weights": weights}).columns[0]
    else:
        raise InputError("weights must be the heading of a column, or a number for each row")
    if len(column.codes) != rows.count:
        raise InputError(f"there are {len(column.codes):,} weights for {rows.count:,} rows")
    numbers: Floats = np.array([_number(cell) for cell in column.cells], np.float64)[column.codes]
    if len(wrong := np.flatnonzero(~((numbers >= 0) & (numbers < 1e100)))):
        cell = column.cells[column.codes[wrong[0]]]
        raise rows.error(f"a weight must be a finite number from 0, not {cell!r}", int(wrong[0]))
    return numbers


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def rows_of(data: Any) -> Rows:
    if isinstance(data, Rows):
        return data
    if isinstance(data, str | os.PathLike):
        return read_rows(data)
    if is_frame(data):
        return rows_of_frame(data)
    if isinstance(data, Mapping):
        return rows_of_columns(data)
    raise InputError("the data must be a CSV file, a data frame or a dict of columns")


def _columns_of(rows: Rows, names: list[str]) -> Rows:
    """Return exactly one column for each name, in their order."""
    exact: dict[str, list[Column]] = {}
    alike: dict[str, list[Column]] = {}
    wanted = set(names)
    for column in rows.columns:
        exact.setdefault(column.heading, []).append(column)
        if column.heading not in wanted:
            alike.setdefault(column.heading.removeprefix("'").casefold(), []).append(column)
    columns = []
    for name in names:
        if not (found := exact.get(name) or alike.pop(name.casefold(), [])):
            fault = f"the data has no column for the variable {name!r}{suggestion(name, exact)}"
            raise rows.error(f"{fault} (one that is never observed must be listed as hidden)", -1)
        if len(found) > 1:
            raise rows.error(f"the data has several columns for the variable {name!r}", -1)
        columns.append(found[0]._replace(heading=name))
    return dataclasses.replace(rows, columns=columns, unheaded={})


def _seen(rows: Rows, column: Column) -> Sequence[State]:
    """Return a column's categories, or else its cells, sorted. Two spellings of one are refused."""
    if column.levels is not None:
        return column.levels
    meanings: dict[Meaning, str] = {}
    for code, cell in enumerate(column.cells):
        if cell.casefold() in MISSING_MARKS:
            continue
        if (earlier := meanings.setdefault(meaning_of(cell), cell)) != cell:
            doubt = f"{cell!r} in the column {column.heading!r} may mean {earlier!r}"
            message = f"{doubt}; list its states in states="
            raise rows.error(message, int((column.codes == code).argmax()))
    if not meanings.keys() - {""}:
        raise rows.error(f"the column {column.heading!r} is empty; list its states in states=", -1)
    values = dict(zip(column.cells, column.values))
    return [values[meanings[meaning]] for meaning in sorted(meanings, key=_rank) if meaning != ""]


def _rank(meaning: Meaning) -> tuple[Any, ...]:
    """Numbers and intervals come in their order, and then words in theirs."""
    if isinstance(meaning, Interval):
        return 0, meaning.low, meaning.high
    return (1, meaning) if isinstance(meaning, str) else (0, meaning, meaning)
