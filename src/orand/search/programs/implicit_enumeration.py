"""Depth-first search below one node of a 0-1 program, under that node's multipliers.

After Balas (1965) and Geoffrion (1969). The bound is weaker than a fresh relaxation at each step,
but a step is a thousand times cheaper, so it finishes small subtrees and dives for solutions.
Variables of large regret come first: their second branches are short.
"""

from typing import NamedTuple

import numpy as np

from orand.problem.knapsacks import FREE
from orand.propagation.linear_propagation import (
    BOUND,
    COST,
    GAIN,
    SIZE,
    WORK,
    State,
    assign,
    propagate,
    room_above,
    undo,
    work_done,
)
from orand.records.incumbent import Incumbent
from orand.runtime.arrays import Floats, Ints, zeros
from orand.runtime.engine import Engine, slices
from orand.runtime.kernels import kernel

_EXHAUSTED, _FOUND, _PAUSED = range(3)
_DEPTH, _NEXT, _FAILED, _NODES = range(4)


class _Stack(NamedTuple):
    """The decisions whose second branch is still to come."""

    first: Ints  # the literal to try first of each free variable, in the order of branching
    place: Ints  # in `first`
    size: Ints  # of the trail before the decision
    gain: Floats
    cursor: Ints


@kernel
def _advance(s: State, stack: _Stack, cutoff: int, allowance: int) -> int:
    room, cursor = room_above(s.totals[BOUND], cutoff), stack.cursor
    depth, place, failed = cursor[_DEPTH], cursor[_NEXT], cursor[_FAILED] > 0
    outcome = _PAUSED
    while s.counters[WORK] < allowance:
        if failed:
            if depth == 0:
                return _EXHAUSTED
            depth -= 1
            place = stack.place[depth]
            undo(s, stack.size[depth])
            s.totals[GAIN] = stack.gain[depth]
            literal = stack.first[place] ^ 1
        else:
            while place < len(stack.first) and s.value[stack.first[place] >> 1] != FREE:
                place += 1
            if place == len(stack.first):
                outcome, failed = _FOUND, True
                break
            literal = stack.first[place]
            if s.totals[GAIN] + s.regret[literal ^ 1] <= room:
                stack.place[depth], stack.size[depth] = place, s.counters[SIZE]
                stack.gain[depth] = s.totals[GAIN]
                depth += 1
                cursor[_NODES] += 1
        assign(s, literal)
        s.counters[WORK] += 20
        failed = not propagate(s, room) or s.counters[COST] >= cutoff
    cursor[_DEPTH], cursor[_NEXT], cursor[_FAILED] = depth, place, int(failed)
    return outcome


def enumerate_below(
    s: State, guide: Floats, incumbent: Incumbent, work: float, *, only_one: bool = False
) -> Engine[bool]:
    """Offer the solutions that extend the present assignment; False if `work` was too little.

    `guide` is a fractional solution to round. With `only_one` it stops at the first solution, and
    counts no nodes. The state is left as it was found.
    """
    free = np.flatnonzero(s.value == FREE)
    regret, leaning = s.regret[2 * free] - s.regret[2 * free + 1], guide[free]
    size, gain = int(s.counters[SIZE]), float(s.totals[GAIN])
    regret[np.abs(regret) < 1e-6] = 0
    first = 2 * free + np.where(regret == 0, leaning > 0.5, regret > 0)
    first = first[np.lexsort((-np.abs(leaning - 0.5), -np.abs(regret)))]
    if only_one:  # What the bound cares for most comes last, and gives way where it must.
        first = first[::-1].copy()
    stack = _Stack(first, zeros(len(free)), zeros(len(free)), np.zeros(len(free)), zeros(4))
    allowances, outcome = slices(), _PAUSED
    while outcome != _EXHAUSTED and work > 0 and not (only_one and outcome == _FOUND):
        if outcome == _PAUSED:
            allowance = next(allowances)
        outcome = _advance(s, stack, incumbent.cutoff, int(min(allowance, work)))
        spent = work_done(s)
        if outcome == _FOUND:
            incumbent.offer(s.value)
            spent += 5 * len(s.value)
        incumbent.stats["nodes"] += 0 if only_one else int(stack.cursor[_NODES])
        stack.cursor[_NODES] = 0
        yield spent + (50_000 if outcome == _FOUND else 10_000)
        work -= spent
    undo(s, size)
    s.totals[GAIN] = gain
    return outcome == _EXHAUSTED
