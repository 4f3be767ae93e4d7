"""Arrays that grow in place, and hash tables that grow one variable at a time.

The search stays among a few variables for long, so their small tables stay in the processor's
cache, and no step has to move more than one variable's entries.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from orand.model.diagram import MOST_INDEX, Indices
from orand.runtime.arrays import Ints, Numbers, full, zeros
from orand.runtime.kernels import helper, inline
from orand.runtime.memory import DoesNotFit
from orand.runtime.stopping import heed

FINISHED, PAUSED, FULL = range(3)  # why a kernel has returned

# A block that has once had the larger size in bytes is moved by its pages, and leaves no holes.
_LARGE, _MAPPED = 2 << 20, 33 << 20

Needs: TypeAlias = list[tuple[Numbers, int]]  # arrays, and the length that each must have


def bytes_of(*arrays: Numbers) -> int:
    return sum(array.nbytes for array in arrays)


def require_room(size: float, memory: float) -> None:
    """Raise DoesNotFit unless so many bytes fit, with room for what an allocator wastes.

    It copies small arrays to grow them, and keeps the space that they leave.
    """
    if size + min(size / 4, 1 << 24) > memory:
        raise DoesNotFit


def make_room(needs: Needs, memory: float) -> None:
    """Lengthen the arrays that are nearly full, with zeros. No view of one may exist."""
    lengths = [
        len(array) if 32 * need < 31 * len(array) else need + max(need // 8, min(need, 1 << 15), 64)
        for array, need in needs
    ]
    size = sum(length * array.itemsize for length, (array, _) in zip(lengths, needs))
    require_room(size, memory)
    if max(lengths) > MOST_INDEX:
        raise DoesNotFit
    for length, (array, _) in zip(lengths, needs):
        heed()
        if array.nbytes < _LARGE <= length * array.itemsize and size + _MAPPED < memory:
            array.resize(max(length, _MAPPED // array.itemsize), refcheck=False)
        array.resize(length, refcheck=False)


class Index(NamedTuple):
    """A hash table for each variable: a region of one pool, searched by linear probing."""

    first: Ints
    mask: Ints  # one less than the region's length, which is a power of two
    filled: Ints
    spare: Ints  # for each power, the first of a list of unused regions; then the pool's end
    pool: Indices  # one more than each entry, or 0
    code: Ints  # the hash of each entry

    def needs(self, variable: int, entries: int) -> Needs:
        """Return the lengths that the arrays must have for one more entry."""
        return [(self.pool, self.spare[-1] + 2 * self.mask[variable] + 2), (self.code, entries + 2)]


def new_index(variables: int) -> Index:
    spare, pool = np.append(full(32, -1), 2 * variables), np.zeros(2 * variables, np.int32)
    first, mask = 2 * np.arange(variables), full(variables, 1)
    return Index(first, mask, zeros(variables), spare, pool, zeros(0))


@inline
def can_enter(index: Index, variable: int, entry: int) -> bool:
    end = index.spare[-1] + 2 * index.mask[variable] + 2
    return bool(end <= len(index.pool) and entry + 2 <= len(index.code))


@inline
def probe(index: Index, variable: int, code: int, step: int) -> int:
    """The entry at this step of the search for a code, or -1 where the search ends."""
    slot = ((code >> 24) + step) & index.mask[variable]
    return int(index.pool[index.first[variable] + slot]) - 1


@inline
def _place(index: Index, variable: int, entry: int) -> None:
    first, mask, slot = index.first[variable], index.mask[variable], index.code[entry] >> 24
    while index.pool[first + (slot & mask)]:
        slot += 1
    index.pool[first + (slot & mask)] = entry + 1


@helper
def _double(index: Index, variable: int) -> None:
    """Move a variable's entries to a region of twice the length, and free the old one."""
    old, length, power = index.first[variable], index.mask[variable] + 1, 0
    while 1 << power < length:
        power += 1
    new = index.spare[power + 1]
    if new < 0:
        new = index.spare[-1]
        index.spare[-1] += 2 * length
    else:
        index.spare[power + 1], index.pool[new] = index.pool[new], 0
    index.first[variable], index.mask[variable] = new, 2 * length - 1
    for slot in range(old, old + length):
        if index.pool[slot]:
            _place(index, variable, index.pool[slot] - 1)
            index.pool[slot] = 0
    index.pool[old], index.spare[power] = index.spare[power], old


@inline
def enter(index: Index, variable: int, entry: int, code: int) -> None:
    index.code[entry] = code
    index.filled[variable] += 1
    if 2 * index.filled[variable] > index.mask[variable] + 1:
        _double(index, variable)
    _place(index, variable, entry)
