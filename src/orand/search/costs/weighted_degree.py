"""The kernel of depth-first branch and bound with a dynamic order, over soft arc consistency.

It branches where the bound has been rising, after the weighted degree of Boussemart et al. (2004),
and stays with the variable of the last conflict (Lecoutre et al., 2009). A large domain is split
in two, a small one into its cheapest state and the rest.

Where the unassigned variables fall apart, the node is an AND node: the smallest component is
searched by itself, in a frame of its own, and then keeps its best states for good. Only its own
tables are revised meanwhile, so what the bound gains in a frame is exactly what its solution costs.
"""

from typing import NamedTuple

import numpy as np

from orand.propagation import soft_consistency as soft
from orand.propagation.soft_consistency import (
    BOUND,
    EPOCH,
    REMOVED,
    REVISIONS,
    THRESHOLD,
    TRAIL,
    WAITING,
    WORK,
    Network,
)
from orand.runtime.arrays import TOP, Ints, Ints2D, zeros
from orand.runtime.kernels import helper, inline, kernel_of


class Stack(NamedTuple):
    """The branches whose other half is still to be searched, and the frames of AND nodes."""

    branches: Ints2D
    frames: Ints2D  # the first is the whole problem's
    variables: Ints  # each frame has a range of them
    kept: Ints2D  # for each frame, the states of its best solution
    seen: Ints  # the count of labellings when each variable, and then each table, was last reached
    reached: Ints
    world: Ints  # the cheapest state of each variable, at a leaf
    registers: Ints


VARIABLE, FIRST, LAST, MARK, FLOOR = range(5)  # the columns of a branch
BASE, OUTER, FOUND = range(5, 8)  # a frame's further columns: its depth, the threshold around it
# Registers. At depth -1 the root is a leaf; with a granule of 0 there are no AND nodes. Outside all
# frames, search branches BRANCHINGS more times, and then returns each node that is still OPEN.
DEPTH, FRAME, CONFLICT, LABELLINGS, GRANULE, BRANCHINGS, CHOICES, NODES = range(8)
EXHAUSTED, LEAF, OPEN = 4, 5, 6  # outcomes, beside those of propagation

_SPLIT_ABOVE = 8  # states
_RECENCY = 1.04  # how much more each failure counts than the one before
SWEEPS = 4  # the most revisions at a node, for each table


def new_stack(n: Network, granule: int) -> Stack:
    count = len(n.tables.sizes)
    levels = count.bit_length() + 1  # a frame has at most half the variables of the one before
    stack = Stack(
        branches=np.zeros((int(n.tables.sizes.sum()), 5), np.int64),
        frames=np.zeros((levels, 8), np.int64),
        variables=np.arange(count),
        kept=np.zeros((levels, count), np.int64),
        seen=zeros(count + n.tables.number),
        reached=zeros(count),
        world=zeros(count),
        registers=zeros(8),
    )
    stack.frames[0, LAST], stack.registers[[GRANULE, BRANCHINGS]] = count, (granule, TOP)
    return stack


@helper
def _choose_variable(n: Network, stack: Stack, variables: Ints) -> int:
    """Return the variable that is most active for its number of states, or -1 if none is free.

    One whose cheapest state is far ahead of the others counts for less.
    """
    conflict: int = stack.registers[CONFLICT]
    if conflict >= 0 and n.cells[n.block_start[conflict]] > 1:
        return conflict
    stack.registers[CONFLICT] = -1
    slack = n.registers[THRESHOLD] - n.registers[BOUND]
    chosen, highest = -1, -1.0
    for v in variables:
        left = n.cells[n.block_start[v]]
        if left == 1 or n.activity[v] <= highest:
            continue
        unary = n.cells[n.block_start[v] + 1 : n.block_start[v + 1]]
        least, second = REMOVED, REMOVED
        for state in range(len(unary)):
            least, second = min(least, unary[state]), min(second, max(least, unary[state]))
        score = n.activity[v] / (left - 1) / (1.0 + 2 * min(second / slack, 1.0))
        if score > highest:
            chosen, highest = v, score
        n.registers[WORK] += 4 + len(unary)
    n.registers[WORK] += len(variables)
    return chosen


@inline
def _cheapest(n: Network, v: int) -> int:
    unary = n.cells[n.block_start[v] + 1 : n.block_start[v + 1]]
    best = 0
    for state in range(len(unary)):
        if unary[state] < unary[best]:
            best = state
    return best


@inline
def _branch(n: Network, stack: Stack, v: int) -> None:
    first = _cheapest(n, v)
    last, left = first + 1, n.cells[n.block_start[v]]
    if left > _SPLIT_ABOVE:
        middle, passed = 0, 0
        while 2 * passed < left:
            passed += n.cells[n.block_start[v] + 1 + middle] < REMOVED
            middle += 1
        first, last = (0, middle) if first < middle else (middle, n.tables.sizes[v])
    row = stack.branches[stack.registers[DEPTH]]
    row[VARIABLE], row[FIRST], row[LAST] = v, first, last
    row[MARK], row[FLOOR] = n.registers[TRAIL], n.registers[BOUND]
    stack.registers[DEPTH] += 1
    stack.registers[BRANCHINGS] -= stack.registers[FRAME] == 0
    stack.registers[CHOICES] += 1
    stack.registers[NODES] += 1
    n.registers[EPOCH] += 1
    soft.restrict(n, v, first, last, True)


