"""Soft arc consistency, kept during search by message passing.

Every world costs the bound, plus a unary cost for each of its states, plus what is left in each
table; none of these is negative. Revising a table takes in the unary costs of its variables, adds
its least total to the bound, shares its min-marginals out equally (MPLP; Globerson and Jaakkola,
2007) and projects what is left onto one variable after another (the handshake of Tourani et al.,
2018). A state whose min-marginal reaches the threshold is removed. As in EDAC, costs are extended
into tables to find full supports, but here for any arity and in every direction; the fixed points
are virtually arc consistent (Werner, 2007; Cooper et al., 2010).

The tables are only read. What has moved is held in messages, and those are on the trail.
"""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Flags, Floats, Ints, Offsets, starts, zeros
from orand.runtime.kernels import helper, inline

REMOVED = 1 << 57  # the unary cost of a removed state, and the cost of a forbidden tuple
THRESHOLD_BITS = 53  # which leaves room to add the messages of any table
_TRAIL_ROOM = 8  # at first, in copies of all cells; two are kept free for the next step
_TOLERANCE = 0.02  # of the slack, or of REACH if that is less: a smaller change wakes no table


class _Local(NamedTuple):
    """The table at hand. Its axes are its unassigned variables, last first, over their states
    that are left; those states are numbered through, axis after axis."""

    axis_start: Ints
    variable: Ints  # of each axis
    message: Ints  # where its messages are in `cells`
    state: Ints
    step: Ints  # of each state, in the table
    incoming: Ints  # its unary cost, less what this table has given it
    marginal: Ints
    shared: Ints
    offset: Offsets
    costs: Ints
    totals: Ints


class Network(NamedTuple):
    """`cells` has a block for each variable, and then for each table.

    A variable's holds its number of states left and their unary costs. A table's holds its number
    of unassigned variables, what it has given to the bound, and what it has given to each state.
    """

    tables: Tables
    table_start: Ints  # of each variable's run in `table`
    table: Ints
    block_start: Ints
    cells: Ints
    saved: Ints  # the epoch in which each block was last put on the trail
    trail: Ints
    queue: Ints  # a ring of tables
    queued: Flags
    drift: Ints  # how far each variable's unary costs have moved since its tables were queued
    activity: Floats  # how much each variable's tables have raised the bound, lately
    bump: Floats  # one cell: what a failure adds to it
    local: _Local
    registers: Ints


BOUND, THRESHOLD, TRAIL, EPOCH, HEAD, WAITING, REVISIONS, WORK, REACH = range(9)  # registers
MOST_AXES = 9  # a table with more unassigned variables is left alone; 1 is forward checking
CONSISTENT, FAILED, PAUSED, TRAIL_FULL = range(4)


def new_network(tables: Tables) -> Network:
    """No entry may be above REMOVED."""
    sizes, count = tables.sizes, len(tables.sizes)
    messages = np.diff(starts(sizes[tables.scope])[tables.scope_start])
    block_start = starts(np.concatenate([sizes + 1, messages + 2]))
    cells = zeros(block_start[-1])
    cells[block_start[:-1]] = np.concatenate([sizes, np.full(tables.number, 2)])
    table_start, table, _ = tables.incidence()
    widest, arity = int(messages.max()), int(np.diff(tables.scope_start).max())
    largest = int(np.diff(tables.start).max())
    return Network(
        tables,
        table_start,
        table,
        block_start,
        cells,
        saved=zeros(count + tables.number),
        trail=np.empty(_TRAIL_ROOM * len(cells), np.int64),
        queue=zeros(tables.number),
        queued=np.zeros(tables.number, np.bool_),
        drift=zeros(count),
        activity=np.zeros(count),
        bump=np.ones(1),
        local=_Local(
            axis_start=zeros(arity + 1),
            variable=zeros(arity),
            message=zeros(arity),
            state=zeros(widest),
            step=zeros(widest),
            incoming=zeros(widest),
            marginal=zeros(widest),
            shared=zeros(widest),
            offset=np.zeros(largest, np.uint64),
            costs=zeros(largest),
            totals=zeros(largest),
        ),
        registers=np.append(zeros(MOST_AXES), arity),
    )


@inline
def _save(n: Network, block: int) -> None:
    if n.saved[block] != n.registers[EPOCH]:
        n.saved[block] = n.registers[EPOCH]
        cells = n.cells[n.block_start[block] : n.block_start[block + 1]]
        top = n.trail[n.registers[TRAIL] :]
        for k in range(len(cells)):
            top[k] = cells[k]
        top[len(cells)] = block
        n.registers[TRAIL] += len(cells) + 1


