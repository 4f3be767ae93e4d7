"""The table kernel: combine some tables, and eliminate the variables that the output lacks.

Scopes may be in any order. The joint table is never stored: it is walked in blocks that fit the
first-level cache. A block spans the output's last variables, and eliminated ones too while there
is room; within it every input is read through a list of offsets that is worked out once a step.
The loops over a block are plain enough to vectorise, with the operator tested outside them.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.settings import settings
from orand.model.tables import Tables
from orand.runtime.arrays import TOP, Ints, Ints2D, Numbers, Offsets, Offsets2D, full, ints, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import helper, inline, kernel_of
from orand.runtime.workers import together

# How tables combine, and how a variable is eliminated.
MIN_SUM = 0  # int64 costs of at most TOP
SUM_PRODUCT = 1  # float64 weights; the caller keeps them clear of overflow and underflow
LOG_SUM = 2  # sum-product on float64 logarithms, safe at any scale
MAX_SUM = 3  # max-product on float64 logarithms

BLOCK = 512
MAX_VARIABLES = 64
_MOST_OFFSETS = 1 << 19
CONSTANT, CONTIGUOUS, SCATTERED = range(3)  # how a table lies across a block


class Steps(NamedTuple):
    """Step s writes table `output[s]` from tables `inputs[input_start[s]:input_start[s + 1]]`."""

    output: Ints
    input_start: Ints
    inputs: Ints


class Walk(NamedTuple):
    """The geometry of one step. Column k of `stride`, and row k of `offset`, are input k's."""

    axis: Ints  # of each variable, or -1
    variable: Ints  # of each axis: the output's, and then the eliminated ones
    outer: Ints  # the axes outside the block, fastest first
    digit: Ints
    stride: Ints2D
    offset: Offsets2D
    kind: Ints
    base: Ints  # where each input's block begins
    block: Numbers
    cursor: Ints  # the step and the block to go on from
    share: Ints  # which part of each output it writes, and of how many equal parts


