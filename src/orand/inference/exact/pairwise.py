"""The loops of one step, forwards and backwards, over tables that lie in one array.

Forwards, a step writes the sum of products of two tables. Backwards, it takes the derivative of
the whole sum by each entry of its result, and writes the derivatives by its operands (Darwiche,
2003). An entry times its derivative is its posterior, so for posteriors the derivative by a zero is
left at zero, where it cannot overflow, and a zero in the second table saves a row of products. A
gradient keeps them all.
"""

import math
import mmap
from typing import NamedTuple

import numpy as np

from orand.inference.exact.layout import (
    DEPTH,
    FIRST,
    LANES,
    OUTER,
    RESULT,
    ROWS,
    SECOND,
    SIZE,
    Layout,
)
from orand.inference.table_kernel import SUM_PRODUCT, log_add, plus, times
from orand.runtime.arrays import Flags, Floats, Ints, Offsets, Offsets2D, unsigned, zeros
from orand.runtime.kernels import helper, inline, vector_helper

# NumPy asks for huge pages, which a virtual machine may take six times as long to supply. They pay
# only for tables so large that they are used for a long time.
_IN_SMALL_PAGES = range(1 << 18, 1 << 24)  # entries

FIRST_GRADIENT, SECOND_GRADIENT = 3, 4  # with FIRST, SECOND and RESULT, the cells of `origin`


class Workspace(NamedTuple):
    """The values of all tables, and the offsets and scratch arrays of the step at hand."""

    values: Floats  # every table, after room for a tile of the first
    origin: Ints  # where the step's tables begin; -1 for a derivative that is not wanted
    base: Ints  # how far into the three tables the present tile begins
    digit: Ints  # of each outer axis
    lanes: Offsets2D  # a row for each of the three tables
    depth: Offsets2D
    rows: Offsets2D
    term: Ints  # the rows that a sum takes
    weight: Floats  # their coefficients
    place: Ints  # and where those lie in the second table
    at_zeros: Flags  # one cell: whether the derivatives by zeros are wanted


def aligned(count: int) -> Floats:
    """Return an uninitialised array that starts on a cache line."""
    if count in _IN_SMALL_PAGES:
        return np.frombuffer(mmap.mmap(-1, 8 * count, access=mmap.ACCESS_COPY))
    spare = np.empty(count + 8)
    skipped = -spare.ctypes.data // 8 % 8
    return spare[skipped : skipped + count]


def tile_room(layout: Layout) -> int:
    """The entries that a tile needs: a row for each depth, and one more."""
    return int((layout.extent[:, LANES] * (layout.extent[:, DEPTH] + 1)).max() + 7) // 8 * 8


def new_workspace(layout: Layout, values: Floats) -> Workspace:
    lanes, depth, rows = layout.extent[:, :OUTER].max(axis=0).tolist()
    terms = max(depth, rows) + 4
    return Workspace(
        values,
        origin=zeros(5),
        base=zeros(3),
        digit=zeros(64),
        lanes=np.zeros((3, lanes), np.uint64),
        depth=np.zeros((3, depth), np.uint64),
        rows=np.zeros((3, rows), np.uint64),
        term=zeros(terms),
        weight=np.zeros(terms),
        place=zeros(terms),
        at_zeros=np.zeros(1, np.bool_),
    )


@helper
def list_offsets(axes: Ints, offsets: Offsets) -> None:
    """Where each assignment of these axes lies, in each of the three tables."""
    for role in range(3):
        listed, length = offsets[role], 1
        for axis in range(len(axes)):
            stride = np.uint64(axes[axis, role])
            for j in range(length * (axes[axis, SIZE] - 1)):
                listed[np.uint64(length + j)] = listed[j] + stride
            length *= axes[axis, SIZE]


@helper
def seek(axes: Ints, space: Workspace, index: int) -> None:
    space.base[FIRST] = space.base[SECOND] = space.base[RESULT] = 0
    for axis in range(len(axes)):
        space.digit[axis] = index % axes[axis, SIZE]
        index //= axes[axis, SIZE]
        for role in range(3):
            space.base[role] += space.digit[axis] * axes[axis, role]


