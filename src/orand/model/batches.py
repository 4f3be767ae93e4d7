"""Large tables a little at a time, so that no step is long and no temporary is large."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Floats, Ints, Numbers, starts
from orand.runtime.settings import Settings
from orand.runtime.stopping import heed


@dataclass(frozen=True)
class ChunkSettings(Settings):
    """How much of a large table or file one step handles."""

    entries: int = 1 << 16
    text: int = 1 << 18  # bytes


chunks = ChunkSettings()


def chunked(array: Numbers) -> Iterator[Numbers]:
    """Yield views of a long array, a chunk at a time."""
    for begin in range(0, len(array), chunks.entries):
        heed()
        yield array[begin : begin + chunks.entries]


def batches(start: Ints) -> Iterator[tuple[int, int]]:
    """Yield ranges of the runs that begin at `start`, each of one chunk at most, or one run."""
    first = 0
    while first < len(start) - 1:
        after = int(np.searchsorted(start, start[first] + chunks.entries, side="right"))
        yield first, (last := max(after - 1, first + 1))
        first = last


def parts(tables: Tables) -> Iterator[tuple[int, Tables]]:
    """Yield views of a few tables at a time, each after the index of its first table."""
    for first, last in batches(tables.start):
        scope_start, start = tables.scope_start[first : last + 1], tables.start[first : last + 1]
        scope = tables.scope[scope_start[0] : scope_start[-1]]
        values = tables.values[start[0] : start[-1]]
        own = Tables(tables.sizes, scope_start - scope_start[0], scope, start - start[0], values)
        yield first, own


def row_lengths(tables: Tables) -> Ints:
    """Return the number of states of each table's last variable, along which its rows run."""
    lengths = np.ones(tables.number, np.int64)
    scoped = np.diff(tables.scope_start) > 0
    lengths[scoped] = tables.sizes[tables.scope[tables.scope_start[1:][scoped] - 1]]
    return lengths


def rows(tables: Tables) -> Iterator[tuple[int, Floats, Ints]]:
    """Yield a few whole rows of conditional tables at a time: their offset, a view of their
    entries, and where each starts in the view.
    """
    for first, part in parts(tables):
        offset, lengths = int(tables.start[first]), row_lengths(part)
        if part.number > 1:
            yield offset, part.values, starts(np.repeat(lengths, np.diff(part.start) // lengths))
            continue
        length = int(lengths[0])
        step = max(chunks.entries // length, 1) * length
        for begin in range(0, len(part.values), step):
            values = part.values[begin : begin + step]
            yield offset + begin, values, np.arange(0, len(values) + 1, length)
