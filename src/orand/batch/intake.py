"""A table as a user has it: with columns that are no evidence, gaps, and cells that are no state.

The engines see only evidence. A row with an unknown state is asked as if that cell were empty, and
its answer is then struck out.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from orand.formats.rows import Rows, frame_of, rows_of_frame
from orand.model.columns import Cells
from orand.model.errors import InputError, suggestion
from orand.model.variables import Variables

log = logging.getLogger("orand.rows")


def listed_option(given: object) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


class Intake:
    """Takes the evidence out of a table, and lays the answer out beside the columns in `keep`."""

    def __init__(self, table: Any, keep: object, missing: object) -> None:
        self.table, self._missing = table, listed_option(missing)
        self._unknown: Cells | None = None  # for each row, its first cell that is no state
        if isinstance(table, Rows):
            self.count, headings = table.count, [column.heading for column in table.columns]
        else:
            self.count, headings = len(frame := frame_of(table)), frame.columns
        self._kept = [_heading(name, headings) for name in listed_option(keep)]

    def _matched(self, variables: Variables) -> tuple[Rows, Cells | None, InputError | None]:
        if isinstance(self.table, Rows):
            columns = [own for own in self.table.columns if own.heading not in self._kept]
            rows = replace(self.table, columns=columns)
        else:
            rows = rows_of_frame(self.table, self._kept)
        return rows.blanked(self._missing).matched(variables)

    def known_rows(self, variables: Variables) -> Rows:
        """Return the evidence, or refuse a cell that is no state: a total cannot mark its row."""
        rows, _, fault = self._matched(variables)
        if fault:
            raise fault
        return rows

    def rows(self, variables: Variables) -> Rows:
        """Return the evidence, in which every cell is the name of a state, or empty."""
        rows, self._unknown, first = self._matched(variables)
        if self._unknown is not None:
            count = np.count_nonzero(self._unknown.values)
            log.warning("orand: %s (rows marked unknown: %d of %d)", first, count, self.count)
        return rows

    def laid_out(self, columns: dict[str, Cells], lines_each: int) -> dict[str, Cells]:
        """Return an answer's columns with the unknown rows struck out, after any kept of a file."""
        if self._unknown is None and not self._kept:
            return columns
        row = np.arange(self.count).repeat(lines_each)
        if self._unknown is not None:
            struck = self._unknown.values[row] > 0
            columns = {
                label: cells.without(struck, "unknown" if label == "status" else None)
                for label, cells in columns.items()
            }
            why = Cells(self._unknown.values, self._unknown.labels, places=row)
            columns[unused_heading("unknown", columns)] = why
        kept = {}
        for own in self.table.columns if isinstance(self.table, Rows) else ():
            if own.heading in self._kept:
                labels = [cell or None for cell in own.cells]
                kept[unused_heading(own.heading, columns)] = Cells(own.codes, labels, places=row)
        return kept | columns

    def framed(self, columns: dict[str, Cells], lines_each: int) -> Any:
        """Return the columns as a frame like the table, with its index and its kept columns."""
        import narwhals as nw

        from orand.formats.frames import frame_from

        given = frame_of(self.table)
        result = frame_from(columns, nw.get_native_namespace(given))
        if self._kept:
            kept = given.select(nw.nth([given.columns.index(name) for name in self._kept]))
            kept = kept.rename({name: unused_heading(name, columns) for name in self._kept})
            kept = nw.maybe_reset_index(kept[np.arange(self.count).repeat(lines_each)])
            result = nw.concat([kept, frame_of(result)], how="horizontal").to_native()
        if (index := nw.maybe_get_index(given)) is not None:
            result.index = index if lines_each == 1 else index.repeat(lines_each)
        return result


def _heading(name: Any, headings: list[Any]) -> Any:
    """Return the heading that a name stands for, as written or else ignoring case."""
    alike = [own for own in headings if str(own).casefold() == str(name).casefold()]
    if name not in headings and len(alike) != 1:
        hint = suggestion(str(name), map(str, headings))
        raise InputError(f"the table has no column {str(name)!r} to keep{hint}")
    return name if name in headings else alike[0]


def unused_heading(heading: Any, columns: dict[str, Cells]) -> Any:
    while heading in columns:
        heading += "_"
    return heading
