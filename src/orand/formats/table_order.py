"""Files whose tables are in another order than their format says, as pgmpy and pyAgrum save them.

In pgmpy's BAYES files the first variable of a scope changes fastest. The rows tell the two orders
apart, by which of them sums to 1 over the child, and pgmpy's layout of lines confirms it. Where the
signs cannot decide, the file is refused until a comment in it states the order.
"""

import re
from collections.abc import Iterator

import numpy as np

from orand.formats.source import Stream
from orand.model.batches import chunked, parts, row_lengths
from orand.model.errors import InputError
from orand.model.networks import row_error
from orand.model.tables import Tables
from orand.runtime.arrays import Numbers, owners, starts

FIRST_FASTEST, LAST_FASTEST = "first changes fastest", "last changes fastest"

_ROUNDED = 0.05  # how far from 1 a row may sum that was written with two decimals
_COARSE = 0.25  # likewise with one decimal, or with many states
_NOISE = 1e-9
_STATED = re.compile(f"(?:#|<!--) *({FIRST_FASTEST}|{LAST_FASTEST})".encode(), re.IGNORECASE)


def stated_order(source: Stream) -> str | None:
    """The order that a comment near the top of the file states, if any does."""
    found = _STATED.search(source.head[:4096])
    return found[1].decode().lower() if found else None


def in_standard_order(tables: Tables, source: Stream) -> Tables:
    """The tables of a BAYES file, with the last variable of each scope changing fastest."""
    if stated := stated_order(source):
        return tables if stated == LAST_FASTEST else _reversed(tables)
    if tables.number != len(tables.sizes) or not np.diff(tables.scope_start).all():
        return tables
    if (theirs := _error_with_child_slowest(tables)) > _COARSE:
        return tables
    ours = row_error(tables)
    if theirs > 2 * ours + _NOISE:
        return tables
    only_theirs, laid_out = ours > 2 * theirs + _NOISE, _has_their_layout(tables, source)
    if only_theirs and laid_out and theirs <= _ROUNDED:
        return _reversed(tables)
    suspect = laid_out or (only_theirs and theirs <= _ROUNDED)
    if not suspect or np.array_equal(_reversed(tables).values, tables.values):
        return tables
    sign = (
        "its tables sum to 1 only if the child changes slowest, as pgmpy writes them"
        if only_theirs
        else "it is laid out as pgmpy writes files, and its tables fit both pgmpy's order and UAI's"
    )
    raise InputError(
        f"{sign}. Say which is meant in a new second line: '# {FIRST_FASTEST}' if pgmpy saved it,"
        f" or else '# {LAST_FASTEST}'"
    )


def _error_with_child_slowest(tables: Tables) -> float:
    """Return how far from 1 a row sums at most in pgmpy's order, or infinity if that is far."""
    worst = 0.0
    with np.errstate(all="ignore"):
        for sums in _sums_with_child_slowest(tables):
            if not (error := float(np.abs(sums - 1).max())) <= _COARSE:
                return np.inf
            worst = max(worst, error)
    return worst


def _sums_with_child_slowest(tables: Tables) -> Iterator[Numbers]:
    for _, part in parts(tables):
        counts = np.diff(part.start) // row_lengths(part)
        if part.number == 1:
            yield from (rows.sum(axis=1) for rows in chunked(part.values.reshape(-1, counts[0]).T))
        else:
            table = owners(part.start)
            row = (np.arange(len(table)) - part.start[table]) % counts[table]
            yield np.bincount(starts(counts)[table] + row, part.values)


def _has_their_layout(tables: Tables, source: Stream) -> bool:
    """Whether the sizes are sorted as text, each table has three lines, and one line is empty.

    Editors add and remove white space at both ends of a file, so that does not count.
    """
    changes = tables.sizes[np.diff(tables.sizes, prepend=0) != 0].tolist()
    if changes != sorted(changes, key=str):
        return False
    breaks = trailing = 0
    for number, whole in enumerate(source.pieces()):
        piece = whole if number else whole.lstrip()
        breaks, text = breaks + piece.count(b"\n"), piece.rstrip()
        trailing = (0 if text else trailing) + piece.count(b"\n", len(text))
    return breaks - trailing == 3 * tables.number + 4


def _reversed(tables: Tables) -> Tables:
    """Tables whose first variable changes fastest, with the last changing fastest."""
    values = np.empty_like(tables.values)
    for table in range(tables.number):
        own = slice(tables.start[table], tables.start[table + 1])
        shape = [size for size in tables.sizes[tables.scope_of(table)].tolist() if size > 1]
        values[own] = tables.values[own].reshape(shape[::-1]).T.ravel()
    return tables._replace(values=values)