def new_walk(tables: Tables, most_inputs: int, part: int = 0, parts: int = 1) -> Walk:
    rows = max(most_inputs, 1)
    # Every input has a row of offsets, so the thousands around a hub get a shorter block.
    width = max(min(BLOCK, _MOST_OFFSETS // rows), 16, int(tables.sizes.max(initial=0)))
    return Walk(
        full(len(tables.sizes), -1),
        zeros(MAX_VARIABLES),
        zeros(MAX_VARIABLES),
        zeros(MAX_VARIABLES),
        np.empty((MAX_VARIABLES, rows), np.int64),
        np.empty((rows, width), np.uint64),
        zeros(rows),
        zeros(rows),
        np.empty(width, tables.values.dtype),
        zeros(2),
        ints([part, parts]),
    )


@helper
def _find_axes(tables: Tables, output: int, inputs: Ints, w: Walk) -> tuple[int, int]:
    """Number the variables and find the strides; how many the output has, and how many in all."""
    axes = 0
    for place in range(tables.scope_start[output], tables.scope_start[output + 1]):
        w.axis[tables.scope[place]], w.variable[axes] = axes, tables.scope[place]
        axes += 1
    kept = axes
    for table in inputs:
        for place in range(tables.scope_start[table], tables.scope_start[table + 1]):
            if w.axis[tables.scope[place]] < 0:
                w.axis[tables.scope[place]], w.variable[axes] = axes, tables.scope[place]
                axes += 1
    for k in range(len(inputs)):
        for axis in range(axes):
            w.stride[axis, k] = 0
        stride = 1
        first = tables.scope_start[inputs[k]]
        for place in range(tables.scope_start[inputs[k] + 1] - 1, first - 1, -1):
            w.stride[w.axis[tables.scope[place]], k] = stride
            stride *= tables.sizes[tables.scope[place]]
    for axis in range(axes):
        w.axis[w.variable[axis]] = -1
    return kept, axes


@inline
def add_axis(offsets: Offsets, length: int, size: int, stride: int) -> int:
    """Repeat the first offsets for each further state of a slower variable; their new number."""
    for state in range(1, size):
        shifted = offsets[state * length : (state + 1) * length]
        shift = np.uint64(state * stride)
        for j in range(length):
            shifted[j] = offsets[j] + shift
    return length * size


@helper
def _widen_block(w: Walk, count: int, axis: int, size: int, length: int) -> None:
    for k in range(count):
        stride, offset = w.stride[axis, k], w.offset[k]
        if length == 1 and stride == 1:
            w.kind[k] = CONTIGUOUS
        elif stride != (length if w.kind[k] == CONTIGUOUS else 0):
            w.kind[k] = SCATTERED
        add_axis(offset, length, size, stride)


@helper
def _shape_block(
    sizes: Ints, count: int, kept: int, axes: int, w: Walk
) -> tuple[int, int, int, int]:
    """Choose the block. Returns its entries of the output, all its entries, the blocks that go
    to the same entries of the output, and the number of axes outside it."""
    for k in range(count):
        w.kind[k], w.offset[k, 0] = CONSTANT, 0
    length, inner, longest = 1, kept, min(BLOCK, len(w.block))
    while inner and (length == 1 or length * sizes[w.variable[inner - 1]] <= longest):
        inner -= 1
        _widen_block(w, count, inner, sizes[w.variable[inner]], length)
        length *= sizes[w.variable[inner]]
    row, repeats, outer = length, 1, 0
    for axis in range(axes - 1, kept - 1, -1):
        size = sizes[w.variable[axis]]
        if length == 1 or (length < 64 and length * size <= longest):
            _widen_block(w, count, axis, size, length)
            length *= size
        else:
            w.outer[outer] = axis
            outer, repeats = outer + 1, repeats * size
    for axis in range(inner - 1, -1, -1):
        w.outer[outer] = axis
        outer += 1
    return row, length, repeats, outer


@inline
def _load(block: Numbers, source: Numbers, kind: int, offset: Offsets) -> None:
    if kind == CONTIGUOUS:
        for j in range(len(block)):
            block[j] = source[j]
    else:
        for j in range(len(block)):
            block[j] = source[offset[j]]


@inline
def _combine(operator: int, block: Numbers, source: Numbers, kind: int, offset: Offsets) -> None:
    if operator == SUM_PRODUCT:
        if kind == CONTIGUOUS:
            for j in range(len(block)):
                block[j] *= source[j]
        else:
            for j in range(len(block)):
                block[j] *= source[offset[j]]
    elif kind == CONTIGUOUS:
        for j in range(len(block)):
            block[j] = min(block[j] + source[j], TOP)
    elif kind == CONSTANT:
        value = source[0]
        for j in range(len(block)):
            block[j] = min(block[j] + value, TOP)
    else:
        for j in range(len(block)):
            block[j] = min(block[j] + source[offset[j]], TOP)


@inline
def log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low - high > -40.0 else high


# The operators on floats. Where the operator is a constant, the compiler drops the others.


@inline
def zero_of(operator: int) -> float:
    return 0.0 if operator == SUM_PRODUCT else -math.inf


@inline
def times(operator: int, a: float, b: float) -> float:
    return a * b if operator == SUM_PRODUCT else a + b


@inline
def plus(operator: int, a: float, b: float) -> float:
    if operator == SUM_PRODUCT:
        return a + b
    return (a if a > b else b) if operator == MAX_SUM else log_add(a, b)


@inline
def _eliminate(operator: int, out: Numbers, part: Numbers) -> None:
    if operator == MIN_SUM:
        for j in range(len(out)):
            out[j] = min(out[j], part[j])
    elif operator == SUM_PRODUCT:
        for j in range(len(out)):
            out[j] += part[j]
    elif operator == MAX_SUM:
        for j in range(len(out)):
            out[j] = max(out[j], part[j])
    else:
        for j in range(len(out)):
            out[j] = log_add(out[j], part[j])


@helper
def apply_step(
    operator: int, tables: Tables, output: int, inputs: Ints, w: Walk, first: int, allowance: int
) -> tuple[int, int]:
    """Write the output from block `first` on. Returns the work done and the block to go on from,
    which is 0 when the step is over. There must be an input. The output itself may be one only if
    no variable is eliminated, and no other may overlap it."""
    count = len(inputs)
    kept, axes = _find_axes(tables, output, inputs, w)
    row, length, repeats, outer = _shape_block(tables.sizes, count, kept, axes, w)
    for k in range(count):
        w.base[k] = tables.start[inputs[k]]
    rows, blocks = 1, 1
    for i in range(outer):
        rows *= tables.sizes[w.variable[w.outer[i]]] if w.outer[i] < kept else 1
    first = max(first, rows * w.share[0] // w.share[1] * repeats)
    end = rows * (w.share[0] + 1) // w.share[1] * repeats
    for i in range(outer):
        size = tables.sizes[w.variable[w.outer[i]]]
        w.digit[i] = first // blocks % size
        blocks *= size
        for k in range(count):
            w.base[k] += w.digit[i] * w.stride[w.outer[i], k]
    price = 20 + 8 * count + length * (count + (30 if operator == LOG_SUM else 1)) // 3
    last = min(end, first + allowance // price + 1)
    block = w.block[:length]
    for index in range(first, last):
        _load(block, tables.values[w.base[0] :], w.kind[0], w.offset[0])
        for k in range(1, count):
            _combine(operator, block, tables.values[w.base[k] :], w.kind[k], w.offset[k])
        at = tables.start[output] + index // repeats * row
        out = tables.values[at : at + row]
        fresh = index % repeats == 0
        if fresh:
            _load(out, block, CONTIGUOUS, w.offset[0])
        for part in range(row if fresh else 0, length, row):
            _eliminate(operator, out, block[part:])
        for i in range(outer):
            axis = w.outer[i]
            carry = w.digit[i] + 1 == tables.sizes[w.variable[axis]]
            move = -w.digit[i] if carry else 1
            w.digit[i] += move
            for k in range(count):
                w.base[k] += move * w.stride[axis, k]
            if not carry:
                break
    return (last - first + 1) * price + 30 * count, last * (last < end)


@kernel_of(int, float)
def _run(operator: int, tables: Tables, steps: Steps, w: Walk, allowance: int) -> int:
    work = 0
    while w.cursor[0] < len(steps.output) and work < allowance:
        step = w.cursor[0]
        inputs = steps.inputs[steps.input_start[step] : steps.input_start[step + 1]]
        spent, w.cursor[1] = apply_step(
            operator, tables, steps.output[step], inputs, w, w.cursor[1], allowance - work
        )
        work += spent
        w.cursor[0] += w.cursor[1] == 0
    return work


def run_steps(operator: int, tables: Tables, steps: Steps, threads: int = 1) -> Engine[None]:
    """Fill the outputs in order. Only `start[t]` places a table, so tables may share room.

    With threads they must not, and each thread writes a part of every large output.
    """
    done, outputs = 0, steps.output[: len(steps.output) * (threads > 1)]
    entries = tables.start[outputs + 1] - tables.start[outputs]
    for large in np.flatnonzero(entries >= settings.threaded_entries).tolist():
        yield from _run_part(operator, tables, _some(steps, done, large))
        one, done = _some(steps, large, large + 1), large + 1
        parts = [_run_part(operator, tables, one, part, threads) for part in range(threads)]
        yield from together(parts, threads)
    yield from _run_part(operator, tables, _some(steps, done, len(steps.output)))


def _some(steps: Steps, first: int, end: int) -> Steps:
    return Steps(steps.output[first:end], steps.input_start[first : end + 1], steps.inputs)


def _run_part(
    operator: int, tables: Tables, steps: Steps, part: int = 0, parts: int = 1
) -> Engine[None]:
    walk = new_walk(tables, int(np.diff(steps.input_start).max(initial=0)), part, parts)
    allowances = slices()
    while walk.cursor[0] < len(steps.output):
        yield _run(operator, tables, steps, walk, next(allowances))
