"""Answers as data frames and as CSV, at full precision."""

import csv
import importlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from orand.display.reports import report_of
from orand.model.listing import BLOCK, Worlds, blocks
from orand.model.report import Shown

_SIGN = re.compile("[=@+-]")
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.+-]*$))")


def columns(result: Shown) -> Mapping[str, Sequence[Any]]:
    report = report_of(result)
    if table := report.frame or next(iter(report.tables), None):
        return table.columns
    return {label: [value] for label, value in report.facts.items()}


def to_frame(result: Shown, library: str) -> Any:
    from orand.formats.frames import frame_from

    return frame_from(columns(result), importlib.import_module(library))


def write_csv(result: Shown, file: TextIO) -> None:
    table = columns(result)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_as_text(list(table)))
    for block in blocks(len(next(iter(table.values()), ())), 8 * BLOCK // (len(table) or 1) + 1):
        if isinstance(table, Worlds):
            writer.writerows(table.lines(block, _as_text))
        else:
            writer.writerows(zip(*(_as_text(column[block]) for column in table.values())))


def _as_text(cells: Sequence[Any]) -> Sequence[Any]:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    kinds = set(map(type, cells))
    if not any(issubclass(kind, str) for kind in kinds):
        return cells
    if kinds == {str} and not _SIGN.search("".join(cells)):
        return cells
    quoted = {c: f"'{c}" for c in set(cells) if isinstance(c, str) and _FORMULA.match(c)}
    return [quoted.get(cell, cell) for cell in cells] if quoted else cells
