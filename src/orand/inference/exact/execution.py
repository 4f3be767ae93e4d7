"""Runs a schedule: one kernel goes from step to step, so that small steps cost no interpreter."""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from orand.inference.exact.layout import (
    BLAS,
    DEPTH,
    FIRST,
    LANES,
    OUTER,
    RESULT,
    ROWS,
    SECOND,
    TILES,
    Layout,
)
from orand.inference.exact.matrix_steps import matrix_step
from orand.inference.exact.pairwise import (
    FIRST_GRADIENT,
    Workspace,
    aligned,
    list_offsets,
    new_workspace,
    run_blocks,
    seek,
    tile_room,
    tiles_backward,
    tiles_forward,
)
from orand.inference.exact.scaling import (
    LOG_TWO,
    Store,
    convert,
    load,
    make_safe,
    make_safe_back,
    new_store,
    room_of,
)
from orand.inference.exact.schedule import BACKWARD, TURN, Schedule
from orand.runtime.arrays import Floats, Ints, Ints2D, zeros
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect, helper, kernel
from orand.runtime.workers import together

_ACTION, _TILE = range(2)  # of the cursor; the tile is -1 until the step has been opened
_PAUSED, _ENDED, _MATRIX, _DRAW = range(4)
_TOUCH = 1 << 20  # entries
_PIECE = 1 << 17  # entries of the result
_VECTORS = 4  # times the usual loss of the interpreter, which has none of them
_SOON = 1e10  # work, past which the planning takes as long as compiling does
_LOGARITHMS = 20  # units of work for a product in logarithms


class _Program(NamedTuple):
    action: Ints
    node: Ints
    writes: Ints2D
    address: Ints2D
    cost: Floats  # of each step
    leaf_start: Ints  # in the logarithms and the beliefs; a table of ones has no entries there
    cursor: Ints


@helper
def _clear(store: Store, slot: int) -> None:
    table = store.values[room_of(store, slot)]
    zero = -math.inf if store.logs[slot] else 0.0
    for j in range(len(table)):
        table[j] = zero


@helper
def _is_fresh(layout: Layout, step: int, role: int) -> bool:
    """Whether the tiles meet each entry of one of the step's tables only once."""
    for axis in range(layout.group_start[step, OUTER], layout.group_start[step, OUTER + 1]):
        if layout.axes[axis, role] == 0:
            return False
    return True


@helper
def _open_step(
    layout: Layout, store: Store, space: Workspace, node: int, writes: Ints, back: bool
) -> None:
    """Bring the tables to one form, describe the outputs, and clear those that are added to."""
    step, nodes = node - len(layout.operands) - 1, len(layout.entries)
    first, second = layout.operands[step, FIRST], layout.operands[step, SECOND]
    products = 1.0
    for group in range(4):
        products *= layout.extent[step, group]
    growth = math.log2(products / layout.entries[node])
    at_zeros = back and space.at_zeros[0]
    if at_zeros:
        growth = math.log2(products)
        make_safe_back(store, nodes + node, first, second, growth)
    else:
        make_safe(store, first, second, growth)
    logs, scale = store.logs[first], store.scale[first] + store.scale[second]
    tiled = layout.kind[step] == TILES and not logs
    if back and not at_zeros:
        convert(store, nodes + node, logs, -scale)
    elif not back:
        store.logs[node], store.scale[node] = logs, scale
        store.low[node] = store.low[first] + store.low[second]
        store.high[node] = store.high[first] + store.high[second] + growth
        if not (tiled and _is_fresh(layout, step, RESULT)):
            _clear(store, node)
    space.origin[RESULT] = store.address[nodes + node if back else node]
    for role in range(2):
        operand = layout.operands[step, role]
        gradient = nodes + operand
        space.origin[role], space.origin[FIRST_GRADIENT + role] = store.address[operand], -1
        if gradient == writes[0] or gradient == writes[1]:
            space.origin[FIRST_GRADIENT + role] = store.address[gradient]
            store.logs[gradient], store.scale[gradient] = logs, -store.scale[operand]
            if at_zeros:
                above, other = nodes + node, layout.operands[step, 1 - role]
                store.scale[gradient] = store.scale[above] + store.scale[other]
                store.low[gradient] = store.low[above] + store.low[other]
                store.high[gradient] = store.high[above] + store.high[other] + growth
            if not (tiled and role == FIRST and _is_fresh(layout, step, FIRST)):
                _clear(store, gradient)


@helper
def _clear_gradient_of_zeros(store: Store, node: int, gradient: int) -> None:
    table, gradients = store.values[room_of(store, node)], store.values[room_of(store, gradient)]
    zero = -math.inf if store.logs[node] else 0.0
    for j in range(len(table)):
        gradients[j] = zero if table[j] == zero else gradients[j]


