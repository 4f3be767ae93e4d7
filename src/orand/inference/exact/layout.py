"""Where the entries of each step lie, and the order in which its loops meet them.

A step multiplies a `first` table by a `second` that is no larger. Each of its variables is an axis
with a stride in both and in the result, 0 where it is absent. Most large steps are many small
matrix products, or tiles (Springer and Bientinesi, 2018):

    result[row, lane] = sum over depth of second[row, depth] * first[depth, lane]

The lanes are the fastest variables that only the first table and the result have. The result is
laid out with its lanes innermost, so it is written in whole vectors and never transposed. A step
with too few lanes is walked in blocks instead, through lists of offsets.
"""

from typing import NamedTuple

import numpy as np

from orand.runtime.arrays import Flags, Ints, Ints2D, zeros
from orand.runtime.kernels import expect, helper, kernel
from orand.structure.contraction_tree import Leaves, Tree

FIRST, SECOND, RESULT, SIZE, VARIABLE, RANK = range(6)  # the columns of `axes`
LANES, DEPTH, ROWS, OUTER = range(4)  # the groups of a step's axes
BLOCKS, TILES, BLAS = range(3)  # how a step is run

_BLOCK = 256
_MOST_LANES = 1024
_MOST_PACKED = 1 << 15  # entries of the first table in one tile
_CACHED = 1 << 11  # entries of a table that stays in the cache however it is read
_BLAS_SIDE = 96  # the least lanes, depth and rows at which BLAS beats tiles


class Layout(NamedTuple):
    operands: Ints2D  # a row for each step: the first and the second node
    kind: Ints
    group_start: Ints2D  # for each step: where each of its groups begins in `axes`, and the end
    axes: Ints2D  # fastest first within a group
    extent: Ints2D  # a row for each step: the assignments of each group
    entries: Ints  # of each node
    scope_start: Ints
    scope: Ints  # of each node, its last variable changing fastest


class _Marks(NamedTuple):
    axis: Ints  # of each variable, or -1
    group: Ints  # of each axis
    stays: Flags  # of each axis: whether the result has it


@helper
def _list_axes(sizes: Ints, layout: Layout, step: int, axes: Ints, m: _Marks) -> None:
    """List the step's axes: the first table's variables from the fastest, then the second's own."""
    count, node = 0, len(layout.operands) + 1 + step
    for role in range(2):
        operand, stride = layout.operands[step, role], 1
        scope = layout.scope[layout.scope_start[operand] : layout.scope_start[operand + 1]]
        for variable in scope[::-1]:
            if m.axis[variable] < 0:
                m.axis[variable], m.group[count], m.stays[count] = count, OUTER, False
                axes[count, SIZE], axes[count, VARIABLE] = sizes[variable], variable
                count += 1
            axes[m.axis[variable], role] = stride
            stride *= sizes[variable]
    for place in range(layout.scope_start[node], layout.scope_start[node + 1]):
        m.stays[m.axis[layout.scope[place]]] = True
    for axis in range(count):
        m.axis[axes[axis, VARIABLE]] = -1


