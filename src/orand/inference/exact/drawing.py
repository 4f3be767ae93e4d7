"""Exact samples from a contraction tree, from the root down.

Once the variables of a step's result have states, those that it sums are independent of all else,
and each assignment of them is as likely as the product of the two operands there.
"""

import math
from typing import NamedTuple

import numpy as np

from orand.inference.exact.execution import Machine
from orand.inference.exact.layout import FIRST, RESULT, SECOND, SIZE, VARIABLE, Layout
from orand.inference.exact.scaling import Store, make_safe
from orand.inference.exact.schedule import BACKWARD
from orand.inference.settings import settings
from orand.runtime.arrays import Floats, Ints, Ints2D, Numbers, Worlds, zeros
from orand.runtime.engine import SLICE, Engine
from orand.runtime.kernels import expect, helper, inline, kernel
from orand.runtime.randomness import Stream, stream, uniform

_SMALL = 2000  # assignments times samples, for which a step costs less than a turn in Python


class _Draws(NamedTuple):
    first: Floats
    second: Floats
    logs: bool
    axes: Ints2D  # the summed ones
    digit: Ints
    at: Ints  # the place in each operand


class _Scratch(NamedTuple):
    axes: Ints2D
    digit: Ints
    at: Ints
    luck: Floats  # one cell
    chosen: Ints  # one cell
    random: Stream


@inline
def _next_product(d: _Draws) -> float:
    """Return the product of the operands at the present assignment, and move to the next one. The
    last leads back to the first."""
    x, y = d.first[d.at[FIRST]], d.second[d.at[SECOND]]
    for axis in range(len(d.axes)):
        carry = d.digit[axis] + 1 == d.axes[axis, SIZE]
        move = -d.digit[axis] if carry else 1
        d.digit[axis] += move
        d.at[FIRST] += move * d.axes[axis, FIRST]
        d.at[SECOND] += move * d.axes[axis, SECOND]
        if not carry:
            break
    return float(x + y if d.logs else x * y)


@helper
def _draw_alike(d: _Draws, count: int, luck: Floats, chosen: Ints) -> None:
    """Choose an assignment for each of some samples that agree on the result's variables. `luck`
    has a uniform number for each, in rising order."""
    top, total = -math.inf, 0.0
    for _ in range(count if d.logs else 0):
        top = max(top, _next_product(d))
    for _ in range(count):
        total += math.exp(_next_product(d) - top) if d.logs else _next_product(d)
    served, running, possible = 0, 0.0, 0
    for assignment in range(count):
        weight = math.exp(_next_product(d) - top) if d.logs else _next_product(d)
        running, possible = running + weight, assignment if weight else possible
        while served < len(luck) and luck[served] * total < running:
            chosen[served] = assignment
            served += 1
    for late in range(served, len(luck)):  # left by rounding
        chosen[late] = possible


@kernel
def _draw(d: _Draws, count: int, first: Ints, second: Ints, luck: Floats, chosen: Ints) -> None:
    begin = 0
    for end in range(1, len(luck) + 1):
        alike = end < len(luck) and first[end] == first[begin] and second[end] == second[begin]
        if not (alike and luck[end] >= luck[end - 1]):
            d.at[FIRST], d.at[SECOND] = first[begin], second[begin]
            _draw_alike(d, count, luck[begin:end], chosen[begin:end])
            begin = end


@helper
def _draw_one_by_one(d: _Draws, axes: Ints, count: int, worlds: Numbers, s: _Scratch) -> None:
    for sample in range(worlds.shape[1]):
        d.at[FIRST] = d.at[SECOND] = 0
        for axis in axes:
            if axis[RESULT]:
                d.at[FIRST] += axis[FIRST] * worlds[axis[VARIABLE], sample]
                d.at[SECOND] += axis[SECOND] * worlds[axis[VARIABLE], sample]
        s.luck[0] = uniform(s.random)
        _draw_alike(d, count, s.luck, s.chosen)
        for axis in d.axes:
            worlds[axis[VARIABLE], sample] = s.chosen[0] % axis[SIZE]
            s.chosen[0] //= axis[SIZE]


@kernel
def _draw_small_steps(
    action: Ints, node: Ints, layout: Layout, store: Store, worlds: Worlds, s: _Scratch
) -> tuple[int, int]:
    """Go down until a step is large or its operands must be computed again. Returns the actions
    passed, and the work."""
    passed, work, first_step = 0, 0, len(layout.operands) + 1
    while passed < len(action) and action[passed] == BACKWARD and work < SLICE:
        step = node[passed] - first_step
        if step >= 0:
            axes = layout.axes[layout.group_start[step, 0] : layout.group_start[step, 4]]
            summed, count = 0, 1
            for axis in axes:
                if not axis[RESULT]:
                    for column in range(len(axis)):
                        s.axes[summed, column] = axis[column]
                    summed, count = summed + 1, count * axis[SIZE]
            if count * worlds.shape[1] > _SMALL:
                break
            one, other = layout.operands[step, FIRST], layout.operands[step, SECOND]
            make_safe(store, one, other, 64.0)
            first, second = store.values[store.address[one] :], store.values[store.address[other] :]
            d = _Draws(first, second, store.logs[one], s.axes[:summed], s.digit, s.at)
            if summed:
                _draw_one_by_one(d, axes, count, worlds, s)
            work += 200 + (30 + 10 * count) * worlds.shape[1]
        passed += 1
    return passed, work


def _draw_step(machine: Machine, step: int, worlds: Numbers, random: np.random.Generator) -> int:
    axes, store, samples = machine.axes_of(step), machine.store, worlds.shape[1]
    known, summed = axes[axes[:, RESULT] > 0], axes[axes[:, RESULT] == 0]
    if not len(summed) or not samples:
        return 10_000
    first, second, result = known[:, : RESULT + 1].T @ worlds[known[:, VARIABLE]]
    count = int(summed[:, SIZE].prod())
    luck = random.random(size=int(samples))
    chosen = zeros(samples)
    order = np.lexsort((luck, result)) if count > settings.few_assignments else slice(None)
    one, other = machine.layout.operands[step]
    left, right = (store.values[store.address[operand] :] for operand in (one, other))
    draws = _Draws(left, right, bool(store.logs[one]), summed, zeros(len(summed)), zeros(2))
    work = 30_000 + 40 * samples + 6 * count * min(samples, int(known[:, SIZE].prod()))
    expect(work)
    _draw(draws, count, first[order], second[order], luck[order], chosen)
    for size, variable in summed[:, [SIZE, VARIABLE]].tolist():
        chosen, worlds[variable, order] = np.divmod(chosen, size)
    return int(work)


def draw_down(machine: Machine, worlds: Numbers, random: np.random.Generator) -> Engine[None]:
    """After a forward pass, fill in `worlds`: a row for each variable, a column for each sample."""
    machine.skip(1)  # the turn
    layout = machine.layout
    most = int((layout.group_start[:, -1] - layout.group_start[:, 0]).max(initial=0))
    axes, luck = np.empty_like(layout.axes[:most]), stream(int(random.integers(1 << 62)))
    scratch = _Scratch(axes, zeros(most), zeros(2), np.zeros(1), zeros(1), luck)
    while True:
        if worlds.shape[1] <= _SMALL:
            expect(min(100 * worlds.size, SLICE))
            left = machine.actions_left()
            passed, work = _draw_small_steps(*left, layout, machine.store, worlds, scratch)
            machine.skip(passed)
            yield work
        if (step := (yield from machine.next_step_down())) is None:
            return
        yield _draw_step(machine, step, worlds, random)
