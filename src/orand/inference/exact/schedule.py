"""The order of a tree's steps, and a place for each table, worked out before any exists.

Going forwards, the child that needs more room goes first (Sethi and Ullman, 1970). Going backwards,
a step needs its children again. Either all are kept, or only checkpoints, from which the others
are computed once more (Griewank, 1992). A table's room is used again after its last use.
"""

from typing import NamedTuple

import numpy as np

from orand.inference.settings import settings
from orand.runtime.arrays import Flags, Floats, Ints, Ints2D, zeros
from orand.runtime.kernels import expect, helper, inline, kernel
from orand.structure.contraction_tree import Tree

# FORWARD computes a node, or loads a leaf. TURN gives the root its derivative. BACKWARD passes a
# node's derivative to its children, or turns a leaf's into beliefs.
FORWARD, TURN, BACKWARD = range(3)

_SKEW = 88  # entries between them, so that powers of two do not all meet in one set of the cache
_BACKWARD_COST = 2.3  # against a forward step


class Schedule(NamedTuple):
    """Node n has slot n, and its derivative the slot n + the number of nodes."""

    action: Ints
    node: Ints
    writes: Ints  # a row for each action: two slots, or -1
    address: Ints  # of those
    room: int  # entries
    work: float


class _Actions(NamedTuple):
    children: Ints2D  # the one to compute first comes first
    wanted: Flags  # of each node: whether it needs a derivative
    held: Flags  # of each node: whether it has been computed and kept
    stack: Ints
    pending: Ints
    action: Ints
    node: Ints
    slots: Ints2D  # a row for each action: two that it writes and three that it reads, or -1
    listed: Ints  # one cell


@helper
def _prepare(a: _Actions, entries: Floats, spacing: float, peak: Floats, mass: Floats) -> None:
    """Order the children, and make a checkpoint of each node that would spare recomputing
    `spacing` times its own size."""
    leaves = len(a.children) + 1
    for node in range(len(entries)):
        peak[node], mass[node] = entries[node], 0.0
        if node >= leaves:
            one, other = a.children[node - leaves, 0], a.children[node - leaves, 1]
            if peak[one] - entries[one] < peak[other] - entries[other]:
                one, other = other, one
            a.children[node - leaves, 0], a.children[node - leaves, 1] = one, other
            together = entries[one] + max(peak[other], entries[other] + entries[node])
            peak[node], mass[node] = max(peak[one], together), mass[one] + mass[other]
            a.wanted[node] = a.wanted[one] or a.wanted[other]
        checkpoint = mass[node] >= spacing * entries[node]
        mass[node] = 0.0 if checkpoint else mass[node] + entries[node]


@helper
def _emit(a: _Actions, action: int, node: int) -> None:
    leaves, nodes = len(a.children) + 1, len(a.wanted)
    a.action[a.listed[0]], a.node[a.listed[0]] = action, node
    slots = a.slots[a.listed[0]]
    a.listed[0] += 1
    for k in range(5):
        slots[k] = -1
    if action == TURN:
        slots[0], slots[2] = nodes + node if a.wanted[node] else -1, node
        return
    slots[0 if action == FORWARD else 4] = node if action == FORWARD else nodes + node
    if node < leaves and action == BACKWARD:
        slots[2] = node
    for k in range(2 * (node >= leaves)):
        child = a.children[node - leaves, k]
        slots[2 + k] = child
        if action == BACKWARD and a.wanted[child]:
            slots[k] = nodes + child


@helper
def _compute(a: _Actions, top: int) -> None:
    """Schedule the steps that compute a node from the nodes that are held. On the stack, ~n means
    that n's children are done."""
    leaves, size = len(a.children) + 1, 1
    a.stack[0] = top
    while size:
        size -= 1
        node = a.stack[size]
        if node < 0:
            _emit(a, FORWARD, ~node)
            a.held[~node] = True
        elif not a.held[node]:
            a.stack[size] = ~node
            size += 1
            for k in range(2 * (node >= leaves)):
                a.stack[size] = a.children[node - leaves, 1 - k]
                size += 1


@kernel
def _list_actions(a: _Actions, entries: Floats, spacing: float, peak: Floats, mass: Floats) -> None:
    _prepare(a, entries, spacing, peak, mass)
    leaves, root = len(a.children) + 1, len(entries) - 1
    _compute(a, root)
    _emit(a, TURN, root)
    for node in range(root):
        a.held[node] = mass[node] == 0
    a.pending[0], size = root, int(a.wanted[root])
    while size:
        size -= 1
        node = a.pending[size]
        for k in range(2 * (node >= leaves)):
            child = a.children[node - leaves, k]
            _compute(a, child)
            a.pending[size] = child
            size += a.wanted[child]
        _emit(a, BACKWARD, node)


