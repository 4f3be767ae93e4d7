"""The arithmetic of a counting search: a stack of positive numbers.

A number is a record of words: its logarithm, its node on the tape and, in an exact count, its
digits, in limbs of 31 bits from the lowest. Each product and sum is noted on the tape.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.runtime.arrays import Floats, Ints, zeros
from orand.runtime.kernels import helper, inline
from orand.search.counting.tape import EDGES, Tape, new_node, new_tape, note_choice, note_factor

LOG, NODE, LENGTH, LIMBS = range(4)  # of a record
HEIGHT, EXACT = range(2)  # counters

_BITS = 31
_MASK = (1 << _BITS) - 1


class Tally(NamedTuple):
    counters: Ints
    start: Ints  # of each record, and of the free words after the last
    words: Ints
    logs: Floats  # the same memory
    tape: Tape


def new_tally(count: int, exact: bool, edges: int) -> Tally:
    """Return an empty stack for a search over `count` variables, with a tape of so many edges."""
    words, counters = zeros(1024 + count), np.array([0, exact], np.int64)
    return Tally(
        counters, zeros(2 * count + 8), words, words.view(np.float64), new_tape(count, edges)
    )


@inline
def needs_room(t: Tally) -> bool:
    """Whether a step of the search, which holds at most three more numbers, might not fit."""
    return bool(t.start[t.counters[HEIGHT]] + len(t.start) // 8 + 32 > len(t.words))


def roomy(t: Tally) -> Tally:
    if not needs_room(t):
        return t
    words = np.concatenate([t.words, t.words])
    return t._replace(words=words, logs=words.view(np.float64))


@inline
def tape_is_full(t: Tally) -> bool:
    return bool(0 < len(t.tape.share) < t.tape.counters[EDGES] + len(t.start))


@inline
def top(t: Tally) -> int:
    return int(t.start[t.counters[HEIGHT] - 1])


@inline
def _close(t: Tally, at: int, length: int) -> None:
    """End the top record, which begins here, after its last limb that is not zero."""
    while length and t.words[at + LIMBS + length - 1] == 0:
        length -= 1
    t.words[at + LENGTH] = length
    t.start[t.counters[HEIGHT]] = at + LIMBS + length


@helper
def push(t: Tally, log: float, doublings: int) -> None:
    """Push a number with this logarithm. In an exact count it is 2 to the power of `doublings`."""
    at = t.start[t.counters[HEIGHT]]
    t.counters[HEIGHT] += 1
    t.logs[at + LOG], t.words[at + NODE] = log, new_node(t.tape)
    length = (doublings // _BITS + 1) * t.counters[EXACT]
    for k in range(length):
        t.words[at + LIMBS + k] = (k == length - 1) * (1 << doublings % _BITS)
    _close(t, at, length)


@inline
def push_copy(t: Tally, record: Ints) -> None:
    at = t.start[t.counters[HEIGHT]]
    t.counters[HEIGHT] += 1
    for k in range(len(record)):
        t.words[at + k] = record[k]
    t.start[t.counters[HEIGHT]] = at + len(record)


@inline
def top_words(t: Tally) -> slice:
    return slice(top(t), t.start[t.counters[HEIGHT]])


@inline
def drop(t: Tally) -> None:
    t.counters[HEIGHT] -= 1


@helper
def multiply(t: Tally) -> None:
    """Replace the top two numbers by their product."""
    words, spare, second = t.words, t.start[t.counters[HEIGHT]], top(t)
    drop(t)
    first = top(t)
    t.logs[first + LOG] += t.logs[second + LOG]
    note_factor(t.tape, words[first + NODE], words[second + NODE], 1.0)
    long, wide = words[first + LENGTH], words[second + LENGTH]
    for k in range(wide):
        words[spare + k] = 0
    for i in range(long):
        carry = 0
        for k in range(wide):
            carry += words[spare + i + k] + words[first + LIMBS + i] * words[second + LIMBS + k]
            words[spare + i + k], carry = carry & _MASK, carry >> _BITS
        words[spare + i + wide] = carry
    for k in range(long + wide):
        words[first + LIMBS + k] = words[spare + k]
    _close(t, first, long + wide)


@helper
def add(t: Tally) -> None:
    """Replace the top two numbers by their sum."""
    words, second = t.words, top(t)
    drop(t)
    first = top(t)
    one, other = t.logs[first + LOG], t.logs[second + LOG]
    t.logs[first + LOG] = max(one, other) + math.log1p(math.exp(-abs(one - other)))
    node = new_node(t.tape)
    note_choice(t.tape, node, words[first + NODE], words[second + NODE], one - other)
    words[first + NODE] = node
    long, wide, carry = words[first + LENGTH], words[second + LENGTH], 0
    length = max(long, wide) + t.counters[EXACT]
    for k in range(length):  # a word is overwritten only after it has been read
        carry += words[first + LIMBS + k] if k < long else 0
        carry += words[second + LIMBS + k] if k < wide else 0
        words[first + LIMBS + k], carry = carry & _MASK, carry >> _BITS
    _close(t, first, length)


def first_number(t: Tally) -> int:
    """Return the bottom number of an exact count."""
    bits = (t.words[LIMBS:][: t.words[LENGTH], None] >> np.arange(_BITS) & 1).astype(np.uint8)
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def take_first(t: Tally) -> int:
    """Return the bottom number of an exact count, which becomes 1 but keeps its logarithm."""
    number = first_number(t)
    t.words[LENGTH] = t.words[LIMBS] = 1
    return number
