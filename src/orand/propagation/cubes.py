"""Tables as cubes: partial assignments on which a table is constant.

A cube grows from one entry, and lets go of each variable on which the table does not depend there:
this is context-specific independence (Boutilier, Friedman, Goldszmidt and Koller, 1996). Cubes of
zeros are no-goods. They may overlap each other, and any other cube may cover zeros too, since a
forbidden world has no weight to get wrong. Any other entry lies in exactly one cube.
"""

from typing import NamedTuple

import numpy as np

from orand.model.tables import Tables
from orand.runtime.arrays import Flags, Floats, Ints, full, owners, starts, zeros
from orand.runtime.kernels import expect, helper, kernel


class Cubes(NamedTuple):
    """Cube c is `states[start[c]:start[c + 1]]`, among the states of all variables end to end."""

    start: Ints
    states: Ints
    log_weight: Floats


class _Growth(NamedTuple):
    strides: Ints
    covered: Flags
    members: Ints  # the entries of the cube at hand
    bound: Ints  # of an entry that began a cube: a bit for each variable that the cube names


@helper
def _widened(values: Floats, g: _Growth, count: int, shift: int, stride: int, size: int) -> bool:
    """Append the members' copies at the other states of a variable, if they all fit the cube."""
    value, end = values[g.members[0]], count
    for step in range(-shift, size * stride - shift, stride):
        for k in range(count if step else 0):
            entry = g.members[k] + step
            if values[entry] > -np.inf and (values[entry] != value or g.covered[entry]):
                return False
            g.members[end] = entry
            end += 1
    return True


@kernel
def _grow(tables: Tables, g: _Growth) -> None:
    for t in range(len(tables.start) - 1):
        for entry in range(tables.start[t], tables.start[t + 1]):
            value = tables.values[entry]
            if g.covered[entry] or value == 0:
                continue
            g.members[0], g.bound[entry] = entry, 0
            count, bit = 1, 1
            for place in range(tables.scope_start[t], tables.scope_start[t + 1]):
                size, stride = tables.sizes[tables.scope[place]], g.strides[place]
                shift = (entry - tables.start[t]) // stride % size * stride
                if _widened(tables.values, g, count, shift, stride, size):
                    count *= size
                else:
                    g.bound[entry] |= bit
                bit <<= size > 1
            for member in g.members[:count]:
                g.covered[member] |= tables.values[member] == value


def cubes_of(tables: Tables) -> Cubes:
    """Cubes whose log weights add up, at every world, to those of the tables.

    Entries of weight 1 need no cube.
    """
    entries = len(tables.values)
    expect(40 * entries)
    longest = int(np.diff(tables.start).max(initial=0))
    g = _Growth(tables.strides(), np.zeros(entries, np.bool_), zeros(longest), full(entries, -1))
    _grow(tables, g)
    seeds = np.flatnonzero(g.bound >= 0)
    start, places, state = tables.states_of(seeds, g.strides)
    cube, variable = owners(start), tables.scope[places]
    size = tables.sizes[variable]
    has_bit = starts(size > 1)
    bit = has_bit[:-1] - has_bit[start[cube]]
    named = (size > 1) & (g.bound[seeds][cube] >> bit & 1 == 1)
    states = starts(tables.sizes)[variable] + state
    return Cubes(starts(named)[start], states[named], tables.values[seeds])