@helper
def undo(n: Network, mark: int, bound: int) -> None:
    """Go back to when the trail was this long, and begin a new epoch."""
    end = n.registers[TRAIL]
    n.registers[WORK] += end - mark
    while end > mark:
        block = n.trail[end - 1]
        cells = n.cells[n.block_start[block] : n.block_start[block + 1]]
        end -= len(cells) + 1
        top = n.trail[end:]
        for k in range(len(cells)):
            cells[k] = top[k]
    while n.registers[WAITING]:
        _dequeue(n)
    n.registers[TRAIL], n.registers[BOUND] = mark, bound
    n.registers[EPOCH] += 1


@inline
def is_open(n: Network, table: int) -> bool:
    """Once revised with at most one unassigned variable, a table has given all that it has."""
    return bool(n.cells[n.block_start[len(n.drift) + table]] > 1)


@inline
def has_open_table(n: Network, v: int) -> bool:
    for k in range(n.table_start[v], n.table_start[v + 1]):
        if is_open(n, n.table[k]):
            return True
    return False


@inline
def enqueue(n: Network, table: int) -> None:
    if not n.queued[table] and is_open(n, table):
        at = n.registers[HEAD] + n.registers[WAITING]
        n.queue[at - len(n.queue) if at >= len(n.queue) else at] = table
        n.queued[table] = True
        n.registers[WAITING] += 1


@inline
def _dequeue(n: Network) -> int:
    table: int = n.queue[n.registers[HEAD]]
    n.registers[HEAD] = n.registers[HEAD] + 1 if n.registers[HEAD] + 1 < len(n.queue) else 0
    n.registers[WAITING] -= 1
    n.queued[table] = False
    return table


@helper
def wake(n: Network, v: int) -> None:
    n.drift[v] = 0
    n.registers[WORK] += 3 * (n.table_start[v + 1] - n.table_start[v])
    for k in range(n.table_start[v], n.table_start[v + 1]):
        enqueue(n, n.table[k])


@helper
def restrict(n: Network, v: int, first: int, last: int, inside: bool) -> None:
    """Keep the states of v that are in range(first, last), or those that are not."""
    _save(n, v)
    unary = n.cells[n.block_start[v] + 1 : n.block_start[v + 1]]
    least, left = REMOVED, 0
    for state in range(len(unary)):
        if (first <= state < last) != inside:
            unary[state] = REMOVED
        least = min(least, unary[state])
    for state in range(len(unary)):
        if unary[state] < REMOVED:
            unary[state] -= least
            left += 1
    n.cells[n.block_start[v]] = left
    n.registers[BOUND] += least
    wake(n, v)


@inline
def _list_axes(n: Network, t: int, slack: int) -> tuple[int, int, int]:
    """Returns the number of axes, and the entry and the cost that the other variables give."""
    tables, local, block = n.tables, n.local, len(n.drift) + t
    axes, count, stride, message = 0, 0, 1, n.block_start[block + 1]
    entry, cost = tables.start[t], -n.cells[n.block_start[block] + 1]
    for place in range(tables.scope_start[t + 1] - 1, tables.scope_start[t] - 1, -1):
        v = tables.scope[place]
        unary = n.cells[n.block_start[v] + 1 : n.block_start[v + 1]]
        message -= len(unary)
        given, first = n.cells[message:], count
        for state in range(len(unary)):
            if unary[state] < slack:
                local.state[count], local.step[count] = state, state * stride
                local.incoming[count] = unary[state] - given[state]
                count += 1
        if n.cells[n.block_start[v]] == 1:
            count = first
            entry, cost = entry + local.step[first], cost + local.incoming[first]
        else:
            local.variable[axes], local.message[axes] = v, message
            axes += 1
            local.axis_start[axes] = count
        stride *= len(unary)
    return axes, entry, cost


@inline
def _gather(local: _Local, axes: int, values: Ints) -> int:
    """Copy the entries that are left into `costs`; their number."""
    local.offset[0], length = 0, 1
    for axis in range(axes - 1):
        first, count = local.axis_start[axis], local.axis_start[axis + 1] - local.axis_start[axis]
        values = values[local.step[first] :]
        for k in range(1, count):
            shifted = local.offset[k * length :]
            step = np.uint64(local.step[first + k] - local.step[first])
            for j in range(length):
                shifted[j] = local.offset[j] + step
        length *= count
    first, count = local.axis_start[axes - 1], local.axis_start[axes] - local.axis_start[axes - 1]
    for k in range(count):
        row, costs = values[local.step[first + k] :], local.costs[k * length :]
        if local.offset[length - 1] == length - 1:
            for j in range(length):
                costs[j] = row[j]
        else:
            for j in range(length):
                costs[j] = row[local.offset[j]]
    return int(length * count)


