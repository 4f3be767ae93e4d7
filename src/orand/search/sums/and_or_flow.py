"""Marginals from an AND/OR search space, by a flow of probability down from the root.

An OR node shares the flow that reaches it among its states, by their values, and each child gets
its state's whole share. Flow waits in the child's cache, so that a subproblem is expanded once for
all the paths to it. Just before a variable leaves its state, the caches that it anchors are
drained, shallowest first; a value that the caches no longer hold is searched for again.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.propagation.propagator import Propagator, new_propagator
from orand.records.sum_record import SumRecord
from orand.runtime.arrays import Floats, Ints, Ints2D, grouped, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import helper, inline, kernel
from orand.runtime.whole_numbers import Remainders, primes
from orand.search.sums.and_or_sum import (
    HERE,
    PER_NODE,
    Space,
    begin_search,
    is_known,
    new_space,
    open_node,
    search,
    set_state,
    slot_of,
)
from orand.search.sums.and_or_threads import count_search, search_all
from orand.structure.caching import Caching
from orand.structure.pseudo_tree import PseudoTree

_MOST_PRIMES = 8

# A frame leaves a variable's state, drains a run of a cache, or expands one of its entries.
_LEAVE, _DRAIN, _EXPAND = range(3)
_KIND, _VARIABLE, _TURN, _PLACE, _FIRST, _LENGTH = range(6)  # the columns of a frame


class _Flow(NamedTuple):
    waiting: Floats  # beside each entry of the caches
    anchored_start: Ints
    anchored: Ints
    frames: Ints2D
    height: Ints  # one cell: of the stack of frames
    marginals: Floats


@inline
def _push(f: _Flow, kind: int, variable: int, place: int, first: int, length: int) -> None:
    frame = f.frames[f.height[0]]
    f.height[0] += 1
    frame[_KIND], frame[_VARIABLE], frame[_TURN] = kind, variable, 0
    frame[_PLACE], frame[_FIRST], frame[_LENGTH] = place, first, length


@helper
def _visit(s: Space, f: _Flow, variable: int, place: int, first: int, length: int) -> None:
    """Take up the entries that agree with the key's variables before `place`, if any has flow."""
    for slot in range(first, first + length):
        if f.waiting[slot]:
            is_entry = place == s.key_start[variable + 1]
            if is_entry:
                open_node(s, variable, slot)
            _push(f, _EXPAND if is_entry else _DRAIN, variable, place, first, length)
            return


@helper
def _expand(s: Space, f: _Flow, frame: Ints) -> None:
    """Pass on one state's share, or begin the search for a value that it needs."""
    variable, state, slot = frame[_VARIABLE], frame[_TURN], frame[_FIRST]
    if s.state[variable] != state:
        set_state(s, variable, state)
        s.product[variable] = s.arc[s.state_start[variable] + state]
        s.next_child[variable] = s.child_start[variable]
    end = s.child_start[variable + 1]
    while s.product[variable] > -math.inf and s.next_child[variable] < end:
        child = s.child[s.next_child[variable]]
        if not is_known(s, child, slot_of(s, child)):
            begin_search(s, child)
            return
        s.product[variable] += s.value[slot_of(s, child)]
        s.next_child[variable] += 1
    share = f.waiting[slot] * math.exp(s.product[variable] - s.value[slot])
    frame[_TURN] += 1
    if frame[_TURN] == s.tables.sizes[variable]:
        f.waiting[slot] = 0.0
        f.height[0] -= 1
    if share:
        f.marginals[s.state_start[variable] + state] += share
        for child in s.child[s.child_start[variable] : end]:
            f.waiting[slot_of(s, child)] += share
        _push(f, _LEAVE, variable, 0, 0, 0)


@kernel
def _flow(s: Space, p: Propagator, f: _Flow, allowance: int) -> int:
    work = 0
    while f.height[0] and work < allowance:
        if s.counters[HERE] >= 0:
            work += search(s, p, False, allowance - work)
            continue
        frame, work = f.frames[f.height[0] - 1], work + PER_NODE // 2
        variable, turn, place = frame[_VARIABLE], frame[_TURN], frame[_PLACE]
        if frame[_KIND] == _EXPAND:
            _expand(s, f, frame)
            continue
        frame[_TURN] += 1
        if (
            frame[_KIND] == _LEAVE
            and f.anchored_start[variable] + turn < f.anchored_start[variable + 1]
        ):
            other = f.anchored[f.anchored_start[variable] + turn]
            first = s.cache_start[other]
            _visit(s, f, other, s.key_start[other], first, s.cache_start[other + 1] - first)
        elif frame[_KIND] == _DRAIN and turn < s.tables.sizes[s.key[place]]:
            length = frame[_LENGTH] // s.tables.sizes[s.key[place]]
            set_state(s, s.key[place], turn)
            _push(f, _LEAVE, s.key[place], 0, 0, 0)
            _visit(s, f, variable, place + 1, frame[_FIRST] + turn * length, length)
        else:
            f.height[0] -= 1
    return work


def _new_flow(s: Space, tree: PseudoTree) -> _Flow:
    root, by_depth = len(tree.order), np.argsort(tree.depth, kind="stable")
    anchored_start, places = grouped(s.anchor[by_depth], root + 1)
    frames = np.zeros((3 * tree.height + 4, 6), np.int64)
    waiting = np.zeros(len(s.value))
    waiting[-1] = 1.0
    # The search left the root in its one state, with its product and its caches.
    frames[0] = _EXPAND, root, 0, 0, len(waiting) - 1, 1
    return _Flow(
        waiting, anchored_start, by_depth[places], frames, zeros(1) + 1, np.zeros(len(s.arc))
    )


def primes_at_once(sizes: Ints, record: SumRecord) -> int:
    """Return how many residues a search carries. A count that needs more is searched again."""
    return min(int(np.log2(sizes).sum() + 2) // 30 + 1, _MOST_PRIMES) * record.whole


def and_or_sum(
    tables: Tables,
    tree: PseudoTree,
    caching: Caching,
    record: SumRecord,
    propagate: str | None = None,
    threads: int = 1,
) -> Engine[None]:
    """Prove the sum of simplified tables, and its digits or marginals if the record wants them."""
    s = new_space(tables, tree, caching, primes_at_once(tables.sizes, record))
    p, propagates = new_propagator(tables, propagate), propagate not in (None, "none")
    count, moduli, stats = Remainders(), primes(), record.stats

    def search_once() -> Engine[float]:
        nonlocal s, p
        s.moduli[:] = [next(moduli) for _ in s.moduli]
        s, p = yield from search_all(s, p, propagates, stats, threads)
        for residue, prime in zip(s.whole_value[-1].tolist(), s.moduli.tolist()):
            count.add(residue, prime)
        return float(s.value[-1])

    record.prove(log_sum := (yield from search_once()))
    if record.whole:
        stats = {}  # Later searches only repeat the first.
        while not count.settle(log_sum):
            yield from search_once()
        record.prove_number(count.number)
    if record.exact:
        return
    # Flow assigns variables out of the order that propagation needs, so it goes without.
    f, allowances = _new_flow(s, tree), slices()
    while f.height[0]:
        work = _flow(s, p, f, next(allowances))
        count_search(s, stats)
        yield work
    marginals = f.marginals[:-1]
    totals = np.add.reduceat(marginals, s.state_start[:-2])
    record.prove(log_sum, marginals / np.repeat(totals, tables.sizes))
