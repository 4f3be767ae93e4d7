"""Steps of elimination that are run many times: their offsets are listed only once.

A step writes each row of its result as a sum, over its depth, of products of two tables. All three
lie in one array, and a run may move them, so one step serves every slice of a series. The
derivative by either table is again such a step, in which that table and the result have changed
places (Darwiche, 2003), so one loop serves both directions.
"""

from typing import NamedTuple

import numpy as np

from orand.inference.arcs import draw_arc
from orand.inference.exact.layout import FIRST, RESULT, SECOND, SIZE
from orand.inference.exact.pairwise import add_four_rows, list_offsets
from orand.inference.table_kernel import MAX_SUM, plus, times, zero_of
from orand.runtime.arrays import Flags, Floats, Ints, Ints2D, Offsets2D, owners, starts, unsigned
from orand.runtime.kernels import expect, inline, kernel
from orand.runtime.randomness import Stream

# The columns of `SmallSteps.steps`, after the places of FIRST, SECOND and RESULT.
ROWS, DEPTH, END = 3, 4, 5  # where its rows and its depths begin in `offsets`, and their end
ADDS = 6  # whether it adds to the result
LANES = 7  # the size of an axis that is in neither list, but is run in vectors; or 0

_ZERO, _ONE = unsigned(0), unsigned(1)


class SmallSteps(NamedTuple):
    """They never change, so threads may share them."""

    steps: Offsets2D
    offsets: Offsets2D  # in each of the three tables


@kernel
def _list(
    axes: Ints2D, group_start: Ints, start: Ints, scratch: Offsets2D, offsets: Offsets2D
) -> None:
    for group in range(len(start) - 1):
        list_offsets(axes[group_start[group] : group_start[group + 1]], scratch)
        for role in range(3):
            for k in range(start[group + 1] - start[group]):
                offsets[start[group] + k, role] = scratch[role, k]


def small_steps(
    axes: Ints,
    axis_start: Ints,
    places: Ints,
    adds: Flags | bool = False,
    lanes: Ints | None = None,
) -> SmallSteps:
    """Return the steps whose tables begin at `places`, given each step's run of axes.

    An axis is its strides in the three tables, and its size. The first of a step's axes changes
    fastest among its rows. One that has at least the step's `lanes` states may be run in vectors.
    """
    count, step = len(places), owners(axis_start)
    steps = np.zeros((count, LANES + 1), np.int64)
    group = 2 * step + (axes[:, RESULT] == 0)
    if lanes is not None:
        is_lane = (axes[:, :SIZE] == (0, 1, 1)).all(axis=1) & (axes[:, SIZE] >= lanes[step])
        steps[step[is_lane], LANES] = axes[is_lane, SIZE]
        axes, group = axes[~is_lane], group[~is_lane]
    lengths = np.ones(2 * count, np.int64)
    np.multiply.at(lengths, group, axes[:, SIZE])
    start, group_start = starts(lengths), starts(np.bincount(group, minlength=2 * count))
    steps[:, :ROWS], steps[:, ADDS] = places, adds
    steps[:, ROWS], steps[:, DEPTH], steps[:, END] = start[:-1:2], start[1::2], start[2::2]
    offsets, scratch = np.zeros((start[-1], 3), np.uint64), np.zeros((3, lengths.max()), np.uint64)
    expect(10 * start[-1])
    _list(axes.take(group.argsort(kind="stable"), 0), group_start, start, scratch, offsets)
    return SmallSteps(steps.view(np.uint64), offsets)


@inline
def _row(own: SmallSteps, row: int, side: int) -> tuple[int, int, int]:
    if side:
        return _ZERO, row, row
    return own.offsets[row, FIRST], own.offsets[row, SECOND], own.offsets[row, RESULT]


@inline
def _depth(own: SmallSteps, k: int, side: int) -> tuple[int, int]:
    return (k, k * unsigned(side)) if side else (own.offsets[k, FIRST], own.offsets[k, SECOND])


