"""The kernels that run the plan of one step along a series: they place the tables of each small
step, call it, and keep its message in range.

All numbers lie in one array: the tables and their derivatives, two lines of futures that the steps
take in turn, a *sheet* with a line of likelihoods and posteriors for each step of a stretch, and a
line of messages for each step, after one for the step before.

With weights, every positive entry of a normalised message is at least FLOOR, and the plan keeps the
product of the tables up to the next such message above it, so nothing underflows. Otherwise the
sweep says so, and is done again in logarithms.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import int64 as signed

from orand.inference.exact.layout import FIRST, RESULT, SECOND
from orand.inference.exact.small_steps import LANES, choose, run_lanes, run_step
from orand.inference.series.factors import FUTURES, FUTURES_BEFORE, LINE, LINE_BEFORE, MOVED, SHEET
from orand.inference.series.plan import CHILD, FLOOR, GUARD, MOVES, SCALED, STATES, Program
from orand.inference.table_kernel import LOG_SUM, MAX_SUM, SUM_PRODUCT, plus, times, zero_of
from orand.runtime.arrays import Flags, Floats, Ints, Ints2D, Ints3D, Offsets, unsigned
from orand.runtime.kernels import helper, inline, kernel, vector_kernel
from orand.runtime.randomness import Stream

FORWARD, BACKWARD, FILTER = range(3)  # the ways of a sweep; FILTER takes each step as the last

_ONE = unsigned(1)


class Room(NamedTuple):
    """One series, or several end to end, and the numbers of one thread's sweeps."""

    states: Ints2D  # [column, step]; -1 is unobserved
    fresh: Flags  # whether a step begins a series; there is one more, for the end
    values: Floats
    origins: Offsets


def new_room(
    program: Program, states: Ints, fresh: Flags, stretch: int, lines: int
) -> tuple[Room, Floats, int]:
    """Return a room for the messages of so many steps, its sheet, and the place of its messages."""
    sheet = 2 * len(program.tables) + 2 * program.width
    line = sheet + stretch * program.sheet_width
    values = np.empty(line + (lines + 1) * program.width)
    values[: len(program.tables)] = program.tables
    room = Room(states, fresh, values, np.zeros(SHEET + 1, np.uint64))
    return room, values[sheet:line].reshape(stretch, program.sheet_width), line


@inline
def _enter(program: Program, origins: Offsets, step: int, offset: int, line: int) -> None:
    """Move the origins to a step, which is `offset` steps into its stretch."""
    futures, width = 2 * len(program.tables), program.width
    origins[LINE_BEFORE], origins[LINE] = line + offset * width, line + (offset + 1) * width
    origins[FUTURES] = futures + (step & 1) * width
    origins[FUTURES_BEFORE] = futures + (~step & 1) * width
    origins[SHEET] = futures + 2 * width + offset * program.sheet_width


@inline
def _run(program: Program, back: bool, fresh: bool) -> tuple[int, int]:
    number = unsigned(2 * back + 1 - fresh)
    return program.run_start[number], program.run_start[number + _ONE]