@inline
def advance(axes: Ints, space: Workspace) -> None:
    for axis in range(len(axes)):
        carry = space.digit[axis] + 1 == axes[axis, SIZE]
        move = -space.digit[axis] if carry else 1
        space.digit[axis] += move
        for role in range(3):
            space.base[role] += move * axes[axis, role]
        if not carry:
            break


@inline
def _at(space: Workspace, table: int, role: int) -> int:
    """Where the present tile begins in a table that lies like `role`."""
    address: int = space.origin[table] + space.base[role]
    return address


@inline
def _add_products(
    space: Workspace,
    length: int,
    logs: bool,
    straight: bool,
    table: int,
    role: int,
    one: int,
    other: int,
) -> None:
    """Add to `table`, which lies like `role`, the products of two others over a block."""
    out = space.values[_at(space, table, role) :]
    x, y = space.values[_at(space, one, one) :], space.values[_at(space, other, other) :]
    at, at_x, at_y = space.lanes[role], space.lanes[one], space.lanes[other]
    if logs:
        for j in range(length):
            term = x[at_x[j]] + y[at_y[j]]
            if term > -math.inf:
                out[at[j]] = log_add(out[at[j]], term)
    elif straight:
        for j in range(length):
            out[j] += x[j] * y[j]
    elif at[length - 1] == 0:  # the whole block goes to one entry
        total = 0.0
        for j in range(length):
            total += x[at_x[j]] * y[at_y[j]]
        out[0] += total
    else:
        for j in range(length):
            out[at[j]] += x[at_x[j]] * y[at_y[j]]


@helper
def run_blocks(
    axes: Ints, space: Workspace, length: int, count: int, logs: bool, back: bool
) -> None:
    """Run `count` blocks of a step that has too few lanes for tiles. The outputs must start at
    zero."""
    straight = True  # whether a block is one run of entries in all three tables
    for j in range(length):
        if not space.lanes[FIRST, j] == space.lanes[SECOND, j] == space.lanes[RESULT, j] == j:
            straight = False
            break
    for _ in range(count):
        if not back:
            _add_products(space, length, logs, straight, RESULT, RESULT, FIRST, SECOND)
        else:
            for role in range(2):
                if space.origin[FIRST_GRADIENT + role] >= 0:
                    _add_products(
                        space, length, logs, straight, FIRST_GRADIENT + role, role, RESULT, 1 - role
                    )
        advance(axes, space)


@inline
def _pack(space: Workspace, lanes: int, depth: int) -> None:
    """Copy a tile of the first table to the front of `values`, a row for each depth."""
    first, at = space.values[_at(space, FIRST, FIRST) :], space.lanes[FIRST]
    for k in range(depth):
        row, source = space.values[k * lanes :], first[np.int64(space.depth[FIRST, k]) :]
        if at[lanes - 1] == lanes - 1:
            for j in range(lanes):
                row[j] = source[j]
        else:
            for j in range(lanes):
                row[j] = source[at[j]]


@inline
def add_four_rows(
    operator: int,
    values: Floats,
    rows: tuple[int, ...],
    weights: tuple[float, ...],
    out: int,
    lanes: int,
    fresh: bool,
) -> None:
    """Write, or add, a weighted sum of rows; four at a time, so that each store earns more. All
    places and lengths are unsigned."""
    (x0, x1, x2, x3), (w0, w1, w2, w3) = rows, weights
    for j in range(lanes):
        total = plus(
            operator, times(operator, w0, values[x0 + j]), times(operator, w1, values[x1 + j])
        )
        total = plus(operator, total, times(operator, w2, values[x2 + j]))
        total = plus(operator, total, times(operator, w3, values[x3 + j]))
        values[out + j] = total if fresh else plus(operator, values[out + j], total)


@vector_helper
def _weighted_sum(
    values: Floats, term: Ints, weight: Floats, count: int, target: int, lanes: int, fresh: bool
) -> None:
    """Write, or add, the sum of the listed rows."""
    for i in range(count, count + 4):
        term[i], weight[i] = 0, 0.0  # the tile's own first row is finite, and adds nothing
    for i in range(0, max(count, int(fresh)), 4):
        rows = (
            unsigned(term[i]),
            unsigned(term[i + 1]),
            unsigned(term[i + 2]),
            unsigned(term[i + 3]),
        )
        weights = weight[i], weight[i + 1], weight[i + 2], weight[i + 3]
        add_four_rows(
            SUM_PRODUCT, values, rows, weights, unsigned(target), unsigned(lanes), fresh and i == 0
        )