@helper
def _run_tiles(
    layout: Layout, space: Workspace, step: int, first: int, count: int, logs: bool, back: bool
) -> None:
    start, extent = layout.group_start[step], layout.extent[step]
    list_offsets(layout.axes[start[LANES] : start[DEPTH]], space.lanes)
    if layout.kind[step] == TILES and not logs:
        list_offsets(layout.axes[start[DEPTH] : start[ROWS]], space.depth)
        list_offsets(layout.axes[start[ROWS] : start[OUTER]], space.rows)
        outer = layout.axes[start[OUTER] : start[OUTER + 1]]
        seek(outer, space, first)
        if back:
            tiles_backward(outer, space, extent, count, _is_fresh(layout, step, FIRST))
        else:
            tiles_forward(outer, space, extent, count, _is_fresh(layout, step, RESULT))
    else:
        outer = layout.axes[start[DEPTH] : start[OUTER + 1]]
        seek(outer, space, first)
        run_blocks(outer, space, extent[LANES], count, logs, back)


@helper
def _continue_step(
    p: _Program, layout: Layout, store: Store, space: Workspace, node: int, allowance: float
) -> float:
    """Run more of a step's tiles, for about the allowance. Return the work done."""
    step, nodes = node - len(layout.operands) - 1, len(layout.entries)
    extent, back = layout.extent[step], p.action[p.cursor[_ACTION]] == BACKWARD
    logs = store.logs[layout.operands[step, FIRST]]
    tiled = layout.kind[step] == TILES and not logs
    tiles = extent[OUTER] * (1 if tiled else extent[DEPTH] * extent[ROWS])
    price = (_LOGARITHMS * extent[LANES] if logs else p.cost[step] / tiles) * (1 + back)
    count = int(min(tiles - p.cursor[_TILE], allowance / price + 1))
    if count > 0:
        _run_tiles(layout, space, step, p.cursor[_TILE], count, logs, back)
    p.cursor[_TILE] += count
    if p.cursor[_TILE] == tiles:
        for role in range(2 * (back and not tiled and not space.at_zeros[0])):
            if space.origin[FIRST_GRADIENT + role] >= 0:
                operand = layout.operands[step, role]
                _clear_gradient_of_zeros(store, operand, nodes + operand)
        p.cursor[_ACTION], p.cursor[_TILE] = p.cursor[_ACTION] + 1, -1
    return float(max(count, 0) * price)


@helper
def _write_beliefs(store: Store, leaf: int, gradient: int, beliefs: Floats) -> None:
    logs = store.logs[leaf]
    convert(store, gradient, logs, -store.scale[leaf])
    table, gradients = store.values[room_of(store, leaf)], store.values[room_of(store, gradient)]
    for j in range(len(beliefs)):
        beliefs[j] = math.exp(table[j] + gradients[j]) if logs else table[j] * gradients[j]


@helper
def _write_logarithms(store: Store, slot: int, out: Floats) -> None:
    convert(store, slot, True, 0.0)
    table = store.values[room_of(store, slot)]
    for j in range(len(out)):
        out[j] = table[j]


@kernel
def _execute(
    p: _Program,
    layout: Layout,
    store: Store,
    space: Workspace,
    leaves: Floats,
    beliefs: Floats,
    drawing: bool,
    allowance: int,
) -> tuple[int, float]:
    """Go on until there is a reason to stop; returns the reason and the work done."""
    work, first_step = 0.0, len(layout.operands) + 1
    while work < allowance:
        here = p.cursor[_ACTION]
        if here == len(p.action) or p.action[here] == TURN:
            return _ENDED, work
        node, back = p.node[here], p.action[here] == BACKWARD
        for k in range(2):
            if p.writes[here, k] >= 0:
                store.address[p.writes[here, k]] = p.address[here, k]
        if back and drawing:
            p.cursor[_ACTION] += 1
            if node >= first_step:
                step = node - first_step
                make_safe(store, layout.operands[step, FIRST], layout.operands[step, SECOND], 64.0)
                return _DRAW, work
        elif node < first_step:
            own = slice(p.leaf_start[node], p.leaf_start[node + 1])
            if back and space.at_zeros[0]:
                _write_logarithms(store, len(layout.entries) + node, beliefs[own])
            elif back:
                _write_beliefs(store, node, len(layout.entries) + node, beliefs[own])
            else:
                load(store, node, leaves[own])
            work += 40 + 5 * layout.entries[node]
            p.cursor[_ACTION] += 1
        else:
            step = node - first_step
            if p.cursor[_TILE] < 0:
                _open_step(layout, store, space, node, p.writes[here], back)
                p.cursor[_TILE] = 0
                if layout.kind[step] == BLAS and not store.logs[layout.operands[step, FIRST]]:
                    return _MATRIX, work
            work += _continue_step(p, layout, store, space, node, allowance - work)
    return _PAUSED, work


