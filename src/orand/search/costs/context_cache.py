"""What branch and bound has learned of subproblems: a lower bound, and a solution if it is exact.

A key is the whole context as one number, so there are no collisions. A context of too many
variables is cached adaptively (Mateescu and Dechter, 2005): the key holds its deepest variables,
and the entry is valid only until the deepest of the others is next assigned. The table is bounded,
and forgets the cheaper of two subproblems that want the same place.
"""

from typing import NamedTuple

import numpy as np

from orand.runtime.arrays import Ints, Ints2D
from orand.runtime.kernels import inline, kernel
from orand.runtime.randomness import scramble
from orand.structure.caching import is_dead, key_index, keys_within
from orand.structure.pseudo_tree import PseudoTree

KEY, STAMP, BOUND, SOLUTION = range(4)  # the columns of an entry
ENTRY_BYTES = 32
_EFFORT_BITS = 6  # the low bits of STAMP hold log2 of the nodes that the entry saves


class Keys(NamedTuple):
    first: Ints  # each variable's least key; 0 if it is not cached
    start: Ints
    variable: Ints  # the part of each context that is in the key
    anchor: Ints  # the deepest variable of each context that is not; the virtual root if all are


def context_keys(
    tree: PseudoTree, sizes: Ints, most: Ints | int | None, skip_dead: bool = True
) -> Keys:
    """Return keys of at most `most` variables, which with the variable's number fit a word.

    `most` may give a number for each variable.
    """
    count = len(sizes)
    bits = 61 - count.bit_length()
    caching = keys_within(tree, sizes, bits, count if most is None else most)
    cached = ~(is_dead(tree) & skip_dead) & (most is None or np.any(most))
    first = np.append((np.arange(count) + 1 << bits + 1) * cached, 0)
    return Keys(first, caching.key_start, caching.key, np.append(caching.anchor, count))


@inline
def key_of(keys: Keys, sizes: Ints, world: Ints, v: int) -> int:
    return int(keys.first[v] + key_index(keys.start, keys.variable, sizes, world, v))


@inline
def find(cache: Ints, key: int, stamp: int) -> int:
    """Return the slot of an entry, or -1."""
    slot = scramble(key) & (len(cache) - 1)
    if cache[slot, KEY] != key:
        slot ^= 1
    return slot if cache[slot, KEY] == key and cache[slot, STAMP] >> _EFFORT_BITS == stamp else -1


@inline
def _slot_for(cache: Ints, key: int) -> int:
    slot = scramble(key) & (len(cache) - 1)
    if cache[slot, KEY] == key or cache[slot ^ 1, KEY] == key:
        return slot if cache[slot, KEY] == key else slot ^ 1
    mask = (1 << _EFFORT_BITS) - 1
    return slot if cache[slot, STAMP] & mask <= cache[slot ^ 1, STAMP] & mask else slot ^ 1


@inline
def store(cache: Ints, key: int, stamp: int, nodes: int, bound: int, solution: int) -> None:
    effort = 1
    while nodes >> effort:
        effort += 1
    slot = _slot_for(cache, key)
    cache[slot, KEY], cache[slot, STAMP] = key, stamp << _EFFORT_BITS | effort
    cache[slot, BOUND], cache[slot, SOLUTION] = bound, solution


@kernel
def _copy_entries(old: Ints2D, new: Ints2D) -> None:
    for entry in range(len(old)):
        if old[entry, KEY]:
            slot = _slot_for(new, old[entry, KEY])
            for column in range(4):
                new[slot, column] = old[entry, column]


def resized(cache: Ints | None, slots: int) -> Ints:
    """Return a cache of this many slots, a power of two, with the entries of the old one."""
    new = np.zeros((slots, 4), np.int64)
    if cache is not None:
        _copy_entries(cache, new)
    return new
