"""A user's time series, or a list of them, in a dynamic network's terms.

A column named by a variable holds its states. Columns named `variable=state`, one for each state,
hold its likelihoods. An empty cell is unobserved.
"""

import os
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from orand.batch.intake import listed_option
from orand.formats.rows import Rows, frame_of, is_frame, read_rows, rows_of_columns, rows_of_frame
from orand.inference.series.series import Series
from orand.model.columns import Cells
from orand.model.errors import InputError, suggestion
from orand.model.variables import Variables
from orand.runtime.arrays import Floats, Ints, Numbers, ints, starts


class _Part(NamedTuple):
    length: int
    states: dict[int, tuple[Ints, Numbers]]  # the state of each code, and the code of each step
    likelihoods: dict[int, Floats]  # [step, state]; NaN is unobserved
    kept: dict[str, list[Any]]


class Reading(NamedTuple):
    """The evidence, and what an answer needs to be laid out like the tables that it came from."""

    series: Series
    lengths: Ints  # of each series, with its forecast
    kept: dict[str, Cells]
    frame: Any  # the first table, in Narwhals' wrapper, if that is a data frame


def read_series(
    given: Any,
    variables: Variables,
    keep: object = None,
    missing: object = None,
    ahead: int = 0,
    only: Container[int] | None = None,
) -> Reading:
    """Return the tables end to end, each followed by `ahead` steps in which nothing is observed.

    With `only`, every column that is not about one of those variables is passed over.
    """
    listed = given if isinstance(given, list | tuple) else [given]
    tables = [*map(_table, listed)]
    kept, marks = list(map(str, listed_option(keep))), listed_option(missing)
    parts = [_part(table, variables, kept, marks, only) for table in tables]
    if not parts or not all(part.length + ahead for part in parts):
        raise InputError("a series needs at least one step")
    lengths = ints([part.length + ahead for part in parts])
    start = starts(lengths)
    columns = sorted({v for part in parts for v in part.states})
    weighed = ints(sorted({v for part in parts for v in part.likelihoods}))
    if both := set(columns).intersection(weighed.tolist()):
        raise InputError(f"{variables.name(min(both))!r} has both states and likelihoods")
    place = starts(variables.sizes[weighed])
    states = np.full((len(columns), start[-1]), -1)
    weights = np.full((start[-1], place[-1]), np.nan)
    for part, first in zip(parts, start.tolist()):
        steps = slice(first, first + part.length)
        for variable, (meaning, codes) in part.states.items():
            meaning.take(codes, out=states[columns.index(variable), steps], mode="clip")
        for variable, likelihoods in part.likelihoods.items():
            index = weighed.searchsorted(variable)
            weights[steps, place[index] : place[index + 1]] = likelihoods
    fresh = np.zeros(start[-1] + 1, np.bool_)
    fresh[start] = True
    series = Series(ints(columns), states, weighed, weights, _normalise(weights, place), fresh)
    beside = {
        name: Cells.of([cell for part in parts for cell in part.kept[name] + [None] * ahead])
        for name in kept
    }
    return Reading(series, lengths, beside, None if isinstance(tables[0], Rows) else tables[0])


def _normalise(weights: Floats, place: Ints) -> float:
    """Divide each variable's likelihoods in each step by their greatest, and return the logarithm
    of what that takes from the whole."""
    if not weights.size:
        return 0.0
    weights[np.isnan(weights)] = 1
    greatest = np.maximum.reduceat(weights, place[:-1], axis=1)
    scales = np.where(greatest > 0, greatest, 1)
    was_positive = weights > 0
    weights /= np.repeat(scales, np.diff(place), axis=1)
    if (was_positive & (weights == 0)).any():
        raise InputError("the likelihoods of one variable in one step differ by over 1e308")
    return float(np.log(scales).sum())


def _table(given: Any) -> Any:
    """Return a table as `Rows`, or as a data frame in Narwhals' wrapper."""
    if isinstance(given, str | os.PathLike):
        return read_rows(given)
    if isinstance(given, Mapping):
        return rows_of_columns(given)
    if not isinstance(given, Rows) and not is_frame(given):
        raise InputError(
            "a series is a data frame, a dict of columns or a CSV file, or a list of those;"
            f" not this {type(given).__name__}"
        )
    return given if isinstance(given, Rows) else frame_of(given)


def _part(
    table: Any, variables: Variables, kept: list[str], marks: list[Any], only: Container[int] | None
) -> _Part:
    headings = [c.heading for c in table.columns] if isinstance(table, Rows) else table.columns
    by_text = {str(heading): heading for heading in headings}
    for name in set(kept) - by_text.keys():
        raise InputError(f"the series has no column {name!r} to keep{suggestion(name, by_text)}")
    weighed = {
        text: place for text in by_text.keys() - kept if (place := _state_of(text, variables))
    }
    skipped = []
    if only is not None:
        names = {name.casefold() for v, name in enumerate(variables.names) if v in only}
        weighed = {text: place for text, place in weighed.items() if place[0] in only}
        skipped = [text for text in by_text if text.strip().casefold() not in names]
    if isinstance(table, Rows):
        own = {c.heading: c for c in table.blanked(marks).columns if c.heading in [*kept, *weighed]}
        others = {name: Cells(c.codes, [e or None for e in c.cells])[:] for name, c in own.items()}
        rows = replace(
            table, columns=[c for c in table.columns if c.heading not in [*own, *skipped]]
        )
    else:
        others = {name: table[:, headings.index(by_text[name])].to_list() for name in kept}
        others |= {name: table.get_column(name).to_numpy() for name in weighed}
        rows = rows_of_frame(table, [by_text[name] for name in (*others, *skipped)])
    rows, _, fault = rows.blanked(marks).matched(variables)
    if fault:
        raise fault
    seen = rows.observations(variables)
    states = dict(zip(seen.variables.tolist(), zip(seen.meanings, seen.codes)))
    likelihoods = {
        variable: _likelihoods(variable, weighed, others, variables, rows)
        for variable in {variable for variable, _ in weighed.values()}
    }
    return _Part(rows.count, states, likelihoods, {name: others[name] for name in kept})


def _state_of(heading: str, variables: Variables) -> tuple[int, int] | None:
    """Return the variable and the state of a heading `variable=state`, if it is one."""
    name, equals, state = (part.strip() for part in heading.partition("="))
    if heading in variables or not equals or name not in variables:
        return None
    return (variable := variables.index(name)), variables.state_index(variable, state)


def _likelihoods(
    variable: int,
    weighed: dict[str, tuple[int, int]],
    cells: Mapping[str, Any],
    variables: Variables,
    rows: Rows,
) -> Floats:
    name = variables.name(variable)
    own = sorted((state, heading) for heading, (v, state) in weighed.items() if v == variable)
    if [state for state, _ in own] != list(range(variables.sizes[variable])):
        raise rows.error(f"the likelihoods of {name!r} need one column for each state", -1)
    try:
        weights = np.array([cells[heading] for _, heading in own], np.float64).T
    except (TypeError, ValueError) as fault:
        raise InputError(f"a likelihood of {name!r} is no number: {fault}", rows.file) from None
    is_good = ((weights >= 0) & (weights < np.inf)).all(axis=1) | np.isnan(weights).all(axis=1)
    if not is_good.all():
        reason = f"the likelihoods of {name!r} must all be finite and not negative, or all empty"
        raise rows.error(reason, int(is_good.argmin()))
    return weights