@helper
def _choose_tile(axes: Ints, m: _Marks) -> int:
    """Group the axes for tiles, if the step has lanes enough; returns its kind."""
    all_lanes, all_depth, all_rows, products = 1, 1, 1, 1
    for axis in range(len(axes)):
        size = axes[axis, SIZE]
        all_lanes *= size if m.stays[axis] and axes[axis, SECOND] == 0 else 1
        all_rows *= size if axes[axis, FIRST] == 0 else 1
        all_depth *= 1 if m.stays[axis] else size
        products *= size
    if all_lanes < 3 or products < 256:
        return BLOCKS
    lanes, depth, rows = 1, 1, 1
    enough = min(max(3072 // all_depth, 96), 200)
    for axis in range(len(axes)):
        wider = lanes * axes[axis, SIZE]
        own = m.stays[axis] and axes[axis, SECOND] == 0
        if own and (lanes == 1 or (lanes < enough and wider <= _MOST_LANES)):
            m.group[axis], lanes = LANES, wider
    for axis in range(len(axes)):
        size = axes[axis, SIZE]
        if not m.stays[axis] and depth * size <= min(_MOST_PACKED // lanes, _BLOCK):
            m.group[axis], depth = DEPTH, depth * size
        elif axes[axis, FIRST] == 0 and rows * size <= _BLOCK:
            m.group[axis], rows = ROWS, rows * size
    return BLAS if min(all_lanes, all_depth, all_rows) >= _BLAS_SIDE else TILES


@helper
def _place_result(layout: Layout, node: int, axes: Ints, m: _Marks) -> None:
    place, stride = layout.scope_start[node + 1], 1
    for turn in range(2):
        for axis in range(len(axes)):
            if m.stays[axis] and (m.group[axis] == LANES) == (turn == 0):
                place -= 1
                layout.scope[place], axes[axis, RESULT] = axes[axis, VARIABLE], stride
                stride *= axes[axis, SIZE]


@helper
def _sort_axes(axes: Ints) -> None:
    for axis in range(1, len(axes)):
        while axis and axes[axis - 1, RANK] > axes[axis, RANK]:
            for column in range(axes.shape[1]):
                swapped = axes[axis, column]
                axes[axis, column], axes[axis - 1, column] = axes[axis - 1, column], swapped
            axis -= 1


@helper
def _rank_axes(layout: Layout, step: int, axes: Ints, m: _Marks) -> None:
    """Sort the axes by group, and then by their least stride in a table that is too large for the
    cache, so that each cache line is used up while it is at hand."""
    node = len(layout.operands) + 1 + step
    for axis in range(len(axes)):
        least = 1 << 50
        for role in range(3):
            table = node if role == RESULT else layout.operands[step, role]
            if axes[axis, role] and layout.entries[table] > _CACHED:
                least = min(least, axes[axis, role])
        rank = axis if m.group[axis] == LANES else least
        axes[axis, RANK] = (m.group[axis] << 56) + rank
    _sort_axes(axes)


@helper
def _choose_block(axes: Ints) -> None:
    """Make a block of the fastest axes, with the summed ones last so that additions need not
    queue."""
    length = 1
    for axis in range(len(axes)):
        if length > 1 and length * axes[axis, SIZE] > _BLOCK:
            break
        length *= axes[axis, SIZE]
        axes[axis, RANK] = axes[axis, RESULT] == 0
    _sort_axes(axes)


@kernel
def _lay_out(sizes: Ints, span: Ints, layout: Layout, m: _Marks) -> None:
    begin = 0
    for step in range(len(span)):
        axes = layout.axes[begin : begin + span[step]]
        _list_axes(sizes, layout, step, axes, m)
        layout.kind[step] = _choose_tile(axes, m)
        _place_result(layout, len(span) + 1 + step, axes, m)
        _rank_axes(layout, step, axes, m)
        if layout.kind[step] == BLOCKS:
            _choose_block(axes)
        axis = 0
        for group in range(4):
            layout.group_start[step, group], extent = begin + axis, 1
            while axis < len(axes) and axes[axis, RANK] >> 56 == group:
                extent, axis = extent * axes[axis, SIZE], axis + 1
            layout.extent[step, group] = extent
        begin += span[step]
        layout.group_start[step, 4] = begin


def lay_out(leaves: Leaves, tree: Tree) -> Layout:
    """Return the axes and loop orders of every step. Each table must have under 2^50 entries."""
    steps, axes = len(tree.children), int(tree.span.sum())
    expect(100 * steps + 30 * axes)
    turned = tree.entries[tree.children[:, 0]] < tree.entries[tree.children[:, 1]]
    layout = Layout(
        operands=np.where(turned[:, None], tree.children[:, ::-1], tree.children),
        kind=zeros(steps),
        group_start=np.empty((steps, 5), np.int64),
        axes=np.zeros((axes, 6), np.int64),
        extent=np.empty((steps, 4), np.int64),
        entries=tree.entries.astype(np.int64),
        scope_start=tree.scope_start,
        scope=np.concatenate([leaves.scope, tree.scope[len(leaves.scope) :]]),
    )
    most = tree.width + 1
    marks = _Marks(zeros(len(leaves.sizes)) - 1, zeros(most), np.zeros(most, np.bool_))
    _lay_out(leaves.sizes, tree.span, layout, marks)
    return layout