@inline
def _backtrack(n: Network, stack: Stack) -> None:
    stack.registers[DEPTH] -= 1
    stack.registers[NODES] += 1
    row = stack.branches[stack.registers[DEPTH]]
    if stack.registers[CONFLICT] < 0:
        stack.registers[CONFLICT] = row[VARIABLE]
    soft.undo(n, row[MARK], row[FLOOR])
    soft.restrict(n, row[VARIABLE], row[FIRST], row[LAST], False)
    n.bump[0] *= _RECENCY
    if n.bump[0] > 1e100:
        for v in range(len(stack.world)):
            n.activity[v] = 1e-100 * n.activity[v] + 1e-100
        n.bump[0] *= 1e-100


@inline
def _reach(n: Network, stack: Stack, start: int, first: int) -> int:
    """List the component of a variable in `reached`, from `first` on, and return where it ends."""
    label, count, t = stack.registers[LABELLINGS], len(stack.world), n.tables
    stack.reached[first], stack.seen[start], last = start, label, first + 1
    while first < last:
        v, first = stack.reached[first], first + 1
        for table in n.table[n.table_start[v] : n.table_start[v + 1]]:
            if stack.seen[count + table] != label and soft.is_open(n, table):
                stack.seen[count + table] = label
                for u in t.scope[t.scope_start[table] : t.scope_start[table + 1]]:
                    if stack.seen[u] != label and n.cells[n.block_start[u]] > 1:
                        stack.reached[last], stack.seen[u] = u, label
                        last += 1
        n.registers[WORK] += 4 * (n.table_start[v + 1] - n.table_start[v])
    return last


@helper
def _split_off(n: Network, stack: Stack, variables: Ints) -> int:
    """Move the smallest of several components to the front, and return its size or else 0."""
    stack.registers[LABELLINGS] += 1
    end, smallest, size = 0, 0, len(variables)
    for v in variables:
        if n.cells[n.block_start[v]] > 1 and stack.seen[v] != stack.registers[LABELLINGS]:
            first, end = end, _reach(n, stack, v, end)
            if end - first == 1 and not soft.has_open_table(n, v):
                end, state = first, _cheapest(n, v)
                soft.restrict(n, v, state, state + 1, True)
            elif end - first < size:
                smallest, size = first, end - first
    if size >= end:
        return 0
    stack.registers[LABELLINGS] += 1
    for v in stack.reached[smallest : smallest + size]:
        stack.seen[v] = stack.registers[LABELLINGS]
    front = 0
    for k in range(len(variables)):
        if stack.seen[variables[k]] == stack.registers[LABELLINGS]:
            variables[k], variables[front] = variables[front], variables[k]
            front += 1
    return size


@inline
def _open_frame(n: Network, stack: Stack, size: int) -> None:
    first = stack.frames[stack.registers[FRAME], FIRST]
    stack.registers[FRAME] += 1
    frame = stack.frames[stack.registers[FRAME]]
    frame[FIRST], frame[LAST], frame[FOUND] = first, first + size, 0
    frame[MARK], frame[FLOOR] = n.registers[TRAIL], n.registers[BOUND]
    frame[BASE], frame[OUTER] = stack.registers[DEPTH], n.registers[THRESHOLD]
    soft.undo(n, frame[MARK], frame[FLOOR])  # nothing, but it empties the queue
    stack.registers[CONFLICT] = -1


@inline
def _solve_frame(n: Network, stack: Stack, variables: Ints) -> None:
    """Keep the states of a frame whose variables are all assigned, once its tables are revised."""
    for v in variables:
        soft.wake(n, v)
    if not n.registers[WAITING]:
        for v in variables:
            stack.kept[stack.registers[FRAME], v] = _cheapest(n, v)
        stack.frames[stack.registers[FRAME], FOUND] = 1
        n.registers[THRESHOLD] = n.registers[BOUND] - stack.registers[GRANULE] + 1


@inline
def _close_frame(n: Network, stack: Stack, variables: Ints) -> None:
    frame, kept = stack.frames[stack.registers[FRAME]], stack.kept[stack.registers[FRAME]]
    stack.registers[FRAME] -= 1
    soft.undo(n, frame[MARK], frame[FLOOR] if frame[FOUND] else REMOVED)
    n.registers[THRESHOLD] = frame[OUTER]
    for v in variables[: len(variables) * frame[FOUND]]:
        soft.restrict(n, v, kept[v], kept[v] + 1, True)


@kernel_of(int)
def search(n: Network, stack: Stack, fresh: bool, allowance: int) -> int:
    """Search for an allowance of work, or until a leaf, an open node, a full trail or the end."""
    for table in range(len(n.queue) if fresh else 0):
        soft.enqueue(n, table)
    while True:
        outcome = soft.propagate(n, allowance)
        frame = stack.frames[stack.registers[FRAME]]
        variables = stack.variables[frame[FIRST] : frame[LAST]]
        if outcome == soft.FAILED:
            if stack.registers[DEPTH] > frame[BASE]:
                _backtrack(n, stack)
            elif stack.registers[FRAME]:
                _close_frame(n, stack, variables)
            else:
                return EXHAUSTED
        elif outcome != soft.CONSISTENT:
            return outcome
        else:
            branching = stack.registers[DEPTH] >= 0
            size = _split_off(n, stack, variables) if branching and stack.registers[GRANULE] else 0
            v = _choose_variable(n, stack, variables) if branching and not size else -1
            if size:
                _open_frame(n, stack, size)
            elif v >= 0:
                if not (stack.registers[FRAME] or stack.registers[BRANCHINGS]):
                    return OPEN
                _branch(n, stack, v)
            elif stack.registers[FRAME]:
                _solve_frame(n, stack, variables)
            else:
                for v in variables:
                    stack.world[v] = _cheapest(n, v)
                return LEAF
        n.registers[REVISIONS] = SWEEPS * len(n.queue)
