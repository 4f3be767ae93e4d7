"""Dead-end elimination (Desmet et al., 1992; Goldstein, 1994).

A state is a dead end if changing it for some other state of its variable never raises the cost,
whatever the other variables are. Removing it keeps the optimum, though not the second best.
"""

import numpy as np

from orand.model.tables import Tables
from orand.problem.settings import settings
from orand.runtime.arrays import TOP, Flags, Ints, starts, zeros
from orand.runtime.kernels import expect, helper, kernel_of

_WITNESSES = 2  # trying every state against every other would cost the square of the domain

_Around = tuple[Ints, Ints, Ints, Ints, Ints]  # the incidence, strides and starts of states


@helper
def _add_least_excess(values: Ints, stride: int, witness: int, excess: Ints) -> None:
    """Add to each state the least by which it costs more than the witness in one table."""
    for state in range(len(excess)):
        if excess[state] <= -TOP:
            continue
        least = TOP
        for block in range(0, len(values), stride * len(excess)):
            own, other = values[block + state * stride :], values[block + witness * stride :]
            for j in range(stride):
                if own[j] < TOP:
                    least = min(least, own[j] - other[j] if other[j] < TOP else -TOP)
        excess[state] = -TOP if least == -TOP else min(excess[state] + least, TOP)


@kernel_of(int)
def _remove(
    tables: Tables, v: int, around: _Around, allowed: Flags, scratch: Ints, allowance: int
) -> int:
    """Clear the dead ends from variable `v` on, for an allowance; return the next variable."""
    table_start, table, place, stride, state_start = around
    while v < len(tables.sizes) and allowance > 0:
        states = allowed[state_start[v] : state_start[v + 1]]
        excess, witness = scratch[: len(states)], 0
        for _ in range(_WITNESSES):
            for state in range(len(states)):
                excess[state] = 0 if states[state] and state != witness else -TOP
            for k in range(table_start[v], table_start[v + 1]):
                values = tables.values[tables.start[table[k]] : tables.start[table[k] + 1]]
                _add_least_excess(values, stride[place[k]], witness, excess)
                allowance -= 20 + len(values)
            best = witness  # the state that can gain most over this witness is the next
            for state in range(len(states)):
                states[state] = states[state] and excess[state] < 0
                if states[state] and (best == witness or excess[state] < excess[best]):
                    best = state if state != witness else best
            if best == witness:
                break
            witness = best
        v += 1
    return v


def undominated(tables: Tables) -> Flags:
    """Return for every state of every variable whether it has to be kept."""
    expect(8 * len(tables.values))
    state_start = starts(tables.sizes)
    allowed = np.ones(state_start[-1], np.bool_)
    scratch = zeros(int(tables.sizes.max(initial=0)))
    around, v = (*tables.incidence(), tables.strides(), state_start), 0
    while v < len(tables.sizes):
        v = _remove(tables, v, around, allowed, scratch, settings.slice)
    return allowed