class _Room(NamedTuple):
    """The gaps between tables, in rising order; the last has no end."""

    begin: Ints
    end: Ints
    gaps: Ints  # one cell


@inline
def _close_gap(room: _Room, gap: int) -> None:
    room.gaps[0] -= 1
    for k in range(gap, room.gaps[0]):
        room.begin[k], room.end[k] = room.begin[k + 1], room.end[k + 1]


@helper
def _take(room: _Room, length: int) -> int:
    """Take room for a table from the tightest of the last few gaps, and return its address."""
    best = room.gaps[0] - 1
    for gap in range(max(best - 64, 0), best):
        if length <= room.end[gap] - room.begin[gap] < room.end[best] - room.begin[best]:
            best = gap
    address: int = room.begin[best]
    room.begin[best] += length
    if room.begin[best] == room.end[best]:
        _close_gap(room, best)
    return address


@helper
def _give_back(room: _Room, address: int, length: int) -> None:
    gap = room.gaps[0] - 1
    while gap and room.begin[gap - 1] > address:
        gap -= 1
    if room.begin[gap] != address + length:
        for k in range(room.gaps[0], gap, -1):
            room.begin[k], room.end[k] = room.begin[k - 1], room.end[k - 1]
        room.gaps[0] += 1
        room.end[gap] = address + length
    room.begin[gap] = address
    if gap and room.end[gap - 1] == address:
        room.begin[gap] = room.begin[gap - 1]
        _close_gap(room, gap - 1)


@kernel
def _allot(
    slots: Ints2D, lengths: Ints, room: _Room, top: int, place: Ints, address: Ints2D
) -> int:
    """Place, from `top` on, the slots whose length is not 0; returns where their room ends.

    Time runs backwards: a table is born at its last use, and dies where it is written.
    """
    room.gaps[0], room.begin[0], room.end[0] = 1, top, 1 << 62
    for action in range(len(slots) - 1, -1, -1):
        for k in range(5):
            slot = slots[action, k]
            if slot >= 0 and lengths[slot] and place[slot] < 0:
                place[slot] = _take(room, lengths[slot])
                top = max(top, place[slot] + lengths[slot])
        for k in range(2):
            slot = slots[action, k]
            if slot >= 0 and lengths[slot]:
                address[action, k] = place[slot]
                _give_back(room, place[slot], lengths[slot])
                place[slot] = -1
    return top


def schedule(tree: Tree, wanted: Ints, spacing: float = 0.0) -> Schedule:
    """Return the steps that compute the root, and then the derivatives by the `wanted` leaves.

    With a `spacing` of 0 nothing is computed twice. The tables must have under 2^62 entries in all.
    """
    nodes = len(tree.entries)
    expect(300 * nodes)
    most = 3 * nodes + 1 if len(wanted) else nodes + 1
    a = _Actions(
        children=tree.children.copy(),
        wanted=np.bincount(wanted, minlength=nodes) > 0,
        held=np.zeros(nodes, np.bool_),
        stack=zeros(nodes + 1),
        pending=zeros(nodes),
        action=zeros(most),
        node=zeros(most),
        slots=np.empty((most, 5), np.int64),
        listed=zeros(1),
    )
    _list_actions(a, tree.entries, float(spacing), np.empty(nodes), np.empty(nodes))
    action, node, slots = (column[: a.listed[0]] for column in (a.action, a.node, a.slots))
    lengths = np.tile(tree.entries.astype(np.int64), 2)
    large = lengths >= settings.large_table
    room = _Room(zeros(2 * nodes + 2), zeros(2 * nodes + 2), zeros(1))
    place, address = zeros(2 * nodes) - 1, np.zeros((len(slots), 2), np.int64)
    top = _allot(slots, lengths * ~large, room, 0, place, address)
    if large.any():  # each on a cache line
        padded = (lengths + _SKEW + 7) & -8
        top = _allot(slots, padded * large, room, (top + 7) & -8, place, address)
    cost = np.concatenate([40 + 5 * tree.entries[: tree.leaves], tree.cost])
    work = float(cost[node] @ np.array([1.0, 0.0, _BACKWARD_COST])[action])
    return Schedule(action, node, slots[:, :2].copy(), address, int(top), work)