@inline
def _is_barred(room: Room, link: Offsets, step: int) -> bool:
    """Return whether a small step's guard keeps it from running."""
    guard = int(signed(link[GUARD]))
    return guard > 0 and (room.states[unsigned(guard // 2 - 1), unsigned(step)] < 0) != guard & 1


@inline
def _shift(program: Program, room: Room, link: Offsets, step: int) -> int:
    """Return how far the observed states move a small step's table."""
    shift, move = 0, link[MOVES]
    while program.moves[move, 2]:
        column, lag, stride = program.moves[move, 0], program.moves[move, 1], program.moves[move, 2]
        shift += stride * room.states[unsigned(column), unsigned(step - lag)]
        move += _ONE
    place: int = unsigned(signed(shift))
    return place


@helper
def _normalise(operator: int, message: Floats) -> float:
    """Divide a message by its total, and write the inverse in its last entry. Return the logarithm
    of the total, or NaN if an entry has become too small."""
    total, size = zero_of(operator), len(message) - 1
    for k in range(size):
        total = plus(operator, total, message[k])
    if total == zero_of(operator):
        return -math.inf
    message[size] = inverse = 1 / total if operator == SUM_PRODUCT else -total
    for k in range(size):
        message[k] = times(operator, message[k], inverse)
        if operator == SUM_PRODUCT and 0 < message[k] < FLOOR:
            return math.nan
    return math.log(total) if operator == SUM_PRODUCT else total


@helper
def _rescale(operator: int, future: Floats, message: Floats) -> None:
    """Make a future that of the message before it was normalised. That of an impossible entry is
    of no account, and might overflow."""
    for k in range(len(future)):
        scaled = times(operator, future[k], message[len(future)])
        future[k] = scaled if message[k] > zero_of(operator) else zero_of(operator)


@inline
def _repeat(
    operator: int, program: Program, room: Room, index: int, step: int, stop: int, side: int
) -> int:
    """Run a small step, and again on its own result up to the step `stop` or the end of the series.
    Return the last step that has been run."""
    link, origins, small = program.links[index], room.origins, program.small
    origins[MOVED] = _shift(program, room, link, step)
    a, b, out = origins[link[FIRST]], origins[link[SECOND]], origins[link[RESULT]]
    while True:
        if not side and small.steps[index, LANES]:
            run_lanes(operator, small, index, room.values, a, b, out)
        else:
            run_step(operator, small, index, room.values, a, b, out, side)
        if step == stop or room.fresh[unsigned(step + 1)]:
            return step
        step, a, out = step + 1, out, out + unsigned(program.width)
        b = _shift(program, room, link, step)


@inline
def _sweep(
    operator: int, program: Program, room: Room, first: int, last: int, line: int, way: int
) -> tuple[int, float]:
    values, origins, log_sum = room.values, room.origins, 0.0
    step = last - 1 if way else first
    while first <= step < last:
        _enter(program, origins, step, step - first, line)
        fresh, ends = room.fresh[unsigned(step)], room.fresh[unsigned(step + 1)]
        if way and (ends or way == FILTER):
            for k in range(origins[FUTURES], origins[FUTURES] + unsigned(program.interface)):
                values[k] = 1.0 if operator == SUM_PRODUCT else 0.0
        # A chain of matrices runs on by itself, up to the next step that is normalised.
        side = 0 if way or fresh else program.side
        due = min((step + program.mask) & ~program.mask, last - 1)
        stop, is_due = due if side else step, ends or side > 0 or step == due
        index, end = _run(program, way != FORWARD, fresh)
        while index < end:
            link, own = program.links[index], program.small.steps[index]
            if _is_barred(room, link, step):
                index += _ONE
                continue
            if is_due and way and link[SCALED]:
                future = values[origins[FUTURES] + own[FIRST] :][: signed(link[SCALED])]
                _rescale(operator, future, values[origins[LINE] + own[FIRST] :])
            if operator == LOG_SUM or not 2 <= side <= 4 or own[LANES]:
                step = _repeat(operator, program, room, index, step, stop, 0)
            elif side == 2:
                step = _repeat(operator, program, room, index, step, stop, 2)
            elif side == 3:
                step = _repeat(operator, program, room, index, step, stop, 3)
            else:
                step = _repeat(operator, program, room, index, step, stop, 4)
            if is_due and not way and link[SCALED]:
                place = line + (step - first + 1) * program.width + int(signed(own[RESULT]))
                log_sum += _normalise(operator, values[place : place + signed(link[SCALED]) + 1])
                if not log_sum > -math.inf:
                    return step, log_sum
            index += _ONE
        step += -1 if way else 1
    return last, log_sum


@vector_kernel
def sweep(
    program: Program, room: Room, first: int, last: int, line: int, way: int
) -> tuple[int, float]:
    """Run a stretch of steps, whose messages follow the one that lies at `line`.

    Forwards, return the step reached and the logarithm of the sum, or of the maximum, that the
    stretch adds: minus infinity if it is impossible, and NaN if weights will not do. The way back
    takes the same stretches, from the last.
    """
    if program.operator == SUM_PRODUCT:
        return _sweep(SUM_PRODUCT, program, room, first, last, line, way)
    if program.operator == MAX_SUM:
        return _sweep(MAX_SUM, program, room, first, last, line, FORWARD)
    return _sweep(LOG_SUM, program, room, first, last, line, way)


class Paths(NamedTuple):
    """What a descent writes."""

    states: Ints3D  # [path, variable, step]
    entries: Offsets  # of each path, in the last message of the step that comes next
    scratch: Floats  # for the depth of any step
    random: Stream  # empty if the one path is the best, and not drawn


@kernel
def descend(program: Program, room: Room, first: int, last: int, line: int, paths: Paths) -> None:
    """Extend each path back through a stretch whose messages, in logarithms, have been written."""
    logs, origins, small, scratch = room.values, room.origins, program.small, paths.scratch
    zero, random, side = unsigned(0), paths.random, program.side
    for path in range(len(paths.entries)):
        entry, states, step = paths.entries[path], paths.states[path], last - 1
        while step >= first:
            _enter(program, origins, step, step - first, line)
            if room.fresh[unsigned(step + 1)]:
                closing = program.run_start[4]
                entry, _ = choose(
                    small, closing, zero, logs, origins[LINE], zero, scratch, random, 0
                )
            begin, end = _run(program, True, room.fresh[unsigned(step)])
            if side and not room.fresh[unsigned(step)]:  # In a chain, the entries are the states.
                link, a = program.links[begin], origins[LINE_BEFORE]
                own = states[link[CHILD]]
                while step >= first and not room.fresh[unsigned(step)]:
                    own[unsigned(step)], b = entry, _shift(program, room, link, step)
                    entry, _ = choose(small, begin, entry, logs, a, b, scratch, random, side)
                    step, a = step - 1, a - unsigned(program.width)
                continue
            for index in range(begin, end):
                link = program.links[index]
                if not _is_barred(room, link, step):
                    origins[MOVED] = _shift(program, room, link, step)
                    a, b = origins[link[FIRST]], origins[link[SECOND]]
                    entry, place = choose(small, index, entry, logs, a, b, scratch, random, 0)
                    if link[STATES]:
                        states[link[CHILD], unsigned(step)] = (b + place) % link[STATES]
            step -= 1
        paths.entries[path] = entry
