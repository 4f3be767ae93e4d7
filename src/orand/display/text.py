"""Answers for a terminal: tables first, so that the facts and the status stay on the screen."""

import functools
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from orand.display.cells import Column, columns_of, facts_of, printable, row_count
from orand.display.reports import report_of, verdict
from orand.model.answers import Answer
from orand.model.listing import BLOCK, blocks
from orand.model.report import Shown, Table

_BAR = 20  # characters for a probability of 1
_EIGHTHS = " ▏▎▍▌▋▊▉"
_LINE = 100
_MOST_PAIRS_IN_A_TABLE = 40


def render(result: Shown, rows: int | None = None) -> str:
    return "\n".join(paragraphs(result, rows=rows))


def paragraphs(result: Shown, *, unicode: bool = True, rows: int | None = None) -> Iterator[str]:
    """Yield the text some lines at a time. Tables end after `rows`, and bars may be ASCII."""
    report = report_of(result)
    closing = list(_facts(facts_of(report)))
    if isinstance(result, Answer):
        closing.append(verdict(result))
    parts = [*(_table(table, unicode, rows) for table in report.tables), iter(closing)]
    gap = ""
    for part in parts:
        if (first := next(part, None)) is not None:
            yield gap + first
            yield from part
            gap = "\n"


def _facts(facts: dict[str, str]) -> Iterator[str]:
    labels = _padded(list(facts), _widest([list(facts)]))
    for label, value in zip(labels, facts.values()):
        yield f"{label}  {printable(value)}"


def _table(table: Table, unicode: bool, rows: int | None) -> Iterator[str]:
    count = min(row_count(table), row_count(table) if rows is None else rows)
    columns = columns_of(table, count)
    if table.title:
        yield printable(table.title)
    if table.pairs and row_count(table) > _MOST_PAIRS_IN_A_TABLE:
        yield from _run_together(columns[0], columns[1], count)
    elif columns:
        layout = [(column, _widest(column.widest())) for column in columns]
        yield _lines([_padded([each.heading], width, each.numeric) for each, width in layout])
        for block in blocks(count, max(8 * BLOCK // len(columns), 16)):
            aligned = [_padded(each.cells(block), width, each.numeric) for each, width in layout]
            if table.bar is not None:
                aligned.append(_bars(table.columns[table.bar][block], unicode))
            yield _lines(aligned)
    if row_count(table) > count:
        yield f"... and {row_count(table) - count:,} more rows"


def _lines(columns: list[list[str]]) -> str:
    return "\n".join(map(str.rstrip, map("  ".join, zip(*columns))))


def _run_together(names: Column, states: Column, count: int) -> Iterator[str]:
    """Yield NAME=STATE pairs in as many columns as fit a line."""

    def pairs(block: slice) -> list[str]:
        return list(map("=".join, zip(names.cells(block), states.cells(block))))

    width = _widest(map(pairs, blocks(count)))
    across = max(_LINE // (width + 2), 1)
    for block in blocks(count, BLOCK // across * across):
        padded = _padded(pairs(block), width)
        padded += [""] * (-len(padded) % across)
        yield _lines([padded[place::across] for place in range(across)])


@functools.cache
def _shapes(unicode: bool) -> list[str]:
    return [
        "█" * (length // 8) + _EIGHTHS[length % 8] if unicode else "#" * ((length + 4) // 8)
        for length in range(8 * _BAR + 1)
    ]


def _bars(values: Sequence[float | None], unicode: bool) -> list[str]:
    shares = np.nan_to_num(np.array(values, float)).clip(0, 1)
    return list(map(_shapes(unicode).__getitem__, np.rint(8 * _BAR * shares).astype(int).tolist()))


def _all_printable(texts: list[str]) -> list[str]:
    return texts if "".join(texts).isprintable() else list(map(printable, texts))


@functools.lru_cache(maxsize=1024)
def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in text
    )


def _widest(batches: Iterable[list[str]]) -> int:
    widest = 0
    for texts in map(_all_printable, batches):
        measure = len if "".join(texts).isascii() else _width
        widest = max(widest, max(map(measure, texts), default=0))
    return widest


def _padded(texts: list[str], width: int, right: bool = False) -> list[str]:
    pad, texts = str.rjust if right else str.ljust, _all_printable(texts)
    if "".join(texts).isascii():
        return list(map(pad, texts, itertools.repeat(width)))
    return [pad(text, len(text) + width - _width(text)) for text in texts]