@inline
def run_step(
    operator: int,
    own: SmallSteps,
    step: int,
    values: Floats,
    first: int,
    second: int,
    result: int,
    side: int,
) -> None:
    """Run a step that has no lanes, with its three tables moved by so many entries.

    A step that is a vector times a square matrix may give its `side`, and is then run without its
    lists; as a constant, that also unrolls the loops.
    """
    line = own.steps[step]
    first, second, result = first + line[FIRST], second + line[SECOND], result + line[RESULT]
    row, depth, end = line[ROWS], line[DEPTH], line[END]
    if side:
        row, depth, end = _ZERO, _ZERO, unsigned(side)
    adds = not side and line[ADDS] > 0
    # To read the bound anew keeps the compiler from unrolling a loop that is mostly short.
    while row < (end if side else line[DEPTH]):
        a, b, out = _row(own, row, side)
        a, b, out, k = first + a, second + b, result + out, depth + _ONE
        total = times(operator, values[a], values[b])
        while k < end:
            in_a, in_b = _depth(own, k, side)
            total = plus(operator, total, times(operator, values[a + in_a], values[b + in_b]))
            k += _ONE
        values[out], row = plus(operator, total, values[out]) if adds else total, row + _ONE


@inline
def _term(
    operator: int, own: SmallSteps, values: Floats, a: int, b: int, k: int, end: int
) -> tuple[int, float]:
    """Return the place of a row of lanes and its weight, which past the end is zero."""
    if k < end:
        return b + own.offsets[k, SECOND], values[a + own.offsets[k, FIRST]]
    return b, zero_of(operator)


@inline
def run_lanes(
    operator: int, own: SmallSteps, step: int, values: Floats, first: int, second: int, result: int
) -> None:
    """Run a step that has lanes, by the loop of a contraction tree's tiles."""
    line = own.steps[step]
    first, second, result = first + line[FIRST], second + line[SECOND], result + line[RESULT]
    depth, end, lanes, row = line[DEPTH], line[END], line[LANES], line[ROWS]
    while row < line[DEPTH]:
        a, b, out = _row(own, row, 0)
        a, b, out, k, row = first + a, second + b, result + out, depth, row + _ONE
        if line[ADDS] and depth + _ONE == end:  # Counts have a depth of one.
            weight = values[a]
            for j in range(lanes):
                product = times(operator, weight, values[b + j])
                values[out + j] = plus(operator, values[out + j], product)
            continue
        while k < end:
            x0, w0 = _term(operator, own, values, a, b, k, end)
            x1, w1 = _term(operator, own, values, a, b, k + _ONE, end)
            x2, w2 = _term(operator, own, values, a, b, k + unsigned(2), end)
            x3, w3 = _term(operator, own, values, a, b, k + unsigned(3), end)
            fresh = k == depth and not line[ADDS]
            add_four_rows(operator, values, (x0, x1, x2, x3), (w0, w1, w2, w3), out, lanes, fresh)
            k += unsigned(4)


@inline
def choose(
    own: SmallSteps,
    step: int,
    row: int,
    logs: Floats,
    first: int,
    second: int,
    scratch: Floats,
    random: Stream,
    side: int,
) -> tuple[int, int]:
    """Return the two entries of the greatest product in a row of a step that has no lanes.

    With a stream that is not empty, the product is drawn by its weight.
    """
    line = own.steps[step]
    a, b, _ = _row(own, row if side else line[ROWS] + row, side)
    first, second = first + line[FIRST] + a, second + line[SECOND] + b
    depth, end = (_ZERO, unsigned(side)) if side else (line[DEPTH], line[END])
    best, top, k = depth, logs[first] + logs[second], depth + _ONE
    scratch[0] = top
    while k < end:
        in_a, in_b = _depth(own, k, side)
        scratch[k - depth] = product = logs[first + in_a] + logs[second + in_b]
        best, top, k = k if product > top else best, plus(MAX_SUM, product, top), k + _ONE
    if len(random) and k > depth + _ONE:
        best = depth + unsigned(draw_arc(scratch[: k - depth], random)[0])
    in_a, in_b = _depth(own, best, side)
    return a + in_a, b + in_b
