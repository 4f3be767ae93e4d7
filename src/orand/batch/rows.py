"""A table of evidence among the options, and the answer that has a line for each of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, TypeVar, cast

import numpy as np

from orand.batch.intake import Intake
from orand.formats.rows import Rows, is_frame
from orand.model.answers import Answer, members, optional, plain
from orand.model.columns import Cells
from orand.model.errors import InputError
from orand.model.report import Report, Table
from orand.solvers.options import Options

_CELLS_AT_ONCE = 1 << 15


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


F = TypeVar("F", bound=Frame)


@dataclass(frozen=True, kw_only=True)
class RowsAnswer(Answer):
    """A line for each row of the evidence, or for each of its samples. Its `status` is that of an
    answer, "impossible", "unknown" if a cell is no state, or "skipped" if time ran out before it.
    A value that is not known is None."""

    columns: dict[str, Cells] = field(repr=False)
    lines_each: int = field(default=1, repr=False)
    log10: float | None = optional()  # the joint weight of the most probable path of a series
    log10_lower: float | None = optional()
    log10_upper: float | None = optional()

    def report(self) -> Report:
        count = len(self.columns["status"])
        numbers: Sequence[int] = range(1, count + 1)
        if self.lines_each > 1:
            numbers = Cells(np.arange(1, count // self.lines_each + 1).repeat(self.lines_each))
        label = "row number" if "row" in self.columns else "row"
        facts = {} if self.log10 is None else {"log10 of the path's weight": self.log10}
        return Report(facts, [Table({label: numbers, **self.columns})])

    def json_members(self) -> dict[str, Any]:
        """The JSON form, with its rows in blocks."""
        step = _CELLS_AT_ONCE // len(self.columns) + 1

        def block(first: int) -> list[dict[str, Any]]:
            columns = [
                _plain(cells.with_states(None), slice(first, first + step))
                for cells in self.columns.values()
            ]
            return [dict(zip(self.columns, line)) for line in zip(*columns)]

        return members(self) | {"rows": map(block, range(0, len(self.columns["status"]), step))}


ByRows: TypeAlias = RowsAnswer | Frame


def _plain(cells: Cells, part: slice) -> list[Any]:
    infinite = cells.kind == "O" or (cells.kind == "f" and np.isinf(cells.stored(part)).any())
    listed: list[Any] = plain(cells[part]) if infinite else cells[part]
    return listed


def take_table(options: Mapping[str, Any]) -> tuple[Intake | None, Options]:
    """Return the table among the evidence, or None; and the options that all its rows share."""
    given = options.get("given")
    pieces = list(given) if isinstance(given, list | tuple) else [given]
    tables = [piece for piece in pieces if isinstance(piece, Rows) or is_frame(piece)]
    if not tables:
        return None, cast(Options, options)
    if len(tables) > 1:
        raise InputError("the evidence can hold only one table of rows")
    shared = [piece for piece in pieces if piece is not tables[0]]
    rest = {**options, "given": shared}
    return Intake(tables[0], rest.pop("keep", None), rest.pop("missing", None)), cast(Options, rest)