@helper
def _min_marginals(local: _Local, axes: int, project: bool) -> None:
    """Work out the min-marginals of `costs` with all that comes in.

    With `project`, each axis's is taken out before the next is found. Folding an axis away shrinks
    the table, so this is linear whatever the arity.
    """
    totals, length, base = local.totals, 1, 0
    totals[0] = 0
    for axis in range(axes):
        first, count = local.axis_start[axis], local.axis_start[axis + 1] - local.axis_start[axis]
        for k in range(1, count):
            row, rise = totals[k * length :], local.incoming[first + k] - local.incoming[first]
            for j in range(length):
                row[j] = totals[j] + rise
        length, base = length * count, base + local.incoming[first]
    for j in range(length):
        totals[j] += local.costs[j] + base
    for axis in range(axes - 1, -1, -1):
        first, count = local.axis_start[axis], local.axis_start[axis + 1] - local.axis_start[axis]
        length //= count
        for k in range(count):
            row, least = totals[k * length :], 2 * REMOVED
            for j in range(length):
                least = min(least, row[j])
            local.marginal[first + k] = least
            taken = least if project and least < REMOVED // 2 else 0
            if k:
                for j in range(length):
                    totals[j] = min(totals[j], row[j] - taken)
            elif taken:
                for j in range(length):
                    totals[j] -= taken


@inline
def _share_out(local: _Local, axes: int, least: int, slack: int) -> None:
    """Leave in `shared` each state's new unary cost, and in `incoming` what it then owes."""
    share = 1.0 if axes == 1 else (1 - 1e-12) / axes  # rounding must not give more than the whole
    for k in range(local.axis_start[axes]):
        alive = local.marginal[k] - least < slack
        local.shared[k] = int((local.marginal[k] - least) * share) if alive else REMOVED
        local.incoming[k] = local.incoming[k] - local.shared[k] if alive else REMOVED
    if axes > 1:
        _min_marginals(local, axes, True)
        for k in range(local.axis_start[axes]):
            rest = local.marginal[k] - (least if k >= local.axis_start[axes - 1] else 0)
            local.shared[k], local.incoming[k] = local.shared[k] + rest, local.incoming[k] - rest


@inline
def _update(n: Network, axis: int, slack: int) -> None:
    local, v = n.local, n.local.variable[axis]
    _save(n, v)
    unary = n.cells[n.block_start[v] + 1 : n.block_start[v + 1]]
    given = n.cells[local.message[axis] :]
    left, moved, k = 0, 0, local.axis_start[axis]
    for state in range(len(unary)):
        cost = REMOVED
        if k < local.axis_start[axis + 1] and local.state[k] == state:
            if local.shared[k] < slack:
                cost, given[state] = local.shared[k], -local.incoming[k]
                left, moved = left + 1, max(moved, abs(cost - unary[state]))
            k += 1
        unary[state] = cost
    n.drift[v] += moved
    if left < n.cells[n.block_start[v]] or n.drift[v] > _TOLERANCE * min(slack, n.registers[REACH]):
        n.cells[n.block_start[v]] = left
        wake(n, v)


@inline
def _revise(n: Network, t: int) -> None:
    local, slack, block = n.local, n.registers[THRESHOLD] - n.registers[BOUND], len(n.drift) + t
    axes, entry, cost = _list_axes(n, t, slack)
    if axes > n.registers[MOST_AXES]:
        n.registers[WORK] += 20 + 10 * axes
        return
    _save(n, block)
    least = n.tables.values[entry]
    if axes:
        entries = _gather(local, axes, n.tables.values[entry:])
        _min_marginals(local, axes, False)
        n.registers[WORK] += 30 + entries + 30 * axes + 8 * local.axis_start[axes]
        least = 2 * REMOVED
        for k in range(local.axis_start[1]):
            least = min(least, local.marginal[k])
    gain = least + cost
    n.registers[BOUND] += gain
    n.cells[n.block_start[block]] = axes
    n.cells[n.block_start[block] + 1] += gain
    if gain > 0:
        bump = n.bump[0] * min(2 * gain / slack, 1.0)
        for place in range(n.tables.scope_start[t], n.tables.scope_start[t + 1]):
            n.activity[n.tables.scope[place]] += bump
    if axes and gain < slack:
        _share_out(local, axes, least, slack - gain)
        n.queued[t] = True  # its own changes are no reason to revise it again
        for axis in range(axes):
            _update(n, axis, slack - gain)
        n.queued[t] = False


@helper
def propagate(n: Network, allowance: int) -> int:
    """Revise the queued tables, until the costs settle or REVISIONS runs out."""
    while n.registers[BOUND] < n.registers[THRESHOLD]:
        if n.registers[TRAIL] + 2 * len(n.cells) > len(n.trail):
            return TRAIL_FULL
        if n.registers[WORK] > allowance:
            return PAUSED
        if n.registers[WAITING] == 0 or n.registers[REVISIONS] <= 0:
            return CONSISTENT
        n.registers[REVISIONS] -= 1
        _revise(n, _dequeue(n))
    return FAILED
