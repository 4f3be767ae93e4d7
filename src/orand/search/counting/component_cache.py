"""The values of solved components, in bounded memory.

A key is a hash of 126 bits of what remains of a component. Among 2^32 components the chance that
any two share one is about 2^-63, far below that of a fault in the memory that holds them.

Values go round a ring, where new ones overwrite the oldest. Slots point into it; of a few
neighbouring slots, the one whose value took the least search gives way.

Threads share a cache without locks. Each writes to its own block of the ring, and a slot's check is
sealed with a hash of the value. A reader copies the value and then tests the seal, so a slot or a
value that was half written is a miss, in whatever order the processor shows the writes.
"""

import threading
from typing import NamedTuple

import numpy as np

from orand.inference.settings import settings
from orand.runtime.arrays import TOP, Ints, zeros
from orand.runtime.kernels import expect, helper, inline, kernel
from orand.runtime.randomness import scramble
from orand.search.counting.tally import HEIGHT, LENGTH, LIMBS, Tally, drop, push_copy, top_words

KEY, CHECK, PLACE, EFFORT = range(4)  # of a slot; an empty one took no effort
# Counters of one search: the next place in the ring and the end of its block, how many values it
# may store before the slots are looked at again, and its hits.
WRITTEN, BLOCK_END, CREDIT, HITS = range(4)

_SLOT = 4  # words
_WAYS = 4
_NOT_SIGN = (1 << 63) - 1
_MOST_BYTES = 1 << 33


class Cache(NamedTuple):
    counters: Ints
    slots: Ints
    ring: Ints  # its length is a power of two; PLACE counts the words ever written


def new_cache(memory: int) -> Cache:
    """Pages of the ring are taken only as it fills; the slots start few, and grow."""
    ring = 1 << (max(min(memory, _MOST_BYTES) // 16, 1).bit_length() - 1)
    slots = zeros(_SLOT * min(_most_slots(ring), settings.first_slots))
    return Cache(np.array([0, TOP, 0, 0], np.int64), slots, np.empty(ring, np.int64))


def _most_slots(ring: int) -> int:
    return max(ring // 8, _WAYS)  # with room to hold the old slots beside the new


@inline
def _window(slots: Ints, key: int) -> int:
    return (key * _SLOT * _WAYS) & (len(slots) - 1)


@inline
def _is_live(cache: Cache, slot: int) -> bool:
    age = cache.counters[WRITTEN] - cache.slots[slot + PLACE]
    return bool(cache.slots[slot + EFFORT] > 0 and age <= len(cache.ring))


@inline
def _sealed(check: int, record: Ints) -> int:
    for word in record:
        check = scramble(check ^ (word & _NOT_SIGN)) ^ (word < 0)
    return check


@helper
def recall(cache: Cache, key: int, check: int, tally: Tally) -> bool:
    """Push a component's value, if it is known.

    A tape may point only backwards, so with one the values in later blocks are not known yet.
    """
    first = _window(cache.slots, key)
    for slot in range(first, first + _SLOT * _WAYS, _SLOT):
        if cache.slots[slot + KEY] != key or not _is_live(cache, slot):
            continue
        place = cache.slots[slot + PLACE]
        record = cache.ring[place & (len(cache.ring) - 1) :]
        if len(record) < LIMBS or (len(tally.tape.share) and place >= cache.counters[WRITTEN]):
            continue
        room = len(tally.words) - tally.start[tally.counters[HEIGHT]]
        push_copy(tally, record[: LIMBS + min(max(record[LENGTH], 0), room - LIMBS)])
        if _sealed(check, tally.words[top_words(tally)]) == cache.slots[slot + CHECK]:
            cache.counters[HITS] += 1
            return True
        drop(tally)
    return False


@helper
def remember(cache: Cache, key: int, check: int, effort: int, tally: Tally) -> None:
    """Keep the top number as a component's value."""
    record, size, place = tally.words[top_words(tally)], len(cache.ring), cache.counters[WRITTEN]
    if (place & (size - 1)) + len(record) > size:
        place = (place | (size - 1)) + 1
    if len(record) > size:
        return
    if place + len(record) > cache.counters[BLOCK_END]:
        cache.counters[WRITTEN] = cache.counters[BLOCK_END]
        return
    for k in range(len(record)):
        cache.ring[(place & (size - 1)) + k] = record[k]
    cache.counters[WRITTEN] = place + len(record)
    cache.counters[CREDIT] -= 1
    slots = cache.slots
    first = victim = _window(slots, key)
    for slot in range(first, first + _SLOT * _WAYS, _SLOT):
        if not _is_live(cache, slot):
            victim = slot
            break
        if slots[slot + EFFORT] < slots[victim + EFFORT]:
            victim = slot
    slots[victim + KEY], slots[victim + CHECK] = key, _sealed(check, record)
    slots[victim + PLACE], slots[victim + EFFORT] = place, effort + 1


@inline
def is_due(cache: Cache) -> bool:
    """Whether the search must pause, for more slots or for another block."""
    return bool(cache.counters[CREDIT] <= 0 or cache.counters[WRITTEN] >= cache.counters[BLOCK_END])


@kernel
def _move(old: Ints, new: Ints) -> None:
    """A window of the larger table takes entries from just one window of the smaller.

    Other threads may be writing to that, and what they write meanwhile may be lost.
    """
    for slot in range(0, len(old), _SLOT):
        if old[slot + EFFORT]:
            first = target = _window(new, old[slot + KEY])
            while new[target + EFFORT] and target < first + _SLOT * (_WAYS - 1):
                target += _SLOT
            for k in range(_SLOT):
                new[target + k] = old[slot + k]


class Slots:
    """The slots that the searches of one formula share, which grow once they are half full."""

    def __init__(self, cache: Cache) -> None:
        self._slots, self._most = cache.slots, _SLOT * _most_slots(len(cache.ring))
        self._promised = 0  # values, which searches have stored or have credit for
        self._growing = threading.Lock()

    def renewed(self, cache: Cache, searches: int) -> Cache:
        """Return one search's cache with the present slots, and with credit to store more."""
        if cache.counters[CREDIT] <= 0:
            if self._room() <= 0 and self._growing.acquire(blocking=False):
                try:
                    self._grow()
                finally:
                    self._growing.release()
            credit = self._room() if searches == 1 else len(self._slots) // (16 * _SLOT * searches)
            cache.counters[CREDIT] = credit = max(credit, 1)
            self._promised += credit
        return cache if cache.slots is self._slots else cache._replace(slots=self._slots)

    def _room(self) -> int:
        size = len(self._slots)
        return TOP if size >= self._most else size // (2 * _SLOT) + 1 - self._promised

    def _grow(self) -> None:
        slots = zeros((4 if 8 * len(self._slots) <= self._most else 2) * len(self._slots))
        expect(len(slots))
        _move(self._slots, slots)
        self._slots = slots