@vector_helper
def _dot_products(
    values: Floats, term: Ints, weight: Floats, count: int, row: int, lanes: int
) -> None:
    """Write to `weight` the product of one row with each of the listed ones, four at a time."""
    y = values[row:]
    for i in range(count, count + 4):
        term[i] = row
    for i in range(0, count, 4):
        x0, x1 = values[term[i] :], values[term[i + 1] :]
        x2, x3 = values[term[i + 2] :], values[term[i + 3] :]
        w0, w1, w2, w3 = 0.0, 0.0, 0.0, 0.0
        for j in range(lanes):
            w0, w1 = w0 + x0[j] * y[j], w1 + x1[j] * y[j]
            w2, w3 = w2 + x2[j] * y[j], w3 + x3[j] * y[j]
        weight[i], weight[i + 1], weight[i + 2], weight[i + 3] = w0, w1, w2, w3


@helper
def tiles_forward(axes: Ints, space: Workspace, extent: Ints, count: int, fresh: bool) -> None:
    """Write `count` tiles of the result. If `fresh`, no two tiles write the same entry; otherwise
    the result must start at zero."""
    lanes, depth, rows = extent[LANES], extent[DEPTH], extent[ROWS]
    values = space.values
    for _ in range(count):
        _pack(space, lanes, depth)
        second, result = values[_at(space, SECOND, SECOND) :], _at(space, RESULT, RESULT)
        for n in range(rows):
            terms = 0
            for k in range(depth):
                coefficient = second[space.rows[SECOND, n] + space.depth[SECOND, k]]
                space.term[terms], space.weight[terms] = k * lanes, coefficient
                terms += coefficient != 0
            row = result + int(np.int64(space.rows[RESULT, n]))
            _weighted_sum(values, space.term, space.weight, terms, row, lanes, fresh)
        advance(axes, space)


@inline
def _unpack_gradient(space: Workspace, k: int, lanes: int, depth: int, fresh: bool) -> None:
    """Move the spare row of the tile to the derivative of the first table's row k."""
    row, gradient, at = space.values[k * lanes :], space.values[depth * lanes :], space.lanes[FIRST]
    out = space.values[_at(space, FIRST_GRADIENT, FIRST) + np.int64(space.depth[FIRST, k]) :]
    for j in range(0 if space.at_zeros[0] else lanes):
        gradient[j] = gradient[j] if row[j] else 0.0
    if fresh and at[lanes - 1] == lanes - 1:
        for j in range(lanes):
            out[j] = gradient[j]
    elif fresh:
        for j in range(lanes):
            out[at[j]] = gradient[j]
    else:
        for j in range(lanes):
            out[at[j]] += gradient[j]


@helper
def tiles_backward(axes: Ints, space: Workspace, extent: Ints, count: int, fresh: bool) -> None:
    """Add `count` tiles to the derivatives of the operands.

    If `fresh`, no two tiles read the same entry of the first table; otherwise its derivative must
    start at zero, as the second's always must.
    """
    lanes, depth, rows = extent[LANES], extent[DEPTH], extent[ROWS]
    values, term, weight, at_zeros = space.values, space.term, space.weight, space.at_zeros[0]
    for _ in range(count):
        _pack(space, lanes, depth)
        second, result = values[_at(space, SECOND, SECOND) :], _at(space, RESULT, RESULT)
        for k in range(depth):
            terms = 0
            for n in range(rows):
                place = np.int64(space.rows[SECOND, n] + space.depth[SECOND, k])
                term[terms] = result + np.int64(space.rows[RESULT, n])
                weight[terms], space.place[terms] = second[place], place
                terms += (second[place] != 0) | at_zeros
            if space.origin[FIRST_GRADIENT] >= 0:
                _weighted_sum(values, term, weight, terms, depth * lanes, lanes, True)
                _unpack_gradient(space, k, lanes, depth, fresh)
            if space.origin[SECOND_GRADIENT] >= 0:
                _dot_products(values, term, weight, terms, k * lanes, lanes)
                for i in range(terms):
                    values[_at(space, SECOND_GRADIENT, SECOND) + space.place[i]] += weight[i]
        advance(axes, space)