def foresee(work: float) -> None:
    """Begin the long compiling of the kernel, if a schedule of so much work will soon be run."""
    if work < _SOON:
        _execute.foresee(_VECTORS * work)


class Machine:
    """A schedule with its memory, to be run on one set of values after another."""

    def __init__(
        self, layout: Layout, schedule: Schedule, cost: Floats, leaf_start: Ints, threads: int
    ) -> None:
        front = tile_room(layout)
        self.layout, self._threads, self._work = layout, threads, schedule.work
        self.store = new_store(aligned(int(front + schedule.room)), np.tile(layout.entries, 2))
        self._workspace = new_workspace(layout, self.store.values)
        address = schedule.address + front
        self._program = _Program(*schedule[:3], address, cost, leaf_start, zeros(2))
        self._untouched = self.store.values
        self._root = len(layout.entries) - 1
        self._leaves = self._beliefs = np.empty(0)

    def forward(self, leaves: Floats) -> Engine[Floats]:
        """The logarithms of the root's entries, from those of the leaves."""
        expect(_VECTORS * self._work)
        while len(self._untouched) > _TOUCH:  # a step that met fresh pages could not pause
            self._untouched[:_TOUCH:512] = 0
            self._untouched = self._untouched[_TOUCH:]
            yield 4 * _TOUCH
        self._leaves, self._program.cursor[:] = leaves, (0, -1)
        yield from self._go_on(drawing=False)
        root, result = self._table(self._root), np.empty(self.store.entries[self._root])

        def convert(piece: slice) -> Engine[None]:
            with np.errstate(divide="ignore"):
                logs = root[piece] if self.store.logs[self._root] else np.log(root[piece])
            np.add(logs, self.store.scale[self._root] * LOG_TWO, result[piece])
            if len(root) > _PIECE:
                yield 8 * _PIECE

        pieces = [convert(slice(first, first + _PIECE)) for first in range(0, len(root), _PIECE)]
        yield from together(pieces, self._threads) if len(root) > _TOUCH else chain(*pieces)
        return result

    def backward(
        self, log_gradients: Floats, beliefs: Floats, at_zeros: bool = False
    ) -> Engine[None]:
        """After `forward`: write to `beliefs` each wanted leaf times its derivative or, with
        `at_zeros`, the logarithm of the derivative itself."""
        self._workspace.at_zeros[0] = at_zeros
        program, store, gradient = self._program, self.store, 2 * self._root + 1
        store.address[gradient] = program.address[program.cursor[_ACTION], 0]
        store.logs[gradient], store.scale[gradient] = True, 0.0
        self._table(gradient)[:] = log_gradients
        self._beliefs = beliefs
        self.skip(1)  # the turn
        yield from self._go_on(drawing=False)

    def next_step_down(self) -> Engine[int | None]:
        """After the turn, return each step from the root down, with its operands ready."""
        if (yield from self._go_on(drawing=True)) == _ENDED:
            return None
        return self._step_at(self._program.cursor[_ACTION] - 1)

    def actions_left(self) -> tuple[Ints, Ints]:
        """Return the kinds and the nodes of the actions that are still to run."""
        here = self._program.cursor[_ACTION]
        return self._program.action[here:], self._program.node[here:]

    def skip(self, actions: int) -> None:
        self._program.cursor[_ACTION] += actions

    def axes_of(self, step: int) -> Ints:
        start = self.layout.group_start[step]
        return self.layout.axes[start[0] : start[-1]]

    def _step_at(self, action: int) -> int:
        return int(self._program.node[action]) - len(self.layout.operands) - 1

    def _table(self, slot: int) -> Floats:
        address = self.store.address[slot]
        return self.store.values[address : address + self.store.entries[slot]]

    def _go_on(self, drawing: bool) -> Engine[int]:
        program, cursor = self._program, self._program.cursor
        state = program, self.layout, self.store, self._workspace
        while True:
            reason, work = _execute(*state, self._leaves, self._beliefs, drawing, SLICE)
            yield int(work) + 5000
            if reason == _MATRIX:
                step = self._step_at(cursor[_ACTION])
                back = program.action[cursor[_ACTION]] == BACKWARD
                yield from matrix_step(self.axes_of(step), self._workspace, back, self._threads)
                cursor[_TILE] = self.layout.extent[step, DEPTH:].prod()
            elif reason != _PAUSED:
                return reason
